-- Each change leaves one event, whatever its path.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\set VERBOSITY terse
CREATE ROLE regress_ann;
CREATE ROLE regress_portal;
CREATE ROLE regress_admin;
SELECT grant_access('regress_ann', 'booker'), grant_access('regress_portal', 'portal'), grant_access('regress_admin', 'admin');
SELECT count(register_node('n' || i, jsonb_build_object('rack', (i + 1) / 2), 'cpus=4')) FROM generate_series(1, 6) i;

-- This shows the events since its last call.
CREATE TABLE public.shown (id bigint);
CREATE FUNCTION public.news() RETURNS TABLE (actor text, action text, reservation bigint, owner text, nodes text[],
                                             during tstzrange, labels jsonb, detail jsonb)
LANGUAGE sql SECURITY DEFINER AS $$
    WITH new AS (INSERT INTO shown SELECT id FROM events EXCEPT TABLE shown RETURNING id)
    SELECT CASE WHEN actor LIKE 'regress%' THEN actor END, action, reservation, owner, nodes, during, labels, detail
    FROM events JOIN new USING (id) ORDER BY id
$$;

-- The functions.
SET ROLE regress_ann;
SELECT count(*) FROM reserve('{"nodes": 2, "start": "2100-01-01", "duration": "2 days", "labels": {"image": "a"}}', 'talk');
SELECT extend(1, '2100-01-04');
SELECT release(1, '[2100-01-02,2100-01-03)');
SELECT * FROM news();
SELECT count(*) FROM reserve('{"nodes": 1, "per_node": "cpus=2", "start": "2100-02-01", "duration": "1 hour",
                               "every": "1 day", "until": "2100-02-03"}');
SELECT extend(2, '2100-02-04');
SELECT * FROM news();
SET ROLE regress_admin;
SELECT set_available('n[2,5]', false, 'fan');
SELECT count(*) FROM repair(1);
SELECT set_available('n2', false, 'two fans');
SELECT set_available('n[2,5]', true);
SELECT maintenance('n[5-6]', '[2100-03-01,2100-03-02)', 'firmware');
SELECT group_maintenance('{"rack": 3}', '[2100-04-01,2100-04-02)');
UPDATE nodes SET properties = '{"rack": 3}' WHERE name = 'n4';
SELECT release(4);
SELECT * FROM news();

-- A cancelled booking can still be read, in any style of dates. A portal names its user.
SET ROLE regress_portal;
SET nodegroup.on_behalf_of = 'o''brien "x"';
SET datestyle = 'German';
SET timezone = 'Asia/Tokyo';
SELECT release(1);
RESET nodegroup.on_behalf_of;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT * FROM news();
SET ROLE regress_admin;

-- What changes nothing, fails or is rolled back leaves no event, and does not disturb the next.
SELECT release(1);
SELECT count(*) FROM repair(2);
SELECT count(*) FROM try_reserve('{"nodes": 7, "duration": "1 hour"}');
SELECT count(*) FROM reserve('{"hosts": "n6", "start": "2100-02-28", "duration": "1 day", "nodes": 9,
                               "labels": {"a": 1}, "otherwise": [{"nodes": 1, "labels": {"b": 2}}]}');
SELECT extend(5, '2100-03-05');
DO $$
BEGIN
    BEGIN
        PERFORM extend(5, '2100-03-05');
    EXCEPTION WHEN SQLSTATE 'NG002' THEN
        UPDATE reservations SET reason = 'after a failure' WHERE id = 5;
    END;
END
$$;
BEGIN;
SELECT release(2);
ROLLBACK;
UPDATE nodes SET name = 'm1' WHERE name = 'n1';
UPDATE nodes SET available = true, capacity = 'cpus=8';
UPDATE allocations SET during = during;
UPDATE reservations SET reason = reason;
SELECT action, reservation, nodes, labels, detail ->> 'reason' AS reason FROM news();

