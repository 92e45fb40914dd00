CREATE EXTENSION nodegroup;
SET search_path = public, nodegroup;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\pset format unaligned
\pset tuples_only on
\pset null NULL

CREATE FUNCTION h(hour float8) RETURNS timestamptz
RETURN timestamptz '2030-01-01' + hour * interval '1 hour';
CREATE FUNCTION h(low float8, high float8) RETURNS tstzrange RETURN tstzrange(h(low), h(high));
CREATE TABLE plan AS
SELECT timeline(h(1, 4), 'cpus=8,memory=32GiB') + timeline(h(3, 5), 'cpus=2')
       + timeline(h(7, 9), 'gpus=0.5') AS t;

-- Text form.
SELECT t FROM plan;
SELECT ''::timeline, '[2030-01-01 02:00,) cpus=1; (,2030-01-01 02:00] CPUS=1;'::timeline;
SET TimeZone = 'Asia/Kathmandu';
SET DateStyle = 'Postgres, DMY';
SELECT t::text::timeline = t FROM plan;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SELECT 'cpus=8'::text::timeline;
SELECT '[2030-01-01,2030-01-02)'::text::timeline;
SELECT '[2030-01-02,2030-01-01) cpus=1'::text::timeline;
SELECT '[soon,) cpus=1'::text::timeline;

-- Ranges are read as [), and an infinite bound is no bound.
SELECT timeline(tstzrange(h(1), h(2), '(]'), 'a=1') = timeline(h(1, 2), 'a=1'),
       timeline('[-infinity,infinity]', 'a=1') = timeline('(,)', 'a=1'),
       is_empty(timeline('empty', 'a=1')), is_empty(timeline(tstzrange(h(1), h(1), '[]'), 'a=1')),
       is_empty(timeline(h(1, 2), '')), is_empty('');

-- Look-ups.
SELECT hour, capacity_at(t, h(hour)) FROM plan, unnest('{0,1,3,4,5,8,9}'::int[]) hour;
SELECT capacity_at('[2030-01-01,) a=1', 'infinity'), capacity_at('(,2030-01-01) a=2', '-infinity');
SELECT earliest_start(t), latest_end(t), is_empty(t) FROM plan;
SELECT earliest_start(''), latest_end(''), earliest_start('(,) a=1'), latest_end('(,) a=1');
SELECT min_capacity(t, h(2, 5)), max_capacity(t, '(,)'), min_capacity(t, 'empty') FROM plan;
SELECT max_periodic_capacity(t, h(0), '4 hours'), max_periodic_capacity(t, h(0), '1 microsecond')
FROM plan;
SELECT max_periodic_capacity('', h(0), '0');
SELECT max_periodic_capacity('', '-infinity', '1 hour');
SELECT first_fit(t, 'cpus=2', '4 hours', h(0)), first_fit(t, 'cpus=2', '4 hours', h(1.5)),
       first_fit(t, 'cpus=9', '30 minutes', '-infinity'), first_fit(t, 'disk=1', '0', h(0))
FROM plan;
SELECT first_fit('', 'cpus=1', '-1 hour', h(0));

-- Steps.
SELECT (steps(t)).* FROM plan;
SELECT s.* FROM plan, steps(t, gaps => true) s WHERE amount = '';
SELECT s.* FROM plan, steps(t, during => h(4.5, 8)) s;
SELECT s.* FROM plan, steps(t, true, h(8, NULL)) s;
SELECT * FROM steps('', true, h(1, 2));
SELECT (SELECT count(*) FROM steps('', true)), (SELECT count(*) FROM steps(NULL)),
       (SELECT count(*) FROM steps('(,) a=1', true, 'empty'));

-- Arithmetic.
SELECT remove_interval('', h(1, 2), 'cpus=1'), add_interval('', h(1, NULL), 'cpus=1');
SELECT t - t = '', remove_interval(add_interval(t, h(2, 8), 'a=1'), h(2, 8), 'a=1') = t FROM plan;
SELECT op, combine(t, '(,) cpus=9', op, h(3, 4))
FROM plan, unnest('{add,subtract,min,MAX,subtract_nonnegative}'::text[]) op;
SELECT combine(t, timeline(h(3, 5), 'cpus=9'), 'subtract_nonnegative') FROM plan;
SELECT combine('', '', 'times');
SELECT combine(NULL, '', 'add'), combine('', '', NULL);
SELECT shift(slice(t, h(8, NULL)), '1 day -30 minutes') FROM plan;
SELECT shift(t, '1 month') FROM plan;
SELECT shift(t, '106751000 days') FROM plan;
SELECT shift(t, '2000000000 days') FROM plan;
SELECT timeline(h(1, 3), 'memory=1048576PiB') + timeline(h(2, 4), 'memory=1');

-- Aggregates skip NULLs, and work over windows.
SELECT timeline_agg(during, amount) = t FROM plan, steps(t, true) GROUP BY t;
SELECT timeline_agg(d, r), sum(timeline(d, r))
FROM (VALUES (h(1, 2), 'a=1'::resources), (NULL, 'a=2'), (h(1, 2), NULL)) v (d, r);
SELECT timeline_agg(NULL, NULL), sum(NULL::timeline), is_empty(timeline_agg('empty', 'a=1'));
SELECT max_capacity(timeline_agg(h(i, i + 2), 'a=1') OVER (ORDER BY i), h(3, 4))
FROM generate_series(1, 3) i;

