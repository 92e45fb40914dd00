-- 10,000 nodes of 8 GPUs in two linked halves, with or without :devices. Nine in ten have running
-- reservations of whole GPUs and fractions, which are the same in both cases.
SELECT setseed(0.42);
INSERT INTO nodes (name, properties, capacity)
SELECT 'n' || i, jsonb_build_object('switch', 's' || i / 32, 'nfs', 'f' || i / 500, 'gpu_type', 'a100', 'nvlink', 'a'),
       'cpus=64,memory=512GiB,gpus=8'
FROM generate_series(1, 10000) i;
SELECT set_devices('gpus', NULL, (SELECT jsonb_agg(jsonb_build_object('nvlink', i / 4)) FROM generate_series(0, 7) i)) WHERE :devices;

INSERT INTO reservations (during) SELECT tstzrange(now(), now() + '1 day') FROM generate_series(1, 2);
INSERT INTO allocations (reservation, node, share, during)
SELECT r.id, n.name, format('cpus=%s,gpus=%s', ceil(random() * 30), ceil(random() * 30) / 10), during
FROM nodes n, reservations r WHERE n.id % 10 > 0 ORDER BY r.id, n.id;
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;
