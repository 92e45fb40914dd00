CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
INSERT INTO nodes (name, capacity) SELECT 'n' || i, 'cpus=8,gpus=2' FROM generate_series(1, 12) i;
CREATE PROCEDURE pg_temp.forget() LANGUAGE sql AS 'DELETE FROM dags; DELETE FROM reservations; DELETE FROM accounts';
CREATE PROCEDURE pg_temp.used(owner text, node text, hours float8, ago interval = '0', share resources = '') LANGUAGE sql AS $$
    WITH made AS (
        INSERT INTO reservations (owner, during) VALUES (owner, tstzrange(now() - ago - hours * interval '1 hour', now() - ago))
        RETURNING id, during)
    INSERT INTO allocations (reservation, node, during, share, exclusive) SELECT id, node, during, share, share = '' FROM made
$$;
CREATE PROCEDURE pg_temp.submit(owner text, jobs int, request jsonb, priority int = 0) LANGUAGE sql AS $$
    INSERT INTO dags (name, owner) VALUES (owner, owner) ON CONFLICT DO NOTHING;
    INSERT INTO jobs (dag, name, request, priority)
    SELECT owner, 'j' || (SELECT count(*) FROM jobs WHERE dag = owner) + i, request, priority FROM generate_series(1, jobs) i
$$;
CREATE TEMP VIEW ranks AS
SELECT string_agg(format('%s %s %s', account, round(usage::numeric, 1), round(fair_share::numeric, 2)), ', ') FROM fair_shares();
CREATE TEMP VIEW started AS SELECT string_agg(dag, ' ') FROM schedule() WHERE outcome = 'started';

-- The Fair Tree rule, on a tree that was worked by hand: u1 to u5 get 0.6, 0.2, 0.4, 0.8 and 1.
SET nodegroup.usage_half_life = '100 years';
INSERT INTO accounts VALUES ('A', NULL, 40), ('B', 'A', 30), ('C', 'A', 10), ('D', NULL, 60), ('E', 'D', 25), ('F', 'D', 35),
    ('u1', 'B', 1), ('u2', 'C', 1), ('u3', 'C', 1), ('u4', 'E', 1), ('u5', 'F', 1);
CALL pg_temp.used('u1', 'n1', 20);
CALL pg_temp.used('u2', 'n2', 25);
CALL pg_temp.used('u4', 'n3', 25);
TABLE ranks;
CALL pg_temp.forget();

-- Tied owners share a rank, the children of tied accounts are merged, and no shares come last.
INSERT INTO accounts VALUES ('A', NULL, 1), ('B', NULL, 1), ('a1', 'A', 1), ('a2', 'A', 1), ('b1', 'B', 1), ('b2', 'B', 1), ('none', NULL, 0);
BEGIN;
CALL pg_temp.used('a1', 'n1', 10);
CALL pg_temp.used('a2', 'n2', 10);
CALL pg_temp.used('b1', 'n3', 10);
CALL pg_temp.used('b1', 'n4', 10);
COMMIT;
TABLE ranks;
CALL pg_temp.forget();
RESET nodegroup.usage_half_life;

-- Usage halves in each half-life. A booking counts once, however often others cut through its time.
CALL pg_temp.used('old', 'n1', 1, '7 days');
CALL pg_temp.used('long', 'n2', 4, share => 'cpus=1,gpus=1');
DO $$ BEGIN FOR i IN 0..7 LOOP CALL pg_temp.used('short', 'n2', 0.25, i * interval '30 minutes', 'cpus=1'); END LOOP; END $$;
TABLE ranks;
-- A node that is held whole is billed with all that it has.
SET nodegroup.billing = 'cpus + 2 * gpus';
TABLE ranks;
RESET nodegroup.billing;
CALL pg_temp.forget();
SET nodegroup.billing = 'cpus +';
SET nodegroup.usage_half_life = '0';
SET nodegroup.job_priority = 'height';

-- A job is charged as it starts, so one owner's burst does not take the fleet, whatever its priorities.
CALL pg_temp.submit('a', 20, '{"duration": "1 hour"}', 1000);
CALL pg_temp.submit('b', 20, '{"duration": "1 hour"}');
TABLE started;
-- The plans of the other 28 jobs are nobody's use.
TABLE ranks;
CALL pg_temp.forget();
-- A job with no end is charged one half-life.
CALL pg_temp.submit('a', 20, '{}');
CALL pg_temp.submit('b', 20, '{"duration": "100 hours"}');
SELECT string_agg(dag, ' ') FROM schedule(3);
TABLE ranks;
CALL pg_temp.forget();

