-- Devices: making them, booking them, and what becomes of a booking when they change.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
\set ten '\'{"start": "2100-01-01 10:00Z", "duration": "2 hours"}\'::jsonb'
\set running '\'{"end": "2100-01-02"}\'::jsonb'

CREATE PROCEDURE public.fleet(hosts text, gpus int, list jsonb DEFAULT NULL) LANGUAGE sql AS $$
    TRUNCATE reservations, allocations, nodes RESTART IDENTITY;
    INSERT INTO nodes (name, capacity) SELECT host, format('cpus=8,gpus=%s', gpus) FROM hostlist(hosts) host;
    SELECT set_devices('gpus', hosts, list) $$;
CREATE FUNCTION public.held(id bigint) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT DISTINCT format('%s %s %s %s', part, node, share, devices) FROM allocations
    WHERE reservation = id AND upper(during) > statement_timestamp() ORDER BY 1 $$;
CREATE FUNCTION public.book(request jsonb) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('%s: %s %s', reservation, node, devices) FROM reserve(request) $$;
CREATE FUNCTION public.refusal(command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE command;
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END $$;
CREATE FUNCTION public.refusal_of(request jsonb) RETURNS text RETURN refusal(format('SELECT reserve(%L::jsonb)', request));

\echo -- set_devices
SELECT register_node('a', capacity => 'gpus=2'), register_node('b', capacity => 'gpus=3,fpgas=1'), register_node('c', capacity => 'cpus=1');
SELECT set_devices('GPU', 'a,c'), set_devices('fpgas');
SELECT set_devices('gpus', 'b', '[{"name": "x", "NUMA": 0, "links": ["p", "q"]}, {"name": 7, "available": false}]');
SELECT set_devices('gpus');
SELECT node, term, name, properties, available FROM devices ORDER BY node_id, term, position;
SELECT name, capacity FROM nodes ORDER BY id;
SELECT set_devices('gpsu');
SELECT set_devices('gpus', 'z');
SELECT set_devices('gpus', 'a', '{"name": "0"}');
SELECT set_devices('gpus', 'a', '["0"]');
SELECT set_devices('gpus', 'a', '[{"name": "1"}, {}]');
SELECT set_devices('gpus', 'a', '[{"name": ""}]');
SELECT set_devices('gpus', 'a', '[{"numa": {}}]');
SELECT refusal($$SELECT set_devices('gpus', 'a', to_jsonb(array_fill('{}'::jsonb, '{257}')))$$);
SELECT register_node('c', capacity => 'nics=1.5,vfs=1e9');
SELECT refusal($$SELECT set_devices('nics')$$), refusal($$SELECT set_devices('vfs')$$);

\echo -- The list follows the capacity, and loses an unavailable device first. Both can be updated at once.
UPDATE devices SET available = name <> '0', properties = '{"numa": 1}' WHERE node = 'a';
UPDATE nodes SET capacity = 'gpus=1' WHERE name = 'a' RETURNING devices;
UPDATE nodes SET capacity = 'gpus=3' WHERE name = 'a' RETURNING devices;
UPDATE nodes SET capacity = 'gpus=2.5' WHERE name = 'a';
UPDATE devices SET name = 'y';
UPDATE devices SET properties = '{"Name": "y"}';
DELETE FROM devices;
\echo -- A list that is given again leaves a device unavailable.
SELECT set_devices('gpus', 'b', '[{"name": "7"}, {"name": "8"}]');
SELECT name, available FROM devices WHERE node = 'b' AND term = 'gpus';

\echo -- Three times 0.6 does not fit on two devices, and a fraction goes to the fullest.
CALL fleet('n1', 2);
SELECT book(:ten || '{"per_node": "gpus=0.6"}');
SELECT book(:ten || '{"per_node": "gpus=0.7"}');
SELECT refusal_of(:ten || '{"per_node": "gpus=0.6"}');
SELECT step, detail FROM explain(:ten || '{"per_node": "gpus=0.6"}') WHERE step IN ('free', 'reservation', 'earliest');
SELECT book(:ten || '{"per_node": "gpus=0.3"}');
SELECT refusal_of(:ten || '{"per_node": "gpus=3"}'), refusal_of(:ten || '{"tasks": 3, "per_task": "gpus=0.6"}');

\echo -- Some device is always free, but none throughout.
CALL fleet('n1', 2);
INSERT INTO reservations (during) VALUES ('[2100-01-01 10:00, 2100-01-01 12:00)');
INSERT INTO allocations (reservation, node, share, during, devices) VALUES
    (1, 'n1', 'gpus=1', '[2100-01-01 10:00, 2100-01-01 11:00)', '{"gpus": {"0": 1}}'),
    (1, 'n1', 'gpus=1', '[2100-01-01 11:00, 2100-01-01 12:00)', '{"gpus": {"1": 1}}');
SELECT refusal_of(:ten || '{"per_node": "gpus=1"}');
SELECT lower(during), devices FROM pick('{"per_node": "gpus=1", "start": "earliest", "not_before": "2100-01-01 10:00", "duration": "2 hours"}');
SELECT openings('{"per_node": "gpus=1", "duration": "2 hours"}', '[2100-01-01 08:00, 2100-01-01 14:00)');

\echo -- Plain SQL is bound by devices, and gets some if it names none.
\set insert 'INSERT INTO allocations (reservation, node, part, share, during, devices) VALUES (1, \'n1\', '
:insert 2, 'gpus=1', '[2100-01-01 10:00, 2100-01-01 12:00)', NULL);
:insert 2, 'gpus=0.5', '[2100-01-01 10:00, 2100-01-01 11:00)', '{"gpus": {"0": 0.5}}');
:insert 2, 'gpus=0.5', '[2100-01-01 10:00, 2100-01-01 11:00)', '{"gpus": {"9": 0.5}}');
:insert 2, 'gpus=1', '[2100-01-02, 2100-01-03)', '{"gpus": {"0": 0.5, "1": 0.5}}');
:insert 2, 'gpus=1', '[2100-01-02, 2100-01-03)', '{"gpus": {"0": 0.5}}');
:insert 2, 'gpus=2', '[2100-01-02, 2100-01-03)', '{"gpus": {"0": 2}}');
:insert 2, 'gpus=0.5', '[2100-01-02, 2100-01-03)', '{"gpus": {"1": 0.5}}');
:insert 3, 'gpus=0.4', '[2100-01-02, 2100-01-03)', NULL);
UPDATE allocations SET share = 'gpus=1.5' WHERE part = 2;
SELECT part, devices FROM allocations WHERE part > 1 ORDER BY part;
UPDATE allocations SET share = 'gpus=0.2' WHERE part = 2 RETURNING devices;
UPDATE allocations SET devices = '{"gpus": {"0": 1}}' WHERE devices = '{"gpus": {"1": 1}}' RETURNING devices;

