-- What happens to an attached source as its partitions, its writers' settings and the vocabulary change.
CREATE EXTENSION nodegroup;
SET search_path = public, nodegroup;
SET client_min_messages = error;
\pset format unaligned
\pset tuples_only on
CREATE TABLE hosts (name text, site text) PARTITION BY LIST (site);
CREATE TABLE north PARTITION OF hosts FOR VALUES IN ('n');
SELECT attach('hosts') IS NOT NULL;

-- A row that leaves a partition made since keeps its node.
CREATE TABLE south PARTITION OF hosts FOR VALUES IN ('s');
INSERT INTO hosts VALUES ('a', 's'), ('b', 's');
SELECT set_available('a', false, 'bad memory');
UPDATE hosts SET site = 'n' WHERE name = 'a';
SELECT id, name, properties, available, reason FROM nodes ORDER BY id;

-- A trigger that is off on one partition is listed, and refresh turns it on.
ALTER TABLE south DISABLE TRIGGER USER;
SELECT source, error FROM attach_errors;
SELECT refresh('hosts');
DELETE FROM south;
SELECT name FROM nodes;

-- With a foreign partition, the triggers cannot tell what is left after a TRUNCATE.
CREATE FOREIGN DATA WRAPPER nothing;
CREATE SERVER far FOREIGN DATA WRAPPER nothing;
CREATE FOREIGN TABLE west PARTITION OF hosts FOR VALUES IN ('w') SERVER far;
TRUNCATE north;
SELECT name FROM nodes;
SELECT source, error FROM attach_errors;
SELECT detach('hosts'), unregister_node('a');
DROP FOREIGN DATA WRAPPER nothing CASCADE;

-- Only one partition is attached. A row that leaves it takes its node along, at once.
CREATE TABLE stock (id int, name text, state text, site text) PARTITION BY LIST (state);
CREATE TABLE live PARTITION OF stock FOR VALUES IN ('live');
CREATE TABLE retired PARTITION OF stock FOR VALUES IN ('retired');
INSERT INTO stock VALUES (2000000000, 's1', 'live', 'n'), (2, 's2', 'live', 'n');
SELECT attach('live', '{"name": "name"}') IS NOT NULL;
BEGIN;
UPDATE stock SET state = 'retired' WHERE name = 's1';
SELECT name FROM nodes;
ALTER TABLE stock ALTER id TYPE text;
DELETE FROM live;
COMMIT;
SELECT count(*) FROM nodes;

-- If that has partitions of its own, a row that moves among them keeps its node.
CREATE TABLE spare PARTITION OF stock FOR VALUES IN ('spare') PARTITION BY LIST (site);
CREATE TABLE spare_north PARTITION OF spare FOR VALUES IN ('n');
CREATE TABLE spare_south PARTITION OF spare FOR VALUES IN ('s');
INSERT INTO stock VALUES (3, 's3', 'spare', 'n'), (4, 's4', 'spare', 'n');
SELECT attach('spare', '{"name": "name", "properties": {"site": "site"}}') IS NOT NULL;
SELECT set_available('s[3-4]', false, 'bad memory');
UPDATE spare SET site = 's';
UPDATE stock SET state = 'retired' WHERE name = 's4';
SELECT name, properties, available, reason FROM nodes;
SELECT detach('live'), detach('spare'), unregister_node('s3');

-- A view whose plan would be parallel.
INSERT INTO hosts VALUES ('c', 'n');
CREATE VIEW northern AS SELECT name FROM north;
SELECT count(set_config(name, '0', false)) FROM unnest('{parallel_setup_cost,parallel_tuple_cost,min_parallel_table_scan_size}'::text[]) name;
ALTER TABLE north SET (parallel_workers = 4);
SELECT attach('northern'), refresh('northern'), detach('northern'), unregister_node('c');

