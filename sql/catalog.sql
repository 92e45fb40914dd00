CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\pset format unaligned
CREATE TEMP VIEW members AS
SELECT classid, objid FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'nodegroup');
CREATE TEMP VIEW functions AS
SELECT p.*, oid::regprocedure AS function FROM pg_proc p WHERE pronamespace = 'nodegroup'::regnamespace;

-- The server makes array types, row types and operator families by itself.
SELECT pg_describe_object(classid, objid, 0) AS without_comment FROM members m
WHERE NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid, objsubid) = (m.classid, m.objid, 0))
  AND classid NOT IN ('pg_opfamily'::regclass, 'pg_namespace'::regclass)
  AND NOT EXISTS (SELECT FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
                  WHERE classid = 'pg_type'::regclass AND t.oid = objid AND (typcategory = 'A' OR relkind <> 'c'))
ORDER BY 1;

SELECT function AS unnamed_arguments FROM functions
WHERE pronargs > 0 AND (proargnames IS NULL OR '' = ANY (proargnames));

SELECT function AS unpinned_path FROM functions f JOIN pg_language l ON l.oid = prolang
WHERE lanname IN ('sql', 'plpgsql') AND prosqlbody IS NULL
  AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false);

SELECT function AS security_definer_or_leakproof FROM functions WHERE prosecdef OR proleakproof ORDER BY proname;

-- What writes is volatile and unsafe; what does not is open to parallel plans.
SELECT function AS odd_labels, provolatile, proparallel FROM functions
WHERE (provolatile, proparallel) NOT IN (('i', 's'), ('s', 's'), ('s', 'r'), ('v', 'u'))
ORDER BY proname;
SELECT function AS immutable_but_reads_tables FROM functions f
WHERE provolatile = 'i' AND (prosrc ~* '(from|join) nodegroup\.[a-z]\w*\M(?!\()' OR EXISTS (
    SELECT FROM pg_depend WHERE (classid, objid) = ('pg_proc'::regclass, f.oid) AND refclassid = 'pg_class'::regclass));
SELECT f.function AS looser_than_callee, callee.function
FROM functions f JOIN functions callee
  ON strpos(f.prosrc, 'nodegroup.' || callee.proname || '(') > 0
  OR strpos(f.prosqlbody, ':funcid ' || callee.oid || ' ') > 0
WHERE callee.provolatile > f.provolatile OR callee.proparallel <> 's' AND f.proparallel = 's';

SELECT oid::regclass AS not_dumped FROM pg_class
WHERE relnamespace = 'nodegroup'::regnamespace AND relkind IN ('r', 'p', 'S')
  AND oid <> ALL (SELECT unnest(extconfig) FROM pg_extension WHERE extname = 'nodegroup');

SELECT oid::regclass AS view_with_owners_rights FROM pg_class
WHERE relnamespace = 'nodegroup'::regnamespace AND relkind = 'v'
  AND NOT coalesce(reloptions::text ~ 'security_invoker=(true|on)', false) ORDER BY relname;

-- The public interface. A release may add to it, and never takes anything away.
\pset tuples_only on
SELECT format('%s(%s) -> %s [%s%s]', proname, regexp_replace(pg_get_function_arguments(oid), '::[a-z_ ]+(\[\])?', '', 'g'),
              pg_get_function_result(oid), provolatile, proparallel) COLLATE "C"
FROM functions WHERE proname !~ '^_' ORDER BY 1;
SELECT format('%s(%s)', relname, string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum))
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
WHERE relnamespace = 'nodegroup'::regnamespace AND relkind IN ('r', 'v', 'c') AND relname !~ '^_'
GROUP BY relname ORDER BY relname;

DROP VIEW members, functions;
DROP EXTENSION nodegroup;
