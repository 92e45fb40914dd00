-- Keeps _additions in step with the site's DDL, and closes the tables that lack some of it.
--
-- An update script sets nodegroup_additions.busy before its first step, so that what it creates
-- is not taken for the site's. After its last it refreshes _seen_objects and calls _apply_safeguards.

-- No dump or publication holds a materialized view. What a restored _additions names has therefore
-- not been seen, whereas what the site drops has.
CREATE MATERIALIZED VIEW nodegroup._seen_objects AS SELECT * FROM nodegroup._table_objects();
CREATE UNIQUE INDEX _seen_objects_key ON nodegroup._seen_objects (relation, kind, name);
COMMENT ON MATERIALIZED VIEW nodegroup._seen_objects IS 'internal: what was on the tables after the last DDL on them';

-- Every role can read the same in the catalogs.
CREATE VIEW nodegroup.site_additions AS
SELECT a.relation, a.kind, a.name, s.name IS NULL AS missing, a.awaits_load, a.definition
FROM nodegroup._additions a LEFT JOIN nodegroup._seen_objects s USING (relation, kind, name)
ORDER BY a.kind <> 'column', a.kind = 'row security', a.relation::text, a.kind, a.name;
COMMENT ON VIEW nodegroup.site_additions IS 'what the site has added to the tables, in an order in which it can be created';
COMMENT ON COLUMN nodegroup.site_additions.missing IS 'a restore has left it out, so its table is closed';
COMMENT ON COLUMN nodegroup.site_additions.awaits_load IS 'a column that was added for a restore which has not come yet';
GRANT SELECT ON nodegroup.site_additions TO PUBLIC;

CREATE FUNCTION nodegroup._restore_target() RETURNS regclass
    LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'additions_restore_target';
COMMENT ON FUNCTION nodegroup._restore_target() IS 'internal: the table that a restore is loading, or 0';

CREATE FUNCTION nodegroup._enables_row_security(command pg_ddl_command) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'additions_enables_row_security';
COMMENT ON FUNCTION nodegroup._enables_row_security(pg_ddl_command) IS
    'internal: whether a command says ENABLE ROW LEVEL SECURITY';

CREATE FUNCTION nodegroup._refuse_column(relation regclass, name text, detail text) RETURNS void
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE feature_not_supported USING
        MESSAGE = format('table %s cannot take the new column "%s"', relation, name), DETAIL = detail,
        HINT = 'Keep the value in nodes.properties, or in a table of your own that has the same key.';
END
$$;
COMMENT ON FUNCTION nodegroup._refuse_column(regclass, text, text) IS 'internal: raises the error for a new column';

CREATE FUNCTION nodegroup._check_restored(relation regclass) RETURNS boolean
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lost constant text := string_agg(format('%s "%s"', kind, name), ', ')
        FROM nodegroup.site_additions a WHERE a.relation = _check_restored.relation AND missing;
BEGIN
    IF lost IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('table %s is closed, because a restore has left out what the site had added to it', relation),
            DETAIL = format('It lacks: %s.', lost),
            HINT = 'Have the extension''s owner run the missing definitions in nodegroup.site_additions, '
                   'or call confirm_restore to do without them.';
    END IF;
    RETURN true;
END
$$;
COMMENT ON FUNCTION nodegroup._check_restored(regclass) IS 'internal: raises if a table lacks some of the site''s additions';

-- The trigger nodegroup_loaded calls this for the owner's load, and nodegroup_closed for other writes.
CREATE FUNCTION nodegroup._guard_closed_table() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    awaited text;
BEGIN
    -- Once the schema is renamed, the names below could be anybody's.
    IF TG_TABLE_SCHEMA <> 'nodegroup' THEN
        RAISE invalid_schema_name USING MESSAGE = format('schema "%s" must be named "nodegroup" again', TG_TABLE_SCHEMA);
    END IF;
    IF TG_NAME = 'nodegroup_closed' THEN
        PERFORM nodegroup._check_restored(TG_RELID);
    END IF;
    awaited := min(name) FROM nodegroup._additions WHERE relation = TG_RELID AND awaits_load;
    IF awaited IS NULL THEN
        RETURN NULL;
    END IF;
    -- Replication and pg_restore --disable-triggers bring rows past both triggers.
    IF TG_NAME = 'nodegroup_loaded' OR nodegroup._holds_data(TG_RELID) THEN
        UPDATE nodegroup._additions SET awaits_load = false WHERE relation = TG_RELID AND awaits_load;
    ELSE
        PERFORM nodegroup._refuse_column(TG_RELID, awaited,
            'Only a dump that holds the column may bring it. The table is closed until that is loaded or the column is dropped.');
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION nodegroup._guard_closed_table() IS 'internal: refuses writes to a table whose restore is not complete';

