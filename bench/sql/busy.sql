-- Nine nodes in ten run a reservation that ends within two days, and a third of those have another
-- after it. The plain table holds the same bookings.
SELECT setseed(0.43);
CREATE TABLE public.booking AS
WITH running AS MATERIALIZED (
    SELECT id AS machine, now() + (0.02 + random()) * interval '2 days' AS ends, random() < 1 / 3.0 AS followed
    FROM machine WHERE random() < 0.9)
SELECT machine, starts, ends, 1 + floor(random() * 64)::int AS cpus, 1 + floor(random() * 256)::int AS gib
FROM (SELECT machine, now() - interval '1 hour' AS starts, ends FROM running
      UNION ALL SELECT machine, ends, ends + '1 day' FROM running WHERE followed) windows;
CREATE INDEX ON booking (machine) INCLUDE (starts, ends, cpus, gib);

INSERT INTO reservations (during) SELECT tstzrange(starts, ends) FROM booking;
INSERT INTO allocations (reservation, node, node_id, share, during)
SELECT row_number() OVER (), name, id, format('cpus=%s,memory=%sGiB', cpus, gib), tstzrange(starts, ends)
FROM (SELECT *, (SELECT name FROM machine WHERE id = b.machine), machine AS id FROM booking b) named;
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;
