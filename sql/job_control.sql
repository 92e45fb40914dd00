CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
INSERT INTO nodes (name, capacity) VALUES ('n1', 'cpus=8'), ('n2', 'cpus=8');
CREATE TEMP VIEW states AS
SELECT string_agg(job || '=' || state || coalesce(' (' || reason || ')', ''), ', ' ORDER BY dag, job) FROM job_status;
CREATE TEMP VIEW cycle AS SELECT string_agg(concat_ws(' ', job, outcome, nodes), ', ') FROM schedule();
CREATE TEMP VIEW booked AS SELECT count(*) FROM allocations WHERE during && tstzrange(statement_timestamp(), NULL);
CREATE PROCEDURE pg_temp.forget() LANGUAGE sql AS 'DELETE FROM dags; DELETE FROM reservations; DELETE FROM events';
\set hour '''{"duration": "1 hour"}'''
\set both '''{"nodes": 2, "duration": "1 hour"}'''

-- Holding, cancelling and requeueing. A descendant names the ancestor that blocks it.
SELECT add_dag('d'), add_job('d', 'a', 2, :both), add_job('d', 'b', 1, :hour), add_job('d', 'c', 0, :hour, '{b}'),
       add_job('d', 'e', 0, :hour, '{c}');
TABLE cycle;
SELECT hold_job('d', 'a');
SELECT hold_job('d', 'b');
TABLE cycle;
TABLE states;
TABLE booked;
SELECT requeue_job('d', 'b'), requeue_job('d', 'a');
TABLE booked;
TABLE cycle;
SELECT job, hosts, attempt, ends - starts FROM job_status WHERE state IN ('running', 'planned') ORDER BY job;
SELECT cancel_job('d', 'a');
TABLE cycle;
SELECT cancel_job('d', 'b'), finish_job('d', 'b');
TABLE cycle;
TABLE states;
SELECT jobs, cancelled, blocked, waiting FROM dag_status;
SELECT requeue_job('d', 'b');
TABLE cycle;
SELECT cancel_dag('d');
TABLE states;
TABLE booked;
SELECT cancel_job('d', 'x');
SELECT cancel_dag('x');
SELECT hold_job('d', NULL);
CALL pg_temp.forget();

-- A job is tried max_attempts times, and a late report of an earlier attempt does nothing.
SELECT add_dag('d'), add_job('d', 'a', 0, :hour, max_attempts => 2), add_job('d', 'b', parents => '{a}');
SELECT reservation AS first FROM schedule() \gset
SELECT finish_job('d', 'a', false, :first);
TABLE states;
TABLE cycle;
SELECT finish_job('d', 'a', false, :first);
TABLE states;
SELECT finish_job('d', 'a', false);
TABLE states;
SELECT attempt FROM jobs ORDER BY name;
CALL pg_temp.forget();

-- The status after UNLESS-EXIT ends the retries.
SELECT import_dag('d', E'JOB a f NOOP\nRETRY a 5 UNLESS-EXIT +07');
TABLE cycle;
SELECT finish_job('d', 'a', false, exit_status => 1);
TABLE cycle;
SELECT finish_job('d', 'a', false, exit_status => 7);
TABLE states;
CALL pg_temp.forget();

-- A sub-DAG is retried from where it failed, the innermost first, before anything counts on its failure.
SELECT import_dag('d', E'SUBDAG EXTERNAL s outer\nRETRY s 1\nFINAL last f NOOP',
                  jsonb_build_object('outer', E'JOB good f NOOP\nSUBDAG EXTERNAL t inner\nRETRY t 1', 'inner', 'JOB bad f NOOP'));
TABLE cycle;
SELECT finish_job('d', 's/good'), finish_job('d', 's/t/bad', false);
TABLE cycle;
SELECT finish_job('d', 's/t/bad', false);
TABLE cycle;
SELECT finish_job('d', 's/t/bad', false);
TABLE cycle;
SELECT job, state, attempt FROM job_status ORDER BY job;
SELECT import_dag('e', E'SUBDAG EXTERNAL s inner\nRETRY s 1 UNLESS-EXIT 1', '{"inner": "JOB bad f NOOP"}');
TABLE cycle;
SELECT finish_job('e', 's/bad', false);
TABLE cycle;
CALL pg_temp.forget();

