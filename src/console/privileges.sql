-- The booking functions write as the tables' owner, so EXECUTE on them is the right to book.
-- EXECUTE on a trigger function only lets a role put it on a table of its own. The mirror's are
-- meant for that, and check that the table is attached.
--
-- An update must leave alone the functions that an older version has closed. A REVOKE in a script
-- records all of a function's privileges as the extension's own, and dumps would lose the site's.
DO $$
DECLARE
    name regprocedure;
BEGIN
    FOR name IN
        SELECT p.oid FROM pg_proc p
        JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (p.tableoid, p.oid, 'e')
        WHERE d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'nodegroup')
          AND (prorettype = 'trigger'::regtype AND proname NOT IN ('_mirror', '_mirror_view')
               OR proname IN ('reserve', 'try_reserve', 'release', 'extend', 'repair', 'poll_events', 'node_ready',
                              'amend', 'release_nodes', 'replace_nodes', 'try_repair', 'transfer'))
          AND NOT EXISTS (SELECT FROM pg_init_privs WHERE (classoid, objoid) = (p.tableoid, p.oid))
    LOOP
        EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', name);
    END LOOP;
END
$$;
