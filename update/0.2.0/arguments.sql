-- The names and types of arguments.

-- PostgREST tells overloads apart by their arguments' names alone. No DDL renames an argument, and dropping
-- these functions would take nearly every view of a site with it. Only a call that uses the old name is affected.
DO $$
DECLARE
    renamed record;
    dependent record;
    uses_name boolean;
    in_the_way text[];
BEGIN
    FOR renamed IN
        SELECT p.oid, old_name, new_name FROM pg_proc p JOIN (VALUES
            ('text'::regtype, 'request', 'request_text'),
            ('nodegroup.periodic_timeline', 't', 'p')
        ) AS names (type, old_name, new_name) ON (p.proargtypes[0], p.proargnames[1]) = (type, old_name)
        WHERE p.pronamespace = 'nodegroup'::regnamespace AND p.proname !~ '^_'
          AND (p.tableoid, p.oid) IN (SELECT classid, objid FROM pg_depend WHERE deptype = 'e')
    LOOP
        FOR dependent IN
            SELECT classid, objid, coalesce('view ' || r.ev_class::regclass, pg_describe_object(classid, objid, objsubid)) AS name
            FROM pg_depend LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid, r.rulename) = (classid, objid, '_RETURN')
            WHERE (refclassid, refobjid, deptype) = ('pg_proc'::regclass, renamed.oid, 'n')
        LOOP
            -- A row of the catalog holds the object's parsed expressions.
            EXECUTE format('SELECT o::text ~ $2 FROM %s = $1',
                           CASE dependent.classid WHEN 'pg_class'::regclass THEN 'pg_index o WHERE indexrelid'
                                                  ELSE dependent.classid::regclass || ' o WHERE oid' END)
            INTO uses_name USING dependent.objid, format(':name %s :argnumber 0 ', renamed.old_name);
            IF uses_name THEN
                in_the_way := in_the_way || format('%s ("%s =>" in %s)', dependent.name, renamed.old_name, renamed.oid::regproc);
            END IF;
        END LOOP;
        UPDATE pg_proc SET proargnames[1] = renamed.new_name WHERE oid = renamed.oid;
    END LOOP;
    IF in_the_way IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('arguments must be renamed, but these use their names: %s', array_to_string(in_the_way, ', ')),
            HINT = 'Define them again with that argument passed by position, and run the update.';
    END IF;
END
$$;
\i src/types/timeline_periodic.sql

\i src/types/named_hosts.sql
\i src/request/request_value.sql
\i src/request/request.sql

DROP CAST (jsonb AS nodegroup.resources);
CREATE CAST (jsonb AS nodegroup.resources) WITH FUNCTION nodegroup._resources_from_jsonb(jsonb) AS IMPLICIT;
COMMENT ON CAST (jsonb AS nodegroup.resources) IS 'reads an object of amounts, or a string in the text form';
