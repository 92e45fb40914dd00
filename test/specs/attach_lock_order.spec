# The mirror waits for several nodes as other writers do: for the cycle, and then in the order of ids.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION nodegroup;
    INSERT INTO nodegroup.nodes (name) VALUES ('a'), ('b');
    CREATE TABLE hosts (id int PRIMARY KEY, name text, cpus int, load_avg real);
    INSERT INTO hosts VALUES (1, 'b', 4, 0), (2, 'a', 4, 0);
    CREATE VIEW fleet AS TABLE hosts;
    INSERT INTO nodegroup.dags VALUES ('d');
}

teardown { DROP TABLE hosts CASCADE; DROP EXTENSION nodegroup; }

session other
step begin { BEGIN; }
step cycle { SELECT FROM nodegroup.schedule(); }
step lock_a { SELECT name FROM nodegroup.nodes WHERE name = 'a' FOR NO KEY UPDATE; }
step lock_b { SELECT name FROM nodegroup.nodes WHERE name = 'b' FOR NO KEY UPDATE NOWAIT; }
step then_a { SELECT name FROM nodegroup.nodes WHERE name = 'a' FOR NO KEY UPDATE NOWAIT; }
step commit { COMMIT; }

session writer
setup { SET client_min_messages = warning; }
step by_table { DO $$ BEGIN PERFORM nodegroup.attach('hosts'); END $$; }
step by_view { DO $$ BEGIN PERFORM nodegroup.attach('fleet'); END $$; }
step grow { UPDATE hosts SET cpus = 8; }
step report { UPDATE hosts SET load_avg = 1; }
step show { SELECT name, capacity, metrics FROM nodegroup.nodes JOIN nodegroup.metrics ON node_id = id ORDER BY id; }

# The rows lie in the opposite order to their nodes, and the writer holds neither while it waits.
permutation by_table begin lock_a grow lock_b commit show
permutation by_view begin lock_a grow lock_b commit show

# A cycle takes its nodes in any order.
permutation by_table begin cycle lock_b grow then_a commit show
permutation by_view begin cycle lock_b grow then_a commit show

# A change of metrics alone waits for no node.
permutation by_table begin lock_a report commit show
permutation by_view begin lock_a report commit show
