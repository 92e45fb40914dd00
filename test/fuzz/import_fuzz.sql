-- Any inventory, JSON and XML included, is refused or registers every node that it was read as.
-- Form feeds part it from a gres.conf, and from a later inventory that meets a booking on its devices.
CREATE FUNCTION public.target(input text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    body text := split_part(input, E'\f', 1);
    files jsonb := jsonb_build_object('gres.conf', split_part(input, E'\f', 2));
    later text := nullif(split_part(input, E'\f', 3), '');
    names text[] := ARRAY(SELECT name FROM read_nodes(body, files => files));
BEGIN
    IF cardinality(names) <= 100 AND (later IS NULL OR (SELECT count(*) FROM read_nodes(later)) <= 100) THEN
        PERFORM import_nodes(body, files => files);
        ASSERT names <@ ARRAY(SELECT name FROM nodes), 'a node was lost';
        IF later IS NOT NULL THEN
            PERFORM FROM try_reserve('{"per_node": "gpus=1.5", "duration": "1 hour"}');
            PERFORM import_nodes(later);
        END IF;
        ASSERT NOT EXISTS (SELECT FROM verify_index()), 'the index differs';
    END IF;
END $$;
