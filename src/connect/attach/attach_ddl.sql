-- A field is a column's name, an object with the key "column", or an array of fields. `depth` is how
-- many levels of objects lie above the fields, and NULL for a whole mapping.
CREATE FUNCTION nodegroup._rename_mapped_column(part jsonb, old text, new text, depth integer DEFAULT NULL) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF part = to_jsonb(old) THEN
        RETURN to_jsonb(new);
    ELSIF jsonb_typeof(part) = 'array' THEN
        RETURN coalesce(jsonb_agg(nodegroup._rename_mapped_column(value, old, new, 0)), part) FROM jsonb_array_elements(part);
    ELSIF jsonb_typeof(part) <> 'object' THEN
        RETURN part;
    END IF;
    RETURN part || coalesce(jsonb_object_agg(key, nodegroup._rename_mapped_column(value, old, new, coalesce(depth - 1,
        CASE WHEN key = 'via' THEN 2 WHEN key IN ('properties', 'capacity', 'metrics') THEN 1 ELSE 0 END))), '{}')
    FROM jsonb_each(part) WHERE depth IS DISTINCT FROM 0 OR key = 'column';
END
$$;
COMMENT ON FUNCTION nodegroup._rename_mapped_column(jsonb, text, text, integer) IS 'internal: a mapping with one column renamed';

CREATE FUNCTION nodegroup._follow_command(source regclass, command pg_ddl_command, altered regclass, alters_source boolean)
    RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'attach_follow_command';
COMMENT ON FUNCTION nodegroup._follow_command(regclass, pg_ddl_command, regclass, boolean) IS
    'internal: brings the mapping and the triggers of a source in step with a command';

-- Until a command proves to concern a source, this needs no library.
CREATE FUNCTION nodegroup._watch_sources() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command record;
    altered oid[];
BEGIN
    -- While the schema is renamed, the names below could be anybody's.
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'nodegroup' AND extnamespace = to_regnamespace('nodegroup')) THEN
        RETURN;
    END IF;
    -- A source's successor will look for it by name, which also changes with that of its schema.
    IF TG_TAG = 'ALTER SCHEMA' THEN
        UPDATE nodegroup._attached_sources s SET name = s.source::text, former_name = s.name
        WHERE s.name <> s.source::text AND s.source::oid IN (SELECT oid FROM pg_class WHERE relpersistence <> 't');
    END IF;
    FOR command IN
        SELECT c.command AS tree, c.objid, r.relkind
        FROM pg_event_trigger_ddl_commands() c JOIN pg_class r ON (r.tableoid, r.oid) = (c.classid, c.objid)
        WHERE NOT c.in_extension AND r.relkind IN ('r', 'p', 'v', 'm', 'f') AND r.relnamespace <> 'nodegroup'::regnamespace
          AND (TG_TAG <> 'CREATE TABLE' OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = r.oid))
    LOOP
        -- A command on a table also alters its partitions and children.
        altered := CASE WHEN command.relkind = 'v' THEN ARRAY[command.objid] ELSE nodegroup._relations_under(command.objid) END;
        PERFORM nodegroup._follow_command(a.source, command.tree, command.objid, a.source = ANY (altered))
        FROM nodegroup.attachments a WHERE nodegroup._relations_under(a.source) && altered ORDER BY a.source;
    END LOOP;
END
$$;
COMMENT ON FUNCTION nodegroup._watch_sources() IS 'internal: follows DDL on attached sources and on the tables under them';

CREATE EVENT TRIGGER nodegroup_watch_sources ON ddl_command_end
    WHEN TAG IN ('ALTER TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER FOREIGN TABLE', 'ALTER SCHEMA',
                 'CREATE TABLE', 'CREATE VIEW')
    EXECUTE FUNCTION nodegroup._watch_sources();
ALTER EVENT TRIGGER nodegroup_watch_sources ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER nodegroup_watch_sources IS 'follows renamed columns of attached sources, and refuses to drop mapped ones';
