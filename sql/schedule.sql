CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\set SHOW_CONTEXT never

-- One cycle, with times in hours from now.
CREATE TEMP VIEW plan AS
SELECT dag, job, outcome, reservation IS NOT NULL AS booked,
       round(extract(epoch FROM lower(during) - statement_timestamp()) / 3600) AS starts,
       round(extract(epoch FROM upper(during) - statement_timestamp()) / 3600) AS ends
FROM schedule();
CREATE TEMP VIEW holding AS
SELECT count(DISTINCT reservation) AS reservations FROM allocations
WHERE coalesce(upper(during), 'infinity') > statement_timestamp();
CREATE FUNCTION pg_temp.need(nodes int, hours int) RETURNS jsonb
RETURN jsonb_build_object('nodes', nodes, 'duration', hours || ' hours');

INSERT INTO nodes (name) VALUES ('n1'), ('n2'), ('n3');
TABLE plan;

-- The short job fills the gap before the wide one. The long one would delay it, and goes after.
INSERT INTO dags VALUES ('a'), ('b');
INSERT INTO jobs (dag, name, priority, request) VALUES
    ('a', 'first', 9, pg_temp.need(2, 4)), ('a', 'wide', 5, pg_temp.need(3, 1)),
    ('b', 'long', 1, pg_temp.need(1, 6)), ('b', 'short', 1, pg_temp.need(1, 3));
TABLE plan;
TABLE holding;

-- The plan follows a DAG's priority up and down, and leaves running jobs alone.
UPDATE dags SET priority = 100 WHERE name = 'b';
TABLE plan;
UPDATE dags SET priority = 0 WHERE name = 'b';
TABLE plan;
TABLE holding;
SELECT job, outcome FROM schedule(1);
SELECT name, state, reservation IS NOT NULL AS booked FROM jobs ORDER BY id;
SELECT count(*) AS plans_left_behind FROM reservations WHERE isempty(during);

-- Finishing early brings the rest forward.
SELECT finish_job('a', 'first'), finish_job('b', 'short'), finish_job('b', 'short');
TABLE plan;
DELETE FROM dags;
TABLE holding;

-- Like jobs queue up behind one another.
INSERT INTO dags VALUES ('queue');
INSERT INTO jobs (dag, name, request) SELECT 'queue', n, pg_temp.need(1, 2) FROM generate_series(1, 8) AS n;
SELECT string_agg(starts::text, ' ') AS starts FROM plan;
DELETE FROM dags;

-- A patch that takes back the start or the duration leaves a job that has none.
INSERT INTO dags VALUES ('patched');
INSERT INTO jobs (dag, name, request) VALUES
    ('patched', 'first', pg_temp.need(2, 1)),
    ('patched', 'no start', pg_temp.need(4, 1) || '{"otherwise": [{"nodes": 3, "start": null}]}'),
    ('patched', 'now', pg_temp.need(4, 1) || '{"otherwise": [{}, {"nodes": 3, "start": " Now "}]}'),
    ('patched', 'no end', pg_temp.need(4, 1) || '{"otherwise": [{"nodes": 1, "duration": null}]}'),
    ('patched', 'no patch', '{"otherwise": []}'), ('patched', 'bad patch', '{"otherwise": [7]}');
TABLE plan;
DELETE FROM dags;

-- Bad requests and failures hold up only their descendants.
INSERT INTO dags VALUES ('c');
INSERT INTO jobs (dag, name, request) VALUES
    ('c', 'huge', pg_temp.need(4, 1)), ('c', 'typo', '{"nodez": 1}'), ('c', 'scalar', '7'),
    ('c', 'formula', '{"filter": "1 +"}'), ('c', 'endless', '{"nodes": 2, "start": "now"}'),
    ('c', 'blocked', pg_temp.need(2, 1)), ('c', 'blocked too', pg_temp.need(2, 1)),
    ('c', 'later', pg_temp.need(1, 1) || jsonb_build_object('start', now() + '5 hours')),
    ('c', 'free', NULL), ('c', 'after huge', NULL), ('c', 'after free', NULL), ('c', 'anyway', NULL);
INSERT INTO dependencies VALUES
    ('c', 'huge', 'after huge', false), ('c', 'free', 'after free', false), ('c', 'free', 'anyway', true);
SELECT job, outcome FROM schedule(1);
TABLE plan;
SELECT name, state, reason IS NOT NULL AS has_reason FROM jobs ORDER BY id;
SELECT finish_job('c', 'free', false), finish_job('c', 'endless');
DELETE FROM jobs WHERE name IN ('typo', 'scalar', 'formula', 'later', 'blocked too');
INSERT INTO nodes (name) VALUES ('n4');
TABLE plan;

-- A job runs until it is finished, even when its reservation is over. Resetting it runs it again.
SELECT count(release(reservation)) FROM jobs WHERE name = 'huge';
UPDATE jobs SET state = 'waiting' WHERE name = 'free';
TABLE plan;
SELECT state FROM jobs WHERE name = 'huge';
TRUNCATE jobs;
TABLE holding;

-- Sub-DAGs, a final job and a service.
SELECT import_dag('d', E'JOB a x\nSUBDAG EXTERNAL s s\nJOB z x\nPARENT a CHILD s\nPARENT s CHILD z\nFINAL tidy x',
                  jsonb_build_object('x', '', 's', E'JOB p x\nJOB q x\nSERVICE watch x\nPARENT p CHILD q'));
SELECT job, finish_job(dag, job) FROM schedule();
SELECT job FROM schedule();
SELECT finish_job('d', 's');
SELECT finish_job('d', 's/p', false);
SELECT job FROM schedule();
SELECT string_agg(name || '=' || state, ' ' ORDER BY id) FROM jobs;
UPDATE jobs SET state = 'waiting' WHERE name = 's/p';
SELECT job, finish_job(dag, job) FROM schedule();
SELECT job, finish_job(dag, job) FROM schedule();
SELECT job, finish_job(dag, job) FROM schedule();
SELECT string_agg(name || '=' || state, ' ' ORDER BY id) FROM jobs;

-- A DAG whose priorities overflow stops no other.
INSERT INTO dags VALUES ('e', 9223372036854775807);
INSERT INTO jobs (dag, name, priority) VALUES ('e', 'over', 1), ('c', 'fine', 0);
SELECT job, outcome FROM schedule();
SELECT reason FROM jobs WHERE name = 'over';

-- A job does not release another's reservation that has come by the id of its own.
TRUNCATE dags, jobs, dependencies, reservations, allocations RESTART IDENTITY;
SELECT add_dag('d'), add_job('d', 'a', request => pg_temp.need(1, 1));
SELECT job, reservation FROM schedule();
TRUNCATE reservations, allocations RESTART IDENTITY;
SELECT reservation FROM reserve(pg_temp.need(1, 1));
SELECT finish_job('d', 'a');
TABLE holding;

SELECT * FROM schedule(-1);
SELECT finish_job('d', 'nobody');
SELECT finish_job('d', 'a', NULL);

DROP VIEW plan, holding;
DROP EXTENSION nodegroup;

CREATE EXTENSION nodegroup;
\getenv root PG_ABS_SRCDIR
\set example `cat :'root'/examples/workflow.sql`
:example
DROP EXTENSION nodegroup;
