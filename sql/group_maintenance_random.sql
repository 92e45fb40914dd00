-- Nodes come, move and go while groups are closed, extended and released. After each step, the nodes
-- that pick offers in each hour must be those that a list of the closed hours of each group leaves.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
SET client_min_messages = warning;
SET jit = off;
\pset format unaligned
CREATE SCHEMA model;
SELECT FROM setseed(0.71);

CREATE TABLE model.closed (reservation bigint, key jsonb, hour int);
CREATE FUNCTION model.roll(sides int) RETURNS int VOLATILE RETURN floor(random() * sides);
CREATE FUNCTION model.hour(hour int) RETURNS timestamptz STABLE RETURN timestamptz '2100-01-01 00:00Z' + hour * interval '1 hour';
CREATE FUNCTION model.properties() RETURNS jsonb VOLATILE RETURN jsonb_build_object(
    'rack', nullif(model.roll(3), 0), 'switch', (ARRAY['"a"', '"b"', '["a", "b"]', '"c"']::jsonb[])[1 + model.roll(4)]);

CREATE FUNCTION model.step() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    first constant int := model.roll(8);
    beyond constant int := least(8, first + 1 + model.roll(4));
    key constant jsonb := (ARRAY['{"switch": "a"}', '{"switch": "c"}', '{"rack": 1}', '{"rack": 2, "switch": "b"}']::jsonb[])[1 + model.roll(4)];
    chosen bigint := reservation FROM model.closed ORDER BY md5(reservation || ' ' || first) LIMIT 1;
    last constant int := max(hour) FROM model.closed WHERE reservation = chosen;
BEGIN
    CASE model.roll(12)
    WHEN 0, 1 THEN PERFORM register_node('n' || model.roll(12), model.properties());
    WHEN 2 THEN INSERT INTO nodes (name, properties) SELECT 'n' || (first + k), model.properties() FROM generate_series(0, 4) k
                ON CONFLICT (name) DO UPDATE SET properties = excluded.properties;
    WHEN 3, 4 THEN UPDATE nodes SET properties = model.properties() WHERE id % 3 = first % 3;
    WHEN 5 THEN DELETE FROM nodes WHERE id % 8 = first;
    WHEN 6, 7 THEN
        chosen := group_maintenance(key, tstzrange(model.hour(first), model.hour(beyond)));
        INSERT INTO model.closed SELECT chosen, key, generate_series(first, beyond - 1);
    WHEN 8 THEN
        PERFORM release(chosen, tstzrange(model.hour(first), model.hour(first + 1))) WHERE chosen IS NOT NULL;
        DELETE FROM model.closed WHERE reservation = chosen AND hour = first;
    WHEN 9 THEN
        IF beyond > (SELECT min(hour) FROM model.closed WHERE reservation = chosen) THEN
            PERFORM extend(chosen, model.hour(beyond));
            INSERT INTO model.closed SELECT chosen, c.key, generate_series(last + 1, beyond - 1)
            FROM model.closed c WHERE reservation = chosen AND hour = last;
            DELETE FROM model.closed WHERE reservation = chosen AND hour >= beyond;
        END IF;
    WHEN 10 THEN
        PERFORM release(chosen) WHERE chosen IS NOT NULL;
        DELETE FROM model.closed WHERE reservation = chosen;
    ELSE
        DELETE FROM reservations WHERE id = chosen;
        DELETE FROM model.closed WHERE reservation = chosen;
    END CASE;
END $$;

CREATE TABLE model.answers (is_offered boolean, is_closed boolean);
DO $$
BEGIN
    FOR step IN 1..400 LOOP
        PERFORM model.step();
        INSERT INTO model.answers
        SELECT name = ANY (offered), EXISTS (
            SELECT FROM model.closed c WHERE c.hour = h AND NOT EXISTS (
                SELECT FROM jsonb_each(c.key) k WHERE (properties -> k.key @> k.value) IS NOT TRUE))
        FROM generate_series(0, 7) h, nodes, LATERAL (SELECT ARRAY(
            SELECT node FROM pick(jsonb_build_object('nodes', 'all', 'start', model.hour(h), 'duration', '1 hour'))) OFFSET 0) p (offered);
        ASSERT ARRAY(SELECT id FROM reservation_status ORDER BY 1) = ARRAY(SELECT DISTINCT reservation FROM model.closed ORDER BY 1);
    END LOOP;
END $$;
SELECT is_offered, is_closed, count(*) > 2000 AS many FROM model.answers GROUP BY 1, 2 ORDER BY 1, 2;

DROP SCHEMA model CASCADE;
DROP EXTENSION nodegroup;
