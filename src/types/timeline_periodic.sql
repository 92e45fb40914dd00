CREATE FUNCTION nodegroup.periodic(t nodegroup.timeline, origin timestamptz, period interval)
RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.periodic(nodegroup.timeline, timestamptz, interval) IS
    't summed onto the cycle that begins at origin, and repeated for ever';

CREATE FUNCTION nodegroup.add_interval(
    p nodegroup.periodic_timeline, during tstzrange, amount nodegroup.resources
) RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic_add_interval' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.add_interval(
    nodegroup.periodic_timeline, tstzrange, nodegroup.resources
) IS 'p with the amount added throughout the range, wrapped round the cycle';

CREATE FUNCTION nodegroup.remove_interval(
    p nodegroup.periodic_timeline, during tstzrange, amount nodegroup.resources
) RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic_remove_interval' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.remove_interval(
    nodegroup.periodic_timeline, tstzrange, nodegroup.resources
) IS 'p less the amount throughout the range, wrapped round the cycle; never below zero';

CREATE FUNCTION nodegroup.capacity_at(p nodegroup.periodic_timeline, instant timestamptz)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_periodic_at' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.capacity_at(nodegroup.periodic_timeline, timestamptz) IS
    'the amount at an instant';

CREATE FUNCTION nodegroup.is_empty(p nodegroup.periodic_timeline) RETURNS boolean
AS 'MODULE_PATHNAME', 'ng_periodic_is_empty' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.is_empty(nodegroup.periodic_timeline) IS
    'whether p is zero at all times';

CREATE FUNCTION nodegroup.slice(p nodegroup.periodic_timeline, during tstzrange)
RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_periodic_slice' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.slice(nodegroup.periodic_timeline, tstzrange) IS
    'the repetitions of p within the range, as a plain timeline';

CREATE FUNCTION nodegroup.shift(p nodegroup.periodic_timeline, delta interval)
RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic_shift' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.shift(nodegroup.periodic_timeline, interval) IS
    'p moved later by delta, a day being 24 hours';

CREATE FUNCTION nodegroup.min_capacity(p nodegroup.periodic_timeline, during tstzrange)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_periodic_min' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.min_capacity(nodegroup.periodic_timeline, tstzrange) IS
    'the least amount of each term within the range; NULL if the range is empty';

CREATE FUNCTION nodegroup.max_capacity(p nodegroup.periodic_timeline, during tstzrange)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_periodic_max' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.max_capacity(nodegroup.periodic_timeline, tstzrange) IS
    'the greatest amount of each term within the range; NULL if the range is empty';

CREATE FUNCTION nodegroup.max_periodic_capacity(
    p nodegroup.periodic_timeline, first timestamptz, step interval
) RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_periodic_sampled_max' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.max_periodic_capacity(
    nodegroup.periodic_timeline, timestamptz, interval
) IS 'the greatest amount of each term at first, first + step, and so on';
