# Repairs compete for a spare node as bookings do, and wait for other changes to their reservation.
# Reservation 1 holds n1 and 2 holds n2. Both are drained, and n3 is the only spare.

setup
{
    CREATE EXTENSION nodegroup;
    INSERT INTO nodegroup.nodes (name) VALUES ('n1'), ('n2'), ('n3');
    CREATE FUNCTION an_hour() RETURNS jsonb LANGUAGE sql
    RETURN jsonb_build_object('start', '2100-01-01 10:00Z', 'duration', '1 hour');
    DO $$ BEGIN
        PERFORM nodegroup.reserve(an_hour());
        PERFORM nodegroup.reserve(an_hour());
        PERFORM nodegroup.set_available('n[1-2]', false);
    END $$;
}

teardown { DROP FUNCTION an_hour; DROP EXTENSION nodegroup; }

session a
setup { BEGIN; }
step a_repair { SELECT node FROM nodegroup.repair(1); }
step a_reserve { SELECT node FROM nodegroup.reserve(an_hour()); }
step a_release { SELECT nodegroup.release(2); }
step a_rename { UPDATE nodegroup.nodes SET name = 'm2' WHERE name = 'n2'; }
step a_drain { SELECT nodegroup.set_available('n3', false); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_add { INSERT INTO nodegroup.nodes (name) VALUES ('n4'); }
step b_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM nodegroup.conflicts; }
step b_repair { SELECT node FROM nodegroup.repair(2); }
step b_same { SELECT node FROM nodegroup.repair(1); }
step b_reserve { SELECT node FROM nodegroup.try_reserve(an_hour()); }
step b_end { ROLLBACK; }
step b_held { SELECT reservation, node FROM nodegroup.allocations ORDER BY 1; }

permutation a_repair b_repair a_commit b_held
permutation a_repair b_repair a_rollback b_held
permutation b_add a_repair b_repair a_commit b_held
permutation a_repair b_same a_commit b_held
permutation a_repair b_reserve a_commit b_held
permutation a_reserve b_repair a_commit b_held
permutation a_release b_repair a_commit b_held
permutation a_rename b_repair a_commit b_held
permutation a_drain b_repair a_commit b_held
permutation b_snapshot a_repair a_commit b_repair b_end b_held
