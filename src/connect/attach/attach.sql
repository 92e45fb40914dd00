CREATE TABLE nodegroup.attachments (
    source regclass PRIMARY KEY,
    mapping jsonb NOT NULL
);
COMMENT ON TABLE nodegroup.attachments IS 'the tables and views that are mirrored into nodes; changed by attach and detach';

CREATE TABLE nodegroup._attached_rows (
    key text COLLATE "C",
    source regclass,
    node_id bigint UNIQUE,
    copies integer NOT NULL,
    error text,
    name text,
    PRIMARY KEY (key, source)
);
CREATE INDEX _attached_rows_errors ON nodegroup._attached_rows (source) WHERE error IS NOT NULL;
COMMENT ON TABLE nodegroup._attached_rows IS 'internal: for each key of a source, its node or why it has none';
COMMENT ON COLUMN nodegroup._attached_rows.key IS 'empty for the rows that have none';
COMMENT ON COLUMN nodegroup._attached_rows.copies IS 'rows with this key; 0 while only a reservation keeps the node';

CREATE TABLE nodegroup._attach_faults (
    source regclass NOT NULL,
    error text NOT NULL
);
ALTER TABLE nodegroup._attach_faults REPLICA IDENTITY FULL;
COMMENT ON TABLE nodegroup._attach_faults IS 'internal: why changes to a source were missed since its last refresh';

-- A source is dumped by name, which a dropped or temporary one would not be restored under.
DO $$
DECLARE
    name regclass;
BEGIN
    FOREACH name IN ARRAY '{nodegroup.attachments,nodegroup._attached_rows,nodegroup._attach_faults}'::regclass[] LOOP
        PERFORM pg_catalog.pg_extension_config_dump(name,
            'WHERE source::oid IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> ''t'')');
    END LOOP;
END $$;

-- Everyone may execute it, since the owner of an attached table needs that to add a partition.
CREATE FUNCTION nodegroup._mirror() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'attach_mirror';
COMMENT ON FUNCTION nodegroup._mirror() IS 'internal: keeps nodes in step with an attached table';

CREATE FUNCTION nodegroup._forget_attached_nodes() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'attach_forget_nodes';
COMMENT ON FUNCTION nodegroup._forget_attached_nodes() IS 'internal: unlinks the rows of sources from truncated nodes';
CREATE TRIGGER forget_attached_nodes AFTER TRUNCATE ON nodegroup.nodes
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._forget_attached_nodes();

CREATE FUNCTION nodegroup._attachment_fault(source regclass, mapping jsonb) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'attach_fault';
COMMENT ON FUNCTION nodegroup._attachment_fault(regclass, jsonb) IS 'internal: why a source cannot be mirrored as it is now';

CREATE VIEW nodegroup.attach_errors AS
SELECT source, nullif(key, '') AS key, CASE WHEN key <> '' OR copies = 1 THEN name END AS name, error
FROM nodegroup._attached_rows, pg_catalog.generate_series(1, CASE key WHEN '' THEN copies ELSE 1 END)
WHERE error IS NOT NULL
UNION ALL
SELECT source, NULL, NULL, coalesce(fault, 'changes were missed (' || missed || '); call refresh')
FROM nodegroup.attachments a, nodegroup._attachment_fault(source, mapping) AS fault,
     LATERAL (SELECT pg_catalog.string_agg(DISTINCT f.error, '; ') FROM nodegroup._attach_faults f
              WHERE f.source = a.source) AS faults (missed)
WHERE fault IS NOT NULL OR missed IS NOT NULL;
COMMENT ON VIEW nodegroup.attach_errors IS 'the rows of attached sources that are skipped, and the sources that are out of step';

CREATE FUNCTION nodegroup.attach(source regclass, mapping jsonb DEFAULT NULL) RETURNS jsonb
    LANGUAGE c AS 'MODULE_PATHNAME', 'attach_attach';
COMMENT ON FUNCTION nodegroup.attach(regclass, jsonb) IS 'mirrors a table, view or foreign table into nodes, and returns the mapping';

CREATE FUNCTION nodegroup.refresh(source regclass) RETURNS bigint
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'attach_refresh';
COMMENT ON FUNCTION nodegroup.refresh(regclass) IS 'reads an attached source again, and returns how many nodes it gives';

CREATE FUNCTION nodegroup.detach(source regclass) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'attach_detach';
COMMENT ON FUNCTION nodegroup.detach(regclass) IS 'stops mirroring a source, and keeps its nodes';
