-- An attached source through the migrations of its schema.
CREATE EXTENSION nodegroup;
SET search_path = public, nodegroup;
SET client_min_messages = warning;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE VIEW state AS
SELECT string_agg(concat_ws(':', id, name, properties ->> 'rack', capacity), ' ' ORDER BY id), (SELECT count(*) FROM attach_errors) FROM nodes;

-- A renamed column is followed, and only where the mapping means a column.
CREATE TABLE stock (name text, cores int, facts jsonb, status text) PARTITION BY LIST (status);
CREATE TABLE live PARTITION OF stock DEFAULT;
INSERT INTO stock VALUES ('a', 8, '{}', 'cores'), ('b', 8, '{}', 'cores');
SELECT attach('live', '{"name": "name", "capacity": {"cpus": "cores"}, "properties": {"column": "cores", "rack": {"column": "facts", "path": "cores"}},
                        "where": [{"column": "status", "in": ["cores"]}, {"column": "cores", "in": [4, 8]}]}') IS NOT NULL;
ALTER TABLE stock RENAME cores TO threads;
SELECT mapping FROM attachments;
DELETE FROM stock WHERE name = 'a';
UPDATE stock SET threads = 4;
SELECT node FROM pick('{"nodes": "all"}');
TABLE state;

-- A mapped column is dropped only with CASCADE, which stops the mirror.
ALTER TABLE stock ADD spare int;
ALTER TABLE stock DROP spare;
ALTER TABLE stock DROP threads;
ALTER TABLE stock DROP threads CASCADE;
SELECT source, error FROM attach_errors;
SELECT detach('live'), unregister_node('b');

-- The same under a view, whose tables belong to a role with no rights on the extension.
CREATE ROLE regress_keeper;
CREATE TABLE racks (id int PRIMARY KEY, name text);
CREATE TABLE hosts (id int PRIMARY KEY, name varchar(9), rack_id int);
INSERT INTO racks VALUES (1, 'r1');
INSERT INTO hosts VALUES (1, 'a', 1), (2, 'b', 1);
CREATE VIEW fleet AS SELECT h.*, r.name AS rack FROM hosts h JOIN racks r ON r.id = h.rack_id;
ALTER TABLE racks OWNER TO regress_keeper;
GRANT CREATE ON SCHEMA public TO regress_keeper;
SELECT attach('fleet', '{"name": "name", "key": "id", "properties": {"rack": "rack"},
                         "via": {"racks": {"id": "rack_id"}, "hosts": {"id": "id"}}}') IS NOT NULL;
SET ROLE regress_keeper;
ALTER TABLE racks RENAME id TO number;
ALTER TABLE racks RENAME name TO label;
ALTER TABLE racks RENAME TO cabinets;
UPDATE cabinets SET label = 'r2';
RESET ROLE;
ALTER VIEW fleet RENAME rack_id TO cabinet_id;
SELECT mapping FROM attachments;
TABLE state;

-- A view that is made again takes over its nodes by key, although another was attached in between.
SELECT node FROM reserve('{"hosts": "a", "duration": "1 day"}');
CREATE TABLE spares AS SELECT 's' AS name;
DROP VIEW fleet;
ALTER TABLE hosts ALTER name TYPE varchar(64);
UPDATE hosts SET name = 'a2' WHERE id = 1;
DELETE FROM hosts WHERE id = 2;
SELECT attach('spares') IS NOT NULL;
SELECT error FROM attach_errors;
CREATE VIEW fleet AS TABLE hosts;
SELECT attach('fleet', '{"name": "name", "key": "id"}') IS NOT NULL;
TABLE state;
SELECT node FROM allocations;

-- So does a table that is swapped for a new one within a transaction.
SELECT attach('spares', '{"name": "name", "follow": false}') IS NOT NULL;
ALTER TABLE spares ADD id int DEFAULT 7;
SELECT attach('spares', '{"name": "name", "key": "id"}') IS NOT NULL;
BEGIN;
ALTER TABLE spares RENAME TO old_spares;
CREATE TABLE spares AS SELECT 's2' AS name, id::bigint FROM old_spares;
DROP TABLE old_spares;
SELECT attach('spares', '{"name": "name", "key": "id"}') IS NOT NULL;
COMMIT;
TABLE state;

-- A source of another name takes over by the nodes' names, and the dropped one is then forgotten.
DROP TABLE spares;
CREATE TABLE reserves AS SELECT 's2' AS name, 2 AS cpus;
SELECT attach('reserves') IS NOT NULL;
TABLE state;

-- A view that is replaced follows the tables that it now reads.
CREATE TABLE labels (id int, label text);
CREATE OR REPLACE VIEW fleet AS SELECT id, coalesce(label, name)::varchar(64) AS name, rack_id FROM hosts LEFT JOIN labels USING (id);
INSERT INTO labels VALUES (1, 'a3');
TABLE state;

-- A source is also known by the name that it has got from a renamed schema.
CREATE SCHEMA draft;
CREATE TABLE draft.shelf AS SELECT 1 AS id, 'x1' AS name;
SELECT attach('draft.shelf', '{"name": "name", "key": "id"}') IS NOT NULL;
SELECT id AS shelved FROM nodes WHERE name = 'x1' \gset
ALTER SCHEMA draft RENAME TO final;
DROP TABLE final.shelf;
SELECT error FROM attach_errors;
CREATE TABLE final.shelf AS SELECT 1 AS id, 'x2' AS name;
SELECT attach('final.shelf', '{"name": "name", "key": "id"}') IS NOT NULL;
SELECT name, id = :shelved FROM nodes WHERE name LIKE 'x%';
DROP SCHEMA final CASCADE;

-- The first attach looks up no names, and still finds one that comes again far down the source.
TRUNCATE nodes, reservations, allocations;
CREATE TEMP TABLE many AS SELECT id, 'm' || id % 2500 AS name FROM generate_series(1, 2501) AS id;
SELECT attach('many', '{"name": "name", "key": "id"}') IS NOT NULL;
SELECT key, error, (SELECT count(*) FROM nodes) FROM attach_errors WHERE source = 'many'::regclass;

DROP EXTENSION nodegroup CASCADE;
SELECT count(*) FROM pg_trigger WHERE tgname ~ '^nodegroup';
DROP TABLE stock, cabinets, hosts, reserves, labels CASCADE;
DROP OWNED BY regress_keeper;
DROP ROLE regress_keeper;
