-- Preemption against a model that goes hour by hour and tries every set of victims.
CREATE EXTENSION nodegroup;
CREATE SCHEMA model;
SET search_path = model, nodegroup;
SET timezone = 'UTC';
SET jit = off;

CREATE FUNCTION below(bound int) RETURNS int RETURN floor(random() * bound);
-- All checks run in one statement, whose present is hour 0.
CREATE FUNCTION at(hour int) RETURNS timestamptz RETURN statement_timestamp() + hour * interval '1 hour';
CREATE FUNCTION hour_of(at timestamptz) RETURNS int RETURN extract(epoch FROM at - statement_timestamp()) / 3600;

-- Each node has 4 cpus, and there are 3 licences. A grace of NULL is not preemptible.
CREATE TABLE hosts (name text, rack int, wipe int);
CREATE TABLE held (id bigint, hosts text[], cpus int, licences int, starts int, ends int, grace int);
CREATE TYPE wish AS (nodes int, cpus int, licences int, in_one_rack boolean, hours int);

-- The end that a reservation gets when it makes way for that start. Its grace counts from the present.
CREATE FUNCTION new_end(h held, start int) RETURNS int
RETURN greatest(start - (SELECT max(wipe) FROM hosts WHERE name = ANY (h.hosts)), h.grace);

CREATE FUNCTION fits(w wish, start int, gone bigint[]) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RETURN (
    WITH staying AS MATERIALIZED (
        SELECT h.hosts, cpus, licences, starts, least(ends, CASE WHEN id = ANY (gone) THEN new_end(h, start) END) AS ends FROM held h)
    SELECT EXISTS (
        SELECT FROM hosts n WHERE NOT EXISTS (
            SELECT FROM generate_series(start, start + w.hours + n.wipe - 1) hour JOIN staying s
              ON n.name = ANY (s.hosts) AND s.starts < s.ends AND hour >= s.starts AND hour < s.ends + n.wipe
            GROUP BY hour HAVING sum(s.cpus) + w.cpus > 4)
        GROUP BY CASE WHEN w.in_one_rack THEN rack END HAVING count(*) >= w.nodes)
    AND NOT EXISTS (
        SELECT FROM generate_series(start, start + w.hours - 1) hour JOIN staying s ON hour >= s.starts AND hour < s.ends
        GROUP BY hour HAVING sum(s.licences) + w.licences > 3)); END $$;

