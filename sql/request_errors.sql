-- Each senseless request is refused with its place, its cause and a hint.
CREATE EXTENSION nodegroup;
SET TimeZone = 'UTC';
SELECT FROM nodegroup.register_node('n1', '{"rack": "r1"}', 'cpus=8,memory=8GiB');
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION refusal(request jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    PERFORM nodegroup.pick(request);
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN SQLSTATE || ' ' || SQLERRM || coalesce(E'\n        ' || nullif(hint, ''), '');
END $$;

CREATE FUNCTION refusals(requests jsonb) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT request::text || E'\n  ' || refusal(request) FROM jsonb_array_elements(requests) AS request
$$;

-- The document and its keys.
SELECT refusals('[[], 2, null, {"node": 2}, {"Nodes": 2}, {"": 1}, {"walltime": null},
  {"parts": [{"sane": "rack"}]}, {"otherwise": [{}, {"nodez": 1}]}]');

SELECT refusals('[{"nodes": 0}, {"nodes": -1}, {"nodes": 1.5}, {"nodes": 1e30}, {"nodes": true},
  {"nodes": [2, 4]}, {"nodes": "many"}, {"nodes": "[4,2]"}, {"nodes": "(2,3)"}, {"nodes": "(,0]"},
  {"nodes": "[2,4"}, {"nodes": "[1e12,)"}]');

-- Properties and hosts.
SELECT refusals('[{"same": 1}, {"same": ["rack", null]}, {"same": [["rack"]]}, {"same": ""},
  {"same": "rak"}, {"match": "rack"}, {"match": {"rack": []}}, {"match": {"rack": ""}},
  {"match": {"rack": null}}, {"max_per": {"rack": null}},
  {"match": {"rack": ["r1", null]}}, {"match": {"rack": {"is": "r1"}}}, {"match": {"rak": "r1"}},
  {"hosts": 1}, {"hosts": ""}, {"hosts": ["n1", 2]}, {"hosts": "n[3-1]"},
  {"exclusive": 1}, {"exclusive": [true]}, {"exclusive": "rak"}]');

-- Resources.
SELECT refusals('[{"per_node": 8}, {"per_node": "cpus"}, {"per_node": "cpus=1,"},
  {"per_node": "cpus=1 memory=2"}, {"per_node": "cpus=-1"}, {"per_node": "memory=500m"},
  {"per_node": "cpus=1,NCPUS=2"}, {"per_node": {"cpus": 0.0001}}, {"per_node": {"cpus": [1, 2]}},
  {"per_node": {"cpus": "empty"}}, {"per_node": {"memory": 1e40}}, {"per_node": "cpuz=1"},
  {"per_node": {"cpus": "(1,2)"}},
  {"total": {}}, {"total": "cpus=0"}, {"tasks": 2}, {"per_task": "cpus=1"},
  {"tasks": 0, "per_task": "cpus=1"}, {"tasks": 2, "per_task": ""},
  {"tasks": 2, "per_task": {"cpus": "[1,2]"}}]');

-- Formulas and goals.
SELECT refusals('[{"filter": true}, {"filter": ["cpus > 1", 2]}, {"filter": "cpuz > 1"},
  {"rank": ["cpus"]}, {"rank": ""}, {"fit": "best"}, {"fit": "rank"}, {"prefer": "more"},
  {"parts": [{"fit": "rank"}, {"rank": "cpus"}]}]');
SELECT * FROM nodegroup.pick('{"filter": ["cpus > 1", "rack = ''é'' and and cpus"]}');
SELECT * FROM nodegroup.pick('{"otherwise": [{"rank": "cpus +"}]}');
SET nodegroup.default_rank = 'load_avg +* 2';

-- Shapes.
SELECT refusals('[{"max_per": 1}, {"max_per": {"rack": 0}}, {"max_groups": {"rack": 1, "RACK": 2}},
  {"compact": ["rack"]}, {"balance": true}, {"compact": "rack", "balance": "yes"},
  {"parts": []}, {"parts": {"nodes": 1}}, {"parts": [1]}, {"copies": 2}, {"parts": [{"copies": 0}]},
  {"parts": [{}], "nodes": 2}, {"parts": [{}], "per_node": "cpus=1"}, {"apart": "rack"},
  {"parts": [{"share_nodes": true}]}, {"parts": [{"duration": "1 hour"}]},
  {"parts": [{"otherwise": []}]}, {"parts": [{}, {"parts": [{"per_node": {"cpus": -1}}]}]}]');

-- A patch is checked even when the request itself fits.
SELECT refusals('[{"otherwise": {"nodes": 1}}, {"otherwise": [1]}, {"otherwise": [{"nodes": 0}]},
  {"otherwise": [{"otherwise": []}]}, {"otherwise": [{"same": "rak"}]}]');
SELECT * FROM nodegroup.pick('{"compact": "rack", "balance": true, "otherwise": [{"compact": null}]}');

SELECT refusals('[{"tasks": 2, "per_task": "cpus=1", "per_node": "cpus=[1,3]", "total": "cpus=4"}]');

-- Time. Every name of a zone is taken, even with digits.
SELECT count(*) > 20 AS many
FROM pg_timezone_names, nodegroup.pick(jsonb_build_object('time_zone', name)) WHERE name ~ '[0-9]';
SELECT refusals('[{"start": 5}, {"start": "soon"}, {"start": "2130-02-30"}, {"start": "infinity"},
  {"start": "-infinity"}, {"not_before": "infinity"}, {"deadline": "earliest"},
  {"duration": 90}, {"duration": "90"}, {"duration": "long"}, {"duration": "0 hours"},
  {"duration": "-1 hour"}, {"duration": "-infinity"}, {"duration": "1 month"},
  {"duration": "200000000 days"}, {"start": "294276-12-31", "duration": "2 days"},
  {"time_zone": "Mars/Olympus"}, {"time_zone": "+02"}, {"time_zone": "UTC+2"}, {"time_zone": ""},
  {"time_zone": "(UTC+02:00)"}, {"time_zone": "CET+1"},
  {"start": "2001-01-01", "duration": "1 day"}, {"not_before": "2130-01-01"},
  {"start": "2130-01-01", "not_before": "2130-01-02"},
  {"start": "2130-01-01", "duration": "25 hours", "deadline": "2130-01-02"},
  {"start": "earliest", "deadline": "2001-01-01"},
  {"start": "earliest", "duration": "infinity", "deadline": "2130-01-01"}]');
SELECT refusals(jsonb_agg('{"start": "2130-01-01", "duration": "1 hour"}' || series))
FROM jsonb_array_elements('[{"every": "1 day"}, {"until": "2130-02-01"},
  {"every": "1 day", "until": "2130-02-01", "duration": null},
  {"every": "0 days", "until": "2130-02-01"}, {"every": "59 minutes", "until": "2130-02-01"},
  {"every": "1 day", "until": "2130-01-01"}, {"every": "1 day", "until": "infinity"},
  {"every": "1 day", "until": "2130-02-01", "deadline": "2130-01-31 00:59"},
  {"every": "1 day", "until": "2001-02-01", "start": "2001-01-01"}]') AS series;

SELECT * FROM nodegroup.pick(0);
SELECT * FROM nodegroup.groups(1, '{rack,NULL}');

-- Limits.
SELECT refusal('{"duration": "1 second", "every": "1 second", "until": "2130-01-01"}');
SELECT refusal('{"parts": [{"copies": 101, "parts": [{"copies": 100}]}]}');
SELECT refusal('{"parts": [{"copies": 2147483647, "parts": [{"copies": 2147483647}]}]}');
SELECT refusal((repeat('{"parts": [', 200) || '{}' || repeat(']}', 200))::jsonb);
SELECT refusal(jsonb_build_object('otherwise', array_fill('{}'::jsonb, '{101}')));
SELECT refusal(jsonb_build_object('same', array_fill('rack'::text, '{101}')));
SELECT refusal(jsonb_build_object('filter', array_fill('cpus'::text, '{101}')));
SELECT refusal(jsonb_build_object('hosts', repeat('n1,', 250000), 'otherwise', array_fill('{}'::jsonb, '{100}')));
SELECT refusal('{"hosts": "n[1-999999999]"}');
SELECT refusal(jsonb_build_object('rank', repeat('(', 10000) || '1' || repeat(')', 10000)));
SELECT refusal(jsonb_build_object('rank', repeat('1+', 500000) || '1'));

DROP FUNCTION refusals, refusal;
DROP EXTENSION nodegroup;
