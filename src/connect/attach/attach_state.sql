COMMENT ON COLUMN nodegroup.attachments.follows IS 'whether the nodes follow each write; otherwise they wait for refresh';
COMMENT ON COLUMN nodegroup.attachments.refreshed_at IS 'the time of the last attach or refresh';

-- In release 0.1.0 only tables followed their writes. Its dumps lack that column, and the name
-- that a source's successor looks for.
CREATE FUNCTION nodegroup._complete_attachment() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.follows := EXISTS (SELECT FROM pg_class WHERE oid = NEW.source AND relkind IN ('r', 'p'));
    INSERT INTO nodegroup._attached_sources (source, mapping, follows, name)
    VALUES (NEW.source, NEW.mapping, NEW.follows, NEW.source::text) ON CONFLICT DO NOTHING;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION nodegroup._complete_attachment() IS 'internal: completes a source from a dump of release 0.1.0';
CREATE TRIGGER complete_attachment BEFORE INSERT ON nodegroup.attachments
    FOR EACH ROW WHEN (NEW.follows IS NULL) EXECUTE FUNCTION nodegroup._complete_attachment();

CREATE FUNCTION nodegroup._restore_attachment(source regclass, mapping jsonb, follows boolean, refreshed_at timestamptz)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'attach_restore_attachment';
COMMENT ON FUNCTION nodegroup._restore_attachment(regclass, jsonb, boolean, timestamptz) IS
    'internal: puts a source that is being restored back into attachments, and returns true';

-- A dump holds these rows in place of those of attachments, whose regclass would refuse a source
-- that was left out. The CHECK puts them back: unlike a trigger, no way of restoring turns it off.
CREATE TABLE nodegroup._attached_sources (
    source nodegroup._source PRIMARY KEY,
    mapping jsonb NOT NULL,
    follows boolean,
    refreshed_at timestamptz,
    name text NOT NULL,
    former_name text,
    server bigint,
    relation oid,
    fingerprint text,
    CONSTRAINT restores_attachment CHECK (nodegroup._restore_attachment(source, mapping, follows, refreshed_at))
);
COMMENT ON TABLE nodegroup._attached_sources IS 'internal: each attached source as of its last refresh';
COMMENT ON COLUMN nodegroup._attached_sources.former_name IS 'its name before it was last renamed, as a migration does before it drops it';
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
-- An attachment that was loaded past complete_attachment is dumped as it came, until a refresh.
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
    PERFORM pg_catalog.pg_extension_config_dump('nodegroup._followed_views', lasts);
    PERFORM pg_catalog.pg_extension_config_dump('nodegroup._attached_via', lasts);
    PERFORM pg_catalog.pg_extension_config_dump('nodegroup._commit_queue', '');
END $$;

CREATE FUNCTION nodegroup._relations_under(source regclass) RETURNS oid[]
    LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
WITH RECURSIVE under (id) AS (
    SELECT source::oid
    UNION
    SELECT next.id FROM under, LATERAL (
        SELECT inhrelid FROM pg_inherits WHERE inhparent = under.id
        UNION ALL
        SELECT d.refobjid
        FROM pg_class v JOIN pg_rewrite r ON r.ev_class = v.oid JOIN pg_depend d ON (d.classid, d.objid) = (r.tableoid, r.oid)
        WHERE v.oid = under.id AND v.relkind = 'v' AND r.ev_type = '1' AND d.refclassid = v.tableoid
    ) AS next (id)
)
SELECT array_agg(id) FROM under
$$;
COMMENT ON FUNCTION nodegroup._relations_under(regclass) IS 'internal: a relation, its partitions and children, and all that a view reads';

-- Whatever changes a source's rows without firing the triggers also changes one of these catalog
-- rows. The exceptions get NULL: a crash empties an unlogged table, and a partition can come and go.
CREATE FUNCTION nodegroup._fingerprint(source regclass) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
SELECT encode(sha256(convert_to(string_agg((c.relfilenode, c.relowner, c.relrowsecurity)::text, '' ORDER BY c.oid) || (
           SELECT string_agg(v::text, '' ORDER BY v::text) FROM (
               SELECT tableoid, ctid, xmin FROM pg_attribute WHERE attrelid = ANY (under)
               UNION ALL SELECT tableoid, ctid, xmin FROM pg_trigger WHERE tgrelid = ANY (under)
               UNION ALL SELECT tableoid, ctid, xmin FROM pg_rewrite WHERE ev_class = ANY (under)
               UNION ALL SELECT tableoid, ctid, xmin FROM pg_policy WHERE polrelid = ANY (under)
               UNION ALL SELECT p.tableoid, p.ctid, p.xmin
                         FROM pg_rewrite r JOIN pg_depend d ON (d.classid, d.objid) = (r.tableoid, r.oid)
                         JOIN pg_proc p ON (p.tableoid, p.oid) = (d.refclassid, d.refobjid) WHERE ev_class = ANY (under)
               UNION ALL SELECT tableoid, ctid, xmin FROM pg_namespace WHERE nspname = 'nodegroup'
               UNION ALL SELECT tableoid, ctid, xmin FROM pg_enum
               UNION ALL SELECT a.tableoid, a.ctid, a.xmin
                         FROM pg_attribute a JOIN pg_class t ON t.oid = a.attrelid WHERE t.relkind = 'c') AS v), 'UTF8')), 'hex')
FROM nodegroup._relations_under(source) AS under JOIN pg_class c ON c.oid = ANY (under)
GROUP BY under HAVING bool_and(c.relkind IN ('r', 'v') AND c.relpersistence <> 'u' AND NOT c.relhassubclass)
$$;
COMMENT ON FUNCTION nodegroup._fingerprint(regclass) IS 'internal: stays the same only while the mirror can have missed no change';
