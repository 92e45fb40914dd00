-- Indexes that C reads directly, so that a booking costs the same in a large or busy fleet.

CREATE FUNCTION nodegroup._is_long(during tstzrange) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_is_long';
COMMENT ON FUNCTION nodegroup._is_long(tstzrange) IS 'internal: whether it lasts over 24 hours';

-- A node's allocations come by their ends. Only these few can begin long before they end.
CREATE INDEX allocations_long ON nodegroup.allocations
    (node_id, coalesce(pg_catalog.upper(during), 'infinity')) WHERE nodegroup._is_long(during);

CREATE INDEX allocations_holding_groups ON nodegroup.allocations
    (exclusive_groups, coalesce(pg_catalog.upper(during), 'infinity')) WHERE exclusive_groups IS NOT NULL;

-- Every look-up reads the whole pending list, so that is kept as short as it can be.
CREATE INDEX nodes_by_property ON nodegroup.nodes USING gin (properties jsonb_path_ops)
    WITH (gin_pending_list_limit = 64);
