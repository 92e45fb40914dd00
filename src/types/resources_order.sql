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
