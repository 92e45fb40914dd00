-- On random fleets and bookings, explain's verdict is that of pick and reserve, and its advice holds.
CREATE EXTENSION nodegroup;
\getenv source PG_ABS_SRCDIR
\set oracle :source /test/lib/load_oracle.sql
\i :oracle
SELECT FROM setseed(0.45);

CREATE FUNCTION oracle.random_shape(size int) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    request jsonb := oracle.random_booking(size, 3);
BEGIN
    CASE oracle.draw(8)
    WHEN 0 THEN RETURN request || oracle.one_of('[{"max_per": {"rack": 1}}, {"max_groups": {"switch": 1}}]');
    WHEN 1 THEN RETURN request - 'nodes' - 'per_node' || jsonb_build_object('total', 'cpus=' || 1 + oracle.draw(40));
    WHEN 2 THEN RETURN request - 'nodes' - 'per_node' || jsonb_build_object('tasks', 1 + oracle.draw(9), 'per_task', 'cpus=3');
    WHEN 3 THEN RETURN jsonb_build_object('parts', jsonb_build_array(request - 'otherwise', '{"copies": 2}'::jsonb))
        || oracle.sometimes(40, 'apart', 'rack'::text);
    ELSE RETURN request;
    END CASE;
END $$;

CREATE FUNCTION oracle.fits(request jsonb) RETURNS boolean LANGUAGE sql
RETURN EXISTS (SELECT FROM nodegroup.pick(request));

CREATE FUNCTION oracle.fits_when_idle(request jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM nodegroup.reservations;
    UPDATE nodegroup.nodes SET available = true WHERE NOT available;
    -- Any load may pass.
    request := regexp_replace(request::text, '"(not )?load_avg (< 2|is null)"', '"true"', 'g');
    RAISE SQLSTATE 'UNDO0' USING MESSAGE = oracle.fits(request);
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN SQLERRM;
END $$;

CREATE FUNCTION oracle.check_explain(request jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    told jsonb := (SELECT jsonb_agg(e) FROM nodegroup.explain(request) e);
    verdicts jsonb := jsonb_path_query_array(told, '$[*] ? (@.step == "verdict").detail');
    start jsonb := jsonb_path_query_first(told, '$[*] ? (@.step == "earliest").data.start');
    relax jsonb := jsonb_path_query_first(told, '$[*] ? (@.step == "relax").data ? (@.fits == true)');
    expected text := CASE WHEN oracle.fits(request) THEN 'fits'
                          WHEN oracle.fits_when_idle(request) THEN 'busy' ELSE 'impossible' END;
    reserved text := 'fits';
BEGIN
    IF NOT request ? 'otherwise' THEN
        IF start IS NOT NULL AND NOT oracle.fits(
               request - 'deadline' - 'not_before' || jsonb_build_object('start', start)) THEN
            RAISE '% does not fit at %', request, start;
        END IF;
        IF relax ->> 'key' IN ('same', 'hosts', 'max_per', 'max_groups', 'apart', 'deadline')
           AND NOT relax ? 'part' AND NOT oracle.fits(request - (relax ->> 'key')) THEN
            RAISE '% does not fit without %', request, relax;
        END IF;
    END IF;
    BEGIN
        PERFORM nodegroup.reserve(request);
    EXCEPTION
        WHEN SQLSTATE 'NG001' THEN reserved := 'impossible';
        WHEN SQLSTATE 'NG002' THEN reserved := 'busy';
    END;
    IF verdicts IS DISTINCT FROM jsonb_build_array(expected) OR reserved <> expected THEN
        RAISE '% is %, but explain says % and reserve %', request, expected, verdicts, reserved;
    END IF;
    RETURN expected;
END $$;

CREATE TABLE oracle.verdicts (verdict text);
DO $$
DECLARE
    base timestamptz := '2100-01-01 00:00Z';
BEGIN
    FOR fleet IN 1 .. 8 LOOP
        DELETE FROM nodegroup.reservations;
        DELETE FROM nodegroup.nodes;
        PERFORM oracle.add_nodes(1, 10, 3);
        PERFORM nodegroup.maintenance('n' || 1 + oracle.draw(10), oracle.random_window(base));
        FOR step IN 1 .. 25 LOOP
            COMMIT;
            INSERT INTO oracle.verdicts
            VALUES (oracle.check_explain(oracle.random_shape(10) || oracle.random_times(base, 'UTC')));
        END LOOP;
    END LOOP;
END $$;
SELECT verdict, count(*) >= 15 AS often FROM oracle.verdicts GROUP BY 1 ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP EXTENSION nodegroup;
