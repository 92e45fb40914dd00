CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned

CREATE FUNCTION fleet(property text, "values" text[], cpus int[] DEFAULT NULL) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM nodes;
    INSERT INTO nodes (name, properties, capacity)
    SELECT 'n' || i, jsonb_build_object(property, value), ('cpus=' || coalesce(cpus[i], 4))::resources
    FROM unnest("values") WITH ORDINALITY AS v(value, i) ORDER BY i
$$;
CREATE FUNCTION picked(request jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(nodes, ' | ' ORDER BY part)
    FROM (SELECT part, string_agg(node, ' ' ORDER BY ordinality) AS nodes
          FROM pick(request) WITH ORDINALITY GROUP BY part) AS parts
$$;

-- Greedy misses a fit.
SELECT fleet('rack', '{A,A,A}', '{6,4,3}');
SELECT part, node, share, tasks FROM pick('{"same": ["rack"], "share_nodes": true, "parts": [
    {"per_node": "cpus=1"}, {"tasks": 4, "per_task": "cpus=3"}]}');
-- Without share_nodes the leader's node is lost to the tasks.
SELECT picked('{"parts": [{"per_node": "cpus=1"}, {"tasks": 4, "per_task": "cpus=3"}]}');

-- Totals: the fewest nodes, exact sums, and per_node beside them.
SELECT node, share FROM pick('{"total": "cpus=9"}');
SELECT node, share FROM pick('{"total": "cpus=10", "nodes": 3}');
SELECT node, share FROM pick('{"total": "cpus=8", "per_node": "cpus=4"}');
SELECT node, share FROM pick('{"total": {"cpus": "[2,)"}, "per_node": {"cpus": "[1,5]"}, "prefer": "most"}');
SELECT picked('{"total": "cpus=14"}');

-- Range sets: nodes first, then terms.
SELECT node, share FROM pick('{"nodes": "[2,3]", "per_node": {"cpus": "[2,16]"}}');
SELECT node, share FROM pick('{"nodes": "[2,3]", "per_node": {"cpus": "[2,16]"}, "prefer": "most"}');
SELECT node, share FROM pick('{"nodes": "{[1,1],[4,)}", "per_node": {"cpus": "[2,16]"}, "prefer": "most"}');
SELECT picked('{"nodes": "all", "per_node": "cpus=4"}');
SELECT picked('{"parts": [{"nodes": "all"}, {"hosts": "n2"}]}');

-- A fallback hidden by an impossible first choice.
SELECT node, upper(during) - lower(during) AS length, choice
FROM pick('{"nodes": "[4,8]", "duration": "1 hour", "otherwise": [{"nodes": "[2,3]", "duration": "2 hours"}]}');

-- Balance.
SELECT fleet('rack', '{A,A,A,A,A,B,B,B,B,B}');
SELECT picked('{"nodes": 6, "compact": "rack", "balance": true}') AS balanced,
       picked('{"nodes": 6, "compact": "rack"}') AS compact,
       picked('{"nodes": 6, "max_groups": {"rack": 1}}') AS one_rack;

-- Fewest sub-groups.
SELECT fleet('switch', '{s1,s2,s3,s3,s4,s4}');
UPDATE nodes SET properties = properties || '{"fabric": "f"}';
SELECT node, group_key FROM pick('{"nodes": 4, "same": ["fabric"], "compact": "switch"}');
SELECT * FROM groups('{"nodes": "all", "same": ["switch"], "fit": "largest"}');
SELECT * FROM groups('{"nodes": "[1,2]", "same": ["switch"], "prefer": "most"}');

-- Kinds only part keys that are the same text throughout.
DELETE FROM nodes;
INSERT INTO nodes (name, properties)
VALUES ('text', '{"fabric": "1", "rack": "b"}'), ('number', '{"fabric": 1, "rack": "a"}');
SELECT picked('{"nodes": "all", "same": ["fabric", "rack"]}');

-- Spread.
SELECT fleet('rack', '{A,A,B}');
SELECT count(report_load(name, jsonb_build_object('load', load)))
FROM (VALUES ('n1', 0.1), ('n2', 0.5), ('n3', 0.6)) AS v(name, load);
SELECT node, score FROM pick('{"nodes": 2, "max_per": {"rack": 1}, "rank": "load"}');
-- A part's own rank replaces the outer one.
SELECT part, node, score FROM pick('{"rank": "load", "parts": [{"rank": "-load"}, {"nodes": 2}]}');

-- A node with an array counts in each of its values.
UPDATE nodes SET properties = '{"rack": ["A", "B"]}' WHERE name = 'n1';
SELECT picked('{"nodes": 2, "max_per": {"rack": 1}}') AS spread,
       picked('{"max_groups": {"rack": 1}}') AS gathered;

-- A nested shape, also after an update that changes nothing.
SELECT fleet('rack', '{A,A,A,B,B,B,C,C,C}');
\set three_racks '{"parts": [{"copies": 3, "nodes": 2, "same": ["rack"]}], "apart": ["rack"]}'
SELECT part, node, group_key FROM pick(:'three_racks');
UPDATE nodes SET properties = properties;
SELECT picked(:'three_racks');
SELECT picked('{"apart": ["rack"], "parts": [{"copies": 2, "same": ["rack"], "parts": [{}, {"nodes": 2}]}]}');