-- A category's throttle holds in every cycle, and a job that waits does not count against max_jobs.
SELECT import_dag('d', E'JOB a s\nJOB b s\nJOB c s\nCATEGORY a db\nCATEGORY b db\nMAXJOBS db 1', '{"s": "request_cpus = 1"}');
SELECT job, outcome FROM schedule(2);
TABLE cycle;
TABLE states;
SELECT finish_job('d', 'a');
TABLE cycle;
CALL pg_temp.forget();

-- A cycle in which nothing has changed writes no row. Plans keep their ids as they move and start.
SELECT add_dag('d'), add_job('d', 'a', 3, :both), add_job('d', 'b', 2, :both), add_job('d', 'c', 1, :hour);
TABLE cycle;
CREATE TEMP VIEW versions AS
SELECT ARRAY(SELECT ctid FROM jobs UNION ALL SELECT ctid FROM reservations UNION ALL SELECT ctid FROM allocations)::text AS rows,
       ARRAY(SELECT reservation FROM jobs ORDER BY name)::text AS ids;
TABLE versions \gset
TABLE cycle;
SELECT rows = :'rows' FROM versions;
SELECT finish_job('d', 'a');
TABLE cycle;
SELECT ids = :'ids' FROM versions;
SELECT action, labels FROM events ORDER BY id;
-- Past plan_depth plans, jobs are only tried for now.
SELECT add_job('d', 'e', 0, :hour);
SELECT job, outcome FROM schedule(plan_depth => 1);
TABLE states;
SELECT count(*) FROM schedule(plan_depth => -1);
CALL pg_temp.forget();

-- A plan is nobody's use.
SELECT add_dag('d'), add_job('d', 'a', 1, :both), add_job('d', 'b', 0, :hour);
TABLE cycle;
SELECT amount(used, 'nodes'), amount(hours, 'nodes')
FROM tstzrange(now() - interval '1 day', now() + interval '1 day') AS during, group_usage(during, '{}'), usage(during);
CALL pg_temp.forget();

-- A running job outranks plans, but no other booking.
SELECT add_dag('d'), add_job('d', 'a', 1, :both), add_job('d', 'b', 0, :hour);
TABLE cycle;
SELECT extend(reservation, ends + interval '30 minutes') FROM job_status WHERE job = 'a';
TABLE states;
TABLE cycle;
SELECT max(starts) - min(starts) FROM job_status;
SELECT count(*) FROM job_status, reserve(request(hosts => 'n1') || jsonb_build_object('start', ends + '5 hours', 'duration', '1 hour')) WHERE job = 'b';
\set VERBOSITY sqlstate
SELECT extend(reservation, ends + interval '1 day') FROM job_status WHERE job = 'a';
\set VERBOSITY default
TABLE states;
-- A job that has lost a node is broken.
SELECT set_available('n2', false);
SELECT state, reason FROM job_status WHERE job = 'a';
SELECT set_available('n2', true);
CALL pg_temp.forget();

-- A job that overruns keeps its nodes until finish_job, and a booking that falls due on them is in conflict.
SELECT add_dag('d'), add_job('d', 'a', 1, '{"nodes": 2, "duration": "100 ms"}'), add_job('d', 'b', 0, :hour);
DO $$ BEGIN
    PERFORM schedule(1);
    PERFORM reserve(jsonb_build_object('hosts', 'n2', 'start', ends, 'duration', '1 hour')) FROM job_status WHERE job = 'a';
END $$;
SELECT pg_sleep(0.15);
TABLE cycle;
TABLE states;
SELECT count(*) FROM try_reserve(:hour);
SELECT node, cause, blocked_by = (SELECT reservation FROM jobs WHERE name = 'a') FROM conflicts;
SELECT finish_job('d', 'a');
TABLE cycle;
SELECT count(*) FROM conflicts;
CALL pg_temp.forget();

