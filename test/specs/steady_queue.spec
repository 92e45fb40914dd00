# A long queue keeps its plans without a search only if a search would have kept them too.

setup
{
    CREATE EXTENSION nodegroup;
    SELECT nodegroup.register_node('n1');
    SELECT count(*) FROM nodegroup.reserve(jsonb_build_object('duration', '1 hour'), 'first');
    SELECT nodegroup.add_dag('d');
    INSERT INTO nodegroup.jobs (dag, name, request) SELECT 'd', 'j' || i, jsonb_build_object('duration', '1 hour') FROM generate_series(1, 110) i;
    CREATE VIEW cycle AS SELECT outcome, count(*) FROM nodegroup.schedule() GROUP BY outcome ORDER BY outcome;
    SELECT FROM cycle;
}

teardown { DROP EXTENSION nodegroup CASCADE; }

session launcher
step begin { BEGIN; }
step begin_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM nodegroup.nodes; }
step own_release { SELECT nodegroup.release(id) FROM nodegroup.reservations WHERE name = 'first'; }
step cycle { TABLE cycle; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session admin
step release { SELECT nodegroup.release(id) FROM nodegroup.reservations WHERE name = 'first'; }
step limit { INSERT INTO nodegroup.limits (name, max_ahead) VALUES ('near', '105.5 hours'); }
step unlimit { DELETE FROM nodegroup.limits; }

permutation cycle release cycle
permutation begin own_release cycle rollback cycle

# The cycle obeys a limit that its snapshot does not show, and what it decides ends with that limit.
permutation begin_repeatable limit cycle commit unlimit cycle
