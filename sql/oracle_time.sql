-- Windows, earliest starts, series and capacity() agree with plain SQL over the allocations.
CREATE EXTENSION nodegroup;
\getenv source PG_ABS_SRCDIR
\set oracle :source /test/lib/load_oracle.sql
\i :oracle
SELECT FROM setseed(0.4);
SET TimeZone = 'UTC';
SET DateStyle = ISO;
SET IntervalStyle = postgres;

CREATE PROCEDURE oracle.new_fleet(size int, spread int) LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM nodegroup.reservations;
    DELETE FROM nodegroup.nodes;
    PERFORM oracle.add_nodes(1, size, spread);
    IF current_setting('nodegroup.turnaround') <> '0' THEN
        WITH drawn AS MATERIALIZED (SELECT id, oracle.draw(5) AS at FROM nodegroup.nodes ORDER BY id)
        UPDATE nodegroup.nodes n SET turnaround = (ARRAY[NULL, NULL, '0', '2 hours', '3 hours']::interval[])[1 + at]
        FROM drawn WHERE drawn.id = n.id;
    END IF;
END $$;

-- Most steps commit, so both shared memory and a transaction's own bookings are read.
-- The oracle tries whole hours from now, and a commit moves "now" on. So near the present none does.
CREATE PROCEDURE oracle.book(fleets int, steps int, size int, most int, spread int,
                             base timestamptz, zone text DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
    commits constant boolean := base > statement_timestamp();
BEGIN
    FOR fleet IN 1 .. fleets LOOP
        CALL oracle.new_fleet(size, spread);
        IF commits THEN
            COMMIT;
        END IF;
        FOR step IN 1 .. steps LOOP
            PERFORM oracle.booking_step(size, most, spread, base, zone);
            CONTINUE WHEN NOT commits;
            IF oracle.chance(4) THEN
                ROLLBACK;
            ELSIF oracle.chance(75) THEN
                COMMIT;
            END IF;
        END LOOP;
        IF commits THEN
            COMMIT;
        END IF;
        PERFORM oracle.check_index();
    END LOOP;
END $$;

CALL oracle.book(fleets => 16, steps => 30, size => 5, most => 3, spread => 2, base => '2130-01-01');
TABLE oracle.booking_tally;

-- Series across the spring and autumn clock changes of a zone that no law can alter.
\set zone 'CET-1CEST,M3.5.0,M10.5.0/3'
SELECT at, at AT TIME ZONE :'zone' AS clock
FROM unnest('{2130-03-26 00:00, 2130-03-26 01:00, 2130-10-29 00:00, 2130-10-29 01:00}'::timestamptz[]) AS at;
CALL oracle.book(8, 25, size => 4, most => 2, spread => 2, base => '2130-03-25 17:00', zone => :'zone');
TABLE oracle.booking_tally;
CALL oracle.book(8, 25, size => 4, most => 2, spread => 2, base => '2130-10-28 17:00', zone => :'zone');
TABLE oracle.booking_tally;

-- Past starts, and bookings that run now.
CALL oracle.book(12, 25, size => 5, most => 3, spread => 2, base => statement_timestamp() - interval '5 hours');
TABLE oracle.booking_tally;

-- Several blocks of nodes.
CALL oracle.book(1, 24, size => 520, most => 100, spread => 5, base => statement_timestamp() - interval '5 hours');
TABLE oracle.booking_tally;

-- Turnaround, by the setting and by some nodes' own.
SET nodegroup.turnaround = '1 hour';
CALL oracle.book(16, 30, size => 5, most => 3, spread => 2, base => '2130-01-01', zone => 'UTC');
TABLE oracle.booking_tally;
CALL oracle.book(6, 25, size => 5, most => 3, spread => 2, base => statement_timestamp() - interval '5 hours');
TABLE oracle.booking_tally;
RESET nodegroup.turnaround;

-- Bookings that begin and end between one statement and the next. What fits depends on the pace.
CALL oracle.new_fleet(8, 3);
\set ECHO none
SELECT $$DO 'BEGIN
    PERFORM oracle.check(oracle.random_booking(8, 3));
    PERFORM oracle.check_reserve(oracle.random_booking(8, 2) || jsonb_build_object(
        ''start'', statement_timestamp() + oracle.draw(3) * interval ''15 ms'',
        ''duration'', (1 + oracle.draw(8)) * interval ''10 ms''));
END'$$ FROM generate_series(1, 80) \gexec
\set ECHO all
SELECT fitted + fell_back + refused AS checked, booked > 0 AS booked FROM oracle.booking_tally;
SELECT * FROM nodegroup.verify_index();

SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP EXTENSION nodegroup;
