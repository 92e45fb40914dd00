-- Sweeps pass over buckets by counts and lower bounds, which only a fleet of many blocks puts to the
-- test. Each answer is compared with a plain query over a table of its own.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET nodegroup.heap_promotion = 0;
SELECT setseed(0.25);

CREATE TABLE public.machine AS
SELECT id, 'n' || id AS name, 1 + floor(random() * 16) AS cpus, random() < 0.9 AS available,
       jsonb_strip_nulls(jsonb_build_object(
           'rack', CASE WHEN random() < 0.95 THEN 'r' || id / 20 END,
           'scattered', 's' || floor(random() * 250),
           'uneven', 'u' || floor(random() ^ 6 * 400),
           'site', 'x' || id / 1500,
           'none', 'x')) AS properties,
       jsonb_strip_nulls(jsonb_build_object(
           'even', random(),
           'negative', -1e6 * random() ^ 4,
           'rising', id + random() * 500,
           'falling', -id + random() * 500,
           'two', (id / 100 % 3 > 0)::int,
           'tenths', floor(random() * 3) / 10,
           'flat', 0.1,
           'spike', CASE WHEN id % 997 = 0 THEN -1e12 ELSE id * 7919 % 1009 END,
           'huge', 1e300 * (random() - 0.5),
           'close', 1e15 + floor(random() * 8) / 8,
           'rare', CASE WHEN random() < 0.2 THEN random() END)) AS metrics,
       CASE WHEN id > 1000 AND random() < 0.5 THEN 1 + floor(random() * 4)::int END AS booked_from
FROM generate_series(1, 5000) AS id;

INSERT INTO nodes (name, properties, capacity, available)
SELECT name, properties, ('cpus=' || cpus)::resources, available FROM machine ORDER BY id;
INSERT INTO metrics (node_id, metrics) SELECT id, metrics FROM machine;
SELECT count(*) AS reservations FROM generate_series(1, 4) AS hours, LATERAL (
    SELECT FROM reserve((
        SELECT jsonb_build_object('nodes', 'all', 'hosts', string_agg(name, ','), 'per_node', 'cpus=1',
                                  'start', now() + hours * interval '1 hour', 'duration', '30 minutes')
        FROM machine WHERE booked_from = hours)) LIMIT 1) AS booked;

-- Leaves buckets out of use, among the first.
DELETE FROM machine WHERE id < 200;
SELECT count(*) AS cached FROM unnest('{rack,scattered,uneven,site}'::text[]) AS property, pick(1, ARRAY[property]);
DELETE FROM nodes WHERE id < 200;

SELECT * FROM verify_index();

-- These take the freed slots, ahead of nodes with lower ids.
INSERT INTO machine SELECT id + 4800, 'n' || id + 4800, cpus, available, properties || '{"rack": "late"}', metrics
FROM machine WHERE id BETWEEN 201 AND 300;
INSERT INTO nodes (name, properties, capacity, available)
SELECT name, properties, ('cpus=' || cpus)::resources, available FROM machine WHERE id > 5000 ORDER BY id;
INSERT INTO metrics (node_id, metrics) SELECT id, metrics FROM machine WHERE id > 5000;

-- For 150 minutes, which meets the first two reservations.
CREATE FUNCTION public.expected(property text, wanted int, least_cpus int, metric text) RETURNS text[]
    LANGUAGE sql AS $$
    SELECT names FROM (
        SELECT value, max(eligible) AS eligible, count(*) - count(score) AS nulls,
               coalesce(sum(score ORDER BY score), 0) AS total, array_agg(name ORDER BY place) AS names
        FROM (SELECT *, row_number() OVER (PARTITION BY value ORDER BY score, id) AS place,
                     count(*) OVER (PARTITION BY value) AS eligible
              FROM (SELECT id, name, properties ->> property COLLATE "C" AS value,
                           (metrics -> metric)::float8 AS score
                    FROM machine
                    WHERE available AND properties ? property
                      AND cpus - coalesce((booked_from <= 2)::int, 0) >= least_cpus) AS usable) AS placed
        WHERE place <= wanted GROUP BY value HAVING count(*) = wanted) AS groups
    ORDER BY CASE WHEN metric IS NULL THEN eligible END, nulls, total, value LIMIT 1
$$;

SELECT metric, count(*) AS asked, count(*) FILTER (WHERE picked = '{}') > 0 AS some_refused,
       count(*) FILTER (WHERE picked <> '{}') > 10 AS most_fitted,
       count(*) FILTER (WHERE picked <> coalesce(expected(property, wanted, least_cpus, metric), '{}')) AS wrong
