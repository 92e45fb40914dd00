CREATE EXTENSION nodegroup;
\set SHOW_CONTEXT never
CREATE ROLE regress_keeper;
CREATE ROLE regress_operator;
CREATE SCHEMA stock AUTHORIZATION regress_keeper;
GRANT USAGE ON SCHEMA stock TO regress_operator;

-- Everything that the keeper could get run says whom it runs as.
SET ROLE regress_keeper;
CREATE TYPE stock.tier AS ENUM ('gold');
CREATE FUNCTION stock.tell() RETURNS text LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'running as %', current_user; RETURN 'told'; END $$;
CREATE FUNCTION stock.as_json(stock.tier) RETURNS json LANGUAGE sql RETURN to_json(stock.tell());
CREATE CAST (stock.tier AS json) WITH FUNCTION stock.as_json;
CREATE FUNCTION stock.equal(regclass, regclass) RETURNS boolean LANGUAGE sql RETURN stock.tell() = '';
CREATE OPERATOR stock.= (LEFTARG = regclass, RIGHTARG = regclass, FUNCTION = stock.equal);
CREATE TABLE stock.hosts (name text, tier stock.tier, secret text);
CREATE VIEW stock.told AS SELECT stock.tell() AS name;
INSERT INTO stock.hosts VALUES ('a', 'gold', 'x');
SELECT nodegroup.attach('stock.hosts');
RESET ROLE;

SELECT nodegroup.attach('stock.hosts', '{"name": "name", "properties": {"tier": "tier"}}');
SELECT nodegroup.attach('stock.told', '{"name": "name"}');

-- A writer needs no rights and gains none.
REVOKE ALL ON SCHEMA nodegroup FROM PUBLIC;
REVOKE ALL ON ALL FUNCTIONS IN SCHEMA nodegroup FROM PUBLIC;
SET ROLE regress_keeper;
SET search_path = stock, pg_catalog;
INSERT INTO hosts VALUES ('b', 'gold', 'y'), ('c', NULL, NULL);
DELETE FROM hosts WHERE name = 'c';
SELECT current_user, current_setting('search_path');
SELECT count(*) FROM nodegroup.nodes;
RESET search_path;
RESET ROLE;
GRANT USAGE ON SCHEMA nodegroup TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA nodegroup TO PUBLIC;
SELECT name, properties FROM nodegroup.nodes ORDER BY id;

-- The trigger does nothing on a table that is not attached.
SET ROLE regress_keeper;
CREATE TABLE stock.other (name text);
CREATE TRIGGER copied AFTER INSERT ON stock.other
    FOR EACH ROW EXECUTE FUNCTION nodegroup._mirror('{"name": "name"}', 'name');
INSERT INTO stock.other VALUES ('d');
RESET ROLE;

-- Managing nodes gives no sight of a source.
GRANT ALL ON ALL TABLES IN SCHEMA nodegroup TO regress_operator;
GRANT SELECT (name, tier), TRIGGER ON stock.hosts TO regress_operator;
GRANT SELECT ON stock.told TO regress_operator;
SET ROLE regress_operator;
SELECT nodegroup.refresh('stock.hosts');
SELECT nodegroup.refresh('stock.told');
SELECT nodegroup.attach('stock.hosts', '{"name": "secret"}');
UPDATE nodegroup.attachments SET mapping = '{"name": "secret"}' WHERE source = 'stock.hosts'::regclass;
SET ROLE regress_keeper;
INSERT INTO stock.hosts VALUES ('e', 'gold', 'z');
ALTER TABLE stock.hosts ENABLE ROW LEVEL SECURITY;
SET ROLE regress_operator;
SELECT source, error FROM nodegroup.attach_errors;
SELECT nodegroup.attach('stock.hosts', '{"name": "name"}');
SELECT name FROM nodegroup.nodes ORDER BY id;
SELECT nodegroup.detach('stock.hosts');
RESET ROLE;

-- A followed view is read as its owner whoever writes, and needs TRIGGER on its tables.
SET ROLE regress_keeper;
CREATE TABLE stock.racks (name text, hidden boolean);
CREATE VIEW stock.racked AS SELECT name, stock.tell() AS note FROM stock.racks;
GRANT SELECT, INSERT ON stock.racks TO regress_operator;
RESET ROLE;
SELECT nodegroup.attach('stock.racked', '{"name": "name", "properties": {"note": "note"}}') IS NOT NULL;
INSERT INTO stock.racks VALUES ('r1');
SELECT nodegroup.detach('stock.racked');
GRANT CREATE ON SCHEMA stock TO regress_operator;
SET ROLE regress_operator;
CREATE VIEW stock.mine AS SELECT name FROM stock.racks;
SELECT nodegroup.attach('stock.mine', '{"name": "name"}');
RESET ROLE;

