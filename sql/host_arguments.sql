-- A hostlist argument takes a list in each form in which a client sends one.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

SELECT ARRAY(SELECT hostlist(list)) FROM unnest(ARRAY['{a,"n[1,2]"}', ' ["a", "n[1,2]"]', '{}', '[]', '[1-2]']) AS list;
SELECT ARRAY(SELECT hostlist('[0:1]={a,"n[1,2]"}'::text[]));
SELECT hostlist_agg(name), ARRAY(SELECT hostlist(hostlist_agg(name))) FROM unnest(ARRAY['{a}', '{b}']) AS name;
SELECT hostlist('{a,NULL}');
SELECT hostlist('["a", 1]');
SELECT hostlist(ARRAY['n[1-2000000]', 'a']);

-- An item that is a node's name is not expanded, alone or in a list.
SELECT count(register_node(name)) FROM unnest(ARRAY['v[0]', 'v0', '{v0}', 'a "b"', 'n1', 'n2']) AS name;
CREATE TEMP VIEW closed AS SELECT array_agg(name ORDER BY id) FROM nodes WHERE NOT available;
SELECT set_available(ARRAY['v[0]', 'a "b"', 'n[1-2]'], false);
TABLE closed;
SELECT set_available('["v[0]", "a \"b\""]', true), set_available('{n1,n2}', true), set_available('{v0}', false);
TABLE closed;
SELECT set_available(ARRAY['{v0}'], true), set_available('{}', false);
TABLE closed;
SELECT set_available('{n1,n3}', false);
SELECT maintenance('[]', '[2130-01-01,)');

SELECT count(*) FROM reserve('{"nodes": 6, "start": "2130-01-01", "duration": "1 day"}');
SELECT FROM release_nodes(1, ARRAY['v[0]', 'n[1-2]']);
SELECT array_agg(node ORDER BY node_id) FROM allocations;
SELECT release_nodes(1, '{}'::text[]);

-- The array forms take the same access level.
CREATE ROLE regress_viewer;
SELECT FROM grant_access('regress_viewer', 'viewer');
SET ROLE regress_viewer;
SELECT release_nodes(1, ARRAY['v0']);
SELECT node_ready(ARRAY['v0']);
SELECT maintenance(ARRAY['v0'], '[2130-01-01,)');
RESET ROLE;

DROP VIEW closed;
DROP EXTENSION nodegroup;
DROP OWNED BY regress_viewer;
DROP ROLE regress_viewer;
