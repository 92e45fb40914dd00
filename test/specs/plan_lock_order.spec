# A cycle that moves a plan locks its reservation before its allocations, as release does.

setup
{
    CREATE EXTENSION nodegroup;
    SELECT nodegroup.register_node('n1');
    SELECT count(*) FROM nodegroup.reserve(jsonb_build_object('duration', '1 hour'), 'first');
    SELECT nodegroup.add_dag('d');
    SELECT nodegroup.add_job('d', 'j', request => jsonb_build_object('duration', '1 hour'));
    SELECT FROM nodegroup.schedule();
    SELECT nodegroup.release(id) FROM nodegroup.reservations WHERE name = 'first';
}

teardown { DROP EXTENSION nodegroup CASCADE; }

# The lock stands for the moment at which release has locked the reservation and nothing else.
session admin
step lock { BEGIN; SELECT FROM nodegroup.reservations WHERE name IS NULL FOR NO KEY UPDATE; }
step release { SELECT nodegroup.release(id) FROM nodegroup.reservations WHERE name IS NULL; }
step commit { COMMIT; }

session launcher
step cycle { SELECT job, outcome FROM nodegroup.schedule(); }
step booked { SELECT j.state, a.node FROM nodegroup.jobs j JOIN nodegroup.allocations a USING (reservation); }

permutation lock cycle release commit booked
