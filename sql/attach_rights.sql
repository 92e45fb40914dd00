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

SET client_min_messages = warning;
DROP SCHEMA stock CASCADE;
DROP EXTENSION nodegroup;
DROP OWNED BY regress_operator;
DROP ROLE regress_keeper, regress_operator;
