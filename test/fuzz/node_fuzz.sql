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
    BEGIN
        PERFORM FROM rank_nodes('load_avg');
        ASSERT NOT EXISTS (SELECT FROM verify_index()), 'the index differs';
    EXCEPTION WHEN OTHERS THEN
        ASSERT false, SQLERRM;
    END;
END $$;
