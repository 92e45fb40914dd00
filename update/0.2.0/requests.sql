-- Forced terms. A role that may write the vocabulary may write them too.
\i src/placement/forced_terms.sql

DO $$
DECLARE
    forced constant regclass := 'nodegroup.forced_terms';
    installed constant aclitem[] := relacl FROM pg_class WHERE oid = forced;
    command text;
BEGIN
    FOR command IN
        SELECT format('GRANT %s ON %s TO %s', privilege_type, forced,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM pg_class, aclexplode(relacl) WITH ORDINALITY
        WHERE oid = 'nodegroup.terms'::regclass AND privilege_type IN ('INSERT', 'UPDATE', 'DELETE')
        ORDER BY ordinality
    LOOP
        EXECUTE command;
    END LOOP;

    -- The server has recorded those privileges as the extension's own, which dumps would leave out.
    UPDATE pg_init_privs SET initprivs = installed WHERE (classoid, objoid, objsubid) = ('pg_class'::regclass, forced, 0);
    DELETE FROM pg_shdepend
    WHERE (classid, objid, deptype) = ('pg_class'::regclass, forced, 'i')
      AND refobjid NOT IN (SELECT grantee FROM aclexplode(installed))
      AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database());
END
$$;
\i src/console/access.sql
