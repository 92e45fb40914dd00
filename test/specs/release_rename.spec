# release against a transaction that renames two of the reservation's nodes, in either order.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION nodegroup;
    DO $$ BEGIN
        PERFORM nodegroup.register_node('a'), nodegroup.register_node('b');
        PERFORM nodegroup.reserve(jsonb_build_object('nodes', 2, 'duration', '1 day'));
    END $$;
}

teardown { DROP EXTENSION nodegroup; }

session renamer
setup { BEGIN; }
step rename_a { UPDATE nodegroup.nodes SET name = 'a2' WHERE name = 'a'; }
step rename_b { UPDATE nodegroup.nodes SET name = 'b2' WHERE name = 'b'; }
step commit { COMMIT; }

session booker
step release { SELECT nodegroup.release(1); }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM nodegroup.allocations; }
step end { ROLLBACK; }
step show { SELECT node, upper(during) <= now() AS ended FROM nodegroup.allocations ORDER BY node; }

permutation rename_a release rename_b commit show
permutation rename_b release rename_a commit show

# Under an older snapshot, release fails to serialize, whether or not it has to wait.
permutation snapshot rename_a release commit end show
permutation snapshot rename_a commit release end show
