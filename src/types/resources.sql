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
WITH FUNCTION nodegroup._resources_from_jsonb(jsonb) AS IMPLICIT;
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
