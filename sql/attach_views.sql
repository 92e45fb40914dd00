-- A view follows its tables.
CREATE EXTENSION nodegroup;
SET search_path = public, nodegroup;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE TABLE racks (id int PRIMARY KEY, name text, site text, note text);
CREATE TABLE hosts (id int PRIMARY KEY, name text, rack_id int, cpus int, status text DEFAULT 'active', visits int);
INSERT INTO racks VALUES (1, 'r1', 'oslo'), (2, 'r2', 'oslo');
INSERT INTO hosts VALUES (1, 'a', 1, 8), (2, 'b', 1, 8), (3, 'c', 2, 8);
CREATE VIEW state AS
SELECT string_agg(concat_ws(':', name, properties ->> 'site', capacity, CASE WHEN NOT available THEN 'closed' END, reason), ' ' ORDER BY name)
FROM nodes;

-- The sequence counts the rows of the view that are read.
CREATE SEQUENCE reads;
CREATE FUNCTION counted(text) RETURNS text STABLE LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('public.reads'); RETURN $1; END $$;
CREATE FUNCTION rows_read() RETURNS bigint LANGUAGE sql AS $$ SELECT nextval('reads') - setval('reads', 1, false) $$;
CREATE VIEW fleet AS SELECT h.*, r.name AS rack, counted(r.site) AS site FROM hosts h JOIN racks r ON r.id = h.rack_id;
\set mapping '{"name": "name", "key": "id", "properties": {"site": "site"}, "capacity": {"cpus": "cpus"}}'
SELECT attach('fleet', :'mapping') IS NOT NULL, rows_read();
SELECT source, follows, refreshed_at BETWEEN now() - interval '1 hour' AND now() FROM attachments;

UPDATE racks SET site = 'lyon' WHERE id = 2;
SELECT node, rows_read() FROM pick('{"match": {"site": "lyon"}}');

-- The view is read once for a transaction, and not at all for columns that no mapped one needs.
BEGIN;
SET CONSTRAINTS ALL IMMEDIATE;
UPDATE hosts SET cpus = 4 WHERE id = 1;
INSERT INTO hosts VALUES (4, 'd', 2, 1);
SAVEPOINT undone;
DELETE FROM racks;
ROLLBACK TO undone;
SELECT count(*) FROM attach_errors;
COMMIT;
SELECT *, rows_read() FROM state;
UPDATE hosts SET visits = 1, cpus = cpus;
UPDATE racks SET note = 'seen', name = name || 'x';
SELECT rows_read();

-- A change is mirrored even if the first one was undone, or a reading of it was.
BEGIN;
SAVEPOINT undone;
UPDATE hosts SET cpus = 99;
ROLLBACK TO undone;
UPDATE hosts SET cpus = 2 WHERE id = 4;
SAVEPOINT checked;
SET CONSTRAINTS ALL IMMEDIATE;
SET CONSTRAINTS ALL IMMEDIATE;
ROLLBACK TO checked;
COMMIT;
TABLE state;
SELECT count(*) FROM _commit_queue;

-- So is one in a procedure that commits, and one in a restricted operation.
DO $$ BEGIN UPDATE hosts SET cpus = 7 WHERE id = 4; COMMIT; ASSERT (TABLE state) ~ 'cpus=7'; END $$;
CREATE FUNCTION shrink() RETURNS int LANGUAGE sql AS 'UPDATE public.hosts SET cpus = 2 WHERE id = 4 RETURNING cpus';
CREATE MATERIALIZED VIEW restricted AS SELECT shrink();
TABLE state;
DROP MATERIALIZED VIEW restricted;

-- With via, only the rows that a change concerns are read, also those that leave the view.
SELECT attach('fleet', :'mapping'::jsonb || '{"via": {"hosts": {"id": "id"}, "public.racks": {"id": "rack_id"}}}') IS NOT NULL, rows_read() > 0;
UPDATE hosts SET rack_id = 2 WHERE id = 2;
SELECT *, rows_read() FROM state;
DELETE FROM racks WHERE id = 2;
SELECT *, rows_read() FROM state;
INSERT INTO racks VALUES (2, 'r2', 'rome');
TABLE state;
UPDATE hosts SET id = 5 WHERE id = 4;
SELECT id FROM nodes WHERE name = 'd';
SET session_replication_role = replica;
UPDATE hosts SET id = 4, cpus = 3 WHERE id = 5;
RESET session_replication_role;
SELECT id, capacity FROM nodes WHERE name = 'd';

