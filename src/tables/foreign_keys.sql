-- Triggers stand in for the foreign keys between our tables. Real ones would lose rows in a restore:
-- they exist from CREATE EXTENSION on, while a dump's tables load in any order and in parallel. They
-- would also forbid a plain TRUNCATE of the referenced table.
CREATE FUNCTION nodegroup._foreign_key() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_foreign_key';
COMMENT ON FUNCTION nodegroup._foreign_key() IS 'checks or follows the foreign key that its arguments describe';

-- The referenced columns are a primary key of one or two columns. The other arguments are:
--   missing, hint    the error for a row that refers to nothing, with a %s for each column
--   on_delete        'cascade' or 'set null', which TRUNCATE follows too
--   on_rename        'cascade' or 'refuse' for a change of the key's last column, or NULL if another trigger refuses it
--   refusal          the error of 'refuse'
--   also_set         one more assignment for 'cascade', whose parameters are the old key and the new last column
CREATE FUNCTION nodegroup._create_foreign_key(
    referencing text, columns text[], referenced text, referenced_columns text[], missing text, hint text DEFAULT '',
    on_delete text DEFAULT 'cascade', on_rename text DEFAULT 'cascade', refusal text DEFAULT '', also_set text DEFAULT '')
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    list constant text := array_to_string(columns, ', ');
    renamed constant text := referenced_columns[cardinality(referenced_columns)];
    -- Unless an UPDATE names the columns, the server does not even prepare the condition.
    on_change constant text := 'UPDATE OF %1$s ON nodegroup.%2$I FOR EACH ROW WHEN ((old.%3$s) IS DISTINCT FROM (new.%4$s))';
    part record;
BEGIN
    FOR part IN
        SELECT * FROM (VALUES
            ('insert', format('INSERT ON nodegroup.%I REFERENCING NEW TABLE AS added', referencing), 'check', missing),
            ('update', format(on_change, list, referencing, array_to_string(columns, ', old.'),
                              array_to_string(columns, ', new.')), 'check', missing),
            ('delete', format('DELETE ON nodegroup.%I REFERENCING OLD TABLE AS gone', referenced), on_delete, ''),
            ('truncate', format('TRUNCATE ON nodegroup.%I', referenced), on_delete, ''),
            ('rename', format(on_change, renamed, referenced, renamed, renamed), on_rename, refusal)
        ) AS parts (name, event, action, message)
        WHERE action IS NOT NULL
    LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER %s EXECUTE FUNCTION nodegroup._foreign_key(%L, %L, %L, %L, %L, %L, %L, %L)',
                       concat_ws('_', 'foreign_key', referencing, referenced, columns[cardinality(columns)], part.name), part.event,
                       referencing, list, referenced, array_to_string(referenced_columns, ', '), part.action, part.message,
                       hint, also_set);
    END LOOP;
END
$$;
COMMENT ON FUNCTION nodegroup._create_foreign_key(text, text[], text, text[], text, text, text, text, text, text) IS
    'creates the triggers that stand in for a foreign key';

SELECT nodegroup._create_foreign_key('metrics', '{node_id}', 'nodes', '{id}', on_rename => NULL,
    missing => 'no node has the id %s', hint => 'Register the node first. report_load takes its name.');
SELECT nodegroup._create_foreign_key('allocations', '{reservation}', 'reservations', '{id}', on_rename => 'refuse',
    missing => 'reservation %s does not exist', refusal => 'the id of a reservation cannot be changed');

-- History outlives its node, so allocations have no key to nodes. Instead their ids are not used again.
CREATE FUNCTION nodegroup._skip_used_ids() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_skip_used_ids';
COMMENT ON FUNCTION nodegroup._skip_used_ids() IS 'moves a restarted sequence past the ids of removed nodes that have history';
CREATE TRIGGER skip_used_ids AFTER TRUNCATE ON nodegroup.nodes
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._skip_used_ids();
