CREATE FUNCTION nodegroup._nestings() RETURNS TABLE (property text, within text, exceptions jsonb)
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_nestings';
COMMENT ON FUNCTION nodegroup._nestings() IS 'internal: the rows of topology, in no order';

CREATE FUNCTION nodegroup.topology() RETURNS TABLE (property text, within text, exceptions jsonb)
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM nodegroup._nestings() ORDER BY property COLLATE "C", within COLLATE "C"
$$;
COMMENT ON FUNCTION nodegroup.topology() IS 'which properties nest within others, and the values that do not';
