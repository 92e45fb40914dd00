-- A view reads single nodes and reservations in one way, and the whole fleet in another. Both must agree.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET client_min_messages = warning;

-- On tables that were never analyzed, the planner's guesses must not reach jit_above_cost.
DO $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) TABLE attach_errors' INTO plan;
    ASSERT (plan #>> '{0,Plan,Total Cost}')::float8 < 50000, plan #>> '{0,Plan,Total Cost}';
END $$;

-- The first hundred nodes only use up what a query may spend on single ones.
INSERT INTO nodes (name, capacity) SELECT 'spare' || i, 'disk=1' FROM generate_series(1, 100) i;
INSERT INTO nodes (name, properties, capacity, turnaround)
SELECT 'n' || i, jsonb_build_object('rack', 'r' || i / 4, 'os', 'linux'), 'cpus=8,gpus=2', '1 hour' FROM generate_series(0, 39) i;
SELECT set_devices('gpus', 'n[0-11]');
INSERT INTO pools (name, capacity) VALUES ('licences', 'matlab=9');
SELECT count(*) FROM generate_series(0, 31) i, reserve(jsonb_build_object(
    'hosts', format('n[%s-%s]', i % 16, i % 16 + 1), 'nodes', 2, 'per_node', 'cpus=2,gpus=0.5', 'match', '{"os": "linux"}'::jsonb,
    'duration', (1 + i) || ' hours') || CASE WHEN i IN (30, 31) THEN '{"pooled": "matlab=2"}' ELSE '{}' END::jsonb, owner => 'user' || i % 5);
SELECT count(*) FROM unnest('{n20,n24,n28}'::text[]) host,
    reserve(jsonb_build_object('hosts', host, 'exclusive', '["rack"]'::jsonb, 'duration', '1 day'), owner => 'racks');
SELECT count(*) FROM reserve('{"hosts": "n36", "duration": "1 day"}', 'cleaned');
SELECT release(id) FROM reservations WHERE name = 'cleaned';
SELECT reservation AS unlisted FROM reserve('{"nodes": 3, "match": {"rack": "r8"}, "same": ["os"], "duration": "1 day"}') LIMIT 1 \gset

SELECT FROM maintenance('n[2-3],n21', tstzrange(now(), now() + '2 hours'), 'fans');
SELECT FROM group_maintenance('{"rack": "none"}', tstzrange(now(), now() + '2 hours'), 'empty');
SELECT set_available('n5', false);
UPDATE nodes SET capacity = 'cpus=3,gpus=2' WHERE name = 'n7';
UPDATE nodes SET properties = properties || '{"os": "bsd"}' WHERE name IN ('n9', 'n33');
UPDATE nodes SET properties = properties || '{"rack": "r6"}' WHERE name = 'n13';
UPDATE nodes SET properties = properties || '{"rack": "r9"}' WHERE name = 'n34';
UPDATE devices SET available = false WHERE node = 'n10' AND position = 1;
INSERT INTO limits (name, account, at_once) VALUES ('few', 'user1', '{"nodes": 3}');
UPDATE pools SET capacity = 'matlab=1';

SELECT state, count(*) FROM node_status GROUP BY state ORDER BY state COLLATE "C";
SELECT DISTINCT cause COLLATE "C" FROM conflicts ORDER BY 1;

-- It is one statement, so the present is the same throughout.
CREATE FUNCTION pg_temp.compare(view text, key text, OUT rows bigint, OUT differing text[]) LANGUAGE plpgsql AS $$
DECLARE
    whole record;
    single text[];
BEGIN
    rows := 0;
    FOR whole IN EXECUTE format('SELECT %I::text AS key, array_agg(v::text ORDER BY v::text) AS rows FROM %I v GROUP BY 1', key, view) LOOP
        EXECUTE format('SELECT array_agg(v::text ORDER BY v::text) FROM %I v WHERE %I = %L', view, key, whole.key) INTO single;
        rows := rows + cardinality(whole.rows);
        IF single IS DISTINCT FROM whole.rows THEN
            differing := differing || whole.key;
        END IF;
    END LOOP;
    IF view = 'conflicts' AND rows <> (SELECT sum((SELECT count(*) FROM conflicts WHERE reservation = id)) FROM generate_series(1, 50) id) THEN
        differing := differing || 'the count'::text;
    END IF;
END $$;
CREATE TEMP VIEW compared WITH (security_invoker) AS
SELECT view, key, rows > 10 AS has_rows, differing
FROM (VALUES ('node_status', 'node'), ('device_status', 'node'), ('reservation_status', 'id'),
             ('conflicts', 'reservation'), ('conflicts', 'node')) AS lookups (view, key), pg_temp.compare(view, key);
TABLE compared;

-- The nodes that pass a filter are read one by one too. This one lets all pass that are booked.
SELECT capacity('cpus > 0', during, 'used') = capacity(NULL, during, 'used') AS same_use,
       ARRAY(SELECT calendar(during, 'cpus > 0')::text) = ARRAY(SELECT calendar(during)::text) AS same_calendar
FROM (VALUES (tstzrange(statement_timestamp() + '1 minute', statement_timestamp() + '90 minutes')), (NULL), ('(,)')) AS v (during);

-- The holder of rack r6 is hidden, and so are some shares on visible nodes.
CREATE ROLE regress_viewer;
SELECT grant_access('regress_viewer', 'viewer');
GRANT SELECT ON compared TO regress_viewer;
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_nodes ON nodes USING (name NOT IN ('n3', 'n24'));
CREATE POLICY some_shares ON allocations AS RESTRICTIVE USING (reservation % 4 <> 0);
SET ROLE regress_viewer;
TABLE compared;
SELECT node, state FROM node_status WHERE node IN ('n24', 'n25', 'n29');
-- Its request lists no hosts, so its rules are tested on its own nodes alone.
SELECT node, cause FROM conflicts WHERE reservation = :unlisted ORDER BY node;
SELECT count(*) FROM _claimed_node(100 + 4);
SELECT count(*) FROM generate_series(1, 40) r, _find_conflicts(r, 100 + 4);
RESET ROLE;
SELECT name FROM nodes WHERE id = 100 + 4;

SET client_min_messages = error;
DROP VIEW compared;
DROP EXTENSION nodegroup CASCADE;
DROP OWNED BY regress_viewer;
DROP ROLE regress_viewer;
