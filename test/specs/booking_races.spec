# Two sessions book three nodes at once, at each isolation level.

setup
{
    CREATE EXTENSION nodegroup;
    DO $$ BEGIN
        PERFORM nodegroup.register_node('n' || i, jsonb_build_object('rack', 'r' || (i + 2) / 3), 'cpus=4')
        FROM generate_series(1, 3) i;
    END $$;
    CREATE FUNCTION book(rules jsonb, name text DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
        SELECT coalesce(string_agg(node, ',') || to_char(min(lower(during)), ' "at" HH24:MI'), 'refused')
        FROM nodegroup.try_reserve(
            jsonb_build_object('start', '2100-01-01 10:00', 'duration', '1 hour') || rules, name, 'ana')
    $$;
}

teardown { DROP FUNCTION book; DROP EXTENSION nodegroup; }

session a
setup { BEGIN; }
step a_two { SELECT book(jsonb_build_object('nodes', 2)); }
step a_one { SELECT book(jsonb_build_object('nodes', 1)); }
step a_share { SELECT book(jsonb_build_object('hosts', 'n1', 'per_node', 'cpus=2')); }
step a_named { SELECT book(jsonb_build_object('nodes', 1), 'job'); }
step a_release { SELECT nodegroup.release(1); }
step a_twice { SELECT book(jsonb_build_object('nodes', 2)) FROM generate_series(1, 2); }
step a_savepoint { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_two { SELECT book(jsonb_build_object('nodes', 2)); }
step b_share { SELECT book(jsonb_build_object('hosts', 'n1', 'per_node', 'cpus=2')); }
step b_larger_share { SELECT book(jsonb_build_object('hosts', 'n1', 'per_node', 'cpus=3')); }
step b_earliest { SELECT book(jsonb_build_object('nodes', 2, 'start', 'earliest', 'not_before', '2100-01-01 10:00')); }
step b_fallback { SELECT book(jsonb_build_object('nodes', 2, 'otherwise', jsonb_build_array(jsonb_build_object('nodes', 1)))); }
step b_named { SELECT book(jsonb_build_object('nodes', 1), 'job'); }
step b_commit { COMMIT; }

session c
step c_last { SELECT book(jsonb_build_object('hosts', 'n3')); }
step rows { SELECT count(DISTINCT id) AS reservations, string_agg(node, ',' ORDER BY node) AS nodes FROM nodegroup.reservations LEFT JOIN nodegroup.allocations ON reservation = id; }

# Exactly one succeeds, and the other can if the first rolls back.
permutation a_two b_two a_commit rows
permutation a_two b_two a_rollback rows
permutation a_savepoint a_two b_two a_undo a_commit rows
permutation a_twice a_commit rows

# Nobody waits while other nodes will do, and a waiter holds none.
permutation a_one b_two a_commit rows
permutation a_two b_two c_last a_rollback rows

# Shares of one node take turns.
permutation a_share b_share a_commit rows
permutation a_share b_larger_share a_commit rows

# A later start or a fallback is taken only once the better answer is really gone.
permutation a_two b_earliest a_commit
permutation a_two b_earliest a_rollback
permutation a_two b_fallback a_commit
permutation a_two b_fallback a_rollback

# A retry that overtakes its first attempt does not book twice.
permutation a_named b_named a_commit rows
permutation a_named b_named a_rollback rows
permutation a_named b_named a_release a_commit rows
permutation b_repeatable a_named b_named a_commit b_commit rows

# Above READ COMMITTED a lost race is a serialization failure.
permutation b_repeatable a_two b_two a_commit b_commit rows
permutation b_repeatable a_two a_commit b_two b_commit rows
permutation b_repeatable a_two b_two a_rollback b_commit rows
permutation b_repeatable a_one b_two a_commit b_commit rows
permutation b_serializable a_two b_two a_commit b_commit rows
permutation b_serializable a_two a_commit b_two b_commit rows
permutation b_serializable a_two b_two a_rollback b_commit rows