\echo -- Types and links. A device has the properties of its node, and on a counted node those decide.
CALL fleet('m1', 5, '[{"gpu_type": "a100", "link": "a"}, {"gpu_type": "a100", "link": "a"}, {"link": "a"}, {"link": "b"}, {"link": "b"}]');
UPDATE nodes SET properties = '{"gpu_type": "t4"}';
SELECT register_node('c1', '{"gpu_type": "a100"}', 'gpus=4');
SELECT node, devices FROM pick('{"nodes": "all", "per_node": "gpus=2", "devices": {"gpus": {"match": {"gpu_type": "a100"}}}}');
SELECT node, devices FROM pick('{"nodes": "all", "per_node": "gpus=3", "devices": {"gpus": {"match": {"gpu_type": "a100"}}}}');
SELECT node, devices FROM pick('{"nodes": "all", "per_node": "gpus=3", "devices": {"gpus": {"match": {"gpu_type": "t4"}}}}');
SELECT node, devices FROM pick('{"nodes": "all", "per_node": "gpus=2", "devices": {"gpus": {"same": "link"}}}');
SELECT node, devices FROM pick('{"nodes": "all", "devices": {"gpus": {"match": {"gpu_type": "a100"}}}}');
SELECT node, share, devices FROM pick('{"total": "gpus=6", "devices": {"gpus": {"match": {"gpu_type": "a100"}}}}');
SELECT part, node, devices FROM pick('{"devices": {"gpus": {"same": "link"}}, "share_nodes": true,
                                       "parts": [{"per_node": "gpus=2"}, {"per_node": "cpus=1"}, {"per_node": "gpus=2.5"}]}');
