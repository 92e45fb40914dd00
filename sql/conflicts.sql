-- What the view conflicts finds, and that repair, the status views and booking agree with it.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

-- Racks a, b and c have three nodes each.
CREATE FUNCTION public.begin_with(rules jsonb) RETURNS text LANGUAGE sql AS $$
    DELETE FROM reservations;
    DELETE FROM nodes;
    SELECT register_node(h, jsonb_build_object('rack', left(h, 1), 'os', 'linux'), 'cpus=8', '{"load_avg": 1}')
    FROM hostlist('a[1-3],b[1-3],c[1-3]') h;
    SELECT hostlist_agg(node) FROM reserve('{"start": "2100-01-01", "duration": "1 day"}' || rules);
$$;
CREATE FUNCTION public.put(hosts text, changes jsonb) RETURNS void LANGUAGE sql AS $$
    UPDATE nodes SET properties = properties || changes WHERE name IN (SELECT hostlist(hosts))
$$;
-- The conflicts, the nodes after a repair, and the conflicts that are then left.
CREATE FUNCTION public.outcome(OUT broken text, OUT repaired text, OUT left_over bigint) LANGUAGE plpgsql AS $$
BEGIN
    broken := (SELECT string_agg(node || ':' || cause, ' ' ORDER BY node, cause) FROM conflicts);
    repaired := (SELECT hostlist_agg(node) FROM repair((SELECT max(id) FROM reservations)));
    left_over := (SELECT count(*) FROM conflicts);
END $$;

-- A filter counts for properties and capacity, but not for load or for what is booked.
SELECT begin_with('{"nodes": 2, "per_node": "cpus=1", "filter": "os = ''linux'' and total(cpus) >= 8"}');
SELECT put('a1', '{"os": "windows"}'), register_node('a2', capacity => 'cpus=4') > 0;
SELECT * FROM outcome();
SELECT begin_with('{"per_node": "cpus=6", "filter": "load_avg < 2 and cpus >= 8"}');
SELECT report_load('a1', '{"load_avg": 50}');
SELECT * FROM outcome();

-- A renamed rack harms nothing, and a repair then stays in it. A node that leaves is lost.
SELECT begin_with('{"nodes": 2, "same": "rack"}');
SELECT put('a[1-3]', '{"rack": "z"}');
SELECT * FROM outcome();
SELECT set_available('a1', false);
SELECT * FROM outcome();
SELECT begin_with('{"nodes": 2, "same": "rack"}');
SELECT put('a1', '{"rack": "b"}');
SELECT * FROM outcome();

SELECT begin_with('{"nodes": 2, "hosts": "a[1-3]"}');
UPDATE nodes SET name = 'x1' WHERE name = 'a1';
SELECT * FROM outcome();

SELECT begin_with('{"nodes": 2, "max_per": {"rack": 1}}');
SELECT put('b1', '{"rack": "a"}');
SELECT * FROM outcome();

SELECT begin_with('{"nodes": 4, "max_groups": {"rack": 2}}');
SELECT put('a1', '{"rack": "d"}');
SELECT * FROM outcome();

SELECT begin_with('{"parts": [{"nodes": 2, "same": "rack"}, {"nodes": 1}], "apart": "rack"}');
SELECT put('b1', '{"rack": "a"}');
SELECT * FROM outcome();

-- Two exclusive bookings whose shares fit, as replication can bring them.
SELECT begin_with('{"per_node": "cpus=1", "exclusive": true}');
SELECT node FROM reserve('{"per_node": "cpus=1", "exclusive": true, "start": "2100-01-02", "duration": "1 day"}');
SET session_replication_role = replica;
UPDATE allocations SET during = tstzrange('2100-01-01 18:00', upper(during)) WHERE lower(during) = '2100-01-02';
RESET session_replication_role;
SELECT DISTINCT during FROM conflicts;
SELECT * FROM outcome();

-- The status follows plain SQL.
SELECT begin_with('{}');
UPDATE allocations SET during = '[2100-01-01,2100-01-05)';
SELECT ends FROM reservation_status;

-- A booking goes round the groups that hidden nodes hold or use, and waits for them.
SELECT begin_with('{"hosts": "a1", "exclusive": ["rack"]}');
SELECT node FROM reserve('{"hosts": "b1", "start": "2100-01-01", "duration": "1 day"}');
SELECT put('a1,b1', '{"codename": "x"}');
CREATE ROLE regress_tenant;
SELECT grant_access('regress_tenant', 'booker');
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_nodes ON nodes USING (name NOT IN ('a1', 'b1'));
SET ROLE regress_tenant;
BEGIN;
SELECT node FROM reserve('{"exclusive": ["rack"], "start": "2100-01-01", "duration": "1 hour"}');
SELECT node FROM reserve('{"start": "2100-01-01", "duration": "1 hour"}');
SELECT node, during FROM reserve('{"hosts": "a2", "start": "earliest", "not_before": "2100-01-01", "duration": "1 hour"}');
ROLLBACK;
SELECT node FROM reserve('{"nodes": 8, "duration": "1 hour"}');
SELECT node FROM try_reserve('{"same": "codename", "duration": "1 hour"}');
SELECT node FROM try_reserve('{"hosts": "a1", "duration": "1 hour"}');
RESET ROLE;
SELECT * FROM verify_index();

DROP FUNCTION begin_with, put, outcome;
DROP EXTENSION nodegroup;
DROP ROLE regress_tenant;
