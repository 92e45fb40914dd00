CREATE EXTENSION nodegroup;
\pset null NULL

-- Off the search path, the named functions serve.
SELECT nodegroup.amount('cpus=8,memory=1GiB', 'Memory'), nodegroup.amount('cpus=0.25', 'cpus'),
       nodegroup.amount('cpus=8', 'gpus'), nodegroup.fits('cpus=8', 'cpus=8,gpus=1'),
       nodegroup.resources_add('cpus=1', 'cpus=2');
SET search_path = nodegroup, public;

SELECT written, written::resources, written::resources::jsonb
FROM (VALUES (' Memory = 32 gb , CPUs=1024,gpus=0'), ('nvidia.com/gpu=2,gpu:a100=-0.50'),
             ('"a b"=1,"x=""y"","=2'), ('disk=1.5T,tmp=1000'), ('memory=1048576PiB'), (''))
    AS v (written);

SELECT document, document::jsonb::resources
FROM (VALUES ('{"Memory": "2Gi", "cpus": 1.500, "gpus": 0}'), ('"cpus=2"'), ('{}')) v (document);

CREATE TABLE stock (r resources);
INSERT INTO stock VALUES ('cpus=1'::text);
INSERT INTO stock VALUES ('{"cpus": 2, "memory": 1024}'::jsonb);
INSERT INTO stock VALUES ('gpus=1'), (''), ('cpus=-1'), ('cpus=1.000'), (NULL);
SELECT r, count(*) FROM stock GROUP BY r ORDER BY r;
SELECT sum(r), sum(r) FILTER (WHERE r IS NULL) AS of_nulls FROM stock;

SELECT a + b AS sum, a - b AS difference, -b AS negated, a * 2 AS twice, 0.0625 * a AS sixteenth,
       a * 0::bigint AS nothing
FROM (VALUES ('cpus=16,memory=32GiB'::resources, 'cpus=16,gpus=1'::resources)) v (a, b);

SELECT a, b, a <@ b AS fits, a @> b AS covers, a = b AS eq, a <> b AS ne, a < b AS lt, a <= b AS le,
       a > b AS gt, a >= b AS ge
FROM (VALUES ('x=1k'::resources, 'X=1024'::resources), ('x=1', 'x=2,y=1'), ('x=2', 'x=1,y=1'),
             ('', 'x=-1')) v (a, b);

-- A million nodes of 1 PiB fit, and a sum may leave the range on its way.
SELECT 'disk=1PiB'::resources * 1000000 + 'disk=0.001';
SELECT sum(r) FROM unnest('{x=1048576P,x=1048576P,x=-1048576P}'::resources[]) AS r;

CREATE FUNCTION failure(expression text, OUT state text, OUT message text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT ' || expression;
EXCEPTION WHEN OTHERS THEN
    state := SQLSTATE;
    message := SQLERRM;
END $$;
SELECT f.* FROM (VALUES
    ($$'cpus'::resources$$), ($$'cpus=1,'::resources$$), ($$'cpus=many'::resources$$),
    ($$'cpus=1,CPUS=0'::resources$$), ($$'""=1'::resources$$), ($$'cpus=0.0001'::resources$$),
    ($$'x=1048577P'::resources$$), ($$'x=1048576P'::resources + 'x=0.001'$$),
    ($$'x=1048576P'::resources * -2$$), ($$'x=1'::resources * 0.0005$$),
    ($$''::resources * 'NaN'::numeric$$), ($$'[1]'::jsonb::resources$$),
    ($$'{"cpus": null}'::jsonb::resources$$), ($$'{"cpus": [1]}'::jsonb::resources$$),
    ($$'{"a": 1, "A": 2}'::jsonb::resources$$),
    ($$sum('x=1048576P'::resources) FROM generate_series(1, 2)$$),
    ($$sum(('t' || i || '=1')::resources) FROM generate_series(1, 1001) AS i$$),
    ($$(repeat('x', 401) || '=1')::resources$$)) v (expression), failure(expression) AS f;
SELECT 'cpus=500m'::text::resources;
SELECT 'cpus=8 memory=4G'::text::resources;

-- The stored bytes are pinned: old data must stay readable. A short value has a one-byte header.
CREATE CAST (resources AS bytea) WITHOUT FUNCTION;
SELECT r::bytea, r::bytea = nodegroup._resources_send(r) AS as_sent
FROM unnest('{"","cpus=8,memory=32GiB",x=-0.001,x=1048576P}'::resources[]) AS r;
DROP CAST (resources AS bytea);
SELECT pg_column_size(r) FROM stock WHERE r = 'gpus=1';

-- Indexes, joins and parallel sums agree with plain numbers.
CREATE TABLE many AS
SELECT i % 7 AS cpus, i % 3 AS gpus, format('gpus=%s,cpus=%s', i % 3, i % 7)::resources AS r
FROM generate_series(1, 2100) AS i;
SELECT array_agg((cpus, gpus) ORDER BY r) = array_agg((cpus, gpus) ORDER BY cpus, gpus) AS sorted
FROM many;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
CREATE INDEX by_hash ON many USING hash (r);
EXPLAIN (COSTS OFF) SELECT cpus FROM many WHERE r = 'cpus=2,gpus=1';
SELECT count(*) FROM many WHERE r = 'cpus=2,gpus=1';
DROP INDEX by_hash;
CREATE INDEX by_order ON many (r);
SELECT count(*) FROM many WHERE r >= 'cpus=6';
RESET enable_seqscan;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SET max_parallel_workers_per_gather = 2;
DROP INDEX by_order;
EXPLAIN (COSTS OFF) SELECT sum(r), sum(cpus), sum(gpus) FROM many;
SELECT sum(r), sum(cpus), sum(gpus) FROM many;

DROP FUNCTION failure;
DROP TABLE stock, many;
-- JSON is read where a client passes it as text, and where a function expects resources.
SELECT ' {"cpus": 2, "memory": "1GiB"}'::nodegroup.resources, nodegroup.amount('{"cpus": 2}'::jsonb, 'cpus');
SELECT '{"cpus": true}'::nodegroup.resources;
SELECT '{"cpus"'::nodegroup.resources;

DROP EXTENSION nodegroup;
