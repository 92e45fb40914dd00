-- Each item of `hosts` must name a node, unless the request is that of a reservation.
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
SELECT count(register_node(name, capacity => 'cpus=8')) FROM hostlist('n[1-2,4],secret') AS name;
SELECT request, pg_temp.outcome(request) FROM unnest(ARRAY[
    '{"hosts": "n3"}', '{"hosts": "n1,N2"}', '{"hosts": ["n1", "n[01-04]"]}', '{"parts": [{"hosts": "n1 n9"}]}',
    '{"otherwise": [{"hosts": "n9"}]}', '{"hosts": "n[2-9]", "nodes": "all"}', '{"hosts": ["n[3,4]", "n1"]}']::jsonb[]) AS request;
\set VERBOSITY sqlstate
SELECT * FROM try_reserve('{"hosts": "n3", "duration": "1 hour"}');
SELECT * FROM explain('{"hosts": "n3"}');
\set VERBOSITY default

SELECT reservation AS id FROM reserve('{"hosts": "n1,n2", "duration": "1 day"}') \gset
SELECT add_dag('d'), add_job('d', 'j', request => '{"hosts": "n1,n4", "duration": "1 hour"}');
UPDATE nodes SET name = 'retired', available = false WHERE name = 'n1';
SELECT node, cause FROM conflicts;
SELECT node FROM repair(:id);
SELECT job, outcome FROM schedule();
SELECT reason FROM jobs;

-- A hidden host reads as one that does not exist.
CREATE ROLE regress_tenant;
SELECT grant_access('regress_tenant', 'viewer');
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY no_secret ON nodes USING (name <> 'secret');
SET ROLE regress_tenant;
SELECT * FROM pick('{"hosts": "secret"}');
SELECT * FROM pick('{"hosts": "absent"}');
RESET ROLE;
DROP EXTENSION nodegroup CASCADE;
DROP ROLE regress_tenant;
