-- A change to the vocabulary is carried to the nodes, or refused where a booking uses the name.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE VIEW pg_temp.fleet AS
SELECT name, properties, capacity, load_scaling, metrics FROM nodes LEFT JOIN metrics ON node_id = id ORDER BY id;
SELECT register_node('n1', '{"cabinet": "R1", "os": ["Rocky", "plan9"]}', 'accel=2,spare_gb=4', '{"busyness": 2}');
SELECT register_node('n2', '{"cabinet": "r1"}', 'cpus=1');
UPDATE nodes SET load_scaling = '{"busyness": 0.5}' WHERE name = 'n1';

-- In a share, in a group that is held, and in a request
SELECT reservation AS id FROM reserve('{"hosts": "n1", "exclusive": "cabinet", "filter": "1 and\nBusyness < 9", "duration": "1 day"}') \gset
INSERT INTO aliases (name, term) VALUES ('accel', 'gpus');
INSERT INTO aliases (name, term) VALUES ('cabinet', 'rack');
INSERT INTO aliases (name, term, value) VALUES ('R1', 'cabinet', 'r1');
INSERT INTO aliases (name, term) VALUES ('busyness', 'load_avg');
INSERT INTO aliases (name, term) VALUES ('busy', 'load_avg'), ('a(b', 'gpus');
SELECT release(:id);

INSERT INTO aliases (name, term, unit)
VALUES ('accel', 'gpus', NULL), ('spare_gb', 'disk', 'GiB'), ('cabinet', 'rack', NULL), ('busyness', 'load_avg', '2');
INSERT INTO aliases (name, term, value) VALUES ('Rocky', 'os', 'linux'), ('R1', 'rack', 'r1');
TABLE fleet;

-- An alias stays while a request needs it, be it the site's or the core's.
SELECT reservation AS id FROM reserve('{"per_node": "accel=2", "filter": "cores >= 0", "duration": "1 day"}') \gset
DELETE FROM aliases WHERE name = 'accel';
UPDATE aliases SET term = 'fpgas' WHERE name = 'accel';
UPDATE aliases SET unit = '2' WHERE name = 'accel';
INSERT INTO terms (name, kind) VALUES ('cores', 'resource');
UPDATE aliases SET system = 'ours', term = term WHERE name = 'accel';
SELECT release(:id);

-- Without the site's term, the core's alias applies again.
INSERT INTO terms (name, kind) VALUES ('cores', 'resource');
SELECT register_node('n3', capacity => 'cores=4');
SELECT reservation AS id FROM reserve('{"hosts": "n3", "duration": "1 day"}') \gset
DELETE FROM terms WHERE name = 'cores';
SELECT release(:id);
DELETE FROM terms WHERE name = 'cores';
SELECT capacity FROM nodes WHERE name = 'n3';

-- A node cannot have one term twice.
SELECT register_node('n4', capacity => 'cpus=1,threads=2');
INSERT INTO aliases (name, term) VALUES ('threads', 'cpus');
DROP VIEW fleet;
DROP EXTENSION nodegroup;
