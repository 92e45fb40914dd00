-- Random limits and pools on five nodes, against a model that tries every placement.
CREATE EXTENSION nodegroup;
CREATE SCHEMA model;
SET search_path = model, nodegroup;
SET timezone = 'UTC';
SET jit = off;
SET plan_cache_mode = force_generic_plan;
\set SHOW_CONTEXT never

CREATE FUNCTION dice(sides int) RETURNS int LANGUAGE sql RETURN floor(random() * sides);
CREATE FUNCTION one_of(VARIADIC items text[]) RETURNS text LANGUAGE sql RETURN items[1 + dice(cardinality(items))];
-- Steps of six hours. A day, a week and a month end at the eighth.
CREATE FUNCTION at(step int) RETURNS timestamptz LANGUAGE sql IMMUTABLE
    RETURN timestamptz '2100-01-30 00:00+00' + step * interval '6 hours';

-- A piece lasts through those parts of a request's windows that lie within its own `during`.
CREATE TYPE piece AS (node text, cpus numeric, gpus numeric, alone boolean, holds_rack boolean, during tstzrange);
CREATE TABLE fleet (node text, rack text, kind text, cpus numeric, gpus numeric);
CREATE TABLE booked (id bigint, owner text, during tstzrange, seats numeric, node text, cpus numeric, gpus numeric,
                     alone boolean, holds_rack boolean, is_released boolean DEFAULT false);
CREATE VIEW standing AS SELECT * FROM booked WHERE NOT is_released;
CREATE TABLE rules (name text, is_pool boolean, owners text[], each boolean, kind text, per_rack boolean, during tstzrange,
                    term text, most numeric, period text, longest interval, ahead interval);

