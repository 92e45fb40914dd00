CREATE FUNCTION nodegroup._claimed_node(id bigint)
    RETURNS TABLE (node_id bigint, state text, free nodegroup.resources, reservations bigint[],
                   until timestamptz, maintenance bigint, free_devices jsonb)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 1 AS 'MODULE_PATHNAME', 'nodegroup_claimed_node';
COMMENT ON FUNCTION nodegroup._claimed_node(bigint) IS 'internal: what holds a node, if it has an unfinished claim';

CREATE FUNCTION nodegroup._available_capacity(capacity nodegroup.resources, devices jsonb) RETURNS nodegroup.resources
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN capacity OPERATOR(nodegroup.-) (
    SELECT coalesce(jsonb_object_agg(term, jsonb_array_length(jsonb_path_query_array(list, '$[*] ? (@.available == false)'))), '{}')
    FROM jsonb_each(devices) AS lists (term, list))::nodegroup.resources;
COMMENT ON FUNCTION nodegroup._available_capacity(nodegroup.resources, jsonb) IS
    'internal: a node''s capacity without the devices that are not available';

-- As subqueries, these two would be charged to every node, and the server would compile the plan.
CREATE FUNCTION nodegroup._reason_of(reservation bigint) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_reason_of';
COMMENT ON FUNCTION nodegroup._reason_of(bigint) IS 'internal: the reason for a maintenance';

CREATE FUNCTION nodegroup._owners_of(ids bigint[]) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_owners_of';
COMMENT ON FUNCTION nodegroup._owners_of(bigint[]) IS 'internal: the owners of the bookings among some reservations';

CREATE VIEW nodegroup.node_status WITH (security_invoker) AS
SELECT n.name AS node,
       CASE WHEN n.available THEN coalesce(c.state, 'idle') ELSE 'unavailable' END AS state,
       CASE WHEN NOT n.available THEN '' WHEN c.free IS NOT NULL THEN c.free
            WHEN n.devices IS NULL THEN n.capacity ELSE nodegroup._available_capacity(n.capacity, n.devices) END AS free,
       c.reservations,
       date_trunc('second', c.until) AS until,
       CASE WHEN n.available AND c.maintenance IS NOT NULL THEN nodegroup._reason_of(c.maintenance) ELSE n.reason END AS reason,
       nodegroup._owners_of(c.reservations) AS owner
FROM nodegroup.nodes n LEFT JOIN nodegroup._claimed_node(n.id) c ON true
ORDER BY n.id;
COMMENT ON VIEW nodegroup.node_status IS 'what each node is doing now';
COMMENT ON COLUMN nodegroup.node_status.state IS 'idle, shared, exclusive, cleaning, maintenance or unavailable';
COMMENT ON COLUMN nodegroup.node_status.reservations IS 'those that hold the node, or a group that it is in, now';
COMMENT ON COLUMN nodegroup.node_status.until IS 'when one or its turnaround next begins or ends there, to the second';
COMMENT ON COLUMN nodegroup.node_status.owner IS 'of the bookings that hold it now; several are parted by commas';

CREATE VIEW nodegroup.device_status WITH (security_invoker) AS
SELECT d.node, d.term, d.name AS device,
       CASE WHEN NOT (n.available AND d.available) THEN 'unavailable'
            WHEN c.state = 'maintenance' THEN 'maintenance'
            WHEN room.free = 1 THEN 'idle'
            WHEN h.reservations IS NULL AND c.state <> 'exclusive' THEN 'cleaning'
            WHEN room.free > 0 THEN 'shared' ELSE 'full' END AS state,
       room.free, h.reservations, d.properties
FROM nodegroup.devices d JOIN nodegroup.nodes n ON n.id = d.node_id
     LEFT JOIN nodegroup._claimed_node(d.node_id) c ON true,
     LATERAL (SELECT array_agg(DISTINCT a.reservation) FROM nodegroup.allocations a
              WHERE a.reservation = ANY (c.reservations) AND a.node_id = d.node_id AND a.devices -> d.term ? d.name
                AND (a.during @> nodegroup._now() OR upper(a.during) = (
                     SELECT overruns_at FROM nodegroup.reservations WHERE id = a.reservation AND overruns_at <= nodegroup._now()))) AS h (reservations),
     LATERAL (SELECT CASE WHEN NOT (n.available AND d.available) THEN 0 WHEN c.node_id IS NULL THEN 1
                          ELSE coalesce((c.free_devices -> d.term -> d.name)::numeric, 0) END) AS room (free)
