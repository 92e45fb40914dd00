\echo Use "CREATE EXTENSION nodegroup" to load this file. \quit

-- With the schema on the path, a closer overload in it would win over a built-in one.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Whoever owns the schema can drop what is in it, and whoever creates in it can overload our calls.
DO $$
DECLARE
    home constant oid := 'nodegroup'::regnamespace;
    flaw text;
BEGIN
    WITH objects (catalog, id, owner) AS (
        SELECT tableoid, oid, nspowner FROM pg_namespace WHERE oid = home
        UNION ALL SELECT tableoid, oid, proowner FROM pg_proc WHERE pronamespace = home
        UNION ALL SELECT tableoid, oid, oprowner FROM pg_operator WHERE oprnamespace = home
        UNION ALL SELECT tableoid, oid, relowner FROM pg_class WHERE relnamespace = home
        UNION ALL SELECT tableoid, oid, typowner FROM pg_type WHERE typnamespace = home
    ), powers (role, power, id) AS (
        SELECT owner, 'owns ' || pg_describe_object(catalog, id, 0), id FROM objects
        UNION ALL
        SELECT grantee, 'may create objects in it', oid FROM pg_namespace, aclexplode(nspacl)
        WHERE oid = home AND privilege_type = 'CREATE' AND grantee <> nspowner
    )
    SELECT format('%s %s.', coalesce('Role "' || rolname || '"', 'Every role'), power) INTO flaw
    FROM powers LEFT JOIN pg_roles r ON r.oid = role
    WHERE rolsuper IS NOT TRUE ORDER BY id <> home, id, role LIMIT 1;

    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'schema "nodegroup" is not controlled by superusers alone', DETAIL = flaw,
            HINT = 'Drop or rename the schema, create it anew as a superuser, and revoke CREATE on it from other roles.';
    END IF;
END
$$;

-- The types are for everyone. The tables are closed until grant_access opens them.
GRANT USAGE ON SCHEMA nodegroup TO PUBLIC;

CREATE TYPE nodegroup.resources;

CREATE FUNCTION nodegroup._resources_in(input cstring) RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_resources_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_in(cstring) IS 'text input of resources';

CREATE FUNCTION nodegroup._resources_out(r nodegroup.resources) RETURNS cstring
AS 'MODULE_PATHNAME', 'ng_resources_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_out(nodegroup.resources) IS 'text output of resources';

CREATE FUNCTION nodegroup._resources_recv(message internal) RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_resources_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_recv(internal) IS 'binary input of resources';

CREATE FUNCTION nodegroup._resources_send(r nodegroup.resources) RETURNS bytea
AS 'MODULE_PATHNAME', 'ng_resources_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_send(nodegroup.resources) IS 'binary output of resources';

CREATE TYPE nodegroup.resources (
    INPUT = nodegroup._resources_in, OUTPUT = nodegroup._resources_out,
    RECEIVE = nodegroup._resources_recv, SEND = nodegroup._resources_send,
    INTERNALLENGTH = VARIABLE, STORAGE = extended
);
COMMENT ON TYPE nodegroup.resources IS 'named amounts, such as cpus=8,memory=32GiB';

CREATE FUNCTION nodegroup._resources_from_jsonb(document jsonb) RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_resources_from_jsonb' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_from_jsonb(jsonb) IS 'the cast from jsonb to resources';

CREATE FUNCTION nodegroup._resources_to_jsonb(r nodegroup.resources) RETURNS jsonb
AS 'MODULE_PATHNAME', 'ng_resources_to_jsonb' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_to_jsonb(nodegroup.resources) IS
    'the cast from resources to jsonb';

CREATE CAST (text AS nodegroup.resources) WITH INOUT AS ASSIGNMENT;
COMMENT ON CAST (text AS nodegroup.resources) IS 'reads the text form';

CREATE CAST (jsonb AS nodegroup.resources)
WITH FUNCTION nodegroup._resources_from_jsonb(jsonb) AS ASSIGNMENT;
COMMENT ON CAST (jsonb AS nodegroup.resources) IS
    'reads an object of amounts, or a string in the text form';

CREATE CAST (nodegroup.resources AS jsonb)
WITH FUNCTION nodegroup._resources_to_jsonb(nodegroup.resources) AS ASSIGNMENT;
COMMENT ON CAST (nodegroup.resources AS jsonb) IS 'an object of plain numbers';

CREATE FUNCTION nodegroup.amount(r nodegroup.resources, term text) RETURNS numeric
AS 'MODULE_PATHNAME', 'ng_resources_amount' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.amount(nodegroup.resources, text) IS
    'the amount of one term; zero if it is absent';

CREATE FUNCTION nodegroup.resources_add(a nodegroup.resources, b nodegroup.resources)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_resources_add' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.resources_add(nodegroup.resources, nodegroup.resources) IS
    'a + b, term by term';

CREATE OPERATOR nodegroup.+ (
    LEFTARG = nodegroup.resources, RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup.resources_add,
    COMMUTATOR = OPERATOR(nodegroup.+)
);
COMMENT ON OPERATOR nodegroup.+ (nodegroup.resources, nodegroup.resources) IS 'add';

CREATE FUNCTION nodegroup.resources_subtract(a nodegroup.resources, b nodegroup.resources)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_resources_subtract' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.resources_subtract(nodegroup.resources, nodegroup.resources) IS
    'a - b, term by term';

CREATE OPERATOR nodegroup.- (
    LEFTARG = nodegroup.resources, RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup.resources_subtract
);
COMMENT ON OPERATOR nodegroup.- (nodegroup.resources, nodegroup.resources) IS 'subtract';

CREATE FUNCTION nodegroup.resources_negate(r nodegroup.resources) RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_resources_negate' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.resources_negate(nodegroup.resources) IS '-r, term by term';

CREATE OPERATOR nodegroup.- (
    RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup.resources_negate
);
COMMENT ON OPERATOR nodegroup.- (NONE, nodegroup.resources) IS 'negate';

CREATE FUNCTION nodegroup.resources_multiply(r nodegroup.resources, factor numeric)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_resources_times_numeric' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.resources_multiply(nodegroup.resources, numeric) IS
    'every amount times a factor, exactly';

CREATE OPERATOR nodegroup.* (
    LEFTARG = nodegroup.resources, RIGHTARG = numeric,
    FUNCTION = nodegroup.resources_multiply,
    COMMUTATOR = OPERATOR(nodegroup.*)
);
COMMENT ON OPERATOR nodegroup.* (nodegroup.resources, numeric) IS 'multiply';

CREATE FUNCTION nodegroup._numeric_times_resources(factor numeric, r nodegroup.resources)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_numeric_times_resources' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._numeric_times_resources(numeric, nodegroup.resources) IS
    'resources_multiply with the factor first';

CREATE OPERATOR nodegroup.* (
    LEFTARG = numeric, RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup._numeric_times_resources,
    COMMUTATOR = OPERATOR(nodegroup.*)
);
COMMENT ON OPERATOR nodegroup.* (numeric, nodegroup.resources) IS 'multiply';

CREATE FUNCTION nodegroup.fits(need nodegroup.resources, room nodegroup.resources) RETURNS boolean
AS 'MODULE_PATHNAME', 'ng_resources_fits' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.fits(nodegroup.resources, nodegroup.resources) IS
    'whether no amount of need exceeds that of room';

CREATE OPERATOR nodegroup.<@ (
    LEFTARG = nodegroup.resources, RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup.fits,
    COMMUTATOR = OPERATOR(nodegroup.@>),
    RESTRICT = matchingsel, JOIN = matchingjoinsel
);
COMMENT ON OPERATOR nodegroup.<@ (nodegroup.resources, nodegroup.resources) IS 'fits in';

CREATE FUNCTION nodegroup.resources_covers(room nodegroup.resources, need nodegroup.resources)
RETURNS boolean
AS 'MODULE_PATHNAME', 'ng_resources_covers' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.resources_covers(nodegroup.resources, nodegroup.resources) IS
    'fits with the room first';

CREATE OPERATOR nodegroup.@> (
    LEFTARG = nodegroup.resources, RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup.resources_covers,
    COMMUTATOR = OPERATOR(nodegroup.<@),
    RESTRICT = matchingsel, JOIN = matchingjoinsel
);
COMMENT ON OPERATOR nodegroup.@> (nodegroup.resources, nodegroup.resources) IS 'has room for';

CREATE FUNCTION nodegroup._resources_sum_step(state internal, r nodegroup.resources)
RETURNS internal
AS 'MODULE_PATHNAME', 'ng_resources_sum_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_sum_step(internal, nodegroup.resources) IS
    'adds a row to sum(resources)';

CREATE FUNCTION nodegroup._resources_sum_combine(state internal, other internal) RETURNS internal
AS 'MODULE_PATHNAME', 'ng_resources_sum_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_sum_combine(internal, internal) IS
    'joins two states of sum(resources)';

CREATE FUNCTION nodegroup._resources_sum_serialize(state internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'ng_resources_sum_serialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_sum_serialize(internal) IS
    'packs a state of sum(resources)';

CREATE FUNCTION nodegroup._resources_sum_deserialize(packed bytea, unused internal) RETURNS internal
AS 'MODULE_PATHNAME', 'ng_resources_sum_deserialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_sum_deserialize(bytea, internal) IS
    'unpacks a state of sum(resources)';

CREATE FUNCTION nodegroup._resources_sum_final(state internal) RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_resources_sum_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_sum_final(internal) IS 'finishes sum(resources)';

CREATE AGGREGATE nodegroup.sum(r nodegroup.resources) (
    STYPE = internal, SSPACE = 320, PARALLEL = SAFE,
    SFUNC = nodegroup._resources_sum_step,
    COMBINEFUNC = nodegroup._resources_sum_combine,
    SERIALFUNC = nodegroup._resources_sum_serialize,
    DESERIALFUNC = nodegroup._resources_sum_deserialize,
    FINALFUNC = nodegroup._resources_sum_final
);
COMMENT ON AGGREGATE nodegroup.sum(nodegroup.resources) IS 'the sum, term by term';
CREATE FUNCTION nodegroup.resources_eq(a nodegroup.resources, b nodegroup.resources) RETURNS boolean
AS 'MODULE_PATHNAME', 'ng_resources_eq' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.resources_eq(nodegroup.resources, nodegroup.resources) IS 'a = b';

CREATE OPERATOR nodegroup.= (
    LEFTARG = nodegroup.resources, RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup.resources_eq,
    COMMUTATOR = OPERATOR(nodegroup.=), NEGATOR = OPERATOR(nodegroup.<>),
    RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES
);
COMMENT ON OPERATOR nodegroup.= (nodegroup.resources, nodegroup.resources) IS 'equal';

CREATE FUNCTION nodegroup.resources_ne(a nodegroup.resources, b nodegroup.resources) RETURNS boolean
AS 'MODULE_PATHNAME', 'ng_resources_ne' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.resources_ne(nodegroup.resources, nodegroup.resources) IS 'a <> b';

CREATE OPERATOR nodegroup.<> (
    LEFTARG = nodegroup.resources, RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup.resources_ne,
    COMMUTATOR = OPERATOR(nodegroup.<>), NEGATOR = OPERATOR(nodegroup.=),
    RESTRICT = neqsel, JOIN = neqjoinsel
);
COMMENT ON OPERATOR nodegroup.<> (nodegroup.resources, nodegroup.resources) IS 'not equal';

CREATE FUNCTION nodegroup.resources_lt(a nodegroup.resources, b nodegroup.resources) RETURNS boolean
AS 'MODULE_PATHNAME', 'ng_resources_lt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.resources_lt(nodegroup.resources, nodegroup.resources) IS
    'a < b in sort order; see fits for containment';

CREATE OPERATOR nodegroup.< (
    LEFTARG = nodegroup.resources, RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup.resources_lt,
    COMMUTATOR = OPERATOR(nodegroup.>), NEGATOR = OPERATOR(nodegroup.>=),
    RESTRICT = scalarltsel, JOIN = scalarltjoinsel
);
COMMENT ON OPERATOR nodegroup.< (nodegroup.resources, nodegroup.resources) IS 'sorts before';

CREATE FUNCTION nodegroup.resources_le(a nodegroup.resources, b nodegroup.resources) RETURNS boolean
AS 'MODULE_PATHNAME', 'ng_resources_le' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.resources_le(nodegroup.resources, nodegroup.resources) IS
    'a <= b in sort order; see fits for containment';

CREATE OPERATOR nodegroup.<= (
    LEFTARG = nodegroup.resources, RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup.resources_le,
    COMMUTATOR = OPERATOR(nodegroup.>=), NEGATOR = OPERATOR(nodegroup.>),
    RESTRICT = scalarlesel, JOIN = scalarlejoinsel
);
COMMENT ON OPERATOR nodegroup.<= (nodegroup.resources, nodegroup.resources) IS
    'does not sort after';

CREATE FUNCTION nodegroup.resources_gt(a nodegroup.resources, b nodegroup.resources) RETURNS boolean
AS 'MODULE_PATHNAME', 'ng_resources_gt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.resources_gt(nodegroup.resources, nodegroup.resources) IS
    'a > b in sort order; see fits for containment';

CREATE OPERATOR nodegroup.> (
    LEFTARG = nodegroup.resources, RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup.resources_gt,
    COMMUTATOR = OPERATOR(nodegroup.<), NEGATOR = OPERATOR(nodegroup.<=),
    RESTRICT = scalargtsel, JOIN = scalargtjoinsel
);
COMMENT ON OPERATOR nodegroup.> (nodegroup.resources, nodegroup.resources) IS 'sorts after';

CREATE FUNCTION nodegroup.resources_ge(a nodegroup.resources, b nodegroup.resources) RETURNS boolean
AS 'MODULE_PATHNAME', 'ng_resources_ge' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.resources_ge(nodegroup.resources, nodegroup.resources) IS
    'a >= b in sort order; see fits for containment';

CREATE OPERATOR nodegroup.>= (
    LEFTARG = nodegroup.resources, RIGHTARG = nodegroup.resources,
    FUNCTION = nodegroup.resources_ge,
    COMMUTATOR = OPERATOR(nodegroup.<=), NEGATOR = OPERATOR(nodegroup.<),
    RESTRICT = scalargesel, JOIN = scalargejoinsel
);
COMMENT ON OPERATOR nodegroup.>= (nodegroup.resources, nodegroup.resources) IS
    'does not sort before';

CREATE FUNCTION nodegroup._resources_cmp(a nodegroup.resources, b nodegroup.resources)
RETURNS integer
AS 'MODULE_PATHNAME', 'ng_resources_cmp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_cmp(nodegroup.resources, nodegroup.resources) IS
    'orders by the first term, in name order, whose amounts differ';

CREATE FUNCTION nodegroup._resources_hash(r nodegroup.resources) RETURNS integer
AS 'MODULE_PATHNAME', 'ng_resources_hash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_hash(nodegroup.resources) IS 'hash';

CREATE FUNCTION nodegroup._resources_hash_extended(r nodegroup.resources, seed bigint)
RETURNS bigint
AS 'MODULE_PATHNAME', 'ng_resources_hash_extended' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._resources_hash_extended(nodegroup.resources, bigint) IS
    'seeded hash';

CREATE OPERATOR CLASS nodegroup.resources_ops DEFAULT FOR TYPE nodegroup.resources USING btree AS
    OPERATOR 1 nodegroup.<,
    OPERATOR 2 nodegroup.<=,
    OPERATOR 3 nodegroup.=,
    OPERATOR 4 nodegroup.>=,
    OPERATOR 5 nodegroup.>,
    FUNCTION 1 nodegroup._resources_cmp(nodegroup.resources, nodegroup.resources),
    FUNCTION 4 pg_catalog.btequalimage(oid);
COMMENT ON OPERATOR CLASS nodegroup.resources_ops USING btree IS 'sorting of resources';
COMMENT ON OPERATOR FAMILY nodegroup.resources_ops USING btree IS 'sorting of resources';

CREATE OPERATOR CLASS nodegroup.resources_ops DEFAULT FOR TYPE nodegroup.resources USING hash AS
    OPERATOR 1 nodegroup.=,
    FUNCTION 1 nodegroup._resources_hash(nodegroup.resources),
    FUNCTION 2 nodegroup._resources_hash_extended(nodegroup.resources, bigint);
COMMENT ON OPERATOR CLASS nodegroup.resources_ops USING hash IS 'hashing of resources';
COMMENT ON OPERATOR FAMILY nodegroup.resources_ops USING hash IS 'hashing of resources';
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
CREATE TYPE nodegroup.timeline;

CREATE FUNCTION nodegroup._timeline_in(input cstring) RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_in(cstring) IS 'text input of timeline';

CREATE FUNCTION nodegroup._timeline_out(t nodegroup.timeline) RETURNS cstring
AS 'MODULE_PATHNAME', 'ng_timeline_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_out(nodegroup.timeline) IS 'text output of timeline';

CREATE FUNCTION nodegroup._timeline_recv(message internal) RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_timeline_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_recv(internal) IS 'binary input of timeline';

CREATE FUNCTION nodegroup._timeline_send(t nodegroup.timeline) RETURNS bytea
AS 'MODULE_PATHNAME', 'ng_timeline_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._timeline_send(nodegroup.timeline) IS 'binary output of timeline';

-- Not compressed, so that a look-up can fetch one page of a large value.
CREATE TYPE nodegroup.timeline (
    INPUT = nodegroup._timeline_in, OUTPUT = nodegroup._timeline_out,
    RECEIVE = nodegroup._timeline_recv, SEND = nodegroup._timeline_send,
    INTERNALLENGTH = VARIABLE, STORAGE = external, CATEGORY = 'l', PREFERRED = true
);
COMMENT ON TYPE nodegroup.timeline IS
    'a step function from time to resources, zero where nothing was added';

CREATE TYPE nodegroup.periodic_timeline;

CREATE FUNCTION nodegroup._periodic_timeline_in(input cstring) RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic_timeline_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._periodic_timeline_in(cstring) IS 'text input of periodic_timeline';

CREATE FUNCTION nodegroup._periodic_timeline_out(t nodegroup.periodic_timeline) RETURNS cstring
AS 'MODULE_PATHNAME', 'ng_periodic_timeline_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._periodic_timeline_out(nodegroup.periodic_timeline) IS
    'text output of periodic_timeline';

CREATE FUNCTION nodegroup._periodic_timeline_recv(message internal)
RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic_timeline_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._periodic_timeline_recv(internal) IS
    'binary input of periodic_timeline';

CREATE FUNCTION nodegroup._periodic_timeline_send(t nodegroup.periodic_timeline) RETURNS bytea
AS 'MODULE_PATHNAME', 'ng_periodic_timeline_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup._periodic_timeline_send(nodegroup.periodic_timeline) IS
    'binary output of periodic_timeline';

CREATE TYPE nodegroup.periodic_timeline (
    INPUT = nodegroup._periodic_timeline_in, OUTPUT = nodegroup._periodic_timeline_out,
    RECEIVE = nodegroup._periodic_timeline_recv, SEND = nodegroup._periodic_timeline_send,
    INTERNALLENGTH = VARIABLE, STORAGE = external, CATEGORY = 'l'
);
COMMENT ON TYPE nodegroup.periodic_timeline IS 'a timeline that repeats one cycle for ever';
-- Both timeline types compare, sort and hash by their stored bytes, and are declared alike.
DO $$
DECLARE
    type_name text;
    op record;
BEGIN
    FOREACH type_name IN ARRAY ARRAY['timeline', 'periodic_timeline'] LOOP
        FOR op IN
            SELECT * FROM (VALUES
                ('=', 'eq', '=', '<>', 'eq', ', HASHES, MERGES', 'equal'),
                ('<>', 'ne', '<>', '=', 'neq', '', 'not equal'),
                ('<', 'lt', '>', '>=', 'scalarlt', '', 'sorts before'),
                ('<=', 'le', '>=', '>', 'scalarle', '', 'does not sort after'),
                ('>', 'gt', '<', '<=', 'scalargt', '', 'sorts after'),
                ('>=', 'ge', '<=', '<', 'scalarge', '', 'does not sort before')
            ) AS o (symbol, suffix, commutator, negator, estimator, options, meaning)
        LOOP
            EXECUTE pg_catalog.format($sql$
                CREATE FUNCTION nodegroup.%1$s_%3$s(a nodegroup.%1$s, b nodegroup.%1$s)
                RETURNS boolean
                AS 'MODULE_PATHNAME', 'ng_%1$s_%3$s' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
                COMMENT ON FUNCTION nodegroup.%1$s_%3$s(nodegroup.%1$s, nodegroup.%1$s) IS
                    'a %2$s b: %8$s';

                CREATE OPERATOR nodegroup.%2$s (
                    LEFTARG = nodegroup.%1$s, RIGHTARG = nodegroup.%1$s,
                    FUNCTION = nodegroup.%1$s_%3$s,
                    COMMUTATOR = OPERATOR(nodegroup.%4$s), NEGATOR = OPERATOR(nodegroup.%5$s),
                    RESTRICT = %6$ssel, JOIN = %6$sjoinsel %7$s
                );
                COMMENT ON OPERATOR nodegroup.%2$s (nodegroup.%1$s, nodegroup.%1$s) IS '%8$s';
            $sql$, type_name, op.symbol, op.suffix, op.commutator, op.negator, op.estimator,
                op.options, op.meaning);
        END LOOP;

        EXECUTE pg_catalog.format($sql$
            CREATE FUNCTION nodegroup._%1$s_cmp(a nodegroup.%1$s, b nodegroup.%1$s) RETURNS integer
            AS 'MODULE_PATHNAME', 'ng_%1$s_cmp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
            COMMENT ON FUNCTION nodegroup._%1$s_cmp(nodegroup.%1$s, nodegroup.%1$s) IS
                'a fixed order that means nothing more';

            CREATE FUNCTION nodegroup._%1$s_hash(t nodegroup.%1$s) RETURNS integer
            AS 'MODULE_PATHNAME', 'ng_%1$s_hash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
            COMMENT ON FUNCTION nodegroup._%1$s_hash(nodegroup.%1$s) IS 'hash';

            CREATE FUNCTION nodegroup._%1$s_hash_extended(t nodegroup.%1$s, seed bigint)
            RETURNS bigint
            AS 'MODULE_PATHNAME', 'ng_%1$s_hash_extended' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
            COMMENT ON FUNCTION nodegroup._%1$s_hash_extended(nodegroup.%1$s, bigint) IS
                'seeded hash';

            CREATE OPERATOR CLASS nodegroup.%1$s_ops DEFAULT FOR TYPE nodegroup.%1$s USING btree AS
                OPERATOR 1 nodegroup.<, OPERATOR 2 nodegroup.<=, OPERATOR 3 nodegroup.=,
                OPERATOR 4 nodegroup.>=, OPERATOR 5 nodegroup.>,
                FUNCTION 1 nodegroup._%1$s_cmp(nodegroup.%1$s, nodegroup.%1$s);
            COMMENT ON OPERATOR CLASS nodegroup.%1$s_ops USING btree IS 'sorting of %1$s';
            COMMENT ON OPERATOR FAMILY nodegroup.%1$s_ops USING btree IS 'sorting of %1$s';

            CREATE OPERATOR CLASS nodegroup.%1$s_ops DEFAULT FOR TYPE nodegroup.%1$s USING hash AS
                OPERATOR 1 nodegroup.=,
                FUNCTION 1 nodegroup._%1$s_hash(nodegroup.%1$s),
                FUNCTION 2 nodegroup._%1$s_hash_extended(nodegroup.%1$s, bigint);
            COMMENT ON OPERATOR CLASS nodegroup.%1$s_ops USING hash IS 'hashing of %1$s';
            COMMENT ON OPERATOR FAMILY nodegroup.%1$s_ops USING hash IS 'hashing of %1$s';
        $sql$, type_name);
    END LOOP;
END
$$;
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
CREATE FUNCTION nodegroup.periodic(t nodegroup.timeline, origin timestamptz, period interval)
RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.periodic(nodegroup.timeline, timestamptz, interval) IS
    't summed onto the cycle that begins at origin, and repeated for ever';

CREATE FUNCTION nodegroup.add_interval(
    t nodegroup.periodic_timeline, during tstzrange, amount nodegroup.resources
) RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic_add_interval' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.add_interval(
    nodegroup.periodic_timeline, tstzrange, nodegroup.resources
) IS 't with the amount added throughout the range, wrapped round the cycle';

