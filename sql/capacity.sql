CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
SET timezone = 'UTC';
SET datestyle = 'ISO';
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

-- History comes from the table. Only the node that has an allocation was there so long ago.
WITH made AS (INSERT INTO reservations (during) VALUES ('[2001-01-01, 2001-01-02)') RETURNING *)
INSERT INTO allocations (reservation, node, share, during) SELECT id, 'a2', 'cpus=5', during FROM made;
SELECT * FROM steps(capacity(during => '(, 2002-01-01)'));
SELECT * FROM verify_index();

SELECT capacity(measure => 'spare');
SELECT capacity('cpsu > 1');

DROP EXTENSION nodegroup;
