-- Named row types, because the executor sets up OUT arguments anew for every call.
CREATE TYPE nodegroup.placement AS (
    node text, group_key jsonb, share nodegroup.resources, score float8, during tstzrange,
    part integer, tasks integer, choice integer, devices jsonb);
COMMENT ON TYPE nodegroup.placement IS 'a row of a placement: one part, node and occurrence';

CREATE TYPE nodegroup.node_group AS (group_key jsonb, eligible integer, score float8, nodes text[]);
COMMENT ON TYPE nodegroup.node_group IS 'a group that could serve a request';

CREATE FUNCTION nodegroup.pick(request jsonb) RETURNS SETOF nodegroup.placement
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 16
    AS 'MODULE_PATHNAME', 'nodegroup_pick';
COMMENT ON FUNCTION nodegroup.pick(jsonb) IS 'the placement of a request, or no rows';

CREATE FUNCTION nodegroup.pick(request_text text) RETURNS SETOF nodegroup.placement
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

CREATE FUNCTION nodegroup.groups(request_text text) RETURNS SETOF nodegroup.node_group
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