CREATE FUNCTION nodegroup.remove_interval(
    t nodegroup.periodic_timeline, during tstzrange, amount nodegroup.resources
) RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic_remove_interval' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.remove_interval(
    nodegroup.periodic_timeline, tstzrange, nodegroup.resources
) IS 't less the amount throughout the range, wrapped round the cycle; never below zero';

CREATE FUNCTION nodegroup.capacity_at(t nodegroup.periodic_timeline, instant timestamptz)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_periodic_at' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.capacity_at(nodegroup.periodic_timeline, timestamptz) IS
    'the amount at an instant';

CREATE FUNCTION nodegroup.is_empty(t nodegroup.periodic_timeline) RETURNS boolean
AS 'MODULE_PATHNAME', 'ng_periodic_is_empty' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.is_empty(nodegroup.periodic_timeline) IS
    'whether t is zero at all times';

CREATE FUNCTION nodegroup.slice(t nodegroup.periodic_timeline, during tstzrange)
RETURNS nodegroup.timeline
AS 'MODULE_PATHNAME', 'ng_periodic_slice' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.slice(nodegroup.periodic_timeline, tstzrange) IS
    'the repetitions of t within the range, as a plain timeline';

CREATE FUNCTION nodegroup.shift(t nodegroup.periodic_timeline, delta interval)
RETURNS nodegroup.periodic_timeline
AS 'MODULE_PATHNAME', 'ng_periodic_shift' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.shift(nodegroup.periodic_timeline, interval) IS
    't moved later by delta, a day being 24 hours';

CREATE FUNCTION nodegroup.min_capacity(t nodegroup.periodic_timeline, during tstzrange)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_periodic_min' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.min_capacity(nodegroup.periodic_timeline, tstzrange) IS
    'the least amount of each term within the range; NULL if the range is empty';

CREATE FUNCTION nodegroup.max_capacity(t nodegroup.periodic_timeline, during tstzrange)
RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_periodic_max' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.max_capacity(nodegroup.periodic_timeline, tstzrange) IS
    'the greatest amount of each term within the range; NULL if the range is empty';

CREATE FUNCTION nodegroup.max_periodic_capacity(
    t nodegroup.periodic_timeline, first timestamptz, step interval
) RETURNS nodegroup.resources
AS 'MODULE_PATHNAME', 'ng_periodic_sampled_max' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.max_periodic_capacity(
    nodegroup.periodic_timeline, timestamptz, interval
) IS 'the greatest amount of each term at first, first + step, and so on';
-- Each release that adds to the core raises the default of `edition`. A site's row thus tells
-- which core it was written against, and a later core row gives way to it instead of refusing it.
CREATE TABLE nodegroup.terms (
    name text COLLATE "C" PRIMARY KEY CHECK (octet_length(name) BETWEEN 1 AND 400),
    kind text NOT NULL CHECK (kind IN ('property', 'resource', 'metric')),
    unit text,
    description text,
    core boolean NOT NULL DEFAULT false,
    edition int NOT NULL DEFAULT 1
);
COMMENT ON TABLE nodegroup.terms IS 'declared properties, resources and metrics: a fixed core and the site''s own';

CREATE TABLE nodegroup.aliases (
    name text COLLATE "C" NOT NULL CHECK (octet_length(name) BETWEEN 1 AND 400),
    term text COLLATE "C" NOT NULL CHECK (octet_length(term) BETWEEN 1 AND 400),
    unit text,
    value text COLLATE "C" CHECK (value <> ''),
    system text,
    core boolean NOT NULL DEFAULT false,
    edition int NOT NULL DEFAULT 1,
    CONSTRAINT aliases_unit_or_value CHECK (unit IS NULL OR value IS NULL)
);
CREATE UNIQUE INDEX aliases_of_terms ON nodegroup.aliases (name, core) WHERE value IS NULL;
CREATE UNIQUE INDEX aliases_of_values ON nodegroup.aliases (term, name, core) WHERE value IS NOT NULL;
ALTER TABLE nodegroup.aliases REPLICA IDENTITY FULL;
COMMENT ON TABLE nodegroup.aliases IS 'what other systems call a term, or one of its values';
COMMENT ON COLUMN nodegroup.aliases.unit IS 'what a bare 1 under this name is worth: MiB, 0.001';
COMMENT ON COLUMN nodegroup.aliases.value IS 'if set, name is a spelling of this value of the term';

SELECT pg_catalog.pg_extension_config_dump('nodegroup.terms', 'WHERE NOT core');
SELECT pg_catalog.pg_extension_config_dump('nodegroup.aliases', 'WHERE NOT core');
GRANT SELECT ON nodegroup.terms, nodegroup.aliases TO PUBLIC;

INSERT INTO nodegroup.terms (name, kind, unit, description, core)
SELECT *, true FROM (VALUES
    ('cpus', 'resource', NULL, 'processors, as the operating system counts them'),
    ('memory', 'resource', 'bytes', 'physical memory'),
    ('virtual_memory', 'resource', 'bytes', 'physical memory and swap space'),
    ('gpus', 'resource', NULL, 'graphics processors'),
    ('disk', 'resource', 'bytes', 'local scratch space'),
    ('slots', 'resource', NULL, 'job slots; in a formula, cpus on a node that has none'),
    ('os', 'property', NULL, 'operating system: linux, windows, macos, ...'),
    ('os_version', 'property', NULL, 'version of the operating system'),
    ('arch', 'property', NULL, 'processor architecture: x86_64, aarch64, powerpc, ...'),
    ('features', 'property', NULL, 'an array of bare tags, such as Slurm''s features'),
    ('filesystems', 'property', NULL, 'an array of the names of file systems, as in JSDL'),
    ('filesystem_types', 'property', NULL, 'an array of their types: normal, temporary, spool, swap'),
    ('cpu_speed', 'property', 'hertz', 'clock rate of one processor'),
    ('network_bandwidth', 'property', 'bits per second', 'speed of the network link'),
    ('load_avg', 'metric', NULL, 'length of the run queue'),
    ('load_short', 'metric', NULL, 'length of the run queue over 1 minute'),
    ('load_medium', 'metric', NULL, 'length of the run queue over 5 minutes'),
    ('load_long', 'metric', NULL, 'length of the run queue over 15 minutes'),
    ('np_load_avg', 'metric', NULL, 'load_avg per processor'),
    ('np_load_short', 'metric', NULL, 'load_short per processor'),
    ('np_load_medium', 'metric', NULL, 'load_medium per processor'),
    ('np_load_long', 'metric', NULL, 'load_long per processor'),
    ('mem_free', 'metric', 'bytes', 'physical memory not in use'),
    ('mem_used', 'metric', 'bytes', 'physical memory in use'),
    ('mem_total', 'metric', 'bytes', 'physical memory, as the node reports it'),
    ('swap_free', 'metric', 'bytes', 'swap space not in use'),
    ('swap_used', 'metric', 'bytes', 'swap space in use'),
    ('swap_total', 'metric', 'bytes', 'swap space'),
    ('virtual_free', 'metric', 'bytes', 'mem_free plus swap_free'),
    ('virtual_used', 'metric', 'bytes', 'mem_used plus swap_used'),
    ('virtual_total', 'metric', 'bytes', 'mem_total plus swap_total')
) AS core_terms;

