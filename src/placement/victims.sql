-- A job that is running holds its nodes past its end, so it counts as endless here.
CREATE INDEX reservations_preemptible ON nodegroup.reservations
    (coalesce(CASE WHEN overruns_at IS NULL THEN pg_catalog.upper(during) END, 'infinity'))
    WHERE preemptible IS NOT NULL AND NOT pg_catalog.isempty(during);

CREATE FUNCTION nodegroup.victims(request jsonb)
    RETURNS TABLE (reservation bigint, owner text, nodes text[], ends timestamptz)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 4
    AS 'MODULE_PATHNAME', 'nodegroup_victims';
COMMENT ON FUNCTION nodegroup.victims(jsonb) IS 'the reservations that a request would displace, and when';

CREATE FUNCTION nodegroup.victims(request_text text)
    RETURNS TABLE (reservation bigint, owner text, nodes text[], ends timestamptz)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 4
    AS 'MODULE_PATHNAME', 'nodegroup_victims_text';
COMMENT ON FUNCTION nodegroup.victims(text) IS 'the reservations that a request given as text would displace, and when';
