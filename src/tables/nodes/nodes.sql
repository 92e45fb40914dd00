CREATE TABLE nodegroup.nodes (
    id bigserial CONSTRAINT nodes_pkey PRIMARY KEY CHECK (id > 0),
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
