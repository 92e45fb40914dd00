-- The guard finds holders by a group's nodes when there are many, and allocations by their length.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

-- Racks are numbers, and each node is on two feeds.
INSERT INTO nodes (name, properties, capacity)
SELECT 'n' || i, jsonb_build_object('rack', i / 4, 'feed', jsonb_build_array('f' || i / 2, 'f' || i / 2 + 1)), 'cpus=8'
FROM generate_series(0, 2999) i;
SELECT register_node('listed', '{"rack": [7.0, 900]}', 'cpus=8') > 0, register_node('text', '{"feed": "f1400"}', 'cpus=8') > 0;
INSERT INTO reservations (during) SELECT '[2100-01-01,2100-01-02)' FROM generate_series(1, 2);
CREATE FUNCTION public.admits(host text, during tstzrange DEFAULT '[2100-01-01,2100-01-02)', groups text[] DEFAULT NULL)
    RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO allocations (reservation, node, share, during, exclusive_groups) VALUES (2, host, 'cpus=8', during, groups);
    RAISE no_data_found;
EXCEPTION WHEN no_data_found OR SQLSTATE 'NG002' THEN
    RETURN SQLSTATE <> 'NG002';
END $$;

-- 600 racks are held through their first nodes, and two feeds through n2800.
INSERT INTO allocations (reservation, node, during, exclusive_groups)
SELECT 1, 'n' || i * 4, '[2100-01-01,2100-01-02)'::tstzrange, '{rack}'::text[] FROM generate_series(0, 599) i
UNION ALL SELECT 1, 'n2800', '[2100-01-01,2100-01-02)', '{feed}';
SELECT hostlist_agg(name) FROM nodes WHERE (id % 97 = 0 OR id BETWEEN 2395 AND 2405 OR id BETWEEN 2795 AND 2810) AND admits(name);
SELECT admits('listed'), admits('text'), admits('n5', '[2100-01-02,2100-01-03)');
SELECT admits('n2900', groups => '{rack}'), admits('n2804', groups => '{rack}'), admits('n2803', groups => '{rack}');
SELECT hostlist_agg(node) FROM pick('{"nodes": "all", "start": "2100-01-01", "duration": "1 hour"}');
DELETE FROM allocations;

-- Beyond a series lies a long allocation that has begun by then, and beyond that an endless one.
SELECT count(*) FROM reserve('{"hosts": "n1", "per_node": "cpus=1", "start": "2100-03-01", "until": "2100-03-11",
                               "every": "1 hour", "duration": "30 minutes"}');
SELECT reservation AS long FROM reserve('{"hosts": "n1", "per_node": "cpus=1", "start": "2100-01-10", "duration": "90 days"}') \gset
SELECT node FROM reserve('{"hosts": "n1", "per_node": "cpus=1", "start": "2100-06-01", "duration": "infinity"}');
CREATE VIEW public.days AS
SELECT string_agg(to_char(day, 'MM-DD') || ' ' || admits('n1', tstzrange(day, day + '1 hour')) || ' ' ||
                  coalesce((SELECT share FROM pick(jsonb_build_object('hosts', 'n1', 'per_node', '{"cpus": "[1,8]"}'::jsonb, 'prefer', 'most',
                                                             'start', day, 'duration', '1 hour')))::text, ''), ', ')
FROM unnest('{2100-01-09, 2100-01-10, 2100-03-05, 2100-04-20, 2100-07-01}'::timestamptz[]) day;
TABLE days;

-- The index follows changes before, within and after the series.
SELECT release(:long, '[2100-01-10,2100-01-11)');
SELECT release(:long, '[2100-03-05,2100-03-06)');
SELECT node FROM reserve('{"hosts": "n1", "per_node": "cpus=3", "start": "2100-04-20", "duration": "1 hour"}');
TABLE days;
SELECT * FROM verify_index();

DROP VIEW days;
DROP FUNCTION admits;
DROP EXTENSION nodegroup;
