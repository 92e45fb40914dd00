CREATE FUNCTION nodegroup._find_conflicts()
    RETURNS TABLE (reservation bigint, node text, during tstzrange, cause text, blocked_by bigint)
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 100 AS 'MODULE_PATHNAME', 'nodegroup_find_conflicts';
COMMENT ON FUNCTION nodegroup._find_conflicts() IS 'internal: the broken stretches of bookings, which may overlap';

CREATE VIEW nodegroup.conflicts WITH (security_invoker) AS
SELECT c.reservation, c.node COLLATE "C" AS node, unnest(range_agg(c.during)) AS during, c.cause, blocker.id AS blocked_by
FROM nodegroup._find_conflicts() c
     -- This leaves out one that row security hides. OFFSET keeps it a look-up by id.
     LEFT JOIN LATERAL (SELECT id FROM nodegroup.reservations WHERE id = c.blocked_by OFFSET 0) AS blocker ON true
GROUP BY c.reservation, c.node, c.cause, blocker.id;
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
