# A switch's maintenance is made, changed or ended while nodes join it and are booked.
# n1 is on sw1, n2 on sw2 and n3 on sw3, whose maintenance is reservation 1.

setup
{
    CREATE EXTENSION nodegroup;
    CREATE FUNCTION cable(node text, switch text) RETURNS void LANGUAGE sql AS $$
        SELECT nodegroup.register_node(node, jsonb_build_object('switch', switch))
    $$;
    CREATE FUNCTION close(switch text) RETURNS void LANGUAGE sql AS $$
        SELECT nodegroup.group_maintenance(jsonb_build_object('switch', switch), '[2100-01-01, 2100-01-02)')
    $$;
    CREATE FUNCTION book(hosts text) RETURNS text LANGUAGE sql AS $$
        SELECT coalesce(min(node), 'refused') FROM nodegroup.try_reserve(
            jsonb_build_object('start', '2100-01-01', 'duration', '1 hour', 'hosts', hosts))
    $$;
    DO $$ BEGIN PERFORM cable('n1', 'sw1'), cable('n2', 'sw2'), cable('n3', 'sw3'), close('sw3'); END $$;
}

teardown { DROP FUNCTION cable, close, book; DROP EXTENSION nodegroup; }

session admin
step a_begin { BEGIN; }
step a_old { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step a_close { SELECT close('sw1'); }
step a_extend { SELECT nodegroup.extend(1, '2100-01-03'); }
step a_release { SELECT nodegroup.release(1); }
step a_delete { DELETE FROM nodegroup.reservations WHERE id = 1; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session writer
step w_begin { BEGIN; }
step w_old { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step w_join { SELECT cable('n2', 'sw1'); }
step w_add { SELECT cable('new', 'sw1'); }
step w_leave { SELECT cable('n1', 'sw2'); }
step w_join_closed { SELECT cable('n2', 'sw3'); }
step w_drain { SELECT nodegroup.set_available('n2', false); }
step w_commit { COMMIT; }

session booker
step b_begin { BEGIN; }
step b_n1 { SELECT book('n1'); }
step b_n2 { SELECT book('n2'); }
step b_move { SELECT cable('n1', 'sw2'); }
step b_commit { COMMIT; }
step closed { SELECT node, upper(during) - lower(during) AS length FROM nodegroup.allocations WHERE maintenance ORDER BY node; }
step conflicts { SELECT node, cause, blocked_by FROM nodegroup.conflicts; }

# Whichever of the two comes second waits, and sees the first.
permutation a_begin a_close w_join a_commit closed
permutation a_begin a_close w_add a_commit closed
permutation a_begin a_close w_add a_rollback closed
permutation a_begin a_close w_leave a_commit closed
permutation w_begin w_join a_close w_commit closed
permutation w_begin w_add a_close w_leave w_commit closed
permutation a_begin a_extend w_join_closed a_commit closed
permutation w_begin w_join_closed a_extend w_commit closed
permutation a_begin a_release w_join_closed a_commit closed
permutation w_begin w_join_closed a_release w_commit closed
permutation a_begin a_delete w_join_closed a_commit closed
permutation w_begin w_join_closed a_delete w_commit closed

# An old snapshot hides nothing.
permutation w_old a_close w_join w_commit closed
permutation a_old w_join w_add a_close a_commit closed
permutation a_old w_join_closed a_release a_commit closed

# A booking is refused, or came first and is in conflict.
permutation a_begin a_close b_n1 a_commit conflicts
permutation b_begin b_n1 a_close b_commit conflicts
permutation w_begin w_join_closed b_n2 w_commit conflicts
permutation b_begin b_n2 w_join_closed b_commit conflicts

# While the admin waits for a node, whoever holds it may go on to move it.
permutation b_begin b_n1 a_close w_join b_move b_commit closed

# Other groups' bookers do not wait, nor do writes that leave properties alone.
permutation a_begin a_close b_n2 w_drain a_commit
