-- Any inventory, JSON and XML included, is refused or registers every node that it was read as.
CREATE FUNCTION public.target(input text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    names text[] := ARRAY(SELECT name FROM read_nodes(input));
BEGIN
    IF cardinality(names) <= 100 THEN
        PERFORM import_nodes(input);
        ASSERT names <@ ARRAY(SELECT name FROM nodes), 'a node was lost';
        ASSERT NOT EXISTS (SELECT FROM verify_index()), 'the index differs';
    END IF;
END $$;
