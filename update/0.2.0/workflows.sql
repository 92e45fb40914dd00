-- Foreign keys, jobs and the scheduling cycle.

-- These gain arguments, so the old functions must go.
CREATE FUNCTION nodegroup._replaced_functions() RETURNS regprocedure[] LANGUAGE sql AS $$
    SELECT '{"nodegroup.add_dag(text, bigint, text)", "nodegroup.add_job(text, text, bigint, jsonb, text[], text)",
             "nodegroup.import_dag(text, text, jsonb, bigint)", "nodegroup.schedule(integer)",
             "nodegroup.finish_job(text, text, boolean)"}'::regprocedure[]
$$;
DO $$
DECLARE
    used record;
BEGIN
    FOR used IN
        SELECT proname,
               string_agg(DISTINCT coalesce('view ' || r.ev_class::regclass, pg_describe_object(classid, objid, objsubid)), ', ') AS dependents
        FROM pg_depend JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
        LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid, r.rulename) = (classid, objid, '_RETURN')
        WHERE p.oid = ANY (nodegroup._replaced_functions()) GROUP BY proname ORDER BY proname
    LOOP
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('nodegroup.%s must be replaced, but these depend on it: %s', used.proname, used.dependents),
            HINT = 'Save their definitions and drop them, run the update, and create them again as they were.';
    END LOOP;
END
$$;

-- One general trigger replaces the keys that were written by hand.
DROP TRIGGER forget_deleted_metrics ON nodegroup.nodes;
DROP TRIGGER forget_truncated_metrics ON nodegroup.nodes;
DROP TRIGGER follow_deleted ON nodegroup.reservations;
DROP TRIGGER follow_truncated ON nodegroup.reservations;
DROP TRIGGER keep_id ON nodegroup.reservations;
DROP TRIGGER unlink_jobs ON nodegroup.reservations;
DROP TRIGGER follow_renamed ON nodegroup.dags;
DROP TRIGGER follow_deleted ON nodegroup.dags;
DROP TRIGGER follow_truncated ON nodegroup.dags;
DROP TRIGGER check_inserted ON nodegroup.jobs;
DROP TRIGGER follow_renamed ON nodegroup.jobs;
DROP TRIGGER follow_deleted ON nodegroup.jobs;
DROP TRIGGER follow_truncated ON nodegroup.jobs;
DROP TRIGGER check_inserted ON nodegroup.dependencies;
DROP TRIGGER check_updated ON nodegroup.dependencies;
DROP FUNCTION nodegroup._forget_metrics(), nodegroup._follow_reservation(), nodegroup._unlink_jobs(),
    nodegroup._follow_dags(), nodegroup._follow_jobs();
ALTER TABLE nodegroup.jobs DROP CONSTRAINT state_is_known;
\i src/workflow/queue_columns.sql
\i src/workflow/triggers.sql
\i src/workflow/ready_jobs.sql
\i src/workflow/functions.sql
\i src/workflow/job_control.sql
\i src/workflow/job_status.sql
\i src/workflow/fair_share.sql

-- Each new function takes over the owner and the privileges of the old one.
DO $$
DECLARE
    old_function regprocedure;
    new_function regprocedure;
    command text;
BEGIN
    FOR old_function, new_function IN
        SELECT old.oid, new.oid FROM pg_proc old JOIN pg_proc new USING (pronamespace, proname)
        WHERE old.oid = ANY (nodegroup._replaced_functions()) AND new.oid <> old.oid AND new.probin IS NOT NULL
    LOOP
        EXECUTE format('ALTER FUNCTION %s OWNER TO %s', new_function, (SELECT proowner::regrole FROM pg_proc WHERE oid = old_function));
        IF EXISTS (SELECT FROM pg_proc WHERE oid IN (old_function, new_function) AND proacl IS NOT NULL) THEN
            FOR command IN
                SELECT format(CASE WHEN p.oid = new_function THEN 'REVOKE ALL ON FUNCTION %s FROM %s'
                                   WHEN is_grantable THEN 'GRANT ALL ON FUNCTION %s TO %s WITH GRANT OPTION'
                                   ELSE 'GRANT ALL ON FUNCTION %s TO %s' END,
                              new_function, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
                FROM pg_proc p, aclexplode(coalesce(proacl, acldefault('f', proowner))) WITH ORDINALITY
                WHERE p.oid IN (old_function, new_function) ORDER BY p.oid = old_function, ordinality
            LOOP
                EXECUTE command;
            END LOOP;
        END IF;

        -- The server has recorded those privileges as the extension's own, which dumps would leave out.
        DELETE FROM pg_init_privs WHERE (classoid, objoid) = ('pg_proc'::regclass, new_function);
        DELETE FROM pg_shdepend
        WHERE (classid, objid, deptype) = ('pg_proc'::regclass, new_function, 'i')
          AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database());
        EXECUTE format('DROP FUNCTION %s', old_function);
    END LOOP;
END
$$;
DROP FUNCTION nodegroup._replaced_functions();

-- A job that has run out or been released before the update has given its nodes up for good.
UPDATE nodegroup.jobs SET attempt = 1 WHERE state = 'running';
UPDATE nodegroup.reservations r SET overruns_at = coalesce(upper(during), 'infinity')
WHERE id IN (SELECT reservation FROM nodegroup.jobs WHERE state = 'running') AND during && tstzrange(now(), NULL);

-- In 0.1.0 a job kept the id of a deleted reservation, and a restarted sequence the ids of removed nodes.
UPDATE nodegroup.jobs j SET reservation = NULL
WHERE j.reservation IS NOT NULL AND NOT EXISTS (SELECT FROM nodegroup.reservations r WHERE r.id = j.reservation);
SELECT setval('nodegroup.nodes_id_seq', max(a.node_id)) FROM nodegroup.allocations a, nodegroup.nodes_id_seq s
WHERE a.node_id >= s.last_value + s.is_called::int AND NOT EXISTS (SELECT FROM nodegroup.nodes n WHERE n.id = a.node_id);
