# finish_job and TRUNCATE meet a cycle or each other, and a load meets its node's removal.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION nodegroup;
    INSERT INTO nodegroup.nodes (name) VALUES ('n1'), ('n2');
    INSERT INTO nodegroup.dags VALUES ('d');
    INSERT INTO nodegroup.jobs (dag, name, request) VALUES ('d', 'a', jsonb_build_object('duration', '1 hour'));
}

teardown { DROP EXTENSION nodegroup; }

session one
step one_begin { BEGIN; }
step one_cycle { SELECT outcome, reservation FROM nodegroup.schedule(); }
step one_fail { SELECT nodegroup.finish_job('d', 'a', false); }
step one_reset { UPDATE nodegroup.jobs SET state = 'waiting'; }
step one_remove { DELETE FROM nodegroup.nodes WHERE id = 2; }
step one_load { INSERT INTO nodegroup.metrics (node_id) VALUES (2); }
step one_commit { COMMIT; }
step one_rollback { ROLLBACK; }

session two
step two_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step two_finish { SELECT nodegroup.finish_job('d', 'a', reservation => 1); }
step two_truncate { TRUNCATE nodegroup.jobs; }
step two_load { INSERT INTO nodegroup.metrics (node_id) VALUES (2); }
step two_remove { DELETE FROM nodegroup.nodes WHERE id = 2; }
step two_commit { COMMIT; }
step show {
    SELECT (SELECT state FROM nodegroup.jobs), (SELECT count(*) FROM nodegroup.reservation_status) AS booked,
           (SELECT count(*) FROM nodegroup.metrics) AS loads;
}

permutation one_cycle one_begin one_fail two_finish one_commit show
permutation one_begin one_cycle two_finish one_commit show
permutation one_cycle one_begin one_reset one_cycle two_finish one_commit show
permutation two_repeatable one_cycle two_truncate two_commit show
permutation one_begin one_remove two_load one_commit show
permutation one_begin one_remove two_load one_rollback show
permutation two_repeatable one_begin one_load two_remove one_commit two_commit show
