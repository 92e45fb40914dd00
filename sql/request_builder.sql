CREATE EXTENSION nodegroup;
SET TimeZone = 'UTC';
\pset format unaligned
\pset tuples_only on

SELECT nodegroup.request();
SELECT nodegroup.request(2, '{rack}');
SELECT nodegroup.request(nodes => NULL, same => NULL, rank => 'load_avg');

-- Each argument lands under its own name.
SELECT count(*) AS arguments,
       count(*) FILTER (WHERE query_to_xml(
           format('SELECT jsonb_object_keys(nodegroup.request(%I => %L)) AS key', name,
                  CASE type WHEN 'text[]'::regtype THEN '{}' ELSE '1' END),
           false, true, '')::text LIKE format('%%<key>%s</key>%%', name)) AS right
FROM pg_proc, unnest(proargnames, proargtypes::oid[]) AS a(name, type)
WHERE oid = 'nodegroup.request'::regproc;

-- One key, several types.
SELECT nodegroup.request(nodes => '[2,4]'), nodegroup.request(nodes => int4range(2, 5)),
       nodegroup.request(nodes => '{[2,2],[8,)}'::nummultirange), nodegroup.request(nodes => 'all'),
       nodegroup.request(nodes => 3::bigint);
SELECT nodegroup.request(per_node => 'cpus=8', total => '{"memory": "[1GiB,)"}',
                         per_task => 'memory=1024MiB'::nodegroup.resources);
SELECT nodegroup.request(per_node => jsonb_build_object('cpus', 8), total => '{"gpus": 1}'::json);
SELECT nodegroup.request(filter => 'a > 1'), nodegroup.request(filter => ARRAY['a > 1', 'b']),
       nodegroup.request(filter => '{"a > 1",b}'), nodegroup.request(filter => '["a > 1"]');
SELECT nodegroup.request(exclusive => true), nodegroup.request(exclusive => 'false'),
       nodegroup.request(exclusive => '{rack}'), nodegroup.request(exclusive => 'rack'::varchar);
SELECT nodegroup.request(
    parts => ARRAY[nodegroup.request(1), nodegroup.request(2, '{rack}', copies => 3)],
    apart => '{rack}', otherwise => '[{"apart": null}]');
SELECT nodegroup.request(preemptible => 'true'), nodegroup.request(preemptible => '30 minutes');
SELECT nodegroup.request(hosts => 'n[1-2]'), nodegroup.request(hosts => ARRAY['n1', 'n[2-3]']),
       nodegroup.request(hosts => '{n1,"n[2,3]"}'), nodegroup.request(hosts => '["n1", "n2"]'),
       nodegroup.request(hosts => '[1-2]'), nodegroup.request(nodes => '2', total => 'null'::jsonb);
SELECT nodegroup.request(start => 'earliest', duration => 'infinity');
SELECT nodegroup.request(start => now() + '1 hour') ->> 'start' = to_jsonb(now() + '1 hour') #>> '{}';

-- The text of times is the same in every style.
PREPARE times AS SELECT nodegroup.request(
    start => timestamptz '2030-02-01 09:00+01', not_before => timestamp '2030-01-02 03:04:05.6',
    until => date '2030-03-04', duration => interval '1 day -2 hours', every => '1 month 2 days');
EXECUTE times;
SET DateStyle = 'SQL, DMY';
SET IntervalStyle = sql_standard;
EXECUTE times;
RESET DateStyle;
RESET IntervalStyle;

-- Parameters, domains and views.
CREATE DOMAIN node_count AS int;
PREPARE given(node_count, text) AS SELECT nodegroup.request($1, per_node => $2);
EXECUTE given(2, 'cpus=1');
CREATE VIEW stored AS SELECT nodegroup.request(nodes => '[2,4]', start => 'earliest');
SELECT * FROM stored;

DROP VIEW stored;
DEALLOCATE ALL;
DROP DOMAIN node_count;
DROP EXTENSION nodegroup;
