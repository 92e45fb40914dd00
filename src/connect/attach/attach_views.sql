CREATE TABLE nodegroup._followed_views (
    source nodegroup._source PRIMARY KEY,
    number integer NOT NULL UNIQUE,
    reader name
);
COMMENT ON TABLE nodegroup._followed_views IS 'internal: the views that were attached to follow their tables';
COMMENT ON COLUMN nodegroup._followed_views.number IS 'how its triggers name it, through renamings and restores';
COMMENT ON COLUMN nodegroup._followed_views.reader IS 'the role that reads it, unless that is its owner';

-- A row that has left a view cannot be found there by its values, so these are kept.
CREATE TABLE nodegroup._attached_via (
    key text COLLATE "C",
    source nodegroup._source,
    tags text[] COLLATE "C" NOT NULL,
    PRIMARY KEY (key, source)
);
CREATE INDEX _attached_via_tags ON nodegroup._attached_via USING gin (tags) WITH (fastupdate = off);
COMMENT ON TABLE nodegroup._attached_via IS 'internal: for each key of a source, its values in the columns that via names';

-- Only a row can queue a deferred trigger. The trigger deletes it, so no other transaction sees one.
CREATE UNLOGGED TABLE nodegroup._commit_queue (is_last boolean NOT NULL);
COMMENT ON TABLE nodegroup._commit_queue IS 'internal: a row here has the changed views mirrored at the commit';

CREATE FUNCTION nodegroup._follow_views() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'attach_follow_views';
COMMENT ON FUNCTION nodegroup._follow_views() IS 'internal: mirrors the views whose tables this transaction has changed';
CREATE CONSTRAINT TRIGGER follow_views AFTER INSERT ON nodegroup._commit_queue INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION nodegroup._follow_views();
ALTER TABLE nodegroup._commit_queue ENABLE ALWAYS TRIGGER follow_views;

-- Everyone may execute it, since the owner of a view's table needs that to add a partition.
CREATE FUNCTION nodegroup._mirror_view() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'attach_mirror_view';
COMMENT ON FUNCTION nodegroup._mirror_view() IS 'internal: notes a change to a table under an attached view';
