-- A role that has a privilege on an older table gets the same on the new one that goes with it.
DO $$
DECLARE
    added record;
    command text;
BEGIN
    FOR added IN
        SELECT relation, model, privileges, relacl AS installed FROM (VALUES
            ('nodegroup.forced_terms'::regclass, 'nodegroup.terms'::regclass, '{INSERT,UPDATE,DELETE}'::text[]),
            ('nodegroup.node_history', 'nodegroup.nodes', '{DELETE}')
        ) AS pairs (relation, model, privileges) JOIN pg_class ON oid = relation
    LOOP
        FOR command IN
            SELECT format('GRANT %s ON %s TO %s', privilege_type, added.relation,
                          CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
            FROM pg_class, aclexplode(relacl) WITH ORDINALITY
            WHERE oid = added.model AND privilege_type = ANY (added.privileges)
            ORDER BY ordinality
        LOOP
            EXECUTE command;
        END LOOP;

        -- The server has recorded those privileges as the extension's own, which dumps would leave out.
        UPDATE pg_init_privs SET initprivs = added.installed
        WHERE (classoid, objoid, objsubid) = ('pg_class'::regclass, added.relation, 0);
        DELETE FROM pg_shdepend
        WHERE (classid, objid, deptype) = ('pg_class'::regclass, added.relation, 'i')
          AND refobjid NOT IN (SELECT grantee FROM aclexplode(added.installed))
          AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database());
    END LOOP;
END
$$;
\i src/console/access.sql
