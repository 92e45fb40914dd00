CREATE FUNCTION nodegroup._labels(request jsonb, choice integer) RETURNS jsonb
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN nullif(coalesce(CASE WHEN choice > 0 THEN request -> 'otherwise' -> (choice - 1) -> 'labels' END,
                       request -> 'labels'), 'null');
COMMENT ON FUNCTION nodegroup._labels(jsonb, integer) IS 'internal: the labels of the choice of a request that served, or NULL';
