-- Random bookings for oracle.sql and random_fleet.sql. All lie on whole hours from `base`.
CREATE FUNCTION oracle.hours(count int) RETURNS interval LANGUAGE sql IMMUTABLE
RETURN count * interval '1 hour';

CREATE FUNCTION oracle.random_window(base timestamptz) RETURNS tstzrange LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz := base + oracle.hours(oracle.draw(10));
BEGIN
    RETURN tstzrange(start, start + oracle.hours(1 + oracle.draw(5)));
END $$;

-- `zone` is NULL for a request that never recurs.
CREATE FUNCTION oracle.random_times(base timestamptz, zone text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    during tstzrange := oracle.random_window(base);
    start timestamptz := lower(during);
    length interval := greatest(upper(during), statement_timestamp() + '1 hour') - start;
    times jsonb := jsonb_build_object('start', start, 'duration', length);
    every int;
BEGIN
    IF zone IS NOT NULL AND oracle.chance(50) THEN
        every := oracle.one_of('[1, 2, 3, 5, 24]');
        times := times || jsonb_build_object(
            'duration', oracle.hours(1 + oracle.draw(least(every, 3))), 'time_zone', zone,
            'every', CASE every WHEN 24 THEN '1 day' ELSE oracle.hours(every) END,
            'until', greatest(start, statement_timestamp())
                     + oracle.hours(1 + oracle.draw(least(every * 5, 30))));
    ELSE
        times := times || oracle.sometimes(4, 'duration', 'infinity'::text);
    END IF;
    IF oracle.chance(50) THEN
        times := times || jsonb_build_object('start', 'earliest', 'not_before', start);
        IF times ->> 'duration' <> 'infinity' THEN
            times := times || oracle.sometimes(30, 'deadline',
                greatest(start, statement_timestamp()) + oracle.hours(1 + oracle.draw(12)));
        END IF;
    END IF;
    RETURN times;
END $$;

-- Looser than random_request, so that bookings decide more often than properties do.
CREATE FUNCTION oracle.random_booking(size int, most int) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    request jsonb := oracle.random_request(size, most);
BEGIN
    IF oracle.chance(70) THEN
        request := request - 'match' - 'hosts' - 'filter'
            || jsonb_build_object('same', oracle.one_of('[[], [], ["rack"], ["switch"]]'))
            || oracle.sometimes(15, 'filter', oracle.one_of(
                   '["cpus >= 4", "cpus < 4", "used(cpus) = 0", "used(cpus) > 0"]'));
    END IF;
    RETURN request || oracle.sometimes(60, 'per_node', oracle.random_share())
        || oracle.sometimes(16, 'exclusive', oracle.one_of(
               '[true, true, ["rack"], ["switch"], ["rack", "gen"]]'));
END $$;

CREATE SEQUENCE oracle.booked MINVALUE 0;
CREATE SEQUENCE oracle.delayed MINVALUE 0;

-- Checks pick and groups, and counts an earliest start that had to wait.
CREATE FUNCTION oracle.check_timed(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    expected jsonb := oracle.check(request);
BEGIN
    IF lower((expected -> 0 ->> 4)::tstzrange)
       > greatest((request ->> 'not_before')::timestamptz, statement_timestamp())
       AND request ->> 'start' = 'earliest' THEN
        PERFORM nextval('oracle.delayed');
    END IF;
    RETURN expected;
END $$;

-- try_reserve must return, and write, exactly the oracle's placement.
CREATE FUNCTION oracle.check_reserve(request jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    expected jsonb := oracle.check_timed(request);
    id bigint;
    returned jsonb;
    fault text;
BEGIN
    SELECT min(reservation), coalesce(jsonb_agg(jsonb_build_array(
               node, group_key, share::jsonb, score, during, choice) ORDER BY ordinality), '[]')
    INTO id, returned FROM nodegroup.try_reserve(request) WITH ORDINALITY;
    fault := coalesce(
        oracle.difference('try_reserve', request, returned, expected),
        oracle.difference('allocations', request,
            (SELECT jsonb_agg(jsonb_build_array(node, share::jsonb, during) ORDER BY node, during)
             FROM nodegroup.allocations WHERE reservation = id),
            (SELECT jsonb_agg(jsonb_build_array(e -> 0, e -> 2, e -> 4)
                              ORDER BY (e ->> 0) COLLATE "C", (e ->> 4)::tstzrange)
             FROM jsonb_array_elements(expected) AS e)));
    IF fault IS NOT NULL THEN
        RAISE '%', fault;
    END IF;
    IF id IS NOT NULL THEN
        PERFORM nextval('oracle.booked');
    END IF;
END $$;

CREATE FUNCTION oracle.held(id bigint, but tstzrange) RETURNS jsonb LANGUAGE sql STABLE
RETURN (SELECT jsonb_object_agg(node, held) FILTER (WHERE held <> '{}')
        FROM (SELECT node, range_agg(during) - multirange(but)
              FROM nodegroup.allocations WHERE reservation = id GROUP BY node) AS a (node, held));

-- Releases a random reservation, or a stretch of it, which must take away just that from now on.
CREATE FUNCTION oracle.check_release(base timestamptz) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT DISTINCT reservation FROM nodegroup.allocations ORDER BY 1);
    id bigint := ids[1 + oracle.draw(cardinality(ids))];
    stretch tstzrange := CASE WHEN oracle.chance(50) THEN oracle.random_window(base) END;
    expected jsonb := oracle.held(id, coalesce(stretch, '(,)') * tstzrange(statement_timestamp(), NULL));
BEGIN
    IF id IS NOT NULL THEN
        PERFORM nodegroup.release(id, stretch);
        IF oracle.held(id, 'empty') IS DISTINCT FROM expected THEN
            RAISE 'release(%, %) left %, not %', id, stretch, oracle.held(id, 'empty'), expected;
        END IF;
    END IF;
END $$;

CREATE FUNCTION oracle.check_capacity(base timestamptz) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    filter text := CASE WHEN oracle.chance(50) THEN oracle.random_filter() #>> '{}' END;
    measure text := oracle.one_of('["free", "free", "used", "total"]') #>> '{}';
    during tstzrange := CASE WHEN oracle.chance(50) THEN oracle.random_window(
                            greatest(base, statement_timestamp())) END;
    line nodegroup.timeline := nodegroup.capacity(filter, during, measure);
    fault text;
BEGIN
    -- The oracle knows only what is held, which with turnaround is more than is used.
    IF measure = 'used' AND EXISTS (SELECT FROM nodegroup.allocations WHERE turnaround > '0') THEN
        RETURN;
    END IF;
    SELECT min(oracle.difference('capacity', jsonb_build_array(filter, during, measure, at),
               nodegroup.capacity_at(line, at)::jsonb,
               CASE WHEN coalesce(during, tstzrange(statement_timestamp(), NULL)) @> at
                    THEN oracle.capacity_at(filter, measure, at) ELSE '{}' END))
    INTO fault FROM generate_series(base, base + '14 hours', '2 hours') AS at;
    IF fault IS NOT NULL THEN
        RAISE '%', fault;
    END IF;
END $$;

-- A change that leaves booked nodes in place, though perhaps with too little or in another group.
CREATE FUNCTION oracle.change_booked_fleet(size int, spread int) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    node text := 'n' || 1 + oracle.draw(size);
BEGIN
    CASE oracle.draw(4)
    WHEN 0 THEN PERFORM nodegroup.register_node(node, oracle.random_properties(spread));
    WHEN 1 THEN PERFORM nodegroup.register_node(node, capacity => oracle.random_capacity());
    WHEN 2 THEN PERFORM nodegroup.set_available(node, oracle.chance(60));
    ELSE PERFORM nodegroup.report_load(node, oracle.random_metrics());
    END CASE;
END $$;

-- One checked step in the life of a fleet of n1 to n<size>.
CREATE FUNCTION oracle.booking_step(size int, most int, spread int, base timestamptz, zone text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    kind int := oracle.draw(100);
    request jsonb := oracle.random_booking(size, most) || oracle.random_times(base, zone);
BEGIN
    IF kind < 45 THEN
        -- A filter that waits for a node to be used can start just off the hour.
        PERFORM oracle.check_reserve(
            CASE WHEN request ->> 'start' = 'earliest' AND request ->> 'filter' ~ '[<>] '
                 THEN request - 'filter' ELSE request END);
    ELSIF kind < 75 THEN
        PERFORM oracle.check_timed(request);
    ELSIF kind < 82 THEN
        PERFORM oracle.check(oracle.random_booking(size, most)
                             || oracle.sometimes(70, 'start', lower(oracle.random_window(base))));
    ELSIF kind < 87 THEN
        PERFORM nodegroup.maintenance('n' || 1 + oracle.draw(size),
                                      oracle.random_window(greatest(base, statement_timestamp())));
    ELSIF kind < 93 THEN
        PERFORM oracle.check_release(base);
    ELSIF kind < 97 THEN
        PERFORM oracle.change_booked_fleet(size, spread);
    ELSE
        PERFORM oracle.check_capacity(base);
    END IF;
END $$;

CREATE VIEW oracle.booking_tally AS
SELECT *, oracle.take_count('oracle.booked') AS booked, oracle.take_count('oracle.delayed') AS delayed
FROM oracle.tally;
