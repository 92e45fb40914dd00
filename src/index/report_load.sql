CREATE FUNCTION nodegroup.report_load(name text, metrics jsonb) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_report_load';
COMMENT ON FUNCTION nodegroup.report_load(text, jsonb) IS
    'merges load values into those of a node; a null deletes one';


CREATE FUNCTION nodegroup.report_loads(reports jsonb) RETURNS TABLE (node text, error text)
    LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'nodegroup_report_loads';
COMMENT ON FUNCTION nodegroup.report_loads(jsonb) IS
    'merges the load values of many nodes, and returns the reports that it has rejected';
