-- Both views find allocations by the expression of allocations_by_end, which skips history.
-- This part is a function because the planner expects thousands of values of each property, and
-- would compile for seconds.
CREATE FUNCTION nodegroup._held_nodes()
    RETURNS TABLE (node_id bigint, used nodegroup.resources, is_closed boolean, in_maintenance boolean,
                   reason text, reservations bigint[], until timestamptz)
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp SET jit = off AS $$
WITH unfinished AS MATERIALIZED (
    SELECT a.*, a.during @> nodegroup._now() AS is_current
    FROM nodegroup.allocations a
    WHERE coalesce(upper(a.during), 'infinity') > nodegroup._now()
), fences AS (
    SELECT DISTINCT property, value, u.reservation, u.during, u.is_current
    FROM unfinished u JOIN nodegroup.nodes n ON n.id = u.node_id,
         unnest(u.exclusive_groups) AS property,
         jsonb_path_query(n.properties -> property, '$[*]') AS value
    WHERE u.exclusive_groups IS NOT NULL
), claims AS (
    SELECT node_id, reservation, during, is_current, share, exclusive, maintenance FROM unfinished
    UNION ALL
    SELECT n.id, f.reservation, f.during, f.is_current, '', true, false
    FROM (SELECT DISTINCT property FROM fences) AS p CROSS JOIN nodegroup.nodes n
         CROSS JOIN jsonb_path_query(n.properties -> p.property, '$[*]') AS v (value)
         JOIN fences f ON f.property = p.property AND f.value = v.value
), held AS (
    SELECT node_id,
           nodegroup.sum(share) FILTER (WHERE is_current) AS used,
           bool_or(exclusive) FILTER (WHERE is_current) AS is_closed,
           min(reservation) FILTER (WHERE is_current AND maintenance) AS maintenance,
           array_agg(DISTINCT reservation) FILTER (WHERE is_current) AS reservations,
           min(CASE WHEN is_current THEN upper(during) ELSE lower(during) END) AS until
    FROM claims GROUP BY node_id
)
SELECT node_id, used, is_closed, maintenance IS NOT NULL,
       (SELECT r.reason FROM nodegroup.reservations r WHERE r.id = maintenance), reservations, until
FROM held
$$;
COMMENT ON FUNCTION nodegroup._held_nodes() IS 'internal: what holds each node that has an unfinished reservation';

CREATE VIEW nodegroup.node_status WITH (security_invoker) AS
SELECT n.name AS node,
       CASE WHEN NOT n.available THEN 'unavailable'
            WHEN h.in_maintenance THEN 'maintenance'
            WHEN h.is_closed THEN 'exclusive'
            WHEN h.used IS NOT NULL THEN 'shared'
            ELSE 'idle' END AS state,
       CASE WHEN NOT n.available OR h.is_closed THEN ''
            WHEN h.used IS NULL THEN n.capacity
            WHEN nodegroup.fits(h.used, n.capacity) THEN n.capacity OPERATOR(nodegroup.-) h.used
            ELSE (SELECT coalesce(jsonb_object_agg(key, value), '{}')::nodegroup.resources
                  FROM jsonb_each((n.capacity OPERATOR(nodegroup.-) h.used)::jsonb)
                  WHERE value > '0') END AS free,
       h.reservations,
       date_trunc('second', h.until) AS until,
       CASE WHEN n.available AND h.in_maintenance THEN h.reason ELSE n.reason END AS reason
FROM nodegroup.nodes n LEFT JOIN nodegroup._held_nodes() h ON h.node_id = n.id
ORDER BY n.id;
COMMENT ON VIEW nodegroup.node_status IS 'what each node is doing now';
COMMENT ON COLUMN nodegroup.node_status.state IS 'idle, shared, exclusive, maintenance or unavailable';
COMMENT ON COLUMN nodegroup.node_status.reservations IS 'those that hold the node, or a group that it is in, now';
COMMENT ON COLUMN nodegroup.node_status.until IS 'when one next begins or ends there, to the second';

CREATE VIEW nodegroup.reservation_status WITH (security_invoker) AS
WITH unfinished AS (
    SELECT a.reservation,
           bool_or(a.during @> nodegroup._now()) AS is_current,
           min(lower(a.during)) AS starts,
           count(DISTINCT n.id)::integer AS nodes,
           nodegroup.hostlist_agg(n.name) AS hosts
    FROM nodegroup.allocations a JOIN nodegroup.nodes n ON n.id = a.node_id
    WHERE coalesce(upper(a.during), 'infinity') > nodegroup._now()
    GROUP BY a.reservation
)
SELECT r.id, coalesce(r.name, r.reason) AS name, r.owner,
       CASE WHEN r.kind = 'maintenance' THEN 'maintenance'
            WHEN u.is_current THEN 'active'
            ELSE 'planned' END AS state,
       date_trunc('second', u.starts) AS starts,
       date_trunc('second', upper(r.during)) AS ends,
       u.nodes,
       CASE WHEN length(u.hosts) > 24 THEN left(u.hosts, 21) || '...' ELSE u.hosts END AS hosts
FROM unfinished u,
     -- OFFSET keeps this a look-up by id.
     LATERAL (SELECT id, name, reason, owner, kind, during FROM nodegroup.reservations
              WHERE id = u.reservation OFFSET 0) AS r
ORDER BY u.starts, r.id;
COMMENT ON VIEW nodegroup.reservation_status IS 'the reservations that have not finished';
COMMENT ON COLUMN nodegroup.reservation_status.name IS 'for maintenance, its reason';
COMMENT ON COLUMN nodegroup.reservation_status.state IS 'active, planned or maintenance';
COMMENT ON COLUMN nodegroup.reservation_status.starts IS 'of the current or next occurrence, to the second';
COMMENT ON COLUMN nodegroup.reservation_status.ends IS 'of the last occurrence, to the second; NULL for never';
COMMENT ON COLUMN nodegroup.reservation_status.hosts IS 'a hostlist, cut to 24 characters';

