-- A dump names each source, and a restore must load those names even if it has left a source out.
CREATE TYPE nodegroup._source;
CREATE FUNCTION nodegroup._source_in(name cstring) RETURNS nodegroup._source
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'attach_source_in';
CREATE FUNCTION nodegroup._source_out(source nodegroup._source) RETURNS cstring
    LANGUAGE internal STABLE STRICT PARALLEL SAFE AS 'regclassout';
CREATE FUNCTION nodegroup._source_recv(buffer internal) RETURNS nodegroup._source
    LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'regclassrecv';
CREATE FUNCTION nodegroup._source_send(source nodegroup._source) RETURNS bytea
    LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'regclasssend';
CREATE TYPE nodegroup._source (
    INPUT = nodegroup._source_in, OUTPUT = nodegroup._source_out,
    RECEIVE = nodegroup._source_recv, SEND = nodegroup._source_send, LIKE = regclass, CATEGORY = 'N'
);
CREATE CAST (nodegroup._source AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (nodegroup._source AS regclass) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (regclass AS nodegroup._source) WITHOUT FUNCTION AS ASSIGNMENT;

COMMENT ON TYPE nodegroup._source IS 'internal: a regclass that reads an unknown name as a dropped relation';
COMMENT ON FUNCTION nodegroup._source_in(cstring) IS 'internal: reads a source''s name';
COMMENT ON FUNCTION nodegroup._source_out(nodegroup._source) IS 'internal: prints a source''s name';
COMMENT ON FUNCTION nodegroup._source_recv(internal) IS 'internal: reads a source in binary';
COMMENT ON FUNCTION nodegroup._source_send(nodegroup._source) IS 'internal: writes a source in binary';
COMMENT ON CAST (nodegroup._source AS oid) IS 'internal: lets sources be compared and indexed';
COMMENT ON CAST (nodegroup._source AS regclass) IS 'internal: the same relation';
COMMENT ON CAST (regclass AS nodegroup._source) IS 'internal: the same relation';
