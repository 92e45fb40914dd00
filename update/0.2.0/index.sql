-- The index's triggers and look-ups. New triggers give it a new identity, so no old log row is read.
DROP INDEX nodegroup.allocations_holding_groups, nodegroup.allocations_by_node;
\i src/index/scan/lookups.sql
\i src/index/log/capture_allocations.sql