-- Windows, earliest starts and fallbacks. Two of rack B are taken until 12:00, most of C until 11:00.
\set at_ten '{"start": "2100-01-01 10:00", "duration": "1 hour"}'
\set from_ten '{"start": "earliest", "not_before": "2100-01-01 10:00", "duration": "1 hour"}'
SELECT count(*) FROM reserve('{"hosts": "n[4-5]", "nodes": "all", "start": "2100-01-01 10:00", "duration": "2 hours"}');
SELECT count(*) FROM reserve(:'at_ten'::jsonb || '{"match": {"rack": "C"}, "tasks": 3, "per_task": "cpus=3"}');
SELECT name, picked(shape || :'at_ten') AS at_ten, picked(shape || :'from_ten') AS earliest,
       (SELECT min(lower(during))::time FROM pick(shape || :'from_ten')) AS start,
       (SELECT nodes FROM groups(shape || :'from_ten') LIMIT 1) AS first_group
FROM (VALUES ('parts', :'three_racks'::jsonb),
             ('max_per', '{"nodes": 3, "max_per": {"rack": 1}}'),
             ('max_groups', '{"nodes": 6, "max_groups": {"rack": 2}}'),
             ('compact', '{"nodes": 4, "compact": "rack"}'),
             ('balance', '{"nodes": 5, "compact": "rack", "balance": true}'),
             ('total', '{"total": "cpus=19"}'),
             ('larger total', '{"total": "cpus=29"}'),
             ('tasks', '{"tasks": 9, "per_task": "cpus=2"}'),
             ('range', '{"nodes": "[5,)", "prefer": "most"}'),
             ('all', '{"nodes": "all", "match": {"rack": "C"}}')) AS shapes(name, shape);
SELECT node, choice FROM pick(:'three_racks'::jsonb || :'at_ten' ||
    '{"otherwise": [{"parts": [{"copies": 2, "nodes": 2, "same": ["rack"]}]}, {"apart": null, "parts": [{"copies": 2}]}]}');

SELECT part, node, lower(during)::time FROM reserve(:'three_racks'::jsonb || :'from_ten', 'racks');
\set VERBOSITY sqlstate
SELECT * FROM reserve(:'three_racks'::jsonb || '{"start": "2100-01-01 12:30", "duration": "1 hour"}');
SELECT * FROM reserve(:'at_ten'::jsonb || '{"nodes": 4, "max_per": {"rack": 1}}');
\set VERBOSITY default

-- Parts that share a node are booked together, and an exclusive one keeps others off it.
SELECT part, node, share, tasks FROM reserve(:'at_ten'::jsonb || '{"share_nodes": true, "parts": [
    {"per_node": "cpus=1", "exclusive": true}, {"tasks": 2, "per_task": "cpus=1"}]}');
SELECT picked(:'at_ten'::jsonb || '{"nodes": "all", "per_node": "cpus=1"}');

-- A series needs its shape in every occurrence.
SELECT node, share, lower(during) FROM pick('{"total": "cpus=5", "start": "2099-12-31 10:00", "duration": "1 hour",
    "every": "1 day", "until": "2100-01-02"}');

-- Bin packing: three items fill each node exactly, so "no" would be wrong.
CREATE TABLE items AS SELECT i, 25000 + abs(hashint4(i)) % 20000 AS size FROM generate_series(0, 89) AS i;
INSERT INTO nodes (name, properties, capacity)
SELECT 'bin' || i % 30, '{"rack": "bins"}', ('disk=' || sum(size))::resources FROM items GROUP BY i % 30 ORDER BY i % 30;
SELECT jsonb_build_object('share_nodes', true, 'duration', '1 hour',
                          'parts', jsonb_agg(jsonb_build_object('per_node', 'disk=' || size || 'B') ORDER BY i)) AS packing
FROM items \gset
SET nodegroup.search_budget = 500000;
SELECT * FROM pick(:'packing');
\set VERBOSITY sqlstate
SELECT * FROM groups(:'packing');
SELECT * FROM try_reserve(:'packing');
-- An undecided request does not fall back.
SELECT * FROM pick(:'packing'::jsonb || '{"otherwise": [{"parts": [{}]}]}');

-- What needs no search needs no budget.
SET nodegroup.search_budget = 0;
SELECT picked(:'three_racks');

SET nodegroup.search_budget = 2000000000;
SET statement_timeout = '200ms';
SELECT * FROM pick(:'packing');
RESET statement_timeout;
RESET nodegroup.search_budget;
SELECT picked(:'three_racks');

INSERT INTO nodes (name) SELECT 'extra' || i FROM generate_series(1, 10000) AS i;
SELECT * FROM pick((SELECT jsonb_build_object('parts', jsonb_agg('{}'::jsonb)) FROM generate_series(1, 10000)));
SELECT count(*) FROM pick('{"parts": [{"copies": 10000}]}');

DROP TABLE items;
DROP FUNCTION fleet, picked;
DROP EXTENSION nodegroup;
