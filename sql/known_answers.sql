-- Small fleets that stand for faults reported against other schedulers.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION public.fleet(body text) RETURNS int LANGUAGE sql AS $$
    DELETE FROM nodes;
    SELECT import_nodes(body, 'keyvalue')
$$;
CREATE FUNCTION public.picked(request jsonb) RETURNS text[] RETURN ARRAY(SELECT node FROM pick(request));

-- Groups that cross, in either order of the properties
SELECT fleet('node[1-2] : city=city1, infiniband=switch03, networkfs=server01
              node[3-4] : city=city1, infiniband=switch03
              node[5-6] : city=city2, infiniband=switch03, networkfs=server02
              node[7-8] : city=city2, infiniband=switch04, networkfs=server02');
SELECT group_key, nodes FROM groups(2, '{infiniband,networkfs}');
SELECT group_key, nodes FROM groups(2, '{networkfs,infiniband}');
SELECT count(*) FROM pick(3, '{infiniband,networkfs}');

-- Best fit skips groups that are too small
SELECT fleet(E'a1 : rack=A\nb[1-2] : rack=B\nc[1-3] : rack=C');
SELECT picked('{"nodes": 2, "same": ["rack"], "fit": "tightest"}'),
       picked('{"nodes": 2, "same": ["rack"], "fit": "largest"}');

-- Absent is not a value, and a NULL list of properties is an empty one
SELECT fleet(E'n[1-3] : os=linux\nn[4-5] : switch=A');
SELECT picked('{"nodes": 3, "same": ["switch"]}'), picked('{"nodes": 2, "same": ["switch"]}');
SELECT ARRAY(SELECT node FROM pick(3, NULL)), (SELECT nodes FROM groups(3, NULL));

-- Required means required
SELECT fleet(E'n1 : fabric=A\nn2 : fabric=B\nn3 : fabric=C');
SELECT picked('{"nodes": 2, "same": ["fabric"]}');
SELECT * FROM pick(2, '{fabrik}');

-- A fallback hidden by an impossible first choice
SELECT node, upper(during) - lower(during) = '2 hours', choice
FROM pick('{"nodes": 4, "duration": "1 hour", "otherwise": [{"nodes": 2, "duration": "2 hours"}]}');

-- Packing by formula
SELECT fleet(E'temporary : temp=true, cpus=1\npermanent : temp=false, cpus=8');
SELECT node, score FROM rank_nodes('slots+temp*1000');
SELECT picked('{"rank": "slots+temp*1000"}');

-- Names survive folding
SELECT ARRAY(SELECT hostlist(folded))
FROM (SELECT hostlist_agg(name) FROM unnest('{n1,n01,n001,r2-09,r2-10}'::text[]) AS name) AS f (folded);

-- Bad input names the place and the cause, and changes nothing
\set SHOW_CONTEXT never
SELECT register_node('new', '{"rack": {"row": 1}}');
SELECT report_load('permanent', '{"load_avg": 1, "mem_free": "plenty"}');
SELECT * FROM pick('{"nodes": 2, "same": [rack]}');
SELECT * FROM pick('{"nodes": 0}');
SELECT * FROM pick(0);
SELECT * FROM pick(NULL, '{temp}');
SELECT * FROM pick('{"match": {"name": "permanent"}}');
SELECT * FROM pick('{"hosts": "n[1-999999999]"}');
SELECT set_available('permanent,n[1-99999]x[1-99999]', false);
SELECT import_nodes(E'name,rack\nnew1,r1\nnew2,r1,extra');
\set VERBOSITY sqlstate
SELECT * FROM rank_nodes(repeat('(', 10000) || '1' || repeat(')', 10000));
SELECT * FROM rank_nodes(repeat('1+', 524288) || '1');
SELECT name, available, (SELECT count(*) FROM metrics WHERE metrics <> '{}') FROM nodes ORDER BY id;

-- As people write them
SELECT capacity FROM read_nodes(E'Host;# of CPUs;Number of GPUs\nn1;8;2');
SELECT properties, capacity FROM read_nodes(E'Host,CPU Cores,#rack\nn1,8,r1');
SELECT translate_job('#PBS -l walltime=2:12:00:00') -> 'duration';
SELECT translate_job('#PBS -l walltime=1:2:12:00:00');
SELECT translate_job('#$ -pe smp* 8');

DROP FUNCTION fleet, picked;
DROP EXTENSION nodegroup;
