-- What every target in a server starts from: a small fleet in use, and the driver's functions.
\ir ../../lib/plain.sql
SELECT plain.add_nodes(1, 12);
\ir ../../lib/everything.sql
SET search_path = nodegroup, public;

CREATE FUNCTION public.fuzz(target regproc, options text[]) RETURNS int
LANGUAGE c AS 'nodegroup', 'fuzz_run';
CREATE FUNCTION public.receive(bytes bytea, of_type anyelement) RETURNS anyelement
LANGUAGE c AS 'nodegroup', 'fuzz_receive';
CREATE FUNCTION public.reserialize(bytes bytea, deserialize regproc, serialize regproc) RETURNS bytea
LANGUAGE c AS 'nodegroup', 'fuzz_reserialize';

-- Most mutations break a JSON document. With an object on each line, they cost only that line.
CREATE FUNCTION public.merge_lines(input text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    merged jsonb := '{}';
    line text;
BEGIN
    FOREACH line IN ARRAY string_to_array(input, E'\n') LOOP
        CONTINUE WHEN line NOT LIKE '{%}';
        BEGIN
            merged := merged || line::jsonb;
        EXCEPTION WHEN data_exception THEN
        END;
    END LOOP;
    RETURN merged;
END $$;
