CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_tenant;
SELECT grant_access('regress_tenant', 'booker');
INSERT INTO nodes (name, properties, capacity) VALUES
    ('secret1', '{"rack": "secret", "secret_label": 1}', 'cpus=100,secret_cards=1'),
    ('secret2', '{"rack": "secret"}', 'cpus=100'),
    ('open1', '{"rack": "open"}', 'cpus=1'), ('open2', '{"rack": "open"}', 'cpus=2');
SELECT node FROM reserve('{"hosts": "secret2", "duration": "1 hour"}', 'secret work');
SELECT maintenance('secret2', tstzrange(now(), NULL), 'secret repairs');
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY open_rack ON nodes USING (properties ->> 'rack' = 'open');

-- The owner has put all four into shared memory.
SELECT count(*) FROM pick(3);
SET ROLE regress_tenant;
SELECT count(*) FROM pick(3);
SELECT node FROM pick('{"nodes": "all"}');
SELECT group_key, nodes FROM groups(1, '{rack}');
SELECT node FROM rank_nodes('-cpus');
SELECT max(nodes), bool_or(e::text ~ 'secret') FROM explain('{"nodes": 3, "same": ["rack"]}') e;
SELECT amount FROM steps(capacity(measure => 'total'));
SELECT amount FROM steps(capacity(during => '(,)'));
SELECT node, state FROM node_status;
SELECT count(*) FROM reservation_status;
SELECT count(*) FROM conflicts;
SELECT count(*) FROM bucket_heaps;
SELECT count(*) FROM verify_index();
SELECT report() ~ 'open1', report() ~ 'secret';
SELECT count(*) FROM try_reserve('{"per_node": "cpus=50", "duration": "1 hour"}');
SELECT node FROM reserve('{"nodes": "all", "duration": "1 hour"}');
SELECT hosts FROM reservation_status;
\set VERBOSITY terse
SELECT FROM pick(1, '{secret_label}');
RESET ROLE;

-- A booking that a policy hides looks like room to pick, but reserve goes round it.
SELECT release(3);
SELECT node FROM reserve('{"hosts": "open1", "duration": "1 hour"}');
ALTER TABLE allocations ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON allocations USING (reservation IN (SELECT id FROM reservations WHERE owner = current_user));
SET ROLE regress_tenant;
SELECT node FROM pick(1);
SELECT reservation, node FROM reserve('{"duration": "1 hour"}');
SELECT count(*) FROM try_reserve('{"duration": "1 hour"}');
\set VERBOSITY sqlstate
SELECT count(*) FROM reserve('{"duration": "1 hour"}');
\set VERBOSITY terse
SELECT extend(5, statement_timestamp() + '2 hours');
SELECT node FROM repair(5);
RESET ROLE;
SELECT node FROM pick('{"nodes": "all"}');

-- A hidden node that holds a group closes the visible ones in it.
UPDATE nodes SET properties = properties || '{"feed": "a"}' WHERE name IN ('secret1', 'open1');
SELECT node FROM reserve('{"hosts": "secret1", "exclusive": ["feed"], "start": "2100-01-01", "duration": "1 hour"}');
SET ROLE regress_tenant;
SELECT count(*) FROM try_reserve('{"hosts": "open1", "start": "2100-01-01", "duration": "1 hour"}');
RESET ROLE;

-- What is held on a hidden node can be given back, but not shown or prolonged.
UPDATE nodes SET properties = '{"rack": "secret"}' WHERE name = 'open2';
SET ROLE regress_tenant;
SELECT extend(5, 'infinity');
SELECT node FROM repair(5);
SELECT release(5);
RESET ROLE;

-- A portal reaches only the reservations that it sees.
SELECT grant_access('regress_tenant', 'portal');
ALTER TABLE reservations ENABLE ROW LEVEL SECURITY;
CREATE POLICY customers ON reservations USING (owner LIKE 'customer%');
SET ROLE regress_tenant;
SELECT release(1);
SELECT extend(1, 'infinity');
SELECT node FROM repair(1);
SELECT node FROM reserve('{"start": "2200-01-01", "duration": "1 hour"}', owner => 'stranger');
SELECT node, release(reservation) FROM reserve('{"start": "2200-01-01", "duration": "1 hour"}', owner => 'customer1');
RESET ROLE;
SELECT id, node FROM reservations JOIN allocations a ON reservation = id WHERE a.during && tstzrange(now(), NULL) ORDER BY id;

-- A job does not let go of a reservation that cannot be released.
SELECT grant_access('regress_tenant', 'admin');
SELECT add_dag('shared'), add_job('shared', 'later', request => '{"start": "2300-01-01", "duration": "1 hour"}');
SELECT outcome FROM schedule();
SET ROLE regress_tenant;
SELECT outcome FROM schedule();
UPDATE jobs SET state = 'running';
SELECT finish_job('shared', 'later');
DELETE FROM dags;
RESET ROLE;
DELETE FROM dags;
SELECT count(*) FROM allocations WHERE lower(during) = '2300-01-01';

-- Hidden load values count as missing, and hidden jobs as none.
SELECT report_load('open1', '{"load_avg": 7}'), add_dag('secret'), add_job('secret', 'job');
SET ROLE regress_tenant;
SELECT node, score FROM rank_nodes('load_avg');
RESET ROLE;
ALTER TABLE metrics ENABLE ROW LEVEL SECURITY;
ALTER TABLE jobs ENABLE ROW LEVEL SECURITY;
SET ROLE regress_tenant;
SELECT node, score FROM rank_nodes('load_avg');
SELECT count(*) FROM job_priorities('secret');
RESET ROLE;

DROP EXTENSION nodegroup;
DROP ROLE regress_tenant;
