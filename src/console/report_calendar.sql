-- The calendar has 240 columns.
CREATE FUNCTION nodegroup._report_entries(shown tstzrange)
    RETURNS TABLE (node_id bigint, reservation bigint, state text, starts timestamptz, ends timestamptz,
                   first_column integer, end_column integer)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_report_entries';
COMMENT ON FUNCTION nodegroup._report_entries(tstzrange) IS 'internal: the entries of the report''s calendar';

-- The states in the order in which one hides the next.
CREATE FUNCTION nodegroup._report_states() RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '{unavailable,maintenance,exclusive,shared,cleaning}'::text[];
COMMENT ON FUNCTION nodegroup._report_states() IS 'internal: the states that the report''s calendar draws';

-- A job's reservation has no name, but its labels tell the job.
CREATE FUNCTION nodegroup._report_label(reservation bigint, name text, labels jsonb, in_conflict boolean) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN in_conflict THEN '&#9888; ' ELSE '' END
       || nodegroup._html(coalesce(name, (labels ->> 'job') || ' (' || (labels ->> 'dag') || ')', '#' || reservation::text));
COMMENT ON FUNCTION nodegroup._report_label(bigint, text, jsonb, boolean) IS 'internal: what the report calls a reservation, as HTML';

-- A node's row has a bar for each stretch of columns with the same entries.
CREATE FUNCTION nodegroup._report_node_rows(group_by text, shown tstzrange) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH entries AS MATERIALIZED (
        SELECT node_id, first_column, end_column, layer, label, row_number() OVER (ORDER BY layer, starts, reservation) AS number,
               concat_ws('&#10;', concat_ws(', ', label, nodegroup._html(r.owner), state, 'conflicts: ' || nodegroup._html(causes)),
                         to_char(starts, 'Dy FMDD Mon HH24:MI') || coalesce(to_char(ends, '" to "Dy FMDD Mon HH24:MI'), ' on'),
                         nodegroup._html(nodegroup._labels(r.request, r.choice)::text)) AS title
        FROM nodegroup._report_entries(shown) LEFT JOIN nodegroup.reservations r ON r.id = reservation
             LEFT JOIN (SELECT reservation, string_agg(DISTINCT cause, ', ' ORDER BY cause) AS causes
                        FROM nodegroup.conflicts GROUP BY reservation) AS c USING (reservation),
             array_position(nodegroup._report_states(), state) AS layer,
             nodegroup._report_label(reservation, coalesce(r.name, r.reason), nodegroup._labels(r.request, r.choice), causes IS NOT NULL) AS label
    ), stretches AS (
        SELECT node_id, numbers, unnest(range_agg(int4range(x, x + 1))) AS columns
        FROM (SELECT node_id, x, array_agg(number ORDER BY number) AS numbers
              FROM entries, generate_series(first_column, end_column - 1) AS x GROUP BY node_id, x) AS cells
        GROUP BY node_id, numbers
    ), bars AS (
        SELECT s.node_id, s.columns,
               format('<i class="%s" style="left:%s%%;width:%s%%" title="%s">%s</i>', (nodegroup._report_states())[min(layer)],
                      round(lower(s.columns) / 2.4, 2), round((upper(s.columns) - lower(s.columns)) / 2.4, 2),
                      string_agg(title, '&#10;&#10;' ORDER BY number) || more,
                      CASE WHEN upper(s.columns) - lower(s.columns) >= 7 THEN string_agg(label, ', ' ORDER BY number) || more END) AS bar
        FROM stretches s, unnest(numbers[:3]) AS listed (number) JOIN entries USING (number),
             coalesce(' and ' || nullif(greatest(cardinality(numbers) - 3, 0), 0) || ' more', '') AS more
        GROUP BY s.node_id, s.columns, more
    )
    SELECT string_agg(format('<div class="row"><span title="%1$s"><b>%1$s</b> %2$s</span><p%3$s>%4$s</p><small>%5$s</small></div>',
                             nodegroup._html(name), nodegroup._html(value), CASE WHEN NOT available THEN ' class="unavailable"' END,
                             drawn, CASE WHEN NOT available THEN 'unavailable' END), E'\n' ORDER BY place, id)
    FROM (SELECT unnest(ids) AS id, value, place FROM nodegroup._report_groups(group_by)) AS members
         JOIN (SELECT id, name, available FROM nodegroup.nodes) AS n USING (id)
         LEFT JOIN (SELECT node_id AS id, string_agg(bar, '' ORDER BY columns) AS drawn FROM bars GROUP BY node_id) AS b USING (id)
