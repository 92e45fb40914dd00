-- Random requests on small nodes with devices, against an oracle that tries each device for each piece.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET jit = off;
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION public.any_of(VARIADIC items anycompatiblearray) RETURNS anycompatible LANGUAGE sql
    AS 'SELECT items[1 + floor(random() * cardinality(items))::int]';
CREATE FUNCTION public.hour(h int) RETURNS timestamptz RETURN '2100-01-01'::timestamptz + h * interval '1 hour';

-- What each device has free throughout the windows and their turnaround. A counted node is one row without a name.
CREATE FUNCTION public.rooms(windows tstzrange[]) RETURNS TABLE (node text, device text, properties jsonb, free numeric)
LANGUAGE sql AS $$
    SELECT n.name, d.name, n.properties || coalesce(d.properties, '{}'),
           CASE WHEN d.name IS NULL THEN amount(n.capacity, 'gpus') WHEN d.available THEN 1 ELSE 0 END - coalesce((
               SELECT max((SELECT sum(coalesce((a.devices -> 'gpus' ->> d.name)::numeric, CASE WHEN d.name IS NULL THEN amount(a.share, 'gpus') END))
                           FROM allocations a WHERE a.node_id = n.id AND lower(a.during) <= t AND t < upper(a.during) + a.turnaround))
               FROM unnest(windows) w, generate_series(lower(w), upper(w) + n.turnaround - '1 hour'::interval, '1 hour') t), 0)
    FROM nodes n LEFT JOIN devices d ON d.node_id = n.id $$;
CREATE TABLE public.room AS SELECT * FROM rooms('{}') LIMIT 0;

