-- Consumers, and the events that come by the clock.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\set VERBOSITY terse
SELECT count(register_node('n' || i, jsonb_build_object('tenant', CASE WHEN i < 4 THEN 'regress_launcher' END), 'cpus=4'))
FROM generate_series(1, 6) i;
CREATE FUNCTION public.poll(consumer text DEFAULT 'c', max_events integer DEFAULT NULL) RETURNS SETOF text LANGUAGE sql
RETURN (SELECT string_agg(concat_ws(' ', action, reservation, nodes), ', ') FROM poll_events(consumer, max_events));
CREATE FUNCTION public.book(hosts text, duration text DEFAULT '1 hour', more jsonb DEFAULT '{}') RETURNS bigint LANGUAGE sql
RETURN (SELECT min(reservation) FROM reserve(jsonb_build_object('hosts', hosts, 'nodes', 'listed', 'duration', duration) || more));

SELECT poll(NULL);
SELECT poll('');
SELECT poll('c', -1);
SELECT next_event();

-- A new consumer begins with what is running.
SELECT book('n[1-2]', more => '{"labels": {"image": "a"}}'), book('n3', '1 ms'), book('n4', more => '{"start": "2100-01-01"}');
SELECT pg_sleep(0.002);
SELECT p.id, at = lower(r.during) AS at_start, p.during = r.during AS same_window, actor, action, p.owner = current_user AS mine,
       nodes, labels, detail
FROM poll_events('c') p JOIN reservations r ON r.id = reservation;
SELECT poll();
SELECT next_event() = upper(during) FROM reservations WHERE id = 1;

-- An empty poll writes nothing.
BEGIN;
SELECT poll(), pg_current_xact_id_if_assigned();
COMMIT;

-- A release brings an end, before the start that follows at the same instant. A rollback brings them again.
SELECT release(1), book('n[2-4]', more => '{"nodes": 2}');
BEGIN;
SELECT poll();
ROLLBACK;
SELECT poll('c', 0);
SELECT poll('c', 3);
SELECT poll('c', 3);
SELECT poll('c', 3);

-- Events of the consumer's own transaction come once, whether they are written before or after a poll.
BEGIN;
SELECT set_available('n6', false);
SELECT poll();
SELECT set_available('n6', true);
SELECT poll();
SELECT poll();
SAVEPOINT before;
SELECT set_available('n1', false);
SELECT poll();
ROLLBACK TO before;
SELECT set_available('n3', false);
COMMIT;
SELECT poll();

-- A repair ends one node and starts another. The node that stays has neither, nor has an extension.
SELECT count(*) FROM repair(4);
SELECT extend(4, now() + '2 hours');
SELECT poll();
SELECT set_available('n3', true);

-- What has come and gone between two polls is told in order, each occurrence of a series too.
SELECT book('n5', '1 ms');
SELECT pg_sleep(0.002);
SELECT book('n5', '2 ms', jsonb_build_object('every', '5 ms', 'until', statement_timestamp() + '12 ms'));
SELECT pg_sleep(0.02);
SELECT poll();
UPDATE reservations SET reason = 'a note on the past' WHERE id IN (2, 5, 6);
SELECT poll();

-- The clock alone brings an end.
SELECT book('n5', '200 ms');
SELECT poll('c', 2);
SELECT pg_sleep_until(upper(during) + '2 ms') FROM reservations WHERE id = 7;
SELECT poll();

-- Allocations that touch are one hold. A deleted reservation still gets its end, with its labels.
SELECT book('n5', more => '{"labels": {"image": "b"}}');
SELECT poll();
WITH cut AS (UPDATE allocations SET during = tstzrange(lower(during), now()) WHERE reservation = 8 RETURNING upper(during))
INSERT INTO allocations (reservation, node, during, exclusive)
SELECT 8, 'n5', tstzrange(upper, upper + '1 minute'), true FROM cut;
INSERT INTO allocations (reservation, node, during, exclusive)
SELECT 8, 'n5', tstzrange(max(upper(during)), max(upper(during)) + '1 minute'), true FROM allocations WHERE reservation = 8;
SELECT poll();
SELECT next_event() = max(upper(during)) FROM allocations WHERE reservation = 8;
DELETE FROM reservations WHERE id = 8;
SELECT action, reservation, nodes, labels, detail ->> 'kind' AS kind FROM poll_events('c');

-- An end comes first even where plain SQL has dated the next start back.
SELECT book('n5');
SELECT poll();
BEGIN;
DELETE FROM allocations WHERE reservation = 9;
INSERT INTO reservations (during) VALUES (tstzrange(now(), NULL));
INSERT INTO allocations (reservation, node, during) VALUES (10, 'n5', tstzrange(now(), NULL));
COMMIT;
SELECT action, reservation FROM poll_events('c') WHERE id IS NULL;

-- Pruning takes unread events away, but no start and no end. Maintenance has both.
SELECT release(10), maintenance('n6', tstzrange(now(), NULL));
DELETE FROM events;
SELECT action, reservation, nodes, detail FROM poll_events('c');
TRUNCATE reservations RESTART IDENTITY;
SELECT poll();
SELECT next_event();

