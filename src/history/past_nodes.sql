-- An undo log: a change of a node adds the state that it ends, and the present state is only in
-- nodes. So a writer updates nothing here, and a node with no row has always been as it is.
-- A row with no name holds no state. It marks when the node's next known state began, which is at
-- its registration or at the end of what was pruned.
CREATE TABLE nodegroup._past_nodes (
    node_id bigint NOT NULL,
    until timestamptz NOT NULL,
    since timestamptz,
    is_removed boolean NOT NULL,
    reservations bigint[],
    name text COLLATE "C",
    properties jsonb,
    capacity nodegroup.resources,
    available boolean,
    returns timestamptz[],
    CONSTRAINT _past_nodes_pkey PRIMARY KEY (node_id, until)
);
CREATE INDEX _past_nodes_by_end ON nodegroup._past_nodes (until);
COMMENT ON TABLE nodegroup._past_nodes IS 'internal: the states of nodes that have ended';
COMMENT ON COLUMN nodegroup._past_nodes.since IS 'NULL if the node is older than its history';
COMMENT ON COLUMN nodegroup._past_nodes.is_removed IS 'the node is gone, and another may have its id';
COMMENT ON COLUMN nodegroup._past_nodes.reservations IS 'if the capacity changed at its end, those that had the node to themselves then or later';
COMMENT ON COLUMN nodegroup._past_nodes.returns IS 'by their places in reservations, when those that left the node first came back';
SELECT pg_catalog.pg_extension_config_dump('nodegroup._past_nodes', '');

CREATE FUNCTION nodegroup._keep_past() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'past_nodes_keep';
COMMENT ON FUNCTION nodegroup._keep_past() IS 'internal: records what a write to nodes ends';

-- An AFTER trigger could fire second, behind that of a further update which a site's trigger makes.
-- The name puts this one after zz_normalize.
CREATE TRIGGER zz_past_updated BEFORE UPDATE ON nodegroup.nodes
    FOR EACH ROW EXECUTE FUNCTION nodegroup._keep_past();
CREATE TRIGGER past_inserted AFTER INSERT ON nodegroup.nodes REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._keep_past();
CREATE TRIGGER past_deleted AFTER DELETE ON nodegroup.nodes REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._keep_past();
CREATE TRIGGER past_truncated BEFORE TRUNCATE ON nodegroup.nodes
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._keep_past();
ALTER TABLE nodegroup.nodes
    ENABLE ALWAYS TRIGGER zz_past_updated, ENABLE ALWAYS TRIGGER past_inserted,
    ENABLE ALWAYS TRIGGER past_deleted, ENABLE ALWAYS TRIGGER past_truncated;
