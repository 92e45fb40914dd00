-- A list of devices changes under unfinished bookings. Each keeps its device, or shows in conflicts, or the change is refused.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

CREATE PROCEDURE public.start(inventory text, VARIADIC booked text[]) LANGUAGE sql AS $$
    TRUNCATE reservations, allocations, nodes RESTART IDENTITY;
    SELECT import_nodes(inventory);
    INSERT INTO reservations (during) VALUES ('[2100-01-01, 2100-01-02)');
    INSERT INTO allocations (reservation, node, part, share, during, devices)
    SELECT 1, 'n1', part, 'gpus=1', '[2100-01-01, 2100-01-02)', jsonb_build_object('gpus', jsonb_build_object(device, 1))
    FROM unnest(booked) WITH ORDINALITY b (device, part) $$;
CREATE VIEW public.state AS
SELECT string_agg(concat_ws(' ', name, nullif(properties, '{}'), CASE WHEN NOT available THEN 'broken' END), ', ' ORDER BY position),
       ARRAY(SELECT DISTINCT cause FROM conflicts) FROM devices;

\echo -- The number would go to another device, or the device get another number.
CALL start('NodeName=n1 Gres=gpu:a:2,gpu:b:2', '2');
SELECT import_nodes('NodeName=n1 Gres=gpu:a:1,gpu:b:2');
\echo :SQLSTATE
SELECT import_nodes('NodeName=n1 Gres=gpu:a:3,gpu:b:2');
SELECT import_nodes('NodeName=n1 Gres=gpu:a:3,gpu:b:1');
SELECT import_nodes('NodeName=n1 Gres=gpu:a:1,gpu:b:3');
SELECT import_nodes('NodeName=n1 Gres=gpu:b:2');
SELECT import_nodes('NodeName=n1 Gres=gpu:c:4');
SELECT set_devices('gpus', 'n1', '[{"gpu_type": "a"}, {"gpu_type": "b"}, {"gpu_type": "b"}]');
SELECT set_devices('gpus', 'n1', '[{"gpu_type": "b"}, {"gpu_type": "b"}, {"gpu_type": "a"}, {"gpu_type": "a"}]');
SELECT set_devices('gpus', 'n1', '[{"name": "0"}, {"name": "1"}, {"name": "2", "gpu_type": "c"}]');
TABLE state;

\echo -- Changes further down the list leave it alone, and so does what is said of it for the first time.
SELECT import_nodes('NodeName=n1 Gres=gpu:a:2,gpu:b:1,gpu:c:2');
SELECT import_nodes(E'NODELIST|GRES\nn1|gpu:a:2(S:0),gpu:b:1(S:1)');
TABLE state;

\echo -- A device that is gone is a conflict, and another cannot take its number meanwhile.
SELECT import_nodes('NodeName=n1 Gres=gpu:a:2');
TABLE state;
SELECT import_nodes('NodeName=n1 Gres=gpu:a:2,gpu:c:1');
SELECT DISTINCT devices FROM repair(1);
SELECT import_nodes('NodeName=n1 Gres=gpu:a:2,gpu:c:1');

\echo -- Devices without a type of their own have that of their node.
CALL start('NodeName=n1 Gres=gpu:a:2(S:0-1)', '0');
SELECT import_nodes('NodeName=n1 Gres=gpu:b:1,gpu:a:2');
SELECT import_nodes('NodeName=n1 Gres=gpu:a:2,gpu:b:1');

\echo -- Unavailability and properties follow a device, and a kind loses its unavailable devices first.
CALL start('NodeName=n1 Gres=gpu:a:3,gpu:b:2', '0');
UPDATE devices SET available = name NOT IN ('1', '4'), properties = properties || jsonb_build_object('was', name);
SELECT import_nodes('NodeName=n1 Gres=gpu:a:2,gpu:b:2');
TABLE state;
SELECT set_devices('gpus', 'n1', '[{"gpu_type": "a"}, {"gpu_type": "b"}, {"gpu_type": "b"}, {"gpu_type": "c"}]');
TABLE state;

\echo -- Names stay with their devices, so those may move.
CALL start('NodeName=n1 Gres=gpu:a:2,gpu:b:1', '2');
SELECT set_devices('gpus', 'n1', '[{"name": "x", "gpu_type": "a"}, {"name": "y", "gpu_type": "a"}, {"name": "z", "gpu_type": "b"}]');
SELECT import_nodes('NodeName=n1 Gres=gpu:a:1,gpu:b:1');
TABLE state;

