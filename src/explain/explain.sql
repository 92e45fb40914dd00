CREATE FUNCTION nodegroup.explain(request jsonb)
    RETURNS TABLE (step text, nodes integer, detail text, data jsonb)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 16
    AS 'MODULE_PATHNAME', 'nodegroup_explain';
COMMENT ON FUNCTION nodegroup.explain(jsonb) IS
    'whether a request fits, and if not, why and what would help';

CREATE FUNCTION nodegroup.explain(request_text text)
    RETURNS TABLE (step text, nodes integer, detail text, data jsonb)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 16
    AS 'MODULE_PATHNAME', 'nodegroup_explain_text';
COMMENT ON FUNCTION nodegroup.explain(text) IS
    'whether a request given as text fits, and if not, why and what would help';
