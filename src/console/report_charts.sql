CREATE FUNCTION nodegroup._report_percent(instant timestamptz, shown tstzrange) RETURNS numeric
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN trim_scale(round(100 * extract(epoch FROM instant - lower(shown))
                        / extract(epoch FROM upper(shown) - lower(shown)), 2));
COMMENT ON FUNCTION nodegroup._report_percent(timestamptz, tstzrange) IS 'internal: how far along the report''s time axis an instant lies';

CREATE FUNCTION nodegroup._report_axis(shown tstzrange) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('<div class="row axis"><span></span><p><span style="left:0">now</span>%s</p></div>',
                  string_agg(format('<span style="left:%s%%">%s</span>', percent,
                                    to_char(tick, CASE WHEN tick::time = '00:00' THEN 'Dy FMDD Mon' ELSE 'HH24:MI' END)),
                             '' ORDER BY tick))
    FROM (SELECT min(step) FROM unnest('{1 hour,2 hours,3 hours,6 hours,12 hours,1 day,2 days,4 days}'::interval[]) AS step
          WHERE step * 9 >= upper(shown) - lower(shown)) AS spacing (step),
         generate_series(date_trunc('day', lower(shown))::timestamp, upper(shown)::timestamp, step) AS tick,
         nodegroup._report_percent(tick::timestamptz, shown) AS percent
    WHERE percent BETWEEN 5 AND 93
$$;
COMMENT ON FUNCTION nodegroup._report_axis(tstzrange) IS 'internal: the report''s time axis';

CREATE FUNCTION nodegroup._report_reservations(shown tstzrange) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH shown_allocations AS NOT MATERIALIZED (
        SELECT a.reservation, a.node_id, a.exclusive, a.during
        FROM nodegroup.allocations a JOIN nodegroup.nodes n ON n.id = a.node_id
        WHERE coalesce(upper(a.during), 'infinity') > lower(shown) AND a.during && shown
    ), visible AS (
        SELECT reservation, sum(least(upper(during), upper(shown)) - greatest(lower(during), lower(shown))) AS node_time
        FROM shown_allocations GROUP BY reservation
    ), largest AS (
        SELECT reservation, count(DISTINCT node_id) AS nodes, bool_or(exclusive) AS exclusive, range_agg(during * shown) AS times
        FROM shown_allocations
        WHERE reservation = ANY (ARRAY(SELECT reservation FROM visible ORDER BY node_time DESC, reservation LIMIT 24))
        GROUP BY reservation
    )
    SELECT coalesce(string_agg(format(
               '<div class="row"><span title="%1$s, %2$s%5$s"><b>%1$s</b> %2$s</span><p>%3$s</p><small>%4$s</small></div>',
               nodegroup._report_label(r.id, coalesce(r.name, r.reason), nodegroup._labels(r.request, r.choice), causes IS NOT NULL),
               nodegroup._html(r.owner), bars, nodes || CASE nodes WHEN 1 THEN ' node' ELSE ' nodes' END,
               ', conflicts: ' || nodegroup._html(causes)), E'\n' ORDER BY lower(times), r.id)
           || nodegroup._report_axis(shown), '<p class="note">Nothing is reserved in this time.</p>')
           || coalesce((SELECT format('<p class="note">The 24 largest of %s, by node-hours.</p>', count(*))
                        FROM visible HAVING count(*) > 24), '')
    FROM largest JOIN nodegroup.reservations r ON r.id = reservation, LATERAL (
        SELECT string_agg(DISTINCT cause, ', ' ORDER BY cause) FROM nodegroup.conflicts c WHERE c.reservation = r.id
    ) AS conflicting (causes), LATERAL (
        -- Occurrences too close to tell apart are drawn as one.
        SELECT string_agg(format('<i class="%s" style="left:%s%%;width:%s%%"></i>',
                                 CASE WHEN r.kind = 'maintenance' THEN r.kind
                                      WHEN exclusive THEN 'exclusive' ELSE 'shared' END,
                                 lower(bar) / 4::float8, (upper(bar) - lower(bar)) / 4::float8), '')
        FROM unnest((SELECT range_agg(int4range(floor(4 * nodegroup._report_percent(lower(t), shown))::integer,
                                                ceil(4 * nodegroup._report_percent(upper(t), shown))::integer))
                     FROM unnest(times) AS t)) AS bar) AS drawn (bars)
$$;
COMMENT ON FUNCTION nodegroup._report_reservations(tstzrange) IS 'internal: the report''s chart of reservations';

CREATE FUNCTION nodegroup._report_amount(term text, amount numeric) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN CASE WHEN EXISTS (SELECT FROM nodegroup.terms t WHERE t.name = term AND t.unit = 'bytes')
            THEN (SELECT trim_scale(round(amount / 1024::numeric ^ power, 1))
                         || ' ' || ('{B,KiB,MiB,GiB,TiB,PiB}'::text[])[power + 1]
                  FROM least(floor(log(1024, greatest(amount, 1)))::integer, 5) AS power)
            ELSE trim_scale(amount)::text END;
COMMENT ON FUNCTION nodegroup._report_amount(text, numeric) IS 'internal: an amount, rounded for people';

-- Each of a chart's 240 columns shows the least that is free at any time within it.
CREATE FUNCTION nodegroup._report_capacity(shown tstzrange) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH fleet AS MATERIALIZED (
        SELECT nodegroup.capacity(NULL, shown) AS free, (upper(shown) - lower(shown)) / 240 AS width,
               nodegroup.capacity_at(nodegroup.capacity(NULL, shown, 'total'), lower(shown)) AS total
    ), charted AS (
        SELECT key AS term, value::numeric AS total,
               row_number() OVER (ORDER BY array_position('{nodes,cpus,gpus,memory}', key), key COLLATE "C") AS place
        FROM fleet, jsonb_each(total::jsonb) ORDER BY place LIMIT 6
    ), columns AS MATERIALIZED (
        SELECT x, nodegroup.min_capacity(free, tstzrange(lower(shown) + x * width, lower(shown) + (x + 1) * width) * shown) AS least_free
        FROM fleet, generate_series(0, 239) AS x
    )
    SELECT coalesce(string_agg(format(
               '<div class="row chart"><span><b>%s</b><br>%s of %s free now</span>'
               '<svg viewBox="0 0 240 100" preserveAspectRatio="none"><path d="M0 100%sH240V100z"/></svg><small>%s<br>0</small></div>',
               nodegroup._html(term),
               nodegroup._report_amount(term, nodegroup.amount(nodegroup.capacity_at(free, lower(shown)), term)),
               nodegroup._report_amount(term, c.total), outline, nodegroup._report_amount(term, c.total)), E'\n' ORDER BY place)
           || nodegroup._report_axis(shown), '<p class="note">No node is available.</p>')
    FROM fleet, charted c, LATERAL (
        SELECT string_agg(format('H%sV%s', x, y), '' ORDER BY x) FILTER (WHERE y IS DISTINCT FROM previous)
        FROM (SELECT x, y, lag(y) OVER (ORDER BY x) AS previous
              FROM columns, round(100 - 100 * nodegroup.amount(least_free, term) / c.total) AS y) AS points
    ) AS drawn (outline)
$$;
COMMENT ON FUNCTION nodegroup._report_capacity(tstzrange) IS 'internal: the report''s charts of free capacity';

