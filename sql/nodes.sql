CREATE EXTENSION nodegroup;
\set VERBOSITY terse
\pset format unaligned
CREATE VIEW fleet AS
SELECT n.*, m.metrics FROM nodegroup.nodes n LEFT JOIN nodegroup.metrics m ON m.node_id = n.id ORDER BY n.id;

-- Registering again replaces what is given, keeps the rest and draws no id.
SELECT nodegroup.register_node('n1', '{"rack": "R1", "row": 1}', 'cpus=8,memory=1GiB', '{"load_avg": 1}');
SELECT nodegroup.register_node('n1', properties => '{"Rack": "R2"}');
SELECT nodegroup.register_node('N1');
TABLE fleet;
SELECT nodegroup.register_node('n1', capacity => 'gpus=1', metrics => '{"mem_free": "2k"}');
TABLE fleet;
SELECT nodegroup.register_node(NULL);
SELECT nodegroup.register_node('');
SELECT nodegroup.register_node(repeat('n', 1001));

-- Plain SQL is brought to normal form.
TRUNCATE nodegroup.nodes RESTART IDENTITY;
INSERT INTO nodegroup.nodes (name, properties, capacity, load_scaling) VALUES
    ('n1', NULL, NULL, NULL),
    ('n2', 'null', 'CPUs=2', '{"Load_Avg": 0.5, "gone": null}'),
    ('n3', '{"A": null, "b": "", "c": [], "d": [null, ""], "É": ["x", null, 1, true]}', '', '{}');
COPY nodegroup.nodes (name, properties) FROM stdin;
n4	{"ZONE": "Z", "ssd": false}
\.
UPDATE nodegroup.nodes SET properties = properties || '{"ssd": null, "Row": 1.0}' WHERE name = 'n4';
TABLE fleet;

UPDATE nodegroup.nodes SET properties = '{"rack": 1, "RACK": 2}' WHERE name = 'n1';
UPDATE nodegroup.nodes SET properties = '["rack"]' WHERE name = 'n1';
UPDATE nodegroup.nodes SET properties = '"rack"' WHERE name = 'n1';
UPDATE nodegroup.nodes SET properties = '{"": 1}' WHERE name = 'n1';
UPDATE nodegroup.nodes SET properties = '{"rack": {"row": 1}}' WHERE name = 'n1';
UPDATE nodegroup.nodes SET properties = '{"rack": [[1]]}' WHERE name = 'n1';
UPDATE nodegroup.nodes SET properties = '{"big": 1e309}' WHERE name = 'n1';
UPDATE nodegroup.nodes SET properties = '{"small": [1e-400]}' WHERE name = 'n1';
UPDATE nodegroup.nodes SET load_scaling = '{"load_avg": true}' WHERE name = 'n1';
UPDATE nodegroup.nodes SET capacity = 'cpus=-1' WHERE name = 'n1';
UPDATE nodegroup.nodes SET id = DEFAULT WHERE name = 'n1';
UPDATE nodegroup.nodes SET name = NULL WHERE name = 'n1';

