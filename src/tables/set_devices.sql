CREATE FUNCTION nodegroup._resource_named(name text) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'nodegroup_resource_named';
COMMENT ON FUNCTION nodegroup._resource_named(text) IS 'internal: the resource that a name or an alias stands for';

CREATE FUNCTION nodegroup._refuse_booked_numbers(node bigint, term text, names text[], is_guess boolean) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'nodegroup_refuse_booked_numbers';
COMMENT ON FUNCTION nodegroup._refuse_booked_numbers(bigint, text, text[], boolean) IS
    'internal: raises an error if an unfinished allocation holds one of these devices, whose numbers change their meaning, or a running one where that is a guess';

CREATE FUNCTION nodegroup._match_devices(former_list jsonb, former_properties jsonb, list jsonb, properties jsonb)
    RETURNS TABLE (place integer, device jsonb, former jsonb, former_place integer, in_doubt text[])
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 4 AS 'MODULE_PATHNAME', 'nodegroup_match_devices';
COMMENT ON FUNCTION nodegroup._match_devices(jsonb, jsonb, jsonb, jsonb) IS
    'internal: for each device of a new list, the former one that it is; with the first come the names for which that is a guess';

-- A launcher may have been told a booked device's number, so that must neither change nor go to another device.
CREATE FUNCTION nodegroup._renumber_devices(node nodegroup.nodes, term text, list jsonb, properties jsonb)
    RETURNS TABLE (place integer, device jsonb, former jsonb, available boolean)
    LANGUAGE plpgsql ROWS 4 SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    PERFORM nodegroup._refuse_booked_numbers(node.id, term, array_agg(number) FILTER (WHERE is_moved), false),
            nodegroup._refuse_booked_numbers(node.id, term, min(m.in_doubt), true)
    FROM nodegroup._match_devices(node.devices -> term, node.properties, list, properties) m,
         unnest(ARRAY[(m.place - 1)::text, m.former ->> 'name']) number,
         LATERAL (SELECT m.former ->> 'name' IS DISTINCT FROM (m.place - 1)::text AND number ~ '^[0-9]+$') moved (is_moved);

    -- In a list as long as before, the devices that seem new are taken for those that seem gone, in order.
    RETURN QUERY WITH matched AS (
        SELECT *, count(*) FILTER (WHERE m.former IS NULL) OVER (ORDER BY m.place) AS nth
        FROM nodegroup._match_devices(node.devices -> term, node.properties, list, properties) m
    ), gone AS (
        SELECT item.device, row_number() OVER (ORDER BY item.place) AS nth
        FROM jsonb_array_elements(node.devices -> term) WITH ORDINALITY item (device, place)
        WHERE jsonb_array_length(list) = jsonb_array_length(node.devices -> term)
          AND NOT EXISTS (SELECT FROM matched m WHERE m.former_place = item.place)
    )
    SELECT m.place, m.device, f.former, NOT f.former @> '{"available": false}'
    FROM matched m LEFT JOIN gone USING (nth), coalesce(m.former, gone.device, '{}') AS f (former);
END
$$;
COMMENT ON FUNCTION nodegroup._renumber_devices(nodegroup.nodes, text, jsonb, jsonb) IS
    'internal: _match_devices for a list that is numbered from 0, which must leave booked devices their numbers';

