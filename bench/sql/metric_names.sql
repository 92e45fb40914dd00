-- In each round a node reports one metric of a new name, in place of the last, and the index reads it.
CREATE PROCEDURE public.rename_metrics(first integer, last integer) LANGUAGE plpgsql AS $$
BEGIN
    FOR round IN first .. last LOOP
        UPDATE metrics SET metrics = jsonb_build_object('load_avg', 1, 'job_' || round, 1) WHERE node_id = 1 + round % 10 * 500;
        COMMIT;
        PERFORM FROM pick('{"rank": "load_avg"}');
    END LOOP;
END
$$;
