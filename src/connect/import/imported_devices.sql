-- Devices that are recognized keep the names, properties and unavailability that an admin gave them.
-- A text that lists no devices leaves the lists, but not the types that the node has no more.
CREATE FUNCTION nodegroup._imported_devices(node nodegroup.nodes, listed jsonb, properties jsonb, capacity jsonb) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    devices jsonb := coalesce(node.devices, '{}');
    stale constant text[] := ARRAY(SELECT key FROM jsonb_each(node.properties)
                                   WHERE key LIKE '%\_type' AND value IS DISTINCT FROM properties -> key);
    term text;
    stated jsonb;
    kept jsonb;
    keys text[];
    is_recognized boolean;
    merged jsonb;
BEGIN
    FOR term, kept IN SELECT key, devices -> key FROM jsonb_object_keys(devices || coalesce(listed, '{}')) key LOOP
        stated := listed -> term;
        IF kept IS NULL THEN
            devices := devices || jsonb_build_object(term, stated);
            CONTINUE;
        END IF;
        -- Most lists already say, device by device, all that the text does.
        CONTINUE WHEN jsonb_array_length(kept) = jsonb_array_length(coalesce(stated, kept)) AND NOT EXISTS (
            SELECT FROM jsonb_array_elements(kept) WITH ORDINALITY item (device, place)
            WHERE device ?| stale OR NOT device @> (stated -> place::integer - 1) - 'name');

        -- One more than a node may have is enough to be refused.
        stated := coalesce(stated, to_jsonb(array_fill('{}'::jsonb, ARRAY[least(coalesce((capacity ->> term)::numeric, 0), 257)::integer])));
        keys := ARRAY(SELECT jsonb_object_keys(device - 'name') FROM jsonb_array_elements(stated) device) || stale;
        SELECT bool_and(m.former IS NOT NULL) IS TRUE, jsonb_agg(m.former - keys || m.device - 'name' ORDER BY m.former_place)
        INTO is_recognized, merged FROM nodegroup._match_devices(kept, node.properties, stated, properties) m
        WHERE jsonb_array_length(kept) = jsonb_array_length(stated);

        -- The same devices keep their order, unless the text is the first to give their files, which decide it.
        IF NOT is_recognized OR stated @? '$[*].file' AND NOT kept @? '$[*].file' THEN
            merged := (SELECT jsonb_agg(r.former - keys - CASE WHEN r.former ->> 'name' ~ '^[0-9]+$' THEN 'name' ELSE '' END
                                        || r.device - 'name' || jsonb_build_object('available', r.available) ORDER BY r.place)
                       FROM nodegroup._renumber_devices(node, term, stated, properties) r);
        END IF;
        devices := devices || jsonb_build_object(term, coalesce(merged, '[]'));
    END LOOP;
    RETURN devices;
END
$$;
COMMENT ON FUNCTION nodegroup._imported_devices(nodegroup.nodes, jsonb, jsonb, jsonb) IS
    'internal: a node''s devices after an import that gives it these devices, properties and capacity';
