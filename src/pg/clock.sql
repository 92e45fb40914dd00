CREATE FUNCTION nodegroup._now() RETURNS timestamptz
    LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'nodegroup_now';
COMMENT ON FUNCTION nodegroup._now() IS 'internal: the instant that every call takes for the present';
