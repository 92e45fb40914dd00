-- No level has TRIGGER or REFERENCES, or a right on a sequence or an internal table: a trigger
-- would run with the rights of the tables' owner, who can switch off the guards.
CREATE FUNCTION nodegroup.grant_access(role text, level text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    levels constant text[] := '{none,viewer,booker,portal,launcher,admin}';
    wanted constant integer := array_position(levels, lower(level COLLATE "C"));
    keeper constant oid := relowner FROM pg_class WHERE oid = 'nodegroup.nodes'::regclass;
    step record;
BEGIN
    IF role IS NULL OR level IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'role and level must not be null';
    END IF;
    IF wanted IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown access level "%s"', level),
            HINT = 'The levels are none, viewer, booker, portal, launcher and admin.';
    END IF;
    IF NOT pg_has_role(keeper, 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'must be owner of extension nodegroup to grant access';
    END IF;
    IF role <> 'public' AND NOT EXISTS (SELECT FROM pg_roles WHERE rolname::text = role) THEN
        RAISE undefined_object USING MESSAGE = format('role "%s" does not exist', role),
            HINT = 'Give the name as it is stored, without quotes.';
    END IF;
    IF role = pg_get_userbyid(keeper) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('role "%s" owns the extension, and has every right', role);
    END IF;

    -- Revoking a privilege on a table takes it from the columns too, so revocations come first.
    FOR step IN
        WITH on_tables (needs, privileges, names) AS (VALUES
            ('viewer', 'SELECT', '{nodes,devices,metrics,load_adjustments,reservations,allocations,dags,jobs,dependencies,events,
                                   node_status,device_status,reservation_status,job_status,dag_status,conflicts,bucket_heaps,shared_indexes}'::text[]),
            ('viewer', 'SELECT', '{accounts,limits,pools,limit_status,pool_status}'),
            ('portal', 'UPDATE (owner)', '{reservations}'),
            ('launcher', 'INSERT, UPDATE', '{metrics}'),
            ('admin', 'SELECT', '{attachments,attach_errors}'),
            ('admin', 'SELECT, DELETE', '{event_consumers}'),
            ('admin', 'DELETE, TRUNCATE', '{events}'),
            ('admin', 'DELETE', '{node_history}'),
            ('admin', 'UPDATE', '{devices}'),
            ('admin', 'INSERT, UPDATE, DELETE, TRUNCATE', '{accounts,limits,pools}'),
            ('admin', 'INSERT, UPDATE, DELETE', '{terms,aliases,forced_terms}'),
            ('admin', 'INSERT, UPDATE, DELETE, TRUNCATE',
             '{nodes,metrics,load_adjustments,reservations,allocations,dags,jobs,dependencies}')
        ), rights (needs, what) AS (
            SELECT needs, format('%s ON %s', privileges, c.oid::regclass)
            FROM on_tables JOIN pg_class c ON c.relname = ANY (names)
            WHERE c.relnamespace = 'nodegroup'::regnamespace
            UNION ALL
            SELECT 'booker', format('EXECUTE ON FUNCTION %s', p.oid::regprocedure)
            FROM pg_proc p
            WHERE p.pronamespace = 'nodegroup'::regnamespace
              AND p.proname IN ('reserve', 'try_reserve', 'release', 'extend', 'repair',
                                'amend', 'release_nodes', 'replace_nodes', 'try_repair', 'transfer')
            UNION ALL
            SELECT 'launcher', format('EXECUTE ON FUNCTION %s', p.oid::regprocedure)
            FROM pg_proc p WHERE p.pronamespace = 'nodegroup'::regnamespace AND p.proname IN ('poll_events', 'node_ready')
        )
        -- Each level has the rights of those before it, except that a launcher has only a viewer's.
        SELECT what, array_position(levels, needs) <= wanted
                     AND (levels[wanted] <> 'launcher' OR needs IN ('viewer', 'launcher')) AS given
        FROM rights ORDER BY given, what
    LOOP
        EXECUTE format(CASE WHEN step.given THEN 'GRANT %s TO %I' ELSE 'REVOKE %s FROM %I' END, step.what, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION nodegroup.grant_access(text, text) IS
    'sets the privileges of a role to a level: none, viewer, booker, portal, launcher or admin';