ORDER BY d.node_id, d.term, d.position;
COMMENT ON VIEW nodegroup.device_status IS 'what each device is doing now';
COMMENT ON COLUMN nodegroup.device_status.state IS 'idle, shared, full, cleaning, maintenance or unavailable';
COMMENT ON COLUMN nodegroup.device_status.free IS 'the part of it that could be booked, from 0 to 1';
COMMENT ON COLUMN nodegroup.device_status.reservations IS 'those that have some of it now';

-- It finds the allocations by the expression of allocations_by_end, which skips history.
CREATE VIEW nodegroup.reservation_status WITH (security_invoker) AS
WITH unfinished AS (
    SELECT a.reservation,
           bool_or(a.during @> nodegroup._now()) AS is_current,
           min(lower(a.during)) AS starts,
           nullif(max(coalesce(upper(a.during), 'infinity')), 'infinity') AS ends,
           count(DISTINCT n.id)::integer AS nodes,
           nodegroup.hostlist_agg(n.name) AS hosts
    FROM nodegroup.allocations a JOIN nodegroup.nodes n ON n.id = a.node_id
    WHERE coalesce(upper(a.during), 'infinity') > nodegroup._now()
    GROUP BY a.reservation
    UNION ALL
    -- A group may be under maintenance while it has no node.
    SELECT reservation, NULL, lower(during), upper(during), 0, NULL FROM nodegroup._unfinished_group_maintenance() g
    WHERE NOT EXISTS (SELECT FROM nodegroup.allocations a JOIN nodegroup.nodes n ON n.id = a.node_id
                      WHERE a.reservation = g.reservation AND coalesce(upper(a.during), 'infinity') > nodegroup._now() OFFSET 0)
)
SELECT u.reservation AS id, coalesce(r.name, r.reason) AS name, r.owner,
       CASE WHEN r.kind = 'maintenance' THEN 'maintenance'
            WHEN u.is_current THEN 'active'
            ELSE 'planned' END AS state,
       date_trunc('second', u.starts) AS starts,
       date_trunc('second', u.ends) AS ends,
       u.nodes,
       CASE WHEN length(u.hosts) > 24 THEN left(u.hosts, 21) || '...' ELSE u.hosts END AS hosts,
       nodegroup._labels(r.request, r.choice) AS labels,
       r.preemptible, date_trunc('second', r.preempted_at) AS preempted_at
-- ANY keeps this a look-up by id. A lateral subquery would too, but at a cost that has the plan compiled.
FROM unfinished u JOIN nodegroup.reservations r ON r.id = ANY (ARRAY[u.reservation])
ORDER BY u.starts, u.reservation;
COMMENT ON VIEW nodegroup.reservation_status IS 'the reservations that have not finished';
COMMENT ON COLUMN nodegroup.reservation_status.name IS 'for maintenance, its reason';
COMMENT ON COLUMN nodegroup.reservation_status.state IS 'active, planned or maintenance';
COMMENT ON COLUMN nodegroup.reservation_status.starts IS 'of the current or next occurrence, to the second';
COMMENT ON COLUMN nodegroup.reservation_status.ends IS 'of the last occurrence, to the second; NULL for never';
COMMENT ON COLUMN nodegroup.reservation_status.labels IS 'those of its request';
COMMENT ON COLUMN nodegroup.reservation_status.hosts IS 'a hostlist, cut to 24 characters';
COMMENT ON COLUMN nodegroup.reservation_status.preemptible IS 'its grace; NULL if it cannot be displaced';
COMMENT ON COLUMN nodegroup.reservation_status.preempted_at IS 'the end that it was given when it was displaced, to the second';

