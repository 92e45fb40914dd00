CREATE FUNCTION nodegroup.openings(request jsonb, during tstzrange) RETURNS tstzmultirange
    LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_openings';
COMMENT ON FUNCTION nodegroup.openings(jsonb, tstzrange) IS 'the starts at which a request fits';

CREATE FUNCTION nodegroup.openings(request_text text, during tstzrange) RETURNS tstzmultirange
    LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_openings_text';
COMMENT ON FUNCTION nodegroup.openings(text, tstzrange) IS 'the starts at which a request given as text fits';
