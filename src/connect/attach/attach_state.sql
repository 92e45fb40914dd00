CREATE FUNCTION nodegroup._restore_attachment(source regclass, mapping jsonb) RETURNS boolean
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'attach_restore_attachment';
COMMENT ON FUNCTION nodegroup._restore_attachment(regclass, jsonb) IS
    'internal: puts a source that is being restored back into attachments, and returns true';

-- A dump holds these rows in place of those of attachments, whose regclass would refuse a source
-- that was left out. The CHECK puts them back: unlike a trigger, no way of restoring turns it off.
CREATE TABLE nodegroup._attached_sources (
    source nodegroup._source PRIMARY KEY,
    mapping jsonb NOT NULL,
    name text NOT NULL,
    server bigint,
    relation oid,
    fingerprint text,
    CONSTRAINT restores_attachment CHECK (nodegroup._restore_attachment(source, mapping))
);
COMMENT ON TABLE nodegroup._attached_sources IS 'internal: each attached source as of its last refresh';
COMMENT ON COLUMN nodegroup._attached_sources.server IS 'the system identifier then; with relation, it tells of a restore since';
COMMENT ON COLUMN nodegroup._attached_sources.relation IS 'the OID that the source had then';

CREATE TABLE nodegroup._removed_closures (
    name text COLLATE "C" PRIMARY KEY,
    source nodegroup._source NOT NULL,
    key text COLLATE "C",
    reason text,
    closers text[],
    reason_by text
);
CREATE INDEX _removed_closures_key ON nodegroup._removed_closures (key);
COMMENT ON TABLE nodegroup._removed_closures IS 'internal: the closures of nodes that the mirror has deleted, until their rows return';

-- A source is dumped by name, which a dropped or temporary one would not be restored under.
-- An attachment from a dump of release 0.1.0 is dumped as it came, until its first refresh.
DO $$
DECLARE
    lasts constant text := 'WHERE source::oid IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence <> ''t'')';
BEGIN
    PERFORM pg_catalog.pg_extension_config_dump('nodegroup.attachments',
        lasts || ' AND source NOT IN (SELECT s.source FROM nodegroup._attached_sources s)');
    PERFORM pg_catalog.pg_extension_config_dump('nodegroup._attached_rows', lasts);
    PERFORM pg_catalog.pg_extension_config_dump('nodegroup._attach_faults', lasts);
    PERFORM pg_catalog.pg_extension_config_dump('nodegroup._attached_sources',
        lasts || ' AND source IN (SELECT a.source FROM nodegroup.attachments a)');
    PERFORM pg_catalog.pg_extension_config_dump('nodegroup._removed_closures', lasts);
END $$;

-- Whatever changes a table's rows without firing its triggers also changes one of these catalog
-- rows. The exceptions get NULL: a crash empties an unlogged table, and a partition can come and go.
CREATE FUNCTION nodegroup._fingerprint(source regclass) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
SELECT (SELECT encode(sha256(convert_to(c.relfilenode || string_agg(v::text, '' ORDER BY v::text), 'UTF8')), 'hex')
        FROM (SELECT tableoid, ctid, xmin FROM pg_attribute WHERE attrelid = source
              UNION ALL SELECT tableoid, ctid, xmin FROM pg_trigger WHERE tgrelid = source
              UNION ALL SELECT tableoid, ctid, xmin FROM pg_namespace WHERE nspname = 'nodegroup'
              UNION ALL SELECT tableoid, ctid, xmin FROM pg_enum
              UNION ALL SELECT a.tableoid, a.ctid, a.xmin
                        FROM pg_attribute a JOIN pg_class t ON t.oid = a.attrelid WHERE t.relkind = 'c') AS v)
FROM pg_class c WHERE c.oid = source AND c.relkind = 'r' AND c.relpersistence <> 'u'
$$;
COMMENT ON FUNCTION nodegroup._fingerprint(regclass) IS 'internal: stays the same only while the mirror can have missed no change';
