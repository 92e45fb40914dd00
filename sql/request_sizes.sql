-- A size under 1 MiB needs its unit in a new request, and in no stored one.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION pg_temp.outcome(request jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(node || ' ' || share, '; ') FROM pick(request));
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
INSERT INTO terms (name, kind, unit) VALUES ('nvme', 'resource', 'Bytes'), ('seats', 'resource', NULL);
SELECT register_node(name, '{"rack": "r1"}', 'cpus=8,memory=64GiB,disk=1TiB,nvme=1TiB,seats=99', '{"mem_free": "1GiB"}')
FROM hostlist('n[1-3]') AS name;

-- Refused
SELECT pg_temp.outcome(request) FROM unnest(ARRAY[
    '{"per_node": "memory=64"}', '{"per_node": {"memory": 0.5}}', '{"per_node": {"mem": "64 "}}',
    '{"per_node": "memory=1048575"}', '{"total": "nvme=500"}', '{"tasks": 1, "per_task": "disk=1e3"}',
    '{"per_node": "memory=[4,16GiB]"}', '{"per_node": "memory={1GiB,[0,8]}"}',
    '{"parts": [{"per_node": "memory=64"}]}', '{"otherwise": [{"per_node": "memory=64"}]}',
    '{"filter": "memory >= 64"}', '{"filter": "512 < mem_free"}', '{"filter": "total(nvme) in (500, 1000)"}']::jsonb[]) AS request;
SELECT * FROM rank_nodes('cpus', filter => 'memory > 64');

-- Accepted
SELECT pg_temp.outcome(request) FROM unnest(ARRAY[
    '{"per_node": "memory=64B"}', '{"per_node": "memory=1048576"}', '{"per_node": "cpus=1,memory=0"}',
    '{"per_node": "cpus=1,memory=[0,1KiB]"}', '{"per_node": {"RealMemory": 0.5}}', '{"per_node": "TotalDisk=4"}',
    '{"per_node": "seats=64"}',
    '{"per_node": "cpus=1", "filter": "memory > 0 and memory >= 64B and memory / 1GiB > 4 and RealMemory > 64"}']::jsonb[]) AS request;

-- What is printed can be passed back.
SELECT back, pg_temp.outcome(back)
FROM pick('{"per_node": "memory=64B,disk=1500B"}'),
     unnest(ARRAY[request(per_node => share), request(per_node => share::text), jsonb_build_object('per_node', share)]) AS back;
SELECT back, pg_temp.outcome(back)
FROM unnest(ARRAY[request(per_node => 'nvme=500'::resources), request(per_node => 'nvme=500,RealMemory=1'::resources)]) AS back;
SELECT data ->> 'share' FROM explain('{"per_node": "nvme=500B"}') WHERE step = 'capacity';

-- What is stored still serves.
SELECT reservation AS id, node FROM reserve('{"per_node": "memory=64B", "match": {"rack": "r1"}, "duration": "1 day"}') \gset
UPDATE reservations SET request = request || '{"per_node": "memory=64", "filter": "memory > 64"}';
UPDATE nodes SET properties = '{"rack": "r2"}' WHERE name = 'n1';
SELECT node, cause FROM conflicts;
SELECT node, share FROM repair(:id);
SELECT add_dag('d');
SET session_replication_role = replica;
INSERT INTO jobs (dag, name, request) VALUES ('d', 'old', '{"per_node": "memory=64", "duration": "1 hour"}');
RESET session_replication_role;
SELECT job, outcome FROM schedule();
SELECT pg_temp.outcome('{"per_node": "memory=64"}');
DROP EXTENSION nodegroup;
