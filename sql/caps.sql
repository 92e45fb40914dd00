CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
\set SHOW_CONTEXT never

SELECT count(register_node('n' || i, jsonb_build_object('rack', 'r' || (i + 1) / 2, 'cluster', CASE WHEN i > 4 THEN 'a100' ELSE 'cpu' END),
                           CASE WHEN i > 4 THEN 'cpus=8,gpus=4,watts=500' ELSE 'cpus=8,watts=500' END::resources))
FROM generate_series(1, 8) i;
INSERT INTO accounts VALUES ('ada', 'ml'), ('bob', 'ml');

-- Books for two hours from a fixed time, unless the request says otherwise.
CREATE FUNCTION public.later(request jsonb) RETURNS jsonb LANGUAGE sql
    RETURN '{"start": "2100-01-01 00:00", "duration": "2 hours"}' || request;
CREATE FUNCTION public.book(request jsonb, name text, owner text) RETURNS text LANGUAGE sql
    RETURN (SELECT hostlist_agg(node) || ' ' || min(lower(during)) FROM reserve(later(request), name, owner));
CREATE FUNCTION public.id(wanted text) RETURNS bigint LANGUAGE sql RETURN (SELECT max(id) FROM reservations WHERE name = wanted);
CREATE PROCEDURE public.reset() LANGUAGE sql AS 'DELETE FROM reservations; DELETE FROM limits; DELETE FROM pools';

-- What makes no sense is refused as it is written.
INSERT INTO limits (name, at_once) VALUES ('x', '{"gpsu": 1}');
INSERT INTO limits (name, hours) VALUES ('x', '{"nodes": -1}');
INSERT INTO limits (name, at_once) VALUES ('x', '{"rack": 1}');
INSERT INTO limits (name, at_once) VALUES ('x', '[1]');
INSERT INTO limits (name, at_once) VALUES ('x', '{"memory": 64}');
INSERT INTO limits (name, match) VALUES ('x', '{"rak": "r1"}');
INSERT INTO limits (name, match) VALUES ('x', '{"name": "n1"}');
SELECT * FROM pick('{"per_node": "matlab=1"}');
INSERT INTO pools VALUES ('x', 'matlab=2', NULL, 'rack');
INSERT INTO pools VALUES ('x', 'watts=2', NULL, 'feed');
INSERT INTO pools VALUES ('x', 'watts=-2');
INSERT INTO pools VALUES ('x', 'nodes=2');
SELECT * FROM pick('{"pooled": "matlab=1"}');

-- A quota for a team.
INSERT INTO limits (name, account, at_once) VALUES ('ml', 'ml', '{"nodes": 3}');
SELECT book('{"nodes": 2}', 'a', 'ada');
SELECT book('{"nodes": 2}', 'b', 'bob');
\echo :SQLSTATE
SELECT count(*) FROM try_reserve(later('{"nodes": 2}'), owner => 'bob');
SELECT * FROM explain(later('{"nodes": 2, "owner": "bob"}')) WHERE step IN ('verdict', 'limit', 'earliest', 'relax');
SELECT count(*) AS for_bob, (SELECT count(*) FROM pick(later('{"nodes": "[1,8]", "prefer": "most"}'))) AS for_me
FROM pick(later('{"nodes": "[1,8]", "prefer": "most", "owner": "bob"}'));
SELECT count(*) FROM groups(later('{"nodes": 2, "same": "rack", "owner": "bob"}'));
SELECT count(*) FROM pick(later('{"nodes": 3, "owner": "bob"}') || jsonb_build_object('suppose', jsonb_build_object('released', id('a'))));
SELECT openings('{"nodes": 2, "duration": "1 hour", "owner": "bob"}', '[2099-12-31,)');
SELECT book('{"nodes": 2, "start": "earliest", "not_before": "2100-01-01"}', 'b', 'bob');
SELECT book('{"nodes": 2, "otherwise": [{"nodes": 1}], "owner": "bob"}', 'c', NULL);
SELECT book('{"owner": "bob"}', 'd', 'ada');

