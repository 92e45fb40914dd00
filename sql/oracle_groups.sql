-- pick and groups agree with plain SQL on random fleets. A disagreement raises an error.
CREATE EXTENSION nodegroup;
\getenv source PG_ABS_SRCDIR
\set oracle :source /test/lib/load_oracle.sql
\i :oracle
SELECT FROM setseed(0.2);

-- Only committed data reaches shared memory. Every change makes a new fleet, and there are many
-- more subsets of properties than the cache holds.
SET nodegroup.heap_cache_size = '64kB';
CREATE TABLE oracle.cached (fleet int, step int, properties text[], derivations bigint);
CREATE PROCEDURE oracle.committed(fleets int, steps int, smallest int, largest int, spread int)
LANGUAGE plpgsql AS $$
DECLARE
    size int;
BEGIN
    FOR fleet IN 1 .. fleets LOOP
        size := smallest + oracle.draw(largest - smallest + 1);
        IF fleet % 16 = 0 THEN
            TRUNCATE nodegroup.nodes;
        ELSE
            DELETE FROM nodegroup.nodes;
        END IF;
        PERFORM oracle.add_nodes(1, size, spread);
        PERFORM set_config('nodegroup.default_rank',
                           CASE WHEN fleet % 4 = 0 THEN oracle.random_rank() #>> '{}' ELSE '' END, false);
        PERFORM set_config('nodegroup.heap_promotion', (fleet % 3 * 3)::text, false);
        FOR step IN 1 .. steps LOOP
            COMMIT;
            PERFORM oracle.check(oracle.random_request(size, 1 + size / spread / 2));
            INSERT INTO oracle.cached
            SELECT fleet, step, properties, derivations FROM nodegroup.bucket_heaps;
            FOR change IN 0 .. oracle.draw(CASE WHEN step % 10 = 0 THEN size / 4 ELSE 2 END) LOOP
                PERFORM oracle.change_node(size, spread);
            END LOOP;
        END LOOP;
        COMMIT;
        PERFORM oracle.check_index();
    END LOOP;
    RESET nodegroup.default_rank;
END $$;
CALL oracle.committed(fleets => 100, steps => 20, smallest => 1, largest => 20, spread => 3);
TABLE oracle.tally;
SELECT bool_or(derivations > 0) AS derived,
       count(DISTINCT properties) > max(heaps) AS more_subsets_than_held,
       bool_or(gone) AS evicted
FROM (SELECT *, count(*) OVER (PARTITION BY fleet, step) AS heaps,
             lead(step) OVER (PARTITION BY fleet, properties ORDER BY step) > step + 1 AS gone
      FROM oracle.cached) AS seen;

-- A transaction sees its own changes, few or many, and not those that it rolled back.
CREATE PROCEDURE oracle.uncommitted(rounds int, size int, spread int) LANGUAGE plpgsql AS $$
DECLARE
    most int := 1 + size / spread / 2;
BEGIN
    FOR round IN 1 .. rounds LOOP
        FOR step IN 1 .. 4 LOOP
            BEGIN
                FOR change IN 0 .. oracle.draw(CASE WHEN round % 4 = 0 THEN 150 ELSE 3 END) LOOP
                    PERFORM oracle.change_node(size, spread);
                END LOOP;
                PERFORM oracle.check(oracle.random_request(size, most));
                IF oracle.chance(40) THEN
                    RAISE SQLSTATE 'UNDO1';
                END IF;
            EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
                PERFORM oracle.check(oracle.random_request(size, most));
            END;
        END LOOP;
        IF oracle.chance(50) THEN
            COMMIT;
        ELSE
            ROLLBACK;
        END IF;
        PERFORM oracle.check(oracle.random_request(size, most));
        PERFORM oracle.check_index();
    END LOOP;
END $$;
CALL oracle.uncommitted(rounds => 40, size => 20, spread => 3);
TABLE oracle.tally;
CALL oracle.uncommitted(rounds => 12, size => 150, spread => 6);
TABLE oracle.tally;

-- A name that this transaction has taken from a node no longer finds it.
BEGIN;
UPDATE nodegroup.nodes SET name = 'renamed', available = true WHERE name = 'n1' RETURNING name;
SELECT node FROM nodegroup.pick('{"hosts": "n1"}');
ROLLBACK;

-- Several blocks of nodes, in a few large groups and then in many small ones.
CALL oracle.committed(fleets => 1, steps => 30, smallest => 1100, largest => 1100, spread => 4);
TABLE oracle.tally;
RESET nodegroup.heap_cache_size;
CALL oracle.committed(fleets => 1, steps => 24, smallest => 2500, largest => 2500, spread => 200);
TABLE oracle.tally;
CALL oracle.uncommitted(rounds => 2, size => 2500, spread => 200);
TABLE oracle.tally;

-- The two-argument forms, asked often enough for their subsets to be cached.
SELECT count(*) AS asked, count(*) FILTER (WHERE picked <> '{}') AS fitted,
       count(*) FILTER (WHERE picked <> coalesce((groups[1]).nodes, '{}')
                           OR group_count <> cardinality(groups)) AS wrong
FROM (VALUES ('{}'::text[]), ('{rack}'), ('{switch,site}'), ('{gen,tags,ssd}')) AS subsets (same),
     unnest('{1, 12, 200}'::int[]) AS nodes,
     oracle.solve(jsonb_build_object('nodes', nodes, 'same', same)),
     generate_series(1, 10) AS again,
     LATERAL (SELECT ARRAY(SELECT node FROM nodegroup.pick(nodes + 0 * again, same)),
                     (SELECT count(*) FROM nodegroup.groups(nodes, same))) AS a (picked, group_count);

SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP EXTENSION nodegroup;
