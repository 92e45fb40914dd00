-- The key suppose gives the answers that releasing and draining would, and changes nothing.
CREATE EXTENSION nodegroup;
\getenv source PG_ABS_SRCDIR
\set oracle :source /test/lib/load_oracle.sql
\i :oracle
SET search_path = nodegroup;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\set SHOW_CONTEXT never

INSERT INTO nodes (name, properties, capacity) SELECT 'n' || i, jsonb_build_object('rack', 'r' || (i + 1) / 2), 'cpus=8' FROM generate_series(1, 4) i;
SELECT reservation FROM reserve('{"hosts": "n1", "per_node": "cpus=4", "duration": "infinity"}', owner => 'regress_ana');
SELECT reservation FROM reserve('{"hosts": "n1", "per_node": "cpus=4", "duration": "infinity"}', owner => 'bo');
SELECT reservation FROM reserve('{"hosts": "n3", "exclusive": ["rack"], "duration": "infinity"}', owner => 'bo');
CREATE FUNCTION oracle.idle(suppose jsonb) RETURNS text
RETURN (SELECT hostlist_agg(node) FROM pick(jsonb_build_object('nodes', 'all', 'suppose', suppose)));
SELECT suppose, oracle.idle(suppose) FROM unnest(ARRAY[
    '{"released": [1]}', '{"released": [2, 1, 2]}', '{"released": 3, "unavailable": "n[2-3,9]"}', '{"unavailable": ["n1", "n2"]}',
    '{"released": [], "unavailable": ""}', '{"released": null, "unavailable": []}', 'null']::jsonb[]) AS suppose;
SELECT step, detail FROM explain('{"nodes": "listed", "hosts": "n[2-3]", "suppose": {"released": [3], "unavailable": "n2"}}');

SELECT oracle.idle('{"released": [4]}');
SELECT oracle.idle('{"released": [1.5]}');
SELECT oracle.idle('{"unavailable": "n9"}');
SELECT oracle.idle('{"drained": "n1"}');
SELECT oracle.idle('[1]');
SELECT FROM pick('{"otherwise": [{"suppose": {}}]}');
SELECT FROM pick('{"parts": [{"suppose": {}}]}');
SELECT FROM reserve('{"duration": "1 hour", "suppose": {"released": [3]}}');
SELECT FROM try_reserve('{"duration": "1 hour", "suppose": {}}');
SELECT FROM add_dag('d');
SELECT FROM add_job('d', 'j', request => '{"suppose": {"released": [3]}}');

-- What row security hides stays hidden, also on the nodes of a released reservation.
CREATE ROLE regress_ana;
SELECT grant_access('regress_ana', 'viewer');
GRANT USAGE ON SCHEMA oracle TO regress_ana;
ALTER TABLE reservations ENABLE ROW LEVEL SECURITY;
ALTER TABLE allocations ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON reservations USING (owner = current_user);
CREATE POLICY own ON allocations USING (reservation = 1);
SET ROLE regress_ana;
SELECT oracle.idle('{}') AS as_it_is, oracle.idle('{"released": [1]}') AS released;
SELECT oracle.idle('{"released": [2]}');
RESET ROLE;
DROP POLICY own ON reservations;
DROP POLICY own ON allocations;
ALTER TABLE reservations DISABLE ROW LEVEL SECURITY;
ALTER TABLE allocations DISABLE ROW LEVEL SECURITY;
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY first_rack ON nodes USING (properties ->> 'rack' = 'r1');
SET ROLE regress_ana;
SELECT oracle.idle('{"released": [1, 2]}');
SELECT oracle.idle('{"released": [3]}');
SELECT oracle.idle('{"unavailable": "n3"}');
RESET ROLE;
DROP POLICY first_rack ON nodes;
ALTER TABLE nodes DISABLE ROW LEVEL SECURITY;

-- On random fleets, each answer is the one that comes after really doing what was supposed.
CREATE FUNCTION oracle.answers(request jsonb) RETURNS text
RETURN concat_ws(E'\n', ARRAY(SELECT p FROM pick(request) p), ARRAY(SELECT g FROM groups(request) g), ARRAY(SELECT e FROM explain(request) e));
CREATE TABLE oracle.outcomes (agrees boolean, matters boolean, request jsonb);
CREATE PROCEDURE oracle.try_supposing(fleets int, size int) LANGUAGE plpgsql AS $$
DECLARE
    base constant timestamptz := '2140-01-04';
    request jsonb;
    released bigint[];
    drained text;
    supposed text;
    done text;
BEGIN
    FOR fleet IN 1 .. fleets LOOP
        DELETE FROM reservations;
        DELETE FROM nodes;
        PERFORM oracle.add_nodes(1, size, 2);
        PERFORM maintenance('n' || 1 + oracle.draw(size), oracle.random_window(base));
        FOR step IN 1 .. 12 LOOP
            PERFORM try_reserve(oracle.random_booking(size, 3) - 'hosts' - 'otherwise' || oracle.random_times(base, 'UTC'));
        END LOOP;
        IF fleet % 3 > 0 THEN
            COMMIT;
        END IF;
        FOR step IN 1 .. 12 LOOP
            request := oracle.random_booking(size, 4) - 'hosts' - 'otherwise' || oracle.random_times(base, 'UTC');
            released := ARRAY(SELECT id FROM (SELECT id FROM reservations ORDER BY id OFFSET 0) r WHERE oracle.chance(35));
            drained := (SELECT coalesce(hostlist_agg(name), '')
                        FROM (SELECT name FROM nodes WHERE available ORDER BY id OFFSET 0) n WHERE oracle.chance(15));
            supposed := oracle.answers(request || jsonb_build_object('suppose', jsonb_build_object('released', released, 'unavailable', drained)));
            BEGIN
                PERFORM release(id) FROM unnest(released) AS id;
                PERFORM set_available(drained, false);
                done := oracle.answers(request);
                RAISE SQLSTATE 'UNDO0';
            EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
                INSERT INTO oracle.outcomes VALUES (supposed = done, done <> oracle.answers(request), request);
            END;
        END LOOP;
    END LOOP;
END $$;
SELECT FROM setseed(0.19);
CALL oracle.try_supposing(25, 8);
SELECT request AS differs FROM oracle.outcomes WHERE NOT agrees;
SELECT count(*), count(*) FILTER (WHERE matters) > 200 AS most_matter FROM oracle.outcomes;

SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP EXTENSION nodegroup;
DROP OWNED BY regress_ana;
DROP ROLE regress_ana;