-- It binds every change, and plain SQL.
SELECT count(*) FROM amend(id('a'), '{"nodes": 3}');
SELECT count(*) FROM amend(id('a'), '{"owner": "cy"}');
INSERT INTO allocations (reservation, node, during) VALUES (id('a'), 'n8', '[2100-01-01,2100-01-02)');
SELECT book('{"nodes": 1}', 'd', 'cy');
SELECT transfer(id('d'), 'ada');
UPDATE reservations SET owner = 'ada' WHERE name = 'd';
UPDATE allocations SET past_owner = 'ada' WHERE reservation = id('d');
SELECT transfer(id('c'), 'ada');
SELECT transfer(id('c'), 'cy'), transfer(id('d'), 'ada');
SELECT DISTINCT lower(during) FROM amend(id('b'), '{"nodes": 3, "start": "earliest", "not_before": "2100-01-01"}');

-- Lowering it cancels nothing, and stops no repair and nobody from giving back.
UPDATE limits SET at_once = '{"nodes": 1}';
SELECT r.name, hostlist_agg(node), c.during, cause FROM conflicts c JOIN reservations r ON r.id = reservation GROUP BY 1, 3, 4 ORDER BY 1;
SELECT hostlist_agg(node) FROM replace_nodes(id('a'), 'n1');
SELECT extend(id('d'), '2100-01-01 03:00'::timestamptz);
SELECT count(*) FROM amend(id('b'), '{"nodes": 2}');
SELECT count(*) FROM amend(id('b'), '{"nodes": 3}');
SELECT release(id('a'), '[2100-01-01 00:30,2100-01-01 01:00)') IS NOT NULL AS cut;
SELECT maintenance('n[7-8]', '[2100-02-01,2100-02-02)') > 0 AS closed;
CALL reset();

-- A node that the team shares already costs no more.
INSERT INTO limits (name, account, at_once) VALUES ('ml', 'ml', '{"nodes": 1}');
SELECT book('{"hosts": "n7", "per_node": "cpus=2"}', 'a', 'ada'), book('{"per_node": "cpus=2"}', 'b', 'bob');
CALL reset();

-- A dedicated cluster, and a lent one.
INSERT INTO limits (name, account, scope, match, at_once) VALUES ('a100', 'ml', 'others', '{"cluster": "a100"}', '{"nodes": 0}');
SELECT book('{"per_node": "gpus=1"}', 'a', 'cy');
SELECT book('{"nodes": "all"}', 'a', 'cy');
SELECT book('{"per_node": "gpus=1"}', 'b', 'ada');
SELECT count(*) FROM replace_nodes(id('a'), 'n1');
UPDATE limits SET at_once = '{"nodes": 1}';
SELECT hostlist_agg(node) FROM replace_nodes(id('a'), 'n1');
SELECT set_available('n2', false), set_available('n1', false);
SELECT count(*) FROM try_repair(id('a'));
SELECT count(*) FROM repair(id('a'));
UPDATE limits SET at_once = '{"nodes": 0}';
SELECT node, cause FROM conflicts ORDER BY 1;
SELECT set_available('n2', true), set_available('n1', true);
SELECT hostlist_agg(node) FROM amend(id('a'), '{"nodes": 4, "duration": "1 hour"}');
CALL reset();

-- A budget. What is left of January pays for the first three hours.
INSERT INTO limits (name, scope, hours, period) VALUES ('budget', 'each', '{"gpus": 52}', 'month');
SELECT book('{"match": {"cluster": "a100"}, "duration": "10 hours"}', 'a', 'ada');
SELECT book('{"per_node": "gpus=4", "duration": "10 hours"}', 'b', 'ada');
SELECT book('{"per_node": "gpus=4", "duration": "10 hours"}', 'b', 'bob');
SELECT book('{"per_node": "gpus=4", "duration": "infinity"}', 'c', 'cy');
SELECT book('{"per_node": "gpus=4", "duration": "10 hours", "start": "earliest", "not_before": "2100-01-01"}', 'b', 'ada');
SELECT count(*) FROM pick('{"per_node": "gpus=4", "duration": "27 hours", "start": "earliest"}');
SELECT book('{"per_node": "gpus=4", "start": "2100-01-02", "every": "1 day", "until": "2100-01-09"}', 'c', 'cy');
CALL reset();

-- A node counts with what it had when it was booked, however old the reservation is.
SELECT book('{"hosts": "n1"}', 'a', 'ada');
UPDATE nodes SET capacity = capacity + 'gpus=2' WHERE name IN ('n1', 'n2');
INSERT INTO limits (name, at_once) VALUES ('few', '{"gpus": 1}');
SELECT count(*) FROM conflicts;
SELECT count(*) FROM amend(id('a'), '{"hosts": "n2"}');
UPDATE nodes SET capacity = capacity - 'gpus=2' WHERE name IN ('n1', 'n2');
CALL reset();

