CREATE FUNCTION nodegroup._labels(request jsonb, choice integer) RETURNS jsonb
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_labels';
COMMENT ON FUNCTION nodegroup._labels(jsonb, integer) IS 'internal: the labels of the choice of a request that served, or NULL';
