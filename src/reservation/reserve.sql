CREATE FUNCTION nodegroup.reserve(request jsonb, name text DEFAULT NULL, owner text DEFAULT NULL)
    RETURNS SETOF nodegroup.booked_placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_reserve';
COMMENT ON FUNCTION nodegroup.reserve(jsonb, text, text) IS
    'picks and books at once, and raises if it cannot';

CREATE FUNCTION nodegroup.reserve(request text, name text DEFAULT NULL, owner text DEFAULT NULL)
    RETURNS SETOF nodegroup.booked_placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_reserve_text';
COMMENT ON FUNCTION nodegroup.reserve(text, text, text) IS
    'picks and books at once, and raises if it cannot';

CREATE FUNCTION nodegroup.try_reserve(request jsonb, name text DEFAULT NULL, owner text DEFAULT NULL)
    RETURNS SETOF nodegroup.booked_placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_try_reserve';
COMMENT ON FUNCTION nodegroup.try_reserve(jsonb, text, text) IS
    'picks and books at once, and returns no rows if it cannot';

CREATE FUNCTION nodegroup.try_reserve(request text, name text DEFAULT NULL, owner text DEFAULT NULL)
    RETURNS SETOF nodegroup.booked_placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_try_reserve_text';
COMMENT ON FUNCTION nodegroup.try_reserve(text, text, text) IS
    'picks and books at once, and returns no rows if it cannot';

CREATE FUNCTION nodegroup.release(reservation bigint, during tstzrange DEFAULT NULL) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_release';
COMMENT ON FUNCTION nodegroup.release(bigint, tstzrange) IS
    'gives back what is left of a reservation, or a stretch of it';

CREATE FUNCTION nodegroup.extend(reservation bigint, until timestamptz) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_extend';
COMMENT ON FUNCTION nodegroup.extend(bigint, timestamptz) IS
    'moves the end of a reservation, or the until of a recurring one';

CREATE FUNCTION nodegroup.maintenance(nodes text, during tstzrange, reason text DEFAULT NULL)
    RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    begins timestamptz := greatest(lower(during), nodegroup._now());
    ends timestamptz := nullif(upper(during), 'infinity');
    ids bigint[];
    made bigint;
BEGIN
    IF nodes IS NULL OR during IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'nodes and during must not be null';
    END IF;
    IF isempty(during) OR ends <= begins OR NOT isfinite(begins) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('maintenance window %s is empty or lies in the past', during);
    END IF;
    ids := nodegroup._lock_hosts(nodes);
    IF cardinality(ids) = 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the hostlist names no node';
    END IF;

    INSERT INTO nodegroup.reservations (kind, during, reason)
    VALUES ('maintenance', tstzrange(begins, ends), reason) RETURNING id INTO made;
    INSERT INTO nodegroup.allocations (reservation, node, node_id, during, maintenance)
    SELECT made, n.name, n.id, tstzrange(begins, ends), true FROM nodegroup.nodes n WHERE n.id = ANY (ids);
    RETURN made;
END
$$;
COMMENT ON FUNCTION nodegroup.maintenance(text, tstzrange, text) IS
    'closes the nodes of a hostlist for a time, even over other reservations';

