-- Formulas agree with PostgreSQL's own reading of the same text, and with Grid Engine's figures.
CREATE EXTENSION nodegroup;
SELECT FROM setseed(0.6);

-- These stand in front of the built-in ones, so that a domain error gives NULL.
CREATE SCHEMA lenient;
SET search_path = lenient, pg_catalog;
CREATE FUNCTION divide(a float8, b float8) RETURNS float8 RETURN float8div(a, nullif(b, 0));
CREATE FUNCTION remainder(a float8, b float8) RETURNS float8 LANGUAGE plpgsql STRICT AS $$
DECLARE
    rest float8 := abs(a);
    part float8 := abs(nullif(b, 0));
BEGIN
    -- Long division in base 2, whose every step is exact.
    WHILE part * 2 <= rest LOOP
        part := part * 2;
    END LOOP;
    WHILE rest >= abs(b) AND b <> 0 LOOP
        rest := rest - CASE WHEN part <= rest THEN part ELSE 0 END;
        part := part * 0.5;
    END LOOP;
    RETURN CASE WHEN b <> 0 THEN rest * sign(a) END;
END $$;
CREATE OPERATOR / (LEFTARG = float8, RIGHTARG = float8, FUNCTION = divide);
CREATE OPERATOR % (LEFTARG = float8, RIGHTARG = float8, FUNCTION = remainder);
CREATE FUNCTION sqrt(a float8) RETURNS float8 RETURN dsqrt(CASE WHEN a >= 0 THEN a END);
CREATE FUNCTION ln(a float8) RETURNS float8 RETURN dlog1(CASE WHEN a > 0 THEN a END);
CREATE FUNCTION pow(a float8, b float8) RETURNS float8
RETURN dpow(CASE WHEN a > 0 OR (a = 0 AND b >= 0) OR (a < 0 AND b = floor(b)) THEN a END, b);
CREATE FUNCTION min(a float8, b float8) RETURNS float8 RETURN float8smaller(a, b);
CREATE FUNCTION max(a float8, b float8) RETURNS float8 RETURN float8larger(a, b);
CREATE FUNCTION if(c boolean, a float8, b float8) RETURNS float8 RETURN CASE WHEN c THEN a ELSE b END;
CREATE FUNCTION number(c boolean) RETURNS float8 RETURN c::int;

CREATE FUNCTION one_of(options text[]) RETURNS text
RETURN options[1 + floor(random() * cardinality(options))];

