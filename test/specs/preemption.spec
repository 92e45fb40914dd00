# A preemptor meets another, or its victim's owner. Nobody is displaced for nothing, or against a change that came first.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION nodegroup;
    INSERT INTO nodegroup.nodes (name) VALUES ('n1'), ('n2');
    CREATE FUNCTION book(name text, request jsonb) RETURNS text LANGUAGE sql AS $$
        SELECT nodegroup.hostlist_agg(node) FROM nodegroup.try_reserve(request || jsonb_build_object('duration', '1 hour'), name) $$;
    CREATE FUNCTION preempt(name text, nodes int) RETURNS text RETURN book(name, nodegroup.request(nodes, preempt => true));
    SELECT book('old', nodegroup.request(preemptible => true));
    INSERT INTO nodegroup.dags VALUES ('d');
    INSERT INTO nodegroup.jobs (dag, name, request) VALUES ('d', 'young', nodegroup.request(preemptible => true));
}
setup { SELECT count(*) FROM nodegroup.schedule(); }

teardown { DROP FUNCTION preempt, book; DROP EXTENSION nodegroup; }

session one
step one_begin { BEGIN; }
step one_takes_one { SELECT preempt('first', 1); }
step one_protects { SELECT count(*) FROM nodegroup.amend(2, nodegroup.request(preemptible => false)); }
step one_finishes { SELECT nodegroup.finish_job('d', 'young'); }
step one_books { SELECT book('first', nodegroup.request()); }
step one_commit { COMMIT; }
step one_rollback { ROLLBACK; }
step losses { SELECT reservation AS displaced FROM nodegroup.events WHERE action = 'preempt' ORDER BY id; }
step job { SELECT state FROM nodegroup.jobs; }

session two
step two_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step two_takes_one { SELECT preempt('second', 1); }
step two_takes_both { SELECT preempt('second', 2); }
step two_submits { INSERT INTO nodegroup.jobs (dag, name, request) VALUES ('d', 'urgent', nodegroup.request(preempt => true)); }
step two_cycle { SELECT job, outcome, nodes FROM nodegroup.schedule(); }
step two_commit { COMMIT; }

permutation one_begin one_takes_one two_takes_one one_commit losses
permutation one_begin one_takes_one two_takes_one one_rollback losses
permutation one_begin one_takes_one two_takes_both one_commit losses
permutation one_begin one_protects two_takes_one one_commit losses job
permutation one_begin one_finishes two_takes_one one_commit losses job
permutation one_finishes one_begin one_books two_takes_one one_rollback losses
permutation two_repeatable one_protects two_takes_one two_commit losses
permutation two_submits one_begin one_protects two_cycle one_commit losses
