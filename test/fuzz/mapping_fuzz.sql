-- Under any mapping that attach takes, the source's own writes succeed.
CREATE TABLE public.assets (id int, hostname text, rack_id int, tags text[], cores numeric, ram_mb text,
                            load float8, in_service boolean, extra jsonb);
INSERT INTO assets VALUES (1, 'a1', 7, '{x,y}', 8, '4096', 0.5, true, '{"k": 1}'),
                          (2, 'a2', NULL, '{}', 0.5, '2 GiB', 'NaN', false, '"text"');

CREATE FUNCTION public.target(input text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM attach('assets', merge_lines(input));
    BEGIN
        INSERT INTO assets VALUES (3, input, -1, ARRAY[input, NULL], -1, input, 1e300, NULL, '[[]]');
        UPDATE assets SET hostname = 'b' || id, cores = cores + 1;
        DELETE FROM assets WHERE id = 1;
    EXCEPTION WHEN OTHERS THEN
        ASSERT false, SQLERRM;
    END;
END $$;
