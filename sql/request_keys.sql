-- The keys end, days and labels, "nodes": "listed", and hosts as an array.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\set SHOW_CONTEXT never
INSERT INTO nodes (name, properties, capacity)
SELECT 'n' || i, jsonb_build_object('rack', 'r' || (i + 1) / 2), 'cpus=8' FROM unnest('{1,2,3,4,6}'::int[]) i;

-- end
SELECT keys, (SELECT range_agg(during) FROM pick('{"start": "2140-01-04 10:00"}' || keys)) FROM unnest(ARRAY[
    '{"end": "2140-01-04 12:00"}', '{"end": "infinity"}', '{"end": "2140-01-04 12:00", "time_zone": "Asia/Tokyo"}',
    '{"end": "2140-01-04 12:00", "every": "1 day", "until": "2140-01-06"}',
    '{"nodes": 9, "duration": "1 day", "otherwise": [{"nodes": 1, "end": "2140-01-04 11:00"}]}',
    '{"nodes": 9, "end": "2140-01-04 11:00", "otherwise": [{"nodes": 1, "duration": "1 day"}]}']::jsonb[]) AS keys;
SELECT lower(during) = statement_timestamp() AS from_now, upper(during)
FROM unnest('{null, "\"2001-01-01\""}'::jsonb[]) AS start, pick(jsonb_build_object('start', start, 'end', '2140-01-01'));
SELECT FROM pick('{"end": "2140-01-01", "duration": "1 hour"}');
SELECT FROM pick('{"end": "2140-01-01", "start": "earliest"}');
SELECT FROM pick('{"end": "2140-01-01", "start": "2140-01-01"}');
SELECT FROM pick('{"end": "2001-01-02", "start": "2001-01-01"}');
SELECT FROM pick('{"end": "2140-01-02", "deadline": "2140-01-01"}');
SELECT FROM pick('{"end": "2140-01-03", "start": "2140-01-01", "every": "1 day", "until": "2141-01-01"}');
SELECT FROM pick('{"end": 5}');
SELECT FROM pick('{"parts": [{"end": "2140-01-01"}]}');

-- listed
\set hour '{"start": "2140-01-04 10:00", "end": "2140-01-04 11:00"}'
SELECT keys, (SELECT hostlist_agg(node) FROM pick('{"nodes": "listed"}' || keys)) FROM unnest(ARRAY[
    '{"hosts": "n[1-3],n2"}', '{"hosts": ["n6", "n[1-2]"]}', '{"hosts": "n[1-3]", "same": "rack"}',
    '{"hosts": "n[1-3]", "total": "cpus=4"}', '{"hosts": ["n[4-6]"], "nodes": "all"}',
    '{"nodes": null, "parts": [{"nodes": "listed", "hosts": "n[3-4]"}, {"hosts": "n[3-6]"}]}']::jsonb[]) AS keys;
SELECT FROM pick('{"nodes": "listed", "hosts": "n[4-6]"}');
SELECT FROM pick('{"hosts": ["n1", "n5"]}');
SELECT FROM pick('{"nodes": "listed"}');
SELECT node FROM reserve(:'hour'::jsonb || '{"nodes": "listed", "hosts": "n[1-2]", "labels": {"ticket": 7}}', 'pair', 'ana');
SELECT FROM reserve(:'hour'::jsonb || '{"nodes": "listed", "hosts": "n[2-3]"}');
SELECT set_available('n2', false, 'bad fan');
SELECT FROM reserve('{"nodes": "listed", "hosts": "n[2-3]", "duration": "1 hour"}');
SELECT FROM reserve('{"hosts": "n2", "duration": "1 hour"}');
SELECT node, cause FROM conflicts;
SELECT FROM repair(1);
SELECT set_available('n2', true);

-- days. The fourth of January is a Monday.
CREATE FUNCTION pg_temp.starts(request jsonb) RETURNS text
RETURN (SELECT string_agg(to_char(lower(during), 'Dy DD HH24:MI'), ', ') FROM pick(request));
\set series '{"hosts": "n3", "start": "2140-01-03 23:00", "duration": "2 hours", "every": "1 day", "until": "2140-01-12"}'
SELECT keys, pg_temp.starts(:'series' || keys) FROM unnest(ARRAY[
    '{"days": ["mon", "FRI"]}', '{"days": "Sunday"}', '{"days": "mon", "every": "12 hours"}',
    '{"days": "mon", "start": "2140-01-03 23:00Z", "time_zone": "Europe/Paris"}',
    '{"days": "wed", "start": "earliest", "not_before": "2140-01-03 09:00", "every": "7 days"}',
    '{"days": "mon", "start": "earliest", "not_before": "2140-01-04 09:30", "hosts": "n1"}']::jsonb[]) AS keys;
SELECT FROM pick(:'series'::jsonb || '{"days": "mon", "every": "7 days"}');
SELECT FROM pick(:'series'::jsonb || '{"days": ["mon", "fry"]}');
SELECT FROM pick(:'series'::jsonb || '{"days": []}');
SELECT FROM pick('{"days": "mon"}');
SELECT detail FROM explain(:'series'::jsonb || '{"days": "mon", "hosts": "n1", "start": "2140-01-03 10:00"}') WHERE step = 'earliest';

