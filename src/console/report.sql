CREATE FUNCTION nodegroup._report_style() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN $css$
:root{--page:#f4f5f7;--card:#fff;--ink:#1c2430;--soft:#667085;--line:#e4e7ec;--track:#f2f4f7;--idle:#8fd6b4;--free:#1f9463}
@media(prefers-color-scheme:dark){:root{--page:#11151c;--card:#1a202a;--ink:#e6e9ef;--soft:#98a2b3;--line:#2c3442;--track:#222a36;--idle:#3f9d73;--free:#6fd3a5}}
*{box-sizing:border-box;margin:0}
body{font:14px/1.4 system-ui,sans-serif;color:var(--ink);background:var(--page);max-width:1240px;margin:auto;padding:20px;print-color-adjust:exact}
h1{font-size:22px}h2{font-size:16px;margin-bottom:8px}
small,.note,header p{color:var(--soft);font-weight:400}h2 small{font-size:13px;margin-left:6px}
section{background:var(--card);border:1px solid var(--line);border-radius:8px;padding:14px 16px;margin-top:14px}
.idle{--state:var(--idle)}.shared{--state:#7fb0f0}.exclusive{--state:#2f5fc4}.cleaning{--state:#b9a3e3}.maintenance{--state:#f2a93b}.unavailable{--state:#d1453b}
i{background:var(--state)}
.legend{display:flex;flex-wrap:wrap;gap:4px 20px;margin-bottom:12px}
.legend i{display:inline-block;width:11px;height:11px;border-radius:2px;margin-right:6px}
.map{display:grid;gap:12px 18px;grid-template-columns:repeat(auto-fill,minmax(126px,1fr))}
.map h3{display:flex;justify-content:space-between;gap:6px;font-size:12px;margin-bottom:2px}
.map h3 span,.row>span{overflow:hidden;text-overflow:ellipsis;white-space:nowrap}
.map p{display:flex}.wide{grid-column:1/-1}
.cells p{flex-wrap:wrap;gap:2px}.cells i{width:14px;height:14px;border-radius:2px}
.bars{gap:6px 12px;grid-template-columns:repeat(auto-fill,minmax(84px,1fr))}
.bars h3{font-size:11px;margin:0}.bars p{height:10px;border-radius:2px;overflow:hidden}.bars i{min-width:2px}
.row{display:grid;grid-template-columns:minmax(90px,220px) minmax(50%,1fr) 70px;gap:10px;align-items:center;font-size:12px;margin-top:3px}
.row>span{color:var(--soft)}.row b{color:var(--ink)}
.row p{position:relative;height:14px;background:var(--track);border-radius:2px}
.row p i{position:absolute;height:100%;min-width:2px;border-radius:2px}
.axis p{background:none;height:18px}
.axis p span{position:absolute;padding-left:4px;border-left:1px solid var(--soft);color:var(--soft);white-space:nowrap}
.chart{margin-top:8px}.chart small{line-height:42px;height:56px;margin-top:-28px}
svg{width:100%;height:56px;background:var(--track)}
path{fill:var(--idle);stroke:var(--free);vector-effect:non-scaling-stroke}
.calendar .row{margin-top:2px}.calendar .row p,.calendar svg{height:18px}.calendar path{fill:var(--state);stroke:none}
.calendar p.unavailable{background:var(--state)}
.calendar p i{padding:0;text-indent:4px;box-shadow:inset 1px 0 var(--card);color:#1c2430;font:11px/18px system-ui,sans-serif;overflow:hidden;text-overflow:ellipsis;white-space:nowrap}
.calendar p i.exclusive{color:#fff}
$css$;
COMMENT ON FUNCTION nodegroup._report_style() IS 'internal: the report''s style sheet';

CREATE FUNCTION nodegroup.report(group_by text DEFAULT NULL, ahead interval DEFAULT NULL) RETURNS text
    LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    now constant timestamptz := nodegroup._now();
    nodes constant bigint := count(*) FROM nodegroup.nodes;
    by_node constant boolean := nodes <= 64;
    shown tstzrange;
    axis text;
    body text := '<section><p class="note">No nodes are registered. Add some with register_node, import_nodes or attach.</p></section>';
BEGIN
    IF ahead NOT BETWEEN '1 hour' AND '31 days' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('ahead must be from 1 hour to 31 days, but is %s', ahead);
    END IF;
    group_by := lower(group_by COLLATE "C");
    IF group_by IS NOT NULL AND nodes > 0 AND NOT EXISTS (SELECT FROM nodegroup.nodes WHERE properties ? group_by) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('no node has the property "%s"', group_by);
    END IF;
    group_by := coalesce(group_by, nodegroup._report_grouping());

    -- By default, far enough for nine in ten allocations to end.
    shown := tstzrange(now, now + coalesce(ahead, (
        SELECT least(greatest(percentile_disc(0.9) WITHIN GROUP (ORDER BY upper(during) - now) * 1.25, '12 hours'), '14 days')
        FROM nodegroup.allocations a JOIN nodegroup.nodes n ON n.id = a.node_id
        WHERE coalesce(upper(during), 'infinity') > now)));

    IF nodes > 0 THEN
        axis := nodegroup._report_axis(shown);
        body := format($html$<section><h2>Nodes%s<small>idle/all in each group</small></h2>
%s</section>
<section class="calendar"><h2>Calendar<small>%s</small></h2>
%s
%s
%s</section>
<section><h2>Reservations</h2>
%s</section>
<section><h2>Free capacity<small>on available nodes</small></h2>
%s</section>$html$, ' by ' || nodegroup._html(group_by), nodegroup._report_map(group_by),
                    CASE WHEN by_node THEN 'what is on each node' ELSE 'the share of each row''s nodes in each state' END, axis,
                    CASE WHEN by_node THEN nodegroup._report_node_rows(group_by, shown) ELSE nodegroup._report_group_rows(group_by, shown) END,
                    CASE WHEN nodes > 20 THEN axis END,
                    nodegroup._report_reservations(shown), nodegroup._report_capacity(shown))
                || nodegroup._report_devices();
    END IF;
    RETURN format($html$<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Fleet report: %1$s</title><style>%2$s</style></head>
<body><header><h1>Fleet report</h1><p>%3$s in %1$s, at %4$s</p></header>
%5$s
</body></html>$html$, nodegroup._html(current_database()), nodegroup._report_style(),
        nodes || CASE nodes WHEN 1 THEN ' node' ELSE ' nodes' END,
        nodegroup._html(to_char(now, 'YYYY-MM-DD HH24:MI TZ')), body);
END
$$;
COMMENT ON FUNCTION nodegroup.report(text, interval) IS
    'a self-contained HTML page: the fleet by group, its calendar, its reservations and its free capacity';

