-- :finished reservations of one node each, in the past on the fleet of racks.sql, and 500 that run.
INSERT INTO reservations (during)
SELECT tstzrange(began, began + interval '50 minutes')
FROM generate_series(0, :finished - 1) i, LATERAL (SELECT now() - (2 + i / 5000) * interval '1 hour') s (began);
INSERT INTO allocations (reservation, node, share, during)
SELECT id, 'n' || 1 + id % 5000, 'cpus=64', during FROM reservations;
SELECT count(*) FROM generate_series(1, 500) i,
    reserve(jsonb_build_object('nodes', 2, 'same', 'rack', 'duration', (1000 + i) || ' minutes'));
VACUUM ANALYZE;
