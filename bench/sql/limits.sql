-- 1,000 owners in 50 teams, with 200,000 finished reservations and 2,000 that run, on the fleet of racks.sql.
INSERT INTO accounts SELECT 'user' || i, 'team' || i % 50 FROM generate_series(0, 999) i;
INSERT INTO reservations (owner, during)
SELECT 'user' || i % 1000, tstzrange(began, began + interval '50 minutes')
FROM generate_series(0, 199999) i, LATERAL (SELECT now() - (2 + i / 50000) * interval '1 hour') s (began);
INSERT INTO allocations (reservation, node, share, during)
SELECT id, 'n' || 1 + id % 50000, 'cpus=64', during FROM reservations;
SELECT count(*) FROM generate_series(1, 2000) i,
    reserve(jsonb_build_object('nodes', 2, 'same', 'rack', 'duration', (1000 + i) || ' minutes'), owner => 'user' || i % 1000);
VACUUM ANALYZE;