CREATE FUNCTION nodegroup._holds_data(relation regclass) RETURNS boolean
    LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    holds boolean;
BEGIN
    EXECUTE (SELECT format('SELECT EXISTS (SELECT FROM %s %s)', t.relation, condition)
             FROM nodegroup._dumped_tables() t WHERE t.relation = _holds_data.relation) INTO holds;
    RETURN holds;
END
$$;
COMMENT ON FUNCTION nodegroup._holds_data(regclass) IS 'internal: whether a dump would hold rows of a table';

-- Safeguards are the policies and triggers that we put on the tables only while they are needed.
CREATE FUNCTION nodegroup._is_safeguard(name text) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN name IN ('nodegroup_closed', 'nodegroup_loaded', 'nodegroup_hidden_nodes', 'nodegroup_open');
COMMENT ON FUNCTION nodegroup._is_safeguard(text) IS 'internal: whether _apply_safeguards makes the objects of this name';

-- The server's REFRESH ... CONCURRENTLY fails under quote_all_identifiers.
CREATE FUNCTION nodegroup._apply_safeguards() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET nodegroup_additions.busy = on
    SET quote_all_identifiers = off AS $$
DECLARE
    command text;
BEGIN
    FOR command IN
        WITH closed AS (
            SELECT relation, bool_or(awaits_load) AS awaits_load,
                   bool_or(missing AND kind IN ('row security', 'policy', 'column')) AS to_readers
            FROM nodegroup.site_additions WHERE missing OR awaits_load GROUP BY relation
        ), secured_by_site AS (
            SELECT relation FROM nodegroup._seen_objects WHERE (kind, name) = ('row security', 'enabled')
        ), restrictions (relation, name, clauses) AS (
            SELECT relation, 'nodegroup_closed', format('USING ((SELECT nodegroup._check_restored(%L)))', relation)
            FROM closed WHERE to_readers
            UNION ALL
            SELECT relation, 'nodegroup_hidden_nodes', clauses FROM nodegroup._hidden_node_policies
            WHERE CASE relation WHEN 'nodegroup.events'::regclass
                       THEN '{nodegroup.nodes,nodegroup.reservations,nodegroup.allocations}'::regclass[]
                       ELSE '{nodegroup.nodes}' END
                  && ARRAY(TABLE secured_by_site UNION SELECT relation FROM closed WHERE to_readers)
        ), secured_by_us AS (
            SELECT relation FROM restrictions EXCEPT TABLE secured_by_site
        ), wanted (relation, kind, name, template, clauses) AS (
            SELECT relation, 'policy', name, 'CREATE POLICY %2$I ON %1$s AS RESTRICTIVE %3$s', clauses FROM restrictions
            UNION ALL
            SELECT relation, kind, 'nodegroup_open', template, NULL FROM secured_by_us, (VALUES
                ('policy', 'CREATE POLICY %2$I ON %1$s USING (true)'),
                ('row security', 'ALTER TABLE %s ENABLE ROW LEVEL SECURITY')) AS steps (kind, template)
            UNION ALL
            SELECT relation, 'trigger', name,
                   'CREATE TRIGGER %2$I BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %1$s
                    WHEN (nodegroup._restore_target() %3$s %1$L::regclass) EXECUTE FUNCTION nodegroup._guard_closed_table()',
                   test
            FROM closed JOIN (VALUES ('nodegroup_closed', '<>'), ('nodegroup_loaded', '=')) AS triggers (name, test)
                ON name = 'nodegroup_closed' OR awaits_load
        )
        SELECT CASE WHEN template IS NOT NULL THEN format(template, relation, name, clauses)
                    WHEN kind = 'row security' THEN format('ALTER TABLE %s DISABLE ROW LEVEL SECURITY', relation)
                    ELSE format('DROP %s %I ON %s', kind, name, relation) END
        FROM wanted FULL JOIN (SELECT * FROM nodegroup._seen_objects WHERE nodegroup._is_safeguard(name)) AS existing
            USING (relation, kind, name)
        WHERE template IS NULL OR definition IS NULL ORDER BY relation, kind, name
    LOOP
        EXECUTE command;
    END LOOP;
    REFRESH MATERIALIZED VIEW CONCURRENTLY nodegroup._seen_objects;
