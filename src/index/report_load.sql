CREATE FUNCTION nodegroup.report_load(name text, metrics jsonb) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_report_load';
COMMENT ON FUNCTION nodegroup.report_load(text, jsonb) IS
    'merges load values into those of a node; a null deletes one';