-- So does the node of a held group. The search knows that too, and passes over the rack that would count in full.
SELECT book('{"nodes": 2, "hosts": "n[1,3,5,7]", "exclusive": ["rack"]}', 'a', 'ada');
UPDATE nodes SET capacity = capacity + 'cpus=8' WHERE name IN ('n2', 'n6');
INSERT INTO limits (name, at_once) VALUES ('few', '{"cpus": 32}');
SELECT count(*) FROM conflicts;
SELECT count(*) FROM amend(id('a'), '{"hosts": "n[1,5]"}');
SELECT hostlist_agg(node) FROM amend(id('a'), '{"hosts": "n[1,5,7]"}');
DELETE FROM limits;
SELECT amount(hours, 'cpus') FROM usage('(,)');
SELECT hostlist_agg(node) FROM replace_nodes(id('a'), 'n7');
SELECT amount(hours, 'cpus') FROM usage('(,)');
UPDATE nodes SET capacity = capacity - 'cpus=8' WHERE name IN ('n2', 'n6');
CALL reset();

-- To come back to a node is to book it anew. What was used before that counts as it did.
SELECT book('{"hosts": "n[1-2]", "per_node": "cpus=1", "exclusive": true}', 'a', 'ada');
UPDATE nodes SET capacity = capacity + 'gpus=2' WHERE name = 'n1';
UPDATE allocations SET during = tstzrange(now(), upper(during));
SELECT node FROM replace_nodes(id('a'), 'n1');
SELECT node FROM replace_nodes(id('a'), 'n2');
SELECT amount(hours, 'gpus') AS before FROM usage((SELECT during FROM allocations ORDER BY during LIMIT 1));
SELECT amount(hours, 'gpus') AS after FROM usage('[2100-01-01 00:00,2100-01-01 01:00)');
UPDATE nodes SET capacity = capacity - 'gpus=2' WHERE name = 'n1';
CALL reset();

-- It is a return also if the same call has the rows of the past judged again.
SELECT node FROM reserve('{"hosts": "n1", "per_node": "cpus=1", "exclusive": true, "duration": "infinity"}', 'a');
UPDATE nodes SET capacity = capacity + 'gpus=2' WHERE name = 'n1';
SELECT node FROM amend(id('a'), '{"hosts": "n2"}');
INSERT INTO limits (name, at_once) VALUES ('few', '{"gpus": 1}');
SELECT node FROM amend(id('a'), '{"hosts": "n1", "preemptible": true}');
UPDATE limits SET at_once = '{"gpus": 2}';
SELECT node FROM amend(id('a'), '{"hosts": "n1", "preemptible": true}');
SELECT used FROM limit_status;
UPDATE nodes SET capacity = capacity - 'gpus=2' WHERE name = 'n1';
CALL reset();

-- So it is with a group, though not when only the node within the group changes.
SELECT book('{"hosts": "n1", "per_node": "cpus=1", "exclusive": ["rack"]}', 'a', 'ada');
UPDATE nodes SET capacity = capacity + 'gpus=2' WHERE name = 'n2';
INSERT INTO limits (name, at_once) VALUES ('few', '{"gpus": 1}');
SELECT node FROM amend(id('a'), '{"hosts": "n2"}');
SELECT node FROM amend(id('a'), '{"hosts": "n3"}');
SELECT node FROM amend(id('a'), '{"hosts": "n1"}');
DELETE FROM limits;
SELECT node FROM amend(id('a'), '{"hosts": "n1"}');
SELECT amount(hours, 'gpus') FROM usage('(,)');
UPDATE nodes SET capacity = capacity - 'gpus=2' WHERE name = 'n2';
CALL reset();

