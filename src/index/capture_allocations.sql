CREATE FUNCTION nodegroup._note_change(source integer, old_id bigint, new_id bigint, old_during tstzrange, new_during tstzrange)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_note_change';
COMMENT ON FUNCTION nodegroup._note_change(integer, bigint, bigint, tstzrange, tstzrange) IS
    'notes a changed allocation and its times for the index, and returns false';

CREATE TRIGGER nodegroup_capture_insert AFTER INSERT ON nodegroup.allocations FOR EACH ROW
    WHEN (nodegroup._note_change(1, '0', NEW.node_id, 'empty', NEW.during))
    EXECUTE FUNCTION nodegroup._note_truncation();
CREATE TRIGGER nodegroup_capture_update AFTER UPDATE ON nodegroup.allocations FOR EACH ROW
    WHEN (nodegroup._note_change(1, OLD.node_id, NEW.node_id, OLD.during, NEW.during))
    EXECUTE FUNCTION nodegroup._note_truncation();
CREATE TRIGGER nodegroup_capture_delete AFTER DELETE ON nodegroup.allocations FOR EACH ROW
    WHEN (nodegroup._note_change(1, OLD.node_id, '0', OLD.during, 'empty'))
    EXECUTE FUNCTION nodegroup._note_truncation();
CREATE TRIGGER nodegroup_capture_truncate AFTER TRUNCATE ON nodegroup.allocations
    EXECUTE FUNCTION nodegroup._note_truncation();
SELECT nodegroup.enable_index();
