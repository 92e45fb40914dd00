CREATE FUNCTION nodegroup.hostlist(hosts text) RETURNS SETOF text
AS 'MODULE_PATHNAME', 'ng_hostlist' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 100;
COMMENT ON FUNCTION nodegroup.hostlist(text) IS
    'the names in a hostlist such as n[01-16],gpu[1-2]-ib, in written order';

CREATE FUNCTION nodegroup._hostlist_agg_step(state internal, name text) RETURNS internal
AS 'MODULE_PATHNAME', 'ng_hostlist_agg_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._hostlist_agg_step(internal, text) IS 'adds a row to hostlist_agg';

CREATE FUNCTION nodegroup._hostlist_agg_final(state internal) RETURNS text
AS 'MODULE_PATHNAME', 'ng_hostlist_agg_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._hostlist_agg_final(internal) IS 'finishes hostlist_agg';

CREATE AGGREGATE nodegroup.hostlist_agg(name text) (
    STYPE = internal, PARALLEL = SAFE,
    SFUNC = nodegroup._hostlist_agg_step,
    FINALFUNC = nodegroup._hostlist_agg_final
);
COMMENT ON AGGREGATE nodegroup.hostlist_agg(text) IS
    'folds names into a hostlist, sorted and distinct';
