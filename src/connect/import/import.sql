CREATE FUNCTION nodegroup._read_nodes(body text, format text)
    RETURNS TABLE (place integer, name text, properties jsonb, restated text,
                   capacity nodegroup.resources, zeros text[], metrics jsonb, available boolean, reason text)
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_read_nodes';
COMMENT ON FUNCTION nodegroup._read_nodes(text, text) IS
    'read_nodes, with what a merge needs: a property stated in full, the resources stated as zero, and NULL for an unstated availability';

CREATE FUNCTION nodegroup.read_nodes(body text, format text DEFAULT NULL)
    RETURNS TABLE (name text, properties jsonb, capacity nodegroup.resources, metrics jsonb,
                   available boolean)
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT r.name, r.properties, r.capacity, r.metrics, coalesce(r.available, true)
    FROM nodegroup._read_nodes(body, format) r;
END;
COMMENT ON FUNCTION nodegroup.read_nodes(text, text) IS
    'the nodes in the text of an inventory; changes nothing';

-- The planner cannot know how many nodes a text holds. Without nested loops, any number is linear.
CREATE FUNCTION nodegroup.import_nodes(body text, format text DEFAULT NULL) RETURNS integer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    total integer;
    statements jsonb;
BEGIN
    WITH listed AS MATERIALIZED (
        SELECT r.*, n.id, n.available AND n.reason IS NULL AS was_open
        FROM nodegroup._read_nodes(body, format) r LEFT JOIN nodegroup.nodes n ON n.name = r.name COLLATE "C"
    ), merged AS (
        UPDATE nodegroup.nodes n SET
            properties = n.properties - l.restated || l.properties,
            capacity = (n.capacity::jsonb - l.zeros || l.capacity::jsonb)::nodegroup.resources
        FROM listed l
        WHERE n.id = l.id
          AND (n.properties, n.capacity::jsonb) IS DISTINCT FROM
              (n.properties - l.restated || l.properties, n.capacity::jsonb - l.zeros || l.capacity::jsonb)
    ), added AS (
        -- A conflict is a node that another transaction has registered meanwhile.
        INSERT INTO nodegroup.nodes AS n (name, properties, capacity, available, reason)
        SELECT l.name, l.properties, l.capacity, coalesce(l.available, true), l.reason
        FROM listed l WHERE l.id IS NULL ORDER BY l.place
        ON CONFLICT (name) DO UPDATE SET
            properties = n.properties || excluded.properties,
            capacity = (n.capacity::jsonb || excluded.capacity::jsonb)::nodegroup.resources
        RETURNING n.id, n.name, n.xmax = 0 AS is_new, n.available AND n.reason IS NULL AS was_open
    ), written AS (
        SELECT coalesce(l.id, a.id) AS id, l.metrics, l.available, l.reason, a.is_new,
               coalesce(a.was_open, l.was_open) AS was_open
        FROM listed l LEFT JOIN added a ON a.name = l.name COLLATE "C"
    ), reported AS (
        INSERT INTO nodegroup.metrics AS m (node_id, metrics)
        SELECT w.id, w.metrics FROM written w WHERE w.metrics <> '{}' AND w.id IS NOT NULL ORDER BY 1
        ON CONFLICT (node_id) DO UPDATE SET
            metrics = m.metrics || excluded.metrics, reported_at = excluded.reported_at
    )
    SELECT count(*),
           jsonb_agg(jsonb_build_object('id', w.id, 'available', w.available, 'reason', w.reason, 'is_new', w.is_new))
               FILTER (WHERE NOT w.available OR w.reason IS NOT NULL OR w.available AND NOT w.was_open)
    INTO total, statements FROM written w;

    PERFORM nodegroup._state_availability('import', statements);
    RETURN total;
END
$$;
COMMENT ON FUNCTION nodegroup.import_nodes(text, text) IS
    'registers the nodes in the text of an inventory, merging into those of the same name, and returns how many it lists';
