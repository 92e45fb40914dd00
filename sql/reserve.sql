CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\set VERBOSITY terse

INSERT INTO nodes (name, properties, capacity)
VALUES ('a1', '{"rack": "A"}', 'cpus=8'), ('a2', '{"rack": "A"}', 'cpus=8'),
       ('a3', '{"rack": "A"}', 'cpus=8'), ('b1', '{"rack": "B"}', 'cpus=8'), ('bare', '{}', '');
CREATE VIEW public.held AS
SELECT reservation, node, share, during, exclusive FROM allocations ORDER BY 1, 4, 2;
\set ten '\'{"start": "2100-01-01 10:00Z", "duration": "4 hours"}\'::jsonb'

-- Whole nodes, and no second booking of them, not even within one statement.
SELECT * FROM reserve(:ten || '{"nodes": 2, "same": ["rack"]}', 'first', 'ann');
SELECT node FROM reserve(:ten || '{"nodes": 2, "same": ["rack"]}');
\echo :LAST_ERROR_SQLSTATE
SELECT node FROM reserve(:ten || '{"nodes": 4, "same": ["rack"]}');
\echo :LAST_ERROR_SQLSTATE
SELECT node FROM try_reserve(:ten || '{"nodes": 4, "same": ["rack"]}');
BEGIN;
SELECT i, (SELECT array_agg(node) FROM try_reserve(:ten || request(nodes => 2 + 0 * i)))
FROM generate_series(1, 2) i;
ROLLBACK;

-- Windows are half-open, and the earliest start keeps the grouping rule.
SELECT node FROM pick('{"nodes": 3, "same": ["rack"], "start": "2100-01-01 09:00Z", "duration": "1 hour"}');
SELECT node FROM pick('{"nodes": 3, "same": ["rack"], "start": "2100-01-01 09:00Z", "duration": "61 minutes"}');
SELECT node, during FROM pick('{"nodes": 2, "same": ["rack"], "start": "earliest",
    "not_before": "2100-01-01 09:30Z", "duration": "1 hour"}');
SELECT node FROM pick('{"nodes": 2, "same": ["rack"], "start": "earliest",
    "not_before": "2100-01-01 09:30Z", "deadline": "2100-01-01 14:59Z", "duration": "1 hour"}');

-- A name is unique per owner until its reservation has finished.
SELECT node FROM reserve(:ten, 'first', 'ann');
\echo :LAST_ERROR_SQLSTATE
SELECT node FROM reserve(:ten || '{"nodes": 5}', 'first', 'ann');
\echo :LAST_ERROR_SQLSTATE
SELECT reservation AS other, node FROM reserve(:ten, 'first', 'bob') \gset
SELECT release(:other), release(:other);
SELECT reservation AS other FROM reserve(:ten, 'first', 'bob') \gset
SELECT release(:other);
SELECT name, owner, during FROM reservations ORDER BY id;

-- Releasing a stretch, and moving the end both ways.
SELECT release(1, '[2100-01-01 11:00Z,2100-01-01 12:00Z)');
SELECT extend(1, '2100-01-01 16:00Z');
TABLE held;
SELECT maintenance('a2', '[2100-01-01 17:00Z,2100-01-01 18:00Z)', 'new disk') AS closed \gset
SELECT extend(1, '2100-01-01 17:01Z');
\echo :LAST_ERROR_SQLSTATE
SELECT extend(1, '2100-01-01 10:30Z'), release(:closed);
TABLE held;

-- A booked node stays, and its allocations follow its name.
SELECT unregister_node('a1');
\echo :LAST_ERROR_SQLSTATE
TRUNCATE nodes;
UPDATE nodes SET name = 'a0' WHERE name = 'a1';
TABLE held;
UPDATE nodes SET name = 'a1' WHERE name = 'a0';
TRUNCATE reservations, allocations RESTART IDENTITY;

