-- calendar lists what is on each node, and usage sums it for each owner.
CREATE EXTENSION nodegroup;
\getenv source PG_ABS_SRCDIR
\set oracle :source /test/lib/load_oracle.sql
\i :oracle
SET search_path = nodegroup;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\set SHOW_CONTEXT never

INSERT INTO nodes (name, properties, capacity) VALUES
    ('a1', '{"rack": "a"}', 'cpus=8,gpus=1'), ('a2', '{"rack": "a"}', 'cpus=8'), ('b1', '{"rack": "b"}', 'cpus=4'), ('b2', '{"rack": "b"}', 'cpus=16');
CREATE FUNCTION oracle.book(request jsonb, first int, last int, name text, owner text) RETURNS bigint
RETURN (SELECT min(reservation) FROM reserve(request || jsonb_build_object('start', timestamptz '2140-01-04' + oracle.hours(first),
                                                                          'end', timestamptz '2140-01-04' + oracle.hours(last)), name, owner));
SELECT oracle.book('{"hosts": "a1", "share_nodes": true, "parts": [{"per_node": "cpus=1", "copies": 2}]}', 8, 12, 'parts', 'regress_ana'),
       oracle.book('{"hosts": "a1", "per_node": "cpus=3"}', 10, 14, 'overlaps', 'regress_ana'),
       oracle.book('{"hosts": "a1", "per_node": "cpus=1"}', 10, 11, NULL, 'bo'),
       oracle.book('{"hosts": "b1", "per_node": "cpus=1", "exclusive": ["rack"]}', 8, 10, 'rack', 'cy'),
       oracle.book('{"hosts": "a2", "every": "12 hours", "until": "2140-01-05"}', 1, 2, 'twice', 'di'),
       maintenance('a2', '[2140-01-04 20:00,)', 'retired');
\set day '[2140-01-04, 2140-01-05)'
SELECT * FROM calendar(:'day');
SELECT node, starts, ends, name FROM calendar('[2140-01-04 09:00, 2140-01-04 10:00)', $$cpus >= 8$$);
SELECT count(*) FROM calendar(NULL) UNION ALL SELECT count(*) FROM calendar('empty') UNION ALL SELECT count(*) FROM calendar('[2140-01-04 14:00, 2140-01-04 20:00)');
SELECT FROM calendar(NULL, 'rakc = 1');
-- A booking's hours count once, however many others begin and end within it.
SELECT * FROM usage(:'day');
SELECT * FROM usage('[2140-01-04 09:30, 2140-01-04 10:20)');
SELECT count(*) FROM usage('(,)') UNION ALL SELECT count(*) FROM usage('empty');
SELECT FROM usage(NULL);

-- A node counts with the capacity that it had when it was booked. A drained one stays in the calendar.
UPDATE nodes SET capacity = capacity + 'cpus=100' WHERE name IN ('a2', 'b1', 'b2');
SELECT oracle.book('{"hosts": "b1", "per_node": "cpus=1", "exclusive": true}', 12, 13, 'later', 'ed');
UPDATE nodes SET capacity = 'cpus=2', available = false WHERE name = 'b1';
SELECT * FROM usage(:'day') WHERE owner >= 'cy';
SELECT name FROM calendar(:'day', $$name = 'b1'$$);

-- Row security hides a reservation's name, owner and use, and everything on a hidden node.
CREATE ROLE regress_ana;
SELECT grant_access('regress_ana', 'viewer');
ALTER TABLE reservations ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON reservations USING (owner = current_user);
SET ROLE regress_ana;
SELECT reservation, name, owner FROM calendar(:'day', $$name = 'a1'$$);
SELECT * FROM usage(:'day');
RESET ROLE;
DROP POLICY own ON reservations;
ALTER TABLE reservations DISABLE ROW LEVEL SECURITY;
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY partly ON nodes USING (name NOT IN ('a1', 'b2'));
SET ROLE regress_ana;
SELECT hostlist_agg(node) FROM calendar('(,)');
SELECT * FROM usage('(,)');
RESET ROLE;
DROP POLICY partly ON nodes;
ALTER TABLE nodes DISABLE ROW LEVEL SECURITY;

