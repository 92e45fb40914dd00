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

-- A booking that a policy hides still cannot be booked over.
ALTER TABLE allocations ENABLE ROW LEVEL SECURITY;
SET ROLE regress_tenant;
\set VERBOSITY sqlstate
SELECT count(*) FROM reserve('{"duration": "1 hour"}');
RESET ROLE;
SELECT node FROM pick('{"nodes": "all"}');

DROP EXTENSION nodegroup;
DROP ROLE regress_tenant;
