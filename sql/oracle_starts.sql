-- An earliest start rules most groups out by coarse bins, and then searches only those that tie for
-- it. Bookings here begin and end on whole hours, so ties are common and plain SQL can try each hour.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET nodegroup.heap_promotion = 0;
SELECT setseed(0.5);

INSERT INTO nodes (name, properties, capacity)
SELECT 'n' || i, jsonb_build_object('rack', 'r' || i / 12, 'scattered', 's' || floor(random() * 25), 'site', 'x' || i / 150),
       'cpus=4'
FROM generate_series(1, 300) AS i;

-- Each node has up to one booking in each stretch of 8 hours. One that takes 5 cpus is exclusive.
CREATE TABLE public.booked AS
SELECT id, name, 8 * stretch + (random() < 0.2)::int * (stretch > 0)::int AS starts,
       8 * stretch + 8 - floor(random() ^ 3 * 6)::int AS ends, 1 + floor(random() * 5)::int AS cpus
FROM nodes, generate_series(0, 11) AS stretch WHERE id % 37 > 0 AND (stretch = 0 OR random() < 0.95);
CREATE FUNCTION public.at_hour(hour int) RETURNS timestamptz
    LANGUAGE sql AS $$ SELECT timestamptz '2140-01-01 00:00Z' + hour * interval '1 hour' $$;
WITH reservation AS (INSERT INTO reservations (during) VALUES (tstzrange(at_hour(0), at_hour(96))) RETURNING id)
INSERT INTO allocations (reservation, node, node_id, share, during, exclusive)
SELECT reservation.id, name, booked.id, ('cpus=' || least(cpus, 4))::resources, tstzrange(at_hour(starts), at_hour(ends)), cpus = 5
FROM reservation, booked;

-- A request for 4 cpus has room only where nothing is booked, and so stands for whole nodes.
CREATE TABLE public.room AS
SELECT cpus, hours, hour, property, properties ->> property COLLATE "C" AS value, count(*) AS eligible,
       array_agg(name ORDER BY id) AS names
FROM (VALUES (4, 1), (4, 3), (4, 11), (2, 2), (1, 20)) AS asked (cpus, hours), generate_series(0, 96) AS hour,
     LATERAL (SELECT * FROM nodes WHERE id NOT IN (
         SELECT id FROM booked WHERE starts < hour + hours AND ends > hour AND booked.cpus + asked.cpus > 4)) AS free,
     unnest('{rack,scattered,site}'::text[]) AS property
GROUP BY 1, 2, 3, 4, 5;
CREATE INDEX ON room (cpus, hours, property, hour);
ANALYZE room;

SELECT cpus, hours, count(*) AS asked, count(DISTINCT expected.hour) > 5 AS starts_vary,
       count(*) FILTER (WHERE (picked.start, picked.names) IS DISTINCT FROM (at_hour(expected.hour), expected.names)) AS wrong
FROM (SELECT DISTINCT cpus, hours, property FROM room) AS asked,
     unnest('{2,4,6,8,10,12,13,40,100}'::int[]) AS wanted, unnest('{tightest,largest}'::text[]) AS fit,
     unnest('{0,30}'::int[]) AS first_hour,
     LATERAL (SELECT min(lower(during)) AS start, array_agg(node) AS names FROM pick(jsonb_strip_nulls(jsonb_build_object(
         'nodes', wanted, 'same', ARRAY[property], 'fit', fit, 'per_node', 'cpus=' || nullif(cpus, 4),
         'start', 'earliest', 'not_before', at_hour(first_hour), 'duration', hours || ' hours')))) AS picked
     LEFT JOIN LATERAL (
         SELECT hour, names[:wanted] FROM room
         WHERE (room.cpus, room.hours, room.property) = (asked.cpus, asked.hours, asked.property)
           AND hour >= first_hour AND eligible >= wanted
         ORDER BY hour, CASE fit WHEN 'tightest' THEN eligible ELSE -eligible END, value LIMIT 1) AS expected ON true
GROUP BY cpus, hours ORDER BY cpus, hours;

SELECT count(*) AS asked, count(*) FILTER (WHERE wrong > 0) AS wrong
FROM (SELECT DISTINCT cpus, hours, property FROM room) AS asked, unnest('{3,7,11,40}'::int[]) AS wanted,
     openings(jsonb_strip_nulls(jsonb_build_object(
         'nodes', wanted, 'same', ARRAY[property], 'per_node', 'cpus=' || nullif(cpus, 4), 'duration', hours || ' hours')),
         tstzrange(at_hour(0), at_hour(97))) AS listed,
     LATERAL (SELECT count(*) AS wrong FROM generate_series(0, 96) AS tried
              WHERE listed @> at_hour(tried) <> (tried IN (
                  SELECT hour FROM room WHERE eligible >= wanted
                     AND (room.cpus, room.hours, room.property) = (asked.cpus, asked.hours, asked.property)))) AS compared;
SELECT * FROM verify_index();

DROP FUNCTION at_hour;
DROP TABLE booked, room;
DROP EXTENSION nodegroup;
