# Concurrent registrations and load reports lose nothing and leave nothing behind.

setup
{
    CREATE EXTENSION nodegroup;
    DO $$ BEGIN
        PERFORM nodegroup.register_node('silent');
        PERFORM nodegroup.register_node('loaded', metrics => jsonb_build_object('c', 3));
    END $$;
}

teardown { DROP EXTENSION nodegroup; }

session a
setup { BEGIN; }
step a_register { SELECT nodegroup.register_node('new', properties => jsonb_build_object('rack', 'r1')); }
step a_report { SELECT nodegroup.report_load('loaded', jsonb_build_object('a', 1)); }
step a_first_report { SELECT nodegroup.report_load('silent', jsonb_build_object('a', 1)); }
step a_unregister { SELECT nodegroup.unregister_node('silent'); }
step a_lock { LOCK nodegroup.nodes; }
step a_truncate { TRUNCATE nodegroup.nodes; }
step a_commit { COMMIT; }

session b
step b_register { SELECT nodegroup.register_node('new', capacity => 'cpus=2'); }
step b_report { SELECT nodegroup.report_load('loaded', jsonb_build_object('b', 2)); }
step b_first_report { SELECT nodegroup.report_load('silent', jsonb_build_object('b', 2)); }
step b_unregister { SELECT nodegroup.unregister_node('silent'); }
step b_nodes { SELECT id, properties, capacity FROM nodegroup.nodes WHERE name = 'new'; }
step b_metrics { SELECT node_id, metrics FROM nodegroup.metrics ORDER BY node_id; }

permutation a_register b_register a_commit b_nodes
permutation a_report b_report a_commit b_metrics
permutation a_first_report b_first_report a_commit b_metrics
permutation a_first_report b_unregister a_commit b_metrics
permutation a_unregister b_first_report a_commit b_metrics
permutation a_lock b_report a_truncate a_commit b_metrics