$$;
COMMENT ON FUNCTION nodegroup._report_node_rows(text, tstzrange) IS 'internal: the report''s calendar, with a row for each node';

-- A group's row stacks the shares of its nodes that are in each state. Each layer is drawn as high
-- as it and those that hide it are together, and they are drawn over it. Where there are more than
-- 40 groups, neighbours share a row. So do neighbouring nodes, where there is only one group.
CREATE FUNCTION nodegroup._report_group_rows(group_by text, shown tstzrange) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
    SET jit = off SET enable_nestloop = off AS $$
    WITH grouped AS (
        SELECT * FROM nodegroup._report_groups(group_by)
    ), units AS (
        SELECT value AS label, place, cardinality(ids) AS nodes, available_ids FROM grouped WHERE (SELECT count(*) FROM grouped) > 1
        UNION ALL
        SELECT name, row_number() OVER (ORDER BY id), 1, CASE WHEN available THEN ARRAY[id] ELSE '{}' END
        FROM nodegroup.nodes WHERE (SELECT count(*) FROM grouped) = 1
    ), banded AS (
        SELECT *, (place - 1) / (SELECT (max(place) + 39) / 40 FROM units) AS band FROM units
    ), bands AS (
        SELECT band, sum(nodes) AS nodes, sum(nodes - cardinality(available_ids)) AS unavailable, min(place) < max(place) AS has_several,
               coalesce(nodegroup._html((array_agg(label ORDER BY place))[1]), 'none') AS first,
               coalesce(nodegroup._html((array_agg(label ORDER BY place DESC))[1]), 'none') AS last
        FROM banded GROUP BY band
    ), changes AS (
        SELECT band, array_position(nodegroup._report_states(), state) AS own_layer, x, change
        FROM (SELECT array_agg(id), array_agg(band) FROM banded, unnest(available_ids) AS id) AS a (ids, bands),
             nodegroup._report_changes(shown, ids, bands)
        UNION ALL
        SELECT band, 1, x, sign * unavailable FROM bands, (VALUES (0, 1), (240, -1)) AS edges (x, sign) WHERE unavailable > 0
    ), heights AS (
        -- The division rounds up, so one node among thousands still shows.
        SELECT band, layer, x, 20 - (20 * sum(sum(change)::integer) OVER (PARTITION BY band, layer ORDER BY x) + nodes - 1) / nodes AS y
        FROM changes JOIN bands USING (band), generate_series(own_layer, (SELECT max(own_layer) FROM changes)) AS layer
        GROUP BY band, nodes, layer, x
    ), outlines AS (
        SELECT band, layer, string_agg(format('H%sV%s', x, y), '' ORDER BY x) AS outline
        FROM (SELECT *, lag(y) OVER (PARTITION BY band, layer ORDER BY x) AS previous FROM heights) AS h
        WHERE y IS DISTINCT FROM previous GROUP BY band, layer
    ), drawn AS (
        SELECT band, string_agg(format('<path class="%s" d="M0 20%sz"/>', (nodegroup._report_states())[layer], outline), '' ORDER BY layer DESC) AS paths
        FROM (SELECT band, min(layer) AS layer, outline FROM outlines GROUP BY band, outline) AS distinct_outlines GROUP BY band
    )
    SELECT string_agg(format('<div class="row"><span title="%1$s"><b>%1$s</b></span>'
                             '<svg viewBox="0 0 240 20" preserveAspectRatio="none">%2$s</svg><small>%3$s</small></div>',
                             first || CASE WHEN has_several THEN ' &ndash; ' || last ELSE '' END, paths,
                             nodes || CASE nodes WHEN 1 THEN ' node' ELSE ' nodes' END), E'\n' ORDER BY band)
    FROM bands LEFT JOIN drawn USING (band)
$$;
COMMENT ON FUNCTION nodegroup._report_group_rows(text, tstzrange) IS 'internal: the report''s calendar, with a row for each group or few';