-- A row that is written after its node grew counts the new capacity, however early it starts.
SELECT node FROM reserve('{"hosts": "n2", "per_node": "cpus=1", "exclusive": true, "duration": "infinity"}', 'a');
UPDATE nodes SET capacity = capacity + 'gpus=2' WHERE name = 'n1';
INSERT INTO limits (name, at_once) VALUES ('few', '{"gpus": 1}');
\set VERBOSITY sqlstate
UPDATE allocations SET node = 'n1';
INSERT INTO allocations (reservation, node, during, exclusive) VALUES (id('a'), 'n1', '[2020-01-01,2100-01-01)', true);
\set VERBOSITY default
UPDATE limits SET at_once = '{"gpus": 2}';
INSERT INTO allocations (reservation, node, during, exclusive)
VALUES (id('a'), 'n1', '[2019-01-01,2020-01-01)', true), (id('a'), 'n1', '[2020-01-01,2100-01-01)', true);
SELECT amount(hours, 'gpus') AS ended_before FROM usage('[2019-01-01 00:00,2019-01-01 01:00)');
SELECT used FROM limit_status;
-- So cutting it in two does not change its cost.
SELECT transfer(id('a'), 'ada');
SELECT used FROM limit_status;
UPDATE nodes SET capacity = capacity - 'gpus=2' WHERE name = 'n1';
CALL reset();

-- Plain SQL comes back in the same ways: by a new row, by moving one that has begun, or through a group.
SELECT book('{"hosts": "n1", "per_node": "cpus=1", "exclusive": true}', 'a', 'ada');
UPDATE nodes SET capacity = capacity + 'gpus=2' WHERE name = 'n1';
INSERT INTO limits (name, at_once) VALUES ('few', '{"gpus": 1}');
UPDATE allocations SET share = 'cpus=2', during = tstzrange(now(), upper(during));
UPDATE allocations SET node = 'n2';
INSERT INTO allocations (reservation, node, during, exclusive) VALUES (id('a'), 'n1', '[2100-01-01,2100-01-02)', true);
\set VERBOSITY sqlstate
UPDATE allocations SET node = 'n1';
UPDATE allocations SET exclusive_groups = '{rack}';
\set VERBOSITY default
DELETE FROM limits;
UPDATE allocations SET node = 'n1';
SELECT amount(hours, 'gpus') FROM usage('[2100-01-01 00:00,2100-01-01 01:00)');
UPDATE nodes SET capacity = capacity - 'gpus=2' WHERE name = 'n1';
CALL reset();

-- So does a job that is planned anew.
SELECT add_dag('d'), add_job('d', 'j', 0, '{"hosts": "n[1-2]", "per_node": "cpus=1", "exclusive": true, "duration": "1 hour", "not_before": "2100-01-01"}');
SELECT outcome, nodes FROM schedule();
UPDATE nodes SET capacity = capacity + 'gpus=2' WHERE name = 'n1';
SELECT set_available('n1', false);
SELECT outcome, nodes FROM schedule();
SELECT set_available('n1', true), set_available('n2', false);
SELECT outcome, nodes FROM schedule();
INSERT INTO limits (name, at_once) VALUES ('few', '{"gpus": 1}');
SELECT node, cause FROM conflicts;
SELECT set_available('n2', true);
UPDATE nodes SET capacity = capacity - 'gpus=2' WHERE name = 'n1';
DELETE FROM dags;
CALL reset();

-- A soft budget does not get back the hours of a booking that has begun.
INSERT INTO limits (name, match, hours, soft) VALUES ('budget', '{"cluster": "cpu"}', '{"nodes": 100}', true);
SELECT count(*) FROM (VALUES ('counted', 'n1'), ('elsewhere', 'n5')) v (name, host),
    reserve(jsonb_build_object('hosts', host, 'duration', '1 day'), name);
SELECT book('{"hosts": "n2"}', 'later', 'ada');
SELECT count(*) FROM amend(id('counted'), '{"preemptible": true}');
UPDATE reservations SET preemptible = '0' WHERE name = 'counted';
SELECT count(*) FROM unnest('{elsewhere,later}'::text[]) name, amend(id(name), '{"preemptible": true}');
UPDATE reservations SET preemptible = '1 hour' WHERE preemptible IS NOT NULL;
SELECT hours_used FROM limit_status;
CALL reset();

-- Nor does any budget get back the hours of a licence. One that no budget counts may go.
INSERT INTO pools VALUES ('licences', 'matlab=3,ansys=3');
INSERT INTO limits (name, hours) VALUES ('budget', '{"matlab": 100}');
SELECT count(*) FROM reserve('{"duration": "1 day", "pooled": "matlab=2,ansys=1"}', 'a');
SELECT count(*) FROM amend(id('a'), '{"pooled": {"matlab": 1, "ansys": 1}}');
UPDATE reservations SET pooled = NULL;
UPDATE reservations SET pooled = 'matlab=2';
SELECT hours_used FROM limit_status;
CALL reset();

