CREATE FUNCTION nodegroup._find_conflicts()
    RETURNS TABLE (reservation bigint, node text, during tstzrange, cause text)
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 100 AS 'MODULE_PATHNAME', 'nodegroup_find_conflicts';
COMMENT ON FUNCTION nodegroup._find_conflicts() IS 'internal: the broken stretches of bookings, which may overlap';

CREATE VIEW nodegroup.conflicts WITH (security_invoker) AS
SELECT reservation, node COLLATE "C" AS node, unnest(range_agg(during)) AS during, cause
FROM nodegroup._find_conflicts() GROUP BY reservation, node, cause;
COMMENT ON VIEW nodegroup.conflicts IS
    'the unfinished stretches of bookings that maintenance or an inventory change has broken';
COMMENT ON COLUMN nodegroup.conflicts.during IS 'the broken stretch, from now on';
COMMENT ON COLUMN nodegroup.conflicts.cause IS
    'maintenance, unavailable, removed, capacity, exclusive, group, or the request key that is no longer met';

CREATE FUNCTION nodegroup.repair(reservation bigint) RETURNS SETOF nodegroup.placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_repair';
COMMENT ON FUNCTION nodegroup.repair(bigint) IS
    'replaces the nodes that a reservation has lost and returns its placement, or raises';
