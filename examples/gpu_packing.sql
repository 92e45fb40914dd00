-- Makes a formula that packs GPUs well the default rank of this database, for this connection and
-- later ones. Run it as the database's owner, after set_devices, and again when the fleet has changed much.
--
-- A free GPU is stranded if its node lacks the cpus or the memory that the average GPU has beside it.
-- A node's waste is its stranded GPUs, times the share of its free GPUs that they are. The best node
-- is that on which a request adds the least waste, and leaves the least of a broken device unused.
-- Ties go to the node with the fewest whole devices.
--
-- Idle nodes are kept for requests that fill them. Breaking into one of the largest counts as a wasted
-- GPU, or as a quarter for a request of less than one, and a smaller node counts in proportion.
DO $$
DECLARE
    waste constant text :=
        'coalesce(pow(%1$s - min(%1$s, coalesce(%2$s / %4$s, %1$s), coalesce(%3$s / %5$s, %1$s)), 2) / %1$s, 0)';
    breach constant text :=
        'coalesce((gpus = total(gpus) and cpus = total(cpus) and asked(gpus) < gpus) * if(asked(gpus) >= 1, 1, 0.25) * gpus / %s, 0)';
    cpus_per_gpu text;
    memory_per_gpu text;
    most_gpus text;
    rank text;
BEGIN
    -- As long as there are no GPUs, each node is its own measure.
    SELECT coalesce(round(sum(cpus) / sum(gpus), 3)::text, '(total(cpus) / total(gpus))'),
           coalesce(round(sum(memory) / sum(gpus))::text, '(total(memory) / total(gpus))'),
           coalesce(max(gpus)::text, 'total(gpus)')
    INTO cpus_per_gpu, memory_per_gpu, most_gpus
    FROM nodegroup.nodes, nodegroup.amount(capacity, 'cpus') AS cpus, nodegroup.amount(capacity, 'memory') AS memory,
         nodegroup.amount(capacity, 'gpus') AS gpus
    WHERE gpus > 0;

    rank := format('%s - %s + left_over(gpus) + whole(gpus) / 100 + %s',
        format(waste, '(gpus - asked(gpus))', '(cpus - asked(cpus))', '(memory - asked(memory))', cpus_per_gpu, memory_per_gpu),
        format(waste, 'gpus', 'cpus', 'memory', cpus_per_gpu, memory_per_gpu),
        format(breach, most_gpus));
    PERFORM set_config('nodegroup.default_rank', rank, false);
    EXECUTE format('ALTER DATABASE %I SET nodegroup.default_rank = %L', current_database(), rank);
END
$$;
