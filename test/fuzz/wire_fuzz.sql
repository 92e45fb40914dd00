-- The types' input functions as the server calls them, and the states that parallel workers send.
-- The first byte chooses which.
CREATE FUNCTION public.check_forms(value anyelement, sent bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    reread value%TYPE;
BEGIN
    reread := value::text;
    ASSERT reread = value AND receive(sent, value) = value, 'the value changed';
EXCEPTION WHEN data_exception THEN
    ASSERT false, SQLERRM;
END $$;

CREATE FUNCTION public.target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    bytes bytea := substr(input, 2);
BEGIN
    CASE get_byte(input, 0) % 8
    WHEN 0 THEN
        PERFORM check_forms(r, _resources_send(r)) FROM receive(bytes, NULL::resources) r;
    WHEN 1 THEN
        PERFORM check_forms(t, _timeline_send(t)) FROM receive(bytes, NULL::timeline) t;
    WHEN 2 THEN
        PERFORM check_forms(p, _periodic_timeline_send(p)) FROM receive(bytes, NULL::periodic_timeline) p;
    WHEN 3 THEN
        PERFORM check_forms(t, _timeline_send(t)) FROM CAST(convert_from(bytes, 'UTF8') AS timeline) t;
    WHEN 4 THEN
        PERFORM check_forms(p, _periodic_timeline_send(p))
        FROM CAST(convert_from(bytes, 'UTF8') AS periodic_timeline) p;
    WHEN 5 THEN
        PERFORM reserialize(bytes, '_pick_agg_deserialize', '_pick_agg_serialize');
    WHEN 6 THEN
        BEGIN
            PERFORM reserialize(bytes, '_resources_sum_deserialize', '_resources_sum_serialize');
        EXCEPTION WHEN data_corrupted THEN
        END;
    ELSE
        PERFORM check_forms(r, _resources_send(r)) FROM CAST(convert_from(bytes, 'UTF8') AS resources) r;
    END CASE;
END $$;