CREATE TEMP VIEW held AS
SELECT node, string_agg(to_char(lower(during), 'Dy DD'), ', ' ORDER BY during) FROM allocations WHERE reservation = 2 GROUP BY node;
SELECT DISTINCT reservation, choice
FROM reserve(:'series'::jsonb || '{"nodes": 9, "days": "tue", "labels": {"a": 1}, "otherwise": [{"nodes": 1, "hosts": "n[3-4]", "days": ["mon", "fri"], "labels": {"b": [2]}}]}');
SELECT extend(2, '2140-01-19');
TABLE held;
SELECT FROM maintenance('n4', '[2140-01-06, 2140-01-08)');
SELECT set_available('n3', false);
SELECT count(*) FROM repair(2);
SELECT extend(2, '2140-01-14');
TABLE held;

-- An earliest start is the first fixed one that fits and lies on one of the days. Bookings are on whole hours.
TRUNCATE reservations, allocations;
SELECT set_available('n3', true), setseed(0.19);
SELECT count(*) > 50 AS booked FROM (SELECT request(nodes => 1, hosts => 'n' || 1 + floor(random() * 4), duration => (1 + floor(random() ^ 3 * 60)) * interval '1 hour',
    start => timestamptz '2140-03-20' + floor(random() * 24 * 16) * interval '1 hour') FROM generate_series(1, 200)) AS drawn (request), try_reserve(request);
WITH drawn AS MATERIALIZED (
    SELECT request(nodes => 1 + floor(random() * 2)::int, hosts => 'n[1-4]', same => '{rack}', max_per => CASE WHEN random() < 0.3 THEN '{"rack": 2}'::jsonb END,
                   duration => (1 + floor(random() * 5)) * interval '1 hour', every => ('{1 day,1 day,2 days,7 days,10 hours}'::interval[])[1 + floor(random() * 5)],
                   until => '2140-04-04Z', time_zone => ('{UTC,Europe/Paris,Atlantic/Azores}'::text[])[1 + floor(random() * 3)])
           || jsonb_build_object('days', ARRAY(SELECT ('{mon,tue,wed,thu,fri,sat,sun}'::text[])[1 + floor(random() * 7)] FROM generate_series(0, i % 4))) AS request,
           timestamptz '2140-03-20' + floor(random() * 24 * 7) * interval '1 hour' AS first
    FROM generate_series(1, 150) i
), answers AS MATERIALIZED (
    SELECT first, (SELECT min(lower(during)) FROM pick(request || request(start => 'earliest', not_before => first))) AS found,
           (SELECT t FROM generate_series(first, '2140-04-03 23:00', '1 hour') t
            WHERE CASE WHEN request -> 'days' ? to_char(t AT TIME ZONE (request ->> 'time_zone'), 'dy')
                       THEN EXISTS (SELECT FROM pick(request || request(start => t))) END LIMIT 1) AS tried
    FROM drawn)
SELECT count(*) FILTER (WHERE found IS DISTINCT FROM tried) AS differ, count(*) FILTER (WHERE found > first + '3 days') > 20 AS many_wait FROM answers;

-- labels
TRUNCATE reservations, allocations;
SELECT count(*) FROM unnest(ARRAY[
    '{"labels": {"ticket": 7, "nodes": {"any": [null]}}}', '{}', '{"nodes": 9, "labels": {"a": 1}, "otherwise": [{"nodes": 1}]}',
    '{"nodes": 9, "labels": {"a": 1}, "otherwise": [{"nodes": 1, "labels": {"b": 2}}]}',
    '{"nodes": 9, "labels": {"a": 1}, "otherwise": [{"nodes": 1, "labels": null}]}']::jsonb[]) AS keys, reserve(:'hour' || keys);
SELECT labels FROM reservation_status;
SELECT node FROM pick(jsonb_build_object('labels', jsonb_build_object('a', repeat('x', 65536 - 9))));
SELECT node FROM pick(jsonb_build_object('labels', jsonb_build_object('a', repeat('x', 65536 - 8))));
SELECT FROM pick('{"labels": ["a"]}');
SELECT FROM pick('{"parts": [{"labels": {}}]}');

-- A job with an end starts as soon as it can, and is never planned.
TRUNCATE reservations, allocations;
SELECT FROM add_dag('d');
SELECT count(add_job('d', name, request => request::jsonb)) FROM (VALUES
    ('ends', '{"nodes": "listed", "hosts": "n[1-2]", "end": "2140-01-01"}'), ('waits', '{"hosts": "n1", "end": "2140-01-02"}'),
    ('falls back', '{"hosts": "n1", "end": "2140-01-02", "otherwise": [{"duration": "1 hour"}]}'),
    ('gains an end', '{"nodes": 9, "otherwise": [{"nodes": 1, "end": "2139-01-01"}]}'),
    ('weekly', '{"hosts": "n2", "duration": "1 hour", "every": "1 day", "days": "wed", "not_before": "2139-12-25", "until": "2140-01-14"}')) AS jobs (name, request);
SELECT job, outcome, upper(during) FROM schedule();

DROP VIEW held;
DROP FUNCTION pg_temp.starts;
DROP EXTENSION nodegroup;
