CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE TEMP VIEW states AS SELECT string_agg(name || '=' || state, ' ' ORDER BY name) FROM jobs;
CREATE TEMP VIEW booked AS
SELECT count(*) AS booked FROM allocations WHERE during && tstzrange(statement_timestamp(), NULL);
INSERT INTO nodes (name, capacity) VALUES ('n1', 'cpus=8,memory=1GiB');

-- finish_job ends only the run that its caller means.
SELECT add_dag('d'), add_job('d', 'a', 1, '{"duration": "1 hour"}'), add_job('d', 'b', 0, '{"duration": "1 hour"}');
SELECT finish_job('d', 'a');
\echo :LAST_ERROR_SQLSTATE
SELECT job, outcome, reservation FROM schedule();
SELECT finish_job('d', 'b', reservation => 2);
SELECT finish_job('d', 'a', reservation => 2), finish_job('d', 'b', reservation => 1);
TABLE states;
SELECT finish_job('d', 'a', false, 1), finish_job('d', 'a', true, 1), finish_job('d', 'a');
TABLE states;
UPDATE jobs SET state = 'waiting' WHERE name = 'a';
SELECT job, outcome, reservation FROM schedule(1);
SELECT finish_job('d', 'a', reservation => 1);
TABLE states;
TABLE booked;
DELETE FROM dags;

-- A parent may go alone only if no child would start because of that.
CREATE FUNCTION pg_temp.may_delete(parent text, child text, weak boolean) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM dags;
    INSERT INTO dags VALUES ('d');
    INSERT INTO jobs (dag, name, state) VALUES ('d', 'parent', parent), ('d', 'child', child);
    INSERT INTO dependencies VALUES ('d', 'parent', 'child', weak);
    DELETE FROM jobs WHERE name = 'parent';
    RETURN NOT EXISTS (TABLE dependencies);
EXCEPTION WHEN foreign_key_violation THEN
    RETURN false;
END
$$;
SELECT parent, pg_temp.may_delete(parent, 'waiting', false) AS strong, pg_temp.may_delete(parent, 'waiting', true) AS weak,
       pg_temp.may_delete(parent, 'succeeded', false) AS finished
FROM unnest('{waiting,planned,running,impossible,failed,succeeded}'::text[]) AS parent;
DELETE FROM dags;

-- The children of a sub-DAG wait for the jobs in it too, however deep, but not for its services.
SELECT import_dag('d', E'SUBDAG EXTERNAL s s\nJOB wipe x\nPARENT s CHILD wipe',
                  jsonb_build_object('x', '', 's', 'SUBDAG EXTERNAL t t', 't', E'JOB backup x\nSERVICE watch x'));
SELECT job, finish_job(dag, job, false) FROM schedule();
DELETE FROM jobs WHERE name = 's/t/backup';
DELETE FROM jobs WHERE name = 's/t/watch';
SELECT count(*) FROM schedule();
DELETE FROM jobs WHERE name = 's';
TABLE states;
DELETE FROM jobs WHERE name IN ('s', 'wipe');
SELECT count(*) FROM jobs;

-- add_job refuses what the cycle could never parse, but not what the fleet lacks so far.
SELECT add_job('d', 'bad', request => '{"nodez": 1}');
SELECT add_job('d', 'bad', request => '7');
SELECT add_job('d', 'bad', request => '{"filter": "1 +"}');
SELECT add_job('d', 'bad', request => '{"otherwise": [{"nodes": -1}]}');
SELECT add_job('d', 'bad', request => '{"per_node": "memory=64"}');
SELECT add_job('d', 'early', request => '{"hosts": "n9", "same": "hall", "per_node": "fpgas=1", "filter": "heat < 3"}'),
       add_job('d', 'later', request => '{"not_before": "2200-01-01"}'), add_job('d', 'none', request => 'null');
SELECT job, outcome FROM schedule();

-- The cycle would take a bare size for bytes, so plain SQL cannot write one either.
\set VERBOSITY terse
INSERT INTO jobs (dag, name, request) VALUES ('d', 'bad', '{"per_node": "memory=64"}');
UPDATE jobs SET request = '{"per_node": "memory=64"}' WHERE name = 'early';
\set VERBOSITY default
DELETE FROM dags;

-- A job whose submit file is missing is impossible until it gets a request.
SELECT import_dag('d', E'JOB a a.sub DIR run\nJOB b b.sub\nJOB noop c.sub NOOP\nJOB empty e.sub\nPARENT a CHILD b\nPRIORITY a 5',
                  jsonb_build_object('A.sub', 'queue', 'e.sub', E' \n'));
