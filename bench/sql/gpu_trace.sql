-- The method of Weng et al., "Beware of Fragmentation" (ATC 2023): the pods are shuffled, and more
-- are drawn from them until they ask for 130% of the GPUs. Each is offered once, and none leaves.
CREATE TABLE public.trace_node (name text, cpu_milli numeric, memory_mib bigint, gpu int, model text);
CREATE TABLE public.pod (name text, cpu_milli numeric, memory_mib bigint, num_gpu int, gpu_milli numeric, gpu_spec text,
                         id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);

CREATE PROCEDURE public.load_nodes() LANGUAGE sql AS $$
    INSERT INTO nodes (name, properties, capacity)
    SELECT name, jsonb_build_object('gpu_type', model), format('cpus=%s,memory=%sMiB,gpus=%s', round(cpu_milli / 1000, 3), memory_mib, gpu)
    FROM trace_node WHERE gpu > 0;
    SELECT set_devices('gpus') $$;

CREATE PROCEDURE public.replay(seed float8) LANGUAGE plpgsql AS $$
DECLARE
    pods constant int := count(*) FROM pod;
    wanted numeric := 1.3 * sum(gpu) FROM trace_node;
    shuffled int[];
    offered pod;
    turn int := 0;
BEGIN
    ASSERT EXISTS (SELECT FROM pod WHERE num_gpu * gpu_milli > 0), 'No pod asks for a GPU.';
    PERFORM setseed(seed);
    shuffled := ARRAY(SELECT id FROM pod ORDER BY random());
    WHILE wanted > 0 LOOP
        turn := turn + 1;
        SELECT * INTO offered FROM pod WHERE id = (SELECT coalesce(shuffled[turn], 1 + floor(random() * pods)::int));
        wanted := wanted - offered.num_gpu * offered.gpu_milli / 1000;
        PERFORM try_reserve(jsonb_build_object(
            'duration', '1 day',
            'per_node', format('cpus=%s,memory=%sMiB,gpus=%s', round(offered.cpu_milli / 1000, 3), offered.memory_mib,
                               round(offered.num_gpu * offered.gpu_milli / 1000, 3)),
            'match', CASE WHEN offered.gpu_spec <> '' THEN jsonb_build_object('gpu_type', string_to_array(offered.gpu_spec, '|')) END));
        COMMIT;
    END LOOP;
END
$$;

-- Uses nothing of nodegroup but its tables, and the cast to jsonb.
CREATE VIEW public.replay_check AS
WITH on_devices AS (SELECT sum(value::numeric) AS booked FROM allocations, jsonb_each(devices -> 'gpus') GROUP BY node, key)
SELECT 100 * sum(booked) / (SELECT sum(gpu) FROM trace_node) AS percent, count(*) FILTER (WHERE booked > 1) AS overbooked,
       sum(booked) - (SELECT sum((share::jsonb ->> 'gpus')::numeric) FROM allocations) AS unaccounted
FROM on_devices;
