-- One seeded fleet of :n nodes, twice: in nodegroup, and in a plain table at its best, with integer
-- keys and indexes made for this one grouping and formula. Switches of 32 cross racks of 40 and
-- file servers of 500. Unless :idle, some nodes are down and capacities stand for what is free.
-- With :serials, each node has a property that no other shares.
\if :{?serials}
\else
\set serials false
\endif
SELECT setseed(0.42);
CREATE TABLE public.machine WITH (fillfactor = 90) AS
SELECT row_number() OVER (ORDER BY CASE WHEN :scattered THEN shuffle ELSE i END)::int AS id,
       'n' || i + 1 AS name, i / 32 AS switch, nfs, cpus_free, gib_free, 64 AS threads, load, available
FROM (SELECT i, random() AS shuffle, CASE WHEN random() >= 0.1 THEN i / 500 END AS nfs,
             CASE WHEN :idle THEN 64 ELSE floor(random() * 65)::int END AS cpus_free,
             CASE WHEN :idle THEN 256 ELSE floor(random() * 257)::int END AS gib_free,
             round(random()::numeric * 64, 2)::float8 AS load, :idle OR random() < 0.7 AS available
      FROM generate_series(0, :n - 1) i) drawn
ORDER BY 1;
ALTER TABLE machine ADD PRIMARY KEY (id);
CREATE INDEX ON machine (switch, nfs) WHERE available AND nfs IS NOT NULL;
CREATE INDEX ON machine (switch, nfs, (load / threads)) INCLUDE (cpus_free, gib_free, load, threads)
    WHERE available AND nfs IS NOT NULL;

INSERT INTO nodes (name, properties, capacity, available)
SELECT name,
       jsonb_build_object('site', 'site' || i * 8 / :n, 'rack', 'r' || i / 40, 'switch', 's' || switch,
                          'nfs', 'f' || nfs, 'power', 'p' || i / 200, 'os', 'linux', 'arch', 'x86_64',
                          'model', 'm' || i / 1000 % 12)
           || CASE WHEN :serials THEN jsonb_build_object('serial', name) ELSE '{}' END,
       format('cpus=%s,memory=%sGiB,disk=2TiB,threads=%s', cpus_free, gib_free, threads), available
FROM machine, LATERAL (SELECT substr(name, 2)::bigint - 1) place (i) ORDER BY id;
INSERT INTO metrics (node_id, metrics)
SELECT id, jsonb_build_object('load_avg', load, 'mem_used', id % 200 * 2 ^ 30, 'swap_used', id % 3,
                              'temperature', 40 + id % 30)
FROM machine;
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;
