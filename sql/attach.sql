CREATE EXTENSION nodegroup;
SET search_path = public, nodegroup;
\set SHOW_CONTEXT never
CREATE TEMP VIEW fleet AS
SELECT id, name, properties, capacity, available, reason FROM nodes ORDER BY id;
CREATE TEMP VIEW errors AS SELECT * FROM attach_errors ORDER BY source::text, key COLLATE "C";

CREATE TABLE hosts (
    id int PRIMARY KEY DEFERRABLE, hostname text, rack_id int, cores int, ram_mb numeric,
    load float8, in_service boolean DEFAULT true, note text
);
INSERT INTO hosts VALUES (1, 'a', 1, 8, 1024, 0.5), (2, 'b', 1, 4, NULL, NULL), (3, 'c', NULL, -1, 1, 0);
SELECT register_node('b', '{"color": "red", "rack": 9}', 'gpus=1,memory=1GiB', '{"heat": 1}');
SELECT attach('hosts', '{"name": "hostname", "key": "id", "properties": {"Rack": "rack_id"},
    "capacity": {"cpus": "cores", "memory": {"column": "ram_mb", "unit": "MiB"}},
    "metrics": {"load_avg": "load"}, "available": "in_service"}') IS NOT NULL;
TABLE fleet;
SELECT node_id, metrics FROM metrics ORDER BY 1;
TABLE errors;

-- The mirror follows within the transaction, and is undone with it.
BEGIN;
UPDATE hosts SET cores = 2 WHERE id = 3;
DELETE FROM hosts WHERE id = 1;
SAVEPOINT before_rename;
UPDATE hosts SET hostname = 'z', in_service = NULL WHERE id = 2;
TABLE fleet;
TABLE errors;
ROLLBACK TO before_rename;
SELECT name FROM fleet;
ROLLBACK;
SELECT name FROM fleet;

-- An UPDATE of other columns touches none of the extension's tables.
BEGIN;
UPDATE hosts SET note = 'seen', cores = cores;
SELECT count(*) FROM pg_locks JOIN pg_class c ON c.oid = relation
WHERE pid = pg_backend_pid() AND relnamespace = 'nodegroup'::regnamespace;
COMMIT;

-- Keys keep nodes apart when rows swap names, and names do when a row comes back under a new key.
UPDATE hosts SET hostname = translate(hostname, 'ab', 'ba');
SELECT id, name, capacity FROM fleet;
UPDATE hosts SET id = id + 10;
SELECT id, name, capacity FROM fleet;

-- Unusable rows are listed and never stop the writer. A node keeps its last good values.
ALTER TABLE nodes ADD CONSTRAINT site_rule CHECK (name <> 'forbidden');
UPDATE hosts SET ram_mb = 'NaN' WHERE hostname = 'b';
INSERT INTO hosts (id, hostname, cores) VALUES (20, NULL, 1), (21, 'a', 1), (22, 'forbidden', 1), (23, 'd', 1);
SELECT name, capacity FROM fleet;
TABLE errors;
DELETE FROM hosts WHERE id IN (13, 20, 21, 22);
UPDATE hosts SET ram_mb = 0.00001 WHERE hostname = 'b';
TABLE errors;
ALTER TABLE nodes DROP CONSTRAINT site_rule;

-- A booked node outlives its row, closed, until the row returns or the booking ends.
INSERT INTO reservations (during) VALUES ('[2100-01-01,2100-01-02)');
INSERT INTO allocations (reservation, node, node_id, share, during)
SELECT r.id, n.name, n.id, 'cpus=1', r.during FROM reservations r, nodes n WHERE n.name = 'd';
DELETE FROM hosts WHERE hostname = 'd';
SELECT name, available, reason FROM fleet;
SELECT node, cause FROM conflicts;
INSERT INTO hosts (id, hostname, cores) VALUES (30, 'd', 1);
SELECT node, cause FROM conflicts;
SELECT name, available, reason, id IN (SELECT node_id FROM allocations) AS booked FROM fleet;
TRUNCATE hosts;
SELECT name, available, reason FROM fleet;
DELETE FROM reservations;
SELECT refresh('hosts');
TABLE fleet;

-- What the table's own triggers write is what counts.
CREATE FUNCTION count_cores() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_WHEN = 'BEFORE' THEN
        NEW.cores := length(NEW.note);
    ELSE
        UPDATE hosts SET note = 'four' WHERE id = NEW.id;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER a_count BEFORE UPDATE ON hosts FOR EACH ROW EXECUTE FUNCTION count_cores();
CREATE TRIGGER a_note AFTER INSERT ON hosts FOR EACH ROW EXECUTE FUNCTION count_cores();
INSERT INTO hosts (id, hostname, cores) VALUES (1, 'a', 1), (2, 'b', 1);
UPDATE hosts SET note = 'seventy' WHERE id = 2;
SELECT name, capacity FROM fleet ORDER BY name;
TABLE errors;
DROP FUNCTION count_cores CASCADE;

