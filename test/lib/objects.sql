-- All that the catalogs say about the extension's objects, as text that holds no OID.
SET search_path = pg_catalog, pg_temp;

CREATE FUNCTION pg_temp.sorted(acl aclitem[]) RETURNS text[] LANGUAGE sql
RETURN ARRAY(SELECT unnest(acl)::text ORDER BY 1);

WITH extension AS (
    SELECT tableoid, * FROM pg_extension WHERE extname = 'nodegroup'
), relations AS (
    SELECT c.* FROM pg_class c JOIN extension ON relnamespace = extnamespace
), facts (catalog, id, part, aspect, value) AS (
    SELECT classid, objid, 0, 'belongs to the extension', deptype::text
    FROM pg_depend JOIN extension e ON (refclassid, refobjid) = (e.tableoid, e.oid)
    WHERE deptype = 'e'
    UNION ALL
    SELECT tableoid, oid, 0, 'version', extversion FROM extension
    UNION ALL
    SELECT 'pg_class'::regclass, id, 0, 'is dumped', condition
    FROM extension, unnest(extconfig, extcondition) dumped (id, condition)
    UNION ALL
    SELECT n.tableoid, n.oid, 0, 'privileges', pg_temp.sorted(nspacl)::text
    FROM pg_namespace n JOIN extension ON n.oid = extnamespace
    UNION ALL
    SELECT p.tableoid, p.oid, 0, 'definition',
           concat_ws(E'\n', CASE prokind WHEN 'a' THEN pg_get_function_arguments(p.oid) ELSE pg_get_functiondef(p.oid) END,
                     proparallel, proowner::regrole, pg_temp.sorted(coalesce(proacl, acldefault('f', proowner))))
    FROM pg_proc p JOIN extension ON pronamespace = extnamespace
    UNION ALL
    SELECT 'pg_proc'::regclass, aggfnoid, 0, 'aggregate',
           (to_jsonb(a) - '{aggtranstype,aggmtranstype,aggsortop}'::text[])::text || aggtranstype::regtype
    FROM pg_aggregate a JOIN pg_proc p ON p.oid = aggfnoid JOIN extension ON pronamespace = extnamespace
    UNION ALL
    SELECT t.tableoid, t.oid, 0, 'definition',
           concat_ws(' ', typtype, typlen, typalign, typstorage, typinput, typoutput, typreceive, typsend,
                     typbasetype::regtype, typnotnull, typdefault, pg_temp.sorted(typacl))
    FROM pg_type t JOIN extension ON typnamespace = extnamespace
    UNION ALL
    SELECT o.tableoid, o.oid, 0, 'definition',
           concat_ws(' ', oprcode, oprcom::regoperator, oprnegate::regoperator, oprrest, oprjoin, oprcanmerge, oprcanhash)
    FROM pg_operator o JOIN extension ON oprnamespace = extnamespace
    UNION ALL
    SELECT 'pg_class'::regclass, oid, 0, 'definition',
           concat_ws(E'\n', relkind, relpersistence, relreplident, reloptions, relowner::regrole,
                     (SELECT amname FROM pg_am WHERE pg_am.oid = relam),
                     format('row security %s, forced %s', relrowsecurity, relforcerowsecurity),
                     pg_temp.sorted(coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner))),
                     pg_get_viewdef(oid), pg_get_indexdef(oid),
                     (SELECT (to_jsonb(s) - 'seqrelid')::text FROM pg_sequence s WHERE seqrelid = oid))
    FROM relations
    UNION ALL
    SELECT 'pg_class'::regclass, attrelid, attnum, 'definition',
           concat_ws(' ', CASE WHEN NOT is_later THEN count(*) FILTER (WHERE NOT is_later) OVER (PARTITION BY attrelid ORDER BY attnum) END,
                     format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attidentity,
                     attgenerated, attstorage, pg_get_expr(adbin, adrelid), pg_temp.sorted(attacl))
    FROM pg_attribute JOIN relations r ON r.oid = attrelid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
         -- After an update, a site's columns stand before those that came later than the first release.
         LATERAL (SELECT attname IN ('devices', 'overruns_at', 'past_owner', 'pooled', 'preempted_at', 'preemptible', 'turnaround')) AS l (is_later)
    WHERE attnum > 0 AND NOT attisdropped AND relkind <> 'i'
    UNION ALL
    SELECT c.tableoid, c.oid, 0, 'definition', pg_get_constraintdef(c.oid)
    FROM pg_constraint c JOIN extension ON connamespace = extnamespace
    UNION ALL
    SELECT tableoid, oid, 0, 'definition', concat_ws(' ', pg_get_triggerdef(oid), 'in mode', tgenabled)
    FROM pg_trigger
    WHERE NOT tgisinternal AND (tgrelid IN (SELECT oid FROM relations) OR tgrelid = to_regclass('public.hosts'))
    UNION ALL
    SELECT tableoid, oid, 0, 'definition', concat_ws(' ', evtevent, evttags, evtfoid::regproc, 'in mode', evtenabled)
    FROM pg_event_trigger
    UNION ALL
    SELECT tableoid, oid, 0, 'definition',
           concat_ws(' ', polcmd, polpermissive, polroles::regrole[], pg_get_expr(polqual, polrelid),
                     'WITH CHECK ' || pg_get_expr(polwithcheck, polrelid))
    FROM pg_policy
    UNION ALL
    SELECT c.tableoid, c.oid, 0, 'exists', '' FROM pg_class c WHERE relnamespace = to_regnamespace('site')
    UNION ALL
    SELECT p.tableoid, p.oid, 0, 'exists', '' FROM pg_proc p WHERE pronamespace = to_regnamespace('site')
), objects AS (
    SELECT DISTINCT catalog, id, part FROM facts
), more_facts AS (
    SELECT objects.*, 'comment', description
    FROM objects JOIN pg_description ON (classoid, objoid, objsubid) = (catalog, id, part)
    UNION ALL
    SELECT objects.*, 'initial privileges', pg_temp.sorted(initprivs)::text
    FROM objects JOIN pg_init_privs ON (classoid, objoid, objsubid) = (catalog, id, part)
    UNION ALL
    SELECT objects.*, 'depends on the extension', ''
    FROM objects JOIN pg_depend ON (classid, objid, objsubid, deptype) = (catalog, id, part, 'x')
    UNION ALL
    SELECT 'pg_class'::regclass, tableoid, 0, 'core row', t::text FROM nodegroup.terms t WHERE core
    UNION ALL
    SELECT 'pg_class'::regclass, tableoid, 0, 'core row', a::text FROM nodegroup.aliases a WHERE core
)
SELECT format('%s: %s: %s', pg_describe_object(catalog, id, part), aspect, value) COLLATE "C"
FROM (TABLE facts UNION ALL TABLE more_facts) every_fact
ORDER BY 1;