\echo -- The files of gres.conf and the addresses that Torque reports tell alike devices apart.
CALL start('NodeName=n1 Gres=gpu:2(S:0-1)', '0');
SELECT import_nodes('NodeName=n1 Gres=gpu:2', files => '{"gres.conf": "Name=gpu File=/dev/nvidia[0-1]"}');
SELECT import_nodes('NodeName=n1 Gres=gpu:1', files => '{"gres.conf": "Name=gpu File=/dev/nvidia1"}');
CALL start(E'n1\n state = free\n gpus = 2\n gpu_status = gpu[1]=gpu_id=00:82.0,gpu[0]=gpu_id=00:03.0', '0');
SELECT import_nodes(E'n1\n state = free\n gpus = 1\n gpu_status = gpu[0]=gpu_id=00:82.0');
SELECT import_nodes(E'n1\n state = free\n gpus = 1\n gpu_status = gpu[0]=gpu_id=00:03.0');

\echo -- Under a running job, nobody guesses which of some alike devices went.
CREATE PROCEDURE public.run(inventory text, booked text) LANGUAGE sql AS $$
    CALL start(inventory, booked);
    UPDATE reservations SET during = '[2000-01-01, 2100-01-02)';
    UPDATE allocations SET during = '[2000-01-01, 2100-01-02)' $$;
CALL run('NodeName=n1 Gres=gpu:a:4,gpu:b:2', '1');
SELECT import_nodes('NodeName=n1 Gres=gpu:a:3,gpu:b:2');
\echo :SQLSTATE
SELECT set_devices('gpus', 'n1', '[{"gpu_type": "a"}, {"gpu_type": "a"}]');
UPDATE nodes SET capacity = 'gpus=5';
SELECT import_nodes('NodeName=n1 Gres=gpu:a:4,gpu:b:1');
UPDATE devices SET available = name NOT IN ('0', '3');
SELECT import_nodes('NodeName=n1 Gres=gpu:a:3,gpu:b:1');
UPDATE devices SET available = name <> '0';
SELECT import_nodes('NodeName=n1 Gres=gpu:a:3,gpu:b:1');
UPDATE devices SET available = name NOT IN ('2', '3');
SELECT import_nodes('NodeName=n1 Gres=gpu:a:3,gpu:b:1');
TABLE state;
CALL run('NodeName=n1 Gres=gpu:4(S:0-1)', '3');
SELECT set_devices('gpus', 'n1', '[{}, {}, {}, {}]');
SELECT import_nodes('NodeName=n1 Gres=gpu:3');
UPDATE devices SET available = name <> '1';
SELECT import_nodes('NodeName=n1 Gres=gpu:3');
TABLE state;

\echo -- A job follows its device to a name, or the list is refused. Among names, a guess shares no device.
SELECT set_devices('gpus', 'n1', '[{"name": "x"}, {"name": "z"}]');
SELECT set_devices('gpus', 'n1', '[{"name": "x"}, {"name": "y"}, {"name": "z"}]');
SELECT devices FROM allocations;
SELECT set_devices('gpus', 'n1', '[{}, {}, {}]');
SELECT import_nodes('NodeName=n1 Gres=gpu:2');
TABLE state;
CALL run('NodeName=n1 Gres=gpu:3(S:0-1)', '2');
SELECT set_devices('gpus', 'n1', '[{"name": "0"}, {"name": "2"}, {"name": "1", "available": false}]');
SELECT set_devices('gpus', 'n1', '[{"name": "x"}, {"name": "y"}, {"name": "z"}]');
SELECT devices FROM allocations;
TABLE state;

\echo -- A booking counts though row security hides it, but only for those who may change the node.
CALL start('NodeName=n1 Gres=gpu:a:1,gpu:b:1', '0');
CREATE ROLE regress_admin;
CREATE ROLE regress_viewer;
SELECT grant_access('regress_admin', 'admin'), grant_access('regress_viewer', 'viewer');
ALTER TABLE allocations ENABLE ROW LEVEL SECURITY;
SET ROLE regress_admin;
SELECT import_nodes('NodeName=n1 Gres=gpu:b:1');
SET ROLE regress_viewer;
SELECT _refuse_booked_numbers(id, 'gpus', '{0}', false) FROM nodes;
RESET ROLE;

\echo -- A booking that has ended holds nothing.
SELECT release(1), import_nodes('NodeName=n1 Gres=gpu:b:1');
SELECT verify_index();

SET client_min_messages = warning;
DROP EXTENSION nodegroup CASCADE;
DROP PROCEDURE start, run;
DROP ROLE regress_admin, regress_viewer;
