CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\set VERBOSITY terse
\set ten '\'{"start": "2100-01-01 10:00Z", "duration": "4 hours"}\'::jsonb'

CREATE VIEW public.broken AS SELECT * FROM conflicts ORDER BY reservation, node, cause, during;
CREATE VIEW public.held AS
SELECT reservation, part, node, share, tasks FROM allocations WHERE NOT maintenance ORDER BY 1, 2, 3;

-- Starts again with nodes such as a1, whose letter is the rack.
CREATE PROCEDURE public.fleet(hosts text, capacity resources DEFAULT 'cpus=8') LANGUAGE sql AS $$
    TRUNCATE reservations, allocations, nodes RESTART IDENTITY;
    INSERT INTO nodes (name, properties, capacity)
    SELECT host, jsonb_build_object('rack', upper(left(host, 1)), 'os', 'linux'), capacity
    FROM hostlist(hosts) host $$;
CREATE PROCEDURE public.relabel(node text, patch jsonb) LANGUAGE sql AS $$
    UPDATE nodes SET properties = properties || patch WHERE name = node $$;

-- Maintenance and repair.
CALL fleet('a[1-3],b1');
SELECT node FROM reserve(:ten || '{"nodes": 2, "same": ["rack"]}', 'X');
SELECT * FROM repair(1);
SELECT maintenance('a2', '[2100-01-01 12:00Z,2100-01-01 13:00Z)');
TABLE broken;
SELECT reservation AS other FROM reserve(:ten || '{"hosts": "a3"}') \gset
\set VERBOSITY default
SELECT * FROM repair(1);
\set VERBOSITY terse
\echo :LAST_ERROR_SQLSTATE
TABLE held;
SELECT release(:other);
SELECT * FROM repair(1);
TABLE broken;
TABLE held;

-- Each cause. A value among several still counts, and so does a part's own match in a fallback.
CALL fleet('a[1-6],b[1-2]', 'cpus=8,gpus=1');
SELECT count(*) FROM reserve(:ten || '{"nodes": 9, "otherwise": [{"nodes": null, "same": "rack",
    "parts": [{"copies": 2, "nodes": 2}, {"match": {"OS": ["LINUX", "bsd"]}}]}]}');
CALL relabel('a1', '{"rack": ["B", "A"], "os": "darwin"}');
CALL relabel('a5', '{"os": ["darwin", "bsd"]}');
TABLE broken;
CALL relabel('a1', '{"rack": null}');
CALL relabel('a5', '{"os": "darwin"}');
SELECT set_available('a2', false), register_node('a3', capacity => 'cpus=8');
ALTER TABLE nodes DISABLE TRIGGER guard_deleted;
DELETE FROM nodes WHERE name = 'a4';
ALTER TABLE nodes ENABLE TRIGGER guard_deleted;
TABLE broken;
SELECT node FROM repair(1);
\echo :LAST_ERROR_SQLSTATE
UPDATE reservations SET request = '{"match": 7}';
SELECT count(*) FROM conflicts;

-- A shrunken node breaks only those that use the term, while too much is booked. One repair cures both.
CALL fleet('a[1-2]', 'cpus=8,gpus=1');
SELECT node FROM reserve(:ten || '{"per_node": "cpus=4"}');
SELECT node FROM reserve('{"per_node": "cpus=4", "start": "2100-01-01 13:00Z", "duration": "2 hours"}');
SELECT node FROM reserve(:ten || '{"per_node": "gpus=1"}');
SELECT register_node('a1', capacity => 'cpus=6,gpus=1');
TABLE broken;
SELECT node, share FROM repair(2);
SELECT node, share FROM repair(1);
TABLE broken;

-- A whole node that shrank is replaced, or else taken as it now is.
CALL fleet('a[1-2]');
SELECT node FROM reserve(:ten);
SELECT register_node('a1', capacity => 'cpus=4');
SELECT node, share FROM repair(1);
SELECT set_available('a1', false), register_node('a2', capacity => 'cpus=2');
SELECT node, share FROM repair(1);
TABLE broken;

-- A held rack does not keep its own holder out, and a node that moves into it is in conflict.
CALL fleet('a[1-3],b[1-2],c[1-2]');
SELECT node FROM reserve(:ten || '{"nodes": 2, "match": {"rack": "A"}, "exclusive": ["rack"]}');
SELECT node FROM reserve('{"per_node": "cpus=1", "start": "2100-01-01 13:00Z", "duration": "2 hours"}');
SELECT node FROM reserve(:ten || '{"exclusive": ["rack"]}');
CALL relabel('b1', '{"rack": "A"}');
TABLE broken;
CALL relabel('c1', '{"rack": "A"}');
TABLE broken;
SELECT node FROM repair(2);
SELECT node FROM repair(3);
SELECT set_available('a1', false);
SELECT node FROM repair(1);
SELECT reservation, node, exclusive_groups FROM allocations ORDER BY 1, 2;
TABLE broken;

-- The best rank among those that meet the filter, in every occurrence; a lost group moves whole.
CALL fleet('a[1-5],b[1-2]');
SELECT count(report_load(name, jsonb_build_object('load_avg', ('{1,2,5,4,3,6,7}'::int[])[id]))) FROM nodes;
SELECT count(*) FROM reserve(:ten || '{"nodes": 2, "same": "rack", "rank": "load_avg",
    "filter": "name <> ''a5''", "every": "1 day", "until": "2100-01-03"}');
