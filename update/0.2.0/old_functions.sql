-- These functions' arguments change, so they must go. They are set aside until replaced_functions.sql drops them.
DO $$
DECLARE
    old record;
    dependents text;
BEGIN
    FOR old IN
        SELECT oid, proname FROM pg_proc WHERE pronamespace = 'nodegroup'::regnamespace
          AND (tableoid, oid) IN (SELECT classid, objid FROM pg_depend WHERE deptype = 'e')
          AND proname IN ('add_dag', 'add_job', 'finish_job', 'import_dag', 'request', 'schedule') ORDER BY proname
    LOOP
        SELECT string_agg(DISTINCT coalesce('view ' || r.ev_class::regclass, pg_describe_object(classid, objid, objsubid)), ', ')
        INTO dependents FROM pg_depend LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid, r.rulename) = (classid, objid, '_RETURN')
        WHERE (refclassid, refobjid) = ('pg_proc'::regclass, old.oid);
        IF dependents IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('nodegroup.%s must be replaced, but these depend on it: %s', old.proname, dependents),
                HINT = 'Save their definitions and drop them, run the update, and create them again as they were.';
        END IF;
        EXECUTE format('ALTER FUNCTION %s RENAME TO %I', old.oid::regprocedure, '_old_' || old.proname);
    END LOOP;
END
$$;
