-- What tells the versions apart.

-- This is the first function that only the new library has.
DO $update$
BEGIN
\i src/pg/clock.sql
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this session still has the library of nodegroup 0.1.0',
        HINT = 'Reconnect, or restart the server if it preloads the library. Then run ALTER EXTENSION nodegroup UPDATE.';
END
$update$;

-- Wait for the transactions that use the tables. Every call locks them in this order.
LOCK TABLE nodegroup.nodes, nodegroup.allocations, nodegroup.metrics;

-- The library of 0.1.0 looks these indexes up by name whenever their relations have changed. Without
-- them, a session that has kept that library can neither read the index nor write to its tables.
ALTER INDEX nodegroup._node_changes_by_xid RENAME TO _node_changes_xid_idx;
ALTER INDEX nodegroup._metric_changes_by_xid RENAME TO _metric_changes_xid_idx;
ALTER MATERIALIZED VIEW nodegroup._node_changes RENAME horizon TO pruned_xid;
ALTER MATERIALIZED VIEW nodegroup._metric_changes RENAME horizon TO pruned_xid;
ALTER MATERIALIZED VIEW nodegroup._node_changes SET ACCESS METHOD heap;
ALTER MATERIALIZED VIEW nodegroup._metric_changes SET ACCESS METHOD heap;

ALTER TABLE nodegroup.metrics ALTER reported_at SET DEFAULT nodegroup._now();