-- On a subscriber, no statement trigger fires.
ALTER TABLE hosts ENABLE ALWAYS TRIGGER nodegroup_rows;
SET session_replication_role = replica;
INSERT INTO hosts (id, hostname, load) VALUES (7, 'replicated', 1);
SELECT name FROM nodes JOIN metrics ON node_id = id WHERE metrics <> '{}';
DELETE FROM hosts WHERE id = 7;
SELECT count(*), current_setting('session_replication_role') FROM metrics WHERE metrics <> '{}';
RESET session_replication_role;

-- The table can be altered freely.
ALTER TABLE hosts RENAME TO machines;
ALTER TABLE machines ALTER cores TYPE bigint;
UPDATE machines SET cores = 5;
SELECT name, capacity FROM fleet ORDER BY name;
ALTER TABLE machines DROP ram_mb CASCADE, DISABLE TRIGGER ALL;
TABLE errors;
SELECT attach('machines', '{"name": "hostname", "capacity": {"cpus": "cores"}}');
TABLE errors;

-- With no key, rows of one name share a node.
INSERT INTO machines (id, hostname, cores) VALUES (3, 'a', 1), (4, NULL, 1), (5, '', 1);
TABLE errors;
DELETE FROM machines WHERE id IN (1, 4, 5);
TABLE errors;
SELECT name, capacity FROM fleet ORDER BY name;

TRUNCATE nodes, allocations RESTART IDENTITY;
TABLE errors;
SELECT refresh('machines');
SELECT detach('machines');
DELETE FROM machines;
SELECT count(*) AS nodes, (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^nodegroup_(rows|statements)') AS triggers FROM nodes;
SELECT detach('machines');
SELECT attach('machines', '{"name": "hostname"}');
DROP TABLE machines;
SELECT error FROM errors;
SELECT detach(source) FROM attachments;

-- Partitions, also one that came later and has its columns in another order.
CREATE TABLE parts (id int, name text, site text) PARTITION BY LIST (site);
CREATE TABLE north PARTITION OF parts FOR VALUES IN ('n');
INSERT INTO parts VALUES (1, 'p1', 'n'), (2, 'p2', 'n');
SELECT attach('parts', '{"name": "name", "key": "id", "properties": {"site": "site"}}') IS NOT NULL;
SELECT attach('north');
CREATE TABLE south (site text, name text, id int);
ALTER TABLE parts ATTACH PARTITION south FOR VALUES IN ('s');
INSERT INTO south VALUES ('s', 'p3', 3);
SELECT refresh('parts');
UPDATE parts SET site = 's' WHERE id = 1;
SELECT id, name, properties FROM fleet;
TRUNCATE south;
SELECT name FROM fleet;
TRUNCATE parts;
SELECT name FROM fleet;

-- Inference, and a view.
CREATE TYPE tier AS ENUM ('gold');
CREATE TABLE cmdb (
    serial int PRIMARY KEY, "Host" varchar(9), rack char(4), tier tier, tags text[], opsys text,
    ncpus int2, "RAM_GB" real, disk_tb text, load_avg numeric, heat float8, enabled boolean,
    ipmi_password text, bought date
);
INSERT INTO cmdb VALUES (1, 'h1', 'r1', 'gold', '{x,NULL,y}', 'LINUX', 8, 1.5, '500 GB', 0.25, 40, false, 'x', '2020-01-01');
CREATE VIEW cmdb_view AS SELECT * FROM cmdb;
SET client_min_messages = warning;
SELECT jsonb_pretty(attach('cmdb'));
SELECT properties, capacity, available, metrics FROM nodes JOIN metrics ON node_id = id;
SELECT attach('cmdb_view') - '{properties,capacity,metrics}'::text[];
TABLE errors;
SELECT detach('cmdb');
UPDATE cmdb SET ncpus = 16;
SELECT capacity FROM nodes WHERE name = 'h1';

CREATE TABLE nameless (n int);
SELECT attach('nameless');
SELECT attach('cmdb', '[]');
SELECT attach('cmdb', '{}');
SELECT attach('cmdb', '{"name": "host"}');
SELECT attach('cmdb', '{"name": "Host", "capacities": {}}');
SELECT attach('cmdb', '{"name": "Host", "capacity": {"cpus": "ncpus", "cores": "ncpus"}}');
SELECT attach('cmdb', '{"name": "Host", "capacity": {"memory": {"column": "RAM_GB", "unit": "pints"}}}');
SELECT attach('cmdb', '{"name": {"column": "Host", "unit": "k"}}');
SELECT attach('cmdb_pkey');
SELECT attach('nodes');

DROP VIEW fleet, errors;
DROP EXTENSION nodegroup;
INSERT INTO parts VALUES (1, 'p1', 'n');
DELETE FROM cmdb;
SELECT count(*) FROM pg_trigger WHERE tgname ~ '^nodegroup_(rows|statements)';
DROP TABLE parts, cmdb, nameless CASCADE;
DROP TYPE tier;
