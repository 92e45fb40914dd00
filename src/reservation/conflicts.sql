CREATE FUNCTION nodegroup._find_conflicts(reservation bigint, node_id bigint)
    RETURNS TABLE (node text, during tstzrange, cause text, blocked_by bigint)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 1 AS 'MODULE_PATHNAME', 'nodegroup_find_conflicts';
COMMENT ON FUNCTION nodegroup._find_conflicts(bigint, bigint) IS 'internal: the broken stretches of a booking on a node, which may overlap';

-- As a subquery, it would be charged to every allocation, and the server would compile the plan.
CREATE FUNCTION nodegroup._if_visible(reservation bigint) RETURNS bigint
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_if_visible';
COMMENT ON FUNCTION nodegroup._if_visible(bigint) IS 'internal: the id of a reservation, unless row security hides it';

CREATE VIEW nodegroup.conflicts WITH (security_invoker) AS
SELECT a.reservation, a.node, unnest(range_agg(c.during)) AS during, c.cause, nodegroup._if_visible(c.blocked_by) AS blocked_by
FROM (SELECT DISTINCT reservation, node_id, node FROM ONLY nodegroup.allocations
      WHERE coalesce(upper(during), 'infinity') > nodegroup._now() ORDER BY reservation) AS a
     JOIN nodegroup._find_conflicts(a.reservation, a.node_id) c ON c.node COLLATE "C" = a.node
GROUP BY a.reservation, a.node, c.cause, nodegroup._if_visible(c.blocked_by);
COMMENT ON VIEW nodegroup.conflicts IS
    'the unfinished stretches of bookings that maintenance or an inventory change has broken';
COMMENT ON COLUMN nodegroup.conflicts.during IS 'the broken stretch, from now on';
COMMENT ON COLUMN nodegroup.conflicts.cause IS
    'maintenance, unavailable, removed, capacity, devices, exclusive, group, limit, pool, or the request key that is no longer met';
COMMENT ON COLUMN nodegroup.conflicts.blocked_by IS 'the reservation or maintenance in the way, if there is one and it is visible';

CREATE FUNCTION nodegroup.repair(reservation bigint) RETURNS SETOF nodegroup.placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_repair';
COMMENT ON FUNCTION nodegroup.repair(bigint) IS
    'replaces the nodes that a reservation has lost and returns its placement, or raises';
