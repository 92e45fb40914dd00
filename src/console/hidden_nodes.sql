-- While nodes has row security, these policies hide what the other tables say about hidden nodes.
-- They call functions, since a subquery would be refused as recursive wherever a site's policy on
-- nodes reads one of these tables.
CREATE FUNCTION nodegroup._sees_node(id bigint) RETURNS boolean
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 10 AS 'MODULE_PATHNAME', 'hidden_nodes_sees_node';
COMMENT ON FUNCTION nodegroup._sees_node(bigint) IS 'internal: whether the current role can read a node';

CREATE FUNCTION nodegroup._sees_nodes(ids bigint[]) RETURNS boolean
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100 AS 'MODULE_PATHNAME', 'hidden_nodes_sees_nodes';
COMMENT ON FUNCTION nodegroup._sees_nodes(bigint[]) IS 'internal: whether the current role can read all of some nodes';

CREATE FUNCTION nodegroup._sees_nodes_of(reservation bigint, request jsonb) RETURNS boolean
    LANGUAGE c STABLE PARALLEL RESTRICTED COST 100 AS 'MODULE_PATHNAME', 'hidden_nodes_sees_nodes_of';
COMMENT ON FUNCTION nodegroup._sees_nodes_of(bigint, jsonb) IS
    'internal: whether the current role can read the nodes of a reservation and the hosts of a request; NULL if it has no nodes';

CREATE FUNCTION nodegroup._listed_hosts(request jsonb) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN array_to_string(ARRAY(
    SELECT hosts #>> '{}' FROM jsonb_path_query(request,
        'strict $.** ? (@.type() == "object").keyvalue() ? (@.key like_regex "^hosts$" flag "i")
                .value.** ? (@.type() == "string")') AS hosts), ',');
COMMENT ON FUNCTION nodegroup._listed_hosts(jsonb) IS 'internal: all the hostlists in a request as one, even if it is malformed';

CREATE FUNCTION nodegroup._may_name_nodes(request jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(request::text COLLATE "C" ~* '"(hosts|filter|match)":', false);
COMMENT ON FUNCTION nodegroup._may_name_nodes(jsonb) IS 'internal: whether a request singles out nodes';

CREATE FUNCTION nodegroup._is_reading_priorities() RETURNS boolean
    LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'workflow_is_reading_priorities';
COMMENT ON FUNCTION nodegroup._is_reading_priorities() IS 'internal: whether job_priorities is reading a DAG';

-- An event may name nodes that its reservation holds no longer, and may keep an earlier request.
-- The policy nodegroup_open tells that the site has no row security of its own on a table.
CREATE FUNCTION nodegroup._sees_event(reservation bigint, node_ids bigint[], old_request jsonb) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL RESTRICTED COST 1000
RETURN node_ids IS NOT NULL
   AND (NOT row_security_active('nodegroup.nodes'::regclass) OR nodegroup._sees_nodes(node_ids))
   AND (reservation IS NULL OR EXISTS (
        SELECT FROM nodegroup.reservations r
        WHERE r.id = _sees_event.reservation
          AND (nodegroup._is_own(r.owner) OR r.request = old_request OR NOT nodegroup._may_name_nodes(old_request)
               OR NOT row_security_active('nodegroup.nodes'::regclass))
          AND (NOT row_security_active('nodegroup.allocations'::regclass)
               OR EXISTS (SELECT FROM pg_policy WHERE polrelid = 'nodegroup.allocations'::regclass AND polname = 'nodegroup_open')
               OR node_ids <@ ARRAY(SELECT a.node_id FROM nodegroup.allocations a WHERE a.reservation = r.id))));
COMMENT ON FUNCTION nodegroup._sees_event(bigint, bigint[], jsonb) IS
    'internal: whether the current role can read the reservation and the nodes of an event';

CREATE VIEW nodegroup._hidden_node_policies (relation, clauses) WITH (security_invoker) AS
VALUES ('nodegroup.allocations'::regclass, 'USING (nodegroup._sees_node(node_id))'),
       ('nodegroup.metrics', 'USING (nodegroup._sees_node(node_id))'),
       ('nodegroup._closures', 'USING (nodegroup._sees_node(node_id))'),
       ('nodegroup._attached_rows', 'USING (nodegroup._sees_node(node_id))'),
       ('nodegroup._past_nodes', 'USING (NOT is_removed AND nodegroup._sees_node(node_id))'),
       ('nodegroup._group_maintenance', 'USING (false)'),
       ('nodegroup._removed_closures', 'USING (false)'),
       ('nodegroup._attached_via', 'USING (false)'),
       ('nodegroup._attach_faults', 'USING (false)'),
       ('nodegroup.reservations', $policy$
            USING (nodegroup._is_own(owner) OR coalesce(nodegroup._sees_nodes_of(id, request),
                                                    kind = 'booking' AND NOT nodegroup._may_name_nodes(request)))
            WITH CHECK (true) $policy$),
       ('nodegroup.events', 'USING (nodegroup._sees_event(reservation, node_ids, detail #> ''{before,request}''))'),
       -- Whoever runs the cycle must see every job, or children would start before their parents.
       ('nodegroup.jobs', $policy$
            USING ((SELECT has_any_column_privilege('nodegroup.jobs'::regclass, 'UPDATE') OR nodegroup._is_reading_priorities())
                   OR reason IS NULL AND coalesce(nodegroup._sees_nodes_of(reservation, request),
                                                  NOT nodegroup._may_name_nodes(request))
                   OR nodegroup._owns_job(dag, submitted_by))
            WITH CHECK (true) $policy$);
COMMENT ON VIEW nodegroup._hidden_node_policies IS 'internal: the policies that follow from those on nodes';
