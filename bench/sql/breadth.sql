-- Gives the fleet of fleet.sql and busy.sql something of everything. Each node has a unique property, and one
-- in fifty has devices. A tenth of the nodes have changed, and there is a job for every tenth node.
UPDATE nodes SET properties = properties || '{"os": "bsd"}' WHERE id % 10 = 0;
INSERT INTO nodes (name, properties, capacity)
SELECT 'g' || i, jsonb_build_object('serial', 'g' || i, 'rack', 'gr' || i / 20, 'gpu_type', 'a100'), 'cpus=64,gpus=8'
FROM generate_series(1, :n / 50) i;
SELECT set_devices('gpus', 'g[1-' || :n / 50 || ']');
SELECT count(*) FROM reserve('{"nodes": 4, "hosts": "g[1-20]", "per_node": "gpus=2", "duration": "1 day"}', 'mine', 'user1');
SELECT count(*) FROM reserve('{"hosts": "g21", "exclusive": ["rack"], "duration": "1 day"}', 'rack', 'user2');
SELECT maintenance('n[1-40]', tstzrange(now(), now() + '1 day'), 'cooling');

INSERT INTO accounts SELECT 'user' || i, 'team' || i % 5 FROM generate_series(0, 99) i;
INSERT INTO limits (name, account, at_once) VALUES ('team', 'team1', '{"nodes": 1000}');
INSERT INTO pools (name, capacity, match) VALUES ('gpus', 'gpus=1000', '{"gpu_type": "a100"}');

SELECT add_dag('d' || i, owner => 'user' || i % 100) FROM generate_series(0, :n / 500 - 1) i;
INSERT INTO jobs (dag, name, request)
SELECT 'd' || i / 50, 'j' || i % 50, '{"per_node": "cpus=1", "duration": "1 day"}' FROM generate_series(0, :n / 10 - 1) i;
INSERT INTO dependencies (dag, parent, child) SELECT dag, 'j0', name FROM jobs WHERE name <> 'j0';
SELECT count(*) FROM schedule();

CREATE TABLE public.attached AS SELECT 'a' || i AS name, 8 AS cpus FROM generate_series(1, :n / 50) i;
CREATE TABLE public.loose AS SELECT 'l' || i AS name, 8 AS cpus FROM generate_series(1, 100) i;
SELECT attach('attached');
CREATE TABLE public.booked AS SELECT timeline_agg(during, share) AS t, tstzrange(now(), now() + '1 day') AS w FROM allocations;
SELECT count(*) FROM poll_events('bench');
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;