CREATE FUNCTION public.meets(rule jsonb, properties jsonb) RETURNS boolean
RETURN (rule #> '{gpus,match}' IS NULL OR properties @> (rule #> '{gpus,match}')) AND (rule #> '{gpus,same}' IS NULL OR properties ? 'link');

-- Each piece is {"leaf", "size", "rule"}. `links` has the link that each leaf has taken.
CREATE FUNCTION public.pieces_fit(pieces jsonb, free numeric[], properties jsonb[], links jsonb DEFAULT '{}') RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    piece constant jsonb := pieces -> 0;
    rest numeric[];
BEGIN
    IF piece IS NULL THEN RETURN true; END IF;
    FOR d IN 1 .. cardinality(free) LOOP
        rest := free;
        rest[d] := free[d] - (piece ->> 'size')::numeric;
        CONTINUE WHEN rest[d] < 0 OR NOT meets(piece -> 'rule', properties[d])
                      OR piece #> '{rule,gpus,same}' IS NOT NULL AND links -> (piece ->> 'leaf') <> properties[d] -> 'link';
        IF pieces_fit(pieces - 0, rest, properties, links || jsonb_build_object(piece ->> 'leaf', properties[d] -> 'link')) THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END $$;

CREATE FUNCTION public.pieces(leaf bigint, part jsonb, tasks int, amount numeric) RETURNS jsonb LANGUAGE sql AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_object('leaf', leaf, 'size', least(whole - i + 1, 1), 'rule', part -> 'devices')), '[]')
    FROM (SELECT amount UNION ALL SELECT (part #>> '{per_task,gpus}')::numeric FROM generate_series(1, tasks)) shares (whole),
         generate_series(1, ceil(whole)) i $$;

-- Every way to put a part on the three nodes, as the pieces on each.
CREATE FUNCTION public.layouts(leaf bigint, part jsonb) RETURNS SETOF jsonb[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT pieces(leaf, part, CASE WHEN part ? 'tasks' THEN n ELSE 0 END,
                               CASE WHEN part ? 'total' THEN n + CASE at WHEN fraction_at THEN total % 1 ELSE 0 END
                                    WHEN n > 0 THEN coalesce((part #>> '{per_node,gpus}')::numeric, 0) ELSE 0 END)
                 FROM unnest(ARRAY[a, b, c]) WITH ORDINALITY AS counts (n, at))
    FROM CAST(part #>> '{total,gpus}' AS numeric) total,
         coalesce(floor(total)::int, (part ->> 'tasks')::int, (part ->> 'nodes')::int) units,
         generate_series(0, units) a, generate_series(0, units - a) b, CAST(units - a - b AS int) c,
         generate_series(1, CASE WHEN total % 1 > 0 THEN 3 ELSE 1 END) fraction_at
    WHERE NOT part ? 'nodes' OR sign(a) + sign(b) + sign(c) = (part ->> 'nodes')::int $$;

CREATE FUNCTION public.parts_fit(parts jsonb, placed jsonb[] DEFAULT '{[],[],[]}') RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN NOT EXISTS (SELECT FROM room GROUP BY node HAVING NOT pieces_fit(placed[right(node, 1)::int], array_agg(free), array_agg(properties)))
       AND (parts = '[]' OR EXISTS (
            SELECT FROM layouts(jsonb_array_length(parts), parts -> 0) l
            WHERE parts_fit(parts - 0, ARRAY[placed[1] || l[1], placed[2] || l[2], placed[3] || l[3]])));
END $$;

CREATE FUNCTION public.fits(parts jsonb, windows tstzrange[]) RETURNS boolean LANGUAGE sql AS $$
    DELETE FROM room; INSERT INTO room SELECT * FROM rooms(windows); SELECT parts_fit(parts) $$;

-- A total is only asked of fleets in which all nodes have devices, since a counted node splits it freely.
CREATE FUNCTION public.random_part() RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_strip_nulls(jsonb_build_object('devices', any_of(NULL::jsonb, NULL, '{"gpus": {"match": {"kind": "x"}}}',
               '{"gpus": {"same": ["link"]}}', '{"gpus": {"match": {"kind": "y"}, "same": ["link"]}}')))
        || CASE any_of(1, 1, 2, 2, CASE WHEN EXISTS (SELECT FROM nodes WHERE devices IS NULL) THEN 1 ELSE 3 END)
           WHEN 1 THEN jsonb_build_object('nodes', any_of(1, 1, 2), 'per_node', jsonb_build_object('gpus', any_of(0.3, 0.4, 0.6, 0.7, 1, 1.4, 2)))
           WHEN 2 THEN jsonb_build_object('tasks', any_of(2, 3, 4), 'per_task', jsonb_build_object('gpus', any_of(0.3, 0.4, 0.6, 1)))
                       || any_of('{}'::jsonb, '{}', '{"nodes": 1}', '{"nodes": 2}', '{"per_node": {"gpus": 0.5}}')
           ELSE jsonb_build_object('total', jsonb_build_object('gpus', any_of(0.5, 1, 2, 2.4, 3))) END $$;

CREATE PROCEDURE public.random_fleet() LANGUAGE sql AS $$
    TRUNCATE reservations, allocations, nodes RESTART IDENTITY;
    INSERT INTO nodes (name, properties, capacity, turnaround, devices)
    SELECT 'n' || i, jsonb_build_object('kind', any_of('x'::text, 'y'), 'link', any_of(NULL, 'a'::text)), 'gpus=2', any_of(0, 0, 1) * interval '1 hour',
           CASE WHEN i > 1 OR random() < 0.7 THEN jsonb_build_object('gpus', (
               SELECT jsonb_agg(jsonb_build_object('kind', any_of(NULL, 'x'::text, 'y'), 'link', any_of(NULL, 'a'::text, 'a', 'b'),
                                                   'available', random() < 0.9))
               FROM generate_series(1, any_of(2, 3, 4) + 0 * i))) END
    FROM generate_series(1, 3) i $$;

-- What is wrong with the devices that are booked.
CREATE VIEW public.faults AS
SELECT 'overbooked' FROM generate_series(0, 30) h, rooms(ARRAY[tstzrange(hour(h), hour(h + 1))]) WHERE free < 0
UNION ALL
SELECT 'not its pieces'
FROM allocations a JOIN reservations r ON r.id = a.reservation JOIN nodes n ON n.id = a.node_id,
     coalesce(r.request -> 'parts' -> a.part - 1, r.request) written, LATERAL (
    SELECT array_agg(value::numeric) AS amounts, array_agg(n.properties || d.properties) AS properties
    FROM jsonb_each(a.devices -> 'gpus') JOIN devices d ON (d.node_id, d.name) = (a.node_id, key)) held
WHERE n.devices IS NOT NULL AND (
    (SELECT sum(x) FROM unnest(held.amounts) x) IS DISTINCT FROM amount(a.share, 'gpus')
    OR NOT pieces_fit(pieces(1, written, coalesce(a.tasks, 0), amount(a.share, 'gpus') - coalesce(a.tasks * (written #>> '{per_task,gpus}')::numeric, 0)),
                      held.amounts, held.properties))
UNION ALL
SELECT 'changes devices' FROM allocations GROUP BY reservation, part, node HAVING count(DISTINCT devices) > 1
UNION ALL SELECT 'conflict' FROM conflicts
UNION ALL SELECT verify_index();

CREATE TABLE public.outcomes (kind text, outcome text, request jsonb);
CREATE PROCEDURE public.try_one() LANGUAGE plpgsql AS $$
DECLARE
    parts constant jsonb := jsonb_agg(random_part()) FROM generate_series(1, any_of(1, 1, 1, 2, 2, 3));
    kind constant text := any_of('fixed'::text, 'fixed', 'earliest', 'series');
    at constant int := floor(random() * 4);
    hours constant int := any_of(1, 2, 3);
    request jsonb := CASE jsonb_array_length(parts) WHEN 1 THEN parts -> 0 ELSE jsonb_build_object('parts', parts, 'share_nodes', true) END
        || jsonb_build_object('start', hour(at), 'duration', hours || ' hours')
        || CASE kind WHEN 'earliest' THEN jsonb_build_object('start', 'earliest', 'not_before', hour(at), 'deadline', hour(9))
                     WHEN 'series' THEN jsonb_build_object('every', '5 hours', 'until', hour(at + 6)) ELSE '{}' END;
    expected timestamptz;
    got timestamptz;
BEGIN
    FOR h IN at .. CASE kind WHEN 'earliest' THEN 9 - hours ELSE at END LOOP
        expected := hour(h) WHERE fits(parts, ARRAY[tstzrange(hour(h), hour(h + hours))]
                                              || CASE kind WHEN 'series' THEN ARRAY[tstzrange(hour(h + 5), hour(h + 5 + hours))] END);
        EXIT WHEN expected IS NOT NULL;
    END LOOP;
    got := min(lower(during)) FROM try_reserve(request);
    INSERT INTO outcomes VALUES (kind, CASE WHEN got IS DISTINCT FROM expected THEN format('%s, not %s', got, expected)
                                            WHEN got IS NULL THEN 'refused' ELSE 'booked' END, request);
EXCEPTION WHEN SQLSTATE 'NG003' THEN
    -- Totals that share devices with other parts are the one case that the search may leave open.
    INSERT INTO outcomes VALUES (kind, CASE WHEN parts @? '$[*].total' AND parts -> 1 IS NOT NULL THEN 'open' ELSE 'undecided' END, request);
END $$;

SELECT setseed(0.21);
DO $$
BEGIN
    FOR round IN 1 .. coalesce(current_setting('regress.rounds', true), '30')::int LOOP
        CALL random_fleet();
        FOR i IN 1 .. 10 LOOP
            CALL try_one();
        END LOOP;
        INSERT INTO outcomes SELECT 'fault', * FROM faults;
        COMMIT;
    END LOOP;
END $$;
SELECT * FROM outcomes WHERE outcome NOT IN ('booked', 'refused', 'open');
SELECT kind, outcome, count(*) >= 5 FROM outcomes WHERE outcome IN ('booked', 'refused') GROUP BY 1, 2 ORDER BY 1, 2;
SELECT count(*) FILTER (WHERE outcome = 'open') < count(*) / 20 FROM outcomes;

SET client_min_messages = warning;
DROP EXTENSION nodegroup CASCADE;
DROP TABLE room, outcomes;
DROP ROUTINE any_of, hour, rooms, pieces_fit, meets, pieces, layouts, parts_fit, fits, random_part, random_fleet, try_one;
