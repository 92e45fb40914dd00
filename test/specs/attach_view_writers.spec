# The writers of a view's tables against one another, against bookers, and against refresh.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION nodegroup;
    CREATE TABLE racks (id int PRIMARY KEY, site text);
    CREATE TABLE hosts (id int PRIMARY KEY, name text, rack_id int REFERENCES racks INITIALLY DEFERRED, cpus int);
    INSERT INTO racks VALUES (1, 'oslo'), (2, 'lyon'), (3, 'rome');
    INSERT INTO hosts VALUES (1, 'a', 1, 4), (2, 'b', 1, 4);
    CREATE VIEW fleet AS SELECT h.*, r.site FROM hosts h JOIN racks r ON r.id = h.rack_id;
    DO $$ BEGIN
        PERFORM nodegroup.attach('fleet', jsonb_build_object(
            'name', 'name', 'key', 'id', 'properties', jsonb_build_object('site', 'site'),
            'capacity', jsonb_build_object('cpus', 'cpus'),
            'via', jsonb_build_object('hosts', jsonb_build_object('id', 'id'), 'racks', jsonb_build_object('id', 'rack_id'))));
    END $$;
}

teardown { DROP TABLE hosts, racks CASCADE; DROP EXTENSION nodegroup; }

session first
step committed { BEGIN; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM hosts; }
step move_a { UPDATE hosts SET rack_id = 2 WHERE id = 1; }
step add_in_rome { INSERT INTO hosts VALUES (3, 'c', 3, 1); }
step grow_a { UPDATE hosts SET cpus = 8 WHERE id = 1; }
step refresh { SELECT nodegroup.refresh('fleet'); }
step commit { COMMIT; }

session second
step begin2 { BEGIN; }
step rename_lyon { UPDATE racks SET site = 'paris' WHERE id = 2; }
step drop_rome { DELETE FROM racks WHERE id = 3; }
step book_a { SELECT node FROM nodegroup.reserve(jsonb_build_object('hosts', 'a', 'duration', '1 hour')); }
step grow_b { UPDATE hosts SET cpus = 6 WHERE id = 2; }
step by_hand {
    DO $$ BEGIN
        PERFORM nodegroup.attach('fleet', (SELECT mapping FROM nodegroup.attachments) || jsonb_build_object('follow', false));
    END $$;
}
step refresh2 { SELECT nodegroup.refresh('fleet'); }
step commit2 { COMMIT; }

session third
step shrink_b { UPDATE hosts SET cpus = 2 WHERE id = 2; }
step show { SELECT name, properties, capacity FROM nodegroup.nodes ORDER BY name; SELECT error FROM nodegroup.attach_errors; }

# Each changes another table of one row, and neither waits or sees the other.
permutation committed begin2 move_a rename_lyon commit commit2 show
permutation repeatable begin2 move_a rename_lyon commit2 commit show

# A booking holds up only the writer of its node, and can itself write to the inventory meanwhile.
permutation begin2 book_a grow_a shrink_b grow_b commit2 show

# A deferred check that waits for another writer does so before the mirror's turn.
permutation committed grow_a add_in_rome begin2 drop_rome commit commit2 show

# A refresh under an old snapshot undoes nothing, whether the view follows or not.
permutation repeatable grow_b refresh commit show
permutation by_hand repeatable grow_b refresh2 refresh commit show
