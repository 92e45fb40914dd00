CREATE FUNCTION nodegroup._normalize_allocation() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_normalize_allocation';
COMMENT ON FUNCTION nodegroup._normalize_allocation() IS 'checks an allocation and finds its node';

CREATE FUNCTION nodegroup._guard_inserted() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_guard_inserted';
COMMENT ON FUNCTION nodegroup._guard_inserted() IS 'refuses allocations that would overbook';

CREATE FUNCTION nodegroup._guard_updated() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_guard_updated';
COMMENT ON FUNCTION nodegroup._guard_updated() IS 'refuses a change of an allocation that would overbook';

CREATE FUNCTION nodegroup._guard_removed_nodes() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_guard_removed_nodes';
COMMENT ON FUNCTION nodegroup._guard_removed_nodes() IS 'refuses to remove a node that has an unfinished reservation';

CREATE FUNCTION nodegroup._follow_rename() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_follow_rename';
COMMENT ON FUNCTION nodegroup._follow_rename() IS 'carries a node''s new name into its allocations';

CREATE TRIGGER zz_normalize BEFORE INSERT OR UPDATE ON nodegroup.allocations
    FOR EACH ROW EXECUTE FUNCTION nodegroup._normalize_allocation();
CREATE TRIGGER guard_inserted AFTER INSERT ON nodegroup.allocations
    REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._guard_inserted();
CREATE TRIGGER guard_updated AFTER UPDATE ON nodegroup.allocations
    REFERENCING OLD TABLE AS before NEW TABLE AS after
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._guard_updated();

CREATE TRIGGER guard_deleted AFTER DELETE ON nodegroup.nodes
    REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._guard_removed_nodes();
CREATE TRIGGER guard_truncated AFTER TRUNCATE ON nodegroup.nodes
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._guard_removed_nodes();
CREATE TRIGGER follow_rename AFTER UPDATE OF name ON nodegroup.nodes
    FOR EACH ROW WHEN (OLD.name <> NEW.name) EXECUTE FUNCTION nodegroup._follow_rename();


CREATE FUNCTION nodegroup._follow_devices() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_follow_devices';
COMMENT ON FUNCTION nodegroup._follow_devices() IS 'gives devices to the unfinished allocations of a node that has come to have them';
CREATE TRIGGER follow_devices AFTER UPDATE OF devices ON nodegroup.nodes
    FOR EACH ROW WHEN (jsonb_path_query_array(OLD.devices, '$.keyvalue().key') IS DISTINCT FROM jsonb_path_query_array(NEW.devices, '$.keyvalue().key'))
    EXECUTE FUNCTION nodegroup._follow_devices();
