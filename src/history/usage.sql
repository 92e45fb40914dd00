CREATE FUNCTION nodegroup.usage(during tstzrange) RETURNS TABLE (owner text, hours nodegroup.resources)
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 100 AS 'MODULE_PATHNAME', 'nodegroup_usage';
COMMENT ON FUNCTION nodegroup.usage(tstzrange) IS 'the resource-hours that each owner has booked within a time';