SELECT step, detail FROM explain('{"per_node": "gpus=4", "devices": {"gpus": {"same": "link"}}}') WHERE step IN ('verdict', 'devices', 'relax');
SELECT pick('{"devices": {"gpus": {"same": "lnik"}}}');
SELECT pick('{"devices": {"gpus": {"matches": {}}}}');
SELECT pick('{"devices": {"gpsu": {}}}');
SELECT pick('{"devices": ["gpus"]}');

\echo -- Many alike nodes are tested a block at a time.
CALL fleet('n[1-40]', 4, '[{"link": "a"}, {"link": "a"}, {"link": "b"}, {"link": "b"}]');
SELECT count(*) FROM reserve(:running || '{"hosts": "n[1-30]", "nodes": "all", "per_node": "gpus=0.4", "devices": {"gpus": {"match": {"link": "a"}}}}');
SELECT count(*) FROM reserve(:running || '{"hosts": "n[11-40]", "nodes": "all", "per_node": "gpus=0.5", "devices": {"gpus": {"match": {"link": "b"}}}}');
SELECT gpus, hostlist_agg(node) FROM unnest('{1.5,1.6,1.7}'::numeric[]) gpus,
     pick(format('{"nodes": "all", "per_node": "gpus=%s", "devices": {"gpus": {"same": "link"}}}', gpus)) GROUP BY 1 ORDER BY 1;
SELECT hostlist_agg(node) FROM pick('{"nodes": "all", "per_node": "gpus=1.6", "hosts": "n[11-40]", "devices": {"gpus": {"match": {"link": "b"}}}}');

\echo -- The terms of formulas, now and in a window that the columns do not cover.
SELECT register_node('c1', capacity => 'gpus=2.75');
SELECT formula, request, ARRAY(SELECT score FROM pick(request || '{"nodes": "all", "hosts": "n1,n11,n40,c1"}' || jsonb_build_object('rank', formula)) ORDER BY node)
FROM unnest('{asked(gpus),whole(gpus),left_over(gpus)}'::text[]) formula,
     unnest(ARRAY['{"per_node": "gpus=0.55"}', '{"per_node": "gpus=1.25"}', '{"per_node": "gpus=1"}', '{"per_node": "gpus=0.55", "start": "2100-01-03"}']::jsonb[]) request;
SELECT part, score FROM pick('{"rank": "asked(gpus)", "parts": [{"per_node": "gpus=1"}, {"nodes": 1, "tasks": 3, "per_task": "gpus=0.5"}, {"hosts": "c1"}]}');
SELECT hostlist_agg(node) FROM pick('{"nodes": "all", "per_node": "gpus=0.5", "filter": "left_over(gpus) = 0"}');

\echo -- n of n - 1 is refused at once, in one share or in many.
CALL fleet('n[1-3]', 255);
SELECT refusal_of(:ten || '{"per_node": "gpus=256"}'), refusal_of(:ten || '{"nodes": 1, "tasks": 256, "per_task": "gpus=0.6"}'),
       refusal_of(:ten || '{"hosts": "n1", "share_nodes": true, "parts": [{"copies": 256, "per_node": "gpus=0.6"}]}');

\echo -- Unfinished allocations get devices, or the call is refused. A drained node is no obstacle.
CALL fleet('n1', 2);
UPDATE nodes SET devices = NULL;
SELECT book(:running || '{"per_node": "gpus=0.6"}') FROM generate_series(1, 3);
SELECT set_devices('gpus');
SELECT release(3), book(:ten || '{"nodes": 1, "tasks": 2, "per_task": "gpus=0.4"}'), set_available('n1', false);
SELECT set_devices('gpus');
SELECT held(id) FROM unnest('{1,2,4}'::int[]) id;
SELECT set_available('n1', true);
UPDATE nodes SET devices = NULL;
SELECT held(1);

