CREATE FUNCTION nodegroup._hides_nodes() RETURNS boolean
    LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'past_nodes_are_hidden';
COMMENT ON FUNCTION nodegroup._hides_nodes() IS
    'internal: whether row security on nodes binds the current role; raises if it may not read them';

-- Whoever may read nodes may read this, so a role needs no new grant to ask capacity about the past.
-- The first condition is tested once, before any row is read.
CREATE VIEW nodegroup.node_history WITH (security_barrier) AS
SELECT name AS node, pg_catalog.tstzrange(since, until) AS during, properties, capacity, available, node_id
FROM (
    SELECT node_id, since, until, is_removed, name, properties, capacity, available
    FROM nodegroup._past_nodes WHERE name IS NOT NULL
    UNION ALL
    SELECT id, (SELECT pg_catalog.max(until) FROM nodegroup._past_nodes WHERE node_id = n.id), NULL, false,
           name, properties, capacity, available
    FROM ONLY nodegroup.nodes n
) AS states
WHERE nodegroup._hides_nodes() IS NOT NULL
  AND (NOT (SELECT nodegroup._hides_nodes()) OR NOT is_removed AND nodegroup._sees_node(node_id));
COMMENT ON VIEW nodegroup.node_history IS 'what each node has been, and is';
COMMENT ON COLUMN nodegroup.node_history.node IS 'its name at the time';
COMMENT ON COLUMN nodegroup.node_history.during IS
    'without an end for the present state, and without a start if the node is older than its history';
COMMENT ON COLUMN nodegroup.node_history.node_id IS 'the id in nodegroup.nodes';
GRANT SELECT ON nodegroup.node_history TO PUBLIC;

CREATE FUNCTION nodegroup._prune_past() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'past_nodes_prune';
COMMENT ON FUNCTION nodegroup._prune_past() IS 'internal: deletes a state of a node, unless it is the present one';
CREATE TRIGGER prune INSTEAD OF DELETE ON nodegroup.node_history
    FOR EACH ROW EXECUTE FUNCTION nodegroup._prune_past();

CREATE FUNCTION nodegroup._apply_aliases(properties jsonb) RETURNS jsonb
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'node_states_apply_aliases';
COMMENT ON FUNCTION nodegroup._apply_aliases(jsonb) IS 'internal: past properties in the words of today''s vocabulary';

-- An allocation proves that its node was there, so a node's oldest known state reaches back to its
-- first one. Those may have been loaded from another system, or be older than what was pruned.
CREATE FUNCTION nodegroup._node_states(since timestamptz, node_ids bigint[] DEFAULT NULL)
    RETURNS TABLE (number bigint, node text, properties jsonb, capacity nodegroup.resources, available boolean,
                   node_id bigint, during tstzrange)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT h.number, h.node,
           CASE WHEN upper_inf(h.during) THEN h.properties ELSE nodegroup._apply_aliases(h.properties) END,
           h.capacity, h.available, h.node_id,
           CASE WHEN lower(h.during) > since AND h.is_first THEN (
                    SELECT CASE WHEN min(lower(a.during)) < lower(h.during) AND NOT h.node_id <@ (
                                    -- This set of the nodes that have an earlier state is made once, if at all.
                                    -- No range can end after the largest id, so that one's is left open.
                                    SELECT coalesce(range_agg(int8range(earlier.node_id, nullif(earlier.node_id, 9223372036854775807), '[]')), '{}')
                                    FROM nodegroup.node_history earlier
                                    WHERE upper(earlier.during) <= since AND (node_ids IS NULL OR earlier.node_id = ANY (node_ids)))
                                THEN tstzrange(min(lower(a.during)), upper(h.during)) ELSE h.during END
                    FROM nodegroup.allocations a WHERE a.node_id = h.node_id)
                ELSE h.during END
    -- The columns above are worked out only for the numbers that a caller keeps.
    FROM (SELECT node, properties, capacity, available, node_id, during,
                 row_number() OVER in_order AS number, lag(node_id) OVER in_order IS DISTINCT FROM node_id AS is_first
          FROM nodegroup.node_history WHERE coalesce(upper(during), 'infinity') > since AND (node_ids IS NULL OR node_id = ANY (node_ids))
          WINDOW in_order AS (ORDER BY node_id, during ROWS CURRENT ROW)) AS h;
END;
COMMENT ON FUNCTION nodegroup._node_states(timestamptz, bigint[]) IS
    'internal: numbers the states of all or some nodes that last beyond an instant';
