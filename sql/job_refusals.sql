-- What the owner of a job is told when a limit, a name or a broken node is in the way.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
INSERT INTO nodes (name, capacity) SELECT 'g' || n, 'gpus=4' FROM generate_series(1, 3) AS n;
CREATE TEMP VIEW states AS SELECT job, state, reason FROM job_status ORDER BY job;
CREATE TEMP VIEW cycle AS SELECT string_agg(job || ' ' || outcome, ', ' ORDER BY job) FROM schedule();
CREATE PROCEDURE pg_temp.forget() LANGUAGE sql
AS $$ DELETE FROM dags; DELETE FROM reservations; DELETE FROM limits; DELETE FROM pools; SELECT add_dag('d', owner => 'eva') $$;
CALL pg_temp.forget();

-- A lowered limit or pool breaks no job. A drained node does. The report names jobs, and marks conflicts.
SELECT FROM add_job('d', '<a>', 0, '{"hosts": "g1", "per_node": "gpus=4", "duration": "1 day"}');
SELECT FROM add_job('d', 'b', 0, '{"hosts": "g2", "per_node": "gpus=4", "duration": "1 day"}');
TABLE cycle;
CREATE TEMP VIEW listed AS
SELECT m[1] FROM regexp_matches(report(), '<span title="([^"]*, eva[^"]*)">', 'g') AS m ORDER BY m[1] COLLATE "C";
TABLE listed;
INSERT INTO limits (name, at_once) VALUES ('lowered', '{"gpus": 4}');
INSERT INTO pools (name, capacity) VALUES ('lowered', 'gpus=4');
SELECT node, cause FROM conflicts ORDER BY node, cause;
TABLE states;
SELECT FROM set_available('g2', false);
TABLE states;
DELETE FROM limits;
DELETE FROM pools;
TABLE listed;
SELECT regexp_count(page, '>&lt;a&gt; \(d\)</i>'), regexp_count(page, '>&#9888; b \(d\)</i>'), page ~ '<a>' FROM report() AS page;
SELECT FROM set_available('g2', true);
CALL pg_temp.forget();

-- What a limit never allows is impossible, also past plan_depth, until the limit is raised.
INSERT INTO limits (name, scope, at_once, max_duration) VALUES ('each', 'each', '{"gpus": 8}', '2 days');
SELECT FROM add_job('d', 'long', 3, '{"per_node": "gpus=1", "duration": "3 days"}');
SELECT FROM add_job('d', 'endless', 3, '{"per_node": "gpus=1"}');
SELECT FROM add_job('d', 'wide', 3, '{"nodes": 3, "per_node": "gpus=4", "duration": "1 day"}');
SELECT FROM add_job('d', 'child', parents => '{wide}');
SELECT FROM add_job('d', 'fallback', 2, '{"nodes": 3, "per_node": "gpus=4", "duration": "1 day", "otherwise": [{"nodes": 2}]}');
SELECT FROM add_job('d', 'next', 1, '{"per_node": "gpus=4", "duration": "1 day"}');
SELECT job, outcome FROM schedule(plan_depth => 0) ORDER BY job;
TABLE cycle;
TABLE states;
DELETE FROM limits;
TABLE cycle;
CALL pg_temp.forget();

-- Behind a booking without end, such a job keeps no lower job off the nodes that it could never take.
SELECT FROM reserve('{"hosts": "g1", "duration": "infinity"}', owner => 'tom');
INSERT INTO limits (name, account, at_once) VALUES ('eva', 'eva', '{"gpus": 8}');
SELECT FROM add_job('d', 'wide', 1, '{"nodes": 3, "per_node": "gpus=4", "duration": "1 day"}');
SELECT FROM add_job('d', 'endless', 0, '{"per_node": "gpus=4"}');
TABLE cycle;

-- A job waits if it would be allowed once others end, or a limit does, or its start or end is nearer.
SELECT FROM add_job('d', 'two', 0, '{"nodes": 2, "per_node": "gpus=4", "duration": "1 day"}');
SELECT outcome FROM schedule() WHERE job = 'two';
CALL pg_temp.forget();
INSERT INTO limits (name, max_duration, max_ahead) VALUES ('near', '2 days', '7 days');
INSERT INTO limits (name, at_once, during) VALUES ('for now', '{"gpus": 4}', tstzrange(NULL, now() + '30 days'));
SELECT FROM add_job('d', 'later', 0, jsonb_build_object('not_before', now() + '10 days', 'duration', '1 day'));
SELECT FROM add_job('d', 'until', 0, jsonb_build_object('end', now() + '3 days'));
SELECT FROM add_job('d', 'two', 0, '{"nodes": 2, "duration": "1 day"}');
TABLE cycle;
CALL pg_temp.forget();

-- A budget makes impossible only what none of its periods could pay for.
INSERT INTO limits (name, hours, period) VALUES ('daily', '{"gpus": 24}', 'day'), ('grant', '{"gpus": 100}', NULL);
SELECT FROM add_job('d', 'steep', 2, '{"per_node": "gpus=4", "duration": "13 hours"}');
SELECT FROM add_job('d', 'dear', 2, '{"per_node": "gpus=0.5", "duration": "201 hours"}');
SELECT FROM add_job('d', 'straddles', 1, '{"per_node": "gpus=4", "duration": "10 hours"}');
SELECT FROM add_job('d', 'unpaid', 0, '{"per_node": "gpus=0.5", "duration": "150 hours"}');
SELECT job, CASE WHEN outcome IN ('started', 'planned') THEN 'booked' ELSE outcome END FROM schedule() ORDER BY job;
CALL pg_temp.forget();

INSERT INTO limits (name, at_once) VALUES ('misspelt', '{"node": 2}');

-- A name that is taken. A site's own unique index keeps its own words.
CREATE ROLE regress_eva;
SELECT FROM grant_access('regress_eva', 'booker');
SET ROLE regress_eva;
SELECT add_dag('d');
\echo :LAST_ERROR_SQLSTATE
SELECT import_dag('d', 'JOB a a.sub NOOP');
SELECT add_dag('mine'), add_job('mine', 'a'), add_job('mine', 'b', subdag => 'a', category => 'c');
SELECT add_job('mine', 'a');
\echo :LAST_ERROR_SQLSTATE
SELECT add_job('mine', 'b', subdag => 'a');
RESET ROLE;
CREATE UNIQUE INDEX one_in_each_category ON jobs (category);
SELECT add_job('mine', 'c', category => 'c');

-- A level that is too low.
SET ROLE regress_eva;
SELECT set_available('g1', false);
SELECT maintenance('g1', '(,)');
SELECT schedule();
RESET ROLE;
SELECT FROM grant_access('regress_eva', 'none');
SET ROLE regress_eva;
SELECT add_dag('other');
SELECT add_job('mine', 'd');
SELECT pick('{"nodes": 1}');
RESET ROLE;

SET client_min_messages = warning;
DISCARD TEMP;
DROP EXTENSION nodegroup CASCADE;
DROP ROLE regress_eva;