-- Each limit, and one past it.
CREATE FUNCTION outcome(document jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE nodegroup.nodes SET properties = document WHERE name = 'n1';
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END $$;
SELECT outcome('{"big": 1e308, "small": 1e-320, "zero": 0e-400}');
SELECT past,
       outcome((SELECT jsonb_object_agg('k' || i, i) FROM generate_series(1, 1000 + past) i)) AS terms,
       outcome((SELECT jsonb_build_object('k', jsonb_agg(i)) FROM generate_series(1, 1024 + past) i)) AS elements,
       outcome(jsonb_build_object(repeat('k', 400 + past), 1)) AS name
FROM generate_series(0, 1) past;

-- Aliases rename, scale and respell, each within its own kind of term.
TRUNCATE nodegroup.nodes, nodegroup.metrics RESTART IDENTITY;
INSERT INTO nodegroup.nodes (name, properties, capacity, load_scaling) VALUES
    ('n1', '{"Architecture": "amd64", "cores": "many", "pod": "p1", "os": ["LINUX", "plan9"]}',
     'ncpus=4,RealMemory=2048', '{"FreeMem": 2}');
SELECT nodegroup.report_load('n1', '{"FreeMem": 1, "LoadAve": 0.5}');
TABLE fleet;
SELECT nodegroup.register_node('n2', capacity => 'cpus=1,ncpus=1');

-- A new alias applies to stored terms too.
INSERT INTO nodegroup.aliases (name, term) VALUES ('pod', 'island');
UPDATE nodegroup.nodes SET properties = properties - 'os' RETURNING properties;
SELECT nodegroup.register_node('n1', '{"pod": "p1"}');
SELECT properties FROM fleet;

-- Reports merge.
SELECT nodegroup.report_load('n1', '{"mem_free": "1.5GiB", "load_avg": null, "Fine": "0.00001", "up": true}');
SELECT nodegroup.report_load('n1', '{"FreeMem": "3 kB"}');
SELECT metrics FROM fleet;
UPDATE nodegroup.metrics SET reported_at = '2000-01-01';
SELECT nodegroup.report_load('n1', '{}');
SELECT reported_at > '2001-01-01' AS fresh FROM nodegroup.metrics;
SELECT nodegroup.report_load('n9', '{}');
SELECT nodegroup.report_load('n1', '{"load_avg": "high"}');
SELECT nodegroup.report_load('n1', '{"load_avg": "NaN"}');
SELECT nodegroup.report_load('n1', '{"load_avg": "5m"}');
SELECT nodegroup.report_load('n1', '{"load_avg": [1]}');
SELECT nodegroup.report_load('n1', '{"load_avg": "1e308 GiB"}');
UPDATE nodegroup.metrics SET metrics = '{"Swap_Free": "1M"}' RETURNING metrics;
UPDATE nodegroup.metrics SET reported_at = 'infinity';
BEGIN;
SELECT pg_stat_get_xact_tuples_hot_updated('nodegroup.metrics'::regclass) AS before \gset
SELECT nodegroup.report_load('n1', '{"load_avg": 2}');
SELECT pg_stat_get_xact_tuples_hot_updated('nodegroup.metrics'::regclass) - :before AS hot_updates;
COMMIT;

-- Availability.
TRUNCATE nodegroup.nodes RESTART IDENTITY;
SELECT count(*) AS metrics_left FROM nodegroup.metrics;
SELECT count(nodegroup.register_node(name, metrics => '{"load_avg": 1}'))
FROM unnest('{n1,n2,n3,v[0]}'::text[]) name;
SELECT nodegroup.set_available('n[1-2],n1', false, 'fans');
SELECT nodegroup.set_available('v[0]', false);
SELECT nodegroup.set_available('n2', true);
SELECT nodegroup.set_available('n[3-5]', false);
SELECT nodegroup.set_available('n3', NULL);
SELECT name, available, reason FROM fleet;

-- Each function needs the rights of the statement that it stands for, and no more.
CREATE ROLE regress_sensor;
SET ROLE regress_sensor;
SELECT nodegroup.report_load('n1', '{}');
SELECT nodegroup.register_node('n1');
RESET ROLE;
DELETE FROM nodegroup.metrics WHERE node_id = 2;
GRANT SELECT, DELETE ON nodegroup.nodes TO regress_sensor;
GRANT SELECT, INSERT, UPDATE ON nodegroup.metrics TO regress_sensor;
SET ROLE regress_sensor;
SELECT nodegroup.report_load('n2', '{"load_avg": 2}');
SELECT nodegroup.unregister_node('n1');
SELECT nodegroup.unregister_node('n1');
DELETE FROM nodegroup.nodes WHERE name = 'n3';
SELECT node_id, metrics FROM nodegroup.metrics ORDER BY node_id;
RESET ROLE;

-- The triggers serve no other table.
CREATE TABLE other (id bigint);
CREATE TRIGGER borrowed BEFORE INSERT ON other FOR EACH ROW EXECUTE FUNCTION nodegroup._normalize_node();
CREATE TRIGGER stolen AFTER TRUNCATE ON other EXECUTE FUNCTION nodegroup._foreign_key('metrics', 'node_id', 'nodes', 'id', 'cascade', '', '', '');
INSERT INTO other VALUES (1);
TRUNCATE other;

-- Cached plans outlive the extension.
DROP TABLE other;
DROP VIEW fleet;
DROP EXTENSION nodegroup;
CREATE EXTENSION nodegroup;
SELECT nodegroup.register_node('n1', capacity => 'cpus=1');
SELECT nodegroup.report_load('n1', '{}');

DROP FUNCTION outcome;
DROP EXTENSION nodegroup;
DROP ROLE regress_sensor;
