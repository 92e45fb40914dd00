-- A role that has a privilege on an older object gets the same on the new one that goes with it.
-- On a new function it gets EXECUTE.
DO $$
DECLARE
    added record;
    command text;
BEGIN
    FOR added IN
        WITH objects (name, catalog, id, target, acl) AS (
            SELECT relname, tableoid, oid, 'TABLE ' || oid::regclass, relacl FROM pg_class
            WHERE relnamespace = 'nodegroup'::regnamespace
            UNION ALL
            SELECT proname, tableoid, oid, 'FUNCTION ' || oid::regprocedure, proacl FROM pg_proc
            WHERE pronamespace = 'nodegroup'::regnamespace
        )
        SELECT later.*, earlier.acl AS model_acl, privileges FROM (VALUES
            ('forced_terms', 'terms', '{INSERT,UPDATE,DELETE}'::text[]),
            ('accounts', 'reservations', '{SELECT,INSERT,UPDATE,DELETE,TRUNCATE}'),
            ('limits', 'reservations', '{SELECT,INSERT,UPDATE,DELETE,TRUNCATE}'),
            ('pools', 'reservations', '{SELECT,INSERT,UPDATE,DELETE,TRUNCATE}'),
            ('limit_status', 'reservations', '{SELECT}'),
            ('pool_status', 'reservations', '{SELECT}'),
            ('events', 'reservations', '{SELECT,DELETE,TRUNCATE}'),
            ('event_consumers', 'attachments', '{SELECT}'),
            ('event_consumers', 'reservations', '{DELETE}'),
            ('poll_events', 'jobs', '{TRUNCATE}'),
            ('node_ready', 'nodes', '{TRUNCATE}'),
            ('amend', 'repair', '{EXECUTE}'),
            ('release_nodes', 'release', '{EXECUTE}'),
            ('replace_nodes', 'repair', '{EXECUTE}'),
            ('try_repair', 'repair', '{EXECUTE}'),
            ('transfer', 'extend', '{EXECUTE}'),
            ('job_status', 'jobs', '{SELECT}'),
            ('dag_status', 'jobs', '{SELECT}'),
            ('devices', 'nodes', '{SELECT,UPDATE}'),
            ('device_status', 'node_status', '{SELECT}'),
            ('node_history', 'nodes', '{DELETE}')
        ) AS pairs (name, model, privileges) JOIN objects later USING (name) JOIN objects earlier ON earlier.name = model
    LOOP
        FOR command IN
            SELECT format('GRANT %s ON %s TO %s', CASE WHEN added.catalog = 'pg_proc'::regclass THEN 'EXECUTE' ELSE privilege_type END,
                          added.target, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
            FROM aclexplode(added.model_acl) WITH ORDINALITY WHERE privilege_type = ANY (added.privileges)
              -- An event tells of allocations too.
              AND (added.name <> 'events' OR has_table_privilege(grantee, 'nodegroup.allocations', privilege_type))
            ORDER BY ordinality
        LOOP
            EXECUTE command;
        END LOOP;

        -- The server has recorded those privileges as the extension's own, which dumps would leave out.
        DELETE FROM pg_init_privs WHERE (classoid, objoid, objsubid) = (added.catalog, added.id, 0);
        INSERT INTO pg_init_privs SELECT added.id, added.catalog, 0, 'e', added.acl WHERE added.acl IS NOT NULL;
        DELETE FROM pg_shdepend
        WHERE (classid, objid, deptype) = (added.catalog, added.id, 'i')
          AND refobjid NOT IN (SELECT grantee FROM aclexplode(added.acl))
          AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database());
    END LOOP;
END
$$;
\i src/console/access.sql
