-- amend, release_nodes, replace_nodes, try_repair and transfer, and who may call them.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
\set ten '\'{"start": "2100-01-01 10:00Z", "duration": "4 hours"}\'::jsonb'
\set running '\'{"end": "2100-01-02"}\'::jsonb'

-- Starts again with nodes such as a1, whose letter is the rack.
CREATE PROCEDURE public.fleet(hosts text) LANGUAGE sql AS $$
    TRUNCATE reservations, allocations, nodes RESTART IDENTITY;
    INSERT INTO nodes (name, properties, capacity)
    SELECT host, jsonb_build_object('rack', left(host, 1)), 'cpus=8' FROM hostlist(hosts) host $$;
CREATE FUNCTION public.short(t timestamptz) RETURNS text LANGUAGE sql
RETURN CASE WHEN t <= statement_timestamp() THEN 'now' ELSE to_char(t, 'DD HH24') END;
CREATE FUNCTION public.held(id bigint DEFAULT 1) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('%s: %s %s %s..%s', part, hostlist_agg(node), share, short(lower(during)), short(upper(during)))
    FROM allocations WHERE reservation = id AND during && tstzrange(statement_timestamp(), NULL)
    GROUP BY part, share, short(lower(during)), upper(during) ORDER BY part, upper(during), min(node) $$;
