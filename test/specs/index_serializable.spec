# Under SERIALIZABLE an answer from the index conflicts with writers just as a scan would.
# Each session drains a node if it sees two left, so they must not both commit.

setup
{
    CREATE EXTENSION nodegroup;
    DO $$ BEGIN
        PERFORM nodegroup.register_node(name, metrics => jsonb_build_object('load_avg', 1))
        FROM unnest(ARRAY['a', 'b']) name;
    END $$;
    CREATE FUNCTION drain(node text) RETURNS void LANGUAGE sql SET enable_seqscan = off
        AS 'UPDATE nodegroup.nodes SET available = false WHERE name = node';
}

# With the index built, the sessions scan nothing.
setup { DO $$ BEGIN PERFORM nodegroup.rank_nodes('load_avg'); END $$; }

teardown { DROP EXTENSION nodegroup; DROP FUNCTION drain; }

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; }
step a_read { SELECT count(*) FROM nodegroup.pick(2); }
step a_write { SELECT drain('a'); }
step a_read_load { SELECT sum(score) FROM nodegroup.rank_nodes('load_avg'); }
step a_write_load { UPDATE nodegroup.metrics SET metrics = jsonb_build_object('load_avg', 2) WHERE node_id = 1; }
step a_commit { COMMIT; }

session b
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; }
step b_read { SELECT count(*) FROM nodegroup.pick(2); }
step b_write { SELECT drain('b'); }
step b_read_load { SELECT sum(score) FROM nodegroup.rank_nodes('load_avg'); }
step b_write_load { UPDATE nodegroup.metrics SET metrics = jsonb_build_object('load_avg', 2) WHERE node_id = 2; }
step b_commit { COMMIT; }

# Both read first: the predicate locks find it.
permutation a_read b_read a_write b_write a_commit b_commit
permutation a_read_load b_read_load a_write_load b_write_load a_commit b_commit

# One reads after the other's write: the writer finds it as it commits.
permutation a_read a_write b_read b_write a_commit b_commit

# One reads after the other's commit, under an older snapshot: the reader finds it in the log.
permutation a_read b_write a_write a_commit b_read b_commit
permutation a_read_load b_write_load a_write_load a_commit b_read_load b_commit

# Load reports do not conflict with a call that reads no load.
permutation a_read b_read a_write_load b_write_load a_commit b_commit
