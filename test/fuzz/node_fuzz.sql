-- Whatever JSON a node may hold, the index can read.
CREATE FUNCTION public.target(input text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    node jsonb := merge_lines(input);
    capacity resources := (node -> 'capacity')::resources;
BEGIN
    ASSERT capacity IS NOT DISTINCT FROM capacity::jsonb::resources, 'the capacity changed in JSON';
    PERFORM register_node('n3', node -> 'properties', capacity, node -> 'metrics');
    UPDATE nodes SET load_scaling = node -> 'load_scaling' WHERE name = 'n3' AND node ? 'load_scaling';
    PERFORM report_load('n3', node -> 'report') WHERE node ? 'report';
    IF node ? 'devices' THEN
        PERFORM set_devices('gpus', 'n3', node -> 'devices');
        PERFORM FROM try_reserve(jsonb_build_object('hosts', 'n3', 'per_node', 'gpus=1.5', 'start', '2100-01-01', 'duration', '1 hour',
                                                    'devices', jsonb_build_object('gpus', coalesce(node -> 'rule', '{}'))));
        PERFORM set_devices('gpus', 'n3', node -> 'later_devices');
    END IF;
    BEGIN
        PERFORM FROM rank_nodes('load_avg');
        ASSERT NOT EXISTS (SELECT FROM verify_index()), 'the index differs';
    EXCEPTION WHEN OTHERS THEN
        ASSERT false, SQLERRM;
    END;
END $$;
