CREATE FUNCTION nodegroup.capacity(
    filter text DEFAULT NULL, during tstzrange DEFAULT NULL, measure text DEFAULT 'free')
    RETURNS nodegroup.timeline
    LANGUAGE c STABLE PARALLEL RESTRICTED SET jit = off AS 'MODULE_PATHNAME', 'nodegroup_capacity';
COMMENT ON FUNCTION nodegroup.capacity(text, tstzrange, text) IS
    'what is free, used or there in total over time, on the available nodes that meet a filter';