CREATE FUNCTION fewest_nodes(w wish, start int, candidates bigint[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    subset record;
BEGIN
    FOR subset IN
        SELECT array_agg(id) AS ids, sum(cardinality(hosts)) AS nodes
        FROM generate_series(1, (1 << cardinality(candidates)) - 1) bits
        JOIN unnest(candidates) WITH ORDINALITY AS c (id, place) ON bits >> (place::int - 1) & 1 = 1 JOIN held USING (id)
        GROUP BY bits ORDER BY nodes
    LOOP
        IF fits(w, start, subset.ids) THEN
            RETURN subset.nodes;
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION any_wish() RETURNS wish
RETURN (1 + below(2) * below(3), 1 + least(below(6), 3), below(2) * below(3), below(2) = 0, 1 + below(6))::wish;
CREATE FUNCTION request_for(w wish) RETURNS jsonb RETURN jsonb_strip_nulls(jsonb_build_object(
    'nodes', w.nodes, 'per_node', 'cpus=' || nullif(w.cpus, 4), 'pooled', 'licences=' || nullif(w.licences, 0),
    'same', CASE WHEN w.in_one_rack THEN 'rack' END, 'duration', w.hours || ' hours'));

-- Books one request that may preempt, checks all about it, and says how it went.
CREATE FUNCTION check_one() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    w constant wish := any_wish();
    first constant int := below(6);
    is_earliest constant boolean := below(3) = 0;
    request constant jsonb := request_for(w) || '{"preempt": true}' || CASE WHEN is_earliest
        THEN jsonb_build_object('start', 'earliest', 'not_before', at(first)) ELSE jsonb_build_object('start', at(first)) END;
    preemptible constant bigint[] := ARRAY(SELECT id FROM held WHERE grace IS NOT NULL AND starts < ends);
    start constant int := (SELECT hour FROM generate_series(first, CASE WHEN is_earliest THEN 60 ELSE first END) hour
                           WHERE fits(w, hour, preemptible) LIMIT 1);
    candidates constant bigint[] := ARRAY(SELECT id FROM held h WHERE id = ANY (preemptible) AND new_end(h, start) < ends);
    gone constant bigint[] := ARRAY(SELECT reservation FROM victims(request));
    picked constant text[] := ARRAY(SELECT node FROM pick(request) ORDER BY node);
    booked record;
BEGIN
    SELECT min(reservation) AS id, hour_of(min(lower(during))) AS start, array_agg(node ORDER BY node) AS hosts
    INTO booked FROM try_reserve(request);
    ASSERT booked.start IS NOT DISTINCT FROM start, format('%s starts at %s, not %s', request, booked.start, start);
    ASSERT picked = coalesce(booked.hosts, '{}'), format('pick differs for %s', request);
    ASSERT gone <@ candidates, format('%s displaces %s', request, gone);
    IF start IS NOT NULL THEN
        ASSERT fits(w, start, gone), format('%s needs more than %s', request, gone);
        ASSERT NOT EXISTS (SELECT FROM unnest(gone) id WHERE fits(w, start, array_remove(gone, id))),
            format('one of %s could be put back for %s', gone, request);
        ASSERT gone = '{}' OR cardinality(candidates) > 7
            OR (SELECT sum(cardinality(hosts)) FROM held WHERE id = ANY (gone)) = fewest_nodes(w, start, candidates),
            format('%s are too many nodes for %s', gone, request);
        UPDATE held h SET ends = new_end(h, start) WHERE id = ANY (gone);
        INSERT INTO held VALUES (booked.id, booked.hosts, w.cpus, w.licences, start, start + w.hours);
    END IF;
    ASSERT ARRAY(SELECT (id, node, starts, ends)::text FROM held, unnest(hosts) node WHERE starts < ends ORDER BY 1)
         = ARRAY(SELECT (reservation, node, hour_of(lower(during)), hour_of(upper(during)))::text FROM allocations ORDER BY 1),
        format('the tables differ after %s', request);
    RETURN CASE WHEN start IS NULL THEN 'refused' ELSE (ARRAY['no victim', 'one victim', 'several victims'])[least(cardinality(gone), 2) + 1] END;
END $$;

-- A cycle decides on a scenario, and must end as the same calls do one after another. This changes nothing.
CREATE FUNCTION tables_after(requests jsonb[], in_cycle boolean) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    result text[];
BEGIN
    IF in_cycle THEN
        INSERT INTO jobs (dag, name, request) SELECT 'd', place, request FROM unnest(requests) WITH ORDINALITY AS r (request, place);
        PERFORM schedule();
    ELSE
        PERFORM try_reserve(request) FROM unnest(requests) request;
    END IF;
    result := ARRAY(SELECT (node, share, during)::text FROM allocations ORDER BY 1);
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN result;
END $$;

CREATE FUNCTION check_fleet() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    wipes constant int := below(2);
    w wish;
    start int;
    grace int;
    requests constant jsonb[] := ARRAY(
        SELECT request_for(any_wish()) || jsonb_build_object('start', at(below(6)), 'preempt', i % 3 > 0) FROM generate_series(1, 5) i);
BEGIN
    DELETE FROM reservations;
    DELETE FROM held;
    DELETE FROM hosts;
    INSERT INTO hosts SELECT 'n' || i, i % 2, wipes * below(2) FROM generate_series(1, 6) i;
    UPDATE nodes n SET turnaround = wipe * interval '1 hour' FROM hosts h WHERE h.name = n.name;
    FOR i IN 1..20 LOOP
        w := any_wish();
        w.hours := w.hours + 3;
        start := below(4);
        grace := (ARRAY[NULL, 0, 0, 0, 1, 3])[1 + below(6)];
        INSERT INTO held
        SELECT reservation, array_agg(node), w.cpus, w.licences, start, start + w.hours, grace
        FROM try_reserve(request_for(w) || jsonb_build_object('start', at(start), 'preemptible', grace || ' hours'))
        GROUP BY reservation;
    END LOOP;
    ASSERT tables_after(requests, true) = tables_after(requests, false), format('the cycle differs for %s', requests);
    FOR i IN 1..4 LOOP
        RETURN NEXT check_one();
    END LOOP;
    ASSERT NOT EXISTS (TABLE conflicts);
END $$;

INSERT INTO nodes (name, properties, capacity) SELECT 'n' || i, jsonb_build_object('rack', i % 2), 'cpus=4' FROM generate_series(1, 6) i;
INSERT INTO dags (name) VALUES ('d');
INSERT INTO pools VALUES ('licences', 'licences=3');
SELECT FROM setseed(0.22);
SELECT outcome, count(*) >= 10 AS is_common FROM (SELECT check_fleet() FROM generate_series(1, 50)) AS checked (outcome) GROUP BY 1 ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA model CASCADE;
DROP EXTENSION nodegroup;
