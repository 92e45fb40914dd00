CREATE FUNCTION nodegroup._cap_use(of_pools boolean)
    RETURNS TABLE (name text, owner text, group_key jsonb, term text, period tstzrange, allowed numeric, used numeric)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 100 AS 'MODULE_PATHNAME', 'nodegroup_cap_use';
COMMENT ON FUNCTION nodegroup._cap_use(boolean) IS
    'internal: what is used of each term of the limits or pools, now or in the present period';

CREATE VIEW nodegroup.limit_status WITH (security_invoker) AS
SELECT l.name, l.account, l.scope, u.owner, l.at_once, u.used, u.remaining,
       l.hours, u.period, u.hours_used, u.hours_remaining, l.max_duration, l.max_ahead
FROM nodegroup.limits l JOIN (
    SELECT name, owner,
           jsonb_object_agg(term, used) FILTER (WHERE term IS NOT NULL AND period IS NULL) AS used,
           jsonb_object_agg(term, trim_scale(allowed - used)) FILTER (WHERE term IS NOT NULL AND period IS NULL) AS remaining,
           range_merge(range_agg(period) FILTER (WHERE period IS NOT NULL)) AS period,
           jsonb_object_agg(term, used) FILTER (WHERE period IS NOT NULL) AS hours_used,
           jsonb_object_agg(term, trim_scale(allowed - used)) FILTER (WHERE period IS NOT NULL) AS hours_remaining
    FROM nodegroup._cap_use(false) GROUP BY name, owner
) u ON u.name = l.name;
COMMENT ON VIEW nodegroup.limit_status IS 'what is used and what is left of each limit, for each owner if its scope is each';
COMMENT ON COLUMN nodegroup.limit_status.used IS 'of at_once, now';
COMMENT ON COLUMN nodegroup.limit_status.hours_used IS 'in the present period, past and booked alike';

CREATE VIEW nodegroup.pool_status WITH (security_invoker) AS
SELECT p.name, u.group_key, u.capacity, u.used, u.capacity OPERATOR(nodegroup.-) u.used AS remaining
FROM nodegroup.pools p JOIN (
    SELECT name, group_key,
           coalesce(jsonb_object_agg(term, allowed) FILTER (WHERE term IS NOT NULL), '{}')::nodegroup.resources AS capacity,
           coalesce(jsonb_object_agg(term, used) FILTER (WHERE term IS NOT NULL), '{}')::nodegroup.resources AS used
    FROM nodegroup._cap_use(true) GROUP BY name, group_key
) u ON u.name = p.name;
COMMENT ON VIEW nodegroup.pool_status IS 'what is used and what is left of each pool now, for each value of its property per';
