# Two cycles at once book no job twice, and a job that ends meanwhile is not booked.
# A cycle leaves a node to a rival that has booked it, and a job that it starts can still be cancelled.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION nodegroup;
    INSERT INTO nodegroup.nodes (name) VALUES ('n1'), ('n2');
    INSERT INTO nodegroup.dags VALUES ('d');
    INSERT INTO nodegroup.jobs (dag, name, request)
    SELECT 'd', name, jsonb_build_object('duration', '1 hour') FROM unnest(ARRAY['a', 'b', 'c']) AS name;
}

teardown { DROP EXTENSION nodegroup; }

session one
setup { BEGIN; }
step one_cycle { SELECT job, outcome FROM nodegroup.schedule(); }
step one_finish { UPDATE nodegroup.jobs SET state = 'succeeded' WHERE name = 'b'; }
step one_hold { SELECT nodegroup.hold_job('d', 'a'); }
step one_reserve { SELECT node FROM nodegroup.reserve(jsonb_build_object('hosts', 'n1', 'duration', '1 day')); }
step one_commit { COMMIT; }
step one_rollback { ROLLBACK; }

session two
step two_committed { BEGIN; }
step two_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step two_cycle { SELECT job, outcome FROM nodegroup.schedule(); }
step two_cancel { SELECT nodegroup.cancel_dag('d'); }
step two_commit { COMMIT; }
step show {
    SELECT string_agg(name || '=' || state, ' ' ORDER BY name) AS jobs,
           (SELECT count(*) FROM nodegroup.allocations) AS allocations FROM nodegroup.jobs;
}

permutation two_committed one_cycle two_cycle one_commit two_commit show
permutation two_committed one_cycle two_cycle one_rollback two_commit show
permutation two_repeatable one_cycle two_cycle one_commit two_commit show
permutation two_committed one_finish two_cycle one_commit two_commit show
permutation two_committed one_hold two_cycle one_commit two_commit show
permutation two_committed one_reserve two_cycle one_commit two_commit show
permutation two_committed one_cycle two_cancel one_commit two_commit show