END
$$;
COMMENT ON FUNCTION nodegroup._apply_safeguards() IS
    'internal: closes the tables that lack additions, hides the rows about hidden nodes, and undoes either';

CREATE FUNCTION nodegroup._record_additions() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET nodegroup_additions.busy = on
    SET quote_all_identifiers = off AS $$
DECLARE
    change record;
BEGIN
    -- The workers of a parallel restore run DDL that changes nothing here, and must not wait.
    IF NOT EXISTS ((SELECT * FROM nodegroup._table_objects() EXCEPT TABLE nodegroup._seen_objects) UNION ALL
                   (TABLE nodegroup._seen_objects EXCEPT SELECT * FROM nodegroup._table_objects())) THEN
        RETURN;
    END IF;
    LOCK nodegroup._additions IN SHARE ROW EXCLUSIVE MODE;

    -- Columns are matched by number, so that one which is renamed is not new.
    FOR change IN
        SELECT coalesce(present.relation, seen.relation) AS relation, coalesce(present.kind, seen.kind) AS kind,
               coalesce(seen.name, present.name) AS known_as, present.name, present.definition,
               seen.name IS NULL AS is_new
        FROM nodegroup._table_objects() present FULL JOIN nodegroup._seen_objects seen
            ON (present.relation, present.kind, coalesce(present.column_number::text, present.name))
             = (seen.relation, seen.kind, coalesce(seen.column_number::text, seen.name))
        WHERE present.definition IS DISTINCT FROM seen.definition ORDER BY is_new
    LOOP
        IF change.name IS NULL THEN
            DELETE FROM nodegroup._additions WHERE (relation, kind, name) = (change.relation, change.kind, change.known_as);
            CONTINUE;
        END IF;
        UPDATE nodegroup._additions SET name = change.name, definition = change.definition
        WHERE (relation, kind, name) = (change.relation, change.kind, change.known_as);
        CONTINUE WHEN FOUND OR NOT change.is_new OR change.kind <> 'column' AND nodegroup._is_safeguard(change.name);

        IF change.kind = 'column' AND EXISTS (SELECT FROM nodegroup._dumped_tables() WHERE nodegroup._holds_data(relation)) THEN
            PERFORM nodegroup._refuse_column(change.relation, change.name,
                'pg_dump would leave out the column but not its values, so the table would be restored empty.');
        END IF;
        INSERT INTO nodegroup._additions
        VALUES (change.relation, change.kind, change.name, change.definition, change.kind = 'column');
    END LOOP;
    REFRESH MATERIALIZED VIEW CONCURRENTLY nodegroup._seen_objects;
    PERFORM nodegroup._apply_safeguards();
END
$$;
COMMENT ON FUNCTION nodegroup._record_additions() IS 'internal: records what DDL has changed on the tables, and refuses new columns';

CREATE FUNCTION nodegroup._follow_restore() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables constant regclass[] := ARRAY(SELECT relation FROM nodegroup._dumped_tables());
    turn integer := 0;
BEGIN
    IF NOT EXISTS (SELECT FROM nodegroup._additions) THEN
        RETURN;
    END IF;
    -- To wait for one table while holding another could deadlock a parallel worker, whose rows
    -- would be lost. So wait for each table in turn, and take the others only if all are free.
    LOOP
        BEGIN
            EXECUTE format('LOCK %s; LOCK %s NOWAIT', tables[turn % cardinality(tables) + 1], array_to_string(tables, ', '));
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            turn := turn + 1;
        END;
    END LOOP;
    DELETE FROM nodegroup._additions a USING nodegroup._additions b
    WHERE (a.relation, a.kind, a.name) = (b.relation, b.kind, b.name)
      AND (a.awaits_load, a.ctid) > (b.awaits_load, b.ctid);
    PERFORM nodegroup._apply_safeguards();
END
$$;
COMMENT ON FUNCTION nodegroup._follow_restore() IS 'internal: closes the tables that lack what a dump has just named';

