# A new alias reaches a node that is registered meanwhile, and never passes a booking by.

setup
{
    CREATE EXTENSION nodegroup;
    DO $$ BEGIN PERFORM nodegroup.register_node('n1', capacity => 'accel=2'); END $$;
}

teardown { DROP EXTENSION nodegroup; }

session a
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM FROM nodegroup.nodes; END $$; }
step a_alias { INSERT INTO nodegroup.aliases (name, term) VALUES ('accel', 'gpus'); }
step a_commit { COMMIT; }

session b
setup { BEGIN; }
step b_register { SELECT nodegroup.register_node('n2', capacity => 'accel=2'); }
step b_reserve { SELECT share FROM nodegroup.reserve(nodegroup.request(duration => '1 day')); }
step b_commit { COMMIT; }
step b_nodes { SELECT name, capacity FROM nodegroup.nodes ORDER BY id; }

permutation b_register a_alias b_commit a_commit b_nodes
permutation a_alias b_register a_commit b_commit b_nodes
permutation b_reserve a_alias b_commit a_commit b_nodes
permutation a_alias b_reserve a_commit b_commit b_nodes
