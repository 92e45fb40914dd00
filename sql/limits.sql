CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET jit = off;
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION public.numbered(pattern text, count int, separator text DEFAULT '') RETURNS text
RETURN (SELECT string_agg(replace(pattern, '#', i::text), separator) FROM generate_series(1, count) i);

-- A query's value or error. It changes nothing.
CREATE FUNCTION public.outcome(query text, argument anyelement) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE 'SELECT ' || query INTO result USING argument;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
    WHEN SQLSTATE 'UNDO0' THEN RETURN result;
    WHEN OTHERS THEN RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

-- With $1 at a limit, and one past it.
CREATE FUNCTION public.at_and_past(most int, query text) RETURNS SETOF text LANGUAGE sql
AS 'VALUES (outcome(query, most)), (outcome(query, most + 1))';

-- The engine
INSERT INTO nodes (name, properties)
VALUES ('wide', format('{"a": [%s], "b256": [%1$s], "b257": [%1$s, 257]}', numbered('#', 256, ','))::jsonb);
SELECT at_and_past(256, $$count(*) FROM groups(1, ARRAY['a', 'b' || $1])$$);
TRUNCATE nodes;
INSERT INTO nodes (name, properties, capacity)
SELECT 'n' || i, format('{%s}', numbered('"p#": 1', 70, ','))::jsonb, 'cpus=1' FROM generate_series(1, 201) i;
SELECT count(*) FROM generate_series(1, 70) i, pick(1, ARRAY['p' || i]);
SELECT count(*) FROM bucket_heaps;

-- Requests and reservations
SELECT at_and_past(200, $$count(*) FROM pick(request(nodes => $1, start => '2100-01-01', duration => '1 hour',
    every => '1 day', until => timestamptz '2100-01-01 02:00' + '9999 days'))$$);
SELECT at_and_past(1000, $$count(*) FROM reserve('{"duration": "1 hour"}', name => repeat('x', $1))$$);
SELECT at_and_past(1000, $$count(*) FROM reserve('{"duration": "1 hour"}', owner => repeat('x', $1))$$);
SELECT at_and_past(100000, $$count(*) FROM pick(format('{"match": {"p1": [%s]}}', numbered('#', $1, ','))::jsonb)$$);
SELECT at_and_past(4000000, $$count(*) FROM pick(format(
    '{"parts": [{"hosts": "n[1-2000000]"}, {"hosts": "n[2-2000000]"}, {"hosts": "n[1-%s]"}]}', $1 - 3999999)::jsonb)$$);
TRUNCATE nodes;

-- Timelines
SELECT at_and_past(36500000, $$periodic('', '2030-01-01', make_interval(days => $1)) IS NOT NULL$$);

-- Inventories
SELECT outcome($$count(*) FROM read_nodes($1)$$, 'NodeName=n[1-2000001]'::text);
SELECT at_and_past(1000, $$count(*) FROM read_nodes(
    'name,' || numbered('c#', $1 - 1, ',') || E'\nn1' || repeat(',x', $1 - 1))$$);
SELECT at_and_past(1000, $$count(*) FROM read_nodes(numbered(E'n# : k#=x\n', $1))$$);
SELECT at_and_past(4096, $$count(*) FROM read_nodes(
    '<Data><Node><name>n1</name>' || repeat('<np>1</np>', $1) || '</Node></Data>')$$);
SELECT at_and_past(4096, $$count(*) FROM read_nodes(E'NodeName=n1\n' || numbered(E'NodeSet=s# Nodes=n1\n', $1))$$);
SELECT at_and_past(32, $$count(*) FROM read_nodes(E'SwitchName=s1 Nodes=n1\n' ||
    (SELECT string_agg(format('SwitchName=s%s Switches=s%s', i, i - 1), E'\n') FROM generate_series(2, $1) i))$$);
SELECT outcome($$count(*) FROM read_nodes($1)$$,
    numbered(E'SwitchName=s# Nodes=n[1-2000000]\n', 2) || 'SwitchName=s3 Nodes=n1');