INSERT INTO nodegroup.aliases (name, term, unit, system, core)
SELECT unnest(names), term, unit, system, true FROM (VALUES
    ('cpus', NULL, NULL, '{cores,cpu_cores,core_count,ncores,num_cpus,cpu_count,processor,processors,vcpu,vcpus}'::text[]),
    ('cpus', '0.001', NULL, '{cpu_milli,millicores}'),
    ('cpus', NULL, 'jsdl', '{individualcpucount}'),
    ('cpus', NULL, 'slurm', '{procs,cputot}'),
    ('cpus', NULL, 'pbs', '{ncpus}'),
    ('cpus', NULL, 'gridengine', '{num_proc,ncpu}'),
    ('cpus', NULL, 'htcondor', '{totalcpus}'),
    ('cpus', NULL, 'kubernetes', '{cpu}'),
    ('memory', NULL, NULL, '{ram,memory_bytes}'),
    ('memory', 'MiB', NULL, '{memory_mib,memory_mb,mem_mb,ram_mb}'),
    ('memory', 'GiB', NULL, '{memory_gib,memory_gb,mem_gb,ram_gb}'),
    ('memory', NULL, 'jsdl', '{individualphysicalmemory,physicalmemory}'),
    ('memory', 'MiB', 'slurm', '{realmemory}'),
    ('memory', NULL, 'pbs', '{mem}'),
    ('memory', 'MiB', 'htcondor', '{totalmemory}'),
    ('virtual_memory', NULL, 'jsdl', '{individualvirtualmemory}'),
    ('virtual_memory', NULL, 'pbs', '{vmem}'),
    ('gpus', NULL, NULL, '{num_gpus,gpu_count}'),
    ('gpus', NULL, 'slurm', '{gpu}'),
    ('gpus', NULL, 'pbs', '{ngpus}'),
    ('gpus', NULL, 'htcondor', '{totalgpus}'),
    ('gpus', NULL, 'kubernetes', '{nvidia.com/gpu,amd.com/gpu}'),
    ('disk', NULL, 'jsdl', '{individualdiskspace,diskspace}'),
    ('disk', 'MiB', 'slurm', '{tmpdisk}'),
    ('disk', 'KiB', 'htcondor', '{totaldisk}'),
    ('disk', NULL, 'kubernetes', '{ephemeral-storage}'),
    ('os', NULL, NULL, '{operating_system}'),
    ('os', NULL, 'jsdl', '{operatingsystem,operatingsystemname}'),
    ('os', NULL, 'htcondor', '{opsys}'),
    ('os', NULL, 'kubernetes', '{kubernetes.io/os}'),
    ('os_version', NULL, 'jsdl', '{operatingsystemversion}'),
    ('arch', NULL, NULL, '{architecture}'),
    ('arch', NULL, 'jsdl', '{cpuarchitecture,cpuarchitecturename}'),
    ('arch', NULL, 'kubernetes', '{kubernetes.io/arch}'),
    ('features', NULL, 'slurm', '{availablefeatures}'),
    ('cpu_speed', NULL, 'jsdl', '{individualcpuspeed}'),
    ('network_bandwidth', NULL, 'jsdl', '{individualnetworkbandwidth}'),
    ('load_avg', NULL, 'slurm', '{cpuload}'),
    ('load_avg', NULL, 'pbs', '{loadave}'),
    ('load_avg', NULL, 'htcondor', '{loadavg,totalloadavg}'),
    ('mem_free', 'MiB', 'slurm', '{freemem}')
) AS core_names (term, unit, system, names);

INSERT INTO nodegroup.aliases (name, term, value, core)
SELECT unnest(names), term, value, true FROM (VALUES
    ('arch', 'x86_64', '{amd64,AMD64,X86_64,x86-64,x64,lx-amd64,lx24-amd64,lx26-amd64}'::text[]),
    ('arch', 'x86_32', '{i386,i486,i586,i686,386,INTEL,X86_32,lx-x86,lx24-x86,lx26-x86}'),
    ('arch', 'x86', '{X86}'),
    ('arch', 'aarch64', '{arm64,ARM64,AARCH64,lx-arm64}'),
    ('arch', 'arm', '{ARM}'),
    ('arch', 'powerpc', '{ppc,PPC,PowerPC,POWERPC}'),
    ('arch', 'ppc64le', '{PPC64LE,ppc64el,lx-ppc64le,lx-ppc64el}'),
    ('arch', 'ia64', '{IA64,lx-ia64,lx24-ia64,lx26-ia64}'),
    ('arch', 'sparc', '{SPARC,sun4u,SUN4u}'),
    ('os', 'linux', '{LINUX,Linux}'),
    ('os', 'windows', '{WINDOWS,Windows}'),
    ('os', 'macos', '{MACOS,MacOS,macOS,OSX,darwin,Darwin}'),
    ('os', 'freebsd', '{FREEBSD,FreeBSD}'),
    ('os', 'solaris', '{SOLARIS,Solaris}'),
    ('os', 'aix', '{AIX}'),
    ('pe', '$pe_slots', '{smp,SMP,openmp,OpenMP,omp,threads,threaded,shm,shmem,shared,sharedmem,multicore,serial}')
) AS core_values (term, value, names);

CREATE FUNCTION nodegroup._keep_core_vocabulary() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A subscriber has a core of its own.
    IF TG_OP = 'INSERT' AND current_setting('session_replication_role') = 'replica' THEN
        RETURN NULL;
    END IF;
    -- _check_term makes way for a site's older row.
    IF TG_OP = 'DELETE' AND OLD.edition > 1 AND pg_trigger_depth() > 1 THEN
        RETURN OLD;
    END IF;
    RAISE 'the core rows of nodegroup.% cannot be changed', TG_TABLE_NAME
        USING ERRCODE = 'restrict_violation',
              HINT = 'Limit the statement to the site''s rows with WHERE NOT core.';
END $$;
COMMENT ON FUNCTION nodegroup._keep_core_vocabulary() IS 'internal: refuses changes to the core vocabulary';

-- Any subset of rows that pass these two checks passes too, so a restore may load in any order.
CREATE FUNCTION nodegroup._check_term() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('nodegroup.terms'::regclass::int, 0);
    NEW.name := lower(NEW.name);
    IF NEW.name IN ('name', 'metrics_age', 'num_proc') THEN
        RAISE '"%" has a fixed meaning in formulas', NEW.name USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF EXISTS (SELECT FROM nodegroup.aliases a WHERE a.name = NEW.name AND a.value IS NULL AND NOT a.core) THEN
        RAISE 'term "%" would be hidden by an alias', NEW.name
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Delete the alias first.';
    END IF;
    IF EXISTS (SELECT FROM nodegroup.terms t WHERE t.name = NEW.name AND t.core AND t.edition > NEW.edition) THEN
        DELETE FROM nodegroup.terms t WHERE t.name = NEW.name;
    END IF;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION nodegroup._check_term() IS 'internal: folds and checks the name of a site''s term';

CREATE FUNCTION nodegroup._fold_alias() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('nodegroup.terms'::regclass::int, 0);
    NEW.term := lower(NEW.term);
    IF NEW.value IS NULL THEN
        NEW.name := lower(NEW.name);
    END IF;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION nodegroup._fold_alias() IS 'internal: folds the term names of a site''s alias';

CREATE FUNCTION nodegroup._check_alias() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    other nodegroup.aliases;
BEGIN
    IF NEW.value IS NULL AND NEW.name IN ('name', 'metrics_age', 'num_proc', 'slots') THEN
        RAISE '"%" has a fixed meaning in formulas', NEW.name USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF NEW.value IS NULL AND EXISTS (SELECT FROM nodegroup.terms t
                                     WHERE t.name = NEW.name AND (NOT t.core OR t.edition <= NEW.edition)) THEN
        RAISE 'alias "%" would hide the term of that name', NEW.name USING ERRCODE = 'invalid_parameter_value';
    END IF;
    SELECT * INTO other FROM nodegroup.aliases a
    WHERE (NOT a.core OR a.edition <= NEW.edition)
      AND (a.value IS NULL AND a.name = NEW.term
           OR NEW.value IS NULL AND a.term = NEW.name
           OR a.term = NEW.term AND a.name <> a.value AND NEW.name <> NEW.value
              AND (a.name = NEW.value OR a.value = NEW.name))
    ORDER BY a.name LIMIT 1;
    IF FOUND THEN
        RAISE 'alias "%" would form a chain of aliases', NEW.name
            USING ERRCODE = 'invalid_parameter_value',
                  DETAIL = format('"%s" stands for %s.', other.name, concat_ws(' = ', other.term, other.value)),
                  HINT = 'Point every alias straight at the term or value that it means.';
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION nodegroup._check_alias() IS 'internal: refuses chains of aliases and hidden terms';

CREATE FUNCTION nodegroup._vocabulary_changed() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'vocabulary_changed';
COMMENT ON FUNCTION nodegroup._vocabulary_changed() IS 'internal: has every session reload the vocabulary';

CREATE TRIGGER fold BEFORE INSERT OR UPDATE ON nodegroup.terms
    FOR EACH ROW WHEN (NOT NEW.core) EXECUTE FUNCTION nodegroup._check_term();
CREATE TRIGGER fold BEFORE INSERT OR UPDATE ON nodegroup.aliases
    FOR EACH ROW WHEN (NOT NEW.core) EXECUTE FUNCTION nodegroup._fold_alias();
CREATE TRIGGER no_chains AFTER INSERT OR UPDATE ON nodegroup.aliases
    FOR EACH ROW WHEN (NOT NEW.core) EXECUTE FUNCTION nodegroup._check_alias();

-- Logical replication fires row triggers only. The cache is dropped before a change as well as
-- after it, since a statement may fail in between, having read its own rows.
DO $$
DECLARE
    vocabulary text;
BEGIN
    FOREACH vocabulary IN ARRAY '{terms,aliases}'::text[] LOOP
        EXECUTE format($triggers$
            CREATE TRIGGER core_insert BEFORE INSERT ON nodegroup.%1$I
                FOR EACH ROW WHEN (NEW.core) EXECUTE FUNCTION nodegroup._keep_core_vocabulary();
            CREATE TRIGGER core_update BEFORE UPDATE ON nodegroup.%1$I
                FOR EACH ROW WHEN (OLD.core OR NEW.core) EXECUTE FUNCTION nodegroup._keep_core_vocabulary();
            CREATE TRIGGER core_delete BEFORE DELETE ON nodegroup.%1$I
                FOR EACH ROW WHEN (OLD.core) EXECUTE FUNCTION nodegroup._keep_core_vocabulary();
            CREATE TRIGGER core_truncate BEFORE TRUNCATE ON nodegroup.%1$I
                EXECUTE FUNCTION nodegroup._keep_core_vocabulary();
            CREATE TRIGGER changing BEFORE INSERT OR UPDATE OR DELETE ON nodegroup.%1$I
                FOR EACH ROW EXECUTE FUNCTION nodegroup._vocabulary_changed();
            CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON nodegroup.%1$I
                FOR EACH ROW EXECUTE FUNCTION nodegroup._vocabulary_changed();
            ALTER TABLE nodegroup.%1$I ENABLE ALWAYS TRIGGER core_insert,
                ENABLE ALWAYS TRIGGER changing, ENABLE ALWAYS TRIGGER changed
            $triggers$, vocabulary);
    END LOOP;
END $$;
CREATE TABLE nodegroup.nodes (
    id bigint GENERATED ALWAYS AS IDENTITY CONSTRAINT nodes_pkey PRIMARY KEY CHECK (id > 0),
    name text COLLATE "C" NOT NULL CONSTRAINT nodes_name_key UNIQUE,
    properties jsonb NOT NULL DEFAULT '{}',
    capacity nodegroup.resources NOT NULL DEFAULT '',
    load_scaling jsonb NOT NULL DEFAULT '{}',
    available boolean NOT NULL DEFAULT true,
    reason text
);
COMMENT ON TABLE nodegroup.nodes IS 'the machines that can be picked and reserved';
COMMENT ON COLUMN nodegroup.nodes.id IS 'registration order, which breaks ties between nodes';
COMMENT ON COLUMN nodegroup.nodes.name IS 'unique, with letter case kept';
COMMENT ON COLUMN nodegroup.nodes.properties IS 'labels to group and filter on';
COMMENT ON COLUMN nodegroup.nodes.capacity IS 'what can be reserved';
COMMENT ON COLUMN nodegroup.nodes.load_scaling IS 'a factor per metric, applied before a formula reads it';
COMMENT ON COLUMN nodegroup.nodes.available IS 'false keeps the node out of new placements';
COMMENT ON COLUMN nodegroup.nodes.reason IS 'why the node is unavailable';
COMMENT ON SEQUENCE nodegroup.nodes_id_seq IS 'numbers nodes in the order of their registration';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.nodes', '');
SELECT pg_catalog.pg_extension_config_dump('nodegroup.nodes_id_seq', '');

-- Half of each page stays free, so that a round of reports in one transaction is all HOT updates.
CREATE TABLE nodegroup.metrics (
    node_id bigint CONSTRAINT metrics_pkey PRIMARY KEY,
    reported_at timestamptz NOT NULL DEFAULT pg_catalog.statement_timestamp(),
    metrics jsonb NOT NULL DEFAULT '{}'
) WITH (fillfactor = 50);
COMMENT ON TABLE nodegroup.metrics IS 'the latest load values of each node that has reported any';
COMMENT ON COLUMN nodegroup.metrics.node_id IS 'the id in nodegroup.nodes';
COMMENT ON COLUMN nodegroup.metrics.reported_at IS 'the time of the last report';
COMMENT ON COLUMN nodegroup.metrics.metrics IS 'numbers and booleans, before load scaling';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.metrics', '');

CREATE FUNCTION nodegroup._normalize_node() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_normalize_node';
COMMENT ON FUNCTION nodegroup._normalize_node() IS 'checks a node and brings it to normal form';

CREATE FUNCTION nodegroup._normalize_metrics() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_normalize_metrics';
COMMENT ON FUNCTION nodegroup._normalize_metrics() IS 'checks load values and brings them to normal form';

CREATE FUNCTION nodegroup._forget_metrics() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_forget_metrics';
COMMENT ON FUNCTION nodegroup._forget_metrics() IS 'removes the load values of removed nodes';

-- Triggers fire in name order, and these must see what a site's own have written.
CREATE TRIGGER zz_normalize BEFORE INSERT OR UPDATE ON nodegroup.nodes
    FOR EACH ROW EXECUTE FUNCTION nodegroup._normalize_node();
CREATE TRIGGER zz_normalize BEFORE INSERT OR UPDATE ON nodegroup.metrics
    FOR EACH ROW EXECUTE FUNCTION nodegroup._normalize_metrics();

-- A foreign key would forbid a plain TRUNCATE of nodes.
CREATE TRIGGER forget_deleted_metrics AFTER DELETE ON nodegroup.nodes
    REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._forget_metrics();
CREATE TRIGGER forget_truncated_metrics AFTER TRUNCATE ON nodegroup.nodes
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._forget_metrics();

CREATE FUNCTION nodegroup.register_node(
    name text, properties jsonb DEFAULT NULL, capacity nodegroup.resources DEFAULT NULL,
    metrics jsonb DEFAULT NULL) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_register_node';
COMMENT ON FUNCTION nodegroup.register_node(text, jsonb, nodegroup.resources, jsonb) IS
    'adds a node, or replaces the values given for it, and returns its id';

