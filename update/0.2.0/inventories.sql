-- Imports and attached sources.

-- nodes.id becomes a serial column. An identity takes its sequence with it, so that is copied first.
-- The copy gets its privileges as the defaults of a schema of its own: what an extension's script
-- grants directly counts as part of the extension, and dumps would leave it out.
LOCK nodegroup.nodes;
ALTER SEQUENCE nodegroup.nodes_id_seq AS bigint;   -- This waits for those who are drawing from it.
ALTER EXTENSION nodegroup DROP SEQUENCE nodegroup.nodes_id_seq;
CREATE SCHEMA nodegroup_updating;
DO $$
DECLARE
    command text;
    dependents text;
BEGIN
    FOR command IN
        SELECT format('ALTER DEFAULT PRIVILEGES IN SCHEMA nodegroup_updating GRANT %s ON SEQUENCES TO %s %s', privilege_type,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                      CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
        FROM pg_class, aclexplode(relacl) WHERE oid = 'nodegroup.nodes_id_seq'::regclass AND grantee <> relowner
    LOOP
        EXECUTE command;
    END LOOP;
    EXECUTE format('CREATE SEQUENCE nodegroup_updating.nodes_id_seq START %s INCREMENT %s MINVALUE %s MAXVALUE %s CACHE %s %s;
                    ALTER SEQUENCE nodegroup_updating.nodes_id_seq OWNER TO %s',
                   seqstart, seqincrement, seqmin, seqmax, seqcache, CASE WHEN seqcycle THEN 'CYCLE' END, relowner::regrole)
    FROM pg_sequence JOIN pg_class ON oid = seqrelid WHERE oid = 'nodegroup.nodes_id_seq'::regclass;
    PERFORM setval('nodegroup_updating.nodes_id_seq', last_value, is_called) FROM nodegroup.nodes_id_seq;
    ALTER TABLE nodegroup.nodes ALTER id DROP IDENTITY;
EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS dependents = PG_EXCEPTION_DETAIL;
    RAISE dependent_objects_still_exist USING
        MESSAGE = 'nodegroup.nodes_id_seq must be replaced, but other objects depend on it', DETAIL = dependents,
        HINT = 'Save their definitions and drop them, run the update, and create them again as they were.';
END
$$;
ALTER SEQUENCE nodegroup_updating.nodes_id_seq SET SCHEMA nodegroup;
DROP SCHEMA nodegroup_updating;
ALTER SEQUENCE nodegroup.nodes_id_seq OWNED BY nodegroup.nodes.id;
COMMENT ON SEQUENCE nodegroup.nodes_id_seq IS 'numbers nodes in the order of their registration';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.nodes_id_seq', '');
\i src/tables/nodes/node_sequence.sql

\i src/tables/nodes/availability.sql
\i src/connect/import/closures.sql
\i src/connect/attach/source_type.sql

-- The view must let go of the columns while their type changes, and is defined again later.
-- A site's views may keep it from being dropped.
CREATE OR REPLACE VIEW nodegroup.attach_errors AS
SELECT NULL::regclass AS source, NULL::text COLLATE "C" AS key, NULL::text AS name, NULL::text AS error;
ALTER TABLE nodegroup._attached_rows ALTER source TYPE nodegroup._source;
ALTER TABLE nodegroup._attach_faults ALTER source TYPE nodegroup._source;

DROP FUNCTION nodegroup._attachment_fault;
ALTER TABLE nodegroup.attachments ADD follows boolean, ADD refreshed_at timestamptz;
UPDATE nodegroup.attachments
SET follows = EXISTS (SELECT FROM pg_trigger WHERE tgrelid = source AND tgfoid = 'nodegroup._mirror'::regproc);

\i src/connect/attach/attach_views.sql
\i src/connect/attach/attach_state.sql
\i src/connect/attach/attach.sql
\i src/connect/attach/attach_infer.sql
\i src/connect/attach/attach_ddl.sql

-- translate_job now reads the index, which a parallel worker must not.
ALTER FUNCTION nodegroup.translate_job(text, text) PARALLEL RESTRICTED;