-- Against plain SQL, alone and in parallel, and read from a toasted value.
CREATE TABLE bookings AS
SELECT h(i * 7919 % 20011, i * 7919 % 20011 + 1 + i % 50) AS during,
       format('cpus=%s,memory=%sGiB', 1 + i % 64, i % 7)::resources AS share
FROM generate_series(1, 20000) i;
CREATE TABLE usage AS SELECT timeline_agg(during, share) AS t FROM bookings;
WITH changes AS (
    SELECT lower(during) AS at, share FROM bookings
    UNION ALL SELECT upper(during), -share FROM bookings
), levels AS (SELECT at, sum(sum(share)) OVER (ORDER BY at) AS level FROM changes GROUP BY at)
SELECT count(*) > 20000, bool_and(capacity_at(t, at) = level) FROM levels, usage;
SELECT pg_column_size(t) > 50000, pg_column_compression(t),
       (SELECT timeline_agg(during, amount) FROM steps(t)) = t, t::text::timeline = t
FROM usage;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 2;
EXPLAIN (COSTS OFF) SELECT timeline_agg(during, share), sum(timeline(during, share)) FROM bookings;
CREATE TABLE in_parallel AS
SELECT timeline_agg(during, share) AS a, sum(timeline(during, share)) AS b FROM bookings;
SELECT a = t, b = t FROM in_parallel, usage;
SET max_parallel_workers_per_gather = 0;

-- A column that was set to be compressed reads the same.
CREATE TABLE squeezed (t timeline);
ALTER TABLE squeezed ALTER t SET STORAGE extended;
INSERT INTO squeezed SELECT timeline_agg(h(2 * i, 2 * i + 1), 'a=1') FROM generate_series(1, 9000) i;
SELECT pg_column_compression(t) IS NOT NULL, capacity_at(t, h(9000)) FROM squeezed;

-- Periodic timelines.
CREATE TABLE nights AS SELECT periodic(timeline(h(22, 30), 'cpus=4'), h(0), '1 day') AS p;
SELECT p, p::text::periodic_timeline = p, is_empty(p) FROM nights;
SELECT periodic('', h(0), '1 hour'), is_empty(periodic('', h(0), '1 hour'));
SELECT periodic(timeline(h(0, 5), 'a=1'), h(0), '2 hours');
SELECT capacity_at(p, h(2423)), capacity_at(p, h(-1)), capacity_at(p, h(12)) FROM nights;
SELECT slice(p, h(5, 47)) FROM nights;
SELECT min_capacity(p, h(23, 29)), min_capacity(p, '(,)'), max_capacity(p, h(6, 22)),
       max_capacity(p, 'empty'), max_periodic_capacity(p, h(12), '2 days'),
       max_periodic_capacity(p, h(12), '1 day 1 microsecond')
FROM nights;
SELECT shift(p, '2 hours'), shift(p, '-3 days') = p FROM nights;
SELECT remove_interval(p, h(47, 49), 'cpus=4') FROM nights;
SELECT add_interval(p, h(6, 22), 'cpus=4') FROM nights;
SELECT remove_interval(p, h(29, 31), 'cpus=1') FROM nights;
SELECT add_interval(p, h(6, NULL), 'cpus=4') FROM nights;
SELECT slice(p, h(0, NULL)) FROM nights;
SELECT slice(p, h(0, 2000000000)) FROM nights;
SELECT capacity_at(p, 'infinity') FROM nights;
SELECT periodic('', h(0), '0');
SELECT periodic('', 'infinity', '1 day');
SELECT ''::text::periodic_timeline;

-- Equal functions are one value, by sorting and by hashing.
CREATE TABLE twins AS
SELECT t, periodic(t, h(i), '1 day') AS p
FROM generate_series(1, 6) i,
     LATERAL (SELECT timeline(h(0, i), 'a=1') + timeline(h(i, 10 + i % 2), 'a=1')) v (t);
SELECT count(DISTINCT t), count(DISTINCT p) FROM twins;
SET enable_sort = off;
SELECT count(*) FROM twins GROUP BY t, p;
RESET enable_sort;
SELECT count(*) FROM twins a, twins b
WHERE (a.t < b.t) = (b.t > a.t) AND (a.t <= b.t) <> (a.t > b.t) AND (a.t >= b.t) <> (a.t < b.t)
  AND (a.t <> b.t) = (a.p <> b.p);
SELECT bool_and(amvalidate(oid)), count(*) FROM pg_opclass WHERE opcname LIKE '%timeline_ops';

-- The binary form is pinned, and reads back.
SELECT _timeline_send('[2000-01-01 00:00:01,) a=1'),
       _periodic_timeline_send('repeat [2000-01-01,2000-01-01 00:00:01)');
\getenv results PG_ABS_BUILDDIR
\cd :results/results
CREATE TABLE copied AS SELECT t, p FROM usage, nights;
\copy copied TO timeline.copy (FORMAT binary)
\copy copied FROM timeline.copy (FORMAT binary)
SELECT count(*) FROM copied GROUP BY t, p;
\copy (SELECT '\x0100'::bytea) TO timeline.copy (FORMAT binary)
\copy copied (t) FROM timeline.copy (FORMAT binary)
\copy (SELECT '\x02'::bytea) TO timeline.copy (FORMAT binary)
\copy copied (p) FROM timeline.copy (FORMAT binary)

DROP TABLE plan, bookings, usage, in_parallel, squeezed, nights, twins, copied;
DROP FUNCTION h(float8, float8), h(float8);
DROP EXTENSION nodegroup;
