-- Drives a small workflow to its end. A real runner launches each started job on its nodes,
-- and calls finish_job when it ends; here every job succeeds at once.
SELECT nodegroup.register_node('worker' || n, capacity => 'cpus=4') FROM generate_series(1, 2) AS n;

SELECT nodegroup.import_dag('analysis', $$
SUBMIT-DESCRIPTION step {
    request_cpus = 4
}
JOB fetch step
JOB left step
JOB middle step
JOB right step
JOB merge step
PARENT fetch CHILD left middle right
PARENT left middle right CHILD merge
PRIORITY right 10
$$);

DO $$
DECLARE
    started record;
    round int := 0;
BEGIN
    LOOP
        round := round + 1;
        FOR started IN SELECT * FROM nodegroup.schedule() WHERE outcome = 'started' LOOP
            RAISE NOTICE 'round %: % runs on %', round, started.job,
                (SELECT nodegroup.hostlist_agg(node) FROM nodegroup.allocations
                 WHERE reservation = started.reservation);
            PERFORM nodegroup.finish_job(started.dag, started.job, reservation => started.reservation);
        END LOOP;
        EXIT WHEN NOT FOUND;
    END LOOP;
END $$;

SELECT state, count(*) FROM nodegroup.jobs WHERE dag = 'analysis' GROUP BY state;
