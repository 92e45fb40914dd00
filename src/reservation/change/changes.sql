CREATE FUNCTION nodegroup._is_own(owner text) RETURNS boolean
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_is_own';
COMMENT ON FUNCTION nodegroup._is_own(text) IS 'internal: whether an owner is the current role, or one that it may SET ROLE to';

CREATE FUNCTION nodegroup.amend(reservation bigint, patch jsonb) RETURNS SETOF nodegroup.placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_amend';
COMMENT ON FUNCTION nodegroup.amend(bigint, jsonb) IS
    'replaces keys of a reservation''s request and returns its new placement, or raises';

CREATE FUNCTION nodegroup.release_nodes(reservation bigint, nodes text, during tstzrange DEFAULT NULL) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_release_nodes';
COMMENT ON FUNCTION nodegroup.release_nodes(bigint, text, tstzrange) IS
    'gives back the nodes of a hostlist, for what is left of a reservation or a stretch of it';

CREATE FUNCTION nodegroup.replace_nodes(reservation bigint, nodes text, since timestamptz DEFAULT NULL)
    RETURNS SETOF nodegroup.placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_replace_nodes';
COMMENT ON FUNCTION nodegroup.replace_nodes(bigint, text, timestamptz) IS
    'repairs a reservation as if it had lost the nodes of a hostlist';

CREATE FUNCTION nodegroup.try_repair(reservation bigint) RETURNS SETOF nodegroup.placement
    LANGUAGE c ROWS 16 AS 'MODULE_PATHNAME', 'nodegroup_try_repair';
COMMENT ON FUNCTION nodegroup.try_repair(bigint) IS 'the same as repair, but returns no rows if it cannot';

CREATE FUNCTION nodegroup.transfer(reservation bigint, owner text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_transfer';
COMMENT ON FUNCTION nodegroup.transfer(bigint, text) IS 'hands what is left of a reservation to another owner';

CREATE FUNCTION nodegroup.node_ready(nodes text) RETURNS integer
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_node_ready';
COMMENT ON FUNCTION nodegroup.node_ready(text) IS
    'ends the turnaround that is under way on the nodes of a hostlist, and returns on how many there was one';
