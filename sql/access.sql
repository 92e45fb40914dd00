CREATE EXTENSION nodegroup;
SET jit = off;
\set ECHO none
\o /dev/null
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/calls.sql
\o
\set ECHO all
\pset format unaligned
\set SHOW_CONTEXT never

-- Every level is reached from above and from below.
CREATE TABLE trial.outcomes (turn int, level text, label text, result text);
CREATE TABLE trial.rights (turn int, level text, relation text, privilege text);
DO $$
DECLARE
    levels text[] := '{none,viewer,booker,portal,launcher,admin,launcher,portal,booker,viewer,none}';
BEGIN
    FOR turn IN 1..11 LOOP
        PERFORM nodegroup.grant_access('regress_user', levels[turn]);
        INSERT INTO trial.outcomes
        SELECT turn, levels[turn], label, trial.attempt(command, 'regress_user') FROM trial.calls;
        INSERT INTO trial.rights
        SELECT turn, levels[turn], relname, privilege_type
        FROM pg_class, aclexplode(relacl) WHERE grantee IN (0, 'regress_user'::regrole)
          AND relnamespace = 'nodegroup'::regnamespace
        UNION ALL
        SELECT turn, levels[turn], attrelid::regclass || '.' || attname, privilege_type
        FROM pg_attribute, aclexplode(attacl) WHERE grantee = 'regress_user'::regrole;
    END LOOP;
END $$;

SELECT coalesce(levels, 'no level') AS allowed, label
FROM trial.calls, LATERAL (
    SELECT string_agg(level, ' ' ORDER BY turn) FROM trial.outcomes o
    WHERE o.label = calls.label AND result LIKE '{%' AND turn <= 6) AS l (levels)
ORDER BY place;
SELECT DISTINCT label, result AS other_errors FROM trial.outcomes WHERE result NOT LIKE '{%' AND result NOT LIKE '42501%';
SELECT level AS lowering_differs, label FROM trial.outcomes GROUP BY 1, 2 HAVING count(DISTINCT left(result, 1)) > 1;

SELECT level AS first_given_to, relation, string_agg(privilege, ' ' ORDER BY privilege) AS privileges
FROM (SELECT DISTINCT ON (relation, privilege) * FROM trial.rights ORDER BY relation, privilege, turn) r
GROUP BY turn, level, relation ORDER BY turn, relation COLLATE "C";
SELECT turn, level, count(*) AS privileges FROM trial.rights GROUP BY 1, 2 ORDER BY 1;

-- Whatever can read a table and is not tried above. These read only the catalogs, the
-- vocabulary or their arguments. _note_change makes the index read a node again, and no more.
-- The tests site_additions, hidden_nodes, closures and attach_safety try those that serve them.
SELECT DISTINCT proname AS untried FROM pg_proc
WHERE pronamespace = 'nodegroup'::regnamespace AND provolatile <> 'i'
  AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype) AND proname !~ '_(in|out|send|recv|final)$'
  AND proname NOT IN (SELECT split_part(label, ',', 1) FROM trial.calls) ORDER BY 1;
SELECT proname AS open_trigger FROM pg_proc
WHERE pronamespace = 'nodegroup'::regnamespace AND prorettype = 'trigger'::regtype
  AND has_function_privilege('regress_user', oid, 'EXECUTE');

-- An admin is held to the guards, and cannot remove them.
SELECT nodegroup.grant_access('regress_user', 'Admin');
SET ROLE regress_user;
\set VERBOSITY sqlstate
INSERT INTO nodegroup.allocations (reservation, node, share, during) VALUES (1, 'n5', 'cpus=5', '[2100-01-01,)');
INSERT INTO nodegroup.allocations (reservation, node, share, during)
SELECT id, 'n5', 'cpus=3', '[2100-01-01,)' FROM nodegroup.reservations;
UPDATE nodegroup.allocations SET node = 'n1' WHERE reservation = 2;
TRUNCATE nodegroup.nodes;
ALTER TABLE nodegroup.allocations DISABLE TRIGGER guard_inserted;
SET session_replication_role = replica;
CREATE TRIGGER mine BEFORE UPDATE ON nodegroup.allocations FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
SELECT setval('nodegroup.reservations_id_seq', 1);
REFRESH MATERIALIZED VIEW nodegroup._node_changes;
RESET ROLE;
\set VERBOSITY default

SELECT nodegroup.grant_access('regress_user', 'root');
SELECT nodegroup.grant_access('regress_nobody', 'viewer');
SELECT nodegroup.grant_access(NULL, 'viewer');
CREATE ROLE "regress_Odd ""name";
SELECT nodegroup.grant_access('regress_Odd "name', 'portal');
SELECT nodegroup.grant_access('regress_Odd "name', 'none');
DROP ROLE "regress_Odd ""name";
SELECT nodegroup.grant_access('regress_user', 'none'), nodegroup.grant_access('public', 'viewer');
SELECT trial.attempt('SELECT node FROM nodegroup.pick(1)', 'regress_user');

SET client_min_messages = warning;
DROP SCHEMA trial CASCADE;
DROP EXTENSION nodegroup;
DROP ROLE regress_user;