-- Devices that only had numbers and all get new names are still the same devices, in the order of their numbers.
-- Those that are unavailable become so again last, since the guard would refuse them under a new name.
CREATE FUNCTION nodegroup._follow_new_names(node bigint, term text, former jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    new_names constant jsonb := jsonb_path_query_array(n.devices -> term, '$[*].name') FROM nodegroup.nodes n WHERE n.id = node;
    numbers constant text[] := ARRAY(SELECT d.name FROM jsonb_to_recordset(former) d (name text) ORDER BY length(d.name), d.name);
BEGIN
    IF former @? '$[*].name ? (!(@ like_regex "^[0-9]+$"))' OR new_names ?| numbers THEN
        RETURN;
    END IF;
    UPDATE nodegroup.allocations a SET devices = a.devices || jsonb_build_object(term, (
        SELECT jsonb_object_agg(coalesce(new_names ->> array_position(numbers, key) - 1, key), value) FROM jsonb_each(a.devices -> term)))
    WHERE a.node_id = node AND a.devices -> term ?| numbers
      AND (coalesce(upper(a.during) + coalesce(a.turnaround, '0'), 'infinity') > nodegroup._now()
           OR EXISTS (SELECT FROM nodegroup.reservations r WHERE r.id = a.reservation AND r.overruns_at IS NOT NULL));
    UPDATE nodegroup.devices d SET available = false
    WHERE d.node_id = node AND d.term = term AND former @> jsonb_build_array(jsonb_build_object('name', numbers[d.position], 'available', false));
END
$$;
COMMENT ON FUNCTION nodegroup._follow_new_names(bigint, text, jsonb) IS
    'internal: carries the names that numbered devices have been given into the node''s allocations';

-- `node` is the row as it was before set_devices wrote the list `given`.
CREATE FUNCTION nodegroup._follow_new_list(node nodegroup.nodes, term text, given jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    former constant jsonb := node.devices -> term;
    list constant jsonb := n.devices -> term FROM nodegroup.nodes n WHERE n.id = node.id;
BEGIN
    IF list = former THEN
        RETURN;
    ELSIF NOT given @? '$[*].keyvalue() ? (@.key like_regex "^name$" flag "i")' THEN
        -- Unlike an import, such a list takes their names from the devices that stay.
        PERFORM nodegroup._refuse_booked_numbers(node.id, term, array_agg(was ->> 'name'), false)
        FROM jsonb_array_elements(former) was WHERE was ->> 'name' !~ '^[0-9]+$' AND NOT was ? 'available' AND list <> '[]';
        UPDATE nodegroup.devices d SET available = r.available
        FROM unnest(ARRAY(SELECT r.available FROM nodegroup._renumber_devices(node, term, list, node.properties) r ORDER BY r.place))
             WITH ORDINALITY r (available, place)
        WHERE d.node_id = node.id AND d.term = term AND d.position = r.place AND d.available <> r.available
          AND NOT given -> d.position - 1 ? 'available';
    ELSIF jsonb_array_length(list) = jsonb_array_length(former) THEN
        PERFORM nodegroup._follow_new_names(node.id, term, former);
    ELSE
        -- Names are believed, but for a number whose device has other properties now, or may be there under a new name.
        PERFORM nodegroup._refuse_booked_numbers(node.id, term, array_agg(was ->> 'name'), false)
        FROM jsonb_array_elements(former) was LEFT JOIN jsonb_array_elements(list) device ON device -> 'name' = was -> 'name'
        WHERE was ->> 'name' ~ '^[0-9]+$' AND CASE
            WHEN device IS NOT NULL THEN EXISTS (SELECT FROM jsonb_each(was - 'available') WHERE value <> device -> key)
            ELSE NOT was ? 'available' AND NOT jsonb_path_query_array(list, '$[*].name') <@ jsonb_path_query_array(former, '$[*].name') END;
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup._follow_new_list(nodegroup.nodes, text, jsonb) IS
    'internal: keeps bookings and unavailability with their devices when set_devices has replaced a list';

CREATE FUNCTION nodegroup.set_devices(term text, nodes text DEFAULT NULL, devices jsonb DEFAULT NULL) RETURNS integer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    ids bigint[];
    odd record;
    formers nodegroup.nodes[];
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
        formers := ARRAY(SELECT n FROM nodegroup.nodes n WHERE n.id = ANY (ids) AND n.devices ? term);
        UPDATE nodegroup.nodes n SET devices = coalesce(n.devices, '{}') || jsonb_build_object(term, devices) WHERE n.id = ANY (ids);
        GET DIAGNOSTICS done = ROW_COUNT;
        PERFORM nodegroup._follow_new_list(former, term, devices) FROM unnest(formers) former;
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
