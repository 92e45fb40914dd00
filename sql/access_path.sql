CREATE EXTENSION nodegroup;
SET jit = off;
\set ECHO none
\o /dev/null
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/calls.sql
\o
\set ECHO all
\pset format unaligned
SELECT nodegroup.grant_access('regress_user', 'admin');

-- A namesake that raises, for each built-in function and operator that PL/pgSQL can stand in for,
-- and a temporary table for each of the extension's relations and for common types.
CREATE SCHEMA shadow;
GRANT USAGE ON SCHEMA shadow TO PUBLIC;
SET check_function_bodies = off;
DO $$
DECLARE
    command text;
BEGIN
    CREATE TEMP TABLE shadowed AS
    SELECT p.oid, proname, oidvectortypes(proargtypes) AS arguments FROM pg_proc p
    WHERE pronamespace = 'pg_catalog'::regnamespace AND proname !~ '^(pg_stat|binary_upgrade|hash|bt|has_)'
      AND oidvectortypes(proargtypes) !~ 'internal|cstring|"any"|unknown|void|trigger|_handler|pg_ddl|^anycompatible$';
    FOR command IN
        SELECT format('CREATE FUNCTION shadow.%I(%s) RETURNS boolean LANGUAGE plpgsql AS %L', proname, arguments,
                      format('BEGIN RAISE ''ran a namesake of %s''; END', proname)) FROM shadowed
        UNION ALL
        SELECT format('CREATE OPERATOR shadow.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = shadow.%I)',
                      oprname, oprleft::regtype, oprright::regtype, proname)
        FROM pg_operator JOIN shadowed s ON s.oid = oprcode
        WHERE oprkind = 'b' AND arguments = oprleft::regtype || ', ' || oprright::regtype
        UNION ALL
        SELECT format('CREATE TEMP TABLE %I ()', name)
        FROM (SELECT relname FROM pg_class WHERE relnamespace = 'nodegroup'::regnamespace
              UNION SELECT unnest('{jsonb,tstzrange,timestamptz,regclass,oid,resources,placed,added,pg_trigger,pg_attribute}'::name[])) AS n (name)
    LOOP
        EXECUTE command;
    END LOOP;
END $$;
CREATE TEMP TABLE text ();
RESET check_function_bodies;

\set path '''pg_temp, shadow, pg_catalog'''
SELECT trial.attempt('SELECT 1 = 1', 'regress_user', :path), trial.attempt('SELECT lower(''A'')', 'regress_user', :path);
SELECT count(*) > 50 AS all_tried, string_agg(label || ': ' || hostile, E'\n') FILTER (WHERE hostile <> plain) AS differing
FROM trial.calls, trial.attempt(command, 'regress_user', :path) AS hostile,
     trial.attempt(command, 'regress_user') AS plain;

SET client_min_messages = warning;
DISCARD TEMP;
DROP SCHEMA shadow CASCADE;
DROP SCHEMA trial CASCADE;
DROP EXTENSION nodegroup;
DROP ROLE regress_user;
