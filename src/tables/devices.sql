-- Written out in a view, this would count as 10,000 rows a node, and the server would compile the plan.
CREATE FUNCTION nodegroup._listed_devices(devices jsonb) RETURNS TABLE (term text, device jsonb, place integer)
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE ROWS 4
BEGIN ATOMIC
    SELECT term, device, place::integer
    FROM jsonb_each(devices) AS list (term, items), jsonb_array_elements(items) WITH ORDINALITY AS listed (device, place);
END;
COMMENT ON FUNCTION nodegroup._listed_devices(jsonb) IS 'internal: a row for each of a node''s devices';

-- Devices are kept in their node's row, so its lock, its row security and the index's log cover them.
CREATE VIEW nodegroup.devices WITH (security_invoker) AS
SELECT n.id AS node_id, listed.term, device ->> 'name' AS name, device - '{name,available}'::text[] AS properties,
       device -> 'available' IS DISTINCT FROM 'false' AS available, n.name AS node, listed.place AS position
FROM nodegroup.nodes n, nodegroup._listed_devices(n.devices) AS listed
WHERE n.devices IS NOT NULL;
COMMENT ON VIEW nodegroup.devices IS 'the units of the resources that set_devices has made into devices';
COMMENT ON COLUMN nodegroup.devices.properties IS 'its own; it also has those of its node';
COMMENT ON COLUMN nodegroup.devices.available IS 'false keeps the device out of new placements';
COMMENT ON COLUMN nodegroup.devices.position IS 'its place in the list, from 1, which breaks ties';

CREATE FUNCTION nodegroup._update_device() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP <> 'UPDATE' OR (NEW.node_id, NEW.term, NEW.name, NEW.node, NEW.position)
                            IS DISTINCT FROM (OLD.node_id, OLD.term, OLD.name, OLD.node, OLD.position) THEN
        RAISE feature_not_supported USING MESSAGE = 'only the properties of a device and whether it is available can be updated',
            HINT = 'set_devices replaces a node''s list.';
    END IF;
    IF NEW.available IS NULL OR NEW.properties IS NULL THEN
        RAISE not_null_violation USING MESSAGE = 'a device''s properties and available must not be null';
    END IF;
    IF jsonb_typeof(NEW.properties) <> 'object' OR NEW.properties @? '$.keyvalue() ? (@.key like_regex "^(name|available)$" flag "i")' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('a device''s properties must be a JSON object without "name" and "available", not %s', left(NEW.properties::text, 60));
    END IF;

    -- The list is read again under the row's lock, so a concurrent change to it is kept.
    UPDATE nodegroup.nodes n SET devices = jsonb_set(n.devices, ARRAY[OLD.term], (
        SELECT jsonb_agg(CASE WHEN device ->> 'name' <> OLD.name THEN device
                              ELSE CASE WHEN NEW.properties = OLD.properties THEN device
                                        ELSE NEW.properties || jsonb_build_object('name', OLD.name) END
                                   || CASE WHEN NEW.available = OLD.available THEN '{}'
                                           ELSE jsonb_build_object('available', NEW.available) END END ORDER BY position)
        FROM jsonb_array_elements(n.devices -> OLD.term) WITH ORDINALITY AS listed (device, position)))
    WHERE n.id = OLD.node_id AND n.devices -> OLD.term @> jsonb_build_array(jsonb_build_object('name', OLD.name));
    RETURN CASE WHEN FOUND THEN NEW END;
END
$$;
COMMENT ON FUNCTION nodegroup._update_device() IS 'internal: writes a change of a device into its node''s row';
CREATE TRIGGER update_device INSTEAD OF INSERT OR UPDATE OR DELETE ON nodegroup.devices
    FOR EACH ROW EXECUTE FUNCTION nodegroup._update_device();

CREATE FUNCTION nodegroup._resource_named(name text) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_resource_named';
COMMENT ON FUNCTION nodegroup._resource_named(text) IS 'internal: the resource that a name or an alias stands for';