-- Keys and properties do not depend on how the writer prints values.
CREATE TABLE leases (id bytea PRIMARY KEY, name text, lease interval, term tstzrange);
INSERT INTO leases VALUES ('\x01ff', 'l1', '1 day', '[2030-01-02 00:00Z,)'), ('\x02ff', 'l2', '1 day', '[2030-01-02 00:00Z,)');
SELECT attach('leases', '{"name": "name", "key": "id", "properties": {"lease": "lease", "term": "term"}}') IS NOT NULL;
SET bytea_output = escape;
SET intervalstyle = iso_8601;
SET timezone = 'Asia/Tokyo';
DELETE FROM leases WHERE name = 'l1';
INSERT INTO leases VALUES ('\x03ff', 'l3', '1 day', '[2030-01-02 00:00Z,)');
SELECT name, properties FROM nodes ORDER BY name;
DELETE FROM leases;

-- JSON that jsonb cannot hold costs only its own row.
CREATE TABLE reports (facts json);
SELECT attach('reports', '{"name": {"column": "facts", "path": "host"}}') IS NOT NULL;
INSERT INTO reports VALUES ('{"host": "j1"}'), ('{"host": "j2", "serial": "\u0000"}');
SELECT name FROM nodes;
SELECT source, key, error FROM attach_errors;
SELECT refresh('reports');
DELETE FROM reports;
SELECT (SELECT count(*) FROM nodes), (SELECT count(*) FROM attach_errors);

-- Unless it fires always, a switch to replica mode and back within a statement loses its statement trigger.
-- The rows that waited for it are not read under a later layout.
CREATE TABLE machines (id int, name text, cpus int);
INSERT INTO machines VALUES (2000000000, 'm1', 1), (2, 'm2', 1);
SELECT attach('machines', '{"name": "name", "capacity": {"cpus": "cpus"}}') IS NOT NULL;
ALTER TABLE machines ENABLE TRIGGER USER;
CREATE FUNCTION run() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN EXECUTE TG_ARGV[0]; RETURN NEW; END';
CREATE TRIGGER mute BEFORE UPDATE ON machines FOR EACH ROW WHEN (OLD.name = 'm2')
    EXECUTE FUNCTION run('SET session_replication_role = replica');
CREATE TRIGGER loud AFTER UPDATE ON machines FOR EACH ROW EXECUTE FUNCTION run('RESET session_replication_role');
BEGIN;
UPDATE machines SET cpus = 2;
ALTER TABLE machines ALTER id TYPE text;
DELETE FROM machines WHERE false;
COMMIT;
SELECT source, error FROM attach_errors;
DROP TRIGGER mute ON machines;
DROP TRIGGER loud ON machines;
SELECT refresh('machines');

-- A trigger's refresh has counted the deleted twin already.
INSERT INTO machines VALUES (3, 'm2', 2);
CREATE TRIGGER again AFTER DELETE ON machines FOR EACH ROW EXECUTE FUNCTION run('SELECT refresh(''machines'')');
DELETE FROM machines WHERE id = '3';
SELECT name FROM nodes ORDER BY name;
DROP TRIGGER again ON machines;

-- TRUNCATE needs the statement trigger, so that is missed and restored like the other.
ALTER TABLE machines DISABLE TRIGGER nodegroup_statements;
SELECT source, error FROM attach_errors;
SELECT refresh('machines');
TRUNCATE machines;
SELECT (SELECT count(*) FROM nodes), (SELECT count(*) FROM attach_errors);
DROP TRIGGER nodegroup_statements ON machines;
SELECT source, error FROM attach_errors;
SELECT refresh('machines');

-- The triggers fire in replica mode too.
SELECT attach('machines', '{"name": "name"}') IS NOT NULL;
SET session_replication_role = replica;
INSERT INTO machines VALUES (4, 'm4', 1);
SELECT name FROM nodes;
TRUNCATE machines;
SELECT count(*) FROM nodes;
RESET session_replication_role;

-- Without its schema the mirror can only warn.
ALTER SCHEMA nodegroup RENAME TO elsewhere;
SET client_min_messages = warning;
INSERT INTO machines VALUES (5, 'm5', 1);
SET client_min_messages = error;
ALTER SCHEMA elsewhere RENAME TO nodegroup;
SELECT refresh('machines');

-- A new alias makes two mapped terms one.
INSERT INTO aliases (name, term) VALUES ('lease', 'term');
SELECT source, error FROM attach_errors;

DROP EXTENSION nodegroup;
DROP TABLE hosts, stock, leases, reports, machines CASCADE;
DROP FUNCTION run;