-- The past counts, and stays with its owner.
INSERT INTO reservations (name, owner, during) VALUES ('old', 'ada', '[2020-01-01,2020-01-02)');
INSERT INTO allocations (reservation, node, during, exclusive) VALUES (id('old'), 'n5', '[2020-01-01,2020-01-02)', true);
INSERT INTO limits (name, account, scope, at_once, hours) VALUES ('grant', 'ml', 'each', '{"cpus": 12}', '{"nodes": 30, "gpus": 100}');
SELECT book('{"nodes": 1, "duration": "7 hours"}', 'a', 'ada');
SELECT book('{"nodes": 1, "duration": "6 hours"}', 'a', 'ada');
SELECT name, owner, used, remaining, hours_used, hours_remaining FROM limit_status ORDER BY owner;
CALL reset();

-- Length and distance.
INSERT INTO limits (name, account, max_duration) VALUES ('short', 'ml', '3 hours');
SELECT book('{"duration": "4 hours"}', 'a', 'ada');
SELECT book('{"duration": "3 hours", "every": "3 hours", "until": "2100-01-02"}', 'a', 'ada');
SELECT book('{}', 'b', 'ada');
SELECT extend(id('b'), '2100-01-01 04:00'::timestamptz);
INSERT INTO allocations (reservation, node, during) VALUES (id('b'), 'n8', '[2100-01-01 02:00,2100-01-01 04:00)');
UPDATE limits SET max_duration = NULL, max_ahead = '30 days';
SELECT book('{}', 'c', 'ada');
SELECT count(*) FROM replace_nodes(id('b'), 'n2');
CALL reset();

-- An occurrence that lies partly in a limit's time is judged whole, also when it grows outside that time.
INSERT INTO limits (name, during, max_ahead) VALUES ('near', '(,2100-01-01 01:00)', '2100-06-01' - now());
\set VERBOSITY sqlstate
SELECT book('{"duration": "365 days"}', 'a', 'ada');
SELECT book('{}', 'a', 'ada');
SELECT extend(id('a'), '2101-01-01'::timestamptz);
\set VERBOSITY default
CALL reset();

-- No amendment gets round them: by way of other nodes, of a series, or of what was booked before the limit.
SELECT book('{"duration": "4 hours", "hosts": "n5"}', 'old', 'ada');
INSERT INTO limits (name, match, max_duration) VALUES ('short', '{"cluster": "a100"}', '3 hours');
SELECT book('{"duration": "4 hours"}', 'a', 'ada');
SELECT count(*) FROM amend(id('a'), '{"per_node": "gpus=1"}');
UPDATE allocations SET node = 'n8' WHERE reservation = id('a');
SELECT book('{"hosts": "n6", "every": "2 hours", "until": "2100-01-02"}', 'b', 'ada');
SELECT count(*) FROM amend(id('b'), '{"every": null, "until": null, "duration": "1 day"}');
SELECT count(*) FROM amend(id('old'), '{"hosts": "n[5,7]", "nodes": 2}');
SELECT hostlist_agg(node) FROM amend(id('old'), '{"hosts": "n[4-8]", "nodes": "[1,5]", "prefer": "most"}');
SELECT hostlist_agg(node) FROM replace_nodes(id('old'), 'n5');
CALL reset();

-- A repair may take such nodes for vacancies that are short enough, however many those are.
SELECT book('{"nodes": 3, "hosts": "n[1,5-6]", "duration": "4 hours"}', 'a', 'ada');
UPDATE reservations SET request = request || '{"hosts": "n[1-3,5-7]"}';
UPDATE allocations SET during = '[2100-01-01 02:00,2100-01-01 04:00)' WHERE node <> 'n1';
INSERT INTO limits (name, match, max_duration) VALUES ('short', '{"cluster": "cpu"}', '3 hours');
SELECT node, lower(during) FROM replace_nodes(id('a'), 'n[1,5-6]') ORDER BY 1;
CALL reset();

