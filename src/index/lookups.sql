-- Indexes that C reads directly, so that a booking costs the same in a large or busy fleet.

-- A node's allocations come by their ends. Only these few can begin long before they end.
CREATE INDEX allocations_long ON nodegroup.allocations
    (node_id, coalesce(pg_catalog.upper(during), 'infinity'))
    WHERE CASE WHEN pg_catalog.isfinite(pg_catalog.upper(during)) AND pg_catalog.isfinite(pg_catalog.lower(during))
               THEN pg_catalog.upper(during) - pg_catalog.lower(during) > '24 hours' ELSE true END;

CREATE INDEX allocations_holding_groups ON nodegroup.allocations
    (exclusive_groups, coalesce(pg_catalog.upper(during), 'infinity')) WHERE exclusive_groups IS NOT NULL;

-- Every look-up reads the whole pending list, so that is kept as short as it can be.
CREATE INDEX nodes_by_property ON nodegroup.nodes USING gin (properties jsonb_path_ops)
    WITH (gin_pending_list_limit = 64);
