-- These flatten a JSON or XML inventory into each node's attributes, under the names that the
-- readers in src/core/formats know. They take json, since jsonb would lose the order of PBS's nodes.
-- Each node becomes jsonb on its own, since that conversion cannot be interrupted.

CREATE FUNCTION nodegroup._json_text(value jsonb) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN jsonb_typeof(value) = 'array' THEN
        (SELECT string_agg(e, ',') FROM jsonb_array_elements_text(value) e)
    -- Slurm's optional number
    WHEN jsonb_typeof(value) = 'object' THEN
        CASE WHEN value @> '{"set": true}' AND NOT value @> '{"infinite": true}' THEN value ->> 'number' END
    ELSE value #>> '{}'
END;
COMMENT ON FUNCTION nodegroup._json_text(jsonb) IS 'a JSON value as its scheduler would print it';

CREATE FUNCTION nodegroup._json_members(object jsonb, prefix text)
    RETURNS TABLE (key text, value text)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT prefix || m.key, nodegroup._json_text(m.value)
    FROM jsonb_each(CASE jsonb_typeof(object) WHEN 'object' THEN object END) m;
END;
COMMENT ON FUNCTION nodegroup._json_members(jsonb, text) IS 'the members of a JSON object, as text';

CREATE FUNCTION nodegroup._json_nodes(document json)
    RETURNS TABLE (format text, name text, keys text[], "values" text[])
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    kind text := document ->> 'kind';
    nodes json := document -> 'nodes';