-- It may keep its long time under one limit, and take more nodes for a short time under another.
SELECT book('{"nodes": 3, "hosts": "n[1,7-8]", "duration": "4 hours"}', 'a', 'ada');
UPDATE reservations SET request = request || '{"hosts": "n[1,3,5-8]"}';
UPDATE allocations SET during = '[2100-01-01 02:00,2100-01-01 04:00)' WHERE node <> 'n1';
INSERT INTO limits (name, match, max_duration) VALUES ('x', '{"rack": ["r1", "r2"]}', '3 hours'), ('y', '{"rack": ["r1", "r3"]}', '3 hours');
SELECT node, lower(during) FROM replace_nodes(id('a'), 'n[1,7-8]') ORDER BY 1;
CALL reset();

-- Short vacancies may be too long together. If they cannot all lie outside the limit, the search cannot tell.
SELECT book('{"nodes": 2, "hosts": "n[5-6]", "duration": "4 hours"}', 'a', 'ada');
UPDATE allocations SET during = CASE node WHEN 'n5' THEN tstzrange(lower(during), '2100-01-01 02:00') ELSE tstzrange('2100-01-01 02:00', upper(during)) END;
INSERT INTO limits (name, match, max_duration) VALUES ('short', '{"cluster": "cpu"}', '3 hours');
UPDATE reservations SET request = request || '{"hosts": "n[1-2,5-7]"}';
SELECT node, lower(during) FROM replace_nodes(id('a'), 'n[5-6]') ORDER BY 1;
\echo :SQLSTATE
-- The hint's step: here conflicts shows that the repair is past the limit, so it is undone.
BEGIN;
UPDATE limits SET max_duration = NULL;
SELECT node, lower(during) FROM replace_nodes(id('a'), 'n[5-6]') ORDER BY 1;
UPDATE limits SET max_duration = '3 hours';
SELECT node, cause FROM conflicts ORDER BY 1;
ROLLBACK;
UPDATE reservations SET request = request || '{"hosts": "n[1-2,5-8]"}';
SELECT node, lower(during) FROM replace_nodes(id('a'), 'n[5-6]') ORDER BY 1;
CALL reset();

-- Occurrences that touch are judged one by one, in a new series and in an amended one alike.
INSERT INTO limits (name, match, max_duration) VALUES ('short', '{"cluster": "cpu"}', '3 hours');
SELECT book('{"hosts": "n1", "every": "2 hours", "until": "2100-01-01 06:00"}', 'new', 'ada'), book('{}', 'a', 'ada');
SELECT node, during FROM amend(id('a'), '{"every": "2 hours", "until": "2100-01-01 06:00"}') ORDER BY 2;
SELECT node, during FROM amend(id('new'), '{"every": null, "until": null, "time_zone": null, "duration": "6 hours"}');
SELECT node, during FROM amend(id('a'), '{"every": null, "until": null, "time_zone": null, "duration": "6 hours"}');
SELECT book('{"hosts": "n3", "every": "2 hours", "until": "2100-01-01 06:00"}', 'touching', 'ada');
UPDATE reservations SET series_start = NULL WHERE name = 'touching';
SELECT count(*) FROM conflicts;
CALL reset();

-- The time that has passed belongs to the length. So a second node comes from outside the limit, though little time is left.
INSERT INTO reservations (name, during, request) VALUES ('old', tstzrange(now() - interval '9 hours', now() + interval '2 hours'), '{"nodes": 1}');
INSERT INTO allocations (reservation, node, during, share, exclusive) SELECT id, 'n1', during, 'cpus=8,watts=500', true FROM reservations;
INSERT INTO limits (name, match, max_duration) VALUES ('short', '{"cluster": "cpu"}', '3 hours');
SELECT hostlist_agg(node) FROM amend(id('old'), '{"nodes": 2}');
CALL reset();

