CREATE FUNCTION nodegroup.reserve(request jsonb, name text DEFAULT NULL, owner text DEFAULT NULL)
    RETURNS SETOF nodegroup.booked_placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_reserve';
COMMENT ON FUNCTION nodegroup.reserve(jsonb, text, text) IS
    'picks and books at once, and raises if it cannot';

CREATE FUNCTION nodegroup.reserve(request_text text, name text DEFAULT NULL, owner text DEFAULT NULL)
    RETURNS SETOF nodegroup.booked_placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_reserve_text';
COMMENT ON FUNCTION nodegroup.reserve(text, text, text) IS
    'picks and books at once, and raises if it cannot';

CREATE FUNCTION nodegroup.try_reserve(request jsonb, name text DEFAULT NULL, owner text DEFAULT NULL)
    RETURNS SETOF nodegroup.booked_placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_try_reserve';
COMMENT ON FUNCTION nodegroup.try_reserve(jsonb, text, text) IS
    'picks and books at once, and returns no rows if it cannot';

CREATE FUNCTION nodegroup.try_reserve(request_text text, name text DEFAULT NULL, owner text DEFAULT NULL)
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
