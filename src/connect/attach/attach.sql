-- Everyone may execute it, since the owner of an attached table needs that to add a partition.
CREATE FUNCTION nodegroup._mirror() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'attach_mirror';
COMMENT ON FUNCTION nodegroup._mirror() IS 'internal: keeps nodes in step with an attached table';

CREATE FUNCTION nodegroup._forget_attached_nodes() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'attach_forget_nodes';
COMMENT ON FUNCTION nodegroup._forget_attached_nodes() IS 'internal: unlinks the rows of sources from truncated nodes';
CREATE TRIGGER forget_attached_nodes AFTER TRUNCATE ON nodegroup.nodes
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._forget_attached_nodes();

CREATE FUNCTION nodegroup._source_fault(source regclass, compares boolean) RETURNS text
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'attach_source_fault';
COMMENT ON FUNCTION nodegroup._source_fault(regclass, boolean) IS
    'internal: why a source cannot be mirrored as it is now or, if it compares the rows, has changed unseen';

CREATE FUNCTION nodegroup.attach(source regclass, mapping jsonb DEFAULT NULL) RETURNS jsonb
    LANGUAGE c AS 'MODULE_PATHNAME', 'attach_attach';
COMMENT ON FUNCTION nodegroup.attach(regclass, jsonb) IS 'mirrors a table, view or foreign table into nodes, and returns the mapping';

CREATE FUNCTION nodegroup.refresh(source regclass) RETURNS bigint
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'attach_refresh';
COMMENT ON FUNCTION nodegroup.refresh(regclass) IS 'reads an attached source again, and returns how many nodes it gives';

CREATE FUNCTION nodegroup.detach(source regclass) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'attach_detach';
COMMENT ON FUNCTION nodegroup.detach(regclass) IS 'stops mirroring a source, and keeps its nodes';
