CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\set ten '\'{"start": "2100-01-01 10:00Z", "duration": "4 hours"}\'::jsonb'

-- The rows from the verdict on.
CREATE FUNCTION public.why(request jsonb) RETURNS TABLE (step text, nodes int, detail text)
LANGUAGE sql AS $$
    WITH e AS (SELECT * FROM explain(request) WITH ORDINALITY)
    SELECT step, nodes, detail FROM e
    WHERE ordinality >= (SELECT ordinality FROM e WHERE step = 'verdict') ORDER BY ordinality $$;

SELECT * FROM explain('{}');

-- Required means required: three nodes on three fabrics.
INSERT INTO nodes (name, properties) SELECT 'n' || i, jsonb_build_object('fabric', 'f' || i)
FROM generate_series(1, 3) i;
SELECT * FROM explain('{"nodes": 2, "same": ["fabric"]}');
SELECT * FROM explain('{"nodes": 2, "same": ["fabrik"]}');
SELECT * FROM reserve(:ten || '{"nodes": 2, "same": ["fabric"]}');
\echo :LAST_ERROR_SQLSTATE

-- A fallback is not hidden by an impossible first choice.
SELECT step, nodes, detail FROM explain(:ten || '{"nodes": 4, "otherwise": [{"nodes": 2}]}');
SELECT * FROM why('{"nodes": 5, "otherwise": [{"nodes": 4}]}');
TRUNCATE nodes;

INSERT INTO nodes (name, properties, capacity)
SELECT rack || i, jsonb_build_object('rack', upper(rack), 'os', 'linux', 'feed', i % 2), 'cpus=8'
FROM (VALUES ('a', 4), ('b', 3), ('c', 1)) r (rack, size), generate_series(1, size) i;
INSERT INTO nodes (name, properties, capacity)
VALUES ('loose', '{"os": "linux"}', 'cpus=8'), ('mac', '{"rack": "A", "os": "darwin"}', 'cpus=8'),
       ('small', '{"rack": "A", "os": "linux"}', 'cpus=2'), ('spare', '{}', '');
SELECT count(*) FROM reserve(:ten || '{"hosts": "a1"}', 'train', 'ann');
SELECT maintenance('a2,b1', '[2100-01-01 12:00Z,2100-01-01 13:00Z)', 'new "disk"');
SELECT set_available('a3', false, 'fan');

-- Every rule in turn, then all that is in the way.
SELECT * FROM explain(:ten || '{"nodes": 3, "same": "rack", "hosts": "a[1-4],b[1-3],c1,loose,mac,small",
    "match": {"os": "linux"}, "filter": "name <> ''c1''", "per_node": "cpus=4"}');
SELECT * FROM reserve(:ten || '{"nodes": 4, "same": "rack", "per_node": "cpus=4", "match": {"os": "linux"}}');
SELECT * FROM reserve(:ten || '{"nodes": 3, "match": {"rack": "B"}}');
\echo :LAST_ERROR_SQLSTATE

-- The earliest start, with a deadline, a series and a fallback.
SELECT * FROM why('{"nodes": 3, "match": {"rack": "B"}, "duration": "2 hours", "start": "earliest",
    "not_before": "2100-01-01 11:00Z"}');
SELECT * FROM why('{"nodes": 3, "match": {"rack": "B"}, "duration": "2 hours", "start": "earliest",
    "not_before": "2100-01-01 11:00Z", "deadline": "2100-01-01 14:00Z"}');
SELECT * FROM why('{"duration": "2 hours", "start": "earliest", "not_before": "2100-01-01 11:00Z",
    "deadline": "2100-01-01 12:00Z"}');
SELECT step, nodes, detail FROM explain('{"hosts": "b1", "start": "2099-12-30 12:30Z",
    "duration": "1 hour", "every": "1 day", "until": "2100-01-03"}');
SELECT * FROM why(:ten || '{"nodes": 20, "otherwise": [{"nodes": 1, "hosts": "a1"}, {"nodes": 1, "hosts": "b1"}]}');

-- Shapes.
SELECT step, nodes, detail FROM explain(:ten || '{"nodes": 4, "max_per": {"rack": 1}}');
SELECT * FROM why(:ten || '{"nodes": 10, "max_groups": {"rack": 2}}');
SELECT * FROM why(:ten || '{"total": "cpus=20", "same": "rack", "match": {"os": "linux"}}');
SELECT * FROM why(:ten || '{"tasks": 9, "per_task": "cpus=3", "match": {"rack": ["B", "C"]}}');
SELECT * FROM why(:ten || '{"total": "gpus=1"}');
SELECT * FROM why(:ten || '{"per_node": "cpus=2,gpus=1"}');
SELECT step, nodes, detail FROM explain(:ten || '{"apart": "rack", "parts": [
    {"match": {"os": "darwin"}}, {"copies": 2, "nodes": 2, "same": "rack"}]}');

-- Groups that another holds, and groups that the request wants to itself.
SELECT count(*) FROM reserve('{"hosts": "b2", "exclusive": ["rack"], "start": "2100-02-01", "duration": "infinity"}',
                             owner => 'bob');
SELECT * FROM why('{"hosts": "b3", "start": "2100-02-02"}');
SELECT * FROM why(:ten || '{"hosts": "a4", "exclusive": ["rack"]}');

-- Out of steps, it is as undecided as pick.
INSERT INTO nodes (name, properties, capacity)
SELECT 'bin' || i, '{"os": "bins"}', 'cpus=100' FROM generate_series(1, 3) i;
SELECT jsonb_build_object('match', '{"os": "bins"}'::jsonb, 'share_nodes', true, 'parts',
           jsonb_agg(jsonb_build_object('per_node', 'cpus=' || size))) AS packing
FROM unnest('{31,33,35,37,39,26,27,28,44}'::int[]) size \gset
SET nodegroup.search_budget = 0;
SELECT * FROM why(:'packing');
SELECT count(*) FROM pick(:'packing');
RESET nodegroup.search_budget;
SELECT detail FROM explain(:'packing') WHERE step = 'verdict';

-- A reader learns only what it may read.
CREATE ROLE regress_explain_reader;
GRANT USAGE ON SCHEMA nodegroup TO regress_explain_reader;
SET ROLE regress_explain_reader;
SELECT * FROM explain('{}');
RESET ROLE;
GRANT SELECT ON nodes, allocations, metrics TO regress_explain_reader;
SET ROLE regress_explain_reader;
SELECT detail, data FROM explain(:ten || '{"hosts": "a1"}') WHERE step = 'reservation';
RESET ROLE;
GRANT SELECT ON reservations TO regress_explain_reader;
ALTER TABLE reservations ENABLE ROW LEVEL SECURITY;
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_nodes ON nodes USING (name IN ('a1', 'a4'));
SET ROLE regress_explain_reader;
SET search_path = '';
BEGIN READ ONLY;
SELECT step, nodes, detail FROM nodegroup.explain(:ten || '{"nodes": 2}');
COMMIT;
RESET ROLE;

DROP FUNCTION public.why;
DROP OWNED BY regress_explain_reader;
DROP ROLE regress_explain_reader;
-- Beside a total or tasks, the number of nodes is a rule that can be left out.
SELECT count(nodegroup.register_node('roomy' || i, capacity => 'seats=8')) FROM generate_series(1, 3) i;
SELECT detail FROM nodegroup.explain('{"nodes": 2, "total": "seats=20"}') WHERE step = 'relax';
SELECT detail FROM nodegroup.explain('{"nodes": 1, "tasks": 9, "per_task": "seats=1"}') WHERE step = 'relax';

DROP EXTENSION nodegroup;
