CREATE TABLE nodegroup._imported_terms (
    node_id bigint,
    source uuid,
    terms text[] NOT NULL,
    is_closed boolean NOT NULL,
    PRIMARY KEY (node_id, source)
);
COMMENT ON TABLE nodegroup._imported_terms IS 'internal: what the last import from a source has said of a node, and the next may take back';
COMMENT ON COLUMN nodegroup._imported_terms.source IS 'a digest of the format and, for a table, of its columns';
COMMENT ON COLUMN nodegroup._imported_terms.terms IS 'their names or, for a topology, a digest of its text';
SELECT pg_catalog.pg_extension_config_dump('nodegroup._imported_terms', '');
SELECT nodegroup._create_foreign_key('_imported_terms', '{node_id}', 'nodes', '{id}', on_rename => NULL,
    missing => 'no node has the id %s');

CREATE FUNCTION nodegroup._replace_imported_terms(source uuid, statements jsonb) RETURNS jsonb
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'imported_terms_replace';
COMMENT ON FUNCTION nodegroup._replace_imported_terms(uuid, jsonb) IS
    'internal: records what a source says of nodes, and returns what it said before but no longer does';

CREATE FUNCTION nodegroup._imported_alike(source uuid, ids bigint[]) RETURNS bigint[]
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'imported_terms_find_alike';
COMMENT ON FUNCTION nodegroup._imported_alike(uuid, bigint[]) IS
    'internal: the nodes of which a source has said the same as of most of the given ones';