-- N is a number and B a truth. Few parentheses are written, so each parser settles precedence.
CREATE FUNCTION expand(symbol text, depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := '';
    piece text;
BEGIN
    FOREACH piece IN ARRAY string_to_array(one_of(CASE
        WHEN symbol = 'N' AND (depth <= 0 OR random() < 0.1) THEN
            '{a, a, b, b, c, c, cpus, #0, #1, #2, #3, #0.5, #0.1, #1e2}'::text[]
        WHEN symbol = 'N' THEN ARRAY[
            'N + N', 'N - N', 'N * N', 'N / N', 'N % N', 'N + N * N', 'N - N - N', '- N', '( N )',
            'abs( N )', 'sqrt( N )', 'ln( N )', 'floor( N )', 'ceil( N )', 'pow( N , b )',
            'min( N , N )', 'max( N , N )', 'coalesce( N , N )', 'if( B , N , N )', 'number( B )']
        WHEN depth <= 0 THEN ARRAY[
            'up', 'a < b', 'c is null', 'label = ''ab''', 'label <> ''b''', 'label < ''b''',
            'label like ''a%''', 'label not like ''_b''', 'label in (''b'', ''é'')', 'label is null']
        ELSE ARRAY[
            'B and B', 'B or B', 'B or B and B', 'not B', 'not B and B', '( B )', '( B ) is null',
            'N < N', 'N <= N', 'N = N', 'N <> N', 'N >= N', 'N > N', 'N is null', 'N is not null',
            'N in ( N , #1 , #2 )', 'N not in ( #0 , N )', 'N < N is null']
    END), ' ') LOOP
        result := result || ' ' || CASE WHEN piece IN ('N', 'B') THEN expand(piece, depth - 1)
                                        ELSE piece END;
    END LOOP;
    RETURN substr(result, 2);
END $$;

-- A metric, a numeric property, a mostly missing metric, a resource, a boolean and a string.
CREATE TABLE inputs AS
SELECT i AS id, 'n' || i AS name, one_of('{0, 1, -1, 2.5, -0.1, 7, 100, NULL}')::float8 AS a,
       one_of('{0, 1, 2, -2, 0.5, 3, NULL}')::float8 AS b,
       one_of('{1, -3, 0.3, NULL, NULL}')::float8 AS c, one_of('{0, 1, 8}')::float8 AS cpus,
       one_of('{t, f, NULL}')::boolean AS up, one_of('{a, ab, b, éb, é, NULL}') COLLATE "C" AS label
FROM generate_series(1, 40) AS i;
SELECT count(nodegroup.register_node(name, jsonb_build_object('b', b, 'label', label),
                                     jsonb_build_object('cpus', cpus)::nodegroup.resources,
                                     jsonb_build_object('a', a, 'c', c, 'up', up)))
FROM inputs;

CREATE FUNCTION compare(template text, OUT formula text, OUT agrees boolean, OUT scores bigint,
                        OUT nulls bigint) LANGUAGE plpgsql AS $$
DECLARE
    expression text := regexp_replace(template, '#(\S+)', '\1::float8', 'g');
BEGIN
    formula := replace(replace(template, '#', ''), 'number(', '(');
    EXECUTE format($query$
        WITH expected AS (
            SELECT row_number() OVER (ORDER BY score, id) AS place, name, score
            FROM (SELECT id, name, %s + 0 FROM inputs) AS s (id, name, score))
        SELECT bool_and((e.name, e.score::text) IS NOT DISTINCT FROM (r.node, r.score::text))
               AND (SELECT array_agg(node ORDER BY place) FROM nodegroup.rank_nodes('1', $1))
                   IS NOT DISTINCT FROM
                   (SELECT array_agg(name ORDER BY id) FROM inputs WHERE (%1$s) <> 0),
               count(e.score), count(*) - count(e.score)
        FROM expected e FULL JOIN nodegroup.rank_nodes($1) r USING (place)$query$,
        '(' || expression || ')')
    INTO agrees, scores, nulls USING formula;
END $$;

CREATE TABLE compared AS
SELECT c.* FROM generate_series(1, 800) AS i,
     compare(CASE WHEN i % 3 = 0 THEN 'number( ' || expand('B', 1 + i % 4) || ' )'
                  ELSE expand('N', 1 + i % 4) END) AS c;
RESET search_path;
SELECT count(*) AS formulas, count(DISTINCT formula) AS distinct, sum(scores) AS scores,
       sum(nulls) AS nulls
FROM lenient.compared;
SELECT formula FROM lenient.compared WHERE agrees IS NOT TRUE ORDER BY length(formula) LIMIT 10;

-- Grid Engine's own test, on four processors.
TRUNCATE nodegroup.nodes;
SELECT FROM nodegroup.register_node('host', capacity => 'cpus=4', metrics => '{"load_avg": 1}');
SELECT formula, score
FROM unnest('{$num_proc*2, $num_proc*0.5, num_proc+1, $num_proc-2, 1+$num_proc+0.1,
              np_load_avg, slots*-1, slots--1, mem_used}'::text[]) AS formula,
     nodegroup.rank_nodes(formula);

-- One formula packs some hosts and balances the others. Zero is never -0.
TRUNCATE nodegroup.nodes;
SELECT count(nodegroup.register_node(name, capacity => ('cpus=' || cpus)::nodegroup.resources,
       metrics => jsonb_build_object('best_fit', best_fit, 'load_avg', load_avg)))
FROM (VALUES ('batch1', 8, true, 6), ('batch2', 2, true, 0), ('login1', 4, false, 1),
             ('login2', 16, false, 8), ('empty', 0, false, 0), ('silent', 4, NULL, NULL))
     AS fleet (name, cpus, best_fit, load_avg);
SELECT * FROM nodegroup.rank_nodes('slots*best_fit+slots*(best_fit-1)');
SELECT * FROM nodegroup.rank_nodes('-np_load_avg*best_fit-np_load_avg*(best_fit-1)');

-- Scaling multiplies reported values only.
UPDATE nodegroup.nodes SET load_scaling = '{"load_avg": 0.5}' WHERE name = 'batch1';
SELECT formula, score
FROM unnest('{load_avg, np_load_avg, num_proc}'::text[]) AS formula,
     nodegroup.rank_nodes(formula, filter => 'name = ''batch1''');

-- A permanent node with eight free slots comes before a temporary one with one.
TRUNCATE nodegroup.nodes;
SELECT FROM nodegroup.register_node('temporary', capacity => 'slots=1', metrics => '{"temp": true}');
SELECT FROM nodegroup.register_node('permanent', capacity => 'slots=8', metrics => '{"temp": false}');
SELECT * FROM nodegroup.rank_nodes('slots+temp*1000');

-- A job of 2 cpus, half way through its decay, adds 0.5 * 2 / 4 * 0.5 to a load of 0.25.
TRUNCATE nodegroup.nodes;
SELECT FROM nodegroup.register_node('host', capacity => 'cpus=4', metrics => '{"load_avg": 1}');
INSERT INTO nodegroup.load_adjustments (metric, per_cpu, decay) VALUES ('np_load_avg', 0.5, '450 s');
DO $$
DECLARE
    running tstzrange := tstzrange(statement_timestamp() - interval '225 s', NULL);
    job bigint;
BEGIN
    INSERT INTO nodegroup.reservations (during) VALUES (running) RETURNING id INTO job;
    INSERT INTO nodegroup.allocations (reservation, node, node_id, share, during)
    SELECT job, name, id, 'cpus=2', running FROM nodegroup.nodes;
    RAISE NOTICE 'np_load_avg is %', (SELECT score FROM nodegroup.rank_nodes('np_load_avg'));
END $$;

SET client_min_messages = warning;
DROP SCHEMA lenient CASCADE;
DROP EXTENSION nodegroup;
