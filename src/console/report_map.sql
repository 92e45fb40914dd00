CREATE FUNCTION nodegroup._html(plain text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN replace(replace(replace(replace(replace(left(plain, 120),
           '&', '&amp;'), '<', '&lt;'), '>', '&gt;'), '"', '&quot;'), '''', '&#39;')
       || CASE WHEN length(plain) > 120 THEN '&hellip;' ELSE '' END;
COMMENT ON FUNCTION nodegroup._html(text) IS 'internal: a label, shortened and escaped for an element or an attribute';

CREATE FUNCTION nodegroup._property_counts() RETURNS TABLE (key text, nodes bigint, groups bigint)
    LANGUAGE c STABLE PARALLEL SAFE ROWS 20 AS 'MODULE_PATHNAME', 'nodegroup_property_counts';
COMMENT ON FUNCTION nodegroup._property_counts() IS 'internal: how many nodes have each property, and how many values; an array is one';

CREATE FUNCTION nodegroup._report_grouping() RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT key
    FROM nodegroup._property_counts(), (SELECT count(*) FROM nodegroup.nodes) AS fleet (size)
    ORDER BY groups BETWEEN 2 AND least(400, nodes - 1) DESC, nodes * 2 > size DESC,
             array_position('{rack,switch,infiniband,chassis,zone,partition}', key),
             abs(ln(groups / sqrt(size))), key COLLATE "C"
    LIMIT 1
$$;
COMMENT ON FUNCTION nodegroup._report_grouping() IS 'internal: the property that divides the fleet into the most legible map';

-- Values are in the order of their text before any number, and then of that number.
CREATE FUNCTION nodegroup._report_groups(group_by text)
    RETURNS TABLE (ids bigint[], available_ids bigint[], value text, place bigint)
    LANGUAGE c STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    AS 'MODULE_PATHNAME', 'nodegroup_report_groups';
COMMENT ON FUNCTION nodegroup._report_groups(text) IS 'internal: the report''s groups, each with its nodes and its place';

-- Each node is counted in its band, which is a row of the calendar or a tile of the map. In each of
-- the calendar's columns, a node is in the one state that hides its others.
CREATE FUNCTION nodegroup._report_changes(shown tstzrange, node_ids bigint[], bands bigint[])
    RETURNS TABLE (band bigint, state text, x integer, change integer)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_report_changes';
COMMENT ON FUNCTION nodegroup._report_changes(tstzrange, bigint[], bigint[]) IS
    'internal: how many more nodes of each band are in each state than in the column before';

-- A small fleet gets a cell for each node, and a large one a bar for each group.
CREATE FUNCTION nodegroup._report_map(group_by text) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
    SET jit = off SET enable_nestloop = off AS $$
    WITH states (state, place) AS (
        SELECT * FROM unnest('{exclusive,shared,cleaning,idle,maintenance,unavailable}'::text[]) WITH ORDINALITY
    ), tiles AS (
        SELECT ids, available_ids, value COLLATE "C" AS value, least(place, 401) AS tile FROM nodegroup._report_groups(group_by)
    ), sizes AS (
        SELECT tile, sum(cardinality(ids)) AS nodes, sum(cardinality(available_ids)) AS available, min(value) AS value
        FROM tiles GROUP BY tile
    ), claimed AS (
        SELECT band AS tile, state, change AS nodes
        FROM (SELECT array_agg(id), array_agg(tile) FROM tiles, unnest(available_ids) AS id) AS a (ids, tiles),
             nodegroup._report_changes(tstzrange(nodegroup._now(), nodegroup._now() + '1 microsecond'), ids, tiles)
        WHERE x = 0
    ), counted AS (
        SELECT tile, state, sum(parts.nodes) AS nodes, value
        FROM (TABLE claimed
              UNION ALL SELECT tile, 'idle', -nodes FROM claimed
              UNION ALL SELECT tile, 'idle', available FROM sizes
              UNION ALL SELECT tile, 'unavailable', nodes - available FROM sizes) AS parts JOIN sizes USING (tile)
        GROUP BY tile, state, value HAVING sum(parts.nodes) > 0
    ), bars AS (
        SELECT tile, sum(nodes) AS nodes, coalesce(sum(nodes) FILTER (WHERE state = 'idle'), 0) AS idle,
               CASE WHEN tile = 401 AND count(value) > 0 THEN '<em>all others</em>'
                    WHEN group_by IS NULL THEN '<em>all nodes</em>'
                    ELSE coalesce(nodegroup._html(min(value)), '<em>none</em>') END AS label,
               string_agg(format('<i class="%s" style="flex:%s"></i>', state, nodes), '' ORDER BY place) AS bar,
               string_agg(nodes || ' ' || state, ', ' ORDER BY place) AS counts
        FROM counted JOIN states USING (state) GROUP BY tile
    ), drawn AS (
        SELECT tile, string_agg(format('<i class="%s" title="%s"></i>', state,
                                       concat_ws('&#10;', nodegroup._html(node) || ': ' || state,
                                                 'free: ' || nodegroup._html(nullif(free::text, '')),
                                                 'owner: ' || nodegroup._html(owner), nodegroup._html(reason))), '' ORDER BY id) AS cells
        FROM (SELECT tile, unnest(ids) AS id FROM tiles) AS members JOIN (SELECT id, name AS node FROM nodegroup.nodes) AS n USING (id)
             JOIN nodegroup.node_status USING (node)
        WHERE (SELECT sum(nodes) FROM sizes) <= 1500 GROUP BY tile
    )
    SELECT format(E'<p class="legend">%s</p>\n<div class="map %s">\n%s\n</div>',
        (SELECT string_agg(format('<span><i class="%s"></i>%s <b>%s</b></span>', state, state,
                                  (SELECT coalesce(sum(nodes), 0) FROM counted t WHERE t.state = s.state)), '' ORDER BY place)
         FROM states s),
        CASE WHEN count(cells) > 0 THEN 'cells' ELSE 'bars' END,
        string_agg(format('<div title="%s"%s><h3><span>%s</span><small>%s/%s</small></h3><p>%s</p></div>',
                          counts, CASE WHEN cells IS NOT NULL AND nodes > 100 THEN ' class="wide"' END,
                          label, idle, nodes, coalesce(cells, bar)), E'\n' ORDER BY tile))
    FROM bars LEFT JOIN drawn USING (tile)
$$;
COMMENT ON FUNCTION nodegroup._report_map(text) IS 'internal: the report''s map of the fleet';