-- It keeps its part of a limit and of a pool too, is charged meanwhile, and has the time added at its end.
INSERT INTO limits (name, account, at_once) VALUES ('one', 'ana', '{"nodes": 1}');
INSERT INTO pools VALUES ('licence', 'matlab=1');
SELECT add_dag('ana', owner => 'ana'), add_job('ana', 'a', 1, '{"pooled": "matlab=1", "duration": "1 ms"}');
TABLE cycle;
SELECT pg_sleep(0.1);
SELECT add_job('ana', 'limited', 0, :hour), add_dag('bo', owner => 'bo'), add_job('bo', 'pooled', 0, '{"pooled": "matlab=1", "duration": "1 hour"}');
SELECT job, outcome FROM schedule();
SELECT cancel_dag('bo'), cancel_job('ana', 'limited');
SELECT count(*) FROM try_reserve(:hour, owner => 'ana');
SELECT detail FROM explain('{"duration": "1 hour", "owner": "ana"}') WHERE step = 'verdict';
SELECT count(*) FROM try_reserve('{"pooled": "matlab=1", "duration": "1 hour"}');
SELECT usage * 3600 > 0.099 FROM fair_shares() WHERE account = 'ana';
SELECT finish_job('ana', 'a');
SELECT usage * 3600 > 0.099 FROM fair_shares() WHERE account = 'ana';
SELECT ends - starts > '100 ms', hosts FROM job_status WHERE job = 'a';
SELECT count(*) FROM try_reserve('{"pooled": "matlab=1", "duration": "1 hour"}', owner => 'ana');
CALL pg_temp.forget();
DELETE FROM limits;
DELETE FROM pools;

-- A plan that no cycle renewed in time is nobody's use.
SELECT add_dag('d');
DO $$ BEGIN
    PERFORM add_job('d', 'a', 0, jsonb_build_object('duration', '50 ms', 'not_before', statement_timestamp() + '50 ms'));
    ASSERT (SELECT outcome FROM schedule()) = 'planned';
END $$;
SELECT pg_sleep(0.15);
SELECT count(*) FROM usage('(,)');
TABLE cycle;
SELECT sum(upper(during) - lower(during)) FROM allocations;
CALL pg_temp.forget();

-- A preference is not waited for.
UPDATE nodes SET properties = '{"features": ["h100"]}' WHERE name = 'n1';
SELECT count(*) FROM reserve('{"hosts": "n1", "duration": "30 days"}');
SELECT add_dag('d'), add_job('d', 'a', 0, translate_job('#SBATCH --prefer=h100 -t 60'));
TABLE cycle;
CALL pg_temp.forget();

-- Behind an endless job, a large one is overtaken only by jobs that have an end.
SELECT add_dag('d'), add_job('d', 'a', 9, '{}');
TABLE cycle;
SELECT add_job('d', 'large', 2, '{"nodes": 2}'), add_job('d', 'endless', 1, '{}'), add_job('d', 'short', 0, :hour);
TABLE cycle;
SELECT finish_job('d', 'a'), finish_job('d', 'short');
TABLE cycle;
CALL pg_temp.forget();

-- Licences are planned like nodes, so a job that needs both is not starved by those that need one.
INSERT INTO pools VALUES ('licences', 'matlab=2');
SELECT add_dag('d');
SELECT count(add_job('d', job, -n, jsonb_build_object('per_node', 'cpus=1', 'pooled', 'matlab=' || licences, 'duration', duration)))
FROM (VALUES (1, 'first', 1, '1 hour'), (2, 'both', 2, '1 hour'), (3, 'long', 1, '2 hours'), (4, 'short', 1, '30 minutes')) AS j (n, job, licences, duration);
SELECT job, lower(during) - min(lower(during)) OVER () FROM schedule();
CALL pg_temp.forget();
DELETE FROM pools;

-- Plans leave room for turnaround.
UPDATE nodes SET turnaround = '10 minutes';
SELECT add_dag('d'), add_job('d', 'a', 2, :both), add_job('d', 'b', 1, :both), add_job('d', 'c', 0, :both);
SELECT job, lower(during) - min(lower(during)) OVER () FROM schedule();
CALL pg_temp.forget();
UPDATE nodes SET turnaround = NULL;