CREATE FUNCTION public.amended(patch jsonb) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT FROM amend(1, patch); SELECT held() $$;
-- The SQLSTATE, and the reservations that the error names.
CREATE FUNCTION public.refusal(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE command;
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN concat_ws(' ', SQLSTATE, substring(detail FROM 'In the way: (\w+ \d+( "\w+")?)'));
END $$;

-- One that has not begun keeps its nodes if they can serve, prefers them otherwise, and may change group.
CALL fleet('a[1-3],b[1-5]');
SELECT count(*) FROM reserve(:ten || '{"nodes": 2, "same": ["rack"], "hosts": "a[2-3]"}');
SELECT node, during, choice FROM amend(1, '{"hosts": null, "start": "2100-01-01 12:00Z", "labels": {"ticket": 7}}');
SELECT request, during FROM reservations;
SELECT amended('{"nodes": 3}');
SELECT amended('{"nodes": 4}');
SELECT count(*) FROM reserve('{"hosts": "b2", "start": "2100-01-01 17:00Z", "duration": "2 hours"}', 'next');
SELECT amended('{"duration": "6 hours"}');
SELECT refusal($$SELECT amend(1, '{"nodes": 5}')$$), refusal($$SELECT amend(1, '{"nodes": 6}')$$);
SELECT amended('{"nodes": 5, "start": "earliest", "not_before": "2100-01-01 12:00Z"}');
SELECT amended('{"end": "2100-01-01 20:00Z", "per_node": "cpus=2"}');
SELECT patch, refusal(format('SELECT amend(1, %L)', patch))
FROM unnest('{"[]", "{\"node\": 2}", "{\"otherwise\": [{}]}", "{\"suppose\": {}}", "{\"end\": null}", "{\"hosts\": \"z1\"}",
              "{\"end\": \"2000-01-01\"}", "{\"labels\": 7}", "{\"match\": {\"rak\": 1}}", NULL}'::text[]) patch;
SELECT held();

-- The patch applies to the choice that served.
CALL fleet('a[1-3]');
SELECT DISTINCT choice FROM reserve(:ten || '{"nodes": 9, "otherwise": [{"nodes": 2, "per_node": "cpus=1"}]}');
SELECT amended('{"nodes": 3}');
SELECT request, choice FROM reservations;

-- One that has begun keeps its start and its nodes, and the rows that do not change.
CALL fleet('a[1-4],b[1-5]');
SELECT count(*) FROM reserve(:running || '{"nodes": 2, "same": ["rack"], "filter": "rack = ''a''"}');
SELECT lower(during) AS began FROM reservations \gset
SELECT count(*) FROM reserve(:ten || '{"hosts": "a4"}', 'later');
SELECT amended('{"nodes": 3, "filter": null}');
SELECT refusal($$SELECT amend(1, '{"nodes": 4}')$$), refusal($$SELECT amend(1, '{"nodes": 6}')$$),
       refusal($$SELECT amend(1, '{"start": "2100-01-01"}')$$);
SELECT amended('{"end": "2100-01-03"}');
SELECT node, lower(during) = :'began' FROM allocations WHERE reservation = 1 ORDER BY node;
SELECT count(*) FROM reserve('{"hosts": "a1", "start": "2100-01-04", "duration": "1 day"}', 'next');
SELECT refusal($$SELECT amend(1, '{"end": "2100-01-05"}')$$), refusal($$SELECT extend(1, '2100-01-05')$$);
SELECT amended('{"nodes": 2, "per_node": "cpus=4"}');
SELECT release(2);
SELECT amended('{"hosts": "a[2-4]"}');
SELECT amended('{"hosts": null, "match": {"rack": "b"}}');
SELECT lower(during) = :'began' FROM reservations WHERE id = 1;

-- A node that is drained or loaded is not ruled out by a patch about something else.
CALL fleet('a[1-4]');
SELECT count(report_load(name, '{"load_avg": 0}')) FROM nodes;
SELECT count(*) FROM reserve(:running || '{"filter": "load_avg < 1"}');
SELECT count(report_load(name, '{"load_avg": 5}')) FROM nodes WHERE name <= 'a2';
SELECT amended('{"nodes": 2}');
SELECT set_available('a1', false);
SELECT amended('{"end": "2100-01-01"}');
SELECT refusal($$SELECT amend(1, '{"nodes": 3}')$$);

-- More tasks never trade small nodes for a large one, and a part that grows takes no other part's node.
CALL fleet('a[1-2]');
SELECT count(*) FROM reserve(:running || '{"tasks": 16, "per_task": "cpus=1"}');
SELECT register_node('big', capacity => 'cpus=64');
SELECT count(*), sum(tasks) FROM amend(1, '{"tasks": 24}');
SELECT count(*), sum(tasks) FROM amend(1, '{"tasks": 4}');
CALL fleet('a[1-6]');
SELECT count(*) FROM reserve(:running || '{"parts": [{"copies": 2}, {"per_node": "cpus=1"}]}');
SELECT amended('{"parts": [{"copies": 3}, {"per_node": "cpus=1"}]}');
SELECT release_nodes(1, 'a2');
SELECT amended('{"rank": "cpus", "end": "2100-01-03"}');

-- extend, repair and amend start from what release_nodes has left.
CALL fleet('a[1-6]');
SELECT count(*) FROM reserve(:ten || '{"nodes": "listed", "hosts": "a[1-4]"}');
SELECT release_nodes(1, 'a4'), release_nodes(1, 'a1', '[2100-01-01 11:00Z,2100-01-01 12:00Z)');
SELECT refusal($$SELECT release_nodes(1, 'a[3-5]')$$), refusal($$SELECT release_nodes(1, '')$$);
SELECT extend(1, '2100-01-01 15:00Z');
SELECT amended('{"per_node": "cpus=2"}');
SELECT count(*) FROM amend(1, '{"hosts": "a[1-6]", "nodes": 3}');
SELECT count(*) FROM replace_nodes(1, 'a1');
SELECT held();
CALL fleet('a[1-3]');
SELECT count(*) FROM reserve(:ten || '{"tasks": 24, "per_task": "cpus=1"}');
SELECT release_nodes(1, 'a2');
SELECT amended('{"start": "2100-01-02"}');

-- A node that goes before the end is bound by the patch too.
CALL fleet('a[1-2],b1');
SELECT count(*) FROM reserve(:ten || '{"nodes": "listed", "hosts": "a1,b1"}');
SELECT release_nodes(1, 'b1', '[2100-01-01 11:00Z,)');
SELECT refusal($$SELECT amend(1, '{"same": "rack"}')$$), refusal($$SELECT amend(1, '{"hosts": "a1"}')$$);
SELECT amended('{"per_node": "cpus=2"}');
SELECT release_nodes(1, 'b1');
SELECT amended('{"same": "rack"}');
SELECT count(*) FROM conflicts;

-- A change to one occurrence leaves the later ones whole, and what was given back stays so.
CALL fleet('a[1-3]');
SELECT count(*) FROM reserve(:ten || '{"nodes": 2, "every": "1 day", "until": "2100-01-04"}');
SELECT release(1, '[2100-01-02,2100-01-03)'), release_nodes(1, 'a1', '[2100-01-01,2100-01-02)');
SELECT amended('{"until": "2100-01-05", "duration": "5 hours", "nodes": 3}');
SELECT extend(1, '2100-01-06');
SELECT held();

-- repair keeps each node of a running reservation until its own conflict begins.
CALL fleet('a[1-5]');
SELECT count(*) FROM reserve('{"nodes": 3, "max_per": {"rack": 3}, "end": "2100-01-09"}');
SELECT maintenance('a1', '[2100-01-02,2100-01-03)'), maintenance('a2', '[2100-01-05,2100-01-06)');
SELECT count(*) FROM reserve('{"hosts": "a4", "start": "2100-01-03", "end": "2100-01-04"}');
SELECT count(*) FROM repair(1);
SELECT held();
SELECT count(*) FROM conflicts;
SELECT set_available('a3', false);
SELECT count(*) FROM try_repair(1);
SELECT refusal('SELECT repair(1)');
SELECT register_node('a6', '{"rack": "a"}', 'cpus=8');
SELECT count(*) FROM try_repair(1);
SELECT amended('{"end": "2100-01-10"}');
SELECT count(*) FROM conflicts;

-- Nodes go together where the rules would not hold in between.
CALL fleet('a[1-2],b[1-2]');
SELECT count(*) FROM reserve('{"nodes": 2, "same": ["rack"], "end": "2100-01-09"}');
SELECT maintenance('a1', '[2100-01-02,2100-01-03)'), maintenance('a2', '[2100-01-05,2100-01-06)');
SELECT count(*) FROM repair(1);
SELECT held();
SELECT count(*) FROM conflicts;
CALL fleet('a[1-3]');
SELECT count(*) FROM reserve('{"nodes": 2, "end": "2100-01-09"}');
SELECT node, short(lower(during)), short(upper(during)) FROM replace_nodes(1, 'a2', '2100-01-04');
SELECT refusal($$SELECT replace_nodes(1, 'a1')$$), refusal($$SELECT replace_nodes(1, 'b1')$$);

-- Teams, transfers and maintenance.
CALL fleet('a[1-3]');
CREATE ROLE regress_team;
CREATE ROLE regress_ann IN ROLE regress_team;
CREATE ROLE regress_bob IN ROLE regress_team;
CREATE ROLE regress_portal;
SELECT grant_access('regress_team', 'booker'), grant_access('regress_portal', 'portal');
SET ROLE regress_ann;
SELECT count(*) FROM reserve(:running, 'mine');
SELECT count(*) FROM reserve(:ten, 'ours', owner => 'regress_team');
SELECT refusal($$SELECT transfer(1, 'regress_bob')$$);
SET ROLE regress_bob;
SELECT refusal($$SELECT transfer(1, 'regress_bob')$$), refusal($$SELECT amend(1, '{}')$$), refusal($$SELECT amend(2, '{}')$$);
SET ROLE regress_ann;
SELECT pg_sleep(0.05);
SELECT transfer(1, 'regress_team');
SET ROLE regress_bob;
SELECT transfer(1, 'regress_bob');
SELECT owner FROM node_status WHERE node = 'a1';
SELECT owner, short(ends) FROM calendar('(,)') WHERE reservation = 1;
SELECT owner FROM usage('(,2100-01-01)');
SELECT action, owner, nodes FROM events WHERE action IN ('transfer', 'sql') AND actor LIKE 'regress%' ORDER BY id;
SELECT count(*) FROM reserve(:ten, 'ours');
SELECT refusal($$SELECT transfer(2, 'regress_bob')$$);
SELECT release(1);
SELECT refusal($$SELECT transfer(1, 'regress_team')$$), refusal($$SELECT amend(1, '{}')$$);
RESET ROLE;
SELECT maintenance('a[1-3]', '[2100-02-01,2100-02-02)') AS closed \gset
SET ROLE regress_portal;
SELECT refusal(format(call, :closed))
FROM unnest(ARRAY['SELECT release(%s)', $$SELECT extend(%s, '2100-02-01 01:00')$$, $$SELECT release_nodes(%s, 'a1')$$]) call;
RESET ROLE;
SELECT release_nodes(:closed, 'a1');
SELECT held(:closed);
SELECT refusal(format($$SELECT amend(%s, '{}')$$, :closed)),
       refusal(format($$SELECT release_nodes(%s, 'a1')$$, group_maintenance('{"rack": "a"}', '[2100-03-01,)')));

-- A refusal does not name a reservation that is hidden.
CALL fleet('a1');
SELECT count(*) FROM reserve(:running, owner => 'regress_ann');
SELECT count(*) FROM reserve('{"start": "2100-01-03", "duration": "1 day"}', 'secret');
SET ROLE regress_ann;
SELECT refusal($$SELECT extend(1, '2100-01-05')$$);
RESET ROLE;
ALTER TABLE reservations ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON reservations USING (owner = current_user);
SET ROLE regress_ann;
SELECT refusal($$SELECT extend(1, '2100-01-05')$$), refusal($$SELECT amend(1, '{"end": "2100-01-05"}')$$);
RESET ROLE;

SET client_min_messages = warning;
DROP EXTENSION nodegroup CASCADE;
DROP ROUTINE fleet, amended, held, short, refusal;
DROP OWNED BY regress_team, regress_portal;
DROP ROLE regress_team, regress_ann, regress_bob, regress_portal;
