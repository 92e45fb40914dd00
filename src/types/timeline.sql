CREATE FUNCTION nodegroup.timeline(during tstzrange, amount nodegroup.resources)
RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_of_interval' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.timeline(tstzrange, nodegroup.resources) IS
    'the amount throughout the range, and zero outside';

CREATE FUNCTION nodegroup.add_interval(
    t nodegroup.timeline, during tstzrange, amount nodegroup.resources
) RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_add_interval' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.add_interval(nodegroup.timeline, tstzrange, nodegroup.resources) IS
    't with the amount added throughout the range';

CREATE FUNCTION nodegroup.remove_interval(
    t nodegroup.timeline, during tstzrange, amount nodegroup.resources
) RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_remove_interval' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.remove_interval(nodegroup.timeline, tstzrange, nodegroup.resources) IS
    't less the amount throughout the range; it may go below zero';

CREATE FUNCTION nodegroup.capacity_at(t nodegroup.timeline, instant timestamptz)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_timeline_at' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.capacity_at(nodegroup.timeline, timestamptz) IS
    'the amount at an instant';

CREATE FUNCTION nodegroup.earliest_start(t nodegroup.timeline) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'ng_timeline_earliest_start' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.earliest_start(nodegroup.timeline) IS
    'when t is first not zero; NULL if it is empty or has no start';

CREATE FUNCTION nodegroup.latest_end(t nodegroup.timeline) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'ng_timeline_latest_end' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.latest_end(nodegroup.timeline) IS
    'from when t stays zero; NULL if it is empty or has no end';

CREATE FUNCTION nodegroup.is_empty(t nodegroup.timeline) RETURNS boolean
AS 'MODULE_PATHNAME', 'ng_timeline_is_empty' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.is_empty(nodegroup.timeline) IS 'whether t is zero at all times';

CREATE FUNCTION nodegroup.steps(
    t nodegroup.timeline, gaps boolean DEFAULT false, during tstzrange DEFAULT NULL
) RETURNS TABLE (during tstzrange, amount nodegroup.resources)
AS 'MODULE_PATHNAME', 'ng_timeline_steps' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.steps(nodegroup.timeline, boolean, tstzrange) IS
    'the maximal runs, in order; with gaps, also the zero ones between them or throughout during';

CREATE FUNCTION nodegroup.combine(
    a nodegroup.timeline, b nodegroup.timeline, operator text, during tstzrange DEFAULT NULL
) RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.combine(nodegroup.timeline, nodegroup.timeline, text, tstzrange) IS
    'add, subtract, subtract_nonnegative, min or max, term by term; zero outside during';

CREATE FUNCTION nodegroup.timeline_add(a nodegroup.timeline, b nodegroup.timeline)
RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_add' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.timeline_add(nodegroup.timeline, nodegroup.timeline) IS
    'a + b, term by term';

CREATE OPERATOR nodegroup.+ (
    LEFTARG = nodegroup.timeline, RIGHTARG = nodegroup.timeline,
    FUNCTION = nodegroup.timeline_add, COMMUTATOR = OPERATOR(nodegroup.+)
);
COMMENT ON OPERATOR nodegroup.+ (nodegroup.timeline, nodegroup.timeline) IS 'the sum';

CREATE FUNCTION nodegroup.timeline_subtract(a nodegroup.timeline, b nodegroup.timeline)
RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_subtract' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.timeline_subtract(nodegroup.timeline, nodegroup.timeline) IS
    'a - b, term by term';

CREATE OPERATOR nodegroup.- (
    LEFTARG = nodegroup.timeline, RIGHTARG = nodegroup.timeline,
    FUNCTION = nodegroup.timeline_subtract
);
COMMENT ON OPERATOR nodegroup.- (nodegroup.timeline, nodegroup.timeline) IS 'the difference';

CREATE FUNCTION nodegroup.slice(t nodegroup.timeline, during tstzrange) RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_slice' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.slice(nodegroup.timeline, tstzrange) IS
    't within the range, and zero outside';

