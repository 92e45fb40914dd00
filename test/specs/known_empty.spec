# A session that has just found no forced term and no overrun still meets one as soon as its
# snapshot, or the clock, shows it.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION nodegroup;
    INSERT INTO nodegroup.nodes (name, capacity) VALUES ('cpu', 'cpus=8'), ('gpu', 'cpus=8,gpus=2');
}

teardown { DROP EXTENSION nodegroup; }

session admin
step begin { BEGIN; }
step force { INSERT INTO nodegroup.forced_terms VALUES ('gpus'); }
step commit { COMMIT; }
step start_job
{
    DO $$ BEGIN
        PERFORM nodegroup.add_dag('d');
        PERFORM nodegroup.add_job('d', 'a', 1, jsonb_build_object('hosts', 'gpu', 'duration', '500 ms'));
        PERFORM nodegroup.schedule();
    END $$;
}

session other
step move_xmax { SELECT pg_current_xact_id() IS NOT NULL AS has_xid; }

session picker
step pick { SELECT node FROM nodegroup.pick(jsonb_build_object('nodes', 'all')) ORDER BY 1; }
step own_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step own_force { INSERT INTO nodegroup.forced_terms VALUES ('gpus'); }
step own_end { ROLLBACK; }
step wait { DO $$ BEGIN PERFORM pg_sleep(0.55); END $$; }

permutation pick force pick

# The commit leaves xmax where it was.
permutation begin force move_xmax pick commit pick

permutation own_begin pick force pick own_end pick
permutation own_begin pick own_force pick own_end pick

# Nothing commits between the two picks. The job's booking ends, and the job keeps its node.
permutation start_job pick wait pick
