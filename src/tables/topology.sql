-- A node that lacks either property says nothing about a pair. Nodes that are alike count once.
-- The planner expects a hundred keys of a hundred values each, and would compile for seconds.
CREATE FUNCTION nodegroup.topology() RETURNS TABLE (property text, within text, exceptions jsonb)
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    SET jit = off AS $$
    WITH labels AS (
        SELECT node, label.key COLLATE "C" AS key, value
        FROM (SELECT min(id), properties FROM nodegroup.nodes GROUP BY properties) AS kinds (node, properties),
             jsonb_each(properties) AS label (key, held),
             jsonb_array_elements(CASE jsonb_typeof(held) WHEN 'array' THEN held
                                  ELSE jsonb_build_array(held) END) AS value
    ), meetings AS (
        SELECT DISTINCT part.key AS property, whole.key AS within, part.value, whole.value AS home
        FROM labels part JOIN labels whole ON whole.node = part.node AND whole.key <> part.key
    ), spans AS (
        SELECT property, within, value, count(*) = 1 AS is_nested
        FROM meetings GROUP BY property, within, value
    )
    SELECT property, within,
           coalesce(jsonb_agg(value ORDER BY value #>> '{}' COLLATE "C") FILTER (WHERE NOT is_nested), '[]')
    FROM spans GROUP BY property, within
    HAVING count(*) FILTER (WHERE is_nested) * 2 > count(*)
    ORDER BY property, within
$$;
COMMENT ON FUNCTION nodegroup.topology() IS 'which properties nest within others, and the values that do not';