-- The formula may put priority or age first. Ties go by effective priority, and then by insertion.
CALL pg_temp.used('b', 'n1', 100);
CALL pg_temp.submit('a', 1, NULL, 1);
CALL pg_temp.submit('b', 1, NULL, 3);
CALL pg_temp.submit('c', 1, NULL, 1);
CALL pg_temp.submit('d', 1, NULL, 2);
UPDATE jobs SET submitted_at = now() - interval '1 hour' WHERE dag = 'c';
CREATE FUNCTION pg_temp.order_under(formula text) RETURNS text LANGUAGE sql AS $$
    UPDATE jobs SET state = 'waiting';
    SELECT set_config('nodegroup.job_priority', formula, true);
    TABLE started
$$;
SELECT formula, pg_temp.order_under(formula)
FROM unnest('{fair_share, priority, 0 - priority, fair_share + floor(age / 1800), 1}'::text[]) AS formula;
CALL pg_temp.forget();

-- DAGs with no owner count as one, so they go by priority alone.
SELECT add_dag('x'), add_dag('y', 5);
SELECT count(add_job(dag, 'j' || i, i, '{"duration": "1 hour"}')) FROM unnest('{x,y}'::text[]) AS dag, generate_series(1, 3) i;
TABLE started;
CALL pg_temp.forget();

-- Under an endless backlog, owners with shares of 1, 1 and 2 get those parts of the fleet. Each round
-- moves what has started a minute into the past, as if it had run for that long.
INSERT INTO accounts (name, shares) VALUES ('a', 1), ('b', 1), ('c', 2);
CALL pg_temp.submit('a', 200, '{"duration": "1 minute"}', 9);
CALL pg_temp.submit('b', 100, '{"duration": "1 minute", "nodes": 2}');
CALL pg_temp.submit('c', 100, '{"duration": "1 minute", "nodes": 3}');
CREATE TEMP TABLE runs (owner text, nodes text[]);
CREATE PROCEDURE pg_temp.run_round(round int) LANGUAGE plpgsql AS $$
DECLARE
    job record;
    node text;
BEGIN
    FOR job IN SELECT * FROM schedule(plan_depth => 3) WHERE outcome = 'started' LOOP
        INSERT INTO runs VALUES (job.dag, job.nodes);
        PERFORM finish_job(job.dag, job.job);
        DELETE FROM reservations WHERE id = job.reservation;
        FOREACH node IN ARRAY job.nodes LOOP
            CALL pg_temp.used(job.dag, node, 1.0 / 60, (100 - round) * interval '2 minutes');
        END LOOP;
    END LOOP;
END
$$;
\set ECHO none
SELECT format('CALL pg_temp.run_round(%s)', round) FROM generate_series(1, 20) AS round \gexec
\set ECHO all
SELECT owner, sum(cardinality(nodes)) > 50,
       abs(100.0 * sum(cardinality(nodes)) / sum(sum(cardinality(nodes))) OVER () - 25 * shares) <= 5 AS within_5_points
FROM runs JOIN accounts ON name = owner GROUP BY owner, shares ORDER BY owner;
CALL pg_temp.forget();

-- A long past is summed once, and gives the same usage as before, also in a database that is published.
SET client_min_messages = error;
CREATE PUBLICATION everything FOR ALL TABLES;
WITH made AS (INSERT INTO reservations (owner, during) SELECT 'o' || i % 2, tstzrange(now() - i * interval '10 minutes', now() - i * interval '10 minutes' + (1 + i % 2) * interval '3 minutes')
              FROM generate_series(1, 2100) i RETURNING id, during)
INSERT INTO allocations (reservation, node, during, exclusive) SELECT id, 'n1', during, true FROM made;
CALL pg_temp.submit('o1', 1, NULL);
CALL pg_temp.submit('o0', 1, NULL);
TABLE ranks;
TABLE started;
SELECT count(*) FROM _settled_usage;
TABLE ranks;

DROP PUBLICATION everything;
DISCARD TEMP;
DROP EXTENSION nodegroup;
