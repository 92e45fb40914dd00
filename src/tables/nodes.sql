CREATE TABLE nodegroup.nodes (
    id bigint GENERATED ALWAYS AS IDENTITY CONSTRAINT nodes_pkey PRIMARY KEY CHECK (id > 0),
    name text COLLATE "C" NOT NULL CONSTRAINT nodes_name_key UNIQUE,
    properties jsonb NOT NULL DEFAULT '{}',
    capacity nodegroup.resources NOT NULL DEFAULT '',
    load_scaling jsonb NOT NULL DEFAULT '{}',
    available boolean NOT NULL DEFAULT true,
    reason text
);
COMMENT ON TABLE nodegroup.nodes IS 'the machines that can be picked and reserved';
COMMENT ON COLUMN nodegroup.nodes.id IS 'registration order, which breaks ties between nodes';
COMMENT ON COLUMN nodegroup.nodes.name IS 'unique, with letter case kept';
COMMENT ON COLUMN nodegroup.nodes.properties IS 'labels to group and filter on';
COMMENT ON COLUMN nodegroup.nodes.capacity IS 'what can be reserved';
COMMENT ON COLUMN nodegroup.nodes.load_scaling IS 'a factor per metric, applied before a formula reads it';
COMMENT ON COLUMN nodegroup.nodes.available IS 'false keeps the node out of new placements';
COMMENT ON COLUMN nodegroup.nodes.reason IS 'why the node is unavailable';
COMMENT ON SEQUENCE nodegroup.nodes_id_seq IS 'numbers nodes in the order of their registration';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.nodes', '');
SELECT pg_catalog.pg_extension_config_dump('nodegroup.nodes_id_seq', '');

-- Half of each page stays free, so that a round of reports in one transaction is all HOT updates.
CREATE TABLE nodegroup.metrics (
    node_id bigint CONSTRAINT metrics_pkey PRIMARY KEY,
    reported_at timestamptz NOT NULL DEFAULT nodegroup._now(),
    metrics jsonb NOT NULL DEFAULT '{}'
) WITH (fillfactor = 50);
COMMENT ON TABLE nodegroup.metrics IS 'the latest load values of each node that has reported any';
COMMENT ON COLUMN nodegroup.metrics.node_id IS 'the id in nodegroup.nodes';
COMMENT ON COLUMN nodegroup.metrics.reported_at IS 'the time of the last report';
COMMENT ON COLUMN nodegroup.metrics.metrics IS 'numbers and booleans, before load scaling';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.metrics', '');

CREATE FUNCTION nodegroup._normalize_node() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_normalize_node';
COMMENT ON FUNCTION nodegroup._normalize_node() IS 'checks a node and brings it to normal form';

CREATE FUNCTION nodegroup._normalize_metrics() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_normalize_metrics';
COMMENT ON FUNCTION nodegroup._normalize_metrics() IS 'checks load values and brings them to normal form';

-- Triggers fire in name order, and these must see what a site's own have written.
CREATE TRIGGER zz_normalize BEFORE INSERT OR UPDATE ON nodegroup.nodes
    FOR EACH ROW EXECUTE FUNCTION nodegroup._normalize_node();
CREATE TRIGGER zz_normalize BEFORE INSERT OR UPDATE ON nodegroup.metrics
    FOR EACH ROW EXECUTE FUNCTION nodegroup._normalize_metrics();

CREATE FUNCTION nodegroup.register_node(
    name text, properties jsonb DEFAULT NULL, capacity nodegroup.resources DEFAULT NULL,
    metrics jsonb DEFAULT NULL) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'nodegroup_register_node';
COMMENT ON FUNCTION nodegroup.register_node(text, jsonb, nodegroup.resources, jsonb) IS
    'adds a node, or replaces the values given for it, and returns its id';

CREATE FUNCTION nodegroup.unregister_node(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF name IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'a node''s name must not be null';
    END IF;
    DELETE FROM nodegroup.nodes n WHERE n.name = unregister_node.name COLLATE "C";
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('node "%s" does not exist', name);
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup.unregister_node(text) IS 'removes a node and its load values';

CREATE FUNCTION nodegroup._lock_hosts(nodes text) RETURNS bigint[]
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    wanted text[] COLLATE "C" := ARRAY[nodes];
    ids bigint[];
    missing text;
BEGIN
    -- No hostlist can spell a name that has brackets or spaces in it.
    IF NOT EXISTS (SELECT FROM nodegroup.nodes n WHERE n.name = wanted[1]) THEN
        wanted := ARRAY(SELECT DISTINCT nodegroup.hostlist(nodes));
    END IF;

    -- Locking in one order keeps overlapping calls from deadlocking.
    ids := ARRAY(SELECT n.id FROM nodegroup.nodes n WHERE n.name = ANY (wanted)
                 ORDER BY n.id FOR NO KEY UPDATE);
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
    UPDATE nodegroup.nodes n SET available = set_available.available, reason = set_available.reason
    WHERE n.id = ANY (ids)
      AND (n.available, n.reason) IS DISTINCT FROM (set_available.available, set_available.reason);
    RETURN cardinality(ids);
END
$$;
COMMENT ON FUNCTION nodegroup.set_available(text, boolean, text) IS
    'opens or closes the nodes of a hostlist to new placements, and returns how many it names';

