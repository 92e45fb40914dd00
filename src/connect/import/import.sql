CREATE FUNCTION nodegroup._read_nodes(body text, format text, files jsonb)
    RETURNS TABLE (place integer, name text, properties jsonb, forced text[],
                   capacity nodegroup.resources, zeros text[], metrics jsonb, available boolean, reason text,
                   is_partial boolean, source text, restated text[], licences nodegroup.resources, devices jsonb)
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_read_nodes';
COMMENT ON FUNCTION nodegroup._read_nodes(text, text, jsonb) IS
    'read_nodes, with what a merge needs; the source, the restated terms and the licences, which hold for all nodes, come with the first';

CREATE FUNCTION nodegroup.read_nodes(body text, format text, files jsonb)
    RETURNS TABLE (name text, properties jsonb, capacity nodegroup.resources, metrics jsonb,
                   available boolean)
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT r.name, r.properties, r.capacity, r.metrics, coalesce(r.available, true)
    FROM nodegroup._read_nodes(body, format, files) r;
END;
COMMENT ON FUNCTION nodegroup.read_nodes(text, text, jsonb) IS
    'the nodes in the text of an inventory and in the files that it includes; changes nothing';

CREATE FUNCTION nodegroup._digest(value text) RETURNS uuid
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN encode(substr(sha256(convert_to(value, 'UTF8')), 1, 16), 'hex')::uuid;
COMMENT ON FUNCTION nodegroup._digest(text) IS 'internal: a short stand-in for a text';

-- The planner cannot know how many nodes a text holds. Without nested loops, any number is linear.
CREATE FUNCTION nodegroup.import_nodes(body text, format text, files jsonb) RETURNS integer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    total integer;
    source uuid;
    forced text[];
    availability jsonb;
    terms jsonb;
    vanished jsonb;
    licences jsonb;
    licence record;
