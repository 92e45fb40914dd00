-- Plain INSERTs are refused exactly when they break somebody's exclusive use.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;

CREATE FUNCTION public.draw(step int, salt int, choices int) RETURNS int LANGUAGE sql
RETURN abs(hashint4(step * 16 + salt) % choices);

-- 1 and 1.0 are one group. "1" and "true" are not those of 1 and true.
INSERT INTO nodes (name, properties)
SELECT 'n' || i, jsonb_build_object(
    'a', '[1, 1.0, "1", true, "true", [1, "x"], ["x", 2], null]'::jsonb -> (i % 8), 'ab', 'b' || i % 5, 'abb', i % 7)
FROM generate_series(1, 24) i;
INSERT INTO reservations (during) SELECT 'empty' FROM generate_series(1, 5);

CREATE VIEW public.neighbours AS
SELECT x.name AS holder, y.name AS node, key AS property
FROM nodes x, jsonb_each(x.properties), jsonb_path_query(value, '$[*]') element, nodes y
WHERE y.properties -> key @> element;

CREATE FUNCTION public.attempt(step int, OUT expected text, OUT refused boolean) LANGUAGE plpgsql AS $$
DECLARE
    a allocations;
    kind int := draw(step, 0, 12);
BEGIN
    IF step % 12 = 0 THEN
        DELETE FROM allocations;
    END IF;
    a.maintenance := kind = 0;
    a.reservation := CASE WHEN a.maintenance THEN 5 ELSE 1 + draw(step, 1, 4) END;
    a.node := 'n' || 1 + draw(step, 2, 24);
    a.during := tstzrange('2100-01-01'::timestamptz + draw(step, 3, 4) * interval '1 hour',
                          '2100-01-01'::timestamptz + (draw(step, 3, 4) + 1 + draw(step, 4, 3)) * interval '1 hour');
    a.exclusive := kind < 7;
    a.exclusive_groups := CASE WHEN kind IN (1, 2, 3) THEN ARRAY['a'] WHEN kind = 4 THEN '{ab,abb}' END;

    SELECT min(CASE
        WHEN o.node = a.node AND (o.exclusive OR a.exclusive) THEN 'node is taken'
        WHEN EXISTS (SELECT FROM neighbours WHERE (holder, node) = (o.node, a.node)
                     AND property = ANY (o.exclusive_groups)) THEN 'group is held'
        WHEN EXISTS (SELECT FROM neighbours WHERE (holder, node) = (a.node, o.node)
                     AND property = ANY (a.exclusive_groups) AND NOT o.maintenance) THEN 'group is in use' END)
    INTO expected FROM allocations o
    WHERE o.reservation <> a.reservation AND o.during && a.during AND NOT a.maintenance;

    BEGIN
        INSERT INTO allocations (reservation, node, during, exclusive, maintenance, exclusive_groups, part)
        VALUES (a.reservation, a.node, a.during, a.exclusive, a.maintenance, a.exclusive_groups, step);
        refused := false;
    EXCEPTION WHEN SQLSTATE 'NG002' THEN
        refused := true;
    END;
END $$;

SET jit = off;
SELECT expected, refused, count(*) > 20 AS often
FROM generate_series(1, 1000) step, attempt(step) GROUP BY 1, 2 ORDER BY expected COLLATE "C", 2;

DROP VIEW neighbours;
DROP FUNCTION attempt, draw;
DROP EXTENSION nodegroup;
