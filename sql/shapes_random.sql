-- Random shapes on a fleet that fills up: each placement keeps every rule, and pick, groups and
-- reserve agree on it.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;

CREATE SEQUENCE rolls;
CREATE FUNCTION roll(sides int) RETURNS int LANGUAGE sql AS
    $$ SELECT 1 + (hashint8(nextval('rolls')) & 2147483647) % sides $$;
CREATE FUNCTION one_in(odds int, keys jsonb) RETURNS jsonb LANGUAGE sql AS
    $$ SELECT CASE WHEN roll(odds) = 1 THEN keys ELSE '{}' END $$;

CREATE FUNCTION add_nodes(first int, last int) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(register_node('n' || i,
        jsonb_build_object('hall', i % 2, 'rack', i / 5, 'switch', i / 4),
        ('cpus=' || 2 * roll(4))::resources, jsonb_build_object('load', roll(5))))
    FROM generate_series(first, last) AS i
$$;
-- Deleting and adding nodes takes their places in memory out of id order.
SELECT add_nodes(1, 24);
SELECT count(*) FROM pick(1);
DELETE FROM nodes WHERE id % 3 = 0;
SELECT add_nodes(25, 36);

CREATE FUNCTION random_leaf() RETURNS jsonb LANGUAGE sql AS $$
    SELECT CASE roll(4) WHEN 1 THEN jsonb_build_object('nodes', roll(4))
                        WHEN 2 THEN jsonb_build_object('nodes', roll(4), 'per_node', 'cpus=' || roll(3))
                        WHEN 3 THEN jsonb_build_object('total', 'cpus=' || roll(16))
                        ELSE jsonb_build_object('tasks', roll(6), 'per_task', 'cpus=' || roll(3)) END
        || one_in(4, '{"same": ["rack"]}')
        || one_in(4, jsonb_build_object('max_per', jsonb_build_object('rack', roll(2))))
        || one_in(4, jsonb_build_object('max_groups', jsonb_build_object('switch', roll(2))))
        || one_in(4, '{"compact": "switch"}'::jsonb || one_in(2, '{"balance": true}'))
        || one_in(5, '{"filter": "load < 5"}')
$$;
CREATE FUNCTION random_request(hour int) RETURNS jsonb LANGUAGE sql AS $$
    SELECT CASE roll(2) WHEN 1 THEN random_leaf()
           ELSE jsonb_build_object('parts', (SELECT jsonb_agg(random_leaf()) FROM generate_series(0, roll(2))))
                || one_in(3, '{"share_nodes": true}') || one_in(4, '{"apart": ["rack"]}')
                || one_in(3, '{"same": ["hall"]}') END
        || one_in(2, '{"rank": "load"}')
        || jsonb_build_object('duration', '1 hour', 'start', timestamptz '2100-01-01 00:00+00' + hour * interval '1 hour')
$$;

CREATE TABLE asked (id int, request jsonb, picked text[], grouped text[]);
CREATE TABLE booked (id int, place bigint, reservation bigint, node text, share resources, during tstzrange,
                     part int, tasks int);
DO $$
DECLARE
    shape jsonb;
BEGIN
    FOR i IN 1..300 LOOP
        shape := random_request(i / 15);
        INSERT INTO asked VALUES (i, shape, (SELECT array_agg(node) FROM pick(shape)),
                                  (SELECT g.nodes FROM groups(shape) AS g LIMIT 1));
        INSERT INTO booked SELECT i, ordinality, reservation, node, share, during, part, tasks
        FROM try_reserve(shape) WITH ORDINALITY;
    END LOOP;
END $$;

SELECT count(picked) > 100 AS many_fit, count(*) - count(picked) > 50 AS many_do_not FROM asked;

CREATE VIEW placed AS
SELECT b.*, request, coalesce(request->'parts'->(part - 1), request) AS leaf, capacity,
       amount(share, 'cpus') AS cpus, properties->>'hall' AS hall, properties->>'rack' AS rack,
       properties->>'switch' AS switch
FROM booked AS b JOIN asked USING (id) JOIN nodes ON name = node;

SELECT id, 'pick, groups and reserve differ' AS fault FROM asked AS a
WHERE picked IS DISTINCT FROM grouped
   OR picked IS DISTINCT FROM (SELECT array_agg(node ORDER BY place) FROM booked WHERE id = a.id)
UNION ALL
SELECT id, 'a part breaks its own rules' FROM placed GROUP BY id, part, leaf
HAVING count(*) <> count(DISTINCT node) OR count(*) <> (leaf->>'nodes')::int
    OR sum(tasks) <> (leaf->>'tasks')::int OR sum(share) <> (leaf->>'total')::resources
    OR bool_or(share <> (leaf->>'per_node')::resources)
    OR bool_or(cpus <> tasks * amount((leaf->>'per_task')::resources, 'cpus'))
    OR (NOT leaf ?| '{per_node,total,tasks}' AND bool_or(share <> capacity))
    OR (leaf->'same' ? 'rack' AND count(DISTINCT rack) > 1)
    OR count(DISTINCT switch) > (leaf#>>'{max_groups,switch}')::int
UNION ALL
SELECT id, 'max_per' FROM placed GROUP BY id, part, leaf, rack HAVING count(*) > (leaf#>>'{max_per,rack}')::int
UNION ALL
SELECT id, 'filter' FROM placed JOIN rank_nodes('load') USING (node) WHERE leaf ? 'filter' AND score >= 5
UNION ALL
SELECT id, 'parts' FROM placed GROUP BY id, request
HAVING count(DISTINCT part) <> jsonb_array_length(request->'parts')
    OR (NOT request ? 'share_nodes' AND count(*) <> count(DISTINCT node))
    OR (request ? 'apart' AND count(DISTINCT (part, rack)) <> count(DISTINCT rack))
    OR (request->'same' ? 'hall' AND count(DISTINCT hall) > 1)
UNION ALL
SELECT max(id), 'overbooked' FROM placed GROUP BY node, during, capacity HAVING NOT sum(share) <@ capacity;

-- A limit that binds nothing sends a plain request through the search, and must change nothing.
SELECT count(*) FILTER (WHERE shaped IS DISTINCT FROM plain) AS differing, count(plain) > 50 AS many_fit
FROM (SELECT request - '{parts,apart,share_nodes,total,tasks,per_task,max_per,max_groups,compact,balance}'::text[]
             AS request FROM asked) AS simplified,
     LATERAL (SELECT array_agg(g::text) AS plain FROM groups(request) AS g) AS a,
     LATERAL (SELECT array_agg(g::text) AS shaped FROM groups(request || '{"max_per": {"hall": 99}}') AS g) AS b;

DROP VIEW placed;
DROP TABLE asked, booked;
DROP FUNCTION roll, one_in, add_nodes, random_leaf, random_request;
DROP SEQUENCE rolls;
DROP EXTENSION nodegroup;