CREATE FUNCTION nodegroup.unregister_node(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF name IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'a node''s name must not be null';
    END IF;
    DELETE FROM nodegroup.nodes n WHERE n.name = unregister_node.name COLLATE "C";
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('node "%s" does not exist', name);
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup.unregister_node(text) IS 'removes a node and its load values';

CREATE FUNCTION nodegroup._lock_hosts(nodes text) RETURNS bigint[]
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    wanted text[] COLLATE "C" := ARRAY[nodes];
    ids bigint[];
    missing text;
BEGIN
    -- No hostlist can spell a name that has brackets or spaces in it.
    IF NOT EXISTS (SELECT FROM nodegroup.nodes n WHERE n.name = wanted[1]) THEN
        wanted := ARRAY(SELECT DISTINCT nodegroup.hostlist(nodes));
    END IF;

    -- Locking in one order keeps overlapping calls from deadlocking.
    ids := ARRAY(SELECT n.id FROM nodegroup.nodes n WHERE n.name = ANY (wanted)
                 ORDER BY n.id FOR NO KEY UPDATE);
    IF cardinality(ids) < cardinality(wanted) THEN
        SELECT min(w.host) INTO missing FROM (
            SELECT unnest(wanted) EXCEPT SELECT n.name FROM nodegroup.nodes n WHERE n.id = ANY (ids)
        ) w (host);
        RAISE invalid_parameter_value USING MESSAGE = format('node "%s" does not exist', missing),
            DETAIL = format('%s of the %s hosts are not registered.',
                            cardinality(wanted) - cardinality(ids), cardinality(wanted));
    END IF;
    RETURN ids;
END
$$;
COMMENT ON FUNCTION nodegroup._lock_hosts(text) IS 'locks the nodes of a hostlist and returns their ids';

CREATE FUNCTION nodegroup.set_available(nodes text, available boolean, reason text DEFAULT NULL)
    RETURNS integer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    ids bigint[];
BEGIN
    IF nodes IS NULL OR available IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'nodes and available must not be null';
    END IF;
    ids := nodegroup._lock_hosts(nodes);
    UPDATE nodegroup.nodes n SET available = set_available.available, reason = set_available.reason
    WHERE n.id = ANY (ids)
      AND (n.available, n.reason) IS DISTINCT FROM (set_available.available, set_available.reason);
    RETURN cardinality(ids);
END
$$;
COMMENT ON FUNCTION nodegroup.set_available(text, boolean, text) IS
    'opens or closes the nodes of a hostlist to new placements, and returns how many it names';

-- These flatten a JSON or XML inventory into each node's attributes, under the names that the
-- readers in src/formats know. They take json, since jsonb would lose the order of PBS's nodes.
-- Each node becomes jsonb on its own, since that conversion cannot be interrupted.

CREATE FUNCTION nodegroup._json_text(value jsonb) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN jsonb_typeof(value) = 'array' THEN
        (SELECT string_agg(e, ',') FROM jsonb_array_elements_text(value) e)
    -- Slurm's optional number
    WHEN jsonb_typeof(value) = 'object' THEN
        CASE WHEN value @> '{"set": true}' AND NOT value @> '{"infinite": true}' THEN value ->> 'number' END
    ELSE value #>> '{}'
END;
COMMENT ON FUNCTION nodegroup._json_text(jsonb) IS 'a JSON value as its scheduler would print it';

CREATE FUNCTION nodegroup._json_members(object jsonb, prefix text)
    RETURNS TABLE (key text, value text)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT prefix || m.key, nodegroup._json_text(m.value)
    FROM jsonb_each(CASE jsonb_typeof(object) WHEN 'object' THEN object END) m;
END;
COMMENT ON FUNCTION nodegroup._json_members(jsonb, text) IS 'the members of a JSON object, as text';

CREATE FUNCTION nodegroup._json_nodes(document json)
    RETURNS TABLE (format text, name text, keys text[], "values" text[])
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    kind text := document ->> 'kind';
    nodes json := document -> 'nodes';
BEGIN
    IF kind IN ('List', 'NodeList', 'Node') THEN
        nodes := CASE kind WHEN 'Node' THEN json_build_array(document) ELSE document -> 'items' END;
        IF json_typeof(nodes) IS DISTINCT FROM 'array' THEN
            RAISE invalid_parameter_value USING MESSAGE = 'the Kubernetes list has no array "items"';
        END IF;
        kind := (SELECT e ->> 'kind' FROM json_array_elements(nodes) e WHERE e ->> 'kind' <> 'Node' LIMIT 1);
        IF kind IS NOT NULL THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('the Kubernetes list has an item of kind "%s", not "Node"', left(kind, 80));
        END IF;
        RETURN QUERY
        SELECT 'kubernetes', n #>> '{metadata,name}', a.*
        FROM json_array_elements(nodes) e, CAST(e.value AS jsonb) n, LATERAL (
            SELECT array_agg(m.key), array_agg(m.value) FROM (
                SELECT * FROM nodegroup._json_members(n #> '{metadata,labels}', 'label.')
                UNION ALL SELECT * FROM nodegroup._json_members(n #> '{status,allocatable}', 'allocatable.')
                UNION ALL SELECT 'unschedulable', n #>> '{spec,unschedulable}'
                UNION ALL SELECT 'ready',
                    jsonb_path_query_first(n, '$.status.conditions[*] ? (@.type == "Ready").status') #>> '{}'
            ) m) a;
    ELSIF json_typeof(nodes) = 'object' THEN
        RETURN QUERY
        SELECT 'pbsnodes', n.key, a.*
        FROM json_each(nodes) n, CAST(n.value AS jsonb) node, LATERAL (
            SELECT array_agg(m.key), array_agg(m.value) FROM (
                SELECT * FROM nodegroup._json_members(node, '')
                UNION ALL SELECT * FROM nodegroup._json_members(node -> 'resources_available', 'resources_available.')
                UNION ALL SELECT * FROM nodegroup._json_members(node -> 'resources_assigned', 'resources_assigned.')
            ) m) a;
    ELSIF json_typeof(nodes) = 'array' AND (nodes -> 0 IS NULL OR nodes -> 0 -> 'real_memory' IS NOT NULL
                                            OR nodes -> 0 -> 'cpus' IS NOT NULL AND nodes -> 0 -> 'state' IS NOT NULL) THEN
        RETURN QUERY
        SELECT 'scontrol', n ->> 'name', a.keys || '{State,CPULoad}'::text[], a.values || ARRAY[
                   concat_ws(',', nodegroup._json_text(n -> 'state'), nodegroup._json_text(n -> 'state_flags')),
                   -- In hundredths. Older releases print 4294967294 for "unknown".
                   trim_scale(substring(nodegroup._json_text(n -> 'cpu_load') FROM '^[0-9]{1,9}(?:[.][0-9]*)?$')::numeric / 100)::text]
        FROM json_array_elements(nodes) e, CAST(e.value AS jsonb) n, LATERAL (
            SELECT array_agg(m.key), array_agg(
                CASE WHEN m.member NOT LIKE 'free_mem%' OR nodegroup._json_text(n -> m.member) ~ '^[0-9]{1,9}([.][0-9]*)?$'
                     THEN nodegroup._json_text(n -> m.member) END)
            FROM (VALUES ('architecture', 'Arch'), ('cores', 'CoresPerSocket'), ('cpus', 'CPUTot'),
                         ('features', 'AvailableFeatures'), ('free_mem', 'FreeMem'), ('free_memory', 'FreeMem'),
                         ('gres', 'Gres'), ('operating_system', 'OS'), ('partitions', 'Partitions'),
                         ('real_memory', 'RealMemory'), ('reason', 'Reason'), ('sockets', 'Sockets'),
                         ('temporary_disk', 'TmpDisk'), ('threads', 'ThreadsPerCore'), ('weight', 'Weight')
                 ) m (member, key)
            WHERE n ? m.member) a (keys, "values");
    ELSE
        RAISE invalid_parameter_value USING MESSAGE = 'the JSON document is no inventory in a known format',
            HINT = 'It can come from scontrol show node --json, pbsnodes -a -F json or kubectl get nodes -o json.';
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup._json_nodes(json) IS 'the attributes of each node in a JSON inventory';

CREATE FUNCTION nodegroup._xml_nodes(body text)
    RETURNS TABLE (format text, name text, keys text[], "values" text[])
    LANGUAGE plpgsql STABLE PARALLEL SAFE
    SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    document xml;
    root text;
BEGIN
    document := XMLPARSE(DOCUMENT body);
    root := (xpath('local-name(/*)', document))[1];
    IF root = 'Data' THEN
        RETURN QUERY
        SELECT 'pbsnodes', n.name, a.*
        FROM XMLTABLE('/*/*[local-name() = "Node"]' PASSING document
                      COLUMNS name text PATH '*[local-name() = "name"][1]', node xml PATH '.') n,
        LATERAL (SELECT array_agg(m.key), array_agg(m.value)
                 FROM XMLTABLE('/*/*' PASSING n.node COLUMNS key text PATH 'local-name()', value text PATH '.') m) a;
    ELSIF root = 'qhost' THEN
        RETURN QUERY
        SELECT 'qhost', n.name, a.*
        FROM XMLTABLE('/*/*[local-name() = "host"][not(@name = "global")]' PASSING document
                      COLUMNS name text PATH '@name', node xml PATH '.') n,
        LATERAL (SELECT array_agg(m.key), array_agg(m.value)
                 FROM XMLTABLE('/*/*[local-name() = "hostvalue"]' PASSING n.node
                               COLUMNS key text PATH '@name', value text PATH '.') m) a;
    ELSE
        RAISE invalid_parameter_value USING MESSAGE = 'the XML document is no inventory in a known format',
            HINT = 'It can come from pbsnodes -x or qhost -xml.';
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup._xml_nodes(text) IS 'the attributes of each node in an XML inventory';

CREATE FUNCTION nodegroup._read_nodes(body text, format text)
    RETURNS TABLE (place integer, name text, properties jsonb, restated text,
                   capacity nodegroup.resources, zeros text[], metrics jsonb, available boolean, reason text)
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_read_nodes';
COMMENT ON FUNCTION nodegroup._read_nodes(text, text) IS
    'read_nodes, with what a merge needs: a property stated in full, the resources stated as zero, and NULL for an unstated availability';

CREATE FUNCTION nodegroup.read_nodes(body text, format text DEFAULT NULL)
    RETURNS TABLE (name text, properties jsonb, capacity nodegroup.resources, metrics jsonb,
                   available boolean)
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT r.name, r.properties, r.capacity, r.metrics, coalesce(r.available, true)
    FROM nodegroup._read_nodes(body, format) r;
END;
COMMENT ON FUNCTION nodegroup.read_nodes(text, text) IS
    'the nodes in the text of an inventory; changes nothing';

-- The planner cannot know how many nodes a text holds. Without nested loops, any number is linear.
CREATE FUNCTION nodegroup.import_nodes(body text, format text DEFAULT NULL) RETURNS integer
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
WITH listed AS MATERIALIZED (
    SELECT r.*, n.id
    FROM nodegroup._read_nodes(body, format) r LEFT JOIN nodegroup.nodes n ON n.name = r.name COLLATE "C"
), merged AS (
    UPDATE nodegroup.nodes n SET
        properties = n.properties - l.restated || l.properties,
        capacity = (n.capacity::jsonb - l.zeros || l.capacity::jsonb)::nodegroup.resources,
        available = coalesce(l.available, n.available),
        reason = CASE WHEN l.available THEN l.reason ELSE coalesce(l.reason, n.reason) END
    FROM listed l
    WHERE n.id = l.id
      AND (n.properties, n.capacity::jsonb, n.available, n.reason) IS DISTINCT FROM
          (n.properties - l.restated || l.properties, n.capacity::jsonb - l.zeros || l.capacity::jsonb,
           coalesce(l.available, n.available),
           CASE WHEN l.available THEN l.reason ELSE coalesce(l.reason, n.reason) END)
), added AS (
    -- A conflict is a node that another transaction has registered meanwhile.
    INSERT INTO nodegroup.nodes AS n (name, properties, capacity, available, reason)
    SELECT l.name, l.properties, l.capacity, coalesce(l.available, true), l.reason
    FROM listed l WHERE l.id IS NULL ORDER BY l.place
    ON CONFLICT (name) DO UPDATE SET
        properties = n.properties || excluded.properties,
        capacity = (n.capacity::jsonb || excluded.capacity::jsonb)::nodegroup.resources,
        available = n.available AND excluded.available,
        reason = coalesce(excluded.reason, n.reason)
    RETURNING n.id, n.name
), reported AS (
    INSERT INTO nodegroup.metrics AS m (node_id, metrics)
    SELECT coalesce(l.id, a.id), l.metrics
    FROM listed l LEFT JOIN added a ON a.name = l.name COLLATE "C"
    WHERE l.metrics <> '{}' AND coalesce(l.id, a.id) IS NOT NULL
    ORDER BY 1
    ON CONFLICT (node_id) DO UPDATE SET
        metrics = m.metrics || excluded.metrics, reported_at = excluded.reported_at
)
SELECT count(*)::integer FROM listed
$$;
COMMENT ON FUNCTION nodegroup.import_nodes(text, text) IS
    'registers the nodes in the text of an inventory, merging into those of the same name, and returns how many it lists';

-- The tables of reservations stand here because the index mirrors them. src/reservation has
-- their triggers and functions.
CREATE TABLE nodegroup.reservations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text,
    kind text NOT NULL DEFAULT 'booking' CHECK (kind IN ('booking', 'maintenance')),
    owner text NOT NULL DEFAULT CURRENT_USER,
    request jsonb,
    during tstzrange NOT NULL,
    reason text,
    choice integer NOT NULL DEFAULT 0,
    holds_name boolean NOT NULL DEFAULT true,
    series_start timestamptz,
    series_every interval,
    series_duration interval,
    series_until timestamptz,
    series_time_zone text
);
CREATE UNIQUE INDEX reservations_name_key ON nodegroup.reservations (owner, name)
    WHERE name IS NOT NULL AND holds_name;
COMMENT ON TABLE nodegroup.reservations IS 'bookings and maintenance, finished ones included';
COMMENT ON COLUMN nodegroup.reservations.name IS 'unique per owner among unfinished reservations';
COMMENT ON COLUMN nodegroup.reservations.kind IS 'booking or maintenance';
COMMENT ON COLUMN nodegroup.reservations.request IS 'as it was given to reserve';
COMMENT ON COLUMN nodegroup.reservations.during IS 'from the first allocation to the end of the last; empty if none is left';
COMMENT ON COLUMN nodegroup.reservations.reason IS 'why nodes are closed for maintenance';
COMMENT ON COLUMN nodegroup.reservations.choice IS '0, or the number of the otherwise patch that served';
COMMENT ON COLUMN nodegroup.reservations.holds_name IS 'false once it has finished and another has taken its name';
COMMENT ON COLUMN nodegroup.reservations.series_start IS 'the origin of a recurring reservation''s occurrences';
COMMENT ON SEQUENCE nodegroup.reservations_id_seq IS 'numbers reservations';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.reservations', '');
SELECT pg_catalog.pg_extension_config_dump('nodegroup.reservations_id_seq', '');

-- Triggers stand in for a foreign key to reservations, which would fail a parallel restore.
CREATE TABLE nodegroup.allocations (
    reservation bigint NOT NULL,
    node text COLLATE "C" NOT NULL,
    share nodegroup.resources NOT NULL DEFAULT '',
    during tstzrange NOT NULL,
    exclusive boolean NOT NULL DEFAULT false,
    node_id bigint NOT NULL,
    maintenance boolean NOT NULL DEFAULT false,
    exclusive_groups text[],
    part integer NOT NULL DEFAULT 1,
    tasks integer,
    group_key jsonb,
    PRIMARY KEY (reservation, node_id, part, during)
);
CREATE INDEX allocations_by_node ON nodegroup.allocations
    (node_id, coalesce(pg_catalog.upper(during), 'infinity'));
CREATE INDEX allocations_by_end ON nodegroup.allocations
    (coalesce(pg_catalog.upper(during), 'infinity'));
CREATE INDEX allocations_holding_groups ON nodegroup.allocations
    (coalesce(pg_catalog.upper(during), 'infinity')) WHERE exclusive_groups IS NOT NULL;
COMMENT ON TABLE nodegroup.allocations IS 'what each reservation holds: a row per part, node and occurrence';
COMMENT ON COLUMN nodegroup.allocations.node IS 'the node''s name, which stays as history when the node is gone';
COMMENT ON COLUMN nodegroup.allocations.exclusive IS 'no other reservation may use the node';
COMMENT ON COLUMN nodegroup.allocations.node_id IS 'the id in nodegroup.nodes';
COMMENT ON COLUMN nodegroup.allocations.maintenance IS 'closes the node, even over other reservations';
COMMENT ON COLUMN nodegroup.allocations.exclusive_groups IS 'properties: no other reservation may use a node that shares a value with this one';
COMMENT ON COLUMN nodegroup.allocations.group_key IS 'the values that the node was chosen for';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.allocations', '');

CREATE TABLE nodegroup.attachments (
    source regclass PRIMARY KEY,
    mapping jsonb NOT NULL
);
COMMENT ON TABLE nodegroup.attachments IS 'the tables and views that are mirrored into nodes; changed by attach and detach';

CREATE TABLE nodegroup._attached_rows (
    key text COLLATE "C",
    source regclass,
    node_id bigint UNIQUE,
    copies integer NOT NULL,
    error text,
    name text,
    PRIMARY KEY (key, source)
);
CREATE INDEX _attached_rows_errors ON nodegroup._attached_rows (source) WHERE error IS NOT NULL;
COMMENT ON TABLE nodegroup._attached_rows IS 'internal: for each key of a source, its node or why it has none';
COMMENT ON COLUMN nodegroup._attached_rows.key IS 'empty for the rows that have none';
COMMENT ON COLUMN nodegroup._attached_rows.copies IS 'rows with this key; 0 while only a reservation keeps the node';

CREATE TABLE nodegroup._attach_faults (
    source regclass NOT NULL,
    error text NOT NULL
);
ALTER TABLE nodegroup._attach_faults REPLICA IDENTITY FULL;
COMMENT ON TABLE nodegroup._attach_faults IS 'internal: why changes to a source were missed since its last refresh';

-- A source is dumped by name, which a dropped or temporary one would not be restored under.
DO $$
DECLARE
    name regclass;
BEGIN
    FOREACH name IN ARRAY '{nodegroup.attachments,nodegroup._attached_rows,nodegroup._attach_faults}'::regclass[] LOOP
        PERFORM pg_catalog.pg_extension_config_dump(name,
            'WHERE source::oid IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> ''t'')');
    END LOOP;
END $$;

-- Everyone may execute it, since the owner of an attached table needs that to add a partition.
CREATE FUNCTION nodegroup._mirror() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'attach_mirror';
COMMENT ON FUNCTION nodegroup._mirror() IS 'internal: keeps nodes in step with an attached table';

CREATE FUNCTION nodegroup._forget_attached_nodes() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'attach_forget_nodes';
COMMENT ON FUNCTION nodegroup._forget_attached_nodes() IS 'internal: unlinks the rows of sources from truncated nodes';
CREATE TRIGGER forget_attached_nodes AFTER TRUNCATE ON nodegroup.nodes
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._forget_attached_nodes();

CREATE FUNCTION nodegroup._attachment_fault(source regclass, mapping jsonb) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'attach_fault';
COMMENT ON FUNCTION nodegroup._attachment_fault(regclass, jsonb) IS 'internal: why a source cannot be mirrored as it is now';

CREATE VIEW nodegroup.attach_errors AS
SELECT source, nullif(key, '') AS key, CASE WHEN key <> '' OR copies = 1 THEN name END AS name, error
FROM nodegroup._attached_rows, pg_catalog.generate_series(1, CASE key WHEN '' THEN copies ELSE 1 END)
WHERE error IS NOT NULL
UNION ALL
SELECT source, NULL, NULL, coalesce(fault, 'changes were missed (' || missed || '); call refresh')
FROM nodegroup.attachments a, nodegroup._attachment_fault(source, mapping) AS fault,
     LATERAL (SELECT pg_catalog.string_agg(DISTINCT f.error, '; ') FROM nodegroup._attach_faults f
              WHERE f.source = a.source) AS faults (missed)
WHERE fault IS NOT NULL OR missed IS NOT NULL;
COMMENT ON VIEW nodegroup.attach_errors IS 'the rows of attached sources that are skipped, and the sources that are out of step';

CREATE FUNCTION nodegroup.attach(source regclass, mapping jsonb DEFAULT NULL) RETURNS jsonb
    LANGUAGE c AS 'MODULE_PATHNAME', 'attach_attach';
COMMENT ON FUNCTION nodegroup.attach(regclass, jsonb) IS 'mirrors a table, view or foreign table into nodes, and returns the mapping';

CREATE FUNCTION nodegroup.refresh(source regclass) RETURNS bigint
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'attach_refresh';
COMMENT ON FUNCTION nodegroup.refresh(regclass) IS 'reads an attached source again, and returns how many nodes it gives';

CREATE FUNCTION nodegroup.detach(source regclass) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'attach_detach';
COMMENT ON FUNCTION nodegroup.detach(regclass) IS 'stops mirroring a source, and keeps its nodes';
CREATE FUNCTION nodegroup._infer_mapping(source regclass) RETURNS jsonb
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names constant text[] := '{hostname,host_name,node_name,nodename,name,node,host,fqdn,machine,server}';
    switches constant text[] := '{available,is_available,in_service,schedulable,enabled,is_enabled,active,is_active,online,up}';
    mapping jsonb;
BEGIN
    WITH columns AS (
        SELECT a.attname::text AS name, lower(a.attname::text) AS word, t.typcategory AS category,
               coalesce(nullif(t.typbasetype, 0), t.oid)::regtype AS type,
               EXISTS (SELECT FROM pg_constraint WHERE conrelid = source AND contype = 'p'
                       AND conkey = ARRAY[a.attnum]) AS is_primary,
               EXISTS (SELECT FROM pg_constraint WHERE conrelid = source AND contype IN ('p', 'u')
                       AND conkey = ARRAY[a.attnum]) AS is_unique
        FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
        WHERE a.attrelid = source AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated <> 'v'
    ), name_column AS (
        SELECT name FROM columns
        WHERE (category = 'S' OR type::text LIKE '%citext') AND (word = ANY (names) OR is_unique)
        ORDER BY array_position(names, word), is_primary DESC, name LIMIT 1
    ), fields (field, name) AS (
        SELECT 'name', name FROM name_column
        UNION ALL
        SELECT 'key', name FROM columns WHERE is_primary AND name NOT IN (TABLE name_column)
        UNION ALL
        (SELECT 'available', name FROM columns WHERE category = 'B' AND word = ANY (switches)
         ORDER BY array_position(switches, word) LIMIT 1)
        UNION ALL
        SELECT name, name FROM columns
        WHERE name IN ('properties', 'capacity', 'metrics') AND type IN ('json', 'jsonb', 'nodegroup.resources')
    ), terms AS (
        -- A column is known by its whole name, or else by what comes before a unit, as in disk_gb.
        SELECT c.name, coalesce(known.term, c.word) AS term, known.unit,
               CASE WHEN known.kind = 'resource' AND c.category IN ('N', 'S') THEN 'capacity'
                    WHEN known.kind = 'metric' AND c.category IN ('N', 'S', 'B') THEN 'metrics'
                    WHEN known.kind IS NULL AND c.type IN ('real', 'double precision') THEN 'metrics'
                    WHEN known.kind IS DISTINCT FROM 'resource' THEN 'properties' END AS section
        FROM columns c LEFT JOIN LATERAL (
            SELECT t.name AS term, t.kind, coalesce(reading.unit, a.unit) AS unit
            FROM (VALUES (c.word, NULL),
                         (substring(c.word FROM '^(.+)_[kmgt]i?b$'),
                          upper(substring(c.word FROM '_([kmgt])i?b$')) || 'iB')) AS reading (word, unit)
            LEFT JOIN nodegroup.aliases a ON a.name = reading.word AND a.value IS NULL
            JOIN nodegroup.terms t ON t.name IN (reading.word, a.term)
            ORDER BY reading.unit NULLS FIRST, t.name = reading.word DESC, a.core LIMIT 1
        ) AS known ON true
        WHERE c.category IN ('S', 'N', 'B', 'E', 'A') AND c.word NOT IN ('id', 'name', 'reason')
          AND c.word !~ 'passw|secret|token' AND c.name NOT IN (SELECT name FROM fields)
    )
    SELECT jsonb_object_agg(field, value) INTO mapping FROM (
        SELECT field, to_jsonb(name) FROM fields
        UNION ALL
        SELECT section, jsonb_object_agg(term, CASE WHEN unit IS NULL THEN to_jsonb(name)
            ELSE jsonb_build_object('column', name, 'unit', unit) END ORDER BY term = lower(name), name)
        FROM terms WHERE section NOT IN (SELECT field FROM fields) GROUP BY section
    ) AS entries (field, value);

    IF mapping->'name' IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('could not tell which column of %s holds the names of the nodes', source),
            HINT = 'Pass a mapping such as {"name": "label"}.';
    END IF;
    RETURN mapping;
END
$$;
COMMENT ON FUNCTION nodegroup._infer_mapping(regclass) IS 'internal: guesses a mapping from the names and types of columns';
-- A node that lacks either property says nothing about a pair. Nodes that are alike count once.
-- The planner expects a hundred keys of a hundred values each, and would compile for seconds.
CREATE FUNCTION nodegroup.topology() RETURNS TABLE (property text, within text, exceptions jsonb)
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    SET jit = off AS $$
    WITH labels AS (
        SELECT node, label.key COLLATE "C" AS key, value
        FROM (SELECT min(id), properties FROM nodegroup.nodes GROUP BY properties) AS kinds (node, properties),
             jsonb_each(properties) AS label (key, held),
             jsonb_array_elements(CASE jsonb_typeof(held) WHEN 'array' THEN held
                                  ELSE jsonb_build_array(held) END) AS value
    ), meetings AS (
        SELECT DISTINCT part.key AS property, whole.key AS within, part.value, whole.value AS home
        FROM labels part JOIN labels whole ON whole.node = part.node AND whole.key <> part.key
    ), spans AS (
        SELECT property, within, value, count(*) = 1 AS is_nested
        FROM meetings GROUP BY property, within, value
    )
    SELECT property, within,
           coalesce(jsonb_agg(value ORDER BY value #>> '{}' COLLATE "C") FILTER (WHERE NOT is_nested), '[]')
    FROM spans GROUP BY property, within
    HAVING count(*) FILTER (WHERE is_nested) * 2 > count(*)
    ORDER BY property, within
$$;
COMMENT ON FUNCTION nodegroup.topology() IS 'which properties nest within others, and the values that do not';
-- Materialized views, because they are WAL-logged but never dumped, published, predicate-locked
-- or writable by SQL. README.md has the whole mechanism.
CREATE MATERIALIZED VIEW nodegroup._node_changes WITH (vacuum_truncate = off) AS
    SELECT 0::bigint AS xid, 0::bigint AS horizon, ''::bytea AS ids WHERE false;
CREATE INDEX _node_changes_by_xid ON nodegroup._node_changes (xid);
COMMENT ON MATERIALIZED VIEW nodegroup._node_changes IS
    'the nodes whose rows or allocations each recent transaction may have changed';

CREATE MATERIALIZED VIEW nodegroup._metric_changes WITH (vacuum_truncate = off) AS
    SELECT 0::bigint AS xid, 0::bigint AS horizon, ''::bytea AS ids WHERE false;
CREATE INDEX _metric_changes_by_xid ON nodegroup._metric_changes (xid);
COMMENT ON MATERIALIZED VIEW nodegroup._metric_changes IS
    'the nodes whose metrics each recent transaction may have changed';

CREATE FUNCTION nodegroup._note_change(source integer, old_id bigint, new_id bigint)
    RETURNS boolean LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'nodegroup_note_change';
COMMENT ON FUNCTION nodegroup._note_change(integer, bigint, bigint) IS
    'notes a changed node for the index, and returns false so that no trigger is queued';

CREATE FUNCTION nodegroup._note_truncation() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_note_truncation';
COMMENT ON FUNCTION nodegroup._note_truncation() IS 'tells the index of a TRUNCATE';

DO $$
DECLARE
    source record;
BEGIN
    FOR source IN
        SELECT * FROM (VALUES (0, 'nodes', 'id'), (1, 'allocations', 'node_id'),
                              (2, 'metrics', 'node_id')) s (number, name, id)
    LOOP
        EXECUTE format($triggers$
            CREATE TRIGGER nodegroup_capture_insert AFTER INSERT ON nodegroup.%2$I FOR EACH ROW
                WHEN (nodegroup._note_change(%1$s, '0', NEW.%3$I))
                EXECUTE FUNCTION nodegroup._note_truncation();
            CREATE TRIGGER nodegroup_capture_update AFTER UPDATE ON nodegroup.%2$I FOR EACH ROW
                WHEN (nodegroup._note_change(%1$s, OLD.%3$I, NEW.%3$I))
                EXECUTE FUNCTION nodegroup._note_truncation();
            CREATE TRIGGER nodegroup_capture_delete AFTER DELETE ON nodegroup.%2$I FOR EACH ROW
                WHEN (nodegroup._note_change(%1$s, OLD.%3$I, '0'))
                EXECUTE FUNCTION nodegroup._note_truncation();
            CREATE TRIGGER nodegroup_capture_truncate AFTER TRUNCATE ON nodegroup.%2$I
                EXECUTE FUNCTION nodegroup._note_truncation()
        $triggers$, source.number, source.name, source.id);
    END LOOP;
END
$$;

CREATE FUNCTION nodegroup.enable_index() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', tgrelid::regclass, tgname)
        FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
        WHERE relnamespace = 'nodegroup'::regnamespace AND tgenabled <> 'A'
          AND starts_with(tgname, 'nodegroup_capture_')
        ORDER BY t.oid
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;
COMMENT ON FUNCTION nodegroup.enable_index() IS
    'makes the triggers that feed the index fire always, as after pg_restore --disable-triggers';
SELECT nodegroup.enable_index();

-- Any call into the library puts its hook in place. A library that does not load must stop no DROP.
CREATE FUNCTION nodegroup._watch_drop() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM 'cpus=1'::nodegroup.resources;
EXCEPTION WHEN OTHERS THEN
    RAISE DEBUG 'could not load nodegroup: %', SQLERRM;
END
$$;
COMMENT ON FUNCTION nodegroup._watch_drop() IS
    'loads the library, which frees the shared index when the extension is dropped';
CREATE EVENT TRIGGER nodegroup_watch_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
    EXECUTE FUNCTION nodegroup._watch_drop();
COMMENT ON EVENT TRIGGER nodegroup_watch_drop IS 'frees the shared index with the extension';

CREATE FUNCTION nodegroup._bucket_heaps(
    OUT properties text[], OUT buckets bigint, OUT bytes bigint, OUT hits bigint,
    OUT derivations bigint, OUT last_use timestamptz) RETURNS SETOF record
    LANGUAGE c PARALLEL RESTRICTED ROWS 10 AS 'MODULE_PATHNAME', 'nodegroup_bucket_heaps';
COMMENT ON FUNCTION nodegroup._bucket_heaps() IS 'the rows of the view bucket_heaps';

CREATE VIEW nodegroup.bucket_heaps AS SELECT * FROM nodegroup._bucket_heaps();
COMMENT ON VIEW nodegroup.bucket_heaps IS 'the subsets of properties that are cached in shared memory';
COMMENT ON COLUMN nodegroup.bucket_heaps.hits IS 'requests for this subset';
COMMENT ON COLUMN nodegroup.bucket_heaps.derivations IS 'requests for finer subsets, answered by splitting its buckets';

CREATE FUNCTION nodegroup._shared_indexes(
    OUT database oid, OUT build bigint, OUT nodes bigint, OUT bytes_in_use bigint,
    OUT bytes_reserved bigint) RETURNS SETOF record
    LANGUAGE c PARALLEL RESTRICTED ROWS 10 AS 'MODULE_PATHNAME', 'nodegroup_shared_indexes';
COMMENT ON FUNCTION nodegroup._shared_indexes() IS 'the rows of the view shared_indexes';

CREATE VIEW nodegroup.shared_indexes AS SELECT * FROM nodegroup._shared_indexes();
COMMENT ON VIEW nodegroup.shared_indexes IS
    'the databases that have an index in shared memory, with sizes for this one';
COMMENT ON COLUMN nodegroup.shared_indexes.build IS 'changes whenever the index is built anew';

CREATE FUNCTION nodegroup.verify_index() RETURNS SETOF text
    LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_verify_index';
COMMENT ON FUNCTION nodegroup.verify_index() IS 'where the index disagrees with the tables; no rows if nowhere';

CREATE FUNCTION nodegroup.report_load(name text, metrics jsonb) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_report_load';
COMMENT ON FUNCTION nodegroup.report_load(text, jsonb) IS
    'merges load values into those of a node; a null deletes one';

-- "any" lets one argument take a number and a range set, or a timestamp and 'earliest'.
CREATE FUNCTION nodegroup.request(
    nodes "any" DEFAULT NULL,
    same text[] DEFAULT NULL,
    match jsonb DEFAULT NULL,
    filter "any" DEFAULT NULL,
    hosts text DEFAULT NULL,
    per_node "any" DEFAULT NULL,
    total "any" DEFAULT NULL,
    tasks int DEFAULT NULL,
    per_task "any" DEFAULT NULL,
    exclusive "any" DEFAULT NULL,
    rank text DEFAULT NULL,
    fit text DEFAULT NULL,
    max_per jsonb DEFAULT NULL,
    max_groups jsonb DEFAULT NULL,
    compact text DEFAULT NULL,
    balance boolean DEFAULT NULL,
    parts "any" DEFAULT NULL,
    copies int DEFAULT NULL,
    share_nodes boolean DEFAULT NULL,
    apart text[] DEFAULT NULL,
    prefer text DEFAULT NULL,
    start "any" DEFAULT NULL,
    not_before "any" DEFAULT NULL,
    deadline "any" DEFAULT NULL,
    duration "any" DEFAULT NULL,
    every interval DEFAULT NULL,
    until "any" DEFAULT NULL,
    time_zone text DEFAULT NULL,
    otherwise "any" DEFAULT NULL
) RETURNS jsonb
AS 'MODULE_PATHNAME', 'ng_request' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION nodegroup.request IS 'builds a request from typed arguments, omitting NULLs';

CREATE FUNCTION nodegroup.translate_job(body text, dialect text DEFAULT NULL)
    RETURNS jsonb LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME',
    'translate_job';
COMMENT ON FUNCTION nodegroup.translate_job(text, text) IS
    'the request in a JSDL document or a Slurm, PBS, Grid Engine or HTCondor job script';
CREATE TABLE nodegroup.load_adjustments (
    metric text PRIMARY KEY CHECK (metric <> ''),
    per_cpu float8 NOT NULL CHECK (per_cpu > '-infinity' AND per_cpu < 'infinity'),
    decay interval NOT NULL CHECK (decay > '0')
);
CREATE UNIQUE INDEX load_adjustments_any_case ON nodegroup.load_adjustments
    (pg_catalog.lower(metric COLLATE "C"));
COMMENT ON TABLE nodegroup.load_adjustments IS 'load that a new reservation is assumed to cause before reports show it';
COMMENT ON COLUMN nodegroup.load_adjustments.per_cpu IS 'added for each cpu held, and divided by num_proc for np_ metrics';
COMMENT ON COLUMN nodegroup.load_adjustments.decay IS 'the time over which it fades to zero';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.load_adjustments', '');

-- Named row types, because the executor sets up OUT arguments anew for every call.
CREATE TYPE nodegroup.placement AS (
    node text, group_key jsonb, share nodegroup.resources, score float8, during tstzrange,
    part integer, tasks integer, choice integer);
COMMENT ON TYPE nodegroup.placement IS 'a row of a placement: one part, node and occurrence';

CREATE TYPE nodegroup.node_group AS (group_key jsonb, eligible integer, score float8, nodes text[]);
COMMENT ON TYPE nodegroup.node_group IS 'a group that could serve a request';

CREATE FUNCTION nodegroup.pick(request jsonb) RETURNS SETOF nodegroup.placement
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 16
    AS 'MODULE_PATHNAME', 'nodegroup_pick';
COMMENT ON FUNCTION nodegroup.pick(jsonb) IS 'the placement of a request, or no rows';

CREATE FUNCTION nodegroup.pick(request text) RETURNS SETOF nodegroup.placement
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 16
    AS 'MODULE_PATHNAME', 'nodegroup_pick_text';
COMMENT ON FUNCTION nodegroup.pick(text) IS 'the placement of a request given as text, or no rows';

CREATE FUNCTION nodegroup.pick(nodes integer, same text[] DEFAULT '{}') RETURNS SETOF nodegroup.placement
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 16
    AS 'MODULE_PATHNAME', 'nodegroup_pick_simple';
COMMENT ON FUNCTION nodegroup.pick(integer, text[]) IS 'the placement of so many whole nodes that share properties, or no rows';

CREATE FUNCTION nodegroup.groups(request jsonb) RETURNS SETOF nodegroup.node_group
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 16
    AS 'MODULE_PATHNAME', 'nodegroup_groups';
COMMENT ON FUNCTION nodegroup.groups(jsonb) IS 'every group that could serve a request, the best first';

CREATE FUNCTION nodegroup.groups(request text) RETURNS SETOF nodegroup.node_group
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 16
    AS 'MODULE_PATHNAME', 'nodegroup_groups_text';
COMMENT ON FUNCTION nodegroup.groups(text) IS 'every group that could serve a request given as text, the best first';

CREATE FUNCTION nodegroup.groups(nodes integer, same text[] DEFAULT '{}') RETURNS SETOF nodegroup.node_group
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 16
    AS 'MODULE_PATHNAME', 'nodegroup_groups_simple';
COMMENT ON FUNCTION nodegroup.groups(integer, text[]) IS 'every group that could serve so many whole nodes that share properties, the best first';

CREATE FUNCTION nodegroup.rank_nodes(
    formula text, filter text DEFAULT NULL, top integer DEFAULT NULL)
    RETURNS TABLE (place integer, node text, score float8)
    LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_rank_nodes';
COMMENT ON FUNCTION nodegroup.rank_nodes(text, text, integer) IS
    'the available nodes by their score now, the lowest first';

CREATE FUNCTION nodegroup.explain(request jsonb)
    RETURNS TABLE (step text, nodes integer, detail text, data jsonb)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 16
    AS 'MODULE_PATHNAME', 'nodegroup_explain';
COMMENT ON FUNCTION nodegroup.explain(jsonb) IS
    'whether a request fits, and if not, why and what would help';

CREATE FUNCTION nodegroup.explain(request text)
    RETURNS TABLE (step text, nodes integer, detail text, data jsonb)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 16
    AS 'MODULE_PATHNAME', 'nodegroup_explain_text';
COMMENT ON FUNCTION nodegroup.explain(text) IS
    'whether a request given as text fits, and if not, why and what would help';
CREATE FUNCTION nodegroup._normalize_allocation() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_normalize_allocation';
COMMENT ON FUNCTION nodegroup._normalize_allocation() IS 'checks an allocation and finds its node';
REVOKE EXECUTE ON FUNCTION nodegroup._normalize_allocation() FROM PUBLIC;

CREATE FUNCTION nodegroup._guard_inserted() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_guard_inserted';
COMMENT ON FUNCTION nodegroup._guard_inserted() IS 'refuses allocations that would overbook';
REVOKE EXECUTE ON FUNCTION nodegroup._guard_inserted() FROM PUBLIC;

CREATE FUNCTION nodegroup._guard_updated() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_guard_updated';
COMMENT ON FUNCTION nodegroup._guard_updated() IS 'refuses a change of an allocation that would overbook';
REVOKE EXECUTE ON FUNCTION nodegroup._guard_updated() FROM PUBLIC;

CREATE FUNCTION nodegroup._guard_removed_nodes() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_guard_removed_nodes';
COMMENT ON FUNCTION nodegroup._guard_removed_nodes() IS 'refuses to remove a node that has an unfinished reservation';
REVOKE EXECUTE ON FUNCTION nodegroup._guard_removed_nodes() FROM PUBLIC;

CREATE FUNCTION nodegroup._follow_rename() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_follow_rename';
COMMENT ON FUNCTION nodegroup._follow_rename() IS 'carries a node''s new name into its allocations';
REVOKE EXECUTE ON FUNCTION nodegroup._follow_rename() FROM PUBLIC;

CREATE FUNCTION nodegroup._follow_reservation() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_follow_reservation';
COMMENT ON FUNCTION nodegroup._follow_reservation() IS 'removes allocations with their reservation';
REVOKE EXECUTE ON FUNCTION nodegroup._follow_reservation() FROM PUBLIC;

CREATE TRIGGER follow_deleted AFTER DELETE ON nodegroup.reservations
    FOR EACH ROW EXECUTE FUNCTION nodegroup._follow_reservation();
CREATE TRIGGER follow_truncated AFTER TRUNCATE ON nodegroup.reservations
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._follow_reservation();
CREATE TRIGGER keep_id AFTER UPDATE OF id ON nodegroup.reservations
    FOR EACH ROW WHEN (OLD.id <> NEW.id) EXECUTE FUNCTION nodegroup._follow_reservation();

CREATE TRIGGER zz_normalize BEFORE INSERT OR UPDATE ON nodegroup.allocations
    FOR EACH ROW EXECUTE FUNCTION nodegroup._normalize_allocation();
CREATE TRIGGER guard_inserted AFTER INSERT ON nodegroup.allocations
    REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._guard_inserted();
CREATE TRIGGER guard_updated AFTER UPDATE ON nodegroup.allocations
    FOR EACH ROW EXECUTE FUNCTION nodegroup._guard_updated();

CREATE TRIGGER guard_deleted AFTER DELETE ON nodegroup.nodes
    REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._guard_removed_nodes();
CREATE TRIGGER guard_truncated AFTER TRUNCATE ON nodegroup.nodes
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._guard_removed_nodes();
CREATE TRIGGER follow_rename AFTER UPDATE OF name ON nodegroup.nodes
    FOR EACH ROW WHEN (OLD.name <> NEW.name) EXECUTE FUNCTION nodegroup._follow_rename();

CREATE TYPE nodegroup.booked_placement AS (
    reservation bigint, node text, group_key jsonb, share nodegroup.resources, score float8,
    during tstzrange, part integer, tasks integer, choice integer);
COMMENT ON TYPE nodegroup.booked_placement IS 'a row of a placement that has been reserved';

-- The functions in C write with the rights of the tables' owner, so EXECUTE is the right to book.
CREATE FUNCTION nodegroup.reserve(request jsonb, name text DEFAULT NULL, owner text DEFAULT NULL)
    RETURNS SETOF nodegroup.booked_placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_reserve';
COMMENT ON FUNCTION nodegroup.reserve(jsonb, text, text) IS
    'picks and books at once, and raises if it cannot';
REVOKE EXECUTE ON FUNCTION nodegroup.reserve(jsonb, text, text) FROM PUBLIC;

CREATE FUNCTION nodegroup.reserve(request text, name text DEFAULT NULL, owner text DEFAULT NULL)
    RETURNS SETOF nodegroup.booked_placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_reserve_text';
COMMENT ON FUNCTION nodegroup.reserve(text, text, text) IS
    'picks and books at once, and raises if it cannot';
REVOKE EXECUTE ON FUNCTION nodegroup.reserve(text, text, text) FROM PUBLIC;

CREATE FUNCTION nodegroup.try_reserve(request jsonb, name text DEFAULT NULL, owner text DEFAULT NULL)
    RETURNS SETOF nodegroup.booked_placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_try_reserve';
COMMENT ON FUNCTION nodegroup.try_reserve(jsonb, text, text) IS
    'picks and books at once, and returns no rows if it cannot';
REVOKE EXECUTE ON FUNCTION nodegroup.try_reserve(jsonb, text, text) FROM PUBLIC;

CREATE FUNCTION nodegroup.try_reserve(request text, name text DEFAULT NULL, owner text DEFAULT NULL)
    RETURNS SETOF nodegroup.booked_placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_try_reserve_text';
COMMENT ON FUNCTION nodegroup.try_reserve(text, text, text) IS
    'picks and books at once, and returns no rows if it cannot';
REVOKE EXECUTE ON FUNCTION nodegroup.try_reserve(text, text, text) FROM PUBLIC;

CREATE FUNCTION nodegroup.release(reservation bigint, during tstzrange DEFAULT NULL) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_release';
COMMENT ON FUNCTION nodegroup.release(bigint, tstzrange) IS
    'gives back what is left of a reservation, or a stretch of it';
REVOKE EXECUTE ON FUNCTION nodegroup.release(bigint, tstzrange) FROM PUBLIC;

CREATE FUNCTION nodegroup.extend(reservation bigint, until timestamptz) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_extend';
COMMENT ON FUNCTION nodegroup.extend(bigint, timestamptz) IS
    'moves the end of a reservation, or the until of a recurring one';
REVOKE EXECUTE ON FUNCTION nodegroup.extend(bigint, timestamptz) FROM PUBLIC;

CREATE FUNCTION nodegroup.maintenance(nodes text, during tstzrange, reason text DEFAULT NULL)
    RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    begins timestamptz := greatest(lower(during), statement_timestamp());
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

CREATE FUNCTION nodegroup.capacity(
    filter text DEFAULT NULL, during tstzrange DEFAULT NULL, measure text DEFAULT 'free')
    RETURNS nodegroup.timeline
    LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_capacity';
COMMENT ON FUNCTION nodegroup.capacity(text, tstzrange, text) IS
    'what is free, used or there in total over time, on the available nodes that meet a filter';

CREATE FUNCTION nodegroup._match_rules(request jsonb, choice integer)
    RETURNS TABLE (part integer, property text, allowed jsonb)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 1
    AS 'MODULE_PATHNAME', 'nodegroup_match_rules';
COMMENT ON FUNCTION nodegroup._match_rules(jsonb, integer) IS
    'the property values that a request allows in each part of its placement';

-- Times are gathered into one multirange per node or group before they meet the bookings, so that
-- no join pairs bookings with bookings. Statistics soon take all bookings for finished, and nested
-- loops chosen on that belief would be quadratic. NULL stands for all nodes.
CREATE FUNCTION nodegroup._conflicts(node_ids bigint[])
    RETURNS TABLE (reservation bigint, node text, during tstzrange, cause text)
    LANGUAGE plpgsql STABLE PARALLEL RESTRICTED ROWS 100
    SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off
    SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
BEGIN RETURN QUERY
WITH unfinished AS NOT MATERIALIZED (
    SELECT * FROM nodegroup.allocations
    WHERE coalesce(upper(during), 'infinity') > statement_timestamp()
), booked AS NOT MATERIALIZED (
    SELECT * FROM unfinished WHERE NOT maintenance AND (node_ids IS NULL OR node_id = ANY (node_ids))
), present AS NOT MATERIALIZED (
    SELECT * FROM nodegroup.nodes WHERE node_ids IS NULL OR id = ANY (node_ids)
), closed AS (
    SELECT node_id, range_agg(during) AS times FROM unfinished
    WHERE maintenance AND (node_ids IS NULL OR node_id = ANY (node_ids)) GROUP BY node_id
), overbooked AS (
    SELECT n.id AS node_id, term, range_agg(s.during) AS times
    FROM (SELECT node_id, nodegroup.timeline_agg(during, share) AS used FROM booked GROUP BY node_id) u
    JOIN present n ON n.id = u.node_id
    CROSS JOIN nodegroup.steps(u.used) s
    CROSS JOIN jsonb_object_keys(s.amount::jsonb) term
    WHERE NOT nodegroup.fits(nodegroup.max_capacity(u.used, '(,)'), n.capacity)
      AND nodegroup.amount(s.amount, term) > nodegroup.amount(n.capacity, term)
    GROUP BY n.id, term
), rules AS MATERIALIZED (
    SELECT r.id AS reservation, m.*
    FROM nodegroup.reservations r
    CROSS JOIN nodegroup._match_rules(r.request, r.choice) m
    WHERE r.id = ANY (ARRAY(SELECT DISTINCT reservation FROM booked))
      AND r.request::text COLLATE "C" ILIKE '%"match"%' -- spares most requests the parser
), holds AS (
    SELECT b.reservation, property, value, range_agg(b.during) AS times
    FROM unfinished b
    JOIN nodegroup.nodes n ON n.id = b.node_id
    CROSS JOIN unnest(b.exclusive_groups) property
    CROSS JOIN jsonb_path_query(n.properties -> property, 'lax $[*]') value
    WHERE b.exclusive_groups IS NOT NULL
    GROUP BY b.reservation, property, value
), held AS (
    SELECT g.property, g.value, range_agg(s.during) AS once,
           coalesce(range_agg(s.during) FILTER (WHERE nodegroup.amount(s.amount, 'holders') > 1),
                    '{}') AS twice
    FROM (SELECT property, value, nodegroup.timeline_agg(stretch, 'holders=1') AS holders
          FROM holds, unnest(times) stretch GROUP BY property, value) g
    CROSS JOIN nodegroup.steps(g.holders) s
    GROUP BY g.property, g.value
), memberships AS MATERIALIZED ( -- or each node might meet each held group before its values do
    SELECT n.id AS node_id, p.property, value
    FROM (SELECT DISTINCT property FROM holds) p
    CROSS JOIN present n
    CROSS JOIN jsonb_path_query(n.properties -> p.property, 'lax $[*]') value
), broken (reservation, node, times, cause) AS (
    SELECT b.reservation, b.node, multirange(b.during) * c.times, 'maintenance'
    FROM booked b JOIN closed c ON c.node_id = b.node_id AND c.times && b.during
    JOIN present n ON n.id = b.node_id
    UNION ALL
    SELECT b.reservation, b.node, multirange(b.during), 'unavailable'
    FROM booked b JOIN present n ON n.id = b.node_id
    WHERE NOT n.available
    UNION ALL
    SELECT b.reservation, b.node, multirange(b.during), 'removed'
    FROM booked b
    WHERE NOT EXISTS (SELECT FROM present n WHERE n.id = b.node_id)
      AND NOT row_security_active('nodegroup.nodes'::regclass) -- it may be merely hidden
    UNION ALL
    SELECT b.reservation, b.node, multirange(b.during) * o.times, 'capacity'
    FROM booked b JOIN overbooked o ON o.node_id = b.node_id AND o.times && b.during
    WHERE nodegroup.amount(b.share, o.term) > 0
    UNION ALL
    SELECT b.reservation, b.node, multirange(b.during), 'group'
    FROM booked b JOIN present n ON n.id = b.node_id
    WHERE CASE WHEN jsonb_typeof(b.group_key) = 'object' AND NOT n.properties @> b.group_key
               THEN EXISTS (SELECT FROM jsonb_each(b.group_key) k
                            WHERE (n.properties -> k.key @> k.value) IS NOT TRUE) END
    UNION ALL
    SELECT b.reservation, b.node, multirange(b.during), 'match'
    FROM booked b
    JOIN rules m ON m.reservation = b.reservation AND m.part = b.part
    JOIN present n ON n.id = b.node_id
    WHERE CASE WHEN m.allowed @> (n.properties -> m.property) THEN false
               ELSE NOT EXISTS (SELECT FROM jsonb_path_query(n.properties -> m.property, 'lax $[*]') value
                                WHERE m.allowed @> value) END
    UNION ALL
    SELECT b.reservation, b.node,
           multirange(b.during) * h.twice
               + (multirange(b.during) * h.once - coalesce(own.times, '{}')), 'exclusive'
    FROM booked b
    JOIN memberships m ON m.node_id = b.node_id
    JOIN held h ON h.property = m.property AND h.value = m.value AND h.once && b.during
    LEFT JOIN holds own
        ON own.reservation = b.reservation AND own.property = m.property AND own.value = m.value
    WHERE h.twice && b.during OR (own.times @> b.during) IS NOT TRUE
)
SELECT reservation, node, during, cause
FROM (SELECT reservation, node, cause,
             range_agg(times) * tstzmultirange(tstzrange(statement_timestamp(), NULL)) AS times
      FROM broken GROUP BY reservation, node, cause) merged
CROSS JOIN unnest(times) during;
END
$$;
COMMENT ON FUNCTION nodegroup._conflicts(bigint[]) IS 'the rows of the view conflicts on some nodes';

CREATE VIEW nodegroup.conflicts WITH (security_invoker) AS
SELECT reservation, node COLLATE "C" AS node, during, cause FROM nodegroup._conflicts(NULL);
COMMENT ON VIEW nodegroup.conflicts IS
    'the unfinished stretches of bookings that maintenance or an inventory change has broken';
COMMENT ON COLUMN nodegroup.conflicts.during IS 'the broken stretch, from now on';
COMMENT ON COLUMN nodegroup.conflicts.cause IS
    'maintenance, unavailable, removed, capacity, group, match or exclusive';

CREATE FUNCTION nodegroup.repair(reservation bigint) RETURNS SETOF nodegroup.placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_repair';
COMMENT ON FUNCTION nodegroup.repair(bigint) IS
    'replaces the nodes that a reservation has lost and returns its placement, or raises';
REVOKE EXECUTE ON FUNCTION nodegroup.repair(bigint) FROM PUBLIC;
-- Triggers stand in for foreign keys here, since a parallel restore loads the tables in any order.
-- The C code reads the leading columns by number and compares names bytewise.
CREATE TABLE nodegroup.dags (
    name text COLLATE "C" PRIMARY KEY
        CONSTRAINT name_has_1_to_255_bytes CHECK (octet_length(name) BETWEEN 1 AND 255),
    priority bigint NOT NULL DEFAULT 0,
    scheme text NOT NULL DEFAULT 'explicit_plus_dag'
        CONSTRAINT scheme_is_known
        CHECK (scheme IN ('max', 'max_plus_dag', 'sum', 'explicit_plus_dag'))
);
COMMENT ON TABLE nodegroup.dags IS 'Workflows, each with a priority and a scheme that passes it on to its jobs';

CREATE TABLE nodegroup.jobs (
    dag text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL
        CONSTRAINT name_has_1_to_1000_bytes CHECK (octet_length(name) BETWEEN 1 AND 1000),
    priority bigint NOT NULL DEFAULT 0,
    request jsonb,
    state text NOT NULL DEFAULT 'waiting'
        CONSTRAINT state_is_known
        CHECK (state IN ('waiting', 'planned', 'running', 'impossible', 'succeeded', 'failed')),
    subdag text COLLATE "C",
    kind text NOT NULL DEFAULT 'job'
        CONSTRAINT kind_is_known CHECK (kind IN ('job', 'final', 'service')),
    id bigint GENERATED BY DEFAULT AS IDENTITY,
    reservation bigint,
    reason text,
    PRIMARY KEY (dag, name),
    -- Names grow with each level, so sub-DAGs cannot form a cycle.
    CONSTRAINT name_starts_with_subdag CHECK (starts_with(name, subdag || '/'))
);
CREATE INDEX jobs_by_subdag ON nodegroup.jobs (subdag, dag) WHERE subdag IS NOT NULL;
COMMENT ON TABLE nodegroup.jobs IS 'The jobs of each DAG, those of its sub-DAGs included';
COMMENT ON COLUMN nodegroup.jobs.subdag IS 'The job that stands for the sub-DAG which this one is in';
COMMENT ON COLUMN nodegroup.jobs.id IS 'Insertion order, which breaks ties between priorities';
COMMENT ON COLUMN nodegroup.jobs.reason IS 'Why the last cycle could not book the job';
COMMENT ON SEQUENCE nodegroup.jobs_id_seq IS 'Numbers jobs in insertion order';

CREATE TABLE nodegroup.dependencies (
    dag text COLLATE "C" NOT NULL,
    parent text COLLATE "C" NOT NULL,
    child text COLLATE "C" NOT NULL,
    weak boolean NOT NULL DEFAULT false,
    PRIMARY KEY (dag, parent, child)
);
CREATE INDEX dependencies_by_child ON nodegroup.dependencies (child, dag);
COMMENT ON TABLE nodegroup.dependencies IS 'Which job waits for which';
COMMENT ON COLUMN nodegroup.dependencies.weak IS 'The child runs even if the parent fails';

SELECT pg_catalog.pg_extension_config_dump('nodegroup.dags', '');
SELECT pg_catalog.pg_extension_config_dump('nodegroup.jobs', '');
SELECT pg_catalog.pg_extension_config_dump('nodegroup.jobs_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('nodegroup.dependencies', '');

CREATE FUNCTION nodegroup._check_jobs() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_check_jobs';
COMMENT ON FUNCTION nodegroup._check_jobs() IS 'Refuses jobs whose DAG or sub-DAG does not exist';

CREATE FUNCTION nodegroup._check_dependencies() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_check_dependencies';
COMMENT ON FUNCTION nodegroup._check_dependencies() IS 'Refuses cycles, and dependencies on unknown jobs';

CREATE FUNCTION nodegroup._follow_dags() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_follow_dags';
COMMENT ON FUNCTION nodegroup._follow_dags() IS 'Passes the renaming or removal of a DAG on to its jobs';

CREATE FUNCTION nodegroup._follow_jobs() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_follow_jobs';
COMMENT ON FUNCTION nodegroup._follow_jobs() IS 'Passes the renaming or removal of a job on to its dependencies and its sub-DAG';

REVOKE ALL ON FUNCTION nodegroup._check_jobs(), nodegroup._check_dependencies(),
    nodegroup._follow_dags(), nodegroup._follow_jobs() FROM PUBLIC;

CREATE TRIGGER check_inserted AFTER INSERT ON nodegroup.jobs
REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._check_jobs();
CREATE TRIGGER check_inserted AFTER INSERT ON nodegroup.dependencies
REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._check_dependencies();
CREATE TRIGGER check_updated AFTER UPDATE ON nodegroup.dependencies
REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._check_dependencies();

CREATE TRIGGER follow_renamed AFTER UPDATE ON nodegroup.dags
FOR EACH ROW WHEN (old.name <> new.name) EXECUTE FUNCTION nodegroup._follow_dags();
CREATE TRIGGER follow_deleted AFTER DELETE ON nodegroup.dags
REFERENCING OLD TABLE AS gone FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._follow_dags();
CREATE TRIGGER follow_truncated AFTER TRUNCATE ON nodegroup.dags
FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._follow_dags();

CREATE TRIGGER follow_renamed AFTER UPDATE ON nodegroup.jobs
FOR EACH ROW WHEN (old.name <> new.name OR old.dag <> new.dag OR old.subdag IS DISTINCT FROM new.subdag)
EXECUTE FUNCTION nodegroup._follow_jobs();
CREATE TRIGGER follow_deleted AFTER DELETE ON nodegroup.jobs
REFERENCING OLD TABLE AS gone FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._follow_jobs();
CREATE TRIGGER follow_truncated AFTER TRUNCATE ON nodegroup.jobs
FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._follow_jobs();

CREATE FUNCTION nodegroup._check_scheme(scheme text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'workflow_check_scheme';
COMMENT ON FUNCTION nodegroup._check_scheme(text) IS 'The name of a priority scheme, or an error that lists them';

CREATE FUNCTION nodegroup.add_dag(name text, priority bigint DEFAULT 0, scheme text DEFAULT 'explicit_plus_dag')
RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO nodegroup.dags (name, priority, scheme)
    VALUES (name, coalesce(priority, 0), nodegroup._check_scheme(coalesce(scheme, 'explicit_plus_dag')));
END;
COMMENT ON FUNCTION nodegroup.add_dag(text, bigint, text) IS 'Adds an empty DAG';

CREATE FUNCTION nodegroup.add_job(dag text, name text, priority bigint DEFAULT 0, request jsonb DEFAULT NULL,
                                  parents text[] DEFAULT '{}', subdag text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    prefix text := coalesce(subdag || '/', '');
BEGIN
    INSERT INTO nodegroup.jobs (dag, name, priority, request, subdag)
    VALUES (dag, prefix || name, coalesce(priority, 0), request, subdag);
    IF cardinality(parents) > 0 THEN
        INSERT INTO nodegroup.dependencies (dag, parent, child)
        SELECT DISTINCT dag, prefix || parent, prefix || name FROM unnest(parents) AS parent;
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup.add_job(text, text, bigint, jsonb, text[], text)
IS 'Adds a job that waits for its parents, to a DAG or to the sub-DAG that another job stands for';

CREATE FUNCTION nodegroup.import_dag(name text, body text, files jsonb DEFAULT '{}', priority bigint DEFAULT 0)
RETURNS int LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_import_dag';
COMMENT ON FUNCTION nodegroup.import_dag(text, text, jsonb, bigint) IS 'Adds the DAG in a DAGMan file and counts its jobs';

CREATE FUNCTION nodegroup.job_priorities(dag text, scheme text DEFAULT NULL)
RETURNS TABLE (job text, explicit bigint, effective bigint)
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'workflow_job_priorities';
COMMENT ON FUNCTION nodegroup.job_priorities(text, text) IS 'Each job''s own priority, and its effective one under a scheme';
CREATE FUNCTION nodegroup._release_job() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_release_job';
COMMENT ON FUNCTION nodegroup._release_job() IS 'Releases the reservation of a job that no longer needs it';

CREATE TRIGGER release_updated AFTER UPDATE ON nodegroup.jobs
FOR EACH ROW WHEN (old.state IN ('planned', 'running') AND new.state NOT IN ('planned', 'running'))
EXECUTE FUNCTION nodegroup._release_job();
CREATE TRIGGER release_deleted AFTER DELETE ON nodegroup.jobs
FOR EACH ROW WHEN (old.state IN ('planned', 'running')) EXECUTE FUNCTION nodegroup._release_job();

CREATE FUNCTION nodegroup._release_jobs() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM nodegroup.release(id) FROM nodegroup.reservations
    WHERE id IN (SELECT reservation FROM nodegroup.jobs WHERE state IN ('planned', 'running'));
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION nodegroup._release_jobs() IS 'Releases the reservations of all jobs';

CREATE TRIGGER release_truncated BEFORE TRUNCATE ON nodegroup.jobs
FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._release_jobs();

CREATE FUNCTION nodegroup._unlink_jobs() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_unlink_jobs';
COMMENT ON FUNCTION nodegroup._unlink_jobs() IS 'Unlinks jobs from truncated reservations';
REVOKE ALL ON FUNCTION nodegroup._unlink_jobs() FROM PUBLIC;

CREATE TRIGGER unlink_jobs AFTER TRUNCATE ON nodegroup.reservations
FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._unlink_jobs();

CREATE FUNCTION nodegroup.schedule(max_jobs int DEFAULT NULL)
RETURNS TABLE (dag text, job text, outcome text, reservation bigint, during tstzrange)
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_schedule';
COMMENT ON FUNCTION nodegroup.schedule(int) IS 'Books the ready jobs in priority order, each at its earliest start';

CREATE FUNCTION nodegroup.finish_job(dag text, job text, succeeded boolean DEFAULT true)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
BEGIN
    IF num_nulls(dag, job, succeeded) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'dag, job and succeeded must not be null';
    END IF;
    IF EXISTS (SELECT FROM nodegroup.jobs j WHERE j.subdag = job COLLATE "C" AND j.dag = finish_job.dag COLLATE "C") THEN
        RAISE invalid_parameter_value USING MESSAGE = format('job "%s" stands for a sub-DAG', job),
            HINT = 'It finishes when the jobs within it have.';
    END IF;
    UPDATE nodegroup.jobs j SET state = CASE WHEN succeeded THEN 'succeeded' ELSE 'failed' END, reason = NULL
    WHERE j.dag = finish_job.dag COLLATE "C" AND j.name = job COLLATE "C";
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('DAG "%s" has no job "%s"', dag, job);
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup.finish_job(text, text, boolean) IS 'Records how a job ended, and frees its nodes';
-- Both views find allocations by the expression of allocations_by_end, which skips history.
-- This part is a function because the planner expects thousands of values of each property, and
-- would compile for seconds.
CREATE FUNCTION nodegroup._held_nodes()
    RETURNS TABLE (node_id bigint, used nodegroup.resources, is_closed boolean, in_maintenance boolean,
                   reason text, reservations bigint[], until timestamptz)
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
WITH unfinished AS MATERIALIZED (
    SELECT a.*, a.during @> statement_timestamp() AS is_current
    FROM nodegroup.allocations a
    WHERE coalesce(upper(a.during), 'infinity') > statement_timestamp()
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
           bool_or(a.during @> statement_timestamp()) AS is_current,
           min(lower(a.during)) AS starts,
           count(DISTINCT n.id)::integer AS nodes,
           nodegroup.hostlist_agg(n.name) AS hosts
    FROM nodegroup.allocations a JOIN nodegroup.nodes n ON n.id = a.node_id
    WHERE coalesce(upper(a.during), 'infinity') > statement_timestamp()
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
     LATERAL (SELECT * FROM nodegroup.reservations WHERE id = u.reservation OFFSET 0) AS r
ORDER BY u.starts, r.id;
COMMENT ON VIEW nodegroup.reservation_status IS 'the reservations that have not finished';
COMMENT ON COLUMN nodegroup.reservation_status.name IS 'for maintenance, its reason';
COMMENT ON COLUMN nodegroup.reservation_status.state IS 'active, planned or maintenance';
COMMENT ON COLUMN nodegroup.reservation_status.starts IS 'of the current or next occurrence, to the second';
COMMENT ON COLUMN nodegroup.reservation_status.ends IS 'of the last occurrence, to the second; NULL for never';
COMMENT ON COLUMN nodegroup.reservation_status.hosts IS 'a hostlist, cut to 24 characters';

CREATE FUNCTION nodegroup._html(plain text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN replace(replace(replace(replace(replace(left(plain, 120),
           '&', '&amp;'), '<', '&lt;'), '>', '&gt;'), '"', '&quot;'), '''', '&#39;')
       || CASE WHEN length(plain) > 120 THEN '&hellip;' ELSE '' END;
COMMENT ON FUNCTION nodegroup._html(text) IS 'internal: a label, shortened and escaped for an element or an attribute';

CREATE FUNCTION nodegroup._report_grouping() RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT key
    FROM (SELECT key, count(*) AS nodes, count(DISTINCT value) AS groups
          FROM nodegroup.nodes, jsonb_each(properties) GROUP BY key) AS candidates,
         (SELECT count(*) FROM nodegroup.nodes) AS fleet (size)
    ORDER BY groups BETWEEN 2 AND least(400, nodes - 1) DESC, nodes * 2 > size DESC,
             array_position('{rack,switch,infiniband,chassis,zone,partition}', key),
             abs(ln(groups / sqrt(size))), key COLLATE "C"
    LIMIT 1
$$;
COMMENT ON FUNCTION nodegroup._report_grouping() IS 'internal: the property that divides the fleet into the most legible map';

-- A small fleet gets a cell for each node, and a large one a bar for each group.
CREATE FUNCTION nodegroup._report_map(group_by text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    SET jit = off SET enable_nestloop = off AS $$
    WITH states (state, place) AS (
        SELECT * FROM unnest('{exclusive,shared,idle,maintenance,unavailable}'::text[]) WITH ORDINALITY
    ), labelled AS (
        SELECT n.id, s.*,
               CASE jsonb_typeof(n.properties -> group_by) WHEN 'array'
                    THEN (SELECT string_agg(e, ', ' ORDER BY e COLLATE "C")
                          FROM jsonb_array_elements_text(n.properties -> group_by) AS e)
                    ELSE n.properties ->> group_by END COLLATE "C" AS value
        FROM nodegroup.node_status s JOIN nodegroup.nodes n ON n.name = s.node
    ), tiles AS (
        SELECT *, least(dense_rank() OVER (ORDER BY value IS NULL, substring(value FROM '^[^0-9]*'),
                                           substring(value FROM '[0-9]{1,18}')::bigint, value), 401) AS tile,
               count(*) OVER () <= 1500 AS has_cells
        FROM labelled
    ), bars AS (
        SELECT tile, string_agg(format('<i class="%s" style="flex:%s"></i>', state, nodes), '' ORDER BY place) AS bar,
               string_agg(nodes || ' ' || state, ', ' ORDER BY place) AS counts
        FROM (SELECT tile, state, count(*) AS nodes FROM tiles GROUP BY tile, state) AS t
             JOIN states USING (state)
        GROUP BY tile
    ), drawn AS (
        SELECT tile, count(*) AS nodes, count(*) FILTER (WHERE state = 'idle') AS idle,
               CASE WHEN tile = 401 AND count(value) > 0 THEN '<em>all others</em>'
                    WHEN group_by IS NULL THEN '<em>all nodes</em>'
                    ELSE coalesce(nodegroup._html(min(value)), '<em>none</em>') END AS label,
               string_agg(format('<i class="%s" title="%s"></i>', state,
                                 concat_ws('&#10;', nodegroup._html(node) || ': ' || state,
                                           'free: ' || nodegroup._html(nullif(free::text, '')),
                                           nodegroup._html(reason))), '' ORDER BY id)
                   FILTER (WHERE has_cells) AS cells
        FROM tiles GROUP BY tile
    )
    SELECT format(E'<p class="legend">%s</p>\n<div class="map %s">\n%s\n</div>',
        (SELECT string_agg(format('<span><i class="%s"></i>%s <b>%s</b></span>', state, state,
                                  (SELECT count(*) FROM labelled l WHERE l.state = s.state)), '' ORDER BY place)
         FROM states s),
        CASE WHEN count(cells) > 0 THEN 'cells' ELSE 'bars' END,
        string_agg(format('<div title="%s"%s><h3><span>%s</span><small>%s/%s</small></h3><p>%s</p></div>',
                          counts, CASE WHEN cells IS NOT NULL AND nodes > 100 THEN ' class="wide"' END,
                          label, idle, nodes, coalesce(cells, bar)), E'\n' ORDER BY tile))
    FROM drawn JOIN bars USING (tile)
$$;
COMMENT ON FUNCTION nodegroup._report_map(text) IS 'internal: the report''s map of the fleet';

CREATE FUNCTION nodegroup._report_percent(instant timestamptz, shown tstzrange) RETURNS numeric
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN trim_scale(round(100 * extract(epoch FROM instant - lower(shown))
                        / extract(epoch FROM upper(shown) - lower(shown)), 2));
COMMENT ON FUNCTION nodegroup._report_percent(timestamptz, tstzrange) IS 'internal: how far along the report''s time axis an instant lies';

CREATE FUNCTION nodegroup._report_axis(shown tstzrange) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('<div class="row axis"><span></span><p><span style="left:0">now</span>%s</p></div>',
                  string_agg(format('<span style="left:%s%%">%s</span>', percent,
                                    to_char(tick, CASE WHEN tick::time = '00:00' THEN 'Dy FMDD Mon' ELSE 'HH24:MI' END)),
                             '' ORDER BY tick))
    FROM (SELECT min(step) FROM unnest('{1 hour,2 hours,3 hours,6 hours,12 hours,1 day,2 days,4 days}'::interval[]) AS step
          WHERE step * 9 >= upper(shown) - lower(shown)) AS spacing (step),
         generate_series(date_trunc('day', lower(shown))::timestamp, upper(shown)::timestamp, step) AS tick,
         nodegroup._report_percent(tick::timestamptz, shown) AS percent
    WHERE percent BETWEEN 5 AND 93
$$;
COMMENT ON FUNCTION nodegroup._report_axis(tstzrange) IS 'internal: the report''s time axis';

CREATE FUNCTION nodegroup._report_reservations(shown tstzrange) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH visible AS (
        SELECT a.reservation, count(DISTINCT n.id) AS nodes, bool_or(a.exclusive) AS exclusive,
               range_agg(a.during * shown) AS times,
               sum(upper(a.during * shown) - lower(a.during * shown)) AS node_time
        FROM nodegroup.allocations a JOIN nodegroup.nodes n ON n.id = a.node_id
        WHERE coalesce(upper(a.during), 'infinity') > lower(shown) AND a.during && shown
        GROUP BY a.reservation
    ), largest AS (
        SELECT * FROM visible ORDER BY node_time DESC, reservation LIMIT 24
    )
    SELECT coalesce(string_agg(format(
               '<div class="row"><span title="%1$s, %2$s"><b>%1$s</b> %2$s</span><p>%3$s</p><small>%4$s</small></div>',
               nodegroup._html(coalesce(r.name, r.reason, '#' || r.id)), nodegroup._html(r.owner),
               bars, nodes || CASE nodes WHEN 1 THEN ' node' ELSE ' nodes' END), E'\n' ORDER BY lower(times), r.id)
           || nodegroup._report_axis(shown), '<p class="note">Nothing is reserved in this time.</p>')
           || coalesce((SELECT format('<p class="note">The 24 largest of %s, by node-hours.</p>', count(*))
                        FROM visible HAVING count(*) > 24), '')
    FROM largest JOIN nodegroup.reservations r ON r.id = reservation, LATERAL (
        -- Occurrences too close to tell apart are drawn as one.
        SELECT string_agg(format('<i class="%s" style="left:%s%%;width:%s%%"></i>',
                                 CASE WHEN r.kind = 'maintenance' THEN r.kind
                                      WHEN exclusive THEN 'exclusive' ELSE 'shared' END,
                                 lower(bar) / 4::float8, (upper(bar) - lower(bar)) / 4::float8), '')
        FROM unnest((SELECT range_agg(int4range(floor(4 * nodegroup._report_percent(lower(t), shown))::integer,
                                                ceil(4 * nodegroup._report_percent(upper(t), shown))::integer))
                     FROM unnest(times) AS t)) AS bar) AS drawn (bars)
$$;
COMMENT ON FUNCTION nodegroup._report_reservations(tstzrange) IS 'internal: the report''s chart of reservations';

CREATE FUNCTION nodegroup._report_amount(term text, amount numeric) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN CASE WHEN EXISTS (SELECT FROM nodegroup.terms t WHERE t.name = term AND t.unit = 'bytes')
            THEN (SELECT trim_scale(round(amount / 1024::numeric ^ power, 1))
                         || ' ' || ('{B,KiB,MiB,GiB,TiB,PiB}'::text[])[power + 1]
                  FROM least(floor(log(1024, greatest(amount, 1)))::integer, 5) AS power)
            ELSE trim_scale(amount)::text END;
COMMENT ON FUNCTION nodegroup._report_amount(text, numeric) IS 'internal: an amount, rounded for people';

-- Each of a chart's 240 columns shows the least that is free at any time within it.
CREATE FUNCTION nodegroup._report_capacity(shown tstzrange) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH fleet AS MATERIALIZED (
        SELECT nodegroup.capacity(NULL, shown) AS free, (upper(shown) - lower(shown)) / 240 AS width,
               nodegroup.capacity_at(nodegroup.capacity(NULL, shown, 'total'), lower(shown)) AS total
    ), charted AS (
        SELECT key AS term, value::numeric AS total,
               row_number() OVER (ORDER BY array_position('{nodes,cpus,gpus,memory}', key), key COLLATE "C") AS place
        FROM fleet, jsonb_each(total::jsonb) ORDER BY place LIMIT 6
    ), columns AS MATERIALIZED (
        SELECT x, nodegroup.min_capacity(free, tstzrange(lower(shown) + x * width, lower(shown) + (x + 1) * width) * shown) AS least_free
        FROM fleet, generate_series(0, 239) AS x
    )
    SELECT coalesce(string_agg(format(
               '<div class="row chart"><span><b>%s</b><br>%s of %s free now</span>'
               '<svg viewBox="0 0 240 100" preserveAspectRatio="none"><path d="M0 100%sH240V100z"/></svg><small>%s<br>0</small></div>',
               nodegroup._html(term),
               nodegroup._report_amount(term, nodegroup.amount(nodegroup.capacity_at(free, lower(shown)), term)),
               nodegroup._report_amount(term, c.total), outline, nodegroup._report_amount(term, c.total)), E'\n' ORDER BY place)
           || nodegroup._report_axis(shown), '<p class="note">No node is available.</p>')
    FROM fleet, charted c, LATERAL (
        SELECT string_agg(format('H%sV%s', x, y), '' ORDER BY x) FILTER (WHERE y IS DISTINCT FROM previous)
        FROM (SELECT x, y, lag(y) OVER (ORDER BY x) AS previous
              FROM columns, round(100 - 100 * nodegroup.amount(least_free, term) / c.total) AS y) AS points
    ) AS drawn (outline)
$$;
COMMENT ON FUNCTION nodegroup._report_capacity(tstzrange) IS 'internal: the report''s charts of free capacity';

CREATE FUNCTION nodegroup._report_style() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN $css$
:root{--page:#f4f5f7;--card:#fff;--ink:#1c2430;--soft:#667085;--line:#e4e7ec;--track:#f2f4f7;--idle:#8fd6b4;--free:#1f9463}
@media(prefers-color-scheme:dark){:root{--page:#11151c;--card:#1a202a;--ink:#e6e9ef;--soft:#98a2b3;--line:#2c3442;--track:#222a36;--idle:#3f9d73;--free:#6fd3a5}}
*{box-sizing:border-box;margin:0}
body{font:14px/1.4 system-ui,sans-serif;color:var(--ink);background:var(--page);max-width:1240px;margin:auto;padding:20px;print-color-adjust:exact}
h1{font-size:22px}h2{font-size:16px;margin-bottom:8px}
small,.note,header p{color:var(--soft);font-weight:400}h2 small{font-size:13px;margin-left:6px}
section{background:var(--card);border:1px solid var(--line);border-radius:8px;padding:14px 16px;margin-top:14px}
.idle{background:var(--idle)}.shared{background:#7fb0f0}.exclusive{background:#2f5fc4}.maintenance{background:#f2a93b}.unavailable{background:#d1453b}
.legend{display:flex;flex-wrap:wrap;gap:4px 20px;margin-bottom:12px}
.legend i{display:inline-block;width:11px;height:11px;border-radius:2px;margin-right:6px}
.map{display:grid;gap:12px 18px;grid-template-columns:repeat(auto-fill,minmax(126px,1fr))}
.map h3{display:flex;justify-content:space-between;gap:6px;font-size:12px;margin-bottom:2px}
.map h3 span,.row>span{overflow:hidden;text-overflow:ellipsis;white-space:nowrap}
.map p{display:flex}.wide{grid-column:1/-1}
.cells p{flex-wrap:wrap;gap:2px}.cells i{width:14px;height:14px;border-radius:2px}
.bars{gap:6px 12px;grid-template-columns:repeat(auto-fill,minmax(84px,1fr))}
.bars h3{font-size:11px;margin:0}.bars p{height:10px;border-radius:2px;overflow:hidden}.bars i{min-width:2px}
.row{display:grid;grid-template-columns:minmax(90px,220px) minmax(50%,1fr) 70px;gap:10px;align-items:center;font-size:12px;margin-top:3px}
.row>span{color:var(--soft)}.row b{color:var(--ink)}
.row p{position:relative;height:14px;background:var(--track);border-radius:2px}
.row p i{position:absolute;height:100%;min-width:2px;border-radius:2px}
.axis p{background:none;height:18px}
.axis p span{position:absolute;padding-left:4px;border-left:1px solid var(--soft);color:var(--soft);white-space:nowrap}
.chart{margin-top:8px}.chart small{line-height:42px;height:56px;margin-top:-28px}
svg{width:100%;height:56px;background:var(--track)}
path{fill:var(--idle);stroke:var(--free);vector-effect:non-scaling-stroke}
$css$;
COMMENT ON FUNCTION nodegroup._report_style() IS 'internal: the report''s style sheet';

CREATE FUNCTION nodegroup.report(group_by text DEFAULT NULL, ahead interval DEFAULT NULL) RETURNS text
    LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    now constant timestamptz := statement_timestamp();
    nodes constant bigint := count(*) FROM nodegroup.nodes;
    shown tstzrange;
    body text := '<section><p class="note">No nodes are registered. Add some with register_node, import_nodes or attach.</p></section>';
BEGIN
    IF ahead NOT BETWEEN '1 hour' AND '31 days' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('ahead must be from 1 hour to 31 days, but is %s', ahead);
    END IF;
    group_by := lower(group_by COLLATE "C");
    IF group_by IS NOT NULL AND nodes > 0 AND NOT EXISTS (SELECT FROM nodegroup.nodes WHERE properties ? group_by) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('no node has the property "%s"', group_by);
    END IF;
    group_by := coalesce(group_by, nodegroup._report_grouping());

    -- By default, far enough for nine in ten allocations to end.
    shown := tstzrange(now, now + coalesce(ahead, (
        SELECT least(greatest(percentile_disc(0.9) WITHIN GROUP (ORDER BY upper(during) - now) * 1.25, '12 hours'), '14 days')
        FROM nodegroup.allocations a JOIN nodegroup.nodes n ON n.id = a.node_id
        WHERE coalesce(upper(during), 'infinity') > now)));

    IF nodes > 0 THEN
        body := format($html$<section><h2>Nodes%s<small>idle/all in each group</small></h2>
%s</section>
<section><h2>Reservations</h2>
%s</section>
<section><h2>Free capacity<small>on available nodes</small></h2>
%s</section>$html$, ' by ' || nodegroup._html(group_by), nodegroup._report_map(group_by),
                    nodegroup._report_reservations(shown), nodegroup._report_capacity(shown));
    END IF;
    RETURN format($html$<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Fleet report: %1$s</title><style>%2$s</style></head>
<body><header><h1>Fleet report</h1><p>%3$s in %1$s, at %4$s</p></header>
%5$s
</body></html>$html$, nodegroup._html(current_database()), nodegroup._report_style(),
        nodes || CASE nodes WHEN 1 THEN ' node' ELSE ' nodes' END,
        nodegroup._html(to_char(now, 'YYYY-MM-DD HH24:MI TZ')), body);
END
$$;
COMMENT ON FUNCTION nodegroup.report(text, interval) IS
    'a self-contained HTML page: the fleet by group, its reservations and its free capacity';

-- No level has TRIGGER or REFERENCES, or a right on a sequence or an internal table: a trigger
-- would run with the rights of the tables' owner, who can switch off the guards.
CREATE FUNCTION nodegroup.grant_access(role text, level text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    levels constant text[] := '{none,viewer,booker,portal,admin}';
    wanted constant integer := array_position(levels, lower(level COLLATE "C"));
    keeper constant oid := relowner FROM pg_class WHERE oid = 'nodegroup.nodes'::regclass;
    step record;
BEGIN
    IF role IS NULL OR level IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'role and level must not be null';
    END IF;
    IF wanted IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown access level "%s"', level),
            HINT = 'The levels are none, viewer, booker, portal and admin.';
    END IF;
    IF NOT pg_has_role(keeper, 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'must be owner of extension nodegroup to grant access';
    END IF;
    IF role <> 'public' AND NOT EXISTS (SELECT FROM pg_roles WHERE rolname::text = role) THEN
        RAISE undefined_object USING MESSAGE = format('role "%s" does not exist', role),
            HINT = 'Give the name as it is stored, without quotes.';
    END IF;
    IF role = pg_get_userbyid(keeper) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('role "%s" owns the extension, and has every right', role);
    END IF;

    -- Revoking a privilege on a table takes it from the columns too, so revocations come first.
    FOR step IN
        WITH on_tables (needs, privileges, names) AS (VALUES
            ('viewer', 'SELECT', '{nodes,metrics,load_adjustments,reservations,allocations,dags,jobs,dependencies,
                                   node_status,reservation_status,conflicts,bucket_heaps,shared_indexes}'::text[]),
            ('portal', 'UPDATE (owner)', '{reservations}'),
            ('admin', 'SELECT', '{attachments,attach_errors}'),
            ('admin', 'INSERT, UPDATE, DELETE', '{terms,aliases}'),
            ('admin', 'INSERT, UPDATE, DELETE, TRUNCATE',
             '{nodes,metrics,load_adjustments,reservations,allocations,dags,jobs,dependencies}')
        ), rights (needs, what) AS (
            SELECT needs, format('%s ON %s', privileges, c.oid::regclass)
            FROM on_tables JOIN pg_class c ON c.relname = ANY (names)
            WHERE c.relnamespace = 'nodegroup'::regnamespace
            UNION ALL
            SELECT 'booker', format('EXECUTE ON FUNCTION %s', p.oid::regprocedure)
            FROM pg_proc p
            WHERE p.pronamespace = 'nodegroup'::regnamespace
              AND p.proname IN ('reserve', 'try_reserve', 'release', 'extend', 'repair')
        )
        SELECT what, array_position(levels, needs) <= wanted AS given FROM rights ORDER BY given, what
    LOOP
        EXECUTE format(CASE WHEN step.given THEN 'GRANT %s TO %I' ELSE 'REVOKE %s FROM %I' END, step.what, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION nodegroup.grant_access(text, text) IS
    'sets the privileges of a role to a level: none, viewer, booker, portal or admin';

-- EXECUTE on a trigger function only lets a role put it on a table of its own. _mirror is meant
-- for that, and checks that the table is attached.
DO $$
DECLARE
    name regprocedure;
BEGIN
    FOR name IN
        SELECT oid FROM pg_catalog.pg_proc
        WHERE pronamespace = 'nodegroup'::regnamespace AND prorettype = 'trigger'::regtype
          AND proname <> '_mirror'
    LOOP
        EXECUTE pg_catalog.format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', name);
    END LOOP;
END
$$;

