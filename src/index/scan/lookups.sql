-- Indexes that C reads directly, so that a booking costs the same in a large or busy fleet.

CREATE FUNCTION nodegroup._held_until(during tstzrange, turnaround interval) RETURNS timestamptz
    LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_held_until';
COMMENT ON FUNCTION nodegroup._held_until(tstzrange, interval) IS 'internal: the end of an allocation''s turnaround, or infinity';

CREATE FUNCTION nodegroup._is_long(during tstzrange, turnaround interval) RETURNS boolean
    LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_is_long';
COMMENT ON FUNCTION nodegroup._is_long(tstzrange, interval) IS 'internal: whether an allocation holds its node for over 24 hours';

CREATE INDEX allocations_by_node ON nodegroup.allocations (node_id, nodegroup._held_until(during, turnaround));

-- These may still hold their nodes when allocations_by_end shows them as over.
CREATE INDEX allocations_with_turnaround ON nodegroup.allocations
    (nodegroup._held_until(during, turnaround)) WHERE turnaround > '0';

-- A node's allocations come by their ends. Only these few can begin long before they end.
CREATE INDEX allocations_long ON nodegroup.allocations
    (node_id, nodegroup._held_until(during, turnaround)) WHERE nodegroup._is_long(during, turnaround);

CREATE INDEX allocations_holding_groups ON nodegroup.allocations
    (exclusive_groups, nodegroup._held_until(during, turnaround)) WHERE exclusive_groups IS NOT NULL;

-- Every look-up reads the whole pending list, so that is kept as short as it can be.
CREATE INDEX nodes_by_property ON nodegroup.nodes USING gin (properties jsonb_path_ops)
    WITH (gin_pending_list_limit = 64);