-- A row gets a name as soon as that comes free, and an unusable one closes its node.
INSERT INTO hosts VALUES (6, 'a', 2, 6);
UPDATE hosts SET cpus = -1 WHERE id = 3;
SELECT key, error FROM attach_errors ORDER BY key;
UPDATE hosts SET name = 'z' WHERE id = 1;
TABLE state;
UPDATE hosts SET cpus = 1 WHERE id = 3;
DELETE FROM hosts WHERE id = 6;
SELECT *, (SELECT count(*) FROM attach_errors) FROM state;

SELECT attach('fleet', '{"name": "name", "via": {"rack": {"id": "rack_id"}}}');
SELECT attach('fleet', '{"name": "name", "via": {"racks": {"key": "rack_id"}}}');
SELECT attach('fleet', '{"name": "name", "via": {"racks": {"id": "rackid"}}}');
SELECT attach('fleet', '{"name": "name", "via": {"racks": "rack_id"}}');

-- where and reason, on a view and on a table.
\set filtered '{"name": "name", "key": "id", "available": {"column": "status", "in": ["active"]}, "reason": "status", '
\set filtered :filtered '"where": [{"column": "status", "in": ["active", "failed", "offline"]}, {"column": "visits", "in": [1, null]}]}'
SELECT attach('fleet', :'filtered') IS NOT NULL;
UPDATE hosts SET status = CASE id WHEN 1 THEN 'failed' WHEN 2 THEN 'retired' ELSE status END, visits = CASE id WHEN 3 THEN 2 WHEN 4 THEN NULL ELSE 1 END;
TABLE state;
UPDATE hosts SET status = 'offline' WHERE id = 1;
TABLE state;
SELECT detach('fleet'), attach('hosts', :'filtered') IS NOT NULL;
SELECT count(*) FROM pg_trigger WHERE tgname ~ '^nodegroup_view';
UPDATE hosts SET status = CASE id WHEN 4 THEN 'retired' WHEN 2 THEN 'failed' ELSE 'active' END;
INSERT INTO hosts VALUES (7, 'e', 1, 1, 'planned');
SELECT *, (SELECT count(*) FROM attach_errors) FROM state;
DELETE FROM hosts WHERE id = 7;

-- With "follow": false, either waits for refresh.
SELECT attach('hosts', '{"name": "name", "follow": false}') IS NOT NULL;
DELETE FROM hosts WHERE id = 4;
SELECT follows, (SELECT count(*) FROM nodes), (SELECT count(*) FROM attach_errors) FROM attachments;
SELECT refresh('hosts'), detach('hosts'), attach('fleet', :'mapping'::jsonb || '{"follow": false}') IS NOT NULL;
UPDATE racks SET site = 'bern';
SELECT follows, s.* FROM attachments, state s;
SELECT attach('fleet', :'mapping') IS NOT NULL;

-- A view that fails is listed and costs the writer nothing. The next write makes up for it.
CREATE OR REPLACE VIEW fleet AS
SELECT h.id, h.name, h.rack_id, 8 / h.cpus AS cpus, h.status, h.visits, r.name AS rack, r.site FROM hosts h JOIN racks r ON r.id = h.rack_id;
TABLE state;
UPDATE hosts SET cpus = 0 WHERE id = 1;
SELECT error FROM attach_errors;
SELECT detail, data FROM explain('{}') WHERE step = 'source';
UPDATE hosts SET cpus = 1;
SELECT *, (SELECT count(*) FROM attach_errors) FROM state;
TRUNCATE racks;
SELECT count(*) FROM nodes;
DROP VIEW fleet;
SELECT count(*) FROM pg_trigger WHERE tgname ~ '^nodegroup_view';
SELECT detach(source) FROM attachments;

-- Nested views, subqueries, USING, whole rows, partitions and children, also those that come later.
CREATE TABLE sizes (id int, cpus int) PARTITION BY RANGE (id);
CREATE TABLE sizes_1 PARTITION OF sizes FOR VALUES FROM (0) TO (3);
CREATE TABLE banned (name text);
CREATE VIEW sized AS SELECT id, name, s.cpus, to_jsonb(h) ->> 'status' AS site FROM hosts h JOIN sizes s USING (id);
CREATE VIEW allowed AS SELECT * FROM sized WHERE NOT EXISTS (SELECT FROM banned b WHERE b.name = sized.name);
SELECT attach('allowed', :'mapping') IS NOT NULL;
INSERT INTO sizes_1 VALUES (1, 1), (2, 2);
CREATE TABLE sizes_2 PARTITION OF sizes DEFAULT;
CREATE TABLE also_banned () INHERITS (banned);
INSERT INTO sizes VALUES (3, 3);
INSERT INTO also_banned VALUES ('z');
UPDATE hosts SET status = 'up';
TABLE state;
TRUNCATE sizes_2, also_banned;
TABLE state;
SELECT count(*) FROM attach_errors;