-- What would refuse these pieces: 'busy', 'pool', 'limit', or nothing.
CREATE FUNCTION refusal(who text, pieces piece[], windows tstzrange[], seats numeric) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    found text;
BEGIN
    IF EXISTS (SELECT FROM unnest(pieces) p JOIN fleet f USING (node), unnest(windows) whole, LATERAL (SELECT whole * p.during) cut (w)
               WHERE EXISTS (SELECT FROM standing b JOIN fleet g USING (node) WHERE b.during && w
                             AND (b.node = p.node AND (b.alone OR p.alone) OR g.rack = f.rack AND (b.holds_rack OR p.holds_rack)))
                  OR EXISTS (SELECT FROM (SELECT lower(w) UNION SELECT lower(during) FROM standing WHERE w @> lower(during)) t (at),
                                         LATERAL (SELECT sum(cpus) AS cpus, sum(gpus) AS gpus
                                                  FROM (SELECT node, cpus, gpus, during FROM standing
                                                        UNION ALL SELECT node, cpus, gpus, during FROM unnest(pieces)) b
                                                  WHERE b.node = p.node AND b.during @> t.at) u
                             WHERE u.cpus > f.cpus OR u.gpus > f.gpus)) THEN
        RETURN 'busy';
    END IF;

    WITH written AS (
        SELECT false AS is_new, * FROM booked
        UNION ALL SELECT true, 0, who, w * p.during, refusal.seats, p.node, p.cpus, p.gpus, p.alone, p.holds_rack, false
                  FROM unnest(pieces) p, unnest(windows) w
    ), uses AS (
        SELECT is_new, is_released, owner, during, node, cpus, gpus, 0 AS seats, alone FROM written
        UNION ALL SELECT is_new, is_released, owner, during, g.node, 0, 0, 0, true
                  FROM written w JOIN fleet f USING (node) JOIN fleet g USING (rack) WHERE holds_rack
        UNION ALL SELECT is_new, is_released, owner, unnest(range_agg(during)), 'seats of ' || id, 0, 0, w.seats, false
                  FROM written w WHERE w.seats > 0 GROUP BY is_new, is_released, owner, id, w.seats
    ), counted AS (
        SELECT r.name, r.is_pool, r.term, r.most, r.period, r.longest, r.ahead, CASE WHEN r.per_rack THEN f.rack END AS value,
               u.is_new, u.is_released, u.owner, u.node, u.during * r.during AS during,
               range_agg(u.during) OVER (PARTITION BY r.name, u.is_new, u.is_released) AS occurrences,
               u.alone AND NOT r.is_pool AS alone,
               CASE r.term WHEN 'cpus' THEN u.cpus WHEN 'gpus' THEN u.gpus WHEN 'seats' THEN u.seats END AS share,
               CASE r.term WHEN 'cpus' THEN f.cpus WHEN 'gpus' THEN f.gpus ELSE 0 END AS capacity
        FROM rules r JOIN uses u ON u.owner = ANY (r.owners) AND (NOT r.each OR u.owner = who)
        LEFT JOIN fleet f USING (node)
        WHERE who = ANY (r.owners) AND (r.kind IS NULL OR r.kind = f.kind)
          AND (f.node IS NOT NULL OR r.term = 'seats' AND NOT r.per_rack)
    ), stretches AS (
        SELECT at, lead(at) OVER (ORDER BY at) AS until FROM (
            SELECT lower(during) FROM counted UNION SELECT upper(during) FROM counted
            UNION SELECT generate_series(date_trunc('day', greatest(lower(during), at(0))), upper(during), '1 day') FROM counted) edges (at)
    ), on_nodes AS (
        SELECT name, is_pool, most, period, value, is_after, s.at, s.until,
               CASE WHEN term = 'nodes' THEN 1 WHEN bool_or(alone) THEN max(capacity) ELSE sum(share) END AS amount
        FROM counted c JOIN stretches s ON c.during @> s.at JOIN (VALUES (false), (true)) v (is_after) ON NOT CASE WHEN is_after THEN is_released ELSE is_new END
        WHERE term IS NOT NULL GROUP BY name, is_pool, term, most, period, value, is_after, s.at, s.until, node
    ), sums AS (
        SELECT is_pool, most * CASE WHEN period IS NULL THEN 1 ELSE 3600 END AS most,
               sum(amount * weight) FILTER (WHERE is_after) AS after, sum(amount * weight) FILTER (WHERE NOT is_after) AS before
        FROM on_nodes o, LATERAL (SELECT CASE WHEN period IS NULL THEN 1 ELSE extract(epoch FROM until - o.at) END) w (weight)
        GROUP BY name, is_pool, most, period, value,
                 CASE WHEN period IS NULL THEN o.at WHEN period <> 'ever' THEN date_trunc(period, o.at) END
    )
    SELECT max(what) INTO found FROM (
        SELECT CASE WHEN is_pool THEN 'pool' ELSE 'limit' END FROM sums WHERE after > greatest(most, before)
        -- What is too long or too far ahead may stay, on no more nodes than it had.
        UNION ALL SELECT 'limit' FROM counted c JOIN stretches s ON c.during @> s.at JOIN unnest(occurrences) o ON o @> s.at
                  WHERE (upper(o) - lower(o) > longest OR upper(o) > _now() + ahead) AND owner = who AND s.until > _now() GROUP BY name, s.at
                  HAVING count(DISTINCT node) FILTER (WHERE is_new) > count(DISTINCT node) FILTER (WHERE is_released)
        -- A limit of no nodes at all spares only those that the reservation has.
        UNION ALL SELECT 'limit' FROM counted c WHERE is_new AND term = 'nodes' AND most = 0 AND NOT isempty(c.during) AND NOT coalesce(
                      c.during <@ (SELECT range_agg(during) FROM uses u WHERE u.is_released AND u.owner = who AND u.node = c.node), false)) refusals (what);
    RETURN found;
END
$$;

CREATE FUNCTION holds_rack(q jsonb) RETURNS boolean LANGUAGE sql RETURN coalesce(q -> 'exclusive' = '["rack"]', false);

