-- A log in the Standard Workload Format, moved to tomorrow: each job gets its processors for the
-- time it asked for, as early as possible after its submission.
INSERT INTO nodes (name, capacity) SELECT 'n' || i, 'cpus=2' FROM generate_series(1, 120) i;
CREATE TABLE public.log_line (line text);
CREATE TABLE public.log_start AS SELECT now() + '1 day' AS at;

CREATE VIEW public.logged_job AS
SELECT field[1] AS name, (TABLE log_start) + make_interval(secs => field[2]::float8) AS submitted,
       greatest(field[5]::int, field[8]::int) AS cpus,
       make_interval(secs => greatest(field[4]::float8, field[9]::float8, 1)) AS duration
FROM log_line, regexp_split_to_array(btrim(line, E' \t\r'), '\s+') field
WHERE CASE WHEN line ~ '^\s*\d' THEN greatest(field[5]::int, field[8]::int) BETWEEN 1 AND 240 END;

CREATE PROCEDURE public.replay() LANGUAGE plpgsql AS $$
DECLARE
    job record;
BEGIN
    FOR job IN SELECT * FROM logged_job ORDER BY submitted LOOP
        PERFORM reserve(jsonb_build_object('tasks', job.cpus, 'per_task', 'cpus=1', 'start', 'earliest',
                                           'not_before', job.submitted, 'duration', job.duration), job.name);
        COMMIT;
    END LOOP;
END
$$;

-- Uses nothing of nodegroup but its tables, and the cast to jsonb.
CREATE VIEW public.replay_check AS
WITH held AS (SELECT reservation, node, during, (share::jsonb ->> 'cpus')::numeric AS cpus FROM allocations),
levels AS (
    SELECT sum(sum(change)) OVER (PARTITION BY node ORDER BY at) AS cpus
    FROM held, LATERAL (VALUES (lower(during), cpus), (upper(during), -cpus)) events (at, change)
    GROUP BY node, at),
granted AS (
    SELECT r.name, h.during, sum(cpus) AS cpus FROM reservations r JOIN held h ON h.reservation = r.id GROUP BY 1, 2)
SELECT (SELECT count(*) FROM logged_job) AS jobs, (SELECT count(*) FROM granted) AS booked,
       (SELECT count(*) FROM levels WHERE cpus > 2) AS overbooked,
       (SELECT count(*) FROM logged_job j JOIN granted g USING (name)
        WHERE g.cpus <> j.cpus OR lower(during) < submitted OR lower(during) + duration <> upper(during)) AS wrong;
