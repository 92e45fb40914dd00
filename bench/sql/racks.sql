-- :n idle nodes in racks of 40, each with a load.
SELECT setseed(0.42);
INSERT INTO nodes (name, properties, capacity)
SELECT 'n' || i + 1, jsonb_build_object('rack', 'r' || i / 40, 'site', 'site' || i * 8 / :n), 'cpus=64,memory=256GiB'
FROM generate_series(0, :n - 1) i;
INSERT INTO metrics (node_id, metrics)
SELECT id, jsonb_build_object('load_avg', round(random()::numeric * 64, 2)) FROM nodes;
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;
