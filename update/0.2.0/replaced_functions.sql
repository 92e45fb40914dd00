-- Each new function takes over the owner and the privileges of the one that old_functions.sql has set aside.
DO $$
DECLARE
    old_function regprocedure;
    new_function regprocedure;
    command text;
BEGIN
    FOR old_function, new_function IN
        SELECT old.oid, new.oid FROM pg_proc old JOIN pg_proc new USING (pronamespace)
        WHERE pronamespace = 'nodegroup'::regnamespace AND old.proname = '_old_' || new.proname AND new.probin IS NOT NULL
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