BEGIN
    WITH listed AS MATERIALIZED (
        SELECT r.*, n.id, n.available AND n.reason IS NULL AS was_open
        FROM nodegroup._read_nodes(body, format, files) r
        LEFT JOIN nodegroup.nodes n ON n.name = r.name COLLATE "C"
    ), whole AS MATERIALIZED (
        SELECT nodegroup._digest(l.source) AS source, l.restated, l.licences,
               CASE l.source WHEN 'slurm_topology' THEN jsonb_build_array(nodegroup._digest(concat(body, files))) END AS topology
        FROM listed l WHERE l.place = 1
    ), departed AS MATERIALIZED (
        -- A topology replaces the one that most of its nodes were in, and the others have left it.
        SELECT d.id FROM (
            SELECT unnest(nodegroup._imported_alike(w.source, ARRAY(SELECT l.id FROM listed l)))
            FROM whole w WHERE w.topology IS NOT NULL) d (id)
        WHERE NOT EXISTS (SELECT FROM listed l WHERE l.id = d.id)
    ), changes AS (
        SELECT l.id, l.properties, l.capacity::jsonb, l.zeros, l.devices FROM listed l
        UNION ALL
        SELECT d.id, '{}', '{}', '{}', NULL FROM departed d
    ), changed AS MATERIALIZED (
        SELECT c.* FROM (SELECT *, (SELECT w.restated FROM whole w) FROM changes) c JOIN nodegroup.nodes n ON n.id = c.id
        WHERE (n.properties, n.capacity::jsonb) IS DISTINCT FROM
              (n.properties - c.restated || c.properties, n.capacity::jsonb - c.restated - c.zeros || c.capacity)
           OR c.devices IS NOT NULL AND n.devices IS DISTINCT FROM nodegroup._imported_devices(
                  n, c.devices, n.properties - c.restated || c.properties, c.capacity)
    ), locked AS MATERIALIZED (
        -- Every write waits for this, so that imports do not deadlock with other writers.
        SELECT nodegroup._lock_nodes(ARRAY(
            SELECT c.id FROM changed c UNION SELECT l.id FROM listed l WHERE l.id IS NOT NULL AND l.available <> l.was_open)) AS ids
    ), merged AS (
        UPDATE nodegroup.nodes n SET
            properties = n.properties - c.restated || c.properties,
            capacity = (n.capacity::jsonb - c.restated - c.zeros || c.capacity)::nodegroup.resources,
            devices = CASE WHEN n.devices IS NOT NULL OR c.devices IS NOT NULL THEN nodegroup._imported_devices(
                n, c.devices, n.properties - c.restated || c.properties, n.capacity::jsonb - c.restated - c.zeros || c.capacity) END
        FROM changed c WHERE n.id = c.id AND (SELECT k.ids IS NOT NULL FROM locked k)
    ), added AS (
        -- A conflict is a node that another transaction has registered meanwhile.
        INSERT INTO nodegroup.nodes AS n (name, properties, capacity, available, reason, devices)
        SELECT l.name, l.properties, l.capacity, coalesce(l.available, true), l.reason, l.devices
        FROM listed l WHERE l.id IS NULL AND (SELECT k.ids IS NOT NULL FROM locked k) ORDER BY l.place
        ON CONFLICT (name) DO UPDATE SET
            properties = n.properties || excluded.properties,
            capacity = (n.capacity::jsonb || excluded.capacity::jsonb)::nodegroup.resources,
            devices = nodegroup._imported_devices(
                n, excluded.devices, n.properties || excluded.properties, n.capacity::jsonb || excluded.capacity::jsonb)
        RETURNING n.id, n.name, n.xmax = 0 AS is_new, n.available AND n.reason IS NULL AS was_open
    ), written AS (
        SELECT coalesce(l.id, a.id) AS id, l.metrics, l.available, l.reason, l.is_partial, a.is_new,
               coalesce(a.was_open, l.was_open) AS was_open,
               coalesce((SELECT w.topology FROM whole w), jsonb_path_query_array(
                   (l.properties || l.capacity::jsonb || l.metrics) - (SELECT w.restated FROM whole w), '$.keyvalue().key')) AS terms
        FROM listed l LEFT JOIN added a ON a.name = l.name COLLATE "C"
    ), reported AS (
        INSERT INTO nodegroup.metrics AS m (node_id, metrics)
        SELECT w.id, w.metrics FROM written w WHERE w.metrics <> '{}' AND w.id IS NOT NULL ORDER BY 1
        ON CONFLICT (node_id) DO UPDATE SET
            metrics = m.metrics || excluded.metrics, reported_at = excluded.reported_at
    )
    SELECT count(*), (SELECT whole.source FROM whole), (SELECT whole.licences::jsonb FROM whole),
           ARRAY(SELECT unnest(l.forced) COLLATE "C" FROM listed l EXCEPT SELECT f.name FROM nodegroup.forced_terms f),
           jsonb_agg(jsonb_build_object('id', w.id, 'available', w.available, 'reason', w.reason, 'is_new', w.is_new))
               FILTER (WHERE NOT w.available OR w.reason IS NOT NULL OR w.available AND NOT w.was_open),
           (SELECT jsonb_agg(alike) FROM (
               SELECT array_agg(s.id) AS ids, s.terms, s.available, s.is_partial FROM written s
               WHERE s.id IS NOT NULL GROUP BY s.terms, s.available, s.is_partial
               UNION ALL SELECT array_agg(d.id), '[]', NULL, false FROM departed d HAVING count(*) > 0) alike)
    INTO total, source, licences, forced, availability, terms FROM written w;

    -- Only a text that forces a new term needs the right to do so.
    IF forced <> '{}' THEN
        INSERT INTO nodegroup.forced_terms SELECT unnest(forced) ORDER BY 1 ON CONFLICT DO NOTHING;
    END IF;

    -- Each licence is a pool of its own name. A pool that says the same already is not written.
    FOR licence IN SELECT l.key, jsonb_build_object(l.key, l.value) AS capacity FROM jsonb_each(licences) l LOOP
        CONTINUE WHEN EXISTS (SELECT FROM nodegroup.pools p WHERE p.name = licence.key AND p.capacity::jsonb @> licence.capacity);
        INSERT INTO nodegroup.pools AS p (name, capacity) VALUES (licence.key, licence.capacity::nodegroup.resources)
        ON CONFLICT (name) DO UPDATE SET capacity = (p.capacity::jsonb || licence.capacity)::nodegroup.resources;
    END LOOP;

    vanished := nodegroup._replace_imported_terms(source, terms);
    IF vanished IS NOT NULL THEN
        UPDATE nodegroup.nodes n
        SET properties = n.properties - v.terms, capacity = (n.capacity::jsonb - v.terms)::nodegroup.resources
        FROM jsonb_to_recordset(vanished) v (id bigint, terms text[])
        WHERE n.id = v.id AND (n.properties || n.capacity::jsonb) ?| v.terms;

        UPDATE nodegroup.metrics m SET metrics = m.metrics - v.terms
        FROM jsonb_to_recordset(vanished) v (id bigint, terms text[]) WHERE m.node_id = v.id AND m.metrics ?| v.terms;

        SELECT coalesce(availability, '[]') || coalesce(jsonb_agg(jsonb_build_object('id', v.id, 'available', true)), '[]')
        INTO availability FROM jsonb_to_recordset(vanished) v (id bigint, closure boolean) WHERE v.closure;
    END IF;
    PERFORM nodegroup._state_availability('import', availability);
    RETURN total;
END
$$;
COMMENT ON FUNCTION nodegroup.import_nodes(text, text, jsonb) IS
    'registers the nodes in the text of an inventory and in the files that it includes, and returns how many it lists';

-- A default for `files` would make calls of the signatures without it ambiguous.
CREATE FUNCTION nodegroup.read_nodes(body text, format text DEFAULT NULL)
    RETURNS TABLE (name text, properties jsonb, capacity nodegroup.resources, metrics jsonb,
                   available boolean)
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT * FROM nodegroup.read_nodes(body, format, NULL);
END;
COMMENT ON FUNCTION nodegroup.read_nodes(text, text) IS 'the nodes in the text of an inventory; changes nothing';

CREATE FUNCTION nodegroup.read_nodes(body text, files jsonb)
    RETURNS TABLE (name text, properties jsonb, capacity nodegroup.resources, metrics jsonb,
                   available boolean)
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT * FROM nodegroup.read_nodes(body, NULL, files);
END;
COMMENT ON FUNCTION nodegroup.read_nodes(text, jsonb) IS 'read_nodes with included files, in the format that it detects';

CREATE FUNCTION nodegroup.import_nodes(body text, format text DEFAULT NULL) RETURNS integer
    LANGUAGE sql RETURN nodegroup.import_nodes(body, format, NULL);
COMMENT ON FUNCTION nodegroup.import_nodes(text, text) IS
    'registers the nodes in the text of an inventory, merging into those of the same name, and returns how many it lists';

CREATE FUNCTION nodegroup.import_nodes(body text, files jsonb) RETURNS integer
    LANGUAGE sql RETURN nodegroup.import_nodes(body, NULL, files);
COMMENT ON FUNCTION nodegroup.import_nodes(text, jsonb) IS 'import_nodes with included files, in the format that it detects';
