CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET jit = off;
\pset format unaligned
\pset tuples_only on

SELECT is_empty(capacity());
INSERT INTO nodes (name, properties, capacity) VALUES
    ('a1', '{"rack": "a"}', 'cpus=8,scratch=2'), ('a2', '{"rack": "a"}', 'cpus=8'),
    ('b1', '{"rack": "b"}', 'cpus=4'), ('b2', '{"rack": "b"}', ''), ('off', '{}', 'cpus=100');
SELECT set_available('off', false);
SELECT lower(during) = statement_timestamp(), upper_inf(during), amount FROM steps(capacity());

-- A share, then the whole rack over it in part, then maintenance.
SELECT node FROM reserve('{"hosts": "a1", "per_node": "cpus=3", "start": "2100-01-01 01:00", "duration": "1 hour"}');
SELECT node FROM reserve('{"hosts": "b1", "exclusive": ["rack"], "per_node": "cpus=1", "start": "2100-01-01 03:00", "duration": "1 hour"}');
SELECT maintenance('a1,b2', '[2100-01-01 01:30, 2100-01-01 03:30)');
\set day '[2100-01-01, 2100-01-02)'
SELECT * FROM steps(capacity(during => :'day'));
SELECT * FROM steps(capacity(during => :'day', measure => 'used'));
SELECT * FROM steps(capacity(during => :'day', measure => 'total'));

-- The filter sees idle nodes.
SELECT * FROM steps(capacity('cpus >= 8', '[2100-01-01 01:15, 2100-01-01 01:45)'));
SELECT is_empty(capacity('used(cpus) > 0', :'day')), is_empty(capacity(during => 'empty'));

-- A node that has shrunk below its bookings has nothing free, and never less.
UPDATE nodes SET capacity = 'cpus=2' WHERE name = 'a1';
SELECT * FROM steps(capacity($$name = 'a1'$$, :'day'), true);

-- History comes from the table.
WITH made AS (INSERT INTO reservations (during) VALUES ('[2001-01-01, 2001-01-02)') RETURNING *)
INSERT INTO allocations (reservation, node, share, during) SELECT id, 'a2', 'cpus=5', during FROM made;
SELECT * FROM steps(capacity(during => '(, 2002-01-01)'));
SELECT * FROM verify_index();

-- Against sums in plain SQL, hour by hour.
TRUNCATE nodes, reservations, allocations;
SELECT FROM setseed(0.25);
INSERT INTO nodes (name, properties, capacity)
SELECT 'n' || i, jsonb_build_object('rack', i % 40), 'cpus=' || 2 + i % 5 FROM generate_series(1, 300) i;
SELECT count(r) > 300 FROM generate_series(1, 200) i, try_reserve(request(
    nodes => 1 + i % 7, per_node => 'cpus=' || 1 + i % 3, duration => (1 + i % 5) * interval '1 hour',
    start => timestamptz '2100-01-01' + floor(random() * 24 + 0 * i) * interval '1 hour')
    || CASE i % 6 WHEN 0 THEN '{"exclusive": ["rack"]}' WHEN 1 THEN '{"exclusive": true}' ELSE '{}' END::jsonb) r;
SELECT maintenance('n[3-30]', '[2100-01-01 05:00, 2100-01-01 09:00)') > 0;
SELECT count(*), count(*) FILTER (WHERE capacity_at(capacity(), t) <> expected)
FROM generate_series(timestamptz '2100-01-01', '2100-01-02 06:00', '1 hour') t, LATERAL (
    SELECT sum(CASE WHEN closed THEN '' ELSE coalesce(n.capacity - held, n.capacity + 'nodes=1') END)
    FROM nodes n, LATERAL (
        SELECT sum(share) FILTER (WHERE m.id = n.id) AS held,
               bool_or(exclusive AND m.id = n.id OR exclusive_groups IS NOT NULL) AS closed
        FROM allocations a JOIN nodes m ON m.id = a.node_id
        WHERE a.during @> t AND m.properties = n.properties) s) e (expected);

SELECT capacity(measure => 'spare');
SELECT capacity('cpsu > 1');

DROP EXTENSION nodegroup;
