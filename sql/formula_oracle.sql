-- Random formulas, with no more parentheses than chance puts in, against the same text run as SQL.
CREATE EXTENSION nodegroup;
SET search_path = public, nodegroup;
SELECT setseed(0.3);

CREATE FUNCTION one_of(VARIADIC choices text[]) RETURNS text
RETURN choices[1 + floor(random() * cardinality(choices))::int];

CREATE FUNCTION number(depth int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE floor(random() * CASE WHEN depth > 0 THEN 8 ELSE 1 END)
        WHEN 0 THEN one_of('x', 'y', 'z', 'x', 'y', '0.0', '1.0', '2.5', '3.0')
        WHEN 1 THEN format('%s(%s)', one_of('', 'abs', 'sqrt', 'ln', 'floor', 'ceil'),
                           number(depth - 1))
        WHEN 2 THEN format('%s(%s, %s)', one_of('pow', 'coalesce'), number(depth - 1), number(0))
        WHEN 3 THEN '- ' || number(depth - 1)
        ELSE concat_ws(' ', number(depth - 1), one_of('+', '-', '*', '/'), number(depth - 1))
    END;
END
$$;

CREATE FUNCTION condition(depth int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE floor(random() * CASE WHEN depth > 0 THEN 9 ELSE 4 END)
        WHEN 0 THEN concat_ws(' ', number(1), one_of('=', '<>', '<', '<=', '>', '>='), number(1))
        WHEN 1 THEN format('%s %s (%s, %s)', number(1), one_of('in', 'not in'), number(0),
                           one_of('null', '1.0', 'y'))
        WHEN 2 THEN format('s %s %L', one_of('like', 'not like', '=', '<', '>='),
                           one_of('a%', '_b', 'ab', 'B'))
        WHEN 3 THEN number(0) || one_of(' is null', ' is not null')
        WHEN 4 THEN 'not ' || condition(depth - 1)
        WHEN 5 THEN '(' || condition(depth - 1) || ')' || one_of('', ' is null', ' = true')
        ELSE concat_ws(' ', condition(depth - 1), one_of('and', 'or'), condition(depth - 1))
    END;
END
$$;

CREATE TABLE fleet AS
SELECT 'n' || i AS node, one_of(NULL, '0', '1', '-2', '0.3', '7')::float8 AS x,
       one_of(NULL, '1', '2.5', '-0.5')::float8 AS y, one_of('3', '0.1', '40')::float8 AS z,
       one_of(NULL, 'a', 'ab', 'Bb') COLLATE "C" AS s
FROM generate_series(1, 12) i;
SELECT count(register_node(node, jsonb_build_object('z', z, 's', s),
                           metrics => jsonb_strip_nulls(jsonb_build_object('x', x, 'y', y))))
FROM fleet;

-- NULL where SQL raises an error, since a formula goes on with NULL for that part.
CREATE FUNCTION agrees(formula text, cast_to text, node text, score float8) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    expected float8;
BEGIN
    EXECUTE format('SELECT (%s)::%s FROM fleet WHERE node = $1',
                   regexp_replace(formula, '\d\.\d', '\&::float8', 'g'), cast_to)
    INTO expected USING node;
    RETURN score IS NOT DISTINCT FROM expected;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END
$$;

CREATE TABLE formulas AS
SELECT number(4) AS formula, 'float8' AS cast_to FROM generate_series(1, 150)
UNION ALL SELECT condition(3), 'int' FROM generate_series(1, 150);
SELECT count(*) AS scores, count(same) > 2500 AS mostly_compared,
       array_agg(DISTINCT formula) FILTER (WHERE NOT same) AS disagreeing
FROM formulas, rank_nodes(formula), agrees(formula, cast_to, node, score) same;

DROP TABLE fleet, formulas;
DROP FUNCTION one_of, number, condition, agrees;
DROP EXTENSION nodegroup;