-- Plain SQL, also in replica mode. A statement gives one event for each reservation.
UPDATE allocations SET during = tstzrange(lower(during), upper(during) - interval '1 minute') WHERE reservation IN (2, 3);
SELECT actor, action, reservation, nodes, jsonb_array_length(detail #> '{before,allocations}') FROM news();
RESET ROLE;
INSERT INTO reservations (owner, during) VALUES ('eve', '[2100-05-01,2100-05-02)');
SELECT lastval();
SET ROLE regress_admin;
INSERT INTO allocations (reservation, node, during) VALUES (6, 'n2', '[2100-05-01,2100-05-02)');
RESET ROLE;
SET session_replication_role = replica;
SET ROLE regress_admin;
UPDATE reservations SET owner = 'bob' WHERE id = 6;
RESET ROLE;
RESET session_replication_role;
SET ROLE regress_admin;
DELETE FROM reservations WHERE id = 6;
SELECT * FROM news();

-- Plans leave no events until their jobs start.
SELECT add_dag('d');
SELECT add_job('d', name, priority, '{"hosts": "n2", "duration": "1 hour"}') FROM (VALUES ('a', 3), ('b', 2), ('c', 1)) j (name, priority);
SELECT job, outcome FROM schedule();
SELECT job, outcome FROM schedule();
SELECT actor, action, nodes FROM news();
SELECT finish_job('d', 'a');
SELECT job, outcome FROM schedule();
SELECT actor, action, nodes FROM news();
UPDATE jobs SET state = 'running' WHERE name = 'c';
SELECT actor, action, nodes FROM news();
SELECT add_job('d', 'e', 0, '{"hosts": "n2", "duration": "1 hour"}');
SELECT job, outcome FROM schedule();
DELETE FROM dags;
SELECT actor, action, nodes FROM news();

-- A site's trigger on events fires, and what it changes is recorded too.
RESET ROLE;
CREATE FUNCTION public.annotate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE nodegroup.reservations SET reason = 'seen' WHERE id = new.reservation;
    RETURN NULL;
END
$$;
CREATE TRIGGER annotate AFTER INSERT ON events FOR EACH ROW WHEN (new.action = 'extend') EXECUTE FUNCTION annotate();
SET ROLE regress_ann;
SELECT extend(2, '2100-02-05');
SELECT actor, action, reservation FROM news();
RESET ROLE;
DROP FUNCTION annotate CASCADE;

-- The other changes. Each is one event, however many rows it writes.
SET ROLE regress_portal;
SELECT min(reservation) AS id FROM reserve('{"nodes": 2, "start": "2100-06-01", "duration": "1 day"}') \gset
SELECT count(*) FROM amend(:id, '{"nodes": 3}');
SELECT count(*) FROM amend(:id, '{"labels": {"c": 3}}');
SELECT count(*) FROM amend(:id, '{"nodes": 9}');
SELECT release_nodes(:id, 'n2');
SELECT count(*) FROM replace_nodes(:id, 'n3');
SELECT transfer(:id, 'bob');
SELECT release(:id);
SELECT action, owner, nodes, labels, detail #>> '{before,owner}' AS old_owner, detail #> '{before,request,nodes}' AS old_size FROM news();

-- TRUNCATE keeps what had not finished.
SET ROLE regress_admin;
TRUNCATE reservations;
SELECT action, reservation, owner, nodes, detail #>> '{before,allocations,0,during}' AS first, detail -> 'truncated' AS truncated
FROM news();

-- Nobody can forge an event, and only an admin can prune.
INSERT INTO events (action) VALUES ('reserve');
UPDATE events SET actor = 'bob';
SET ROLE regress_portal;
DELETE FROM events;
SET ROLE regress_admin;
DELETE FROM events WHERE action <> 'undrain';
SELECT action FROM events;

RESET ROLE;
DROP FUNCTION news;
DROP TABLE shown;
DROP EXTENSION nodegroup;
DROP ROLE regress_ann, regress_portal, regress_admin;
