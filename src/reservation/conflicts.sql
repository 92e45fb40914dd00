CREATE FUNCTION nodegroup._match_rules(request jsonb, choice integer)
    RETURNS TABLE (part integer, property text, allowed jsonb)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 1
    AS 'MODULE_PATHNAME', 'nodegroup_match_rules';
COMMENT ON FUNCTION nodegroup._match_rules(jsonb, integer) IS
    'the property values that a request allows in each part of its placement';

-- Times are gathered into one multirange per node or group before they meet the bookings, so that
-- no join pairs bookings with bookings. Statistics soon take all bookings for finished, and nested
-- loops chosen on that belief would be quadratic. NULL stands for all nodes.
CREATE FUNCTION nodegroup._conflicts(node_ids bigint[])
    RETURNS TABLE (reservation bigint, node text, during tstzrange, cause text)
    LANGUAGE plpgsql STABLE PARALLEL RESTRICTED ROWS 100
    SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off
    SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
BEGIN RETURN QUERY
WITH unfinished AS NOT MATERIALIZED (
    SELECT * FROM nodegroup.allocations
    WHERE coalesce(upper(during), 'infinity') > nodegroup._now()
), booked AS NOT MATERIALIZED (
    SELECT * FROM unfinished WHERE NOT maintenance AND (node_ids IS NULL OR node_id = ANY (node_ids))
), present AS NOT MATERIALIZED (
    SELECT * FROM nodegroup.nodes WHERE node_ids IS NULL OR id = ANY (node_ids)
), closed AS (
    SELECT node_id, range_agg(during) AS times FROM unfinished
    WHERE maintenance AND (node_ids IS NULL OR node_id = ANY (node_ids)) GROUP BY node_id
), overbooked AS (
    SELECT n.id AS node_id, term, range_agg(s.during) AS times
    FROM (SELECT node_id, nodegroup.timeline_agg(during, share) AS used FROM booked GROUP BY node_id) u
    JOIN present n ON n.id = u.node_id
    CROSS JOIN nodegroup.steps(u.used) s
    CROSS JOIN jsonb_object_keys(s.amount::jsonb) term
    WHERE NOT nodegroup.fits(nodegroup.max_capacity(u.used, '(,)'), n.capacity)
      AND nodegroup.amount(s.amount, term) > nodegroup.amount(n.capacity, term)
    GROUP BY n.id, term
), rules AS MATERIALIZED (
    SELECT r.id AS reservation, m.*
    FROM nodegroup.reservations r
    CROSS JOIN nodegroup._match_rules(r.request, r.choice) m
    WHERE r.id = ANY (ARRAY(SELECT DISTINCT reservation FROM booked))
      AND r.request::text COLLATE "C" ILIKE '%"match"%' -- spares most requests the parser
), holds AS (
    SELECT b.reservation, property, value, range_agg(b.during) AS times
    FROM unfinished b
    JOIN nodegroup.nodes n ON n.id = b.node_id
    CROSS JOIN unnest(b.exclusive_groups) property
    CROSS JOIN jsonb_path_query(n.properties -> property, 'lax $[*]') value
    WHERE b.exclusive_groups IS NOT NULL
    GROUP BY b.reservation, property, value
), held AS (
    SELECT g.property, g.value, range_agg(s.during) AS once,
           coalesce(range_agg(s.during) FILTER (WHERE nodegroup.amount(s.amount, 'holders') > 1),
                    '{}') AS twice
    FROM (SELECT property, value, nodegroup.timeline_agg(stretch, 'holders=1') AS holders
          FROM holds, unnest(times) stretch GROUP BY property, value) g
    CROSS JOIN nodegroup.steps(g.holders) s
    GROUP BY g.property, g.value
), memberships AS MATERIALIZED ( -- or each node might meet each held group before its values do
    SELECT n.id AS node_id, p.property, value
    FROM (SELECT DISTINCT property FROM holds) p
    CROSS JOIN present n
    CROSS JOIN jsonb_path_query(n.properties -> p.property, 'lax $[*]') value
), broken (reservation, node, times, cause) AS (
    SELECT b.reservation, b.node, multirange(b.during) * c.times, 'maintenance'
    FROM booked b JOIN closed c ON c.node_id = b.node_id AND c.times && b.during
    JOIN present n ON n.id = b.node_id
    UNION ALL
    SELECT b.reservation, b.node, multirange(b.during), 'unavailable'
    FROM booked b JOIN present n ON n.id = b.node_id
    WHERE NOT n.available
    UNION ALL
    SELECT b.reservation, b.node, multirange(b.during), 'removed'
    FROM booked b
    WHERE NOT EXISTS (SELECT FROM present n WHERE n.id = b.node_id)
      AND NOT row_security_active('nodegroup.nodes'::regclass) -- it may be merely hidden
    UNION ALL
    SELECT b.reservation, b.node, multirange(b.during) * o.times, 'capacity'
    FROM booked b JOIN overbooked o ON o.node_id = b.node_id AND o.times && b.during
    WHERE nodegroup.amount(b.share, o.term) > 0
    UNION ALL
    SELECT b.reservation, b.node, multirange(b.during), 'group'
    FROM booked b JOIN present n ON n.id = b.node_id
    WHERE CASE WHEN jsonb_typeof(b.group_key) = 'object' AND NOT n.properties @> b.group_key
               THEN EXISTS (SELECT FROM jsonb_each(b.group_key) k
                            WHERE (n.properties -> k.key @> k.value) IS NOT TRUE) END
    UNION ALL
    SELECT b.reservation, b.node, multirange(b.during), 'match'
    FROM booked b
    JOIN rules m ON m.reservation = b.reservation AND m.part = b.part
    JOIN present n ON n.id = b.node_id
    WHERE CASE WHEN m.allowed @> (n.properties -> m.property) THEN false
               ELSE NOT EXISTS (SELECT FROM jsonb_path_query(n.properties -> m.property, 'lax $[*]') value
                                WHERE m.allowed @> value) END
    UNION ALL
    SELECT b.reservation, b.node,
           multirange(b.during) * h.twice
               + (multirange(b.during) * h.once - coalesce(own.times, '{}')), 'exclusive'
    FROM booked b
    JOIN memberships m ON m.node_id = b.node_id
    JOIN held h ON h.property = m.property AND h.value = m.value AND h.once && b.during
    LEFT JOIN holds own
        ON own.reservation = b.reservation AND own.property = m.property AND own.value = m.value
    WHERE h.twice && b.during OR (own.times @> b.during) IS NOT TRUE
)
SELECT reservation, node, during, cause
FROM (SELECT reservation, node, cause,
             range_agg(times) * tstzmultirange(tstzrange(nodegroup._now(), NULL)) AS times
      FROM broken GROUP BY reservation, node, cause) merged
CROSS JOIN unnest(times) during;
END
$$;
COMMENT ON FUNCTION nodegroup._conflicts(bigint[]) IS 'the rows of the view conflicts on some nodes';

-- With a bare NULL, the call would be read as a cast to the array type of this view.
CREATE VIEW nodegroup.conflicts WITH (security_invoker) AS
SELECT reservation, node COLLATE "C" AS node, during, cause FROM nodegroup._conflicts(NULL::bigint[]);
COMMENT ON VIEW nodegroup.conflicts IS
    'the unfinished stretches of bookings that maintenance or an inventory change has broken';
COMMENT ON COLUMN nodegroup.conflicts.during IS 'the broken stretch, from now on';
COMMENT ON COLUMN nodegroup.conflicts.cause IS
    'maintenance, unavailable, removed, capacity, group, match or exclusive';

CREATE FUNCTION nodegroup.repair(reservation bigint) RETURNS SETOF nodegroup.placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_repair';
COMMENT ON FUNCTION nodegroup.repair(bigint) IS
    'replaces the nodes that a reservation has lost and returns its placement, or raises';
