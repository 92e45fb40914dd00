CREATE FUNCTION nodegroup._await_cycle() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_await_cycle';
COMMENT ON FUNCTION nodegroup._await_cycle() IS 'waits for a scheduling cycle, and keeps new ones from starting';

-- Callers cannot deadlock with each other, since they wait in one order, nor with a cycle (cycle_lock.h).
CREATE FUNCTION nodegroup._lock_nodes(ids bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
BEGIN
    IF cardinality(ids) > 1 THEN
        BEGIN
            RETURN ARRAY(SELECT n.id FROM nodegroup.nodes n WHERE n.id = ANY (ids) ORDER BY n.id FOR NO KEY UPDATE NOWAIT);
        EXCEPTION WHEN lock_not_available THEN
            PERFORM nodegroup._await_cycle();
        END;
    END IF;
    RETURN ARRAY(SELECT n.id FROM nodegroup.nodes n WHERE n.id = ANY (ids) ORDER BY n.id FOR NO KEY UPDATE);
END
$$;
COMMENT ON FUNCTION nodegroup._lock_nodes(bigint[]) IS 'locks nodes, and returns the ids of those that exist';

CREATE FUNCTION nodegroup._named_nodes(hosts text) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT nodegroup._named_hosts(hosts, ARRAY(
        SELECT n.name FROM nodegroup.nodes n WHERE n.name = ANY (nodegroup._list_items(hosts) || hosts)));
END;
COMMENT ON FUNCTION nodegroup._named_nodes(text) IS 'internal: the names that a hostlist argument stands for';

CREATE FUNCTION nodegroup._lock_hosts(nodes text) RETURNS bigint[]
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    wanted text[] COLLATE "C";
    ids bigint[];
    missing text;
BEGIN
    IF NOT has_any_column_privilege('nodegroup.nodes', 'UPDATE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied for table nodes',
            HINT = 'That takes the access level "admin", which nodegroup.grant_access gives.';
    END IF;
    wanted := ARRAY(SELECT DISTINCT nodegroup._named_nodes(nodes));
    ids := nodegroup._lock_nodes(ARRAY(SELECT n.id FROM nodegroup.nodes n WHERE n.name = ANY (wanted)));
    IF cardinality(ids) < cardinality(wanted) THEN
        SELECT min(w.host) INTO missing FROM (
            SELECT unnest(wanted) EXCEPT SELECT n.name FROM nodegroup.nodes n WHERE n.id = ANY (ids)
        ) w (host);
        RAISE invalid_parameter_value USING MESSAGE = format('node "%s" does not exist', missing),
            DETAIL = format('%s of the %s hosts are not registered.',
                            cardinality(wanted) - cardinality(ids), cardinality(wanted));
    END IF;
    RETURN ids;
END
$$;
COMMENT ON FUNCTION nodegroup._lock_hosts(text) IS 'locks the nodes of a hostlist and returns their ids';

CREATE FUNCTION nodegroup.set_available(nodes text, available boolean, reason text DEFAULT NULL)
    RETURNS integer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    ids bigint[];
BEGIN
    IF nodes IS NULL OR available IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'nodes and available must not be null';
    END IF;
    ids := nodegroup._lock_hosts(nodes);

    -- Closing a node that an inventory has closed changes no value, but makes the closure the caller's.
    UPDATE nodegroup.nodes n SET available = set_available.available, reason = set_available.reason
    WHERE n.id = ANY (ids)
      AND NOT (set_available.available AND n.available AND n.reason IS NOT DISTINCT FROM set_available.reason);
    RETURN cardinality(ids);
END
$$;
COMMENT ON FUNCTION nodegroup.set_available(text, boolean, text) IS
    'opens or closes the nodes of a hostlist to new placements, and returns how many it names';

