-- A later release may append columns to a result, while sessions still run this library.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
SET client_min_messages = warning;
\pset format unaligned
\o /dev/null
SELECT register_node('n' || i, '{"rack": "r1"}', 'cpus=4') FROM generate_series(1, 6) AS i;
SELECT add_dag('d'), add_job('d', 'j', request => '{"duration": "1 hour"}');
SELECT pick(1, '{rack}');
\o

-- The named types grow, and each function with OUT arguments gets a wider twin.
CREATE SCHEMA wider;
DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('ALTER TYPE %s %s', oid::regclass,
                      (SELECT string_agg(format('ADD ATTRIBUTE added%s text', i), ', ') FROM generate_series(1, 40) AS i))
        FROM pg_class WHERE relnamespace = 'nodegroup'::regnamespace AND relkind = 'c'
        UNION ALL
        SELECT format('CREATE FUNCTION wider.%I(%s) RETURNS TABLE (%s, %s) LANGUAGE c AS %L, %L',
                      proname, oidvectortypes(proargtypes),
                      (SELECT string_agg(format('%I %s', name, type::regtype), ', ')
                       FROM unnest(proargnames, proallargtypes, proargmodes) AS a (name, type, mode) WHERE mode <> 'i'),
                      (SELECT string_agg(format('added%s text', i), ', ') FROM generate_series(1, 40) AS i),
                      probin, prosrc)
        FROM pg_proc WHERE probin = '$libdir/nodegroup' AND prorettype = 'record'::regtype
    LOOP
        EXECUTE command;
    END LOOP;
END $$;

CREATE TABLE wider.calls (call text);
INSERT INTO wider.calls VALUES
    ($$pick(2)$$),
    ($$groups(2)$$),
    ($$reserve('{"duration": "1 hour"}')$$),
    ($$try_reserve('{"duration": "1 hour"}')$$),
    ($$repair(1)$$),
    ($$wider.explain('{}'::jsonb)$$),
    ($$wider.rank_nodes('cpus', NULL, 2)$$),
    ($$wider.steps(capacity(), false, NULL)$$),
    ($$wider.job_priorities('d', NULL)$$),
    ($$wider.schedule(NULL)$$),
    ($$wider._read_nodes('NodeName=a CPUs=2', NULL)$$),
    ($$wider._match_rules('{"match": {"rack": "r1"}}', 0)$$),
    ($$wider._bucket_heaps()$$),
    ($$wider._shared_indexes()$$);
SELECT proname AS not_tried FROM pg_proc JOIN pg_type t ON t.oid = prorettype
WHERE probin = '$libdir/nodegroup' AND (typtype = 'c' OR typname = 'record')
  AND NOT EXISTS (SELECT FROM wider.calls WHERE call ~ ('\m' || proname || '\('));

\pset tuples_only on
SELECT format($$SELECT bool_and(r::text ~ '[^,],{40,}\)$') FROM %s AS r$$, call) FROM wider.calls \gexec
SELECT node, part, choice, added1 IS NULL FROM pick(2);

DROP SCHEMA wider CASCADE;
DROP EXTENSION nodegroup;
