-- Ways in which a booking could be lost, doubled or put in the past under default settings.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
SELECT count(register_node(name, capacity => 'cpus=8')) FROM hostlist('n[1-4]') name;

-- extend never cancels: not by a mistyped year, nor by an end before the start.
SELECT reservation AS running FROM reserve('{"hosts": "n1", "duration": "7 days"}') \gset
SELECT reservation AS planned FROM reserve('{"hosts": "n2", "start": "2100-01-05", "duration": "1 day"}') \gset
SELECT min(reservation) AS series FROM reserve('{"hosts": "n3", "start": "2100-01-05", "duration": "1 hour",
                                                "every": "1 day", "until": "2100-01-08"}') \gset
SELECT extend(:running, '2001-01-01');
SELECT extend(:running, '-infinity');
SELECT extend(:planned, '2100-01-05');
SELECT extend(:series, '2100-01-05');
SELECT extend(:planned, '2100-01-05 00:01'), extend(:series, '2100-01-05 00:01');
SELECT id, ends FROM reservation_status WHERE id <> :running ORDER BY id;
SELECT state, ends > now() + '6 days' FROM reservation_status WHERE id = :running;
DELETE FROM reservations;

-- The present moves on after a COMMIT in a procedure, even if it then sleeps.
DO $$
DECLARE
    woke timestamptz;
BEGIN
    FOR pass IN 1 .. 3 LOOP
        COMMIT;
        PERFORM pg_sleep(0.02);
        woke := clock_timestamp();
        ASSERT (SELECT state = 'idle' FROM node_status WHERE node = 'n1'), 'the last booking is over';
        ASSERT (SELECT lower(during) >= woke FROM reserve('{"hosts": "n1", "duration": "10 ms"}')), 'booking';
        PERFORM report_load('n1', '{"load_avg": 1}'), maintenance('n2', tstzrange(NULL, woke + '1 hour'));
        ASSERT (SELECT reported_at >= woke FROM metrics), 'load report';
        ASSERT (SELECT max(lower(during)) >= woke FROM allocations WHERE maintenance), 'maintenance';
    END LOOP;
END $$;
DELETE FROM reservations;

-- A site's deferred foreign keys, from our tables and to them, stop no way of booking.
CREATE TABLE public.people (name text PRIMARY KEY);
CREATE TABLE public.machines (name text COLLATE "C" PRIMARY KEY);
CREATE TABLE public.invoices (reservation bigint REFERENCES reservations DEFERRABLE INITIALLY DEFERRED);
INSERT INTO machines SELECT name FROM nodes;
ALTER TABLE reservations ADD CONSTRAINT known_owner FOREIGN KEY (owner) REFERENCES people DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE allocations ADD CONSTRAINT known_node FOREIGN KEY (node) REFERENCES machines DEFERRABLE INITIALLY DEFERRED;
BEGIN;
SELECT reservation AS anns FROM reserve('{"start": "2100-01-01", "duration": "9 days"}', owner => 'ann') \gset
INSERT INTO people VALUES ('ann');
INSERT INTO invoices VALUES (:anns);
SELECT extend(:anns, '2100-01-12'), release(:anns, '[2100-01-03,2100-01-04)'), set_available('n1', false);
SELECT node, during FROM repair(:anns);
COMMIT;
SELECT node FROM reserve('{"duration": "1 hour"}', owner => 'nobody');
SELECT release(:anns), set_available('n1', true);
DROP TABLE invoices;
ALTER TABLE reservations DROP CONSTRAINT known_owner;
ALTER TABLE allocations DROP CONSTRAINT known_node;
DROP TABLE people, machines;
DELETE FROM reservations;

-- After a dump's first lines, only the owner's own INSERT or COPY passes the guard.
SELECT reservation AS first FROM reserve('{"hosts": "n1", "start": "2100-01-01", "duration": "1 day"}') \gset
SELECT reservation AS second FROM reserve('{"hosts": "n2", "start": "2100-01-01", "duration": "1 day"}') \gset
SELECT format('INSERT INTO nodegroup.allocations (reservation, node, during) VALUES (%s, ''n1'', ''[2100-01-01,2100-01-02)'')',
              :second) AS intrusion \gset
CREATE FUNCTION public.as_owner(command text) RETURNS int LANGUAGE plpgsql SECURITY DEFINER SET search_path = '' AS $$
BEGIN
    EXECUTE command;
    RETURN 1;
END $$;
CREATE TABLE public.log (entry int);
CREATE ROLE regress_admin;
SELECT grant_access('regress_admin', 'admin');
SET check_function_bodies = false;
SELECT pg_catalog.set_config('search_path', '', false);
\set VERBOSITY sqlstate
SELECT public.as_owner(:'intrusion');
INSERT INTO public.log SELECT public.as_owner(:'intrusion');
INSERT INTO nodegroup.allocations (reservation, node, during)
SELECT :first, 'n4', '[2100-01-01,2100-01-02)' WHERE public.as_owner(:'intrusion') = 1;
COPY nodegroup.allocations (reservation, node, during) FROM stdin WHERE public.as_owner(:'intrusion') = 0;
0	n4	[2100-01-01,2100-01-02)
\.
SELECT FROM nodegroup.reserve('{"hosts": "n1", "start": "2100-01-01", "duration": "1 day"}');
SET ROLE regress_admin;
:intrusion;
SELECT public.as_owner(:'intrusion');
INSERT INTO nodegroup.allocations (reservation, node, during)
VALUES (:first, 'n4', pg_catalog.tstzrange('2100-01-01', NULL) * '[2100-01-01,2100-01-02)'
        + CASE public.as_owner(:'intrusion') WHEN 1 THEN 'empty'::tstzrange END);
RESET ROLE;
SELECT count(*) FROM nodegroup.conflicts;
:intrusion;
SELECT reservation = :first, node, during, cause FROM nodegroup.conflicts ORDER BY 1, cause;
RESET check_function_bodies;
SET search_path = nodegroup, public;
\set VERBOSITY terse

-- A statement may restate what is in conflict, but may not add to it.
SELECT release(:second, '[2100-01-01 08:00,2100-01-01 09:00)');
WITH gone AS (DELETE FROM allocations WHERE reservation = :second AND node = 'n1' RETURNING *)
INSERT INTO allocations (reservation, node, during) SELECT reservation, node, range_merge(range_agg(during)) FROM gone GROUP BY 1, 2;
SELECT during FROM conflicts WHERE reservation = :first ORDER BY 1;

-- Replica mode turns the triggers off, but the functions still meet the guard.
SELECT reservation AS earlier FROM reserve('{"hosts": "n2", "start": "2099-12-30", "duration": "1 day"}') \gset
SET session_replication_role = replica;
\set VERBOSITY sqlstate
SELECT extend(:earlier, '2100-01-05');
\set VERBOSITY terse
SELECT extend(:earlier, '2100-01-01'), release(:second, '[2100-01-01 10:00,2100-01-01 11:00)');
SELECT node FROM reserve('{"hosts": "n2", "start": "2100-02-01", "duration": "1 day"}');
RESET session_replication_role;
SELECT during FROM allocations WHERE reservation = :earlier;

DROP TABLE log;
DROP FUNCTION as_owner;
DROP EXTENSION nodegroup;
DROP ROLE regress_admin;
