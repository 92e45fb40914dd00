-- A closed node with no row here, or with NULL for its closers, was closed by release 0.1.0, which
-- did not record by whom. There is no foreign key, for a restore may load the tables in any order.
CREATE TABLE nodegroup._closures (
    node_id bigint PRIMARY KEY,
    closers text[],
    reason_by text
);
COMMENT ON TABLE nodegroup._closures IS 'internal: who has closed a node, and so may open it again';
COMMENT ON COLUMN nodegroup._closures.closers IS 'import, mirror or both; empty if an admin has closed the node';
COMMENT ON COLUMN nodegroup._closures.reason_by IS 'which of the two wrote the node''s reason, if any';
SELECT pg_catalog.pg_extension_config_dump('nodegroup._closures', '');

CREATE FUNCTION nodegroup._state_availability(closer text, statements jsonb) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'closures_state_availability';
COMMENT ON FUNCTION nodegroup._state_availability(text, jsonb) IS
    'internal: closes nodes for an import or the mirror, and opens those that only it has closed';

CREATE FUNCTION nodegroup._note_closure() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'closures_note';
COMMENT ON FUNCTION nodegroup._note_closure() IS 'internal: records a closure or a reason as an admin''s';

CREATE TRIGGER note_inserted_closure AFTER INSERT ON nodegroup.nodes
    FOR EACH ROW WHEN (NOT NEW.available) EXECUTE FUNCTION nodegroup._note_closure();
CREATE TRIGGER note_updated_closure AFTER UPDATE OF available, reason ON nodegroup.nodes
    FOR EACH ROW WHEN (NOT (OLD.available AND NEW.available) OR OLD.reason IS DISTINCT FROM NEW.reason)
    EXECUTE FUNCTION nodegroup._note_closure();
CREATE TRIGGER note_deleted_closure AFTER DELETE ON nodegroup.nodes
    FOR EACH ROW WHEN (NOT OLD.available OR OLD.reason IS NOT NULL) EXECUTE FUNCTION nodegroup._note_closure();
CREATE TRIGGER note_truncated_closures AFTER TRUNCATE ON nodegroup.nodes
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._note_closure();

-- A closure is an admin's whatever the admin's session_replication_role is.
ALTER TABLE nodegroup.nodes
    ENABLE ALWAYS TRIGGER note_inserted_closure, ENABLE ALWAYS TRIGGER note_updated_closure,
    ENABLE ALWAYS TRIGGER note_deleted_closure, ENABLE ALWAYS TRIGGER note_truncated_closures;
