-- Whoever owns the schema can drop what is in it, and whoever creates in it can overload our calls.
DO $$
DECLARE
    home constant oid := 'nodegroup'::regnamespace;
    is_update constant boolean := extconfig IS NOT NULL FROM pg_extension WHERE extname = 'nodegroup';
    flaw text;
BEGIN
    WITH objects (catalog, id, owner) AS (
        SELECT tableoid, oid, nspowner FROM pg_namespace WHERE oid = home
        UNION ALL SELECT tableoid, oid, proowner FROM pg_proc WHERE pronamespace = home
        UNION ALL SELECT tableoid, oid, oprowner FROM pg_operator WHERE oprnamespace = home
        UNION ALL SELECT tableoid, oid, relowner FROM pg_class WHERE relnamespace = home
        UNION ALL SELECT tableoid, oid, typowner FROM pg_type WHERE typnamespace = home
    ), powers (role, power, id) AS (
        SELECT owner, 'owns ' || pg_describe_object(catalog, id, 0), id FROM objects
        UNION ALL
        SELECT grantee, 'may create objects in it', oid FROM pg_namespace, aclexplode(nspacl)
        WHERE oid = home AND privilege_type = 'CREATE' AND grantee <> nspowner
    )
    SELECT format('%s %s.', coalesce('Role "' || rolname || '"', 'Every role'), power) INTO flaw
    FROM powers LEFT JOIN pg_roles r ON r.oid = role
    WHERE rolsuper IS NOT TRUE ORDER BY id <> home, id, role LIMIT 1;

    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'schema "nodegroup" is not controlled by superusers alone', DETAIL = flaw,
            HINT = CASE WHEN is_update
                THEN 'Move other roles'' objects out of the schema, give it and the extension''s to a superuser'
                ELSE 'Drop or rename the schema, create it anew as a superuser'
            END || ', and revoke CREATE on it from other roles.';
    END IF;
END
$$;
