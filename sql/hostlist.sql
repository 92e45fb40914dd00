CREATE EXTENSION nodegroup;
\pset null NULL

SELECT list, ARRAY(SELECT nodegroup.hostlist(list)) AS names
FROM (VALUES ('n[01-03],gpu[1-2]-ib'), ('b a,,b'), ('r[1-2]n[3,1]'), ('n[8-011]'), ('[9-10]'),
             ('"vn[0]","a ""b"""'), (''), (NULL)) v (list);

SELECT names, (SELECT nodegroup.hostlist_agg(name) FROM unnest(names::text[]) AS name) AS list
FROM (VALUES ('{n3,n1,n2,n2,NULL,n7}'), ('{n099,n100}'), ('{n1,n01,n001,r2-09,r2-10}'),
             ('{gpu2-ib,gpu1-ib,login}'), ('{"vn[0]","a,b","c d"}'), ('{NULL}'), ('{}')) v (names);

SELECT name, nodegroup.hostlist_agg(name) OVER (ORDER BY name) FROM nodegroup.hostlist('n[1-3]') AS name;
SELECT nodegroup.hostlist_agg(name) FROM nodegroup.hostlist('n[00001-50000]') AS name;

SELECT nodegroup.hostlist('a,n[3-1],b');
\echo :LAST_ERROR_SQLSTATE
SELECT nodegroup.hostlist('n[1-99999]x[1-99999]');
\echo :LAST_ERROR_SQLSTATE
SELECT nodegroup.hostlist(repeat('n', 1000) || '[1-1000000]');

DROP EXTENSION nodegroup;