-- DAGs
SELECT at_and_past(255, $$count(*) FROM add_dag(repeat('x', $1))$$);
SELECT at_and_past(1000, $$import_dag('d', format('JOB %s a.sub', repeat('x', $1)))$$);
SELECT at_and_past(64, $$import_dag('d', 'INCLUDE f1', jsonb_object_agg('f' || i,
    CASE WHEN i < $1 THEN 'INCLUDE f' || i + 1 ELSE 'JOB a a.sub' END)) FROM generate_series(1, $1) i$$);
SELECT at_and_past(100000, $$import_dag('d', repeat(E'INCLUDE f\n', $1) || 'JOB a a.sub', '{"f": ""}')$$);
SELECT outcome($$import_dag('d', $1)$$,
    E'JOB a a.sub\nJOB b a.sub\nPARENT ' || repeat('a ', 10001) || 'CHILD ' || repeat('b ', 1000));

-- XML, in both readers
CREATE FUNCTION public.both_readers(content text) RETURNS SETOF text LANGUAGE sql AS $body$
    VALUES (outcome('translate_job($1)', '<JobDescription xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl">'
                    '<JobIdentification>' || content || '</JobIdentification></JobDescription>')),
           (outcome('count(*) FROM read_nodes($1)', '<Data xmlns:a="urn:a"><Node><name>n1</name>' || content || '</Node></Data>'))
$body$;
SELECT both_readers('<acl' || numbered(' a#=">''"', n) || '/>') FROM unnest('{99,100,50000}'::int[]) n;
SELECT both_readers(repeat('<acl' || numbered(' xmlns:p#=''urn:#''', 50) || '>', 2) || '</acl></acl>');
SELECT both_readers(repeat('<acl>', n) || repeat('</acl>', n)) FROM unnest('{48,49}'::int[]) n;
SELECT both_readers('<acl b="' || repeat('x', n) || '"/>') FROM unnest('{8000,8192}'::int[]) n;
SELECT both_readers(repeat('<acl' || numbered(' a#=""', 99) || '/>', 1000));
SELECT both_readers(repeat('&undeclared;', 100000));
SELECT both_readers('<acl b="' || repeat('x', 8000) || '">' || repeat('<c/>', 12500) || '</acl>');
SELECT outcome('count(*) FROM read_nodes($1)', '<Data><Node>' || repeat('x', 8 << 20) || '</Node></Data>');

-- What only looks like a tag does not count, and nothing that is malformed hides one.
SELECT both_readers(format('<!-- %s --><acl><![CDATA[%1$s]]>%s</acl><?note a="b" ?>',
                           '<acl' || numbered(' a#=""', 101) || '>', numbered(' a#=""', 101)));
SELECT both_readers(content) FROM unnest(ARRAY[E'<!-- \x01 <acl> -->', '<? <acl> ?>', '<acl b="<acl>', '<!-- a']) content;

-- An inventory is parsed in parts, so the limits hold for each node and not for all together.
CREATE TABLE public.inventory AS
SELECT E'<?xml version="1.0"?>\n<qhost\nxmlns:x="urn:x">\n' || numbered('<host name="n#" x:y="">' ||
       repeat('<!---->', 250) || E'<hostvalue name="num_proc">#</hostvalue></host>\n', 500) AS unclosed;
SELECT count(*), count(*) FILTER (WHERE capacity::text = 'cpus=' || substr(name, 2))
FROM inventory, read_nodes(unclosed || '</qhost>');
SELECT outcome('count(*) FROM read_nodes($1)', unclosed || ending)
FROM inventory, unnest(ARRAY['', '</other>', '</qhost><qhost></qhost>', '<host name="n1"/></qhost>']) ending;

DROP TABLE inventory;
DROP FUNCTION both_readers, at_and_past, outcome, numbered;
DROP EXTENSION nodegroup;