-- What fires no trigger is listed.
DROP TABLE sizes_1;
SELECT source, error FROM attach_errors;
SELECT data FROM explain('{"nodes": 99}') WHERE step = 'source';
SELECT refresh('allowed');
SELECT count(*) FROM explain('{}') WHERE step = 'source';
ALTER TABLE banned DISABLE TRIGGER USER;
SELECT source, error FROM attach_errors;
SELECT refresh('allowed'), (SELECT count(*) FROM attach_errors), detach('allowed');

-- A table that a view names twice needs a column for each time, or else the whole view is read.
CREATE VIEW paired AS SELECT h.id, h.name, peer.name AS site, h.cpus FROM hosts h JOIN hosts peer ON peer.id = h.id + 1;
SELECT attach('paired', :'mapping'::jsonb || '{"via": {"hosts": {"id": "id"}}}') IS NOT NULL;
UPDATE hosts SET name = 'far' WHERE id = 3;
TABLE state;
SELECT detach('paired');

-- What is not this database's tables follows on refresh.
CREATE MATERIALIZED VIEW frozen AS SELECT 'm' AS name;
CREATE VIEW thawed AS TABLE frozen UNION SELECT name FROM banned;
SELECT attach('frozen', '{"name": "name", "follow": true}');
SELECT attach('thawed', '{"name": "name"}');
SELECT source, follows FROM attachments;
CREATE OR REPLACE VIEW thawed AS TABLE banned;
SELECT refresh('thawed');
SELECT follows FROM attachments;
CREATE OR REPLACE VIEW thawed AS TABLE frozen UNION SELECT name FROM banned;
SELECT error FROM attach_errors;
SELECT refresh('thawed');
SELECT follows, (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^nodegroup_view') FROM attachments;

-- An attached table leaves out its children and says so. A view of it has them, whenever they come.
SELECT detach('thawed');
TRUNCATE nodes, banned;
INSERT INTO banned VALUES ('parent');
INSERT INTO also_banned VALUES ('child');
SELECT attach('banned', '{"name": "name"}') IS NOT NULL;
TABLE state;
SELECT detach('banned');
CREATE VIEW family AS TABLE banned;
SELECT attach('family', '{"name": "name", "via": {"banned": {"name": "name"}}}') IS NOT NULL;
CREATE TABLE adopted (note text, name text);
INSERT INTO adopted VALUES ('', 'adopted');
ALTER TABLE adopted INHERIT also_banned;
TABLE state;
UPDATE banned SET name = upper(name);
TABLE state;

-- A source whose attachment is lost, as in a restore, is listed until it is attached or detached.
DELETE FROM attachments;
SELECT source, error FROM attach_errors;
SELECT data FROM explain('{}') WHERE step = 'source';
BEGIN;
SELECT detach('family');
SELECT count(*), (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^nodegroup_view') FROM attach_errors;
ROLLBACK;
SELECT attach('family', '{"name": "name"}') IS NOT NULL;
SELECT count(*) FROM attach_errors;

-- A row that leaves one view for another is a node of that one at the commit, whichever came first.
CREATE TABLE pooled (name text, pool text);
INSERT INTO pooled VALUES ('p', 'first'), ('q', 'second');
CREATE VIEW first_pool AS SELECT * FROM pooled WHERE pool = 'first';
CREATE VIEW second_pool AS SELECT * FROM pooled WHERE pool = 'second';
SELECT attach(source, '{"name": "name", "properties": {"pool": "pool"}, "via": {"pooled": {"name": "name"}}}') IS NOT NULL
FROM unnest('{first_pool,second_pool}'::regclass[]) source;
UPDATE pooled SET pool = CASE pool WHEN 'first' THEN 'second' ELSE 'first' END;
SELECT name, properties, available, (SELECT count(*) FROM attach_errors) FROM nodes WHERE properties ? 'pool' ORDER BY name;
DELETE FROM pooled;
SELECT detach('first_pool'), detach('second_pool');

-- The extension can be dropped after a write, and the write is mirrored if that is taken back.
SET client_min_messages = warning;
BEGIN;
DELETE FROM adopted;
SAVEPOINT kept;
DROP SCHEMA nodegroup CASCADE;
ROLLBACK TO kept;
COMMIT;
TABLE state;
BEGIN;
DELETE FROM banned;
DROP EXTENSION nodegroup CASCADE;
COMMIT;
DROP TABLE hosts, racks, sizes, banned CASCADE;
DROP MATERIALIZED VIEW frozen;
DROP FUNCTION counted, rows_read, shrink;
DROP SEQUENCE reads;