-- A launcher runs jobs and reports load, and can do nothing else. A plan does not start by the clock.
CREATE ROLE regress_launcher;
CREATE ROLE regress_portal;
SELECT grant_access('regress_launcher', 'launcher'), grant_access('regress_portal', 'portal');
SELECT add_dag('d'), add_job('d', 'a', 1, '{"hosts": "n1", "duration": "50 ms"}'),
       add_job('d', 'b', 0, '{"hosts": "n1", "duration": "1 hour"}');
SET ROLE regress_portal;
SELECT poll();
SELECT count(*) FROM schedule();
SELECT finish_job('d', 'a');
SET ROLE regress_launcher;
SELECT job, outcome FROM schedule();
SELECT pg_sleep(0.06);
SELECT actor, action, owner, nodes FROM poll_events('c');
SELECT next_event();
SELECT finish_job('d', 'a');
SELECT job, outcome FROM schedule();
SELECT finish_job('d', 'b');
SELECT actor, action, owner, nodes FROM poll_events('c');
SELECT report_load('n1', '{"load_avg": 1}'), (SELECT count(*) FROM report_loads('{"n1": {"load_avg": 2}, "n2": {}}'));
SELECT book('n2');
SELECT release(1);
UPDATE jobs SET state = 'waiting';
DELETE FROM events;
DELETE FROM event_consumers;
RESET ROLE;

-- An event shows only with its reservation and all its nodes. A hidden one takes no room in a batch.
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON nodes USING (properties ->> 'tenant' = current_user);
SELECT poll('other');
DELETE FROM events;
SELECT book('n4'), book('n[3,5]'), book('n1'), set_available('n6', false, 'secret');
SELECT min(reservation) AS moved FROM reserve('{"nodes": 1, "duration": "1 hour", "start": "2100-01-01"}') \gset
UPDATE allocations SET node = 'n4' WHERE reservation = :moved;
UPDATE allocations SET node = 'n2' WHERE reservation = :moved;
UPDATE reservations SET request = '{"hosts": "n4"}' WHERE id = :moved;
UPDATE reservations SET request = '{}' WHERE id = :moved;
SELECT set_available('n2', false);
SET ROLE regress_launcher;
SELECT action, reservation, nodes FROM events ORDER BY id;
SELECT poll('c', 1);
SELECT poll();
SELECT poll('other');
SELECT count(*) FROM schedule();
RESET ROLE;
ALTER TABLE nodes DISABLE ROW LEVEL SECURITY;

-- A site's policy on reservations or on allocations binds events too.
ALTER TABLE reservations ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON reservations USING (id % 2 = 1);
SET ROLE regress_launcher;
SELECT DISTINCT reservation FROM events ORDER BY 1;
SELECT poll('odd');
RESET ROLE;
ALTER TABLE reservations DISABLE ROW LEVEL SECURITY;
ALTER TABLE allocations ENABLE ROW LEVEL SECURITY;
CREATE POLICY first ON allocations USING (node = 'n1');
SET ROLE regress_launcher;
SELECT action, nodes FROM events WHERE reservation IS NOT NULL ORDER BY id;
RESET ROLE;
ALTER TABLE allocations DISABLE ROW LEVEL SECURITY;
SELECT relrowsecurity FROM pg_class WHERE oid = 'events'::regclass;

-- Only the nodes that come or go start or end, although a transfer cuts every allocation in two.
SELECT count(release(id)), set_available('n[1-6]', true) FROM reservations;
SELECT book('n[1-4]', more => '{"nodes": 2}') AS id \gset
SELECT count(*) > 0 FROM poll_events('changes');
SELECT transfer(:id, 'bob');
SELECT count(*) FROM amend(:id, '{"nodes": 3}');
SELECT release_nodes(:id, 'n1');
SELECT count(*) FROM replace_nodes(:id, 'n2');
SELECT action, nodes FROM poll_events('changes');

-- A booking that grows onto a hidden node is hidden from then on, but its node in use has no end until it is given back.
SELECT release(:id);
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
SELECT book('n1') AS id \gset
SET ROLE regress_launcher;
SELECT action, nodes FROM poll_events('grown');
RESET ROLE;
SELECT count(*) FROM amend(:id, '{"hosts": "n[1-2,4]"}');
SET ROLE regress_launcher;
SELECT action, nodes FROM poll_events('grown');
SELECT next_event() = max(upper(during)) FROM allocations WHERE reservation = :id;
RESET ROLE;
SELECT release(:id);
SET ROLE regress_launcher;
SELECT action, owner, nodes FROM poll_events('grown');
RESET ROLE;
ALTER TABLE nodes DISABLE ROW LEVEL SECURITY;
SELECT count(*) FROM reserve('{"hosts": "n[2-3]", "duration": "1 hour"}');

-- A deleted consumer begins anew.
DELETE FROM event_consumers WHERE name = 'c';
SELECT poll();

DROP FUNCTION poll, book;
DROP EXTENSION nodegroup;
DROP ROLE regress_launcher, regress_portal;