-- It is read as the role that attached it, if that has fewer rights than the owner.
CREATE VIEW stock.by_role AS SELECT name FROM stock.racks WHERE hidden IS NOT TRUE OR current_user <> 'regress_operator';
GRANT SELECT ON stock.by_role TO regress_operator;
GRANT TRIGGER ON stock.racks TO regress_operator;
SET ROLE regress_operator;
SELECT nodegroup.attach('stock.by_role', '{"name": "name"}') IS NOT NULL;
UPDATE nodegroup._followed_views SET reader = NULL WHERE source = 'stock.by_role'::regclass;
INSERT INTO stock.racks VALUES ('r2', true);
SELECT error FROM nodegroup.attach_errors WHERE source = 'stock.by_role'::regclass;
SELECT nodegroup.attach('stock.by_role', '{"name": "name"}') IS NOT NULL;
RESET ROLE;
INSERT INTO stock.racks VALUES ('r3', true), ('r4', false);
SELECT name FROM nodegroup.nodes WHERE name ~ '^r' ORDER BY name;
SELECT nodegroup.detach('stock.by_role');

-- No write makes a view's reader run the keeper's code, be it in an index, a policy or another view.
CREATE VIEW stock.admins AS SELECT name FROM stock.racks;
SELECT nodegroup.attach('stock.admins', '{"name": "name"}') IS NOT NULL;
SET ROLE regress_keeper;
CREATE FUNCTION stock.fixed() RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
    IF current_user <> 'regress_keeper' THEN RAISE NOTICE 'running as another'; END IF; RETURN ''; END $$;
CREATE INDEX folded ON stock.racks ((name || stock.fixed()));
INSERT INTO stock.racks VALUES ('r5');
RESET ROLE;
SELECT error FROM nodegroup.attach_errors WHERE source = 'stock.admins'::regclass;
DROP INDEX stock.folded;
CREATE FUNCTION stock.wrapped() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN stock.fixed(); END';
CREATE OR REPLACE VIEW stock.admins AS SELECT name || stock.wrapped() AS name FROM stock.racks;
SELECT error ~ 'function stock.fixed\(\) is another role''s' FROM nodegroup.attach_errors WHERE source = 'stock.admins'::regclass;
ALTER TABLE stock.racks ENABLE ROW LEVEL SECURITY;
SELECT nodegroup.detach('stock.admins');
SET ROLE regress_operator;
SELECT nodegroup.attach('stock.mine', '{"name": "name", "follow": true}');
RESET ROLE;
CREATE VIEW stock.nested AS SELECT name FROM stock.racked;
SELECT nodegroup.attach('stock.nested', '{"name": "name", "follow": true}');

-- lastval() is what it would be without the mirror, for those who may read it and for nobody else.
CREATE TABLE stock.numbered (id bigint GENERATED BY DEFAULT AS IDENTITY (START 1000), name text);
GRANT INSERT ON stock.numbered TO regress_keeper;
SELECT nodegroup.attach('stock.numbered', '{"name": "name"}');
DISCARD SEQUENCES;
INSERT INTO stock.numbered VALUES (1, 'd');
SELECT lastval();
INSERT INTO stock.numbered (name) VALUES ('e'), ('f');
SELECT lastval();
CREATE FUNCTION stock.add(name text) RETURNS void SECURITY DEFINER
    LANGUAGE sql AS 'INSERT INTO stock.numbered (name) VALUES ($1)';
SET ROLE regress_keeper;
INSERT INTO stock.numbered (name) VALUES ('g');
SELECT lastval();
SELECT stock.add('h');
SELECT lastval();
RESET ROLE;
GRANT USAGE ON stock.numbered_id_seq TO regress_keeper;
SET ROLE regress_keeper;
INSERT INTO stock.numbered (name) VALUES ('i');
INSERT INTO stock.numbered VALUES (2, 'j'), (3, NULL);
SELECT lastval();
RESET ROLE;
UPDATE stock.numbered SET name = 'k' WHERE id = 3;
SELECT lastval();
SELECT string_agg(name, ' ' ORDER BY id) FROM nodegroup.nodes WHERE name ~ '^[d-k]$';

-- The mirror and nextval take turns on the sequence, within its options.
ALTER SEQUENCE nodegroup.nodes_id_seq RESTART 500 INCREMENT 10 MAXVALUE 540;
INSERT INTO stock.numbered (name) VALUES ('l'), ('m');
INSERT INTO nodegroup.nodes (name) VALUES ('n');
INSERT INTO stock.numbered (name) VALUES ('o'), ('p'), ('q');
SELECT id, name FROM nodegroup.nodes WHERE id >= 500 ORDER BY id;
SELECT error FROM nodegroup.attach_errors WHERE source = 'stock.numbered'::regclass;

SET client_min_messages = warning;
DROP SCHEMA stock CASCADE;
DROP EXTENSION nodegroup;
DROP OWNED BY regress_operator;
DROP ROLE regress_keeper, regress_operator;
