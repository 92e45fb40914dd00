-- The ways to write a request, and the windows that its time keys give.
CREATE EXTENSION nodegroup;
SET TimeZone = 'UTC';
SET DateStyle = ISO;
SELECT count(nodegroup.register_node(name, properties::jsonb, capacity::nodegroup.resources))
FROM (VALUES ('n1', '{"rack": "r1", "arch": "aarch64", "gen": "1"}', 'cpus=2,memory=2GiB'),
             ('n2', '{"rack": "r1", "arch": "x86_64", "gen": 1}', 'cpus=4,memory=4GiB'),
             ('n3', '{"rack": "r2", "arch": "x86_64"}', 'cpus=8,memory=8GiB,"odd name"=1'))
     AS fleet (name, properties, capacity);
\pset format unaligned
\pset tuples_only on

SELECT request, (SELECT string_agg(format('%s %s', node, share), '; ') FROM nodegroup.pick(request))
FROM jsonb_array_elements('[
  {}, {"nodes": null, "same": null, "per_node": null, "otherwise": null, "match": null},
  {"nodes": 2.0, "same": "RACK"}, {"nodes": "2", "same": ["rack", "Rack"]},
  {"nodes": "ALL"}, {"nodes": "(,2]", "prefer": "Most"}, {"nodes": "[1.5,3)"}, {"nodes": 2147483647},
  {"match": {"Architecture": "amd64"}}, {"match": {"gen": 1.00}}, {"match": {"gen": "1"}},
  {"hosts": ["n3", "n[2-2]"]}, {"per_node": ""}, {"per_node": {"cpus": 1, "gpus": 0, "disk": null}},
  {"per_node": " NCPUS = 3 , RealMemory=1024"}, {"per_node": {"realmemory": "3GiB"}},
  {"per_node": {"millicores": 500}}, {"per_node": "\"odd name\"=1"},
  {"exclusive": false, "balance": false, "share_nodes": false, "apart": [], "filter": []},
  {"nodes": 9, "hosts": "n[2-3]", "otherwise": [{"nodes": 3}, {"nodes": 2, "per_node": "cpus=1"}]}
]') AS request;

-- The default rank orders nodes, but only a written one chooses the group.
SET nodegroup.default_rank = 'cpus';
SELECT node, score FROM nodegroup.pick(1, '{rack}');
SELECT node, score FROM nodegroup.pick('{"same": "rack"}');
SELECT node, score FROM nodegroup.pick('{"same": "rack", "fit": "rank"}');
SELECT node, score FROM nodegroup.pick('{"same": "rack", "rank": "memory"}');
RESET nodegroup.default_rank;

CREATE FUNCTION windows(request jsonb) RETURNS SETOF tstzrange LANGUAGE sql AS $$
    SELECT during FROM nodegroup.pick('{"time_zone": "CET-1CEST,M3.5.0,M10.5.0/3"}' || request)
$$;

-- A past start keeps its end, and without a duration it is now.
SELECT lower(w) = statement_timestamp(), upper(w)
FROM windows('{"start": "2000-01-01 00:00Z", "duration": "73049 days"}') AS w;
SELECT lower(w) = statement_timestamp() FROM windows('{"start": "2000-01-01"}') AS w;
SELECT windows('{"start": "2130-07-01 12:00", "duration": "Infinity", "deadline": "infinity"}');
SELECT windows('{"start": "2130-07-01 12:00-05", "duration": "PT1H", "deadline": "2130-07-01 20:00"}');
SELECT windows('{"start": "earliest", "not_before": "2130-07-01", "duration": "2 h", "deadline": "2130-07-01 01:00"}');

-- A series keeps its time of day, while a day's duration is 24 hours and is cut by the next.
SELECT windows('{"start": "2130-03-25 09:00", "duration": "1 day", "every": "1 day", "until": "2130-03-27 09:00"}');
-- Occurrences in the hour that the clock skips fall on those after it.
SELECT windows('{"start": "2130-03-26 01:30", "duration": "30 min", "every": "30 min", "until": "2130-03-26 04:00"}');
-- A start in the first of two hours with the same reading stays there.
SELECT windows('{"start": "2130-10-29 02:30+02", "duration": "1 h", "every": "1 h", "until": "2130-10-29 04:00"}');
-- Months count from the origin, so a short one does not shorten the rest.
SELECT windows('{"start": "2130-01-31 12:00", "duration": "1 h", "every": "1 month", "until": "2130-04-01"}');
-- The next occurrence would lie past the end of time.
SELECT windows('{"start": "294276-12-01 12:00", "duration": "1 h", "every": "100000 years", "until": "294276-12-30"}');
SELECT count(*) FROM windows('{"start": "2130-01-01", "duration": "1 s", "every": "1 s", "until": "2130-01-01 02:46:40"}');

DROP FUNCTION windows;
DROP EXTENSION nodegroup;
