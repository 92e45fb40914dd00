CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
CREATE VIEW public.loads AS SELECT name, metrics FROM nodes LEFT JOIN metrics ON node_id = id ORDER BY id;
SELECT count(register_node('n' || i)) FROM generate_series(1, 5) i;

-- The first round adds rows and the second merges into them. A bad report spoils no other.
SELECT * FROM report_loads('{"n1": {"LoadAvg": 1, "mem_free": "2GiB"}, "n2": {"heat": 40, "load_avg": "NaN"}, "n3": {"heat": 1}}');
SELECT * FROM report_loads(jsonb_build_object(
    'n1', jsonb_build_object('load_avg', 'Infinity'::float8, 'heat', 3), 'n2', '{"heat": "-inf", "busy": true}'::jsonb,
    'n3', '{"heat": 2, "load_avg": "high"}'::jsonb, 'n4', 7, 'n5', '{"heat": {"a": [1]}}'::jsonb, 'n9', '{}'::jsonb));
TABLE loads;
SELECT node FROM pick('{"filter": "heat = 3"}');

-- A node's metrics in all are limited too.
SELECT * FROM report_loads((SELECT jsonb_build_object('n3', jsonb_object_agg('m' || i, i)) FROM generate_series(1, 1000) i));

SELECT count(*) FROM report_loads('{}');
SELECT count(*) FROM report_loads(NULL);
SELECT * FROM report_loads('[{"n1": {}}]');
SELECT count(*) FROM verify_index();

DROP VIEW loads;
DROP EXTENSION nodegroup;