CREATE FUNCTION nodegroup.shift(t nodegroup.timeline, delta interval) RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_shift' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.shift(nodegroup.timeline, interval) IS
    't moved later by delta, a day being 24 hours';

CREATE FUNCTION nodegroup.min_capacity(t nodegroup.timeline, during tstzrange)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_timeline_min' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.min_capacity(nodegroup.timeline, tstzrange) IS
    'the least amount of each term within the range; NULL if the range is empty';

CREATE FUNCTION nodegroup.max_capacity(t nodegroup.timeline, during tstzrange)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_timeline_max' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.max_capacity(nodegroup.timeline, tstzrange) IS
    'the greatest amount of each term within the range; NULL if the range is empty';

CREATE FUNCTION nodegroup.max_periodic_capacity(
    t nodegroup.timeline, first timestamptz, step interval
) RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_timeline_sampled_max' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.max_periodic_capacity(nodegroup.timeline, timestamptz, interval) IS
    'the greatest amount of each term at first, first + step, and so on';

CREATE FUNCTION nodegroup.first_fit(
    t nodegroup.timeline, need nodegroup.resources, duration interval, not_before timestamptz
) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'ng_timeline_first_fit' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.first_fit(
    nodegroup.timeline, nodegroup.resources, interval, timestamptz
) IS 'the earliest start from which need fits in t for the duration; NULL if there is none';

CREATE FUNCTION nodegroup._timeline_agg_step(
    state internal, during tstzrange, amount nodegroup.resources
) RETURNS internal
AS 'MODULE_PATHNAME', 'ng_timeline_agg_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_agg_step(internal, tstzrange, nodegroup.resources) IS
    'adds a row to timeline_agg';

CREATE FUNCTION nodegroup._timeline_sum_step(state internal, t nodegroup.timeline) RETURNS internal
AS 'MODULE_PATHNAME', 'ng_timeline_sum_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_sum_step(internal, nodegroup.timeline) IS
    'adds a row to sum(timeline)';

CREATE FUNCTION nodegroup._timeline_sum_combine(state internal, other internal) RETURNS internal
AS 'MODULE_PATHNAME', 'ng_timeline_sum_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_sum_combine(internal, internal) IS
    'adds a partial sum of timelines to another';

CREATE FUNCTION nodegroup._timeline_sum_serialize(state internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'ng_timeline_sum_serialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_sum_serialize(internal) IS
    'packs a partial sum of timelines';

CREATE FUNCTION nodegroup._timeline_sum_deserialize(packed bytea, unused internal) RETURNS internal
AS 'MODULE_PATHNAME', 'ng_timeline_sum_deserialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_sum_deserialize(bytea, internal) IS
    'unpacks a partial sum of timelines';

CREATE FUNCTION nodegroup._timeline_sum_final(state internal) RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_sum_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_sum_final(internal) IS 'finishes a sum of timelines';

CREATE AGGREGATE nodegroup.timeline_agg(during tstzrange, amount nodegroup.resources) (
    STYPE = internal, SSPACE = 4096, PARALLEL = SAFE,
    SFUNC = nodegroup._timeline_agg_step, FINALFUNC = nodegroup._timeline_sum_final,
    COMBINEFUNC = nodegroup._timeline_sum_combine,
    SERIALFUNC = nodegroup._timeline_sum_serialize,
    DESERIALFUNC = nodegroup._timeline_sum_deserialize
);
COMMENT ON AGGREGATE nodegroup.timeline_agg(tstzrange, nodegroup.resources) IS
    'the sum of the amounts, each throughout its range';

CREATE AGGREGATE nodegroup.sum(t nodegroup.timeline) (
    STYPE = internal, SSPACE = 4096, PARALLEL = SAFE,
    SFUNC = nodegroup._timeline_sum_step, FINALFUNC = nodegroup._timeline_sum_final,
    COMBINEFUNC = nodegroup._timeline_sum_combine,
    SERIALFUNC = nodegroup._timeline_sum_serialize,
    DESERIALFUNC = nodegroup._timeline_sum_deserialize
);
COMMENT ON AGGREGATE nodegroup.sum(nodegroup.timeline) IS 'the sum, term by term';
