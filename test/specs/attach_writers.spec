# The writer of an attached table against those who book its nodes or change them.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION nodegroup;
    CREATE TABLE hosts (id int PRIMARY KEY, name text, cpus int);
    INSERT INTO hosts VALUES (1, 'a', 4);
    DO $$ BEGIN PERFORM nodegroup.attach('hosts'); END $$;
}

teardown { DROP TABLE IF EXISTS hosts, stock; DROP EXTENSION nodegroup; }

session other
setup { BEGIN; }
step book { SELECT node FROM nodegroup.reserve(jsonb_build_object('duration', '1 hour')); }
step label { UPDATE nodegroup.nodes SET properties = jsonb_build_object('color', 'red'); }
step insert_too { INSERT INTO hosts VALUES (2, 'b', 2); }
step twin { INSERT INTO hosts VALUES (2, 'a', 2); }
step same_key { INSERT INTO hosts VALUES (2, 'c', 3); }
step same_keys { INSERT INTO hosts VALUES (2, 'c', 3), (4, 'a', 4); }
step delete_twin { DELETE FROM hosts WHERE id = 2; }
step lock_metrics { LOCK nodegroup.metrics; }
step lock_attachments { LOCK nodegroup.attachments; }
step lock_links { LOCK nodegroup._attached_rows IN SHARE MODE; }
step lock_stock { LOCK ONLY stock; }
step close { SELECT nodegroup.set_available('a', false); }
step scale {
    SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;
    UPDATE nodegroup.nodes SET load_scaling = jsonb_build_object('load_avg', (SELECT cpus FROM hosts));
}
step other_commit { COMMIT; }

session writer
step committed { BEGIN; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM hosts; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM nodegroup.metrics; }
step spoil { UPDATE hosts SET cpus = -1; }
step delete { DELETE FROM hosts; }
step update { UPDATE hosts SET cpus = 8; }
step insert { INSERT INTO hosts VALUES (3, 'b', 3); }
step insert_two { INSERT INTO hosts VALUES (3, 'b', 3), (5, 'a', 4); }
step by_name {
    DO $$ BEGIN PERFORM nodegroup.attach('hosts', jsonb_build_object('name', 'name')); END $$;
}
step by_cpus {
    DO $$ BEGIN
        PERFORM nodegroup.attach('hosts', jsonb_build_object('name', 'name', 'key', 'cpus'));
    END $$;
}
step add_twin { INSERT INTO hosts VALUES (2, 'a', 2); }
step delete_first { DELETE FROM hosts WHERE id = 1; }
step impatient { SET lock_timeout = '1ms'; UPDATE hosts SET cpus = 8; RESET lock_timeout; }
step impatient_insert {
    SET lock_timeout = '1ms'; INSERT INTO hosts VALUES (3, 'b', 3); RESET lock_timeout;
}
step partition {
    CREATE TABLE stock (name text) PARTITION BY LIST (name);
    CREATE TABLE live PARTITION OF stock DEFAULT;
    INSERT INTO stock VALUES ('s');
    DO $$ BEGIN PERFORM nodegroup.attach('stock', jsonb_build_object('name', 'name')); END $$;
}
step empty_partition { SET lock_timeout = '1ms'; DELETE FROM live; RESET lock_timeout; }
step stocked { SELECT count(*) FROM live; }
step cpus { SELECT cpus FROM hosts; }
step commit { COMMIT; }
step show {
    SELECT name, properties, capacity, available FROM nodegroup.nodes ORDER BY name;
    SELECT key, error FROM nodegroup.attach_errors;
}

permutation committed book delete other_commit commit show
permutation repeatable book delete other_commit commit show
permutation committed label update other_commit commit show
permutation repeatable label update other_commit commit show
permutation committed insert_too insert other_commit commit show
permutation repeatable insert_too insert other_commit commit show

# A serialization failure in the mirror reaches the writer.
permutation serializable scale update other_commit commit show

# An admin's closure holds when it races with one of the mirror's.
permutation repeatable close spoil other_commit update commit show
permutation committed spoil close commit other_commit update show

# Two rows with one key.
permutation by_name add_twin delete_twin delete_first other_commit show
permutation by_name twin delete_first other_commit show
permutation by_cpus same_key insert other_commit show delete show
permutation by_cpus same_keys insert_two other_commit show

# A table of the extension that cannot be locked in time fails the write, so no node is left stale.
permutation lock_metrics impatient(*) cpus other_commit show
permutation lock_attachments impatient(*) cpus other_commit show
permutation lock_links impatient_insert(*) cpus other_commit show

# So does the parent of the partition that it writes to.
permutation partition lock_stock empty_partition(*) stocked other_commit show
