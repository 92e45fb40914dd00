CREATE EXTENSION nodegroup;
SELECT * FROM nodegroup.topology();

-- Switch s3 spans two cities. One node has no rack, and one is on two switches.
INSERT INTO nodegroup.nodes (name, properties) VALUES
    ('n1', '{"city": "a", "switch": "s1", "rack": 1}'),
    ('n2', '{"city": "a", "switch": "s1", "rack": 1.0}'),
    ('n3', '{"city": "a", "switch": "s1", "rack": 2}'),
    ('n4', '{"city": "a", "switch": "s3", "rack": 3}'),
    ('n5', '{"city": "b", "switch": "s3"}'),
    ('n6', '{"city": "b", "switch": ["s2", "s4"], "rack": 4}'),
    ('n7', '{"city": "b", "switch": "s2", "rack": 5}');
SELECT * FROM nodegroup.topology();

-- Random fleets, against the definition in plain SQL.
CREATE TEMP VIEW defined AS
WITH labels AS (
    SELECT id, key, value
    FROM nodegroup.nodes, jsonb_each(properties) AS label (key, held), jsonb_array_elements('[]' || held) AS value
), spans AS (
    SELECT part.key AS property, whole.key AS within, part.value, count(DISTINCT whole.value) = 1 AS is_nested
    FROM labels part JOIN labels whole ON whole.id = part.id AND whole.key <> part.key GROUP BY 1, 2, 3
)
SELECT property, within, coalesce(jsonb_agg(value ORDER BY value #>> '{}' COLLATE "C") FILTER (WHERE NOT is_nested), '[]') AS exceptions
FROM spans GROUP BY property, within HAVING count(*) FILTER (WHERE is_nested) * 2 > count(*);

DO $$
DECLARE
    with_exceptions bigint := 0;
BEGIN
    SET LOCAL jit = off;
    PERFORM setseed(0.5);
    FOR trial IN 1 .. 40 LOOP
        DELETE FROM nodegroup.nodes;
        INSERT INTO nodegroup.nodes (name, properties)
        SELECT 'n' || i, jsonb_strip_nulls(jsonb_build_object(
            'serial', 's' || i, 'rack', CASE WHEN random() < 0.9 THEN (i / 3) * 1.5 END, 'row', 'w' || floor(i / 8 + random() * 1.1),
            'switch', CASE WHEN random() < 0.2 THEN to_jsonb(ARRAY['x' || i / 4, 'x' || i / 4 + 1]) ELSE to_jsonb('x' || i / 4) END,
            'fast', CASE WHEN random() < 0.3 THEN i < 10 END))
        FROM generate_series(1, trial) i;
        ASSERT NOT EXISTS ((SELECT * FROM nodegroup.topology() EXCEPT ALL TABLE defined)
                           UNION ALL (TABLE defined EXCEPT ALL SELECT * FROM nodegroup.topology())), trial;
        with_exceptions := with_exceptions + (SELECT count(*) FROM defined WHERE exceptions <> '[]');
    END LOOP;
    ASSERT with_exceptions > 40;
END $$;
DROP VIEW defined;

DROP EXTENSION nodegroup;
