-- After random changes to the nodes, conflicts names a rule just when a placement breaks it. The
-- nodes that it does not name meet every rule, and for a single rule no larger set of them does.
CREATE EXTENSION nodegroup;
CREATE SCHEMA model;
SET search_path = model, nodegroup;
SET jit = off;
SELECT FROM setseed(0.15);

CREATE FUNCTION draw(bound int) RETURNS int LANGUAGE sql RETURN floor(random() * bound);
CREATE FUNCTION maybe(percent int, keys jsonb) RETURNS jsonb LANGUAGE sql
RETURN CASE WHEN draw(100) < percent THEN keys ELSE '{}' END;
CREATE FUNCTION random_properties() RETURNS jsonb LANGUAGE sql
RETURN maybe(95, jsonb_build_object('rack', draw(3))) || maybe(95, jsonb_build_object('feed', draw(3)))
    || maybe(95, jsonb_build_object('site', draw(5) = 0)) || jsonb_build_object('gen', draw(6));
INSERT INTO terms (name, kind) SELECT unnest('{rack,feed,site}'::text[]), 'property';

-- The rules that these booked nodes break, out of those that the requests below can have.
CREATE FUNCTION broken(request jsonb, ids bigint[]) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        WITH taken AS (
            SELECT part, name, (properties -> 'gen')::int AS gen, properties ->> 'rack' AS rack,
                   properties ->> 'feed' AS feed, properties ->> 'site' AS site
            FROM allocations JOIN nodes ON id = node_id WHERE id = ANY (ids))
        SELECT array_remove(ARRAY[
            CASE WHEN request ? 'apart' AND (count(rack) < count(*) OR count(DISTINCT rack) < count(DISTINCT (part, rack)))
                 THEN 'apart' END,
            CASE WHEN request ? 'filter' AND bool_or(gen = 0) THEN 'filter' END,
            CASE WHEN request ? 'same' AND (count(site) < count(*) OR count(DISTINCT site) > 1)
                   OR request -> 'parts' -> 0 ? 'same'
                      AND (count(rack) < count(*) OR count(DISTINCT part) < count(DISTINCT (part, rack)))
                 THEN 'group' END,
            CASE WHEN request ? 'hosts' AND bool_or(name NOT LIKE 'n%') THEN 'hosts' END,
            CASE WHEN request ? 'match' AND bool_or(feed IS NULL OR feed = '0') THEN 'match' END,
            CASE WHEN request ? 'max_groups' AND (count(rack) < count(*) OR count(DISTINCT rack) > 2) THEN 'max_groups' END,
            CASE WHEN request ? 'max_per'
                      AND (count(feed) < count(*) OR EXISTS (SELECT FROM taken GROUP BY feed HAVING count(*) > 2))
                 THEN 'max_per' END], NULL)
        FROM taken);
END $$;

CREATE FUNCTION most_that_can_stay(request jsonb, ids bigint[]) RETURNS int LANGUAGE sql
RETURN (SELECT max(cardinality(subset))
        FROM generate_series(0, (1 << cardinality(ids)) - 1) AS bits,
             LATERAL (SELECT ARRAY(SELECT id FROM unnest(ids) WITH ORDINALITY u (id, place) WHERE bits >> place::int - 1 & 1 = 1)) s (subset)
        WHERE broken(request, subset) = '{}');

CREATE FUNCTION trial() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    within jsonb := maybe(25, '{"same": "rack"}');
    rules jsonb := maybe(25, '{"same": "site"}') || maybe(20, '{"match": {"feed": [1, 2]}}')
        || maybe(20, '{"filter": "gen > 0"}') || maybe(20, '{"hosts": "n[1-12]"}') || maybe(30, '{"apart": "rack"}')
        || maybe(30, '{"max_groups": {"rack": 2}}') || maybe(30, '{"max_per": {"feed": 2}}');
    request jsonb := '{"start": "2100-01-01", "duration": "1 hour"}' || rules || jsonb_build_object(
        'parts', jsonb_build_array(jsonb_build_object('copies', 1 + draw(2), 'nodes', 2 + draw(2)) || within));
    booked bigint[];
    kept bigint[];
    causes text[];
    changed bigint;
BEGIN
    DELETE FROM reservations;
    DELETE FROM nodes;
    INSERT INTO nodes (name, properties) SELECT 'n' || i, random_properties() FROM generate_series(1, 12) i;
    PERFORM try_reserve(request);
    booked := ARRAY(SELECT node_id FROM allocations ORDER BY 1);
    IF EXISTS (TABLE conflicts) THEN
        RAISE '% is broken as soon as it is booked', request;
    END IF;
    FOREACH changed IN ARRAY booked LOOP
        CONTINUE WHEN draw(100) < 50;
        UPDATE nodes SET properties = random_properties(), name = CASE draw(4) WHEN 0 THEN 'x' || name ELSE name END
        WHERE id = changed;
    END LOOP;

    causes := ARRAY(SELECT DISTINCT cause COLLATE "C" FROM conflicts ORDER BY 1);
    kept := ARRAY(SELECT node_id FROM allocations WHERE node NOT IN (SELECT node FROM conflicts));
    IF causes <> broken(request, booked) OR broken(request, kept) <> '{}'
       OR (SELECT count(*) FROM jsonb_object_keys(rules)) + (within <> '{}')::int = 1
          AND cardinality(kept) < most_that_can_stay(request, booked) THEN
        RAISE '% breaks %, but conflicts has %', request, broken(request, booked), ARRAY(SELECT (node, cause) FROM conflicts)
            USING DETAIL = ARRAY(SELECT (part, name, properties) FROM allocations JOIN nodes ON id = node_id);
    END IF;
    RETURN QUERY SELECT unnest(causes) UNION ALL SELECT 'none' WHERE causes = '{}' AND booked <> '{}';
END $$;

CREATE TABLE outcomes (cause text COLLATE "C");
DO $$
BEGIN
    FOR i IN 1 .. 400 LOOP
        INSERT INTO outcomes SELECT trial();
        COMMIT;
    END LOOP;
END $$;
SELECT cause, count(*) >= 10 AS often FROM outcomes GROUP BY 1 ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA model CASCADE;
DROP EXTENSION nodegroup;
