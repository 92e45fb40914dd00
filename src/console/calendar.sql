CREATE FUNCTION nodegroup._claimed_times(during tstzrange, filter text)
    RETURNS TABLE (node_id bigint, node text, starts timestamptz, ends timestamptz, state text, reservation bigint,
                   past_owner text)
    LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_claimed_times';
COMMENT ON FUNCTION nodegroup._claimed_times(tstzrange, text) IS 'internal: when each reservation holds each node, and how';

CREATE FUNCTION nodegroup.calendar(during tstzrange, filter text DEFAULT NULL)
    RETURNS TABLE (node text, starts timestamptz, ends timestamptz, state text, reservation bigint, name text, owner text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT c.node, c.starts, c.ends, c.state, c.reservation, coalesce(r.name, r.reason),
           CASE WHEN r.id IS NOT NULL THEN coalesce(c.past_owner, r.owner) END
    FROM nodegroup._claimed_times(calendar.during, filter) c LEFT JOIN nodegroup.reservations r ON r.id = c.reservation
    ORDER BY c.node_id, c.starts, c.reservation;
END;
COMMENT ON FUNCTION nodegroup.calendar(tstzrange, text) IS 'what is on each node within a time';
