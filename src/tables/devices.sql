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
