-- The index reads stored jsonb and numerics by itself. It must see what the server's casts see.
CREATE EXTENSION nodegroup;
SELECT setseed(0.25) \gset

CREATE TABLE numbers AS
    SELECT row_number() OVER () AS i, sign * value AS value
    FROM (VALUES (1), (-1)) signs (sign), (
        SELECT unnest('{0, 0.000, 1, 1.0, 0.1, 9999, 10000, 1e16, 1e19, 1e20, 1e-20, 1e-21, 1e300, 1e-300,
                        9007199254740992, 9007199254740993, 9007199254740995, 9007199254740993.0001,
                        9223372036854775807, 9223372036854775808, 18446744073709551617,
                        99999999999999999999, 0.99999999999999999999, 0.30000000000000004}'::numeric[])
        UNION ALL
        SELECT (left(floor(random() * 1e12)::bigint::text || floor(random() * 1e12)::bigint, digits)
                || 'e' || exponent)::numeric
        FROM generate_series(1, 24) digits, generate_series(-26, 22) exponent
    ) magnitudes (value);

SELECT count(nodegroup.register_node('n' || i, jsonb_build_object('p', value),
                                     metrics => jsonb_build_object('m', value)))
FROM numbers;

SELECT count(*) AS compared, count(*) FILTER (WHERE score IS DISTINCT FROM value::float8) AS wrong
FROM unnest('{m,p}'::text[]) term, nodegroup.rank_nodes(term) JOIN numbers ON node = 'n' || i;

-- Equal numbers are one group, whatever their scale, and unequal ones never are.
SELECT count(*) AS wrong
FROM (SELECT (group_key -> 'p')::numeric AS value, eligible FROM nodegroup.groups(1, '{p}')) indexed
FULL JOIN (SELECT value, count(*) FROM numbers GROUP BY value) scanned USING (value)
WHERE eligible IS DISTINCT FROM count;

-- Every 32nd entry of a container holds an offset in place of a length, and numbers are padded.
TRUNCATE nodegroup.nodes;
SELECT count(nodegroup.register_node('n' || width, properties)) FROM (
    SELECT width, jsonb_object_agg('k' || k, CASE (k + width) % 5
        WHEN 0 THEN to_jsonb(repeat('x', k))
        WHEN 1 THEN to_jsonb(k * 1.5)
        WHEN 2 THEN to_jsonb(k % 2 = 0)
        WHEN 3 THEN to_jsonb(repeat('é', 40 * k))
        ELSE (SELECT jsonb_agg(CASE WHEN e % 2 = 0 THEN to_jsonb(e) ELSE to_jsonb(repeat('y', e)) END)
              FROM generate_series(1, k) e) END) AS properties
    FROM generate_series(1, 70) width, generate_series(1, width) k GROUP BY width) documents;

SELECT count(*) AS compared, count(*) FILTER (WHERE eligible IS DISTINCT FROM count) AS wrong
FROM (SELECT group_key, eligible
      FROM generate_series(1, 70) k, nodegroup.groups(1, ARRAY['k' || k])) indexed
FULL JOIN (SELECT jsonb_build_object(key, element) AS group_key, count(*)
           FROM nodegroup.nodes, jsonb_each(properties), jsonb_path_query(value, '$[*]') element
           GROUP BY 1) scanned USING (group_key);

SELECT nodegroup.verify_index();
DROP TABLE numbers;
DROP EXTENSION nodegroup;