-- Devices that only had numbers and all get new names are still the same devices, in the same order.
-- Those that are unavailable become so again last, since the guard would refuse them under a new name.
CREATE FUNCTION nodegroup._follow_new_names(node bigint, term text, former jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    old_names constant jsonb := jsonb_path_query_array(former, '$[*].name');
    new_names constant jsonb := jsonb_path_query_array(n.devices -> term, '$[*].name') FROM nodegroup.nodes n WHERE n.id = node;
    numbers constant text[] := ARRAY(SELECT generate_series(0, jsonb_array_length(new_names) - 1)::text);
BEGIN
    IF old_names <> to_jsonb(numbers) OR new_names ?| numbers THEN
        RETURN;
    END IF;
    UPDATE nodegroup.allocations a SET devices = a.devices || jsonb_build_object(term, (
        SELECT jsonb_object_agg(coalesce(new_names ->> array_position(numbers, key) - 1, key), value) FROM jsonb_each(a.devices -> term)))
    WHERE a.node_id = node AND a.devices -> term ?| numbers
      AND (coalesce(upper(a.during) + coalesce(a.turnaround, '0'), 'infinity') > nodegroup._now()
           OR EXISTS (SELECT FROM nodegroup.reservations r WHERE r.id = a.reservation AND r.overruns_at IS NOT NULL));
    UPDATE nodegroup.devices d SET available = false
    WHERE d.node_id = node AND d.term = term AND former -> d.position - 1 -> 'available' = 'false';
END
$$;
COMMENT ON FUNCTION nodegroup._follow_new_names(bigint, text, jsonb) IS
    'internal: carries the names that numbered devices have been given into the node''s allocations';

CREATE FUNCTION nodegroup.set_devices(term text, nodes text DEFAULT NULL, devices jsonb DEFAULT NULL) RETURNS integer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    ids bigint[];
    odd record;
    numbered jsonb;
    done integer;
BEGIN
    IF term IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'the term must not be null';
    END IF;
    term := nodegroup._resource_named(term);
    IF (devices IS NULL OR nodes IS NULL OR EXISTS (SELECT FROM nodegroup.terms t WHERE t.name = term))
       AND NOT EXISTS (SELECT FROM nodegroup.terms t WHERE t.name = term AND t.kind = 'resource')
       AND NOT EXISTS (SELECT FROM nodegroup.nodes n WHERE nodegroup.amount(n.capacity, term) > 0) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown resource "%s"', left(term, 60)),
            HINT = 'No node has it in its capacity, and nodegroup.terms does not declare it a resource.';
    END IF;
    ids := CASE WHEN nodes IS NOT NULL THEN nodegroup._lock_hosts(nodes)
                ELSE nodegroup._lock_nodes(ARRAY(SELECT n.id FROM nodegroup.nodes n WHERE nodegroup.amount(n.capacity, term) > 0)) END;

    IF devices IS NOT NULL THEN
        SELECT jsonb_object_agg(n.id, n.devices -> term) INTO numbered FROM nodegroup.nodes n
        WHERE n.id = ANY (ids) AND n.devices -> term -> 0 ->> 'name' = '0' AND devices -> 0 ->> 'name' <> '0';
        UPDATE nodegroup.nodes n SET devices = coalesce(n.devices, '{}') || jsonb_build_object(term, devices) WHERE n.id = ANY (ids);
        GET DIAGNOSTICS done = ROW_COUNT;
        PERFORM nodegroup._follow_new_names(key::bigint, term, value) FROM jsonb_each(numbered);
        RETURN done;
    END IF;

    SELECT n.name, units INTO odd FROM nodegroup.nodes n, nodegroup.amount(n.capacity, term) AS units
    WHERE n.id = ANY (ids) AND (units > 256 OR units <> floor(units)) ORDER BY n.id LIMIT 1;
    IF FOUND THEN
        RAISE USING ERRCODE = CASE odd.units WHEN floor(odd.units) THEN 'program_limit_exceeded' ELSE 'invalid_parameter_value' END,
            MESSAGE = format('node "%s": %s=%s cannot be made into devices', odd.name, term, odd.units),
            HINT = 'A node has a whole number of them, at most 256 of one resource.';
    END IF;

    -- A node that has a list keeps it, with all that it says of the devices.
    UPDATE nodegroup.nodes n
    SET devices = coalesce(n.devices, '{}')
                  || jsonb_build_object(term, array_fill('{}'::jsonb, ARRAY[nodegroup.amount(n.capacity, term)::integer]))
    WHERE n.id = ANY (ids) AND nodegroup.amount(n.capacity, term) > 0 AND n.devices -> term IS NULL;
    RETURN count(*) FROM nodegroup.nodes n WHERE n.id = ANY (ids) AND n.devices -> term IS NOT NULL;
END
$$;
COMMENT ON FUNCTION nodegroup.set_devices(text, text, jsonb) IS
    'makes each unit of a resource a device, and returns on how many nodes';
