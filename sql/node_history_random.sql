-- Nodes change at random, and a copy of the table is taken after each statement. node_history,
-- capacity and group_usage must agree with what plain SQL makes of those copies.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET timezone = 'UTC';
SET jit = off;
SET client_min_messages = warning;
\pset format unaligned
CREATE SCHEMA model;
SELECT FROM setseed(0.17);

CREATE TABLE model.ticks (tick int PRIMARY KEY, at timestamptz);
CREATE TABLE model.copies (tick int, id bigint, name text, properties jsonb, capacity resources, available boolean);
CREATE FUNCTION model.roll(sides int) RETURNS int VOLATILE RETURN floor(random() * sides);
CREATE FUNCTION model.properties() RETURNS jsonb VOLATILE RETURN jsonb_build_object(
    'rack', nullif(model.roll(4), 0), 'switch', (ARRAY['"a"', '"b"', '["a", "b"]', 'null']::jsonb[])[1 + model.roll(4)]);
CREATE FUNCTION model.capacity() RETURNS resources VOLATILE
RETURN format('cpus=%s,gpus=%s', 1 + model.roll(8), model.roll(3))::resources;

CREATE FUNCTION model.step(tick int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 0..model.roll(3) LOOP
        CASE (CASE tick WHEN 60 THEN -1 ELSE model.roll(9) END)
        WHEN -1 THEN TRUNCATE nodes RESTART IDENTITY;
        WHEN 0, 1 THEN PERFORM register_node('n' || model.roll(20), model.properties(), model.capacity());
        WHEN 2 THEN INSERT INTO nodes (name, properties, capacity)
                    SELECT 'n' || (tick + k) % 20, model.properties(), model.capacity() FROM generate_series(1, 5) k
                    ON CONFLICT (name) DO UPDATE SET capacity = excluded.capacity;
        WHEN 3, 4 THEN UPDATE nodes SET properties = model.properties() WHERE id % 4 = tick % 4;
        WHEN 5 THEN UPDATE nodes SET available = model.roll(2) > 0 WHERE id % 3 = tick % 3;
        WHEN 6 THEN UPDATE nodes SET name = format('m%s-%s', id, tick) WHERE id % 7 = tick % 7;
        WHEN 7 THEN DELETE FROM nodes WHERE id % 5 = tick % 5;
        ELSE BEGIN
                 DELETE FROM nodes;
                 RAISE division_by_zero;
             EXCEPTION WHEN division_by_zero THEN END;
        END CASE;
    END LOOP;
    INSERT INTO model.ticks VALUES (tick, statement_timestamp());
    INSERT INTO model.copies SELECT tick, id, name, properties, capacity, available FROM nodes;
END $$;

\set ECHO none
\o /dev/null
SELECT format('SELECT model.step(%s)', tick) FROM generate_series(0, 119) tick \gexec
\o
\set ECHO all

WITH kept AS (SELECT tick, node_id, node, properties, capacity, available FROM model.ticks JOIN node_history ON during @> at)
SELECT (SELECT count(*) > 1000 FROM kept) AS many,
       (SELECT count(*) FROM ((TABLE kept EXCEPT ALL TABLE model.copies) UNION ALL
                              (TABLE model.copies EXCEPT ALL TABLE kept)) d) AS differences,
       (SELECT count(*) FROM node_history
        WHERE lower(during) NOT IN (SELECT at FROM model.ticks) IS NOT FALSE
           OR upper(during) NOT IN (SELECT at FROM model.ticks)) AS off_the_ticks;

-- Each tick becomes an hour long ago. Claims are then laid on the nodes past the guards, so that
-- they also overbook, and lie on drained nodes and under maintenance.
CREATE FUNCTION model.hour(tick int) RETURNS timestamptz STABLE RETURN timestamptz '2001-01-01' + tick * interval '1 hour';
UPDATE _past_nodes SET since = (SELECT model.hour(tick) FROM model.ticks WHERE at = since),
                       until = (SELECT model.hour(tick) FROM model.ticks WHERE at = until);
CREATE TABLE model.claims AS
SELECT row_number() OVER () AS reservation, id, name, tick AS first, tick + 1 + model.roll(12) AS beyond,
       (ARRAY['exclusive', 'rack', 'switch', 'maintenance', 'maintenance', 'share'])[least(6, 1 + model.roll(20))] AS kind,
       1 + model.roll(4) AS cpus
FROM (SELECT * FROM model.copies ORDER BY tick, id) c WHERE model.roll(8) = 0;
SET session_replication_role = replica;
INSERT INTO allocations (reservation, node, node_id, during, share, exclusive, maintenance, exclusive_groups)
SELECT reservation, name, id, tstzrange(model.hour(first), model.hour(beyond)),
       CASE kind WHEN 'maintenance' THEN '' ELSE 'cpus=' || cpus END::resources, kind <> 'share', kind = 'maintenance',
       CASE WHEN kind IN ('rack', 'switch') THEN ARRAY[kind] END
FROM model.claims;
RESET session_replication_role;

CREATE FUNCTION model.listed(value jsonb) RETURNS SETOF jsonb LANGUAGE sql
AS $$ SELECT jsonb_array_elements(CASE jsonb_typeof(value) WHEN 'array' THEN value ELSE jsonb_build_array(value) END) WHERE value IS NOT NULL $$;
CREATE TABLE model.in_force AS
SELECT c.tick, c.id, c.properties, kind, cpus FROM model.copies c JOIN model.claims k ON k.id = c.id AND tick >= first AND tick < beyond;
CREATE TABLE model.hours AS
SELECT n.*, whole, is_closed,
       CASE WHEN is_held THEN whole WHEN cpus > 0 THEN format('nodes=1,cpus=%s', least(cpus, amount(n.capacity, 'cpus')))::resources
            ELSE '' END AS booked
FROM model.copies n, LATERAL (SELECT n.capacity + 'nodes=1') AS w (whole), LATERAL (
    SELECT sum(cpus) FILTER (WHERE k.id = n.id AND kind = 'share') AS cpus,
           coalesce(bool_or(k.id = n.id AND kind = 'maintenance'), false) AS is_closed,
           bool_or(k.id = n.id AND kind IN ('exclusive', 'rack', 'switch') OR EXISTS (
               SELECT model.listed(k.properties -> kind) INTERSECT SELECT model.listed(n.properties -> kind))) AS is_held
    FROM model.in_force k WHERE k.tick = n.tick) AS claimed;
SELECT count(*) FILTER (WHERE booked = whole) > 100 AS held, count(*) FILTER (WHERE booked NOT IN ('', whole)) > 100 AS shared,
       count(*) FILTER (WHERE is_closed) > 20 AS closed, count(*) FILTER (WHERE NOT available) > 100 AS drained
FROM model.hours;

CREATE TABLE model.windows AS
SELECT first, beyond, tstzrange(model.hour(first), model.hour(beyond)) AS during
FROM (SELECT first, least(120, first + 1 + model.roll(50)) FROM (SELECT model.roll(120) FROM generate_series(1, 10)) f (first)
      UNION ALL VALUES (0, 120), (119, 120)) w (first, beyond);

WITH asked AS MATERIALIZED (
    SELECT first, beyond, filter, measure, capacity(filter, during, measure) AS timeline
    FROM model.windows, unnest(ARRAY[NULL, 'rack = 2', 'gpus > 0']) filter, unnest('{free,used,total}'::text[]) measure
)
SELECT count(*) > 1000 AS many, count(*) FILTER (WHERE capacity_at(timeline, model.hour(t)) IS DISTINCT FROM (
    SELECT coalesce(sum(CASE measure WHEN 'total' THEN whole WHEN 'used' THEN taken ELSE whole - taken END), '')
    FROM model.hours h, LATERAL (SELECT CASE WHEN is_closed THEN whole ELSE booked END) AS u (taken)
    WHERE tick = t AND available
      AND CASE filter WHEN 'rack = 2' THEN properties @> '{"rack": 2}' WHEN 'gpus > 0' THEN amount(h.capacity, 'gpus') > 0 ELSE true END
    )) AS wrong_capacity
FROM asked, generate_series(first, beyond - 1) t;

WITH asked AS (
    SELECT w.*, names FROM model.windows w, (VALUES ('{}'::text[]), ('{rack}'), ('{switch}'), ('{switch,rack}')) n (names)
), ours AS (
    SELECT during, names, u.* FROM asked, group_usage(during, names) u
), expected AS (
    SELECT during, names, jsonb_strip_nulls(jsonb_build_object('rack', rack, 'switch', switch)), sum(booked),
           sum(CASE WHEN available AND NOT is_closed THEN whole ELSE '' END)
    FROM asked JOIN model.hours ON tick >= first AND tick < beyond,
         model.listed(CASE WHEN 'rack' = ANY (names) THEN properties -> 'rack' ELSE 'null' END) rack,
         model.listed(CASE WHEN 'switch' = ANY (names) THEN properties -> 'switch' ELSE 'null' END) switch
    GROUP BY 1, 2, 3
)
SELECT (SELECT count(*) > 100 FROM ours) AS many, count(*) AS wrong_usage
FROM ((TABLE ours EXCEPT ALL TABLE expected) UNION ALL (TABLE expected EXCEPT ALL TABLE ours)) d;

-- Pruning any rows leaves the others as they were.
CREATE TABLE model.spared AS
SELECT * FROM node_history WHERE upper_inf(during) OR (node_id + extract(hour FROM upper(during))) % 3 = 0;
DELETE FROM node_history WHERE (node_id + extract(hour FROM upper(during))) % 3 <> 0;
SELECT count(*) AS changed_by_pruning
FROM ((TABLE node_history EXCEPT ALL TABLE model.spared) UNION ALL (TABLE model.spared EXCEPT ALL TABLE node_history)) d;

DROP SCHEMA model CASCADE;
DROP EXTENSION nodegroup;