BEGIN
    IF kind IN ('List', 'NodeList', 'Node') THEN
        nodes := CASE kind WHEN 'Node' THEN json_build_array(document) ELSE document -> 'items' END;
        IF json_typeof(nodes) IS DISTINCT FROM 'array' THEN
            RAISE invalid_parameter_value USING MESSAGE = 'the Kubernetes list has no array "items"';
        END IF;
        kind := (SELECT e ->> 'kind' FROM json_array_elements(nodes) e WHERE e ->> 'kind' <> 'Node' LIMIT 1);
        IF kind IS NOT NULL THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('the Kubernetes list has an item of kind "%s", not "Node"', left(kind, 80));
        END IF;
        RETURN QUERY
        SELECT 'kubernetes', n #>> '{metadata,name}', a.*
        FROM json_array_elements(nodes) e, CAST(e.value AS jsonb) n, LATERAL (
            SELECT array_agg(m.key), array_agg(m.value) FROM (
                SELECT * FROM nodegroup._json_members(n #> '{metadata,labels}', 'label.')
                UNION ALL SELECT * FROM nodegroup._json_members(
                    coalesce(n #> '{status,allocatable}', n #> '{status,capacity}'), 'allocatable.')
                UNION ALL SELECT * FROM nodegroup._json_members(n -> 'spec', 'spec.') WHERE key <> 'spec.taints'
                UNION ALL SELECT concat(taint ->> 'effect', '.', taint ->> 'key'), taint ->> 'value'
                    FROM jsonb_path_query(n, '$.spec.taints[*] ? (@.type() != "null")') taint
                UNION ALL SELECT 'ready',
                    jsonb_path_query_first(n, '$.status.conditions[*] ? (@.type == "Ready").status') #>> '{}'
            ) m) a;
    ELSIF json_typeof(nodes) = 'object' THEN
        RETURN QUERY
        SELECT 'pbsnodes', n.key, a.*
        FROM json_each(nodes) n, CAST(n.value AS jsonb) node, LATERAL (
            SELECT array_agg(m.key), array_agg(m.value) FROM (
                SELECT * FROM nodegroup._json_members(node, '')
                UNION ALL SELECT * FROM nodegroup._json_members(node -> 'resources_available', 'resources_available.')
                UNION ALL SELECT * FROM nodegroup._json_members(node -> 'resources_assigned', 'resources_assigned.')
            ) m) a;
    ELSIF json_typeof(nodes) = 'array' AND (nodes -> 0 IS NULL OR nodes -> 0 -> 'real_memory' IS NOT NULL
                                            OR nodes -> 0 -> 'cpus' IS NOT NULL AND nodes -> 0 -> 'state' IS NOT NULL) THEN
        RETURN QUERY
        SELECT 'scontrol', n ->> 'name', a.keys || '{State,CPULoad}'::text[], a.values || ARRAY[
                   concat_ws(',', nodegroup._json_text(n -> 'state'), nodegroup._json_text(n -> 'state_flags')),
                   -- In hundredths. Older releases print 4294967294 for "unknown".
                   trim_scale(substring(nodegroup._json_text(n -> 'cpu_load') FROM '^[0-9]{1,9}(?:[.][0-9]*)?$')::numeric / 100)::text]
        FROM json_array_elements(nodes) e, CAST(e.value AS jsonb) n, LATERAL (
            SELECT array_agg(coalesce(m.key, member)), array_agg(CASE
                WHEN member = 'weight' AND value @> '{"infinite": true}' THEN 'INFINITE'
                WHEN member NOT LIKE 'free_mem%' OR nodegroup._json_text(value) ~ '^[0-9]{1,9}([.][0-9]*)?$'
                THEN nodegroup._json_text(value) END)
            FROM jsonb_each(CASE jsonb_typeof(n) WHEN 'object' THEN n END) AS members (member, value)
            LEFT JOIN (VALUES ('architecture', 'Arch'), ('cores', 'CoresPerSocket'), ('cpus', 'CPUTot'),
                              ('effective_cpus', 'CPUEfctv'), ('free_mem', 'FreeMem'), ('free_memory', 'FreeMem'),
                              ('operating_system', 'OS'), ('real_memory', 'RealMemory'),
                              ('specialized_cores', 'CoreSpecCount'), ('specialized_cpus', 'CPUSpecList'),
                              ('specialized_memory', 'MemSpecLimit'), ('temporary_disk', 'TmpDisk'),
                              ('threads', 'ThreadsPerCore')) m (member, key) USING (member)
            WHERE member NOT IN ('state', 'state_flags', 'cpu_load')) a (keys, "values");
    ELSE
        RAISE invalid_parameter_value USING MESSAGE = 'the JSON document is no inventory in a known format',
            HINT = 'It can come from scontrol show node --json, pbsnodes -a -F json or kubectl get nodes -o json.';
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup._json_nodes(json) IS 'the attributes of each node in a JSON inventory';

CREATE FUNCTION nodegroup._xml_nodes(body text)
    RETURNS TABLE (format text, name text, keys text[], "values" text[])
    LANGUAGE plpgsql STABLE PARALLEL SAFE
    SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    document xml;
    root text;
BEGIN
    document := XMLPARSE(DOCUMENT body);
    root := (xpath('local-name(/*)', document))[1];
    IF root = 'Data' THEN
        RETURN QUERY
        SELECT 'pbsnodes', n.name, a.*
        FROM XMLTABLE('/*/*[local-name() = "Node"]' PASSING document
                      COLUMNS name text PATH '*[local-name() = "name"][1]', node xml PATH '.') n,
        LATERAL (SELECT array_agg(m.key), array_agg(m.value)
                 FROM XMLTABLE('/*/*' PASSING n.node COLUMNS key text PATH 'local-name()', value text PATH '.') m) a;
    ELSIF root = 'qhost' THEN
        RETURN QUERY
        SELECT 'qhost', n.name, a.*
        FROM XMLTABLE('/*/*[local-name() = "host"][not(@name = "global")]' PASSING document
                      COLUMNS name text PATH '@name', node xml PATH '.') n,
        LATERAL (SELECT array_agg(m.key), array_agg(m.value) FROM (
            SELECT CASE WHEN kind = 'queue' THEN 'queue:' ELSE concat(dominance || ':') END || v.name,
                   CASE WHEN kind = 'queue' THEN concat_ws(' ', slots, states) ELSE v.value END
            FROM XMLTABLE('/*/*[local-name() != "job"]' PASSING n.node
                          COLUMNS kind text PATH 'local-name()', name text PATH '@name',
                                  dominance text PATH '@dominance', value text PATH '.',
                                  slots text PATH '*[@name = "slots"][1]',
                                  states text PATH '*[@name = "state_string"][1]') v
        ) m (key, value)) a;
    ELSE
        RAISE invalid_parameter_value USING MESSAGE = 'the XML document is no inventory in a known format',
            HINT = 'It can come from pbsnodes -x or qhost -xml.';
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup._xml_nodes(text) IS 'the attributes of each node in an XML inventory';

