-- Each node is taken whole for nine tenths of each of ten days, with its gaps at random times.
SELECT setseed(0.44);
UPDATE nodes SET available = true;
INSERT INTO reservations (during) SELECT tstzrange(now(), NULL) FROM generate_series(1, 10);
INSERT INTO allocations (reservation, node, node_id, exclusive, during)
SELECT day, name, id, true, tstzrange(starts, starts + '21.6 hours')
FROM (SELECT day, name, id, phase + (day - 1 + random() / 10) * interval '24 hours' AS starts
      FROM (SELECT name, id, now() - random() * interval '24 hours' AS phase FROM nodes OFFSET 0) n,
           generate_series(1, 10) day) windows;
VACUUM (FREEZE, ANALYZE);