-- A long queue in which nothing has changed is reported as it stands, and any change is noticed.
SET client_min_messages = error;
CREATE PUBLICATION everything FOR ALL TABLES;
RESET client_min_messages;
SELECT count(*) FROM reserve(:both, 'first');
SELECT add_dag('d');
INSERT INTO jobs (dag, name, request) SELECT 'd', 'j' || i, :hour FROM generate_series(1, 120) i;
CREATE TEMP TABLE outcomes AS SELECT * FROM schedule();
SELECT ctid AS noted, upper(during) AS until FROM _steady_queue \gset
SELECT count(*), count(*) FILTER (WHERE s::text = o::text) FROM schedule() s JOIN outcomes o USING (job);
SELECT ctid = :'noted' OR now() >= :'until' FROM _steady_queue;
CREATE FUNCTION pg_temp.after(change text, max_jobs int = NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM schedule();
    EXECUTE change;
    RETURN (SELECT format('%s first, %s planned, over %s', (array_agg(job))[1], count(during), max(upper(during)) - min(lower(during)))
            FROM schedule(max_jobs));
END
$$;
SELECT pg_temp.after($$UPDATE jobs SET priority = 1 WHERE name = 'j9'$$);
SELECT pg_temp.after($$SET nodegroup.job_priority = '0 - priority'$$);
SELECT pg_temp.after($$SELECT$$, 110);
SELECT pg_temp.after($$UPDATE jobs SET request = '{"duration": "3 hours"}' WHERE name = 'j1'$$);
SELECT pg_temp.after($$INSERT INTO limits (name, max_duration) VALUES ('brief', '2 hours')$$);
SELECT pg_temp.after($$DELETE FROM limits$$);
SELECT pg_temp.after($$SELECT set_available('n2', false)$$);
SELECT pg_temp.after($$SELECT hold_job('d', 'j1')$$);
SELECT pg_temp.after($$SET nodegroup.turnaround = '1 hour'$$);
RESET nodegroup.turnaround;
RESET nodegroup.job_priority;
SELECT set_available('n2', true);
-- So are a booker's rights, a policy, what a policy reads, and the past that a limit on hours counts.
CREATE ROLE regress_team;
CREATE ROLE regress_member IN ROLE regress_team;
SELECT grant_access('regress_team', 'booker');
UPDATE dags SET owner = 'regress_member';
UPDATE jobs SET submitted_by = 'regress_member';
SELECT pg_temp.after($$REVOKE regress_team FROM regress_member$$);
GRANT regress_team TO regress_member;
SELECT pg_temp.after($$REVOKE SELECT ON nodes FROM regress_team$$);
GRANT SELECT ON nodes TO regress_team;
CREATE POLICY named ON nodes USING (name <> current_setting('site.hidden'));
SET site.hidden = 'n2';
SELECT pg_temp.after($$ALTER TABLE nodes ENABLE ROW LEVEL SECURITY$$);
SELECT pg_temp.after($$SET site.hidden = ''$$);
ALTER TABLE nodes DISABLE ROW LEVEL SECURITY;
DROP POLICY named ON nodes;
WITH past AS (INSERT INTO reservations (name, owner, during) VALUES ('past', 'regress_member', '[2020-01-01,2020-01-01 10:00)') RETURNING *)
INSERT INTO allocations (reservation, node, during, exclusive) SELECT id, 'n1', during, true FROM past;
INSERT INTO limits (name, account, hours) VALUES ('budget', 'regress_member', '{"nodes": 115}');
SELECT pg_temp.after($$DELETE FROM reservations WHERE name = 'past'$$);
DELETE FROM limits;
UPDATE jobs SET submitted_by = NULL;
UPDATE dags SET owner = NULL;
SELECT grant_access('regress_team', 'none');
DROP ROLE regress_member, regress_team;
-- A job that waits is tried in every cycle, since the clock alone may let it start.
INSERT INTO nodes (name, capacity) VALUES ('n3', 'cpus=8');
UPDATE jobs SET request = request || '{"hosts": "n[1-2]"}';
DO $$ BEGIN
    PERFORM add_job('d', 'late', -1, '{"hosts": "n3", "duration": "1 hour"}');
    INSERT INTO limits (name, during, at_once) VALUES ('pause', tstzrange(NULL, statement_timestamp() + '100 ms'), '{"nodes": 0}');
    ASSERT (SELECT outcome FROM schedule(plan_depth => 119) WHERE job = 'late') = 'waiting';
END $$;
SELECT pg_sleep(0.15);
SELECT outcome FROM schedule(plan_depth => 119) WHERE job = 'late';
DELETE FROM limits;
SELECT cancel_job('d', 'late');
DELETE FROM nodes WHERE name = 'n3';
-- The end of a booking is noticed, although no write marks it.
DO $$ BEGIN
    UPDATE allocations SET during = tstzrange(lower(during), statement_timestamp() + '100 ms')
    WHERE reservation = (SELECT id FROM reservations WHERE name = 'first');
    PERFORM schedule();
END $$;
SELECT pg_sleep(0.15);
SELECT count(*) FROM schedule() WHERE outcome = 'started';
DROP PUBLICATION everything;
CALL pg_temp.forget();

-- A booker manages its own DAGs, and no others.
CREATE ROLE regress_ana;
CREATE ROLE regress_bo;
CREATE ROLE regress_viewer;
SELECT grant_access('regress_ana', 'booker'), grant_access('regress_bo', 'booker'), grant_access('regress_viewer', 'viewer');
SELECT add_dag('admins'), add_job('admins', 'x');
SET ROLE regress_viewer;
SELECT add_dag('v');
SET ROLE regress_ana;
SELECT add_dag('ana'), add_job('ana', 'a', 0, '{"duration": "1 hour", "labels": {"ticket": 7, "job": "forged"}}');
SELECT add_dag('gift', owner => 'regress_bo');
SELECT add_job('admins', 'y');
UPDATE dags SET owner = 'regress_bo';
SELECT count(*) FROM schedule();
SET ROLE regress_bo;
SELECT import_dag('bo', 'JOB b s', '{"s": "request_cpus = 8"}');
\set VERBOSITY sqlstate
SELECT add_job('ana', 'b');
SELECT hold_job('ana', 'a');
SELECT requeue_job('ana', 'a');
SELECT cancel_job('ana', 'a');
SELECT finish_job('ana', 'a');
SELECT cancel_dag('ana');
SELECT delete_dag('ana');
SELECT _cancel_job('ana', 'a');
\set VERBOSITY default
RESET ROLE;
TABLE cycle;
SELECT owner, labels FROM reservation_status ORDER BY owner;
SET ROLE regress_ana;
SELECT finish_job('ana', 'a'), requeue_job('ana', 'a'), hold_job('ana', 'a');
SELECT dag, owner, held, running FROM dag_status ORDER BY dag;
SET ROLE regress_bo;
SELECT delete_dag('bo');
RESET ROLE;
TABLE booked;
CALL pg_temp.forget();

-- The cycle gives a booker only what it could book itself, and one owner's faults stop no other.
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY second ON nodes USING (name = 'n2');
SET ROLE regress_ana;
SELECT add_dag('ana'), add_job('ana', 'hidden', 2, '{"hosts": "n1", "duration": "1 hour"}'), add_job('ana', 'any', 1, :hour),
       add_job('ana', 'malformed');
SET ROLE regress_bo;
SELECT add_dag('bo'), add_job('bo', 'dismissed', 0, :hour);
RESET ROLE;
UPDATE jobs SET request = '{"nodez": 1}' WHERE name = 'malformed';
SELECT grant_access('regress_bo', 'viewer');
SELECT add_dag('cy', owner => 'cy'), add_job('cy', 'refused', 1, :hour), add_job('cy', 'fine', 0, :hour);
SELECT add_dag('unowned'), add_job('unowned', 'orphan', 0, :hour);
UPDATE jobs SET submitted_by = 'regress_dropped' WHERE name = 'orphan';
ALTER TABLE reservations ADD CONSTRAINT sites_rule CHECK (request #>> '{labels,job}' <> 'refused');
SELECT job, outcome, nodes FROM schedule() ORDER BY job;
SELECT job, left(reason, 70) FROM job_status WHERE state = 'impossible' ORDER BY job;

SET client_min_messages = warning;
DISCARD TEMP;
DROP EXTENSION nodegroup CASCADE;
DROP ROLE regress_ana, regress_bo, regress_viewer;