-- Power for each rack, and licences.
INSERT INTO pools VALUES ('feed', 'watts=600', NULL, 'rack'), ('licences', 'matlab=3', NULL, NULL);
SELECT book('{"nodes": 3, "pooled": "matlab=2"}', 'a', 'ada');
SELECT book('{"nodes": 2, "same": "rack"}', 'b', 'ada');
SELECT book('{"nodes": 2}', 'b', 'ada');
SELECT book('{"pooled": "matlab=2"}', 'b', 'ada');
SELECT book('{"pooled": "matlab=4"}', 'b', 'ada');
SELECT book('{"pooled": "matlab=2", "start": "earliest", "not_before": "2100-01-01"}', 'b', 'bob');
SELECT node, share FROM pick(later('{"tasks": 7, "per_task": "watts=100", "match": {"rack": ["r1", "r4"]}}')) ORDER BY 1;
SELECT count(*) FROM amend(id('b'), '{"start": "2100-01-01"}');
SELECT count(*) FROM amend(id('b'), '{"start": "2100-01-01", "pooled": "matlab=1"}');
UPDATE reservations SET pooled = 'matlab=2' WHERE name = 'b';
SELECT name, pooled FROM reservations ORDER BY 1;
SELECT count(*) FROM reserve('{"hosts": "n3", "per_node": "watts=150", "pooled": "matlab=1", "duration": "1 hour"}');
SELECT * FROM pool_status ORDER BY name, group_key;
UPDATE pools SET capacity = 'matlab=2' WHERE name = 'licences';
SELECT DISTINCT r.name, c.during, cause FROM conflicts c JOIN reservations r ON r.id = reservation ORDER BY 1;
CALL reset();

-- What is pooled counts under an alias too, whether that came before or after.
INSERT INTO pools VALUES ('licences', 'matlab=3');
INSERT INTO limits (name, hours) VALUES ('grant', '{"matlab": 100}');
INSERT INTO reservations (name, during, pooled) VALUES ('old', '[2020-01-01,2020-01-02)', 'pair=1'), ('new', '[2100-01-01,2100-01-02)', 'seat=1');
INSERT INTO allocations (reservation, node, during) SELECT id, 'n1', during FROM reservations;
INSERT INTO aliases (name, term, unit) VALUES ('pair', 'matlab', '2');
INSERT INTO aliases (name, term) VALUES ('seat', 'matlab');
SELECT hours_used FROM limit_status;
UPDATE reservations SET pooled = 'pair=2' WHERE name = 'new';

-- Nothing negative is pooled, and no unit takes a limit past the largest amount.
UPDATE reservations SET pooled = 'matlab=-1' WHERE name = 'new';
WITH r AS (INSERT INTO reservations (during, pooled) VALUES ('empty', 'matlab=-1') RETURNING id)
INSERT INTO allocations (reservation, node, during) SELECT id, 'n2', '[2100-01-01,2100-01-02)' FROM r;
DELETE FROM reservations;
INSERT INTO limits (name, hours) VALUES ('vast', '{"pair": 1e17}');
UPDATE aliases SET unit = '1000' WHERE name = 'pair';
CALL reset();
DELETE FROM aliases WHERE NOT core;

-- A repair takes of a pool only while each new node serves. Each old one stays until it is lost.
INSERT INTO pools VALUES ('feed', 'watts=1000');
SELECT hostlist_agg(node) FROM reserve('{"nodes": 2, "exclusive": ["rack"], "end": "2100-01-04"}', 'a');
SELECT maintenance('n1', '[2100-01-01,2100-01-05)') < maintenance('n2', '[2100-01-02,2100-01-05)') AS closed;
SELECT node, CASE WHEN lower(during) > '2099-01-01' THEN lower(during) END AS starts, upper(during) AS ends FROM repair(id('a')) ORDER BY 1;
CALL reset();

-- A statement that fails leaves no trace, even if it has read its own change.
INSERT INTO limits (name, at_once) VALUES ('one', '{"nodes": 1}');
DELETE FROM limits RETURNING 1 / (SELECT count(*) FROM try_reserve(later('{"nodes": 99}')));
SELECT count(*) FROM try_reserve(later('{"nodes": 2}'));
CALL reset();

-- A total that a pool spreads is still split in whole devices.
SELECT set_devices('gpus');
INSERT INTO pools VALUES ('cooling', 'gpus=2.5', NULL, 'rack');
SELECT node, share, devices FROM pick('{"total": "gpus=4"}') ORDER BY 1;
SELECT count(*) FROM pick('{"total": "gpus=5"}');
CALL reset();

