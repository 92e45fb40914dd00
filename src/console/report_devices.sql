-- There is a row for each resource and type, and no section on a fleet without devices.
CREATE FUNCTION nodegroup._report_devices() RETURNS text
    LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM nodegroup.nodes WHERE devices IS NOT NULL)
       OR NOT has_table_privilege('nodegroup.device_status', 'SELECT') OR NOT has_table_privilege('nodegroup.devices', 'SELECT') THEN
        RETURN '';
    END IF;
    RETURN (
        WITH states (state, class, place) AS (
            VALUES ('idle', 'idle', 1), ('shared', 'shared', 2), ('full', 'exclusive', 3), ('cleaning', 'cleaning', 4),
                   ('maintenance', 'maintenance', 5), ('unavailable', 'unavailable', 6)
        ), counted AS (
            SELECT d.term, coalesce(d.properties ->> 'gpu_type', CASE d.term WHEN 'gpus' THEN n.properties ->> 'gpu_type' END) AS type,
                   d.state, count(*) AS devices, sum(d.free) AS free
            FROM nodegroup.device_status d JOIN nodegroup.nodes n ON n.name = d.node GROUP BY 1, 2, 3
        ), placed AS (
            SELECT *, sum(devices) OVER kind AS total, sum(devices) OVER (kind ORDER BY place) - devices AS before
            FROM counted JOIN states USING (state) WINDOW kind AS (PARTITION BY term, type)
        ), kinds AS (
            SELECT term, type, total, sum(free) AS free, coalesce(sum(devices) FILTER (WHERE state = 'idle'), 0) AS idle,
                   string_agg(format('<i class="%s" style="left:%s%%;width:%s%%" title="%s %s"></i>', class,
                                     round(100 * before / total, 2), round(100 * devices / total, 2), devices, state), '' ORDER BY place) AS bars
            FROM placed GROUP BY term, type, total ORDER BY total DESC, term, type LIMIT 24
        )
        SELECT coalesce(E'\n<section><h2>Devices<small>idle/all of each type</small></h2>\n' || string_agg(format(
                   '<div class="row"><span><b>%s</b> %s</span><p>%s</p><small title="%s free in all">%s/%s</small></div>',
                   nodegroup._html(term), nodegroup._html(type), bars, trim_scale(free), idle, total), E'\n' ORDER BY term, total DESC, type)
               || '</section>', '')
        FROM kinds);
END
$$;
COMMENT ON FUNCTION nodegroup._report_devices() IS 'internal: the report''s section on devices';
