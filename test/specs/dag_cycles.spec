# Two sessions each add half of a cycle, or race to use and to remove a job.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION nodegroup;
    INSERT INTO nodegroup.dags VALUES ('d');
    INSERT INTO nodegroup.jobs (dag, name) VALUES ('d', 'a'), ('d', 'b'), ('d', 'c'), ('d', 'e');
    INSERT INTO nodegroup.dependencies VALUES ('d', 'b', 'c'), ('d', 'e', 'a');
}

teardown { DROP EXTENSION nodegroup; }

session one
setup { BEGIN; }
step one_link { INSERT INTO nodegroup.dependencies VALUES ('d', 'a', 'b'); }
step one_delete { DELETE FROM nodegroup.jobs WHERE name = 'c'; }
step one_add { SELECT nodegroup.add_job('d', 'f'); }
step one_commit { COMMIT; }
step one_rollback { ROLLBACK; }

session two
step two_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step two_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM nodegroup.jobs; }
step two_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM nodegroup.jobs; }
step two_link { INSERT INTO nodegroup.dependencies VALUES ('d', 'c', 'e'); }
step two_delete { DELETE FROM nodegroup.jobs WHERE name = 'a'; }
step two_drop { DELETE FROM nodegroup.dags; }
step two_commit { COMMIT; }
step show {
    SELECT array(SELECT name FROM nodegroup.jobs ORDER BY 1) AS jobs,
           array(SELECT parent || child FROM nodegroup.dependencies ORDER BY 1) AS edges;
}

permutation two_committed one_link two_link one_commit two_commit show
permutation two_repeatable one_link two_link one_commit two_commit show
permutation two_repeatable one_link one_commit two_link two_commit show
permutation two_serializable one_link two_link one_commit two_commit show
permutation two_repeatable one_link two_link one_rollback two_commit show
permutation two_repeatable one_delete two_link one_commit two_commit show
permutation two_repeatable one_link two_delete one_commit two_commit show
permutation two_repeatable one_add two_drop one_commit two_commit show
