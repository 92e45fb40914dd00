CREATE FUNCTION nodegroup._note_allocation(node_id bigint, during tstzrange, turnaround interval)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_note_allocation';
COMMENT ON FUNCTION nodegroup._note_allocation(bigint, tstzrange, interval) IS
    'notes the node and the time of a changed allocation for the index, and returns false';

CREATE TRIGGER nodegroup_capture_insert AFTER INSERT ON nodegroup.allocations FOR EACH ROW
    WHEN (nodegroup._note_allocation(NEW.node_id, NEW.during, NEW.turnaround))
    EXECUTE FUNCTION nodegroup._note_truncation();
CREATE TRIGGER nodegroup_capture_update AFTER UPDATE ON nodegroup.allocations FOR EACH ROW
    WHEN (nodegroup._note_allocation(OLD.node_id, OLD.during, OLD.turnaround)
          OR nodegroup._note_allocation(NEW.node_id, NEW.during, NEW.turnaround))
    EXECUTE FUNCTION nodegroup._note_truncation();
CREATE TRIGGER nodegroup_capture_delete AFTER DELETE ON nodegroup.allocations FOR EACH ROW
    WHEN (nodegroup._note_allocation(OLD.node_id, OLD.during, OLD.turnaround))
    EXECUTE FUNCTION nodegroup._note_truncation();
CREATE TRIGGER nodegroup_capture_truncate AFTER TRUNCATE ON nodegroup.allocations
    EXECUTE FUNCTION nodegroup._note_truncation();
SELECT nodegroup.enable_index();