-- Shares count by their peak within the window.
SELECT node FROM reserve('{"hosts": "a1", "per_node": "cpus=5", "start": "2100-01-01 10:00Z", "duration": "1 hour"}');
SELECT node FROM reserve('{"hosts": "a1", "per_node": "cpus=4", "start": "2100-01-01 11:00Z", "duration": "1 hour"}');
SELECT node, score FROM pick(:ten || '{"hosts": "a1", "per_node": "cpus=3", "rank": "cpus * 10 + used(cpus)"}');
SELECT node FROM pick(:ten || '{"hosts": "a1", "per_node": "cpus=3.001"}');
SELECT node FROM pick(:ten || '{"hosts": "a1", "per_node": "cpus=1", "exclusive": true}');

-- Plain SQL is held to the same rules.
INSERT INTO allocations (reservation, node, share, during)
VALUES (2, 'a1', 'cpus=4', '[2100-01-01 10:59Z,2100-01-01 11:00Z)');
INSERT INTO allocations (reservation, node, share, during)
VALUES (2, 'a1', 'gpus=1', '[2100-01-02,2100-01-03)');
INSERT INTO allocations (reservation, node, share, during)
VALUES (2, 'a1', 'cpus=-4', '[2100-01-02,2100-01-03)');
INSERT INTO allocations (reservation, node, during) VALUES (2, 'nowhere', '[2100-01-02,2100-01-03)');
UPDATE allocations SET share = 'cpus=9' WHERE reservation = 1;
UPDATE allocations SET during = '[2100-01-01 10:00Z,2100-01-01 12:00Z)' WHERE reservation = 1;
UPDATE allocations SET share = 'cpus=8', node = 'a2' WHERE reservation = 1;
TABLE held;

-- Holding a rack binds both earlier and later reservations.
SELECT node FROM reserve(:ten || '{"per_node": "cpus=1", "exclusive": ["rack"]}');
SELECT node FROM reserve('{"hosts": "a3", "exclusive": ["rack"], "start": "2100-01-02", "duration": "1 day"}');
SELECT node FROM pick('{"nodes": 2, "start": "2100-01-02"}');
SELECT node, during FROM pick('{"hosts": "a1", "start": "earliest", "not_before": "2100-01-02", "duration": "infinity"}');
INSERT INTO allocations (reservation, node, during) VALUES (1, 'a1', '[2100-01-02,2100-01-03)');
UPDATE allocations SET exclusive_groups = '{rack}', during = '[2100-01-01 10:00Z,2100-01-01 12:00Z)'
WHERE reservation = 1;
TRUNCATE reservations, allocations RESTART IDENTITY;

-- A series keeps the wall clock across a clock change, and can be lengthened and shortened.
SELECT node, during FROM reserve('{"start": "2100-03-27 09:00", "time_zone": "Europe/Berlin",
    "every": "1 day", "until": "2100-03-29", "duration": "1 hour"}');
SELECT extend(1, '2100-03-31');
SELECT extend(1, '2100-03-30');
TABLE held;
SELECT node, during FROM pick('{"hosts": "a1", "start": "earliest", "not_before": "2100-03-26 07:30",
    "every": "1 day", "until": "2100-03-29", "duration": "1 hour"}');
TRUNCATE reservations, allocations RESTART IDENTITY;

-- A daily series cannot pass a closure of two days, unless it ends first. It can pass a short one.
SELECT maintenance('a1', '[2100-06-01,2100-06-03)') > 0, maintenance('a2', '[2100-06-01,2100-06-01 15:00)') > 0;
SELECT host, until, min(lower(during)), count(*)
FROM (VALUES ('a1', '2100-07-01'), ('a1', '2100-06-01 05:00'), ('a2', '2100-07-01')) v (host, until),
     pick(request(hosts => host, not_before => '2100-01-01', duration => '8 hours', every => '1 day',
                  until => until::timestamptz) || '{"start": "earliest"}')
GROUP BY host, until ORDER BY host, until;

