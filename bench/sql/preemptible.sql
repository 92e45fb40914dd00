-- :n nodes in racks of 40. Of every 8, preemptible reservations hold 1, 2 and 5.
INSERT INTO nodes (name, properties, capacity)
SELECT 'n' || i, jsonb_build_object('rack', 'r' || i / 40), 'cpus=64' FROM generate_series(0, :n - 1) i;
INSERT INTO reservations (owner, during, preemptible)
SELECT 'user' || i % 100, tstzrange(now() - i * 7919 % 3600 * interval '1 second', now() + '1 day'), '0'
FROM generate_series(1::bigint, :n / 8 * 3) i;
INSERT INTO allocations (reservation, node, share, during, exclusive)
SELECT r.id, 'n' || i, 'cpus=64', r.during, true
FROM generate_series(0, :n - 1) i JOIN reservations r ON r.id = i / 8 * 3 + ('{1,2,2,3,3,3,3,3}'::int[])[i % 8 + 1];
VACUUM (FREEZE, ANALYZE);
