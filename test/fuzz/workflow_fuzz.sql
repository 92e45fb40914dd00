-- A DAGMan file is refused, or each of its jobs gets a priority. Form feeds part it from the files
-- that it may mention, which are named f1, f2 and so on.
SET nodegroup.search_budget = 2000;

CREATE FUNCTION public.target(input text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    texts text[] := string_to_array(input, E'\f');
    files jsonb := (SELECT jsonb_object_agg('f' || i - 1, texts[i]) FROM generate_subscripts(texts, 1) i);
    added int := import_dag('fuzzed', texts[1], files);
BEGIN
    ASSERT added = (SELECT count(*) FROM job_priorities('fuzzed', 'max')), 'a job was lost';
    PERFORM FROM schedule(5);
END $$;
