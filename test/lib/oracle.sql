-- What pick, groups and capacity must return, worked out from the tables in plain SQL.
--
--   SELECT oracle.mismatch('{"nodes": 2, "same": ["rack"]}');   -- NULL when all is well
--
-- It calls nothing of nodegroup's but the casts between resources and jsonb, and it reads the
-- caller's snapshot. It knows the keys of requests without shapes, in their plainest spelling:
-- arrays for lists, an object for per_node, lower-case names, and the formulas of oracle.evaluate.
-- An earliest start is sought hour by hour from not_before, so bookings must keep to that grid.
CREATE SCHEMA oracle;

CREATE FUNCTION oracle.listed(value jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN CASE WHEN value IS NULL OR value IN ('null', '""') THEN '[]'
            WHEN jsonb_typeof(value) = 'array' THEN value
            ELSE '[]'::jsonb || value END;

CREATE FUNCTION oracle.as_text(value jsonb) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE jsonb_typeof(value) WHEN 'number' THEN trim_scale(value::numeric)::text
            ELSE value #>> '{}' END;

CREATE FUNCTION oracle.amount(amounts jsonb, term text) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN coalesce((amounts -> term)::numeric, 0);

CREATE FUNCTION oracle.number(value jsonb) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN CASE jsonb_typeof(value) WHEN 'boolean' THEN value::boolean::int ELSE value::float8 END;

CREATE FUNCTION oracle.has(value jsonb, wanted jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN nullif(oracle.listed(value), '[]') @> wanted;

CREATE FUNCTION oracle.unknown(formula text) RETURNS float8 LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE 'the oracle does not know the formula "%"', formula;
END $$;

-- Each formula beside its meaning in SQL.
CREATE FUNCTION oracle.evaluate(formula text, node nodegroup.nodes, metrics jsonb, free jsonb)
RETURNS float8 LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    p jsonb := node.properties;
    cpus float8 := oracle.amount(free, 'cpus');
    total_cpus float8 := oracle.amount(node.capacity::jsonb, 'cpus');
    slots float8 := CASE WHEN node.capacity::jsonb ? 'slots' THEN oracle.amount(free, 'slots')
                         ELSE cpus END;
    load_avg float8 := oracle.number(metrics -> 'load_avg')
                       * coalesce(oracle.number(node.load_scaling -> 'load_avg'), 1);
    best_fit float8 := oracle.number(metrics -> 'best_fit');
BEGIN
    RETURN CASE formula
        WHEN 'cpus >= 4' THEN (cpus >= 4)::int
        WHEN 'cpus < 4' THEN (cpus < 4)::int
        WHEN 'used(cpus) = 0' THEN (cpus = total_cpus)::int
        WHEN 'used(cpus) > 0' THEN (cpus < total_cpus)::int
        WHEN 'total(cpus) = 8' THEN (total_cpus = 8)::int
        WHEN 'memory > 2GiB or ssd' THEN
            (oracle.amount(free, 'memory') > 2147483648 OR (p -> 'ssd')::boolean)::int
        WHEN 'load_avg < 2' THEN (load_avg < 2)::int
        WHEN 'not load_avg < 2' THEN (NOT load_avg < 2)::int
        WHEN 'load_avg is null' THEN (load_avg IS NULL)::int
        WHEN 'rack <> ''r1''' THEN (p ->> 'rack' <> 'r1')::int
        WHEN 'rack in (''r0'', ''r10'')' THEN (p ->> 'rack' IN ('r0', 'r10'))::int
        WHEN 'tags = ''a''' THEN oracle.has(p -> 'tags', '"a"')::int
        WHEN 'tags <> ''a''' THEN (NOT oracle.has(p -> 'tags', '"a"'))::int
        WHEN 'shelf > 1' THEN (oracle.number(p -> 'shelf') > 1)::int
        WHEN 'name like ''n%1''' THEN (node.name LIKE 'n%1')::int
        WHEN 'ssd' THEN oracle.number(p -> 'ssd')
        WHEN 'load_avg' THEN load_avg
        WHEN '-load_avg' THEN -load_avg
        WHEN 'np_load_avg' THEN
            coalesce(oracle.number(metrics -> 'np_load_avg'), load_avg / nullif(total_cpus, 0))
        WHEN 'slots' THEN slots
        WHEN 'gpus' THEN oracle.amount(free, 'gpus')
        WHEN '-memory' THEN -oracle.amount(free, 'memory')
        WHEN 'used(cpus)' THEN total_cpus - cpus
        WHEN 'load_avg - cpus' THEN load_avg - cpus
        WHEN 'shelf * num_proc' THEN oracle.number(p -> 'shelf') * total_cpus
        WHEN 'coalesce(load_avg, 1.5)' THEN coalesce(load_avg, 1.5)
        WHEN 'slots*best_fit+slots*(best_fit-1)' THEN slots * best_fit + slots * (best_fit - 1)
        WHEN '1' THEN 1
        ELSE oracle.unknown(formula)
    END + 0;
END $$;

-- Names and n[1-9], with commas between them.
CREATE FUNCTION oracle.hosts(list text) RETURNS text[] LANGUAGE sql IMMUTABLE STRICT
RETURN ARRAY(
    SELECT coalesce(m[1] || i, item)
    FROM string_to_table(list, ',') AS item
    CROSS JOIN regexp_match(item, '^(.*)\[(\d+)-(\d+)\]$') AS m
    LEFT JOIN generate_series(m[2]::int, m[3]::int) AS i ON true);

CREATE FUNCTION oracle.instant(request jsonb, key text) RETURNS timestamptz LANGUAGE sql STABLE
RETURN CASE WHEN request ->> key ~ ':\d\d(\.\d+)?[+-]\d\d(:\d\d)?$' THEN (request ->> key)::timestamptz
            ELSE (request ->> key)::timestamp
                 AT TIME ZONE coalesce(request ->> 'time_zone', current_setting('TimeZone')) END;

CREATE FUNCTION oracle.windows(request jsonb, start timestamptz) RETURNS tstzrange[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    zone text := coalesce(request ->> 'time_zone', current_setting('TimeZone'));
    every interval := request ->> 'every';
    until timestamptz := oracle.instant(request, 'until');
    length interval := make_interval(secs => extract(epoch FROM
        nullif(coalesce(request ->> 'duration', '1 microsecond'), 'infinity')::interval));
    starts timestamptz[] := ARRAY[start];
BEGIN
    IF every IS NOT NULL THEN
        starts := ARRAY(
            SELECT at
            FROM generate_series(0, (extract(epoch FROM until - start + '2 hours')
                                     / extract(epoch FROM every) * 1.1)::int) AS k,
                 coalesce(CASE k WHEN 0 THEN start END,
                          (start AT TIME ZONE zone + k * every) AT TIME ZONE zone) AS at
            WHERE at < until);
    END IF;
    RETURN ARRAY(
        SELECT during
        FROM (SELECT tstzrange(at, least(at + length, lead(at) OVER (ORDER BY at)))
                     * tstzrange(statement_timestamp(), NULL)
              FROM unnest(starts) AS at) AS occurrence (during)
        WHERE NOT isempty(during) ORDER BY during);
END $$;

-- The allocations, each lasting to the end of its turnaround.
CREATE VIEW oracle.holds AS
SELECT reservation, node, share, exclusive, tstzrange(lower(during), upper(during) + coalesce(turnaround, '0')) AS during
FROM nodegroup.allocations;

CREATE FUNCTION oracle.turnaround(node nodegroup.nodes, request jsonb) RETURNS interval LANGUAGE sql STABLE
RETURN CASE WHEN request ?| '{duration,end}'
            THEN coalesce(node.turnaround, current_setting('nodegroup.turnaround')::interval) ELSE '0' END;

CREATE FUNCTION oracle.prolonged(windows tstzrange[], turnaround interval) RETURNS tstzrange[] LANGUAGE sql STABLE
RETURN ARRAY(SELECT tstzrange(lower(w), upper(w) + turnaround) FROM unnest(windows) AS w);

-- The capacity less the peak of what is booked. Use rises only where a window or a booking starts.
CREATE FUNCTION oracle.free(node nodegroup.nodes, windows tstzrange[]) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH booked AS (
            SELECT a.reservation, a.share::jsonb AS share, a.during * w AS during
            FROM oracle.holds a JOIN unnest(windows) AS w ON a.during && w
            WHERE a.node = free.node.name)
        SELECT coalesce(jsonb_object_agg(term, greatest(total::numeric - coalesce(peak, 0), 0)), '{}')
        FROM jsonb_each(node.capacity::jsonb) AS capacity (term, total),
             LATERAL (SELECT max((SELECT sum(oracle.amount(b.share, term))
                                  FROM (SELECT DISTINCT reservation, share FROM booked
                                        WHERE during @> lower(starting.during)) AS b))
                      FROM booked starting) AS used (peak));
END $$;

CREATE FUNCTION oracle.neighbours(a jsonb, b jsonb, properties jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN jsonb_typeof(properties) IS NOT DISTINCT FROM 'array' AND EXISTS (
    SELECT FROM jsonb_array_elements_text(properties) AS property,
                jsonb_array_elements(oracle.listed(a -> property)) AS held
    WHERE oracle.listed(b -> property) @> held);

-- The nodes on which the request could not be booked because of others, and those that others use.
CREATE FUNCTION oracle.taken(request jsonb, windows tstzrange[], OUT closed text[], OUT shared text[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    alone boolean := NOT request ? 'per_node'
                     OR coalesce(request -> 'exclusive', 'false') NOT IN ('false', '[]');
    held record;
BEGIN
    closed := '{}';
    shared := '{}';
    FOR held IN
        SELECT DISTINCT a.node, a.exclusive, r.kind, r.request -> 'exclusive' AS fences
        FROM oracle.holds a JOIN nodegroup.reservations r ON r.id = a.reservation
        WHERE a.during && ANY (windows)
    LOOP
        IF alone OR held.exclusive OR held.kind = 'maintenance' THEN
            closed := closed || held.node;
        ELSE
            shared := shared || held.node;
        END IF;
        IF held.kind <> 'maintenance'
           AND 'array' IN (jsonb_typeof(held.fences), jsonb_typeof(request -> 'exclusive')) THEN
            closed := closed || ARRAY(
                SELECT n.name FROM nodegroup.nodes n, nodegroup.nodes holder
                WHERE holder.name = held.node
                  AND (oracle.neighbours(holder.properties, n.properties, held.fences) OR
                       oracle.neighbours(holder.properties, n.properties, request -> 'exclusive')));
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION oracle.eligible(request jsonb, windows tstzrange[])
RETURNS TABLE (id bigint, name text, properties jsonb, score float8) LANGUAGE plpgsql STABLE AS $$
DECLARE
    rank text := coalesce(request ->> 'rank',
                          nullif(current_setting('nodegroup.default_rank', true), ''));
    hosts text[] := oracle.hosts(request ->> 'hosts');
    need jsonb := (request -> 'per_node')::nodegroup.resources::jsonb;
    closed text[] := '{}';
    shared text[] := '{}';
    alike record;
BEGIN
    FOR alike IN SELECT t.*, names
                 FROM (SELECT oracle.turnaround(n, request), array_agg(n.name) FROM nodegroup.nodes n GROUP BY 1) AS g (wipe, names),
                      oracle.taken(request, oracle.prolonged(windows, wipe)) AS t
    LOOP
        closed := closed || ARRAY(SELECT unnest(alike.closed) INTERSECT SELECT unnest(alike.names));
        shared := shared || ARRAY(SELECT unnest(alike.shared) INTERSECT SELECT unnest(alike.names));
    END LOOP;
    RETURN QUERY
    SELECT n.id, n.name, n.properties, oracle.evaluate(rank, n, coalesce(m.metrics, '{}'), free)
    FROM nodegroup.nodes n LEFT JOIN nodegroup.metrics m ON m.node_id = n.id,
         LATERAL (SELECT CASE WHEN n.name = ANY (shared) THEN oracle.free(n, oracle.prolonged(windows, oracle.turnaround(n, request)))
                              ELSE n.capacity::jsonb END OFFSET 0) AS room (free)
    WHERE n.available AND n.name <> ALL (closed) AND (hosts IS NULL OR n.name = ANY (hosts))
      AND (need IS NULL OR NOT EXISTS (
          SELECT FROM jsonb_each(need) AS d WHERE d.value::numeric > oracle.amount(free, d.key)))
      AND (NOT request ? 'match' OR NOT EXISTS (
          SELECT FROM jsonb_each(request -> 'match') AS rule
          WHERE NOT EXISTS (SELECT FROM jsonb_array_elements(oracle.listed(rule.value)) AS allowed
                            WHERE oracle.listed(n.properties -> rule.key) @> allowed)))
      AND (jsonb_typeof(request -> 'exclusive') IS DISTINCT FROM 'array' OR NOT EXISTS (
          SELECT FROM jsonb_array_elements_text(request -> 'exclusive') AS property
          WHERE oracle.listed(n.properties -> property) = '[]'))
      AND (hosts IS NOT NULL OR NOT EXISTS (
          SELECT FROM nodegroup.forced_terms f
          WHERE (oracle.listed(n.properties -> f.name) <> '[]' OR n.capacity::jsonb ? f.name)
            AND NOT (coalesce(request -> 'match', '{}') || coalesce(need, '{}')) ? f.name))
      AND (NOT request ? 'filter' OR NOT EXISTS (
          SELECT FROM jsonb_array_elements_text(oracle.listed(request -> 'filter')) AS filter
          WHERE coalesce(oracle.evaluate(filter, n, coalesce(m.metrics, '{}'), free), 0) = 0));
END $$;

CREATE TYPE oracle.candidate AS (
    place bigint, group_key jsonb, eligible int, score float8, nodes text[], scores float8[]);

-- For a range of node counts, the groups that serve the count that `prefer` settles on.
CREATE FUNCTION oracle.groups_during(request jsonb, windows tstzrange[])
RETURNS SETOF oracle.candidate LANGUAGE plpgsql STABLE AS $$
DECLARE
    same text[] := ARRAY(SELECT DISTINCT p COLLATE "C"
                         FROM jsonb_array_elements_text(request -> 'same') AS p ORDER BY 1);
    fit text := coalesce(request ->> 'fit', CASE WHEN request ? 'rank' THEN 'rank' END, 'tightest');
    written text := coalesce(request ->> 'nodes', '1');
    counts int4range := CASE WHEN written = 'all' THEN '[1,)'
                             WHEN written ~ '^\d+$' THEN format('[%s,%1$s]', written)
                             ELSE written END;
BEGIN
    RETURN QUERY
    WITH RECURSIVE member (depth, id, name, properties, score, group_key, texts, kinds) AS (
        SELECT 0, e.*, '{}'::jsonb, '{}'::text[], '{}'::boolean[]
        FROM oracle.eligible(request, windows) AS e
        UNION ALL
        SELECT depth + 1, id, name, properties, score,
               group_key || jsonb_build_object(same[depth + 1], value),
               texts || oracle.as_text(value), kinds || (jsonb_typeof(value) <> 'string')
        FROM member, LATERAL (SELECT DISTINCT jsonb_array_elements(
                                  oracle.listed(properties -> same[depth + 1]))) AS held (value)
    ), grouped AS (
        SELECT group_key, texts, kinds, count(*)::int AS eligible,
               array_agg(name ORDER BY score, id) AS nodes,
               array_agg(score ORDER BY score, id) AS scores
        FROM member WHERE depth = cardinality(same)
        GROUP BY group_key, texts, kinds HAVING count(*) >= lower(counts)
    ), sized AS (
        SELECT *, CASE WHEN written = 'all' THEN eligible
                       WHEN request ->> 'prefer' = 'most'
                       THEN least(max(eligible) OVER (), upper(counts) - 1)
                       ELSE lower(counts) END AS wanted
        FROM grouped
    )
    SELECT row_number() OVER (
               ORDER BY CASE fit WHEN 'tightest' THEN eligible WHEN 'largest' THEN -eligible
                                 ELSE nulls END,
                        CASE fit WHEN 'rank' THEN coalesce(total, 0) END, texts COLLATE "C", kinds),
           group_key, eligible, total, nodes[:wanted], scores[:wanted]
    FROM sized, LATERAL (SELECT count(*) - count(s), sum(s)
                         FROM unnest(scores[:wanted]) AS s) AS chosen (nulls, total)
    WHERE eligible >= wanted;
END $$;

-- The instant after each hour counts too: a window that starts then touches one more booking,
-- which is what a filter such as used(cpus) > 0 waits for.
CREATE FUNCTION oracle.starts(request jsonb) RETURNS SETOF timestamptz LANGUAGE plpgsql STABLE AS $$
DECLARE
    first timestamptz := statement_timestamp();
BEGIN
    IF request ->> 'start' IS DISTINCT FROM 'earliest' THEN
        RETURN NEXT CASE WHEN request ? 'duration' THEN coalesce(oracle.instant(request, 'start'), first)
                         ELSE greatest(oracle.instant(request, 'start'), first) END;
        RETURN;
    END IF;
    first := greatest(first, oracle.instant(request, 'not_before'));
    RETURN QUERY
    SELECT hour + slip
    FROM (SELECT greatest(first, max(coalesce(upper(during), lower(during))),
                          oracle.instant(request, 'until'))
          FROM oracle.holds) AS horizon (last),
         generate_series(first, last, '1 hour') AS hour,
         unnest('{0, 1 microsecond}'::interval[]) AS slip
    WHERE slip = '0' OR request ->> 'filter' ~ 'cpus < |used\(cpus\) >'
    ORDER BY 1;
END $$;

-- The first choice and start at which any group serves, with those groups.
CREATE FUNCTION oracle.solve(original jsonb, OUT choice int, OUT request jsonb,
                             OUT windows tstzrange[], OUT groups oracle.candidate[])
LANGUAGE plpgsql STABLE
SET jit = off SET plan_cache_mode = force_generic_plan SET enable_hashagg = off AS $$
DECLARE
    start timestamptz;
BEGIN
    FOR step IN 0 .. coalesce(jsonb_array_length(original -> 'otherwise'), 0) LOOP
        choice := step;
        request := jsonb_strip_nulls(
            original || CASE step WHEN 0 THEN '{}' ELSE original -> 'otherwise' -> (step - 1) END);
        FOR start IN SELECT oracle.starts(request) LOOP
            windows := oracle.windows(request, start);
            EXIT WHEN windows = '{}';
            EXIT WHEN request ->> 'start' = 'earliest' AND start > statement_timestamp() + (request ->> 'max_wait')::interval;
            -- A series that starts later may have lost its last occurrence, and so end sooner.
            CONTINUE WHEN oracle.instant(request, 'deadline')
                          < coalesce(upper(windows[cardinality(windows)]), 'infinity');
            groups := ARRAY(SELECT g FROM oracle.groups_during(request, windows) g ORDER BY place);
            IF groups <> '{}' THEN
                RETURN;
            END IF;
        END LOOP;
    END LOOP;
    choice := NULL;
    groups := '{}';
END $$;

-- The rows of pick and of groups, as JSON arrays.
CREATE FUNCTION oracle.expected(original jsonb, OUT pick jsonb, OUT groups jsonb)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    solved record := oracle.solve(original);
    best oracle.candidate := solved.groups[1];
BEGIN
    SELECT coalesce(jsonb_agg(jsonb_build_array(
               c.node, best.group_key,
               coalesce((solved.request -> 'per_node')::nodegroup.resources, n.capacity)::jsonb,
               c.score, CASE WHEN solved.request ? 'duration' THEN during END, solved.choice)
               ORDER BY during, c.place), '[]')
    INTO pick
    FROM unnest(best.nodes, best.scores) WITH ORDINALITY AS c (node, score, place)
    JOIN nodegroup.nodes n ON n.name = c.node CROSS JOIN unnest(solved.windows) AS during;

    SELECT coalesce(jsonb_agg(jsonb_build_array(g.group_key, g.eligible, g.score, g.nodes)
                              ORDER BY g.place), '[]')
    INTO groups FROM unnest(solved.groups) AS g;
END $$;

CREATE FUNCTION oracle.actual_pick(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_agg(jsonb_build_array(
                node, group_key, share::jsonb, score,
                CASE WHEN request ? 'duration' THEN during END, choice) ORDER BY ordinality), '[]')
            FROM nodegroup.pick(request) WITH ORDINALITY);
END $$;

CREATE FUNCTION oracle.actual_groups(request jsonb) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_agg(jsonb_build_array(group_key, eligible, score, nodes)
                                      ORDER BY ordinality), '[]')
            FROM nodegroup.groups(request) WITH ORDINALITY);
END $$;

CREATE FUNCTION oracle.difference(what text, request jsonb, actual jsonb, expected jsonb)
RETURNS text LANGUAGE sql STABLE
RETURN CASE WHEN actual IS DISTINCT FROM expected THEN
    format(E'%s(%L)\n  returned %s\n  expected %s', what, request, actual, expected) END;

-- `expected` is the oracle's placement, for callers that count what fitted.
CREATE FUNCTION oracle.compare(request jsonb, OUT mismatch text, OUT expected jsonb)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    answer record := oracle.expected(request);
BEGIN
    expected := answer.pick;
    mismatch := oracle.difference('pick', request, oracle.actual_pick(request), answer.pick);
    IF mismatch IS NULL AND request ->> 'prefer' IS DISTINCT FROM 'most' THEN
        mismatch := oracle.difference('groups', request, oracle.actual_groups(request), answer.groups);
    END IF;
END $$;

CREATE FUNCTION oracle.mismatch(request jsonb) RETURNS text LANGUAGE sql STABLE
RETURN (oracle.compare(request)).mismatch;

-- The value of capacity(filter, measure => measure) at one instant. A node that is closed to
-- others counts as wholly used, and among `nodes` so does one with any booking.
CREATE FUNCTION oracle.capacity_at(filter text, measure text, at timestamptz) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    closed text[] := (oracle.taken('{"per_node": {}}', ARRAY[tstzrange(at, at + '1 microsecond')])).closed;
BEGIN
    RETURN (
        WITH counted AS (
            SELECT n.name, n.capacity::jsonb || '{"nodes": 1}' AS total, shares
            FROM nodegroup.nodes n LEFT JOIN nodegroup.metrics m ON m.node_id = n.id,
                 LATERAL (SELECT array_agg(share) FROM (SELECT DISTINCT reservation, share::jsonb FROM oracle.holds a
                                                       WHERE a.node = n.name AND a.during @> at) AS each) AS booked (shares)
            WHERE n.available AND (filter IS NULL OR
                  oracle.evaluate(filter, n, coalesce(m.metrics, '{}'), n.capacity::jsonb) <> 0)
        ), terms AS (
            SELECT term, amount::numeric AS total,
                   CASE WHEN name = ANY (closed) OR (term = 'nodes' AND shares IS NOT NULL)
                        THEN amount::numeric
                        ELSE (SELECT least(coalesce(sum(oracle.amount(s, term)), 0), amount::numeric)
                              FROM unnest(shares) AS s) END AS used
            FROM counted, jsonb_each(total) AS t (term, amount)
        )
        SELECT coalesce(jsonb_object_agg(term, amount), '{}')
        FROM (SELECT term, sum(CASE measure WHEN 'total' THEN total WHEN 'used' THEN used
                                            ELSE total - used END)
              FROM terms GROUP BY term) AS summed (term, amount)
        WHERE amount <> 0);
END $$;
