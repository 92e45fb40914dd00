CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION public.at(hour int, hours int DEFAULT 1) RETURNS jsonb
RETURN jsonb_build_object('start', timestamptz '2100-01-01' + hour * interval '1 hour', 'duration', hours || ' hours');
CREATE FUNCTION public.open_at(hour int) RETURNS text
RETURN (SELECT hostlist_agg(node) FROM pick(at(hour) || '{"nodes": "all"}'));

INSERT INTO nodes (name, properties, capacity) VALUES
    ('a1', '{"switch": "sw1", "row": 1}', 'cpus=4'), ('a2', '{"switch": ["sw1", "sw2"], "row": 2}', 'cpus=4'),
    ('b1', '{"switch": "sw2", "row": 1}', 'cpus=4'), ('b2', '{"switch": "sw2"}', 'cpus=4'), ('b3', '{"switch": "sw2"}', 'cpus=4');
SELECT node FROM reserve(at(9, 4) || '{"hosts": "b[1-3]", "per_node": "cpus=1"}', 'job');
SELECT group_maintenance('{"Switch": "sw1"}', '[2100-01-01 10:00, 2100-01-01 12:00)', 'firmware') AS outage \gset
SELECT kind, request, during, reason FROM reservations WHERE id = :outage;
SELECT open_at(8), open_at(10), open_at(12);

-- A node that is recabled or registered onto the switch is closed, and one that leaves it is open.
UPDATE nodes SET properties = properties || '{"switch": "sw1"}' WHERE name = 'b1';
SELECT register_node('c1', '{"switch": "sw1"}', 'cpus=4');
UPDATE nodes SET properties = properties || '{"switch": "sw2"}' WHERE name = 'a2';
SELECT open_at(10);
SELECT node, during, group_key FROM allocations WHERE reservation = :outage ORDER BY node;
SELECT * FROM reservation_status WHERE id = :outage;

-- Everything that places or checks knows of it.
SELECT * FROM conflicts;
SELECT group_key FROM groups(at(10) || '{"same": ["switch"], "per_node": "cpus=1"}');
SELECT detail FROM explain(at(10) || '{"hosts": "c1"}') WHERE step = 'maintenance';
SELECT during FROM pick('{"hosts": "c1", "start": "earliest", "not_before": "2100-01-01 09:30", "duration": "1 hour"}');
SELECT count(*) FROM pick('{"hosts": "c1", "start": "2099-12-30 11:00", "duration": "1 hour", "every": "1 day", "until": "2100-01-03"}');
INSERT INTO allocations (reservation, node, during) VALUES (1, 'c1', '[2100-01-01 11:00, 2100-01-01 13:00)');
SELECT capacity_at(capacity(), '2100-01-01 11:00');
SELECT node FROM repair(1);
SELECT count(*) FROM conflicts;

-- What is given back or added holds for the nodes that join afterwards too.
SELECT extend(:outage, '2100-01-01 16:00'), release(:outage, '[2100-01-01 13:00, 2100-01-01 14:00)');
SELECT extend(:outage, '2100-01-01 15:00');
SELECT extend(:outage, '2100-01-01 10:00');
UPDATE nodes SET name = 'c2', properties = '{"switch": "sw1"}' WHERE name = 'a2';
SELECT node, range_agg(during), count(*) FROM allocations WHERE reservation = :outage GROUP BY node ORDER BY node;
SELECT during FROM reservations WHERE id = :outage;

-- Its words keep their meaning.
INSERT INTO terms (name, kind) VALUES ('leaf', 'property');
INSERT INTO aliases (name, term) VALUES ('switch', 'leaf');
INSERT INTO aliases (name, term, value) VALUES ('sw1', 'switch', 'leaf1');

-- It keeps no node from being removed, and outlasts them all.
SELECT release(1);
SELECT unregister_node('c1');
TRUNCATE nodes;
SELECT * FROM reservation_status;
SELECT count(*) FROM repair(:outage);
SELECT during FROM reservations WHERE id = :outage;
SELECT extend(:outage, 'infinity');
SELECT register_node('d1', '{"switch": "sw1", "row": 1}'), register_node('d2', '{"switch": "sw1", "row": 2}');
SELECT open_at(9), open_at(10), open_at(13), open_at(99);
SELECT release(:outage), release(:outage);
SELECT register_node('d3', '{"switch": "sw1", "row": 1.0}');
SELECT open_at(10), during, (SELECT count(*) FROM reservation_status) FROM reservations WHERE id = :outage;
SELECT extend(:outage, 'infinity');

