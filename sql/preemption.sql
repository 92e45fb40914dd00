CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
\pset format unaligned
\pset tuples_only on

-- A query's value, or its error's code and the first words of its message. It changes nothing.
CREATE FUNCTION public.outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE query INTO result;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
    WHEN SQLSTATE 'UNDO0' THEN RETURN result;
    WHEN OTHERS THEN RETURN SQLSTATE || ' ' || split_part(SQLERRM, ':', 1);
END $$;
CREATE FUNCTION public.book(name text, request jsonb, owner text DEFAULT 'ann') RETURNS text LANGUAGE sql
AS $$ SELECT hostlist_agg(node) FROM reserve('{"duration": "10 hours"}' || request, name, owner) $$;
CREATE FUNCTION public.tried(request jsonb, owner text DEFAULT 'ann') RETURNS text
RETURN outcome(format('SELECT book(NULL, %L, %L)', request, owner));
CREATE FUNCTION public.id(name text) RETURNS bigint LANGUAGE sql AS 'SELECT id FROM reservations WHERE name = $1';
CREATE FUNCTION public.losers(request jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(r.name, ' ' ORDER BY r.name)
    FROM victims('{"duration": "1 hour", "preempt": true}' || request) v JOIN reservations r ON r.id = v.reservation $$;
CREATE FUNCTION public.holders() RETURNS text LANGUAGE sql
AS $$ SELECT string_agg(name || ':' || hosts, ' ' ORDER BY name) FROM reservation_status $$;
CREATE FUNCTION public.cycle() RETURNS text LANGUAGE sql
AS $$ SELECT string_agg(concat_ws(' ', job, outcome, nodes), ', ') FROM schedule() $$;
CREATE PROCEDURE public.fleet(size int) LANGUAGE sql AS $$
    TRUNCATE dags, jobs, dependencies, reservations, allocations, events, limits, pools RESTART IDENTITY;
    DELETE FROM nodes;
    INSERT INTO nodes (name, properties, capacity)
    SELECT 'n' || i, jsonb_build_object('rack', 'r' || (i + 3) / 4), 'cpus=4,gpus=2' FROM generate_series(1, size) i $$;

-- The keys
CALL fleet(4);
SELECT tried(request) FROM unnest(ARRAY[
    '{"preempt": true, "preemptible": true}', '{"preempt": true, "preemptible": false}', '{"preempt": "soon"}',
    '{"preemptible": 5}', '{"preemptible": "5"}', '{"preemptible": "-1 hour"}', '{"preemptible": "infinity"}',
    '{"preemptible": "366 days"}', '{"preemptible": "365 days"}', '{"parts": [{"preempt": true}]}',
    '{"preemptible": true, "otherwise": [{"preempt": true}]}']::jsonb[]) request;
SELECT request(preemptible => true), request(preemptible => interval '1 hour'), request(preempt => true);

-- Only what is preemptible goes, and only if the request does not fit otherwise.
SELECT book('firm', '{}'), book('old', '{"preemptible": true}'), book('young', '{"preemptible": true}');
SELECT name, preemptible FROM reservations ORDER BY id;
SELECT nodes, losers(jsonb_build_object('nodes', nodes)) FROM generate_series(1, 4) nodes;
SELECT tried('{"nodes": 2}'), tried('{"nodes": 4, "preempt": true}'), tried('{"nodes": 5, "preempt": true}');
SELECT losers('{"nodes": 2, "otherwise": [{"nodes": 1}]}') IS NULL,
       losers('{"nodes": 2, "preempt": false, "otherwise": [{"preempt": true}]}');
SELECT reservation, owner, nodes, ends = statement_timestamp() FROM victims('{"nodes": 3, "duration": "1 hour", "preempt": true}');
SELECT hostlist_agg(node) FROM pick('{"nodes": 2, "duration": "1 hour", "preempt": true}');
SELECT group_key, nodes FROM groups('{"nodes": 2, "same": ["rack"], "duration": "1 hour", "preempt": true}');
SELECT openings('{"nodes": 3, "duration": "1 hour", "preempt": true}', NULL) @> statement_timestamp(),
       openings('{"nodes": 4, "duration": "1 hour", "preempt": true}', NULL) @> statement_timestamp();
SELECT step, detail FROM explain('{"nodes": 2, "duration": "1 hour", "preempt": true}') WHERE step IN ('verdict', 'placement', 'victim');
SELECT step, data -> 'reservation' FROM explain('{"nodes": 4, "duration": "1 hour", "preempt": true}') WHERE data ? 'reservation';
SELECT count(*) FROM try_reserve('{"nodes": 4, "duration": "1 hour", "preempt": true}');
SELECT holders();

-- The victim keeps its past, and its start gets an end before the next one.
SELECT count(*) FROM poll_events('watcher');
SELECT book('urgent', '{"nodes": 2, "preempt": true}', 'bob');
SELECT holders();
SELECT v.preempted_at = upper(v.during), upper(v.during) = lower(u.during) FROM reservations v, reservations u
WHERE (v.name, u.name) = ('young', 'urgent');
SELECT action, reservation, owner, nodes FROM poll_events('watcher');
DELETE FROM event_consumers;

-- The fewest nodes come before the latest start. A victim ends whole.
CALL fleet(10);
SELECT book('four', '{"nodes": 4, "preemptible": true}');
SELECT book('three', '{"nodes": 3, "preemptible": true}');
SELECT book('third', '{"nodes": 3, "preemptible": true}');
SELECT nodes, losers(jsonb_build_object('nodes', nodes)) FROM unnest('{1,4,5,7,8}'::int[]) nodes;
SELECT book('one', '{"preempt": true}');
SELECT holders();

-- Among many, it goes to the rack that lacks the least.
CALL fleet(400);
SELECT count(book('v' || i, jsonb_build_object('hosts', 'n' || i, 'preemptible', true))) FROM generate_series(1, 400) i WHERE i NOT IN (41, 42, 43);
SELECT losers('{"nodes": 4, "same": ["rack"]}'), losers('{"nodes": 5}'), losers('{"hosts": "n[7-8]"}');

-- A grace is a notice, however long the victim has run. An earliest start waits for it.
CALL fleet(1);
SELECT book('guest', '{"preemptible": "2 hours"}');
UPDATE allocations SET during = tstzrange(lower(during) - '1 day'::interval, upper(during));
UPDATE reservations SET during = tstzrange(lower(during) - '1 day'::interval, upper(during));
SELECT wait, tried(jsonb_build_object('start', now() + wait, 'preempt', true)) FROM unnest('{0,01:59,02:00}'::interval[]) wait;
SELECT lower(during) - now() FROM pick('{"start": "earliest", "duration": "1 hour", "preempt": true}');
-- It waits for the wiping of the nodes too.
CALL fleet(1);
UPDATE nodes SET turnaround = '30 minutes';
SELECT book('guest', '{"preemptible": "2 hours"}');
SELECT tried(jsonb_build_object('start', now() + '02:29', 'preempt', true));
SELECT ends - now() FROM victims(request(start => (now() + '5 hours')::text, duration => '1 hour', preempt => true));
SELECT book('host', '{"start": "earliest", "preempt": true}');
SELECT name, preemptible, date_trunc('minute', starts - now() + '30 seconds'), preempted_at = ends FROM reservation_status;
-- The end that a victim was given is final, but it may still change in other ways.
SELECT release(id('host'));
SELECT outcome(format(change, id('guest'))) FROM unnest(ARRAY[
    $$SELECT extend(%s, now() + '3 hours')$$, $$SELECT count(*) FROM amend(%s, '{"duration": "3 hours"}')$$,
    $$SELECT count(*) FROM amend(%s, '{"duration": "1 hour"}')$$, $$SELECT count(*) FROM amend(%s, '{"per_node": "cpus=1"}')$$]) change;
-- One that was given a late end can be given a sooner one, with a whole grace again.
CALL fleet(1);
SELECT book('guest', '{"preemptible": "2 hours"}'), book('late', jsonb_build_object('start', now() + '6 hours', 'preempt', true));
SELECT ends - now() FROM victims('{"start": "earliest", "duration": "1 hour", "preempt": true}');
-- One that begins within its grace runs until that is over. One that begins later is cancelled.
CALL fleet(2);
SELECT book(hours::text, jsonb_build_object('hosts', 'n' || hours, 'start', now() + hours * '1 hour'::interval, 'preemptible', '90 minutes'))
FROM generate_series(1, 2) hours;
SELECT book('host', '{"nodes": 2, "start": "earliest", "preempt": true}');
SELECT name, date_trunc('minute', upper(during) - lower(during)) FROM reservations ORDER BY id;

-- One that has not begun is cancelled, and a series loses all later occurrences.
CALL fleet(2);
SELECT book('later', '{"start": "2100-01-02 01:00", "preemptible": true}');
SELECT book('daily', '{"hosts": "n2", "start": "2100-01-01", "every": "1 day", "until": "2100-01-05", "preemptible": true}');
SELECT book('host', '{"nodes": 2, "start": "2100-01-02 00:30", "preempt": true}');
SELECT name, during FROM reservations ORDER BY id;

-- Shares, devices, held groups and pools
CALL fleet(1);
SELECT set_devices('gpus');
SELECT book('a', '{"per_node": "gpus=0.5", "preemptible": true}');
SELECT book('b', '{"per_node": "gpus=0.25", "preemptible": true}');
SELECT book('c', '{"per_node": "gpus=0.5,cpus=4", "preemptible": true}');
SELECT share, losers(jsonb_build_object('per_node', share)) FROM unnest('{gpus=0.5,gpus=0.75,gpus=1,gpus=2,cpus=1}'::text[]) share;
SELECT devices FROM reserve('{"per_node": "gpus=1", "duration": "1 hour", "preempt": true}');
CALL fleet(8);
INSERT INTO pools VALUES ('licences', 'matlab=1');
SELECT book('rack', '{"hosts": "n1", "exclusive": ["rack"], "preemptible": true}'), book('licence', '{"hosts": "n5", "pooled": "matlab=1", "preemptible": true}');
SELECT losers('{"hosts": "n2"}'), losers('{"hosts": "n6", "pooled": "matlab=1"}'), losers('{"hosts": "n6", "exclusive": ["rack"]}');
SELECT book('both', '{"hosts": "n2", "pooled": "matlab=1", "preempt": true}');
SELECT holders();

-- amend displaces in order to grow or to last longer, and can make a reservation preemptible.
CALL fleet(3);
SELECT book('mine', '{"hosts": "n[1-2]"}'), book('beside', '{"hosts": "n2", "preemptible": true}');
SELECT book('behind', jsonb_build_object('hosts', 'n1', 'start', now() + '11 hours', 'preemptible', true));
SELECT outcome($$SELECT count(*) FROM amend(id('mine'), '{"nodes": 2}')$$);
SELECT hostlist_agg(node) FROM amend(id('mine'), '{"nodes": 2, "preempt": true}');
SELECT holders();
SELECT hostlist_agg(node) FROM amend(id('mine'), '{"duration": "12 hours"}');
SELECT holders();
SELECT outcome($$SELECT count(*) FROM amend(id('mine'), '{"preemptible": true}')$$);
SELECT count(*) FROM amend(id('mine'), '{"preemptible": true, "preempt": null}');
SELECT losers('{"nodes": 2}');
SELECT action, reservation FROM events WHERE action <> 'reserve' ORDER BY id;

-- A soft limit lends idle nodes, and their owner takes them back.
CALL fleet(8);
INSERT INTO limits (name, account, scope, match, at_once, soft) VALUES ('ml', 'ml', 'others', '{"rack": "r1"}', '{"nodes": 0}', true);
INSERT INTO limits (name, account, at_once, soft) VALUES ('two', 'ann', '{"nodes": 2}', true), ('six', 'ann', '{"nodes": 6}', false);
SELECT tried('{"hosts": "n1"}'), tried('{"nodes": 3}'), tried('{"nodes": 7, "preemptible": true}');
SELECT tried('{"nodes": 3, "otherwise": [{"preemptible": true}]}');
SELECT book('borrowed', '{"match": {"rack": "r1"}, "preemptible": true}'), book('more', '{"nodes": 3, "hosts": "n[5-7]", "preemptible": true}');
SELECT outcome(format($$SELECT count(*) FROM amend(%s, '{"preemptible": false}')$$, id(name))),
       outcome(format('UPDATE reservations SET preemptible = NULL WHERE id = %s RETURNING id', id(name)))
FROM unnest('{borrowed,more}'::text[]) name;
SELECT hostlist_agg(node) FROM replace_nodes(id('borrowed'), 'n1');
SELECT tried('{"match": {"rack": "r1"}, "preempt": true}', 'bob');
SELECT book('back', '{"nodes": 4, "match": {"rack": "r1"}, "preempt": true}', 'ml');
SELECT holders();
-- A victim also gives back what a hard limit counts.
UPDATE limits SET at_once = '{"nodes": 3}' WHERE name = 'six';
SELECT tried('{"hosts": "n8"}'), book('swap', '{"hosts": "n8", "preempt": true}');
SELECT holders(), (SELECT count(*) FROM conflicts);

-- A plain booker displaces other owners, but only what it sees whole.
CALL fleet(4);
CREATE ROLE regress_booker;
CREATE ROLE regress_viewer;
SELECT grant_access('regress_booker', 'booker'), grant_access('regress_viewer', 'viewer');
SELECT book('half', '{"nodes": 2, "hosts": "n[1,4]", "preemptible": true}'),
       book('secret', '{"hosts": "n2", "preemptible": true}', 'eve'), book('open', '{"hosts": "n3", "preemptible": true}');
SET ROLE regress_booker;
SELECT tried('{"nodes": 4, "preempt": true}', current_user), outcome($$SELECT release(id('open'))$$);
RESET ROLE;
ALTER TABLE reservations ENABLE ROW LEVEL SECURITY;
CREATE POLICY not_eve ON reservations USING (owner <> 'eve');
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY not_n4 ON nodes USING (name <> 'n4');
SET ROLE regress_viewer;
SELECT losers('{}'), (SELECT count(*) FROM victims('{"nodes": 2, "preempt": true}')), tried('{"preempt": true}', current_user);
SET ROLE regress_booker;
SELECT tried('{"nodes": 2, "preempt": true}', current_user);
SELECT count(*) FROM explain('{"nodes": 2, "preempt": true}') e WHERE e::text ~ 'secret|eve\M|half|n4';
SELECT book('taken', '{"preempt": true}', current_user);
RESET ROLE;
SELECT holders();
SELECT actor, reservation, owner FROM events WHERE action = 'preempt';
DROP POLICY not_n4 ON nodes;
ALTER TABLE nodes DISABLE ROW LEVEL SECURITY;
DROP POLICY not_eve ON reservations;
ALTER TABLE reservations DISABLE ROW LEVEL SECURITY;

-- The cycle displaces although higher jobs would take the nodes, and then comes to rest.
CALL fleet(2);
INSERT INTO dags (name) VALUES ('d');
INSERT INTO jobs (dag, name, priority, request) SELECT 'd', 'p' || i, 9, '{"duration": "1 hour", "preemptible": true}' FROM generate_series(1, 3) i;
SELECT cycle();
INSERT INTO jobs (dag, name, request) VALUES ('d', 'urgent', '{"duration": "2 hours", "preempt": true}');
SELECT cycle();
SELECT name, state, attempt, reason FROM jobs ORDER BY id;
SELECT cycle();
SELECT cycle();
SELECT action, labels ->> 'job' FROM events ORDER BY id;

-- A booker's call displaces a running job and the plans behind it. The next cycle reports the job, which has not failed.
SET ROLE regress_booker;
SELECT book('taken', '{"preempt": true}', current_user);
RESET ROLE;
SELECT finish_job('d', 'p1', false);
SELECT name, state, reason FROM jobs ORDER BY id;
SELECT job, outcome FROM schedule();
SELECT count(*) FROM events WHERE action = 'preempt';

-- The nodes that are being wiped for a job stay its own.
CALL fleet(1);
UPDATE nodes SET turnaround = '10 minutes';
INSERT INTO dags (name) VALUES ('d');
INSERT INTO jobs (dag, name, priority, request) VALUES ('d', 'guest', 9, '{"preemptible": true}');
SELECT cycle();
INSERT INTO jobs (dag, name, request) VALUES ('d', 'host', '{"duration": "2 hours", "preempt": true}');
SELECT cycle();
SELECT cycle();
SELECT job, starts - now() BETWEEN '5 minutes' AND '10 minutes' FROM job_status ORDER BY starts;

-- A job runs on until its grace is over. Later cycles neither put off the job that waits for it, nor
-- give its nodes to a higher one, whatever plan_depth is. Plain SQL then lets the hour pass.
CALL fleet(2);
INSERT INTO dags (name) VALUES ('d');
INSERT INTO jobs (dag, name, request) SELECT 'd', 'guest' || i, '{"duration": "9 hours", "preemptible": "1 hour"}' FROM generate_series(1, 2) i;
SELECT cycle();
INSERT INTO jobs (dag, name, priority, request)
VALUES ('d', 'host', 0, '{"duration": "2 hours", "preempt": true}'), ('d', 'high', 9, '{"duration": "2 hours"}');
SELECT job, outcome, lower(during) - now() FROM schedule(plan_depth => 0);
SELECT starts AS promised FROM job_status WHERE job = 'host' \gset
SELECT cycle();
SELECT job, outcome FROM schedule(plan_depth => 0);
SELECT job, state, reason, :'promised' IN (starts, ends) FROM job_status ORDER BY job;
SELECT outcome($$SELECT extend(2, now() + '3 hours')$$);
UPDATE allocations SET during = tstzrange(lower(during) - '1 hour'::interval, upper(during) - '1 hour'::interval);
UPDATE reservations SET during = tstzrange(lower(during) - '1 hour'::interval, upper(during) - '1 hour'::interval);
SELECT job, state FROM job_status ORDER BY job;
SELECT cycle();
SELECT count(*) FROM events WHERE action = 'preempt';

-- In a late cycle, each job takes the node that was cleared for it.
CALL fleet(2);
SELECT book('one', '{"preemptible": "1 hour"}'), book('two', '{"preemptible": "1 hour"}');
INSERT INTO dags (name) VALUES ('d');
INSERT INTO jobs (dag, name, request)
VALUES ('d', 'any', '{"duration": "2 hours", "preempt": true}'), ('d', 'choosy', '{"hosts": "n1", "duration": "2 hours", "preempt": true}');
SELECT cycle();
UPDATE allocations SET during = tstzrange(lower(during) - '61 minutes'::interval, upper(during) - '61 minutes'::interval);
UPDATE reservations SET during = tstzrange(lower(during) - '61 minutes'::interval, upper(during) - '61 minutes'::interval);
SELECT cycle();

-- A job that must wait for others anyway displaces nobody yet, and keeps lower jobs out of its way.
CALL fleet(3);
SELECT book('firm', '{"hosts": "n1", "duration": "1 hour"}'), book('guest', '{"hosts": "n2", "preemptible": true}');
INSERT INTO dags (name) VALUES ('d');
INSERT INTO jobs (dag, name, request) VALUES ('d', 'host', '{"nodes": 3, "duration": "2 hours", "preempt": true}'), ('d', 'low', '{"duration": "2 hours"}');
SELECT job, outcome FROM schedule();
SELECT count(preempted_at) FROM reservations;
SELECT release(id('firm'));
SELECT job, outcome FROM schedule();
SELECT name FROM reservations WHERE preempted_at IS NOT NULL;

-- A job that has overrun can be displaced too, and has no grace.
CALL fleet(1);
INSERT INTO dags (name) VALUES ('d');
INSERT INTO jobs (dag, name, request) VALUES ('d', 'late', '{"duration": "1 microsecond", "preemptible": "1 hour"}');
SELECT cycle();
SELECT state FROM job_status;
SELECT tried('{}'), book('host', '{"preempt": true}');
SELECT job, outcome FROM schedule();
SELECT action FROM events WHERE reservation = 1 ORDER BY id;

-- When a site's constraint refuses the job, its victims stay. The cycle then books job by job.
CALL fleet(2);
SELECT book('one', '{"preemptible": true}'), book('two', '{"preemptible": true}');
ALTER TABLE reservations ADD CONSTRAINT not_bad CHECK (request #>> '{labels,job}' <> 'bad');
INSERT INTO dags (name) VALUES ('d');
INSERT INTO jobs (dag, name, request) VALUES ('d', 'bad', '{"nodes": 2, "preempt": true}'), ('d', 'good', '{"preempt": true}');
SELECT cycle();
SELECT reservation FROM events WHERE action = 'preempt';
ALTER TABLE reservations DROP CONSTRAINT not_bad;

DROP PROCEDURE fleet;
DROP FUNCTION tried, outcome, book, id, losers, holders, cycle;
DROP EXTENSION nodegroup;
DROP ROLE regress_booker, regress_viewer;