\echo -- A broken device is a conflict, and repair tries the same node first.
CALL fleet('n[1-2]', 3);
SELECT book(:running || '{"hosts": "n1", "per_node": "gpus=1"}');
SELECT book(:running || '{"hosts": "n1", "per_node": "gpus=2"}');
SELECT book(:running || '{"per_node": "gpus=1.5"}');
SELECT release(1), release(2);
UPDATE devices SET available = false WHERE node = 'n2' AND name = '0';
SELECT reservation, node, cause FROM conflicts;
SELECT node, devices FROM repair(3);
SELECT node, device, state, free, reservations FROM device_status;
SELECT node, free FROM node_status;
SELECT set_devices('gpus', 'n2', '[{"name": "0"}, {"name": "1"}]');
SELECT reservation, node, cause FROM conflicts;
SELECT node, devices FROM repair(3);
SELECT count(*) FROM conflicts;
SELECT node, free FROM node_status;
\echo -- It is busy, not impossible, while a device is unavailable. A whole node gives what it has.
SELECT refusal_of(:ten || '{"hosts": "n2", "per_node": "gpus=2"}');
SELECT detail FROM explain(:ten || '{"hosts": "n2", "per_node": "gpus=2"}') WHERE step = 'free';
SELECT share, devices FROM reserve(:ten || '{"hosts": "n2"}');
SELECT report() ~ '<h2>Devices';

\echo -- An unavailable device is not part of the capacity of the fleet.
SELECT measure, capacity_at(capacity(NULL, NULL, measure), instant)
FROM unnest('{total,free,used}'::text[]) measure, unnest('{2100-01-01 11:00,2100-01-05}'::timestamptz[]) instant;
SELECT capacity_at(capacity(NULL, '(,)'), '2100-01-01 11:00');
SELECT used, offered FROM group_usage('[2100-01-01 11:00, 2100-01-01 12:00)', '{}');

\echo -- A free device is no help while others that have lost theirs fill the node.
CALL fleet('n[1-2]', 3);
SELECT book(:running || '{"per_node": "gpus=1"}') FROM generate_series(1, 3);
SELECT release(1), set_devices('gpus', 'n1', '[{"name": "0"}]');
SELECT node, devices FROM repair(2);
SELECT node, devices FROM repair(3);

\echo -- Numbered devices that are given names stay the same devices. Any other new name is a new device.
CALL fleet('n1', 3);
SELECT book(:running || '{"per_node": "gpus=1.5"}');
UPDATE devices SET available = false WHERE name = '1';
SELECT set_devices('gpus', 'n1', '[{"name": "z"}, {"name": "y"}, {"name": "x"}]');
SELECT device, state, reservations FROM device_status;
SELECT node, devices FROM repair(1);
SELECT set_devices('gpus', 'n1', '[{"name": "a"}, {"name": "b"}, {"name": "c"}]');
SELECT reservation, node, cause FROM conflicts;

\echo -- A device that no longer matches, and tasks that keep their pieces on another node.
CALL fleet('n[1-2]', 3, '[{"gpu_type": "a"}, {"gpu_type": "a"}, {"gpu_type": "a"}]');
SELECT book(:ten || '{"nodes": 1, "tasks": 3, "per_task": "gpus=0.6", "devices": {"gpus": {"match": {"gpu_type": "a"}}}}');
UPDATE devices SET properties = '{"gpu_type": "b"}' WHERE node = 'n1' AND name = '1';
SELECT reservation, node, cause FROM conflicts;
SELECT node, tasks, devices FROM repair(1);
\echo -- A lost share that joins a kept one leaves it its devices.
CALL fleet('n[1-2]', 2);
SELECT book(:ten || '{"hosts": "n1", "per_node": "gpus=1"}');
SELECT book(:ten || '{"share_nodes": true, "parts": [{"per_node": "gpus=0.6"}, {"per_node": "gpus=0.6"}]}');
SELECT release(1), set_available('n2', false);
SELECT part, node, devices FROM repair(2);