-- Other systems' licences.
SELECT import_nodes(E'Licenses=Ansys:20,matlab,comsol*3\nNodeName=n1 CPUs=8');
SELECT import_nodes(E'Licenses=ansys:25\nNodeName=n1 CPUs=8');
SELECT import_nodes(E'NodeName=n1 CPUs=8\nLicenses=ansys:many');
SELECT name, capacity FROM pools ORDER BY name;
SELECT translate_job(job) -> 'pooled' AS pooled, translate_job(job) #> '{otherwise,0,pooled}' AS fallback FROM unnest(ARRAY[
    E'#SBATCH -L ansys:2,matlab', E'#SBATCH --licenses=ansys\n#SBATCH hetjob\n#SBATCH -L ansys:2',
    E'#PBS -l select=2:ncpus=1 -l ansys=4', E'#PBS -l nodes=1,software=matlab+2', E'#PBS -l nodes=1,gres=comsol:2',
    E'#$ -l matlab=1', E'#$ -pe smp 2-3 -l ansys=2', E'concurrency_limits = ANSYS:2, matlab\nqueue']) job;
SELECT translate_job('#SBATCH -L ansys|comsol');
SELECT translate_job('#SBATCH -L ansys:some');
SELECT request(pooled => 'ansys=2', owner => 'ada');
CALL reset();

-- A cycle counts its own decisions, and a job that no limit allows waits.
INSERT INTO limits (name, account, at_once) VALUES ('ml', 'ml', '{"nodes": 2}');
INSERT INTO pools VALUES ('licences', 'matlab=1');
SELECT add_dag('d', owner => 'ada'), add_dag('e', owner => 'cy');
SELECT count(add_job('d', 'j' || i, 0, jsonb_build_object('nodes', CASE i WHEN 5 THEN 3 ELSE 1 END, 'duration', '1 hour'))) FROM generate_series(1, 5) i;
SELECT count(add_job('e', 'k' || i, 0, '{"pooled": "matlab=1", "duration": "1 hour"}')) FROM generate_series(1, 2) i;
SELECT count(*) > 0 AS ran FROM schedule();
SELECT count(*) >= 0 AS ran FROM schedule();
SELECT job, state, date_trunc('minute', starts - min(starts) OVER () + '30 s') AS after, left(reason, 60) AS reason FROM job_status ORDER BY job;
DELETE FROM dags;
DELETE FROM reservations;

-- A job that has overrun keeps its licence.
SELECT add_dag('e'), add_job('e', 'late', 0, '{"pooled": "matlab=1", "duration": "0.2 seconds"}');
SELECT outcome FROM schedule();
SELECT FROM pg_sleep(0.25);
SELECT used FROM pool_status;
SELECT count(*) FROM pick('{"pooled": "matlab=1"}');
INSERT INTO reservations (name, during, pooled) VALUES ('next', 'empty', 'matlab=1');
\set VERBOSITY sqlstate
INSERT INTO allocations (reservation, node, during) VALUES (id('next'), 'n8', tstzrange(now(), NULL));
\set VERBOSITY default
SELECT finish_job('e', 'late');
SELECT count(*) FROM pick('{"pooled": "matlab=1"}');
DELETE FROM dags;
CALL reset();

-- A booker sees its limits and changes none. Under row security it learns nothing of others.
INSERT INTO limits (name, account, scope, at_once) VALUES ('all', NULL, 'each', '{"nodes": 1}'), ('ml', 'ml', 'together', '{"nodes": 2}');
SELECT count(*) FROM reserve('{"duration": "1 hour"}', owner => 'ada');
CREATE ROLE regress_caps_booker;
SELECT grant_access('regress_caps_booker', 'booker');
SET ROLE regress_caps_booker;
SELECT count(*) FROM reserve('{"duration": "1 hour"}');
SELECT count(*) FROM try_reserve('{"duration": "1 hour"}');
SELECT name, owner, used, remaining FROM limit_status ORDER BY 1, 2;
DELETE FROM limits;
INSERT INTO pools VALUES ('mine', 'matlab=1');
SELECT count(*) FROM reserve('{"duration": "1 hour", "owner": "bob"}');
RESET ROLE;
ALTER TABLE reservations ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON reservations USING (owner = current_user);
SET ROLE regress_caps_booker;
SELECT name, owner, used, remaining FROM limit_status ORDER BY 1, 2;
SELECT count(*) FROM pick('{"owner": "ada"}');
RESET ROLE;
DROP OWNED BY regress_caps_booker;
DROP ROLE regress_caps_booker;
DROP FUNCTION book, later, id;
DROP PROCEDURE reset;
DROP EXTENSION nodegroup;
DROP SCHEMA nodegroup;
