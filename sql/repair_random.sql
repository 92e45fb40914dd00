-- On small random fleets, repair succeeds just when a brute force finds a replacement.
CREATE EXTENSION nodegroup;
CREATE SCHEMA model;
SET search_path = model, nodegroup;
SET jit = off;
SELECT FROM setseed(0.7);

CREATE FUNCTION draw(bound int) RETURNS int LANGUAGE sql RETURN floor(random() * bound);
CREATE FUNCTION maybe(percent int, keys jsonb) RETURNS jsonb LANGUAGE sql
RETURN CASE WHEN draw(100) < percent THEN keys ELSE '{}' END;

-- Whether whole nodes for these parts keep every rule that the requests below can have.
CREATE FUNCTION is_valid(request jsonb, parts int[], hosts text[]) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        WITH taken AS (
            SELECT part, name, available, properties ->> 'rack' AS rack, properties ->> 'feed' AS feed,
                   properties ->> 'site' AS site
            FROM unnest(parts, hosts) t (part, host) JOIN nodes ON name = host)
        SELECT count(DISTINCT name) = cardinality(hosts) AND bool_and(available)
           AND (NOT request ? 'same' OR count(DISTINCT site) = 1)
           AND (NOT request ? 'match' OR bool_and(feed <> '0'))
           AND (NOT request ? 'max_groups' OR count(DISTINCT rack) <= 2)
           AND (NOT request ? 'max_per' OR NOT EXISTS (SELECT FROM taken GROUP BY feed HAVING count(*) > 2))
           AND (NOT request ? 'apart' OR count(DISTINCT rack) = count(DISTINCT (part, rack)))
           AND (NOT request -> 'parts' -> 0 ? 'same' OR count(DISTINCT part) = count(DISTINCT (part, rack)))
        FROM taken);
END $$;

CREATE FUNCTION can_fill(request jsonb, parts int[], hosts text[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    host text;
BEGIN
    IF cardinality(hosts) > 0 AND NOT is_valid(request, parts[:cardinality(hosts)], hosts) THEN
        RETURN false;
    END IF;
    FOR host IN SELECT name FROM nodes WHERE cardinality(hosts) < cardinality(parts) LOOP
        IF can_fill(request, parts, hosts || host) THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN cardinality(hosts) = cardinality(parts);
END $$;

CREATE FUNCTION trial() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    request jsonb := '{"start": "2100-01-01", "duration": "1 hour"}'::jsonb
        || jsonb_build_object('parts', jsonb_build_array(
               jsonb_build_object('copies', 1 + draw(2), 'nodes', 1 + draw(2)) || maybe(60, '{"same": "rack"}')))
        || maybe(25, '{"same": "site"}') || maybe(20, '{"match": {"feed": [1, 2]}}')
        || maybe(25, '{"max_groups": {"rack": 2}}') || maybe(30, '{"max_per": {"feed": 2}}')
        || maybe(40, '{"apart": "rack"}') || maybe(15, '{"exclusive": ["rack"]}');
    booked bigint;
    host text;
    before record;
    after record;
    possible boolean;
BEGIN
    DELETE FROM reservations;
    DELETE FROM nodes;
    INSERT INTO nodes (name, properties)
    SELECT 'n' || i, jsonb_build_object('rack', draw(3), 'feed', draw(3), 'site', draw(5) = 0)
    FROM generate_series(1, 7) i;
    booked := (SELECT min(reservation) FROM try_reserve(request));
    IF booked IS NULL THEN
        RETURN 'no fit';
    END IF;
    FOR host IN SELECT node FROM allocations ORDER BY node LOOP
        PERFORM set_available(host, draw(100) >= 55);
    END LOOP;
    SELECT array_agg(part ORDER BY available DESC, part, node) AS parts,
           coalesce(array_agg(node ORDER BY part, node) FILTER (WHERE available), '{}') AS kept,
           coalesce(array_agg(part || node) FILTER (WHERE available), '{}') AS pairs
    INTO before FROM allocations JOIN nodes ON name = node;
    possible := can_fill(request, before.parts, before.kept);

    SELECT array_agg(part) AS parts, array_agg(node) AS hosts, array_agg(part || node) AS pairs
    INTO after FROM repair(booked);
    IF NOT (is_valid(request, after.parts, after.hosts) AND after.pairs @> before.pairs
            AND after.parts = ARRAY(SELECT unnest(before.parts) ORDER BY 1)
            AND after.pairs = ARRAY(SELECT part || node FROM allocations ORDER BY 1))
       OR EXISTS (TABLE conflicts) THEN
        RAISE '% was repaired from % to %', request, before, after;
    END IF;
    RETURN CASE WHEN after.pairs <@ before.pairs THEN 'intact' ELSE 'repaired' END;
EXCEPTION WHEN SQLSTATE 'NG002' THEN
    IF possible THEN
        RAISE '% could be repaired from %', request, before;
    END IF;
    RETURN 'refused';
END $$;

CREATE TABLE outcomes (outcome text);
DO $$
BEGIN
    FOR i IN 1 .. 120 LOOP
        INSERT INTO outcomes VALUES (trial());
        COMMIT;
    END LOOP;
END $$;
SELECT outcome, count(*) >= 5 AS often FROM outcomes WHERE outcome <> 'no fit' GROUP BY 1 ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA model CASCADE;
DROP EXTENSION nodegroup;