-- Every placement of a request. A total is split in whole cpus, which is a subset of what is allowed.
CREATE FUNCTION placements(q jsonb) RETURNS SETOF piece[] LANGUAGE sql AS $$
    WITH RECURSIVE choice (n, pieces, units, count, rack) AS (
        SELECT 0, '{}'::piece[], 0, 0, NULL::text
        UNION ALL
        SELECT n + 1, CASE WHEN k = 0 THEN pieces ELSE pieces || (f.node, share.cpus, share.gpus, share.alone, holds_rack(q), '(,)')::piece END,
               units + k, count + (k > 0)::int, CASE WHEN k = 0 THEN c.rack ELSE f.rack END
        FROM choice c JOIN fleet f ON f.node = 'n' || n + 1,
             generate_series(0, CASE WHEN q ?| '{tasks,total}' THEN f.cpus::int WHEN q ? 'parts' THEN 2 ELSE 1 END) k,
             LATERAL (SELECT NOT q ?| '{tasks,total,per_node,parts}' OR q ? 'parts' AND NOT q ? 'share_nodes' AND k = 2) w (whole),
             LATERAL (SELECT CASE WHEN whole THEN f.cpus WHEN q ?| '{tasks,total,parts}' THEN k ELSE (q #>> '{per_node,cpus}')::int END,
                             CASE WHEN whole THEN f.gpus ELSE coalesce((q #>> '{per_node,gpus}')::int, 0) END,
                             whole OR q ? 'exclusive') share (cpus, gpus, alone)
        WHERE k = 0 OR (NOT q ? 'same' OR coalesce(c.rack, f.rack) = f.rack) AND coalesce(q #>> '{match,kind}', f.kind) = f.kind
                       AND coalesce(q ->> 'hosts', f.node) ~ f.node
    )
    SELECT pieces FROM choice WHERE n = 5 AND CASE
        WHEN q ? 'share_nodes' THEN units = 3
        WHEN q ? 'parts' THEN count = 3 AND units = 4
        WHEN q ?| '{tasks,total}' THEN units = coalesce(q ->> 'tasks', q #>> '{total,cpus}')::int AND count = coalesce((q ->> 'nodes')::int, count)
        ELSE count = (q ->> 'nodes')::int END
$$;

CREATE FUNCTION windows(q jsonb, start timestamptz) RETURNS tstzrange[] LANGUAGE sql
    RETURN ARRAY(SELECT tstzrange(s, s + (q ->> 'duration')::interval)
                 FROM generate_series(start, coalesce((q ->> 'until')::timestamptz - interval '1 microsecond', start), '1 day') s);
CREATE FUNCTION seats(q jsonb) RETURNS numeric LANGUAGE sql RETURN coalesce((q #>> '{pooled,seats}')::numeric, 0);

CREATE FUNCTION fits(q jsonb, start timestamptz, despite text DEFAULT '') RETURNS boolean LANGUAGE sql
    RETURN cardinality(windows(q, start)) > 0 AND EXISTS (
        SELECT FROM placements(q) p WHERE coalesce(refusal(q ->> 'owner', p, windows(q, start), seats(q)), despite) = despite);

CREATE FUNCTION random_request() RETURNS jsonb LANGUAGE sql RETURN
    jsonb_build_object('owner', one_of('ada', 'bob', 'cy'), 'duration', one_of('6 hours', '12 hours', '18 hours', '30 hours'))
    || CASE dice(8) WHEN 0 THEN jsonb_build_object('nodes', 1 + dice(3))
                    WHEN 1 THEN jsonb_build_object('tasks', 2 + dice(4), 'per_task', '{"cpus": 1}'::jsonb) || one_of('{}', '{}', '{"nodes": 2}', '{"exclusive": true}')::jsonb
                    WHEN 2 THEN jsonb_build_object('total', jsonb_build_object('cpus', 2 + dice(4)))
                    WHEN 3 THEN '{"parts": [{"nodes": 1}, {"nodes": 2, "per_node": {"cpus": 1}}]}'
                    WHEN 4 THEN '{"share_nodes": true, "parts": [{"per_node": {"cpus": 1}}, {"nodes": 2, "per_node": {"cpus": 1}}]}'
                    ELSE jsonb_build_object('nodes', 1 + dice(3), 'per_node', one_of('{"cpus": 1}', '{"cpus": 1}', '{"cpus": 2}', '{"cpus": 1, "gpus": 1}')::jsonb)
                         || one_of('{}', '{}', '{}', '{"exclusive": true}', '{"exclusive": ["rack"]}')::jsonb END
    || one_of('{}', '{}', '{}', '{"same": ["rack"]}', '{"same": ["rack"]}', '{"match": {"kind": "a"}}')::jsonb
    || one_of('{}', '{}', '{}', '{"pooled": {"seats": 1}}', '{"pooled": {"seats": 2}}')::jsonb
    || CASE dice(6) WHEN 0 THEN jsonb_build_object('every', '1 day', 'until', at(17), 'duration', '6 hours') ELSE '{}' END;

-- A booking that has begun lasts for decades, so its rules have no hours. It is too long only with its past, if at all.
CREATE PROCEDURE add_rule(name text, is_about_length boolean DEFAULT false, has_begun boolean DEFAULT false) LANGUAGE plpgsql AS $$
DECLARE
    r rules := ROW(name, dice(4) = 0 AND NOT is_about_length, '{ada,bob,cy}', false, one_of(NULL, NULL, 'a', 'b'), false, '(,)');
    account text := one_of(NULL, 'team', 'team', 'ada');
    scope text := CASE WHEN account IS NULL THEN one_of('together', 'each') ELSE one_of('together', 'together', 'each', 'others') END;
    below text[] := CASE account WHEN 'team' THEN '{ada,bob}' WHEN 'ada' THEN '{ada}' ELSE r.owners END;
    match jsonb := jsonb_strip_nulls(jsonb_build_object('kind', r.kind));
BEGIN
    IF r.is_pool THEN
        r.term := one_of('cpus', 'cpus', 'gpus');
        r.most := 1 + dice(5);
        r.per_rack := dice(2) = 0;
        INSERT INTO pools VALUES (name, (r.term || '=' || r.most)::resources, nullif(match, '{}'), CASE WHEN r.per_rack THEN 'rack' END);
    ELSE
        r.owners := CASE scope WHEN 'others' THEN ARRAY(SELECT unnest(r.owners) EXCEPT SELECT unnest(below)) ELSE below END;
        r.each := scope = 'each';
        r.during := CASE dice(6) WHEN 0 THEN tstzrange(at(dice(4)), at(5 + dice(6))) ELSE r.during END;
        r.term := one_of('nodes', 'nodes', 'nodes', 'cpus', 'cpus', 'gpus', CASE WHEN r.kind IS NULL THEN 'seats' END, NULL);
        r.term := CASE WHEN NOT is_about_length THEN r.term END;
        -- The present moves on, so max_ahead ends well between two steps.
        r.ahead := CASE WHEN r.term IS NULL AND dice(3) = 0 THEN at(5 + dice(6)) + '197 minutes' - _now() END;
        r.longest := CASE WHEN r.term IS NOT NULL OR r.ahead IS NOT NULL THEN NULL
                          WHEN has_begun THEN at(10 + 3 * dice(2)) + '197 minutes' - _now() ELSE '12 hours' END;
        r.period := CASE WHEN NOT has_begun THEN one_of(NULL, NULL, NULL, NULL, 'day', 'day', 'week', 'month', 'ever') END;
        r.most := CASE WHEN r.period IS NULL THEN dice(4) ELSE 5 + dice(50) END * CASE r.term WHEN 'cpus' THEN 2 ELSE 1 END;
        INSERT INTO limits (name, account, scope, match, during, at_once, hours, period, max_duration, max_ahead)
        SELECT name, account, scope, nullif(match, '{}'), r.during, CASE WHEN r.period IS NULL THEN amounts END,
               CASE WHEN r.period IS NOT NULL THEN amounts END, nullif(r.period, 'ever'), r.longest, r.ahead
        FROM (SELECT CASE WHEN r.term IS NOT NULL THEN jsonb_build_object(r.term, r.most) END) a (amounts);
    END IF;
    INSERT INTO rules SELECT r.*;
END
$$;

CREATE PROCEDURE read_bookings() LANGUAGE sql AS $$
    DELETE FROM booked;
    INSERT INTO booked
    SELECT r.id, r.owner, a.during, coalesce(amount(r.pooled, 'seats'), 0), a.node, amount(a.share, 'cpus'), amount(a.share, 'gpus'),
           a.exclusive, a.exclusive_groups IS NOT NULL AND a.exclusive_groups <> '{}'
    FROM allocations a JOIN reservations r ON r.id = a.reservation;
$$;

CREATE TABLE outcomes (what text PRIMARY KEY);
CREATE FUNCTION expect(holds boolean, what text, q jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF holds IS NOT TRUE THEN
        RAISE 'not so: %', what USING DETAIL = format(E'%s\n%s\n%s\n%s', q, (SELECT string_agg(r::text, E'\n') FROM rules r),
            (SELECT string_agg(f::text, E'\n') FROM fleet f), (SELECT string_agg(b::text, E'\n') FROM booked b));
    END IF;
    INSERT INTO outcomes VALUES (expect.what || CASE WHEN EXISTS (SELECT FROM booked WHERE lower(during) < at(0)) THEN ', once begun' ELSE '' END)
    ON CONFLICT DO NOTHING;
END
$$;

CREATE FUNCTION pieces_of(q jsonb, id bigint) RETURNS piece[] LANGUAGE sql RETURN ARRAY(
    SELECT (node, amount(share, 'cpus'), amount(share, 'gpus'), exclusive, holds_rack(q),
            tstzrange(min(lower(during)), max(upper(during)) FILTER (WHERE upper(during) <= _now())))::piece
    FROM allocations WHERE reservation = id GROUP BY node, part, share, exclusive);

CREATE PROCEDURE try_fixed(q jsonb, start timestamptz) LANGUAGE plpgsql AS $$
DECLARE
    id bigint;
BEGIN
    q := q || jsonb_build_object('start', start);
    id := min(reservation) FROM reserve(q);
    PERFORM expect(refusal(q ->> 'owner', pieces_of(q, id), windows(q, start), seats(q)) IS NULL, 'what is booked is allowed', q);
EXCEPTION
    WHEN SQLSTATE 'NG004' THEN
        PERFORM expect(SQLERRM LIKE 'the request is%' AND NOT fits(q, start) AND (fits(q, start, 'limit') OR q ? 'total'),
                    'NG004 fits but for a limit', q);
    WHEN SQLSTATE 'NG001' OR SQLSTATE 'NG002' THEN
        PERFORM expect(SQLERRM NOT LIKE 'the booking is%' AND NOT fits(q, start, 'limit'), 'NG001 and NG002 do not fit', q);
END
$$;

CREATE PROCEDURE try_earliest(q jsonb) LANGUAGE plpgsql AS $$
DECLARE
    id bigint;
    start timestamptz;
BEGIN
    q := q || jsonb_build_object('start', 'earliest', 'not_before', at(0));
    SELECT min(reservation), min(lower(during)) INTO id, start FROM try_reserve(q);
    IF id IS NOT NULL THEN
        PERFORM expect(refusal(q ->> 'owner', pieces_of(q, id), windows(q, start), seats(q)) IS NULL, 'what is booked is allowed', q);
    END IF;
    PERFORM expect(NOT EXISTS (SELECT FROM (SELECT generate_series(at(0), at(16), '6 hours') UNION SELECT start - interval '1 microsecond') s (at)
                            WHERE s.at >= at(0) AND s.at < coalesce(start, 'infinity') AND fits(q, s.at)),
                CASE WHEN id IS NULL THEN 'no start fits' WHEN extract(epoch FROM start) % 21600 = 0 THEN 'no earlier start fits'
                     ELSE 'no start fits before the hours allow' END, q || jsonb_build_object('found', start));
    IF start > at(12) THEN
        PERFORM release(id);
    END IF;
END
$$;

CREATE PROCEDURE try_openings(q jsonb) LANGUAGE plpgsql AS $$
DECLARE
    open tstzmultirange := openings(q, tstzrange(at(0), at(12)));
BEGIN
    PERFORM expect(NOT EXISTS (
        SELECT FROM (SELECT at(dice(12)) + dice(6) * interval '1 hour' FROM generate_series(1, 3)
                     UNION SELECT edge + step FROM unnest(open) r, unnest(ARRAY[lower(r), upper(r)]) edge,
                                                   unnest('{-1 microsecond,0,1 microsecond}'::interval[]) step) s (at)
        WHERE tstzrange(at(0), at(12)) @> s.at AND open @> s.at <> fits(q, s.at)), 'openings are the starts that fit',
        q || jsonb_build_object('found', open));
END
$$;

CREATE PROCEDURE try_plain_sql(q jsonb, start timestamptz) LANGUAGE plpgsql AS $$
DECLARE
    pieces piece[] := (SELECT p FROM placements(q) p ORDER BY random() LIMIT 1);
    refusal text := refusal(q ->> 'owner', pieces, windows(q, start), seats(q));
BEGIN
    IF pieces IS NULL THEN
        RETURN;
    END IF;
    WITH r AS (INSERT INTO reservations (owner, during, pooled) VALUES (q ->> 'owner', 'empty', (q -> 'pooled')::resources) RETURNING id)
    INSERT INTO allocations (reservation, node, share, during, exclusive, exclusive_groups)
    SELECT id, node, jsonb_build_object('cpus', cpus, 'gpus', gpus)::resources, w, alone, CASE WHEN holds_rack THEN '{rack}'::text[] END
    FROM r, unnest(pieces), unnest(windows(q, start)) w;
    PERFORM expect(refusal IS NULL, 'plain SQL passes', q || jsonb_build_object('pieces', pieces, 'start', start));
EXCEPTION WHEN SQLSTATE 'NG002' OR SQLSTATE 'NG004' THEN
    PERFORM expect((SQLSTATE = 'NG004') = (refusal = 'limit'), 'plain SQL is refused', q || jsonb_build_object('pieces', pieces, 'start', start));
END
$$;

CREATE PROCEDURE try_most(q jsonb, start timestamptz) LANGUAGE plpgsql AS $$
BEGIN
    IF NOT q ?| '{tasks,total,parts}' THEN
        PERFORM expect((SELECT count(DISTINCT node) FROM pick(q || jsonb_build_object('start', start, 'nodes', '[1,5]', 'prefer', 'most')))
                       = (SELECT coalesce(max(n), 0) FROM generate_series(1, 5) n WHERE fits(q || jsonb_build_object('nodes', n), start)),
                       'prefer stops at the caps', q || jsonb_build_object('start', start));
    END IF;
END
$$;

-- Takes some reservation out of the model, and returns the request that describes it now.
CREATE FUNCTION lift_one() RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    r reservations := (SELECT r FROM reservations r WHERE request IS NOT NULL AND NOT request ? 'every' AND id IN (SELECT id FROM booked)
                       AND request ?| '{nodes,parts}' AND NOT request ? 'tasks' ORDER BY random() LIMIT 1);
BEGIN
    UPDATE booked SET is_released = true WHERE id = r.id;
    RETURN r.request || jsonb_build_object('id', r.id, 'owner', r.owner, 'start', lower(r.during), 'duration', upper(r.during) - lower(r.during));
END
$$;

-- A change passes if it is within the caps, or leaves no more in use than before.
CREATE PROCEDURE try_amend(q jsonb, patch jsonb) LANGUAGE plpgsql AS $$
DECLARE
    id bigint := q ->> 'id';
    start timestamptz := (q || patch) ->> 'start';
BEGIN
    IF q ? 'parts' THEN
        RETURN;
    END IF;
    q := q || patch;
    PERFORM amend(id, patch);
    PERFORM expect(refusal(q ->> 'owner', pieces_of(q, id), windows(q, start), seats(q)) IS NULL, 'what is amended is allowed', q);
EXCEPTION WHEN SQLSTATE 'NG001' OR SQLSTATE 'NG002' OR SQLSTATE 'NG004' THEN
    PERFORM expect(NOT fits(q, start) AND (SQLSTATE = 'NG004') = fits(q, start, 'limit'), 'an amendment that is refused does not fit', q);
END
$$;

-- Every way to give other nodes to the rows of the lost ones. Each row keeps its time, and its share unless it takes its node whole.
-- What has passed of a lost row stays where it was.
CREATE FUNCTION repairs(q jsonb, lost text[]) RETURNS SETOF piece[] LANGUAGE sql AS $$
    WITH RECURSIVE held AS (
        SELECT row_number() OVER (ORDER BY part, node) AS n, *, exclusive AND NOT q ? 'per_node' AS whole
        FROM allocations WHERE reservation = (q ->> 'id')::bigint
    ), choice (n, pieces, taken, rack) AS (
        SELECT 0::bigint, '{}'::piece[], '{}'::text[], NULL::text
        UNION ALL
        SELECT h.n, pieces || (f.node, CASE WHEN whole THEN f.cpus ELSE amount(share, 'cpus') END,
                               CASE WHEN whole THEN f.gpus ELSE amount(share, 'gpus') END, exclusive, holds_rack(q),
                               CASE WHEN f.node = h.node THEN during ELSE during * tstzrange(_now(), NULL) END)::piece
                           || ARRAY(SELECT (h.node, amount(share, 'cpus'), amount(share, 'gpus'), exclusive, holds_rack(q),
                                            tstzrange(lower(during), _now()))::piece WHERE f.node <> h.node AND lower(during) < _now()),
               taken || place, f.rack
        FROM choice c JOIN held h ON h.n = c.n + 1 JOIN fleet f ON f.node <> ALL (lost) AND (f.node = h.node OR h.node = ANY (lost)),
             LATERAL (SELECT CASE WHEN q ? 'share_nodes' THEN f.node || ' ' || part ELSE f.node END) p (place)
        WHERE place <> ALL (taken) AND (NOT q ? 'same' OR coalesce(c.rack, f.rack) = f.rack) AND coalesce(q #>> '{match,kind}', f.kind) = f.kind
    )
    SELECT pieces FROM choice WHERE n = (SELECT count(*) FROM held)
$$;

CREATE PROCEDURE try_replace(q jsonb) LANGUAGE plpgsql AS $$
DECLARE
    id bigint := q ->> 'id';
    windows tstzrange[] := windows(q, (q ->> 'start')::timestamptz);
    lost text[] := ARRAY(SELECT node FROM booked WHERE is_released GROUP BY node ORDER BY random() LIMIT 1 + dice(2));
    refusals text[] := ARRAY(SELECT coalesce(refusal(q ->> 'owner', p, windows, seats(q)), 'none') FROM repairs(q, lost) p);
BEGIN
    q := q || jsonb_build_object('lost', lost);
    PERFORM replace_nodes(id, array_to_string(lost, ','));
    PERFORM expect(refusal(q ->> 'owner', pieces_of(q, id), windows, seats(q)) IS NULL, 'what is repaired is allowed', q);
EXCEPTION WHEN SQLSTATE 'NG001' OR SQLSTATE 'NG002' OR SQLSTATE 'NG004' THEN
    PERFORM expect('none' <> ALL (refusals) AND (SQLSTATE = 'NG004') = ('limit' = ANY (refusals)), 'a repair that is refused does not fit', q);
END
$$;

-- These two keep the nodes, so there is only one placement to judge.
CREATE PROCEDURE try_in_place(q jsonb, what text) LANGUAGE plpgsql AS $$
DECLARE
    id bigint := q ->> 'id';
    wanted jsonb := q || CASE what WHEN 'transfer' THEN jsonb_build_object('owner', one_of('ada', 'bob', 'cy'))
                                   ELSE jsonb_build_object('duration', (q ->> 'duration')::interval + '6 hours') END;
    windows tstzrange[] := windows(wanted, (q ->> 'start')::timestamptz);
    refusal text := refusal(wanted ->> 'owner', pieces_of(q, id), windows, seats(q));
BEGIN
    PERFORM CASE what WHEN 'transfer' THEN transfer(id, wanted ->> 'owner')::text ELSE extend(id, upper(windows[1]))::text END;
    PERFORM expect(refusal IS NULL, what || ' passes', wanted);
EXCEPTION WHEN SQLSTATE 'NG002' OR SQLSTATE 'NG004' THEN
    PERFORM expect((SQLSTATE = 'NG004') = (refusal = 'limit'), what || ' is refused', wanted);
END
$$;

-- Each plan of a cycle is allowed beside all the others.
CREATE PROCEDURE try_cycle() LANGUAGE plpgsql AS $$
DECLARE
    q jsonb;
    plan reservations;
BEGIN
    FOR i IN 1 .. 3 LOOP
        q := random_request() - '{every,until}'::text[];
        PERFORM add_dag('d' || i, owner => q ->> 'owner'), add_job('d' || i, 'j', 0, q - 'owner' || jsonb_build_object('not_before', at(0)));
    END LOOP;
    PERFORM schedule();
    FOR plan IN SELECT r.* FROM reservations r JOIN jobs ON reservation = r.id LOOP
        CALL read_bookings();
        DELETE FROM booked WHERE id = plan.id;
        PERFORM expect(refusal(plan.owner, pieces_of(plan.request, plan.id), ARRAY[plan.during], seats(plan.request)) IS NULL,
                       'what is planned is allowed', to_jsonb(plan));
    END LOOP;
    DELETE FROM dags;
END
$$;

CREATE PROCEDURE create_world(seed int) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setseed(seed / 1e6);
    DELETE FROM reservations;
    DELETE FROM limits;
    DELETE FROM pools;
    DELETE FROM nodes;
    TRUNCATE rules, fleet, booked;
    INSERT INTO fleet SELECT 'n' || i, one_of('r1', 'r1', 'r2', 'r3'), one_of('a', 'a', 'b'), 1 + dice(3), dice(3) FROM generate_series(1, 5) i;
    PERFORM register_node(node, jsonb_build_object('rack', rack, 'kind', kind), jsonb_build_object('cpus', cpus, 'gpus', gpus)::resources) FROM fleet;
    INSERT INTO pools VALUES ('seats', 'seats=3');
    INSERT INTO rules VALUES ('seats', true, '{ada,bob,cy}', false, NULL, false, '(,)', 'seats', 3);
END
$$;

-- The limits come after the booking, which is then changed in several ways. Each change is undone.
CREATE PROCEDURE play_changes(seed int) LANGUAGE plpgsql AS $$
DECLARE
    q jsonb;
    has_begun boolean;
    seen text[];
BEGIN
    CALL create_world(seed);
    PERFORM try_reserve(jsonb_build_object('owner', 'ada', 'start', at(6), 'duration', '18 hours') || one_of(
        '{"nodes": 2}', '{"nodes": 3, "per_node": {"cpus": 1}}', '{"nodes": 2, "exclusive": ["rack"]}',
        '{"nodes": 2, "per_node": {"cpus": 1}, "exclusive": ["rack"]}',
        '{"share_nodes": true, "parts": [{"per_node": {"cpus": 1}}, {"nodes": 2, "per_node": {"cpus": 1}}]}')::jsonb);
    FOR step IN 1 .. 18 LOOP
        has_begun := step > 12;
        BEGIN
            UPDATE allocations SET during = tstzrange(_now() - interval '1 day', upper(during)) WHERE has_begun;
            UPDATE reservations SET during = tstzrange(_now() - interval '1 day', upper(during)) WHERE has_begun;
            CALL add_rule('first', dice(3) = 0 OR step > 15, has_begun);
            IF step % 3 = 1 OR step % 3 = 2 AND NOT has_begun THEN
                UPDATE allocations SET during = tstzrange(at(6 + dice(3)), upper(during))
                WHERE (part, node) <> (SELECT part, node FROM allocations ORDER BY 1, 2 LIMIT 1);
            END IF;
            CALL read_bookings();
            q := lift_one();
            IF step % 3 > 0 THEN
                CALL try_replace(q);
            ELSIF has_begun THEN
                CALL try_in_place(q, 'extend');
            ELSE
                CALL try_amend(q, jsonb_build_object('nodes', q -> 'nodes', 'hosts', one_of('n2,n3,n4,n5', 'n1,n3,n4,n5', 'n1,n4,n5', 'n3,n4,n5')));
            END IF;
            seen := ARRAY(SELECT what FROM outcomes);
            RAISE SQLSTATE 'UNDO0';
        EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
            INSERT INTO outcomes SELECT unnest(seen) ON CONFLICT DO NOTHING;
        END;
    END LOOP;
END
$$;

CREATE PROCEDURE play(seed int) LANGUAGE plpgsql AS $$
DECLARE
    q jsonb;
    action int;
BEGIN
    CALL create_world(seed);
    CALL add_rule('first');
    FOR step IN 1 .. 18 LOOP
        IF step IN (2, 8) THEN
            CALL add_rule('rule ' || step);
        END IF;
        q := random_request();
        action := dice(18);
        q := CASE WHEN action > 11 THEN lift_one() ELSE q END;
        CONTINUE WHEN q IS NULL;
        CASE action
            WHEN 12, 13 THEN CALL try_amend(q, jsonb_build_object('start', at(dice(9)), 'nodes', 1 + dice(3)));
            WHEN 14, 15 THEN CALL try_replace(q);
            WHEN 16 THEN CALL try_in_place(q, 'transfer');
            WHEN 17 THEN CALL try_in_place(q, 'extend');
            WHEN 10 THEN CALL try_most(q, at(dice(9)));
            WHEN 11 THEN CALL try_cycle();
            WHEN 0, 1 THEN CALL try_earliest(q);
            WHEN 2 THEN CALL try_openings(q - '{every,until}'::text[] - 'total' || CASE WHEN q ? 'total' THEN '{"nodes": 1}'::jsonb ELSE '{}' END);
            WHEN 3, 4 THEN CALL try_plain_sql(q, at(dice(9)));
            WHEN 5 THEN DELETE FROM allocations WHERE ctid = (SELECT a.ctid FROM allocations a JOIN reservations r ON r.id = reservation
                                                              WHERE r.request IS NULL ORDER BY random() LIMIT 1);
            ELSE CALL try_fixed(q, at(dice(9)));
        END CASE;
        CALL read_bookings();
        IF dice(2) = 0 THEN
            COMMIT;
        END IF;
    END LOOP;
END
$$;

INSERT INTO terms (name, kind) VALUES ('rack', 'property'), ('kind', 'property'), ('gpus', 'resource') ON CONFLICT DO NOTHING;
INSERT INTO accounts VALUES ('ada', 'team'), ('bob', 'team');
\getenv rounds CAPS_ROUNDS
\if :{?rounds} \else \set rounds 30 \endif
\set ECHO errors
SELECT format('CALL play(%s)', seed), format('CALL play_changes(%s)', seed) FROM generate_series(1, :rounds) seed \gexec
\set ECHO all
SELECT what FROM outcomes ORDER BY what COLLATE "C";

SET client_min_messages = warning;
DROP SCHEMA model CASCADE;
DROP EXTENSION nodegroup;
DROP SCHEMA nodegroup;
