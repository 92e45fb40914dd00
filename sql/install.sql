SET client_min_messages = warning;
\set SHOW_CONTEXT never
\pset format unaligned
DROP SCHEMA IF EXISTS nodegroup;
CREATE ROLE regress_app;
CREATE ROLE regress_root SUPERUSER;

-- A schema that another role owns, can create in, or has left something in.
CREATE SCHEMA nodegroup AUTHORIZATION regress_app;
SET ROLE regress_app;
CREATE FUNCTION nodegroup.format(text, text) RETURNS text LANGUAGE plpgsql AS $$BEGIN RAISE 'ran an overload'; END$$;
CREATE FUNCTION nodegroup.same(oid, regnamespace) RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE 'ran an operator'; END$$;
CREATE OPERATOR nodegroup.= (LEFTARG = oid, RIGHTARG = regnamespace, FUNCTION = nodegroup.same);
RESET ROLE;
CREATE EXTENSION nodegroup;
ALTER SCHEMA nodegroup OWNER TO pg_database_owner;
CREATE EXTENSION nodegroup;
ALTER SCHEMA nodegroup OWNER TO regress_root;
CREATE EXTENSION nodegroup;
REASSIGN OWNED BY regress_app TO regress_root;
GRANT CREATE ON SCHEMA nodegroup TO regress_app;
CREATE EXTENSION nodegroup;
REVOKE CREATE ON SCHEMA nodegroup FROM regress_app;
GRANT CREATE ON SCHEMA nodegroup TO PUBLIC;
CREATE EXTENSION nodegroup;
REVOKE CREATE ON SCHEMA nodegroup FROM PUBLIC;

-- Any superuser's schema will do, and the script calls nothing that it finds there.
BEGIN;
SET LOCAL search_path = public;
CREATE EXTENSION nodegroup;
SHOW search_path;
COMMIT;
SELECT identity AS outside_the_schema FROM pg_depend, pg_identify_object(classid, objid, 0)
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'nodegroup')
  AND schema <> 'nodegroup';

-- The schema that an earlier installation left.
SELECT nodegroup.grant_access('regress_app', 'admin');
DROP EXTENSION nodegroup;
CREATE EXTENSION nodegroup;

-- Without the library, everything can still be dropped.
CREATE TABLE hosts AS SELECT 'n1' AS name;
SELECT nodegroup.attach('hosts', '{"name": "name"}');
UPDATE pg_proc SET probin = '$libdir/nodegroup_removed' WHERE probin = '$libdir/nodegroup';
\c
SET client_min_messages = warning;
\set VERBOSITY sqlstate
SELECT nodegroup.pick(1);
\set VERBOSITY default
CREATE SCHEMA unrelated;
DROP SCHEMA unrelated;
DROP OWNED BY regress_app;
DROP EXTENSION nodegroup;
DELETE FROM hosts;

DROP TABLE hosts;
DROP SCHEMA nodegroup CASCADE;
DROP ROLE regress_app, regress_root;
