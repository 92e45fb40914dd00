-- max_wait bounds how long an earliest start may wait, for requests and for jobs.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\pset format unaligned
\set SHOW_CONTEXT never

-- Rack a is free in two hours, and two nodes of different racks are free now.
INSERT INTO nodes (name, properties) VALUES ('a1', '{"rack": "a"}'), ('a2', '{"rack": "a"}'), ('b1', '{"rack": "b"}');
SELECT FROM reserve('{"hosts": "a1", "duration": "2 hours"}');
\set wanted '{"nodes": 2, "same": "rack", "start": "earliest", "duration": "1 hour"}'
\set fallback '{"otherwise": [{"same": null, "max_wait": null}]}'
CREATE FUNCTION pg_temp.hours(at timestamptz) RETURNS numeric
RETURN round(extract(epoch FROM at - statement_timestamp()) / 3600);

SELECT keys, (SELECT DISTINCT format('choice %s in %s hours', choice, pg_temp.hours(lower(during)))
              FROM pick(:'wanted' || keys)) AS answer
FROM unnest(ARRAY[
    '{"max_wait": "3 hours"}', '{"max_wait": "infinity"}', '{"max_wait": "106000000 days"}', '{"max_wait": "1 hour"}',
    '{"max_wait": "0 seconds", "nodes": 1}', '{"max_wait": "1 hour", "nodes": 1, "not_before": "2100-01-01"}',
    '{"max_wait": "3 hours"}'::jsonb || :'fallback', '{"max_wait": "1 hour"}'::jsonb || :'fallback',
    '{"max_wait": "1 hour", "otherwise": [{"duration": "1 minute"}, {"max_wait": "1 day"}]}',
    '{"max_wait": "1 hour", "max_per": {"rack": 2}}', '{"max_wait": "3 hours", "max_per": {"rack": 2}}']::jsonb[]) AS keys;
SELECT count(*) AS at_a_fixed_start FROM pick(:'wanted'::jsonb || '{"max_wait": "1 hour", "start": "2100-01-01"}');

-- The bound itself is allowed.
SELECT slack, (SELECT count(*) FROM pick(:'wanted'::jsonb || jsonb_build_object('max_wait', upper(during) - statement_timestamp() + slack)))
FROM allocations, unnest('{0, -1 microsecond}'::interval[]) AS slack;

SELECT step, regexp_replace(detail, 'from .*,', 'from then,') AS detail FROM explain(:'wanted'::jsonb || '{"max_wait": "1 hour"}')
WHERE step IN ('verdict', 'earliest', 'relax');
SELECT step, detail FROM explain(:'wanted'::jsonb || '{"max_wait": "1 hour", "not_before": "2100-01-01"}')
WHERE step IN ('verdict', 'cause', 'relax');
SELECT FROM pick('{"max_wait": 60}');
SELECT FROM pick('{"max_wait": "-1 hour"}');
SELECT FROM pick('{"max_wait": "1 month"}');
SELECT FROM pick('{"parts": [{"max_wait": "1 hour"}]}');

-- A job's wait counts from the first cycle that found it ready, even one that max_jobs cut short.
CREATE TEMP VIEW plan AS SELECT job, outcome, pg_temp.hours(lower(during)) AS starts FROM schedule();
CREATE TEMP VIEW waited AS SELECT dag, job, -pg_temp.hours(since) AS hours FROM _ready_jobs ORDER BY dag, job;
SELECT FROM add_dag('d');
SELECT FROM add_job('d', 'parent');
SELECT FROM add_job('d', 'patient', request => :'wanted'::jsonb || '{"max_wait": "5 hours"}' || :'fallback');
SELECT FROM add_job('d', 'child', request => :'wanted'::jsonb || '{"nodes": 9, "otherwise": [{"nodes": 2, "max_wait": "1 hour"}]}',
                    parents => '{parent}');
SELECT job, outcome FROM schedule(1);
TABLE waited;
TABLE plan;
UPDATE _ready_jobs SET since = since - interval '2 hours';
TABLE plan;
TABLE waited;

-- An equal request that has waited less is judged for itself. The one that has waited too long falls back.
SELECT FROM add_job('d', 'newer', 1, :'wanted'::jsonb || '{"max_wait": "5 hours"}' || :'fallback');
UPDATE _ready_jobs SET since = since - interval '2 hours';
TABLE plan;
TABLE waited;
SELECT FROM finish_job('d', 'patient');
SELECT FROM finish_job('d', 'parent');
TABLE plan;
TABLE waited;

-- The time follows a new name, and goes when the job is no longer ready or is deleted.
CREATE ROLE regress_admin;
SELECT FROM grant_access('regress_admin', 'admin');
UPDATE _ready_jobs SET since = since - interval '9 hours';
SET ROLE regress_admin;
UPDATE dags SET name = 'e';
UPDATE jobs SET name = 'renamed' WHERE name = 'newer';
UPDATE jobs SET state = 'running' WHERE name = 'parent';
SELECT job, outcome FROM schedule(0);
RESET ROLE;
TABLE waited;

-- However long it has waited, a step fits if it can start at once.
SELECT FROM release(1);
TABLE plan;
SELECT choice FROM reservations JOIN jobs ON reservation = reservations.id WHERE jobs.name = 'renamed';
UPDATE jobs SET state = 'succeeded' WHERE name = 'parent';
TABLE plan;
TABLE waited;
SET ROLE regress_admin;
DELETE FROM dags;
RESET ROLE;
TABLE waited;
DROP OWNED BY regress_admin;
DROP ROLE regress_admin;

-- Random requests and series agree with the oracle. They lie on whole hours from this statement's start.
RESET search_path;
SET TimeZone = 'UTC';
SET DateStyle = ISO;
SET IntervalStyle = postgres;
\getenv source PG_ABS_SRCDIR
\set oracle :source /test/lib/load_oracle.sql
\i :oracle
SELECT FROM setseed(0.19);
DO $$
DECLARE
    request jsonb;
BEGIN
    FOR fleet IN 1 .. 10 LOOP
        DELETE FROM nodegroup.reservations;
        DELETE FROM nodegroup.nodes;
        PERFORM oracle.add_nodes(1, 5, 2);
        FOR step IN 1 .. 25 LOOP
            request := oracle.random_booking(5, 2) - 'filter' || oracle.random_times(statement_timestamp(), 'UTC') - 'not_before'
                || jsonb_build_object('start', 'earliest', 'max_wait', oracle.draw(6) || ' hours')
                || oracle.sometimes(60, 'otherwise', '[{"same": [], "max_wait": null}]'::jsonb);
            PERFORM oracle.check_reserve(request);
        END LOOP;
    END LOOP;
END $$;
TABLE oracle.booking_tally;

SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP EXTENSION nodegroup CASCADE;