\echo -- amend and extend keep the devices. What has begun does not move to others by itself.
CALL fleet('n1', 4, '[{"numa": 0}, {"numa": 0}, {"numa": 1}, {"numa": 1}]');
SELECT book(:running || '{"per_node": "gpus=2"}');
SELECT book(:running || '{"per_node": "gpus=0.5"}');
SELECT book(:running || '{"per_node": "gpus=0.25"}');
SELECT release(1), extend(2, '2100-01-03');
SELECT devices FROM amend(2, '{"per_node": "cpus=1,gpus=0.75"}');
SELECT refusal($$SELECT amend(2, '{"per_node": "gpus=1"}')$$);
SELECT devices FROM amend(2, '{"per_node": "gpus=1.5"}');
SELECT devices FROM amend(2, '{"per_node": "gpus=0.5", "devices": {"gpus": {"match": {"numa": 1}}}}');
SELECT devices FROM amend(3, '{"devices": {"gpus": {"match": {"numa": 0}}}}');
SELECT detail #> '{before,allocations,0,devices}', detail #> '{allocations,0,devices}' FROM events ORDER BY id DESC LIMIT 1;
SELECT transfer(2, 'ann'), held(2);

\echo -- The jobs of a cycle get different devices.
CALL fleet('n1', 2);
SELECT add_dag('d'), add_job('d', job, 0, '{"per_node": "gpus=0.6", "duration": "1 hour"}') FROM (VALUES ('a')) v (job);
SELECT add_job('d', job, 0, '{"per_node": "gpus=0.6", "duration": "1 hour"}') FROM unnest('{b,c}'::text[]) job;
SELECT job, outcome FROM schedule();
SELECT j.name, a.devices FROM jobs j JOIN allocations a USING (reservation) ORDER BY 1;
SELECT verify_index();

\echo -- A job that has overrun keeps its device from a repair and from plain SQL.
DELETE FROM dags;
CALL fleet('n1', 4);
SELECT add_dag('late'), add_job('late', 'a', 0, '{"per_node": "gpus=0.6", "duration": "1 millisecond"}');
SELECT job, outcome FROM schedule() WHERE dag = 'late';
SELECT pg_sleep(0.01);
SELECT book(:running || '{"per_node": "gpus=0.6"}');
UPDATE devices SET available = false WHERE name = '1';
SELECT devices FROM repair(2);
INSERT INTO allocations (reservation, node, part, share, during) VALUES (2, 'n1', 2, 'gpus=0.6', tstzrange(now(), '2100-01-02'));
SELECT device, state, free, reservations FROM device_status;

\echo -- A viewer sees the devices of the nodes that it sees, and only an admin changes them.
CREATE ROLE regress_viewer;
CREATE ROLE regress_admin;
SELECT grant_access('regress_viewer', 'booker'), grant_access('regress_admin', 'admin');
SELECT register_node('secret', capacity => 'gpus=1');
SET ROLE regress_admin;
SELECT set_devices('gpus', 'secret');
UPDATE devices SET properties = '{"vault": 1}' WHERE node = 'secret' RETURNING node;
RESET ROLE;
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY open ON nodes USING (name <> 'secret');
SET ROLE regress_viewer;
SELECT DISTINCT node FROM devices UNION ALL SELECT DISTINCT node FROM device_status;
SELECT pick('{"devices": {"gpus": {"same": "vault"}}}');
SELECT refusal('UPDATE devices SET available = false'), refusal($$SELECT set_devices('gpus')$$);
RESET ROLE;

SET client_min_messages = warning;
DROP EXTENSION nodegroup CASCADE;
DROP ROUTINE fleet, held, book, refusal_of, refusal;
DROP ROLE regress_viewer, regress_admin;
