CREATE FUNCTION nodegroup._maintenance_window(during tstzrange) RETURNS tstzrange
    LANGUAGE plpgsql STABLE STRICT PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    begins constant timestamptz := greatest(lower(during), nodegroup._now());
    ends constant timestamptz := nullif(upper(during), 'infinity');
BEGIN
    IF isempty(during) OR ends <= begins OR NOT isfinite(begins) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('maintenance window %s is empty or lies in the past', during);
    END IF;
    RETURN tstzrange(begins, ends);
END
$$;
COMMENT ON FUNCTION nodegroup._maintenance_window(tstzrange) IS 'internal: what is left of a window from now on; raises if nothing is';

CREATE FUNCTION nodegroup._add_maintenance(nodes text, during tstzrange, reason text)
    RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    ids bigint[];
    made bigint;
BEGIN
    during := nodegroup._maintenance_window(during);
    ids := nodegroup._lock_hosts(nodes);
    IF cardinality(ids) = 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the hostlist names no node';
    END IF;

    INSERT INTO nodegroup.reservations (kind, during, reason) VALUES ('maintenance', during, reason) RETURNING id INTO made;
    INSERT INTO nodegroup.allocations (reservation, node, node_id, during, maintenance)
    SELECT made, n.name, n.id, during, true FROM nodegroup.nodes n WHERE n.id = ANY (ids);
    RETURN made;
END
$$;
COMMENT ON FUNCTION nodegroup._add_maintenance(text, tstzrange, text) IS 'internal: writes the rows of maintenance';

CREATE FUNCTION nodegroup.maintenance(nodes text, during tstzrange, reason text DEFAULT NULL)
    RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_maintenance';
COMMENT ON FUNCTION nodegroup.maintenance(text, tstzrange, text) IS
    'closes the nodes of a hostlist for a time, even over other reservations';

CREATE FUNCTION nodegroup.group_maintenance(group_key jsonb, during tstzrange, reason text DEFAULT NULL)
    RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_group_maintenance';
COMMENT ON FUNCTION nodegroup.group_maintenance(jsonb, tstzrange, text) IS
    'closes whichever nodes are in a group during a time, also those that join it later';

CREATE FUNCTION nodegroup._unfinished_group_maintenance() RETURNS TABLE (reservation bigint, during tstzrange)
    LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 5 AS 'MODULE_PATHNAME', 'group_maintenance_list';
COMMENT ON FUNCTION nodegroup._unfinished_group_maintenance() IS
    'internal: for each that the current role may see, the time from the start of its current or next stretch to its end';

CREATE FUNCTION nodegroup._follow_groups() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'group_maintenance_follow';
COMMENT ON FUNCTION nodegroup._follow_groups() IS
    'internal: closes the nodes that join a group under maintenance, and opens those that leave it';

-- By their names these fire after follow_rename, and before guard_deleted and guard_truncated, which
-- must find the nodes open.
CREATE TRIGGER groups_inserted AFTER INSERT ON nodegroup.nodes REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._follow_groups();
CREATE TRIGGER groups_updated AFTER UPDATE ON nodegroup.nodes
    FOR EACH ROW EXECUTE FUNCTION nodegroup._follow_groups();
CREATE TRIGGER groups_deleted AFTER DELETE ON nodegroup.nodes REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._follow_groups();
CREATE TRIGGER groups_truncated AFTER TRUNCATE ON nodegroup.nodes
    FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._follow_groups();
ALTER TABLE nodegroup.nodes
    ENABLE ALWAYS TRIGGER groups_inserted, ENABLE ALWAYS TRIGGER groups_updated,
    ENABLE ALWAYS TRIGGER groups_deleted, ENABLE ALWAYS TRIGGER groups_truncated;

SELECT nodegroup._create_foreign_key('_group_maintenance', '{reservation}', 'reservations', '{id}', on_rename => NULL,
    missing => 'reservation %s does not exist');
