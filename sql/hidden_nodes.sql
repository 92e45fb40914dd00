-- Once nodes has row security, the other tables show nothing about a hidden node.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE ROLE regress_tenant;
SELECT grant_access('regress_tenant', 'booker');
CREATE TEMP VIEW secured AS
SELECT relname, relrowsecurity, ARRAY(SELECT polname FROM pg_policy WHERE polrelid = c.oid ORDER BY 1)
FROM pg_class c WHERE relnamespace = 'nodegroup'::regnamespace
  AND (relrowsecurity OR oid IN (SELECT polrelid FROM pg_policy)) ORDER BY 1;

SELECT count(register_node(name, jsonb_build_object('rack', substring(name, '^\D+')), 'cpus=8', '{"load_avg": 1}'))
FROM hostlist('open[1-100],secret[1-100]') name;
SELECT name, count(*)
FROM (VALUES ('visible', '{"hosts": "open1"}'::jsonb), ('secret', '{"hosts": "secret1"}'),
             ('partly secret', '{"hosts": "open2,secret2", "nodes": 2}'),
             ('could have been secret', '{"parts": [{"hosts": ["open3", "secret3"]}]}'),
             ('wide', '{"hosts": "open[10-99]", "nodes": 90}'),
             ('cancelled', '{"start": "2100-01-01"}'),
             ('cancelled secret', '{"start": "2100-01-01", "hosts": "secret4"}')) AS bookings (name, request),
     reserve(request || '{"duration": "1 day"}', name)
GROUP BY name ORDER BY name;
SELECT maintenance('secret[1,5]', tstzrange(now(), NULL), 'secret repairs') > 0;
SELECT maintenance('secret6', '[2100-01-01,)', 'secret plans') > 0;
SELECT count(release(id)) FROM reservations WHERE lower(during) > '2099-01-01';
SELECT add_dag('dag');
SELECT add_job('dag', 'runs', 0, '{"hosts": "open4", "duration": "1 day"}'),
       add_job('dag', 'runs in secret', 0, '{"hosts": "secret7", "duration": "1 day"}'),
       add_job('dag', 'too big for a secret', 0, '{"per_node": "cpus=9", "duration": "1 day"}');
SELECT add_job('dag', 'waits', 0, '{"duration": "1 day"}', '{runs}'),
       add_job('dag', 'waits for a secret', 0, '{"hosts": "secret8", "duration": "1 day"}', '{runs}');
SELECT count(*) FROM schedule();
ANALYZE nodes, allocations, metrics, reservations, jobs;
SELECT count(*) FROM secured;

ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY open_rack ON nodes USING (properties ->> 'rack' = 'open');
TABLE secured;
SELECT relation, kind, name FROM site_additions;

SET ROLE regress_tenant;
SELECT count(*), count(*) FILTER (WHERE node ~ 'secret') FROM allocations;
SELECT count(*), max(node_id) FROM metrics;
SELECT node_id FROM metrics WHERE node_id IN (100, 101);
SELECT name FROM reservations ORDER BY id;
SELECT name FROM jobs ORDER BY id;
SELECT count(*) FROM pg_stats WHERE schemaname = 'nodegroup' AND tablename IN ('nodes', 'allocations', 'metrics', 'reservations', 'jobs');
SELECT concat(report(), ARRAY(SELECT s FROM node_status s), ARRAY(SELECT s FROM reservation_status s),
              ARRAY(SELECT c FROM conflicts c), ARRAY(SELECT e FROM explain('{"nodes": 150, "duration": "1 hour"}') e),
              ARRAY(SELECT h FROM bucket_heaps h)) ~ 'secret';
SELECT count(nodes) FROM shared_indexes;

-- Priorities say nothing about nodes, and are those of the whole DAG.
SELECT count(*) FROM job_priorities('dag');
SELECT count(*) FROM jobs;

-- A booker keeps its own reservation when a node of it is hidden, and can give it back.
SELECT reservation AS own FROM reserve('{"hosts": "open5", "duration": "1 day"}', 'own') \gset
RESET ROLE;
UPDATE nodes SET properties = '{"rack": "secret"}' WHERE name = 'open5';
SET ROLE regress_tenant;
SELECT name, (SELECT count(*) FROM allocations WHERE reservation = id) FROM reservations WHERE id = :own;
SELECT release(:own);
RESET ROLE;

