# A node joins a rack while another transaction books that rack. It goes to no other booking.
# Rack r1 has n1, and rack r2 has n2 and n3.

setup
{
    CREATE EXTENSION nodegroup;
    CREATE FUNCTION add_node(name text, rack text) RETURNS void LANGUAGE sql AS $$
        INSERT INTO nodegroup.nodes (name, properties) VALUES (name, jsonb_build_object('rack', rack))
    $$;
    CREATE FUNCTION book(hosts text, holds text DEFAULT NULL, start text DEFAULT '2100-01-01') RETURNS text
    LANGUAGE sql AS $$
        SELECT coalesce(min(node), 'refused') FROM nodegroup.try_reserve(
            jsonb_build_object('start', start, 'duration', '1 hour', 'hosts', hosts, 'exclusive', holds))
    $$;
    DO $$ BEGIN PERFORM add_node('n1', 'r1'), add_node('n2', 'r2'), add_node('n3', 'r2'); END $$;
    INSERT INTO nodegroup.reservations (during) VALUES ('empty');
}

teardown { DROP FUNCTION add_node, book; DROP EXTENSION nodegroup; }

session a
step a_begin { BEGIN; }
step a_rack { SELECT book('n1', 'rack'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_begin { BEGIN; }
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_add { DO $$ BEGIN PERFORM add_node('new', 'r1'); END $$; }
step b_move { UPDATE nodegroup.nodes SET properties = jsonb_build_object('rack', 'r1') WHERE name = 'n2'; }
step b_new { SELECT book('new'); }
step b_n2 { SELECT book('n2'); }
step b_either { SELECT book('n[2-3]'); }
step b_later { SELECT book('new', start => '2100-02-01'); }
step b_insert { INSERT INTO nodegroup.allocations (reservation, node, during) VALUES (1, 'new', '[2100-01-01,2100-01-02)'); }
step b_commit { COMMIT; }
step conflicts { SELECT count(*) FROM nodegroup.conflicts; }

# The rack is booked first.
permutation a_begin a_rack b_add b_new a_commit conflicts
permutation a_begin a_rack b_add b_new a_rollback conflicts
permutation a_begin a_rack b_add b_insert a_commit conflicts
permutation a_begin a_rack b_move b_n2 a_commit conflicts
permutation a_begin a_rack b_begin b_add b_new a_commit b_commit conflicts
permutation a_begin a_rack b_add b_repeatable b_new a_commit b_commit conflicts

# Nobody waits where another node or another time will do.
permutation a_begin a_rack b_move b_either a_commit conflicts
permutation a_begin a_rack b_add b_later a_commit conflicts

# The node joins and is booked first, and the rack's booker can see neither.
permutation b_begin b_add b_new a_rack b_commit conflicts
permutation b_begin b_move b_n2 a_rack b_commit conflicts