-- One that is running. A key has all its values, and a node is closed only while it is in the group.
SELECT group_maintenance('{"switch": "sw1", "row": 1}', '(,)', 'cooling') AS running \gset
UPDATE nodes SET properties = properties || jsonb_build_object('row', 3 - (properties -> 'row')::numeric) WHERE name < 'd3';
SELECT node, state, reason FROM node_status;
SELECT a.node, lower(a.during) = lower(r.during) AS from_the_start, upper_inf(a.during) AS still
FROM allocations a JOIN reservations r ON r.id = reservation WHERE id = :running ORDER BY node;
SELECT add_dag('d'), add_job('d', 'j', 0, '{"nodes": 2, "duration": "1 hour"}');
SELECT job, outcome FROM schedule();
DELETE FROM dags;
DO $$ BEGIN
    UPDATE nodes SET properties = '{}' WHERE name = 'd3';
    UPDATE nodes SET properties = '{"switch": "sw1", "row": 1}', name = 'd4' WHERE name = 'd3';
END $$;
SELECT node, upper_inf(during) FROM allocations WHERE reservation = :running ORDER BY node;
SELECT release(:running);
SELECT node, state FROM node_status;
SELECT count(*), bool_or(upper_inf(during)) FROM allocations WHERE reservation = :running;

-- The mirror and a replica's session are followed, and deleting the reservation ends it.
SELECT group_maintenance('{"pdu": "p1"}', '[2100-01-01,)') AS power \gset
CREATE TABLE public.hosts AS SELECT 'h1' AS name, 'p2' AS pdu;
SELECT FROM attach('hosts', '{"name": "name", "properties": {"pdu": "pdu"}}');
UPDATE hosts SET pdu = 'p1';
SET session_replication_role = replica;
UPDATE nodes SET properties = '{"pdu": "p1"}' WHERE name = 'd1';
RESET session_replication_role;
SELECT open_at(0);
-- It does not keep the node of a deleted row.
BEGIN;
DELETE FROM hosts;
SELECT count(*) FROM nodes WHERE name = 'h1';
ROLLBACK;
DELETE FROM reservations WHERE id = :power;
UPDATE nodes SET properties = '{"pdu": "p1"}' WHERE name = 'd2';
SELECT open_at(0);
SELECT detach('hosts');

-- blocked_by has a row for each reservation in the way, and is NULL where none is.
TRUNCATE reservations RESTART IDENTITY;
UPDATE nodes SET properties = jsonb_build_object('rack', name), capacity = 'cpus=2';
SELECT reservation FROM reserve(at(0, 6) || '{"hosts": "d1", "per_node": "cpus=2"}', owner => 'regress_tenant');
SELECT reservation FROM reserve(at(5, 3) || '{"hosts": "d2", "exclusive": ["rack"]}');
SELECT maintenance('d1', '[2100-01-01 01:00, 2100-01-01 03:00)'), group_maintenance('{"rack": "d2"}', '[2100-01-01 02:00, 2100-01-01 04:00)');
UPDATE nodes SET properties = '{"rack": "d2"}', capacity = 'cpus=1' WHERE name = 'd1';
SELECT * FROM conflicts ORDER BY during, cause;

-- It names only what the reader may see, and an admin cannot close nodes that are hidden from it.
CREATE ROLE regress_tenant;
SELECT grant_access('regress_tenant', 'admin');
SELECT group_maintenance('{"rack": "secret"}', '(,)');
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON nodes USING (name IN ('d1', 'd4'));
SET ROLE regress_tenant;
SELECT * FROM conflicts WHERE cause = 'maintenance' ORDER BY during;
SELECT id FROM reservation_status;
SELECT count(*) FROM _unfinished_group_maintenance();
SELECT group_maintenance('{"rack": "d2"}', '(,)');
SELECT group_maintenance('{"rack": "d4"}', '(,)') > 0;
RESET ROLE;

SELECT group_maintenance('{}', '(,)');
SELECT group_maintenance('"sw1"', '(,)');
SELECT group_maintenance('{"switch": ["sw1", "sw2"]}', '(,)');
SELECT group_maintenance('{"switch": "sw1", "row": null}', '(,)');
SELECT group_maintenance('{"switch": ""}', '(,)');
SELECT group_maintenance('{"switch": "a", "SWITCH": "b"}', '(,)');
SELECT group_maintenance('{"switch": "sw1"}', '[2001-01-01, 2001-01-02)');
SELECT group_maintenance('{"switch": "sw1"}', NULL);
SELECT * FROM verify_index();

DROP TABLE hosts;
DROP FUNCTION open_at, at;
DROP EXTENSION nodegroup;
DROP ROLE regress_tenant;