SELECT maintenance('a1', '[2100-01-02 13:00Z,)');
TABLE broken;
SELECT node, group_key, score, during FROM repair(1);
SELECT set_available('a[2,4]', false);
SELECT DISTINCT node, group_key FROM repair(1) ORDER BY 1;

-- max_per and max_groups count the kept nodes.
CALL fleet('a[1-2],b[1-2],c1');
SELECT node FROM reserve(:ten || '{"nodes": 2, "max_per": {"rack": 1}}');
SELECT set_available('b1', false);
SELECT node FROM repair(1);
CALL fleet('a1,b1,c1,b2');
SELECT node FROM reserve(:ten || '{"nodes": 3, "max_groups": {"rack": 2}}');
SELECT set_available('b1', false);
SELECT node FROM repair(1);
\echo :LAST_ERROR_SQLSTATE

-- Copies stay apart, and the first choice for one part is not allowed to starve another.
CALL fleet('a[1-4],b[1-2],c[1-2]');
SELECT part, node FROM reserve(:ten || '{"parts": [{"copies": 2, "nodes": 2, "same": "rack", "fit": "largest"}],
    "apart": "rack"}');
SELECT set_available('a1,b[1-2]', false);
SELECT part, node, group_key FROM repair(1);
CALL fleet('a[1-2],b[1-2]');
SELECT part, node FROM reserve(:ten || '{"parts": [{"nodes": 1}, {"hosts": "a2,b1"}]}');
SELECT set_available('a[1-2]', false);
SELECT part, node FROM repair(1);

-- A part may move onto a node that it can share. Tasks and totals move as they are, or else split.
CALL fleet('a[1-2]');
SELECT part, node FROM reserve(:ten || '{"share_nodes": true, "parts": [
    {"per_node": "cpus=5", "hosts": "a2"}, {"per_node": "cpus=3"}, {"per_node": "cpus=1"}]}');
SELECT set_available('a1', false);
SELECT part, node FROM repair(1);
SELECT register_node('a2', capacity => 'cpus=9');
SELECT part, node, share FROM repair(1);
CALL fleet('a[1-3]');
SELECT count(register_node(host, capacity => 'cpus=4')) FROM hostlist('s[1-2]') host;
SELECT node, tasks FROM reserve(:ten || '{"tasks": 7, "per_task": "cpus=2"}');
SELECT set_available('a1', false);
SELECT node, share, tasks FROM repair(1);
SELECT set_available('a2', false);
SELECT node, share, tasks FROM repair(1);
SELECT release(1), set_available('a1', true);
SELECT node, share FROM reserve(:ten || '{"total": "cpus=15"}');
SELECT set_available('a1', false);
SELECT node, share FROM repair(2);

-- The past stays as history, and what has finished is in no conflict.
CALL fleet('a[1-3]');
SELECT node FROM reserve('{"nodes": 2, "duration": "infinity"}');
SELECT set_available('a1', false);
SELECT node, lower(during) = statement_timestamp() AS from_now, upper_inf(during), cause FROM conflicts;
SELECT node, lower(during) = statement_timestamp() AS from_now FROM repair(1);
SELECT node, upper(during) = (SELECT lower(during) FROM allocations WHERE node = 'a3') AS hands_over
FROM allocations ORDER BY 1;
SELECT release(1), set_available('a[1-3]', false);
TABLE broken;
SELECT node FROM repair(1);

SELECT * FROM repair(99);
SELECT * FROM repair(NULL);
CALL fleet('a[1-3]');
INSERT INTO reservations (during) VALUES ('[2100-01-01,)');
INSERT INTO allocations (reservation, node, during) VALUES (1, 'a1', '[2100-01-01,)');
SELECT node FROM repair(1);
SELECT set_available('a1', false);
SELECT node FROM repair(1);

-- Only the owner or a portal repairs, and a reader sees only what it may read.
CREATE ROLE regress_repair_user;
GRANT USAGE ON SCHEMA nodegroup TO regress_repair_user;
GRANT SELECT ON conflicts TO regress_repair_user;
SELECT node FROM reserve(:ten, owner => 'regress_repair_user');
SELECT set_available('a2', false);
SET ROLE regress_repair_user;
SELECT * FROM conflicts;
SELECT node FROM repair(2);
RESET ROLE;
GRANT SELECT ON nodes, allocations, reservations TO regress_repair_user;
GRANT EXECUTE ON FUNCTION repair TO regress_repair_user;
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_nodes ON nodes USING (name <> 'a1');
SET ROLE regress_repair_user;
SET search_path = '';
SELECT reservation, node, cause FROM nodegroup.conflicts;
SELECT node FROM nodegroup.repair(1);
SELECT node FROM nodegroup.repair(2);
RESET ROLE;
SELECT * FROM nodegroup.verify_index();

DROP VIEW public.broken, public.held;
DROP PROCEDURE public.fleet, public.relabel;
DROP OWNED BY regress_repair_user;
DROP ROLE regress_repair_user;
DROP EXTENSION nodegroup;
