-- Thirty independent properties, of 5 to 150 values.
SELECT setseed(0.45);
SELECT format('CREATE TABLE public.wide AS SELECT i AS id, %s FROM generate_series(1, %s) i',
              string_agg(format('floor(random() * %s)::int AS p%s', 5 * p, p), ', '), :n)
FROM generate_series(1, 30) p \gexec
INSERT INTO nodes (name, properties) SELECT 'n' || id, to_jsonb(wide) - 'id' FROM wide;
VACUUM (FREEZE, ANALYZE);