-- The past keeps a node that has been removed, or has left a held group, and lacks one that joined later.
TRUNCATE nodes, reservations, allocations;
INSERT INTO nodes (name, properties, capacity) SELECT host, jsonb_build_object('rack', left(host, 1)), 'cpus=4' FROM hostlist('c[1-3],d1') AS host;
SET session_replication_role = replica;
DELETE FROM _past_nodes;
WITH made AS (INSERT INTO reservations (owner, during) VALUES ('fay', '[2020-01-01, 2020-01-01 10:00)') RETURNING *)
INSERT INTO allocations (reservation, node, node_id, during, exclusive, exclusive_groups)
SELECT made.id, 'c1', n.id, during, true, '{rack}' FROM made, nodes n WHERE n.name = 'c1';
RESET session_replication_role;
SELECT * FROM usage('[2020-01-01, 2021-01-01)');
UPDATE nodes SET properties = jsonb_build_object('rack', CASE name WHEN 'c2' THEN 'd' ELSE 'c' END), capacity = 'cpus=9' WHERE name <> 'c1';
DELETE FROM nodes WHERE name IN ('c1', 'c3');
SELECT * FROM usage('[2020-01-01, 2021-01-01)');
SELECT node, starts, ends, state FROM calendar('[2020-01-01 05:00, 2021-01-01)');
SELECT FROM reserve('{"duration": "infinity"}');
SELECT FROM usage('[2020-01-01,)');

-- On random bookings, both agree with looking at each node in each hour.
CREATE VIEW oracle.hourly AS
SELECT n.name AS node, n.capacity, hour, a.reservation, r.owner, CASE WHEN a.node_id = n.id THEN a.share END AS share,
       CASE WHEN a.maintenance THEN 'maintenance' WHEN a.exclusive THEN 'exclusive' ELSE 'shared' END AS state
FROM generate_series(timestamptz '2140-01-04 02:00', '2140-01-04 19:00', '1 hour') AS hour
     JOIN allocations a ON a.during @> hour JOIN reservations r ON r.id = a.reservation JOIN nodes own ON own.id = a.node_id
     JOIN nodes n ON n.id = own.id OR EXISTS (
         SELECT FROM unnest(a.exclusive_groups) AS property, jsonb_path_query(own.properties -> property, 'lax $[*]') AS value
         WHERE n.properties -> property @> value);
CREATE FUNCTION oracle.differences() RETURNS TABLE (entries bigint, in_calendar bigint, in_usage bigint) LANGUAGE sql AS $$
    WITH hourly AS MATERIALIZED (TABLE oracle.hourly), asked (during) AS (VALUES ('[2140-01-04 02:00, 2140-01-04 20:00)'::tstzrange)),
    listed AS (
        SELECT node, hour, reservation, owner, state FROM asked, calendar(during),
               generate_series(greatest(starts, lower(during)), least(ends, upper(during)) - interval '1 hour', '1 hour') AS hour
    ), seen AS (SELECT DISTINCT node, hour, reservation, owner, state FROM hourly),
    summed AS (
        SELECT owner, sum(amounts + 'nodes=1') AS hours
        FROM (SELECT owner, CASE WHEN bool_or(state = 'exclusive') THEN capacity ELSE sum(share) END AS amounts
              FROM hourly WHERE state <> 'maintenance' GROUP BY owner, node, capacity, hour) AS each GROUP BY owner)
    SELECT (SELECT count(*) FROM seen),
           (SELECT count(*) FROM ((TABLE listed EXCEPT ALL TABLE seen) UNION ALL (TABLE seen EXCEPT ALL TABLE listed)) AS either),
           (SELECT count(*) FROM summed s FULL JOIN usage((TABLE asked)) u USING (owner) WHERE s.hours IS DISTINCT FROM u.hours)
$$;
CREATE FUNCTION oracle.random_fleet() RETURNS TABLE (entries bigint, in_calendar bigint, in_usage bigint) LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM reservations;
    DELETE FROM nodes;
    PERFORM oracle.add_nodes(1, 8, 3);
    FOR step IN 1 .. 25 LOOP
        PERFORM try_reserve(oracle.random_booking(8, 3) - 'hosts' - 'otherwise' || oracle.random_times('2140-01-04', 'UTC'), owner => 'o' || oracle.draw(3));
    END LOOP;
    PERFORM maintenance('n' || 1 + oracle.draw(8), oracle.random_window('2140-01-04'));
    RETURN QUERY SELECT * FROM oracle.differences();
END $$;
SELECT FROM setseed(0.19);
SET jit = off;
SELECT sum((f).entries) > 2000 AS many, sum((f).in_calendar) AS in_calendar, sum((f).in_usage) AS in_usage
FROM (SELECT oracle.random_fleet() AS f FROM generate_series(1, 40) OFFSET 0) AS fleets;

SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP EXTENSION nodegroup;
DROP OWNED BY regress_ana;
DROP ROLE regress_ana;
