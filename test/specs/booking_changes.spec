# Bookings race with held groups, plain SQL, and changes to reservations and nodes.
# Racks have three nodes each. Reservation 1 holds n6 from 10:00 to 11:00.

setup
{
    CREATE EXTENSION nodegroup;
    DO $$ BEGIN
        PERFORM nodegroup.register_node('n' || i, jsonb_build_object('rack', 'r' || (i + 2) / 3), 'cpus=4')
        FROM generate_series(1, 6) i;
    END $$;
    CREATE FUNCTION book(rules jsonb, name text DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
        SELECT coalesce(string_agg(node, ',') || to_char(min(lower(during)), ' "at" HH24:MI'), 'refused')
        FROM nodegroup.try_reserve(
            jsonb_build_object('start', '2100-01-01 10:00', 'duration', '1 hour') || rules, name)
    $$;
}

setup { DO $$ BEGIN PERFORM book(jsonb_build_object('hosts', 'n6')); END $$; }

teardown { DROP FUNCTION book; DROP EXTENSION nodegroup; }

session a
setup { BEGIN; }
step a_n1 { SELECT book(jsonb_build_object('hosts', 'n1')); }
step a_rack { SELECT book(jsonb_build_object('hosts', 'n1', 'exclusive', ARRAY['rack'])); }
step a_later { SELECT book(jsonb_build_object('hosts', 'n6', 'start', '2100-01-01 11:00')); }
step a_insert { INSERT INTO nodegroup.allocations (reservation, node, share, during) VALUES (1, 'n1', 'cpus=3', '[2100-01-01 10:00, 2100-01-01 11:00)'); }
step a_extend { SELECT nodegroup.extend(1, '2100-01-01 12:00'); }
step a_release { SELECT nodegroup.release(1); }
step a_shorten { SELECT nodegroup.release(1, '[2100-01-01 10:30,)'); }
step a_remove { SELECT nodegroup.unregister_node('n1'); }
step a_drain { SELECT nodegroup.set_available('n1', false); }
step a_shrink { UPDATE nodegroup.nodes SET capacity = 'cpus=1' WHERE name = 'n1'; }
step a_maintain { SELECT nodegroup.maintenance('n1', '[2100-01-01,)'); }
step a_delete { DELETE FROM nodegroup.reservations; }
step a_reindex { REINDEX TABLE nodegroup.allocations; }
step a_keep_writers_out { LOCK nodegroup.allocations IN SHARE MODE; }
step a_lock_log { REINDEX INDEX nodegroup._node_changes_xid_idx; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_n1 { SELECT book(jsonb_build_object('hosts', 'n1', 'per_node', 'cpus=2')); }
step b_n2 { SELECT book(jsonb_build_object('hosts', 'n2')); }
step b_n6 { SELECT book(jsonb_build_object('hosts', 'n6')); }
step b_any { SELECT book(jsonb_build_object('nodes', 1)); }
step b_rack { SELECT book(jsonb_build_object('hosts', 'n2', 'exclusive', ARRAY['rack'])); }
step b_later { SELECT book(jsonb_build_object('hosts', 'n6', 'start', '2100-01-01 11:00')); }
step b_insert { INSERT INTO nodegroup.allocations (reservation, node, share, during, part) VALUES (1, 'n1', 'cpus=3', '[2100-01-01 10:00, 2100-01-01 11:00)', 2); }
step b_update { UPDATE nodegroup.allocations SET node = 'n1' WHERE reservation = 1; }
step b_extend { SELECT nodegroup.extend(1, '2100-01-01 12:00'); }
step b_release { SELECT nodegroup.release(1); }
step b_remove { SELECT nodegroup.unregister_node('n1'); }
step b_truncate { TRUNCATE nodegroup.nodes; }
step b_rename { UPDATE nodegroup.nodes SET name = 'renamed' WHERE name = 'n6'; }
step b_delete { DELETE FROM nodegroup.reservations; }
step b_renumber { UPDATE nodegroup.reservations SET id = DEFAULT; }
step b_move { UPDATE nodegroup.allocations SET reservation = 2; }
step b_forget { TRUNCATE nodegroup.reservations; }
step b_undo { BEGIN; SAVEPOINT s; UPDATE nodegroup.nodes SET available = false; ROLLBACK TO s; }
step b_running { UPDATE nodegroup.nodes SET turnaround = '1 hour' WHERE name = 'n5'; SELECT node FROM nodegroup.reserve(jsonb_build_object('hosts', 'n5', 'duration', '1 day')); }
step b_amend { SELECT node, share FROM nodegroup.amend(2, jsonb_build_object('per_node', 'cpus=2')); }
step b_commit { COMMIT; }
step rows { SELECT string_agg(node || to_char(upper(during), ' "to" HH24:MI'), ', ' ORDER BY node, during) FROM nodegroup.allocations; }

# A held rack binds whoever comes first.
permutation a_rack b_n2 a_commit rows
permutation a_rack b_n2 a_rollback rows
permutation a_rack b_any a_commit rows
permutation a_n1 b_rack a_commit rows
permutation a_rack b_rack a_commit rows
permutation b_repeatable a_rack a_commit b_n2 b_commit rows
permutation b_repeatable a_n1 a_commit b_rack b_commit rows

# Plain SQL cannot overbook, even under a snapshot that does not see the other booking.
permutation a_insert b_insert a_commit rows
permutation a_insert b_insert a_rollback rows
permutation a_insert b_n1 a_commit rows
permutation a_n1 b_insert a_commit rows
permutation a_n1 b_update a_commit rows
permutation b_repeatable a_insert a_commit b_insert b_commit rows

permutation a_extend b_later a_commit rows
permutation a_later b_extend a_commit rows
permutation b_repeatable a_later a_commit b_extend b_commit rows
permutation a_release b_n6 a_commit b_n6 rows
permutation a_release b_release a_commit rows
permutation a_release b_extend a_commit rows
permutation a_extend b_release a_commit rows
permutation a_shorten b_rename a_commit rows

permutation a_n1 b_remove a_commit rows
permutation b_repeatable a_n1 a_commit b_remove b_commit rows
permutation b_release a_n1 b_truncate a_commit rows
permutation a_remove b_n1 a_commit rows
permutation a_remove b_n1 a_rollback rows
permutation a_remove b_insert a_commit rows
permutation a_drain b_n1 a_commit rows
permutation a_shrink b_n1 a_commit rows
permutation a_maintain b_n1 a_commit rows
permutation b_repeatable a_drain a_commit b_n1 b_commit rows

# REINDEX keeps writers out and then waits for readers, so a booking must not read first.
permutation a_keep_writers_out b_n1 a_reindex a_commit rows
permutation a_keep_writers_out b_extend a_reindex a_commit rows

# A write that was undone has let go of the log, and COMMIT does not wait to get it back.
permutation b_undo a_lock_log b_commit a_commit b_n1 rows

# No allocation is left without its reservation.
permutation a_delete b_insert a_commit rows
permutation a_insert b_delete a_commit rows
permutation b_repeatable a_insert a_commit b_delete b_commit rows
permutation a_commit b_move b_renumber b_forget rows

# A commit elsewhere does not make the rows that a change has cut look like another's.
permutation b_running b_repeatable a_n1 a_commit b_amend b_commit
