CREATE FUNCTION nodegroup._looks_like_credential(name text) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'credentials_test_name';
COMMENT ON FUNCTION nodegroup._looks_like_credential(text) IS 'internal: whether a column of this name may hold a secret';

CREATE FUNCTION nodegroup._infer_mapping(source regclass) RETURNS jsonb
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names constant text[] := '{hostname,host_name,node_name,nodename,name,node,host,fqdn,machine,server}';
    switches constant text[] := '{available,is_available,in_service,schedulable,enabled,is_enabled,active,is_active,online,up}';
    mapping jsonb;
BEGIN
    WITH columns AS (
        SELECT a.attname::text AS name, lower(a.attname::text) AS word, t.typcategory AS category,
               coalesce(nullif(t.typbasetype, 0), t.oid)::regtype AS type,
               EXISTS (SELECT FROM pg_constraint WHERE conrelid = source AND contype = 'p'
                       AND conkey = ARRAY[a.attnum]) AS is_primary,
               EXISTS (SELECT FROM pg_constraint WHERE conrelid = source AND contype IN ('p', 'u')
                       AND conkey = ARRAY[a.attnum]) AS is_unique
        FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
        WHERE a.attrelid = source AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated <> 'v'
          AND (t.typcategory = 'B' OR NOT nodegroup._looks_like_credential(a.attname))
    ), name_column AS (
        SELECT name FROM columns
        WHERE (category = 'S' OR type::text LIKE '%citext') AND (word = ANY (names) OR is_unique)
        ORDER BY array_position(names, word), is_primary DESC, name LIMIT 1
    ), fields (field, name) AS (
        SELECT 'name', name FROM name_column
        UNION ALL
        SELECT 'key', name FROM columns WHERE is_primary AND name NOT IN (TABLE name_column)
        UNION ALL
        (SELECT 'available', name FROM columns WHERE category = 'B' AND word = ANY (switches)
         ORDER BY array_position(switches, word) LIMIT 1)
        UNION ALL
        SELECT name, name FROM columns
        WHERE name IN ('properties', 'capacity', 'metrics') AND type IN ('json', 'jsonb', 'nodegroup.resources')
    ), terms AS (
        -- A column is known by its whole name, or else by what comes before a unit, as in disk_gb.
        SELECT c.name, coalesce(known.term, c.word) AS term, known.unit,
               CASE WHEN known.kind = 'resource' AND c.category IN ('N', 'S') THEN 'capacity'
                    WHEN known.kind = 'metric' AND c.category IN ('N', 'S', 'B') THEN 'metrics'
                    WHEN known.kind IS NULL AND c.type IN ('real', 'double precision') THEN 'metrics'
                    WHEN known.kind IS DISTINCT FROM 'resource' THEN 'properties' END AS section
        FROM columns c LEFT JOIN LATERAL (
            SELECT t.name AS term, t.kind, coalesce(reading.unit, a.unit) AS unit
            FROM (VALUES (c.word, NULL),
                         (substring(c.word FROM '^(.+)_[kmgt]i?b$'),
                          upper(substring(c.word FROM '_([kmgt])i?b$')) || 'iB')) AS reading (word, unit)
            LEFT JOIN nodegroup.aliases a ON a.name = reading.word AND a.value IS NULL
            JOIN nodegroup.terms t ON t.name IN (reading.word, a.term)
            ORDER BY reading.unit NULLS FIRST, t.name = reading.word DESC, a.core LIMIT 1
        ) AS known ON true
        WHERE c.category IN ('S', 'N', 'B', 'E', 'A') AND c.word NOT IN ('id', 'name', 'reason')
          AND c.name NOT IN (SELECT name FROM fields)
    )
    SELECT jsonb_object_agg(field, value) INTO mapping FROM (
        SELECT field, to_jsonb(name) FROM fields
        UNION ALL
        SELECT section, jsonb_object_agg(term, CASE WHEN unit IS NULL THEN to_jsonb(name)
            ELSE jsonb_build_object('column', name, 'unit', unit) END ORDER BY term = lower(name), name)
        FROM terms WHERE section NOT IN (SELECT field FROM fields) GROUP BY section
        UNION ALL
        SELECT 'skip_credentials', 'true' FROM fields WHERE field = 'properties'
    ) AS entries (field, value);

    IF mapping->'name' IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('could not tell which column of %s holds the names of the nodes', source),
            HINT = 'Pass a mapping such as {"name": "label"}.';
    END IF;
    RETURN mapping;
END
$$;
COMMENT ON FUNCTION nodegroup._infer_mapping(regclass) IS 'internal: guesses a mapping from the names and types of columns';
