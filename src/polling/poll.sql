CREATE FUNCTION nodegroup.poll_events(consumer text, max_events integer DEFAULT NULL)
    RETURNS TABLE (id bigint, at timestamptz, actor text, action text, reservation bigint, owner text,
                   nodes text[], during tstzrange, labels jsonb, detail jsonb)
    LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'nodegroup_poll_events';
COMMENT ON FUNCTION nodegroup.poll_events(text, integer) IS
    'returns the events that are new to a consumer, with the starts and ends that the clock has brought';

-- Where one allocation continues another, the node neither ends nor starts.
CREATE FUNCTION nodegroup.next_event() RETURNS timestamptz
    LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    present constant timestamptz := nodegroup._now();
    next_end timestamptz;
    next_start timestamptz;
BEGIN
    SELECT upper(a.during) INTO next_end FROM nodegroup.allocations a
    WHERE coalesce(upper(a.during), 'infinity') > present AND coalesce(upper(a.during), 'infinity') < 'infinity'
      AND nodegroup._is_boundary(a.reservation, a.node_id, upper(a.during))
    ORDER BY coalesce(upper(a.during), 'infinity') LIMIT 1;

    SELECT starts INTO next_start FROM (
        SELECT a.reservation, a.node_id, lower(a.during) AS starts FROM nodegroup.allocations a
        WHERE lower(a.during) > present AND lower(a.during) < coalesce(next_end, 'infinity')
          AND coalesce(upper(a.during), 'infinity') > present
        ORDER BY starts OFFSET 0
    ) AS coming WHERE nodegroup._is_boundary(reservation, node_id, starts) ORDER BY starts LIMIT 1;
    RETURN least(next_start, next_end);
END
$$;
COMMENT ON FUNCTION nodegroup.next_event() IS 'when the clock brings the next start or end, or NULL if it brings none';

CREATE FUNCTION nodegroup._is_boundary(reservation bigint, node_id bigint, instant timestamptz) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL RESTRICTED
RETURN (SELECT bool_or(a.during @> instant) <> bool_or(a.during @> instant - interval '1 microsecond')
        FROM nodegroup.allocations a WHERE a.reservation = _is_boundary.reservation AND a.node_id = _is_boundary.node_id)
   AND NOT EXISTS (SELECT FROM nodegroup.jobs j WHERE j.reservation = _is_boundary.reservation AND j.state = 'planned');
COMMENT ON FUNCTION nodegroup._is_boundary(bigint, bigint, timestamptz) IS
    'internal: whether a reservation that is no plan takes or leaves a node at an instant';
