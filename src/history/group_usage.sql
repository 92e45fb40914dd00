CREATE FUNCTION nodegroup.group_usage(during tstzrange, properties text[])
    RETURNS TABLE (group_key jsonb, used nodegroup.resources, offered nodegroup.resources)
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 100 SET jit = off AS 'MODULE_PATHNAME', 'nodegroup_group_usage';
COMMENT ON FUNCTION nodegroup.group_usage(tstzrange, text[]) IS
    'the resource-hours that were booked and available in each group, by the nodes as they were at each instant';
