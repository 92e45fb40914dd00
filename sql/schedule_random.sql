-- Random queues against an oracle: each job gets the earliest start that the bookings and the
-- jobs before it leave, whatever the last cycle planned. So no lower job ever delays a higher one.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
SET jit = off;
\pset format unaligned
SELECT setseed(0.22);
INSERT INTO nodes (name, properties, capacity, turnaround)
SELECT 'n' || i, jsonb_build_object('rack', 'r' || i % 2), 'cpus=4', CASE WHEN i > 4 THEN interval '7 minutes' END
FROM generate_series(1, 6) i;
SELECT count(add_dag(name, owner => name)) FROM unnest('{a,b,c}'::text[]) AS name;
CREATE FUNCTION pg_temp.draw(most int) RETURNS int LANGUAGE sql AS 'SELECT 1 + floor(random() * most)::int';
CREATE TEMP SEQUENCE numbers;
CREATE TEMP TABLE verdicts (outcome text, is_earliest boolean);
CREATE TEMP TABLE taken (node text, cpus numeric, during tstzrange);

CREATE FUNCTION pg_temp.earliest(request jsonb, now timestamptz) RETURNS timestamptz LANGUAGE sql AS $$
    SELECT min(start) FROM (
        SELECT start
        FROM (SELECT now UNION SELECT upper(during) FROM taken WHERE upper(during) > now) AS candidates (start), nodes n,
             tstzrange(start, start + (request ->> 'duration')::interval + coalesce(n.turnaround, '0')) AS wanted
        WHERE n.available AND NOT EXISTS (
            SELECT FROM taken point JOIN taken t ON t.node = point.node AND t.during @> greatest(lower(point.during), start)
            WHERE point.node = n.name AND point.during && wanted
            GROUP BY point.ctid HAVING sum(t.cpus) + coalesce((request #>> '{per_node,cpus}')::int, 4) > 4)
        GROUP BY start, CASE WHEN request ? 'same' THEN n.properties END
        HAVING count(*) >= (request ->> 'nodes')::int) fitting
$$;
CREATE PROCEDURE pg_temp.take(ids bigint[]) LANGUAGE sql AS $$
    INSERT INTO taken
    SELECT node, CASE WHEN exclusive THEN 4 ELSE amount(share, 'cpus') END,
           tstzrange(lower(during), upper(during) + coalesce(turnaround, '0'))
    FROM allocations WHERE reservation = ANY (ids)
$$;

CREATE PROCEDURE pg_temp.change() LANGUAGE plpgsql AS $$
BEGIN
    PERFORM add_job(chr(96 + pg_temp.draw(3)), 'j' || nextval('numbers'), pg_temp.draw(4), jsonb_strip_nulls(jsonb_build_object(
        'nodes', pg_temp.draw(3), 'duration', 10 * pg_temp.draw(12) || ' minutes',
        'same', CASE WHEN random() < 0.3 THEN '["rack"]'::jsonb END,
        'per_node', CASE WHEN random() < 0.7 THEN jsonb_build_object('cpus', pg_temp.draw(4)) END)))
    FROM generate_series(1, 3);
    PERFORM CASE WHEN state = 'running' THEN finish_job(dag, name) WHEN state = 'held' THEN requeue_job(dag, name)
                 WHEN random() < 0.5 THEN hold_job(dag, name) ELSE cancel_job(dag, name) END
    FROM (SELECT * FROM jobs WHERE state IN ('running', 'planned', 'held') ORDER BY id OFFSET 0) j
    WHERE random() < CASE state WHEN 'planned' THEN 0.1 ELSE 0.4 END;
    PERFORM node_ready('n[5-6]') WHERE random() < 0.5;
    UPDATE nodes SET available = random() < 0.8 WHERE name = 'n1';
END
$$;
CREATE PROCEDURE pg_temp.check_cycle() LANGUAGE plpgsql AS $$
DECLARE
    job record;
    running bigint[] := ARRAY(SELECT id FROM reservations EXCEPT SELECT reservation FROM jobs WHERE state = 'planned');
BEGIN
    DELETE FROM taken;
    CALL pg_temp.take(running);
    FOR job IN SELECT * FROM schedule() LOOP
        INSERT INTO verdicts SELECT job.outcome, lower(job.during) IS NOT DISTINCT FROM pg_temp.earliest(request, _now())
        FROM jobs WHERE name = job.job;
        CALL pg_temp.take(ARRAY[job.reservation]);
    END LOOP;
    ASSERT NOT EXISTS (SELECT FROM conflicts WHERE cause <> 'unavailable');
    ASSERT NOT EXISTS (SELECT FROM reservations r WHERE upper(during) > _now()
                       AND NOT EXISTS (SELECT FROM jobs WHERE reservation = r.id AND state IN ('running', 'planned')));
END
$$;
\set ECHO none
SELECT 'CALL pg_temp.change()', 'CALL pg_temp.check_cycle()' FROM generate_series(1, 14) \gexec
\set ECHO all

-- The same when a site's constraint refuses one job, so that each cycle books one job at a time.
ALTER TABLE reservations ADD CONSTRAINT sites_rule CHECK (request #>> '{labels,job}' <> 'refused');
SELECT add_job('a', 'refused', 9, '{"nodes": 1, "duration": "1 hour"}');
\set ECHO none
SELECT 'CALL pg_temp.change()', 'CALL pg_temp.check_cycle()' FROM generate_series(1, 5) \gexec
\set ECHO all
SELECT outcome, count(*) >= 15 AS many, count(*) FILTER (WHERE NOT is_earliest) AS wrong
FROM verdicts WHERE outcome IN ('started', 'planned') GROUP BY outcome ORDER BY outcome;
SELECT outcome, count(*) FROM verdicts WHERE outcome NOT IN ('started', 'planned') GROUP BY outcome;

SET client_min_messages = warning;
DISCARD TEMP;
DROP EXTENSION nodegroup CASCADE;
