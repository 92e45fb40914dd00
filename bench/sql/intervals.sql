-- Starts over one year, to the second, and lengths from a minute to a day.
SELECT setseed(0.42);
CREATE TABLE public.plain_interval AS
SELECT starts, starts + make_interval(secs => 60 + floor(random() * 86340)) AS ends,
       1 + floor(random() * 64)::int AS cpus, 1 + floor(random() * 256)::int AS gib
FROM (SELECT timestamptz '2026-01-01 00:00Z' + make_interval(secs => floor(random() * 31536000)) AS starts
      FROM generate_series(1, :n)) drawn;
CREATE INDEX ON plain_interval (starts) INCLUDE (cpus, gib);
CREATE INDEX ON plain_interval (ends) INCLUDE (cpus, gib);
CREATE TABLE public.typed_interval AS
SELECT tstzrange(starts, ends) AS during, format('cpus=%s,memory=%sGiB', cpus, gib)::resources AS amount
FROM plain_interval;
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;
