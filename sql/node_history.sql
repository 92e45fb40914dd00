CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

-- Each state, with whether it starts where the one before ended, and whether it is the present one.
CREATE VIEW public.states AS
SELECT node_id, node, properties, capacity, available,
       CASE WHEN lower(during) = lag(upper(during)) OVER (PARTITION BY node_id ORDER BY during) THEN 'follows'
            WHEN lower_inf(during) THEN 'always' ELSE 'begins' END AS start,
       CASE WHEN upper_inf(during) THEN 'lasts' ELSE 'ended' END AS finish
FROM node_history ORDER BY node_id, during;

-- Draining a node today leaves its use in yesterday's figures.
SELECT register_node('n1', '{"rack": "a"}', 'cpus=8');
SELECT node FROM reserve('{"duration": "0.1 seconds"}');
SELECT FROM pg_sleep(0.2);
SELECT set_available('n1', false);
SELECT max_capacity(capacity(NULL, w, 'used'), w) FROM tstzrange(now() - interval '1 day', now()) w;
SELECT is_empty(capacity(measure => 'total'));

-- A reason, load and a write that changes nothing end no state.
SELECT set_available('n1', false, 'fans'), report_load('n1', '{"load_avg": 3}');
UPDATE nodes SET load_scaling = '{"load_avg": 2}', properties = '{"RACK": "a"}';
TABLE states;

-- A state begins with its statement. One that ends within it, or is rolled back, leaves nothing.
DO $$ BEGIN
    UPDATE nodes SET capacity = 'cpus=1';
    UPDATE nodes SET capacity = 'cpus=4', available = true, name = 'm1', properties = '{"rack": "b"}';
    PERFORM register_node('brief'), unregister_node('brief');
    ASSERT (SELECT lower(during) = statement_timestamp() FROM node_history WHERE node = 'm1');
END $$;
BEGIN;
UPDATE nodes SET capacity = 'cpus=99';
ROLLBACK;
INSERT INTO nodes (id, name) VALUES (1, 'm1') ON CONFLICT DO NOTHING;
TABLE states;

-- A filter reads the name, properties and capacity of the time, and the latest load.
SELECT filter, max_capacity(capacity(filter, w, 'total'), w)
FROM tstzrange(NULL, now()) w,
     unnest(ARRAY[$$rack = 'a'$$, $$rack = 'b'$$, $$name = 'n1'$$, 'cpus < 8', 'load_avg = 6', 'load_avg = 3']) filter;
SELECT capacity('rakc = 1', '(,)');

-- An import, the mirror, COPY and a replica's session are all seen.
SELECT import_nodes('i1 : rack=r1');
SELECT import_nodes('i1 : rack=r2');
CREATE TABLE public.hosts (name text PRIMARY KEY, cpus int, vintage int);
INSERT INTO hosts VALUES ('h1', 2, 1999);
SELECT attach('hosts', '{"name": "name", "capacity": {"cpus": "cpus"}, "properties": {"vintage": "vintage"}}');
UPDATE hosts SET cpus = 3;
DELETE FROM hosts;
SELECT detach('hosts');
COPY nodes (name) FROM stdin;
c1
\.
SET session_replication_role = replica;
UPDATE nodes SET capacity = 'cpus=7' WHERE name = 'c1';
RESET session_replication_role;
SELECT node, properties, capacity, start, finish FROM states WHERE node_id > 1;

-- Only the past has this term.
SELECT max_capacity(capacity('vintage = 1999', '(,)', 'total'), '(,)');
SELECT group_key FROM group_usage(tstzrange(now() - interval '1 day', now()), '{vintage}');

-- A later alias reaches the past too.
INSERT INTO terms (name, kind) VALUES ('year', 'property');
INSERT INTO aliases (name, term) VALUES ('vintage', 'year');
SELECT max_capacity(capacity('vintage = 1999', '(,)', 'total'), '(,)');
SELECT group_key FROM group_usage(tstzrange(now() - interval '1 day', now()), '{vintage}');

-- What a site's trigger overwrites at once has never been.
CREATE FUNCTION public.stamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE nodegroup.nodes SET properties = jsonb_build_object('seen', NEW.capacity::text) WHERE id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER a_stamp AFTER INSERT OR UPDATE OF capacity ON nodes FOR EACH ROW EXECUTE FUNCTION stamp();
INSERT INTO nodes (name, capacity) VALUES ('s1', 'cpus=1');
UPDATE nodes SET capacity = 'cpus=2' WHERE name = 's1';
SELECT properties, capacity, start, finish FROM states WHERE node = 's1';
DROP FUNCTION stamp CASCADE;