-- An earliest window ends before time does.
SELECT maintenance('b1', '[2100-01-01,294276-12-31)') > 0;
SELECT duration, (SELECT during FROM pick(request(hosts => 'b1', not_before => '2100-01-01', duration => duration) || '{"start": "earliest"}'))
FROM unnest('{1 hour,25 hours}'::interval[]) duration;
TRUNCATE reservations, allocations RESTART IDENTITY;

-- A reservation begins and ends by the clock alone, and its history outlives the node.
SELECT node, share, upper_inf(during) FROM reserve('{"hosts": "bare", "duration": "infinity"}');
SELECT node FROM pick('{"hosts": "bare"}');
SELECT extend(1, statement_timestamp() + '50 ms');
SELECT pg_sleep(0.06);
SELECT node FROM pick('{"hosts": "bare"}');
SELECT extend(1, 'infinity');
SELECT unregister_node('bare');
SELECT reservation, node FROM allocations;

-- release and extend go by the allocations, which plain SQL may have moved.
SELECT reservation AS moved FROM reserve('{"hosts": "b1", "start": "2200-01-01", "duration": "1 day"}') \gset
UPDATE allocations SET during = '[2200-01-01,2200-01-05)' WHERE reservation = :moved;
SELECT release(:moved, '[2200-01-04,)');
SELECT during FROM allocations WHERE reservation = :moved;
UPDATE allocations SET during = '[2200-01-01,2200-01-02)' WHERE reservation = :moved;
SELECT extend(:moved, '2200-01-03');
SELECT during FROM allocations WHERE reservation = :moved;

-- A site's trigger that skips the reservation leaves no allocations without one.
CREATE FUNCTION pg_temp.skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER skip BEFORE INSERT ON reservations FOR EACH ROW EXECUTE FUNCTION pg_temp.skip();
SELECT node FROM reserve(:ten);
SELECT node FROM reserve(:ten, 'skipped');
DROP TRIGGER skip ON reservations;

SELECT * FROM reserve('{}');
SELECT release(99);
SELECT maintenance('a[1-4]', '[2100-01-01,)');
SELECT maintenance('a1', '[2000-01-01,2001-01-01)');

-- Rows that are cut in two keep their own ends.
TRUNCATE reservations RESTART IDENTITY;
INSERT INTO nodes (name) SELECT hostlist('many[1-300]');
SELECT count(*) FROM reserve('{"hosts": "many[1-4]", "nodes": 4, "start": "2100-01-01", "duration": "9 days"}');
UPDATE allocations SET during = '[2100-01-01,)' WHERE node = 'many2';
UPDATE allocations SET during = '[2100-01-02,2100-01-10)' WHERE node = 'many3';
UPDATE allocations SET during = '[2100-01-01,2100-01-03)' WHERE node = 'many4';
SELECT release(1, '[2100-01-02,2100-01-03)');
SELECT node, during FROM allocations ORDER BY 1, 2;

-- That reads each row a few times, even if the statistics promise one row to a reservation.
TRUNCATE reservations;
INSERT INTO reservations (during) SELECT '[2000-01-01,2000-01-02)' FROM generate_series(1, 2000);
INSERT INTO allocations (reservation, node, during) SELECT id, 'many' || id % 300 + 1, during FROM reservations;
ANALYZE allocations;
BEGIN;
SELECT min(reservation) AS large
FROM reserve('{"hosts": "many[1-300]", "nodes": 300, "start": "2100-01-01", "duration": "9 days"}') \gset
SELECT idx_tup_fetch AS before FROM pg_stat_xact_user_tables WHERE relname = 'allocations' \gset
SELECT release(:large, '[2100-01-02,2100-01-03)');
SELECT idx_tup_fetch - :before < 20 * 300 AS few FROM pg_stat_xact_user_tables WHERE relname = 'allocations';
COMMIT;
SELECT * FROM verify_index();

DROP VIEW held;
DROP EXTENSION nodegroup;