SELECT * FROM job_priorities('d') WHERE job = 'a';
SELECT job, outcome FROM schedule();
UPDATE jobs SET state = 'waiting', reason = NULL WHERE name = 'a';
SELECT job, outcome FROM schedule();
SELECT name, state, reason FROM jobs ORDER BY id;
UPDATE jobs SET request = '{"per_node": "cpus=1"}' WHERE name IN ('a', 'b');
SELECT job, outcome, reservation IS NOT NULL FROM schedule();
SELECT name, state, reason FROM jobs WHERE name = 'b';
DELETE FROM dags;
SELECT import_dag('d', E'# Nothing here.\n');

-- A cycle that got past the triggers is the reason of its DAG's jobs, until it is mended.
SELECT add_dag('d'), add_job('d', 'a'), add_job('d', 'b', parents => '{a}');
SET session_replication_role = replica;
INSERT INTO dependencies VALUES ('d', 'b', 'a');
RESET session_replication_role;
SELECT job, outcome FROM schedule();
SELECT DISTINCT reason FROM jobs;
DELETE FROM dependencies WHERE parent = 'b';
SELECT job, outcome FROM schedule();
SELECT name, state, reason FROM jobs ORDER BY id;
DELETE FROM dags;

-- A site's keys stop nothing, and the plans that its rows refer to are kept.
TRUNCATE reservations RESTART IDENTITY;
CREATE TABLE public.teams (name text PRIMARY KEY);
CREATE TABLE public.notes (reservation int REFERENCES reservations DEFERRABLE INITIALLY DEFERRED, dag text, job text,
                           FOREIGN KEY (dag, job) REFERENCES jobs DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE public."Bills" ("For" bigint REFERENCES reservations ON DELETE CASCADE) PARTITION BY HASH ("For");
CREATE TABLE public.all_bills PARTITION OF public."Bills" FOR VALUES WITH (MODULUS 1, REMAINDER 0);
ALTER TABLE jobs ADD FOREIGN KEY (dag) REFERENCES public.teams DEFERRABLE INITIALLY DEFERRED,
    ADD FOREIGN KEY (reservation) REFERENCES reservations DEFERRABLE INITIALLY DEFERRED;
BEGIN;
SELECT import_dag('d', E'JOB a x\nJOB b x\nJOB c x\nJOB e x', '{"x": ""}');
UPDATE jobs SET request = '{"duration": "1 hour"}';
SELECT job, outcome, reservation FROM schedule();
INSERT INTO public.teams VALUES ('d');
COMMIT;
INSERT INTO public.notes VALUES (2, 'd', 'b');
INSERT INTO public."Bills" VALUES (3);
SELECT job, outcome, reservation FROM schedule(0);
SELECT finish_job('d', 'a');
SELECT job, outcome, reservation FROM schedule();
SELECT array_agg(id ORDER BY id), (SELECT count(*) FROM public."Bills") FROM reservations;
DROP TABLE public.notes, public."Bills";
ALTER TABLE jobs DROP CONSTRAINT jobs_dag_fkey, DROP CONSTRAINT jobs_reservation_fkey;
DROP TABLE public.teams;

-- TRUNCATE releases the reservations of hidden jobs and hidden reservations, or is refused.
CREATE ROLE regress_truncater;
SELECT grant_access('regress_truncater', 'admin');
ALTER TABLE jobs ENABLE ROW LEVEL SECURITY;
ALTER TABLE reservations ENABLE ROW LEVEL SECURITY;
CREATE FUNCTION pg_temp.left_by(tables text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL ROLE regress_truncater;
    EXECUTE 'TRUNCATE ' || tables;
    RESET ROLE;
    RAISE 'booked: %', (TABLE booked);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END
$$;
TABLE booked;
SELECT tables, regexp_replace(pg_temp.left_by(tables), ' ".*', '')
FROM unnest('{jobs,dags,"dags, jobs","jobs, reservations","reservations, jobs","dags, reservations","jobs, allocations"}'::text[]) AS tables;
REVOKE TRUNCATE ON reservations FROM regress_truncater;
SELECT pg_temp.left_by('jobs');
ALTER TABLE reservations DISABLE ROW LEVEL SECURITY;
SELECT pg_temp.left_by('jobs'), pg_temp.left_by('dags');

DROP VIEW states, booked;
DROP EXTENSION nodegroup;
DROP ROLE regress_truncater;
