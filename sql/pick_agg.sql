CREATE EXTENSION nodegroup;
\pset null NULL

CREATE TABLE hosts (name text, rack text, switch integer, load float8);
INSERT INTO hosts VALUES
    ('a1', 'A', 1, 0.1),
    ('b2', 'B', 1, 0.9), ('b1', 'B', 2, 0.8),
    ('c3', 'C', 2, 0.2), ('c1', 'C', 2, 0.7), ('c2', 'C', NULL, 0.3),
    ('x1', NULL, 3, 0), ('x2', NULL, 3, 0), ('x3', NULL, 3, 0), ('x4', NULL, 3, 0);

-- The tightest group, or the lowest scores. Nodes with no rack are in no group.
SELECT n, nodegroup.pick_agg(name, rack, n) AS tightest,
       nodegroup.pick_agg(name, rack, n, load) AS lowest
FROM hosts, generate_series(1, 4) AS n GROUP BY n ORDER BY n;
SELECT nodegroup.pick_agg(name, rack, 1) AS no_rows FROM hosts WHERE false;

-- Nor is a key with a NULL anywhere in it.
SELECT n, nodegroup.pick_agg(name, (rack, switch), n) AS row_key,
       nodegroup.pick_agg(name, ARRAY[rack, switch::text], n) AS array_key,
       nodegroup.pick_agg(name, ROW(1, ROW(switch, ARRAY[rack])), n) AS nested_key,
       nodegroup.pick_agg(name, jsonb_build_object('r', rack, 's', switch), n) AS json_key
FROM hosts, generate_series(2, 3) AS n GROUP BY n ORDER BY n;

-- Ties go by the values as text, one after the other, and an object's in name order.
SELECT nodegroup.pick_agg(name, key, 1) AS ten FROM (VALUES ('nine', 9), ('ten', 10)) v (name, key);
SELECT nodegroup.pick_agg(name, key, 1) AS short
FROM (VALUES ('long', ROW('a b'::text, 1)), ('short', ROW('a'::text, 2))) v (name, key);
SELECT nodegroup.pick_agg(name, key::jsonb, 1) AS second
FROM (VALUES ('first', '{"aa": 2, "b": 1}'), ('second', '{"aa": 1, "b": 2}')) v (name, key);
SELECT nodegroup.pick_agg(name, key::jsonb, 1) AS a
FROM (VALUES ('b', '1'), ('a', '"1"')) v (name, key);

-- Keys are equal as GROUP BY has it, and by their text where it has no opinion.
SELECT nodegroup.pick_agg(name, number, 2) AS numeric, nodegroup.pick_agg(name, zero::float8, 2) AS float,
       nodegroup.pick_agg(name, span::interval, 2) AS interval,
       nodegroup.pick_agg(name, ROW(number), 2) AS row, nodegroup.pick_agg(name, point(1, 2), 2) AS point
FROM (VALUES ('a', 1.0, '0', '1 day'), ('b', 1.00, '-0', '24 hours')) v (name, number, zero, span);

-- A repeated node counts once, with its best score. A NULL one is skipped.
SELECT n, nodegroup.pick_agg(name, 1, n, score)
FROM (VALUES ('b', 5), ('a', 2), ('b', 1), (NULL, 0)) v (name, score), generate_series(2, 3) AS n
GROUP BY n ORDER BY n;

-- The fewest NULL scores come before the lowest sum; NaN is NULL.
SELECT nodegroup.pick_agg(name, left(name, 1), 2, score::float8)
FROM (VALUES ('a1', '0'), ('a2', NULL), ('b1', '-1'), ('b2', 'NaN'),
             ('c1', 'Infinity'), ('c2', '9'), ('c0', NULL)) v (name, score);

-- As a window function.
SELECT name, nodegroup.pick_agg(name, rack, 2, load) OVER (ORDER BY name)
FROM hosts WHERE rack IS NOT NULL;

SELECT nodegroup.pick_agg(name, rack, 0) FROM hosts;
SELECT nodegroup.pick_agg(name, rack, NULL) FROM hosts;
SELECT nodegroup.pick_agg(name, rack, switch) FROM hosts;

-- Random fleets, serially and in parallel, against plain SQL.
CREATE TABLE fleets AS
SELECT i % 300 AS fleet, i % 300 % 5 + 1 AS wanted, 'n' || hashint4(i) % 40 AS name,
       nullif(abs(hashint4(i + 100000)) % 12, 0) AS rack, abs(hashint4(i + 200000)) % 2 AS switch,
       nullif(abs(hashint4(i + 300000)) % 4, 0)::float8 AS load
FROM generate_series(1, 18000) AS i;
ANALYZE fleets;

CREATE TABLE oracle AS
WITH nodes AS (
    SELECT fleet, wanted, rack::text COLLATE "C", switch, name COLLATE "C", min(load) AS load
    FROM fleets WHERE rack IS NOT NULL GROUP BY 1, 2, 3, 4, 5
), groups AS (
    SELECT fleet, rack, switch, count(*) AS size,
           (array_agg(name ORDER BY name))[:wanted] AS by_name,
           (array_agg(name ORDER BY load, name))[:wanted] AS by_load,
           (array_agg(load ORDER BY load))[:wanted] AS loads
    FROM nodes GROUP BY fleet, wanted, rack, switch HAVING count(*) >= wanted
)
SELECT fleet,
       (SELECT by_name FROM groups g WHERE g.fleet = f.fleet
        ORDER BY size, rack, switch LIMIT 1) AS tightest,
       (SELECT by_load
        FROM groups g, LATERAL (SELECT count(l), coalesce(sum(l), 0) AS sum FROM unnest(loads) l) s
        WHERE g.fleet = f.fleet ORDER BY s.count DESC, s.sum, rack, switch LIMIT 1) AS lowest
FROM generate_series(0, 299) AS f (fleet);

CREATE VIEW picks AS
SELECT fleet, nodegroup.pick_agg(name, (rack, switch), wanted) AS tightest,
       nodegroup.pick_agg(name, (rack, switch), wanted, load) AS lowest
FROM fleets GROUP BY fleet;
CREATE VIEW comparison AS
SELECT count(*) AS fleets, count(p.tightest) BETWEEN 200 AND 299 AS most_fit,
       count(*) FILTER (WHERE (p.tightest::text, p.lowest::text) IS DISTINCT FROM
                              (o.tightest::text COLLATE "C", o.lowest::text COLLATE "C")) AS wrong
FROM picks p JOIN oracle o USING (fleet);
TABLE comparison;

SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SET max_parallel_workers_per_gather = 2;
CREATE FUNCTION is_split(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan @? '$.** ? (@."Partial Mode" == "Partial" && exists (@."Group Key"))';
END $$;
SELECT is_split('TABLE comparison');
TABLE comparison;

SET client_min_messages = warning;
DROP FUNCTION is_split;
DROP TABLE hosts, fleets, oracle CASCADE;
DROP EXTENSION nodegroup;