-- History outlives its node, whose id may then be another's.
DELETE FROM reservations;
DELETE FROM node_history WHERE node_id > 1;
SELECT node, start, finish FROM states WHERE node_id > 1;
TRUNCATE nodes RESTART IDENTITY;
SELECT register_node('new', '{"rack": "a"}', 'cpus=2'), register_node('secret', '{"rack": "b"}', 'cpus=16');
UPDATE nodes SET capacity = capacity + 'cpus=1';
SELECT node_id, node, capacity, start, finish FROM states WHERE node_id <= 2;

-- A role sees the past of the nodes that it sees now, and no other with the same id.
CREATE ROLE regress_historian;
SET ROLE regress_historian;
SELECT count(*) FROM node_history WHERE node = 'nobody';
RESET ROLE;
SELECT grant_access('regress_historian', 'viewer');
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON nodes USING (properties ->> 'rack' = 'a');
CREATE FUNCTION public.peek(text) RETURNS boolean LANGUAGE plpgsql COST 0.0001 AS $$
BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END $$;
SET ROLE regress_historian;
SELECT node, capacity FROM node_history WHERE peek(node) ORDER BY during;
SELECT max_capacity(capacity('cpus > 0', '(,)', 'total'), '(,)');
SELECT group_key FROM group_usage(tstzrange(now() - interval '1 day', now()), '{rack}');
DELETE FROM node_history;
RESET ROLE;

-- An admin prunes what it sees. The present stays, with its start.
SELECT grant_access('regress_historian', 'admin');
SET ROLE regress_historian;
DELETE FROM node_history RETURNING node, capacity;
RESET ROLE;
DELETE FROM node_history WHERE node = 'm1' RETURNING node;
SELECT node_id, node, capacity, start, finish FROM states WHERE node_id <= 2;
DELETE FROM node_history WHERE upper(during) < now();
SELECT node, start, finish FROM states;
SELECT count(*) AS rows_left FROM _past_nodes;
DROP POLICY own ON nodes;
ALTER TABLE nodes DISABLE ROW LEVEL SECURITY;

-- Hours by group. Rack r1 is held for an hour through a1, b1 is shared, and maintenance is not offered.
TRUNCATE nodes, reservations;
INSERT INTO nodes (name, properties, capacity) VALUES
    ('a1', '{"rack": "r1", "switch": ["s1", "s2", "s1"], "gen": 1}', 'cpus=8,memory=1GiB'),
    ('a2', '{"rack": "r1", "switch": "s1", "gen": 1.0}', 'cpus=4'),
    ('b1', '{"rack": "r\"2", "gen": "1"}', 'cpus=2');
SELECT node FROM reserve('{"hosts": "a1", "exclusive": ["rack"], "start": "2100-01-01 01:00", "duration": "1 hour"}');
SELECT node FROM generate_series(1, 2) i,
    reserve(jsonb_build_object('hosts', 'b1', 'per_node', 'cpus=0.' || i, 'start', '2100-01-01 09:40', 'duration', '1 hour'));
SELECT FROM maintenance('a2', '[2100-01-01 05:00, 2100-01-01 08:00)');
\set hours '[2100-01-01 00:00, 2100-01-01 10:00)'
SELECT * FROM group_usage(:'hours', '{rack}');
SELECT * FROM group_usage(:'hours', '{}');
SELECT * FROM group_usage(:'hours', '{gen}');
SELECT * FROM group_usage(:'hours', '{Switch,rack,RACK}');
SELECT count(*) FROM group_usage('empty', '{rack}');
SELECT * FROM group_usage(:'hours', '{rakc}');
SELECT * FROM group_usage('[2100-01-01,)', '{rack}');
SELECT * FROM group_usage('[2100-01-01,infinity)', '{rack}');
SELECT * FROM group_usage(:'hours', '{rack,NULL}');
SELECT * FROM group_usage(NULL, '{rack}');

-- Bookings that are loaded from another system date their nodes back.
WITH made AS (INSERT INTO reservations (during) VALUES ('[2001-01-01 04:00, 2001-01-01 06:00)') RETURNING *)
INSERT INTO allocations (reservation, node, share, during) SELECT id, 'a2', 'cpus=3', during FROM made;
SELECT * FROM group_usage('[2001-01-01 00:00, 2001-01-01 10:00)', '{rack}');

DROP VIEW states;
DROP TABLE hosts;
DROP FUNCTION peek;
DROP EXTENSION nodegroup;
DROP ROLE regress_historian;