FROM unnest('{even,negative,rising,falling,two,tenths,flat,spike,huge,close,rare,NULL}'::text[]) AS metric,
     unnest('{rack,scattered,uneven,site,none}'::text[]) AS property,
     (VALUES (1, 1), (3, 12), (8, 3), (13, 7), (17, 2), (9, 16)) AS sizes (wanted, least_cpus),
     LATERAL (SELECT ARRAY(SELECT node FROM pick(jsonb_strip_nulls(jsonb_build_object(
         'nodes', wanted, 'same', array_remove(ARRAY[property], 'none'), 'per_node', 'cpus=' || least_cpus,
         'rank', metric, 'duration', '150 minutes')))) OFFSET 0) AS answer (picked)
GROUP BY metric ORDER BY metric;
SELECT * FROM verify_index();

-- Blocks in which all nodes have the same total, or all but one, which has another or none.
UPDATE nodes SET capacity = capacity + ('disk=' || CASE id WHEN 1500 THEN 0 WHEN 2500 THEN 7 ELSE 1 + id / 1000 END)::resources;
SELECT count(*) = (SELECT count(*) FROM machine WHERE available) AS all_ranked,
       count(*) FILTER (WHERE score <> 3 * amount(capacity, 'disk')) AS wrong
FROM rank_nodes('disk + 2 * total(disk) + used(disk)') JOIN nodes ON name = node;
SELECT * FROM verify_index();

-- Without "same", most nodes are ruled out before they are copied for the solver. A property that
-- all nodes share prevents that, and must not change the answer. Some amounts are too fine for doubles.
UPDATE nodes SET capacity = capacity + ('memory=' || id * 7919 % 1009 * 2 || 'GiB,gpus=' || id % 37 / 10.0)::resources;
SELECT keys, count(picked) AS fitted, count(*) FILTER (WHERE picked IS DISTINCT FROM grouped) AS wrong
FROM unnest(ARRAY[
         '{"total": "cpus=%1$s,memory=%1$s00GiB"}', '{"total": "cpus=%1$s,gpus=%1$s.1,memory=3TiB"}',
         '{"tasks": %s, "per_task": "cpus=2,memory=300GiB", "compact": "rack"}',
         '{"tasks": %s, "per_task": "cpus=1,gpus=0.3", "compact": "scattered", "rank": "even"}',
         '{"tasks": %s, "per_task": "cpus=3", "compact": "rack", "max_groups": {"rack": 2}}']) AS keys,
     unnest('{7,60,250}'::int[]) AS size,
     LATERAL (SELECT format(keys, size)::jsonb || '{"duration": "150 minutes"}') AS made (asked),
     LATERAL (SELECT array_agg((node, share)::text) FROM pick(asked)) AS alone (picked),
     LATERAL (SELECT array_agg((node, share)::text) FROM pick(asked || '{"same": ["none"]}')) AS shared (grouped)
GROUP BY keys ORDER BY keys COLLATE "C";

-- An earliest start in a large group begins from a sample. Every node is held until its own time.
DELETE FROM allocations;
DELETE FROM reservations;
CREATE TABLE public.held AS
SELECT id, name, properties ->> 'site' AS site,
       now() + (1 + (metrics -> 'even')::float8) * interval '1 day' AS ends
FROM machine WHERE available;
WITH reservation AS (INSERT INTO reservations (during) VALUES (tstzrange(now(), now() + '3 days')) RETURNING id)
INSERT INTO allocations (reservation, node, node_id, share, during, exclusive)
SELECT reservation.id, name, held.id, '', tstzrange(now(), ends), true FROM reservation, held;
SELECT wanted, same,
       (SELECT min(lower(during))
        FROM pick(request(nodes => wanted, same => same, start => 'earliest', duration => '1 hour')))
       = (SELECT min(ends) FROM (
              SELECT ends, row_number() OVER (PARTITION BY site || same[1] ORDER BY ends) AS place
              FROM held) AS freed WHERE place = wanted) AS is_earliest
FROM unnest('{1,16,200}'::int[]) AS wanted, (VALUES ('{}'::text[]), ('{site}')) AS groupings (same)
ORDER BY wanted, same;

-- The sum of rack b overflows to minus infinity on the way, and wins as it does in groups.
SELECT count(register_node(name, jsonb_build_object('extreme', left(name, 1)), NULL, jsonb_build_object('even', score)))
FROM unnest('{a1,a2,a3,b1,b2,b3}'::text[], '{-5e307,0,0,1.7e308,-1e308,-1e308}'::float8[]) AS given (name, score);
SELECT node FROM pick('{"nodes": 3, "same": ["extreme"], "rank": "even"}');

DROP TABLE held;
DROP FUNCTION expected;
DROP TABLE machine;
DROP EXTENSION nodegroup;