-- A host that has been removed hides no reservation, and a job shows no host that its reservation lacks.
SELECT node FROM reserve('{"hosts": "open[6-7]", "duration": "1 day"}', 'outlives a host');
SELECT unregister_node('open7');
UPDATE jobs SET request = request || '{"hosts": "secret9"}' WHERE name = 'runs';
SET ROLE regress_tenant;
SELECT count(*) FROM reservations WHERE name = 'outlives a host';
SELECT name FROM jobs;
RESET ROLE;

-- An admin whom the policy binds still does its work, and sees every job.
SELECT grant_access('regress_tenant', 'admin');
SET ROLE regress_tenant;
SELECT register_node('open101', '{"rack": "open"}', metrics => '{"load_avg": 2}') > 0;
SELECT report_load('open101', '{"load_avg": 3}');
SELECT metrics FROM metrics JOIN nodes ON id = node_id WHERE name = 'open101';
SELECT release(maintenance('open101', '[2100-01-01,)'));
SELECT node, release(reservation) FROM reserve('{"hosts": "open101", "start": "2100-01-01", "duration": "1 day"}', owner => 'ann');
SELECT unregister_node('open101');
SELECT count(*) FROM jobs;
\set VERBOSITY sqlstate
SELECT unregister_node('open2');
INSERT INTO metrics (node_id) VALUES (101);
\set VERBOSITY terse
UPDATE nodes SET name = 'renamed' WHERE name = 'open2';
SELECT node FROM allocations WHERE node_id = 2;
RESET ROLE;
SELECT count(*) FROM metrics;
SELECT grant_access('regress_tenant', 'booker');

-- The views ask about a reservation once, and not again for each of its 90 nodes.
CREATE TEMP VIEW rows_read AS
SELECT sum(seq_tup_read + idx_tup_fetch) AS n FROM pg_stat_xact_user_tables WHERE relname IN ('allocations', 'nodes');
BEGIN;
SELECT maintenance('open[10-99]', tstzrange(now(), NULL), 'wide repairs') AS repairs \gset
SELECT n AS before FROM rows_read \gset
SET ROLE regress_tenant;
SELECT count(*) FROM node_status WHERE state = 'maintenance' AND reason = 'wide repairs' AND owner IS NOT NULL;
SELECT count(*) FROM conflicts WHERE blocked_by = :repairs;
RESET ROLE;
SELECT n - :before BETWEEN 90 AND 30000 AS read_few FROM rows_read;
ROLLBACK;
SET ROLE regress_tenant;
SELECT _sees_nodes('{2,1,2}'), _sees_nodes('{1,101}'), _sees_nodes('{1,1000}'), _sees_nodes('{}');
RESET ROLE;

-- A policy on nodes may read the tables that follow it.
ALTER POLICY open_rack ON nodes USING (id IN (
    SELECT node_id FROM allocations JOIN reservations r ON r.id = reservation WHERE r.name = 'visible'));
SET ROLE regress_tenant;
SELECT name FROM nodes;
SELECT node FROM allocations;
RESET ROLE;
ALTER POLICY open_rack ON nodes USING (properties ->> 'rack' = 'open');

-- A site's own row security decides among the rows that are left, and none of it shows more.
ALTER TABLE metrics ENABLE ROW LEVEL SECURITY;
SET ROLE regress_tenant;
SELECT count(*) FROM metrics;
RESET ROLE;
CREATE POLICY even ON metrics USING (node_id % 2 = 0);
DROP POLICY nodegroup_hidden_nodes ON metrics;
ALTER TABLE allocations DISABLE ROW LEVEL SECURITY;
SET ROLE regress_tenant;
SELECT count(*), max(node_id) FROM metrics;
SELECT count(*) FROM allocations WHERE node ~ 'secret';
RESET ROLE;
TABLE secured;

-- Only the site's is left when nodes has none.
ALTER TABLE nodes DISABLE ROW LEVEL SECURITY;
TABLE secured;

-- Who may not read nodes learns nothing from the functions behind the policies.
SELECT grant_access('regress_tenant', 'none');
SET ROLE regress_tenant;
SELECT _sees_node(1);
SELECT _sees_nodes('{}');
SELECT _sees_nodes_of(1000, NULL);
RESET ROLE;

ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
DROP EXTENSION nodegroup;
DROP ROLE regress_tenant;