CREATE FUNCTION nodegroup._additions_loaded() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM nodegroup._follow_restore();
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION nodegroup._additions_loaded() IS 'internal: calls _follow_restore';
CREATE TRIGGER loaded AFTER INSERT ON nodegroup._additions
    WHEN (pg_catalog.current_setting('nodegroup_additions.busy', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION nodegroup._additions_loaded();
ALTER TABLE nodegroup._additions ENABLE ALWAYS TRIGGER loaded;

CREATE FUNCTION nodegroup.confirm_restore() RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'nodegroup.nodes'::regclass), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'must be owner of extension nodegroup to confirm a restore';
    END IF;
    LOCK nodegroup._additions IN SHARE ROW EXCLUSIVE MODE;
    RETURN QUERY SELECT definition FROM nodegroup.site_additions WHERE missing;
    DELETE FROM nodegroup._additions
    WHERE (relation, kind, name) IN (SELECT relation, kind, name FROM nodegroup.site_additions WHERE missing);
    PERFORM nodegroup._apply_safeguards();
END
$$;
COMMENT ON FUNCTION nodegroup.confirm_restore() IS
    'gives up the additions that a restore has left out, returns their definitions, and opens the tables';

-- This runs after all DDL in the database. Until a command proves to concern our tables, it reads
-- only the catalogs, and so needs neither a lock on them nor the library.
CREATE FUNCTION nodegroup._watch_tables() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    catalogs constant regclass[] := '{pg_class,pg_constraint,pg_namespace,pg_policy,pg_rewrite,pg_trigger}';
    ours constant text := '(^| on )"?nodegroup"?([.]|$)';
    tables constant oid[] := extconfig FROM pg_extension
        WHERE extname = 'nodegroup' AND extnamespace = to_regnamespace('nodegroup');
    secured regclass;
BEGIN
    -- While the schema is renamed, the names below could be anybody's. Its renaming back catches up.
    IF tables IS NULL OR current_setting('nodegroup_additions.busy', true) = 'on' THEN
        RETURN;
    ELSIF TG_EVENT = 'sql_drop' THEN
        PERFORM FROM pg_event_trigger_dropped_objects() WHERE classid = ANY (catalogs) AND object_identity ~ ours;
    ELSE
        PERFORM FROM pg_event_trigger_ddl_commands() WHERE classid = ANY (catalogs) AND object_identity ~ ours;
    END IF;
    -- A table also gets columns and more from a parent, or from a type that it is declared OF.
    IF NOT FOUND AND NOT EXISTS (SELECT FROM pg_class c WHERE oid = ANY (tables)
                                 AND (reloftype <> 0 OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid))) THEN
        RETURN;
    END IF;

    IF TG_EVENT = 'ddl_command_end' AND TG_TAG = 'ALTER TABLE' THEN
        -- pg_restore --disable-triggers ends its load of a table with this command.
        IF 'nodegroup._additions'::regclass IN (SELECT objid FROM pg_event_trigger_ddl_commands()) THEN
            PERFORM nodegroup._follow_restore();
        END IF;
        -- Row security that we had enabled becomes the site's, whose policies then decide.
        FOR secured IN
            SELECT polrelid FROM pg_event_trigger_ddl_commands() JOIN pg_policy ON polrelid = objid
            WHERE polname = 'nodegroup_open' AND nodegroup._enables_row_security(command)
        LOOP
            EXECUTE format('DROP POLICY nodegroup_open ON %s', secured);
        END LOOP;
    END IF;
    PERFORM nodegroup._record_additions();
END
$$;
COMMENT ON FUNCTION nodegroup._watch_tables() IS 'internal: follows DDL on the tables';

CREATE EVENT TRIGGER nodegroup_watch_tables ON ddl_command_end EXECUTE FUNCTION nodegroup._watch_tables();
CREATE EVENT TRIGGER nodegroup_watch_table_drops ON sql_drop EXECUTE FUNCTION nodegroup._watch_tables();
ALTER EVENT TRIGGER nodegroup_watch_tables ENABLE ALWAYS;
ALTER EVENT TRIGGER nodegroup_watch_table_drops ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER nodegroup_watch_tables IS 'records what the site adds to the tables';
COMMENT ON EVENT TRIGGER nodegroup_watch_table_drops IS 'records what the site drops from the tables';
