-- A node is held for its turnaround after each allocation, until node_ready says otherwise.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

CREATE PROCEDURE public.fleet(hosts text, wipe interval) LANGUAGE sql AS $$
    TRUNCATE reservations, allocations, nodes RESTART IDENTITY;
    INSERT INTO nodes (name, properties, capacity, turnaround)
    SELECT host, jsonb_build_object('rack', left(host, 1)), 'cpus=8', wipe FROM hostlist(hosts) host $$;
CREATE FUNCTION public.at(hour numeric) RETURNS timestamptz LANGUAGE sql RETURN timestamptz '2100-01-01' + hour * interval '1 hour';
CREATE FUNCTION public.hours(first numeric, last numeric) RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object('start', at(first), 'end', at(last));
CREATE FUNCTION public.refusal(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE command;
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN concat_ws(' ', SQLSTATE, replace(replace(substring(detail FROM 'In the way: [^\n]*'), current_user, 'me'), '2100-01-01 ', ''));
END $$;
CREATE VIEW public.day AS
SELECT node, reservation, state, to_char(starts, 'HH24:MI') AS starts, to_char(ends, 'HH24:MI') AS ends FROM calendar(tstzrange(at(0), NULL));

-- The setting stands in for a node's own, and an allocation keeps what it got.
CALL fleet('a[1-3]', NULL);
UPDATE nodes SET turnaround = CASE name WHEN 'a2' THEN interval '0' WHEN 'a3' THEN '2 hours' END;
SET nodegroup.turnaround = '30 minutes';
SELECT count(*) FROM reserve(hours(10, 12) || '{"nodes": 3}');
RESET nodegroup.turnaround;
SELECT extend(1, at(13));
TABLE day;
SELECT n, (SELECT min(lower(during)) FROM pick(request(nodes => n, not_before => at(10), duration => '1 hour') || '{"start": "earliest"}'))
FROM generate_series(1, 3) n;
SELECT openings('{"hosts": "a3", "duration": "1 hour"}', tstzrange(at(0), at(20)));
SELECT hostlist_agg(node) FROM pick(request(start => at(9.5)) || '{"nodes": "all"}');
SELECT hours FROM usage(tstzrange(at(0), at(24)));
SELECT measure, capacity_at(capacity(measure => measure), at(14)) FROM unnest('{total,used,free}'::text[]) measure;
SET nodegroup.turnaround = '-1 hour';
SET nodegroup.turnaround = 'soon';
UPDATE nodes SET turnaround = '-1 second';
UPDATE allocations SET turnaround = '2 years';

-- Neither a booking, an extension nor plain SQL eats the gap, and each refusal says so.
CALL fleet('a1', '1 hour');
SELECT count(*) FROM reserve(hours(10, 12));
SELECT count(*) FROM reserve(hours(6, 8));
SELECT refusal(command) FROM unnest(ARRAY[
    'SELECT reserve(hours(12.5, 14))', 'SELECT reserve(hours(9, 9.5))', 'SELECT extend(2, at(9.5))',
    $$SELECT amend(2, jsonb_build_object('end', at(9.5)))$$,
    $$INSERT INTO allocations (reservation, node, during) VALUES (2, 'a1', tstzrange(at(12.5), at(14)))$$,
    $$INSERT INTO allocations (reservation, node, during) VALUES (2, 'a1', tstzrange(at(9), at(9.5)))$$,
    $$UPDATE allocations SET turnaround = '3 hours' WHERE reservation = 2$$, 'SELECT extend(2, at(9))']) command;

-- None follows maintenance or a booking that never began. Maintenance in one breaks nothing.
SELECT release(2), maintenance('a1', tstzrange(at(8), at(10))), maintenance('a1', tstzrange(at(12), at(14)));
TABLE day;
SELECT count(*) FROM conflicts;
SELECT refusal('SELECT extend(1, at(11.5))'), refusal('SELECT reserve(hours(6, 7.5))'), refusal('SELECT reserve(hours(14, 15))');

-- It holds only the share, and never blocks its own reservation.
CALL fleet('a1', '2 hours');
SELECT count(*) FROM reserve(hours(1, 2) || jsonb_build_object('per_node', 'cpus=6', 'every', '90 minutes', 'until', at(5)));
TABLE day;
SELECT cpus, (SELECT lower(during) FROM pick(request(per_node => ('cpus=' || cpus)::resources, not_before => at(1), duration => '1 hour')
                                             || '{"start": "earliest"}')) FROM generate_series(2, 3) cpus;
SELECT count(*) FROM reserve(hours(0, 9) || '{"per_node": "cpus=2"}');
SELECT extend(1, at(8)), release(1, tstzrange(at(1.25), at(1.5)));
SELECT count(*) FROM conflicts;

-- A held group stays held.
CALL fleet('a[1-2]', '1 hour');
SELECT count(*) FROM reserve(hours(10, 12) || '{"hosts": "a1", "exclusive": ["rack"]}');
TABLE day;
SELECT count(*) FROM reserve(hours(1, 2));
SELECT refusal($$INSERT INTO allocations (reservation, node, during) VALUES (2, 'a2', tstzrange(at(12.5), at(14)))$$),
       openings('{"hosts": "a2", "duration": "1 hour"}', tstzrange(at(0), at(20)));

-- A release begins it, also for a booking without end, and node_ready ends it.
CALL fleet('a[1-3]', '1 day');
SELECT count(*) FROM reserve('{"nodes": 3, "duration": "infinity"}');
SELECT count(*) FROM pick('{"duration": "1 hour", "suppose": {"released": [1]}}');
SELECT release_nodes(1, 'a3');
SELECT count(*) FROM amend(1, '{"nodes": 3}');
SELECT node_ready('a[1-3]');
SELECT release(1);
SELECT node, state, free, reservations, owner, until - now() > '23 hours' FROM node_status;
SELECT count(*) FROM reservation_status;
SELECT count(*) FROM try_reserve('{"duration": "1 hour"}');
SELECT report() ~ '<i class="cleaning" style="left' AS drawn;
CREATE ROLE regress_launcher;
CREATE ROLE regress_booker;
SELECT grant_access('regress_launcher', 'launcher'), grant_access('regress_booker', 'booker');
SET ROLE regress_booker;
SELECT refusal($$SELECT node_ready('a1')$$), refusal($$SET nodegroup.turnaround = 0$$);
SET ROLE regress_launcher;
SELECT refusal($$SELECT node_ready('a[1-4]')$$), refusal('SELECT node_ready(NULL)');
SELECT node_ready('a[1-2]');
SELECT node_ready('a1');
RESET ROLE;
SELECT action, actor, reservation, nodes FROM events ORDER BY id DESC LIMIT 1;
SELECT node, state FROM node_status;
SELECT node FROM reserve('{"nodes": "all", "duration": "1 hour"}');
SELECT unregister_node('a3');

-- A transfer cuts a running allocation in two, but begins no turnaround. The release does.
CALL fleet('a1', '1 hour');
SELECT count(*) FROM reserve(jsonb_build_object('end', at(10)));
SELECT transfer(1, 'ann');
SELECT state, until FROM node_status;
SELECT node_ready('a1');
SELECT action FROM events ORDER BY id DESC LIMIT 1;
SELECT release(1);
SELECT state FROM node_status;
SELECT node_ready('a1');
SELECT state FROM node_status;

-- A change does not take the turnaround of the rows that it has just cut for another's booking.
CALL fleet('a[1-3]', '1 hour');
SELECT count(*) FROM reserve('{"exclusive": ["rack"], "duration": "1 day"}');
SELECT node FROM replace_nodes(1, 'a1');
SELECT node FROM amend(1, '{"exclusive": true}');
SELECT node, state FROM node_status;

-- Rows that were booked closer than today's turnaround stay, while their reservation changes.
CALL fleet('a[1-4]', NULL);
SELECT count(*) FROM reserve(jsonb_build_object('nodes', 2, 'end', at(10)));
SELECT count(*) FROM reserve(hours(10, 12) || '{"nodes": 2, "hosts": "a[1-2]"}');
UPDATE nodes SET turnaround = '1 hour';
SELECT count(*) FROM amend(1, '{"nodes": 3}');
SELECT count(*) FROM replace_nodes(1, 'a2');
SELECT transfer(1, 'ann');
SELECT node, turnaround FROM allocations WHERE reservation = 1 AND upper(during) = at(10) ORDER BY node;

-- A long calendar in the index is changed in place.
CALL fleet('a1', '3 hours');
SELECT count(*) FROM reserve(hours(0, 1) || jsonb_build_object('per_node', 'cpus=2', 'every', '2 hours', 'until', at(100)));
SELECT count(*) FROM pick('{}');
SELECT release(1, tstzrange(at(10), at(15)));
SELECT count(*) FROM reserve(hours(21, 22) || '{"per_node": "cpus=1"}');
SELECT * FROM verify_index();

-- An amendment sees past its own rows in a long calendar, and still sees those of others.
CALL fleet('a1', '1 hour');
SELECT count(*) FROM reserve(hours(0, 1) || jsonb_build_object('every', '10 hours', 'until', at(400)));
SELECT count(*) FROM reserve(hours(203, 205));
SELECT during FROM amend(2, hours(204, 206));
SELECT during FROM amend(2, hours(202, 209));
SELECT refusal($$SELECT amend(2, hours(202, 209.5))$$), refusal($$SELECT amend(2, hours(201.5, 209))$$);
SELECT * FROM verify_index();

SET client_min_messages = warning;
DROP EXTENSION nodegroup CASCADE;
DROP ROUTINE fleet, hours, at, refusal;
DROP OWNED BY regress_launcher, regress_booker;
DROP ROLE regress_launcher, regress_booker;
