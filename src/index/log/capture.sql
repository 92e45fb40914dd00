-- Materialized views, because they are WAL-logged but never dumped, published, predicate-locked
-- or writable by SQL. README.md has the whole mechanism.
CREATE MATERIALIZED VIEW nodegroup._node_changes USING heap WITH (vacuum_truncate = off) AS
    SELECT 0::bigint AS xid, 0::bigint AS pruned_xid, ''::bytea AS ids WHERE false;
CREATE INDEX _node_changes_xid_idx ON nodegroup._node_changes (xid);
COMMENT ON MATERIALIZED VIEW nodegroup._node_changes IS
    'the nodes whose rows or allocations each recent transaction may have changed';

CREATE MATERIALIZED VIEW nodegroup._metric_changes USING heap WITH (vacuum_truncate = off) AS
    SELECT 0::bigint AS xid, 0::bigint AS pruned_xid, ''::bytea AS ids WHERE false;
CREATE INDEX _metric_changes_xid_idx ON nodegroup._metric_changes (xid);
COMMENT ON MATERIALIZED VIEW nodegroup._metric_changes IS
    'the nodes whose metrics each recent transaction may have changed';

CREATE FUNCTION nodegroup._note_change(source integer, old_id bigint, new_id bigint)
    RETURNS boolean LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'nodegroup_note_change';
COMMENT ON FUNCTION nodegroup._note_change(integer, bigint, bigint) IS
    'notes a changed node for the index, and returns false so that no trigger is queued';

CREATE FUNCTION nodegroup._note_truncation() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_note_truncation';
COMMENT ON FUNCTION nodegroup._note_truncation() IS 'tells the index of a TRUNCATE';

DO $$
DECLARE
    source record;
BEGIN
    FOR source IN
        SELECT * FROM (VALUES (0, 'nodes', 'id'), (2, 'metrics', 'node_id')) s (number, name, id)
    LOOP
        EXECUTE format($triggers$
            CREATE TRIGGER nodegroup_capture_insert AFTER INSERT ON nodegroup.%2$I FOR EACH ROW
                WHEN (nodegroup._note_change(%1$s, '0', NEW.%3$I))
                EXECUTE FUNCTION nodegroup._note_truncation();
            CREATE TRIGGER nodegroup_capture_update AFTER UPDATE ON nodegroup.%2$I FOR EACH ROW
                WHEN (nodegroup._note_change(%1$s, OLD.%3$I, NEW.%3$I))
                EXECUTE FUNCTION nodegroup._note_truncation();
            CREATE TRIGGER nodegroup_capture_delete AFTER DELETE ON nodegroup.%2$I FOR EACH ROW
                WHEN (nodegroup._note_change(%1$s, OLD.%3$I, '0'))
                EXECUTE FUNCTION nodegroup._note_truncation();
            CREATE TRIGGER nodegroup_capture_truncate AFTER TRUNCATE ON nodegroup.%2$I
                EXECUTE FUNCTION nodegroup._note_truncation()
        $triggers$, source.number, source.name, source.id);
    END LOOP;
END
$$;

CREATE FUNCTION nodegroup.enable_index() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', tgrelid::regclass, tgname)
        FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
        WHERE relnamespace = 'nodegroup'::regnamespace AND tgenabled <> 'A'
          AND starts_with(tgname, 'nodegroup_capture_')
        ORDER BY t.oid
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;
COMMENT ON FUNCTION nodegroup.enable_index() IS
    'makes the triggers that feed the index fire always, as after pg_restore --disable-triggers';

-- Any call into the library puts its hook in place. A library that does not load must stop no DROP.
CREATE FUNCTION nodegroup._watch_drop() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM 'cpus=1'::nodegroup.resources;
EXCEPTION WHEN OTHERS THEN
    RAISE DEBUG 'could not load nodegroup: %', SQLERRM;
END
$$;
COMMENT ON FUNCTION nodegroup._watch_drop() IS
    'loads the library, which frees the shared index when the extension is dropped';
CREATE EVENT TRIGGER nodegroup_watch_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
    EXECUTE FUNCTION nodegroup._watch_drop();
COMMENT ON EVENT TRIGGER nodegroup_watch_drop IS 'frees the shared index with the extension';

