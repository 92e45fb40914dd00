CREATE FUNCTION nodegroup._pick_agg_step(
    state internal, node text, group_key anyelement, nodes integer)
RETURNS internal
AS 'MODULE_PATHNAME', 'ng_pick_agg_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._pick_agg_step(internal, text, anyelement, integer) IS
    'adds a row to pick_agg';

CREATE FUNCTION nodegroup._pick_agg_step(
    state internal, node text, group_key anyelement, nodes integer, score float8)
RETURNS internal
AS 'MODULE_PATHNAME', 'ng_pick_agg_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._pick_agg_step(internal, text, anyelement, integer, float8) IS
    'adds a row with a score to pick_agg';

CREATE FUNCTION nodegroup._pick_agg_combine(state internal, other internal) RETURNS internal
AS 'MODULE_PATHNAME', 'ng_pick_agg_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._pick_agg_combine(internal, internal) IS
    'joins two states of pick_agg';

CREATE FUNCTION nodegroup._pick_agg_serialize(state internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'ng_pick_agg_serialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._pick_agg_serialize(internal) IS 'packs a state of pick_agg';

CREATE FUNCTION nodegroup._pick_agg_deserialize(packed bytea, unused internal) RETURNS internal
AS 'MODULE_PATHNAME', 'ng_pick_agg_deserialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._pick_agg_deserialize(bytea, internal) IS
    'unpacks a state of pick_agg';

-- Stable, since ties go by a key's text, which settings such as DateStyle may change.
CREATE FUNCTION nodegroup._pick_agg_final(state internal) RETURNS text[]
AS 'MODULE_PATHNAME', 'ng_pick_agg_final' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._pick_agg_final(internal) IS 'makes the choice of pick_agg';

CREATE AGGREGATE nodegroup.pick_agg(node text, group_key anyelement, nodes integer) (
    STYPE = internal, PARALLEL = SAFE,
    SFUNC = nodegroup._pick_agg_step,
    COMBINEFUNC = nodegroup._pick_agg_combine,
    SERIALFUNC = nodegroup._pick_agg_serialize,
    DESERIALFUNC = nodegroup._pick_agg_deserialize,
    FINALFUNC = nodegroup._pick_agg_final
);
COMMENT ON AGGREGATE nodegroup.pick_agg(text, anyelement, integer) IS
    'so many nodes from the smallest group that has enough; NULL if none has';

CREATE AGGREGATE nodegroup.pick_agg(node text, group_key anyelement, nodes integer, score float8) (
    STYPE = internal, PARALLEL = SAFE,
    SFUNC = nodegroup._pick_agg_step,
    COMBINEFUNC = nodegroup._pick_agg_combine,
    SERIALFUNC = nodegroup._pick_agg_serialize,
    DESERIALFUNC = nodegroup._pick_agg_deserialize,
    FINALFUNC = nodegroup._pick_agg_final
);
COMMENT ON AGGREGATE nodegroup.pick_agg(text, anyelement, integer, float8) IS
    'so many nodes of one group, with the lowest sum of scores; NULL if no group has enough';
