-- Imports and attached sources.

-- nodes.id becomes a serial column, and no DDL can do that and keep its sequence. OWNED BY is refused
-- for an identity, and DROP IDENTITY drops the sequence or fails on a site's view of it. An extension's
-- script may not replace that view, and dumps would leave out what it granted on a new sequence.
-- The update scripts of cube and seg change a dependency's type in the same way.
LOCK nodegroup.nodes;
UPDATE pg_attribute SET attidentity = '' WHERE attrelid = 'nodegroup.nodes'::regclass AND attname = 'id';
UPDATE pg_depend SET deptype = 'a'
WHERE (classid, objid, deptype) = ('pg_class'::regclass, 'nodegroup.nodes_id_seq'::regclass, 'i');
\i src/tables/node_sequence.sql

\i src/tables/availability.sql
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
