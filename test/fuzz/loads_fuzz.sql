-- Any object of load reports is taken without an error, but for the reports that come back.
CREATE FUNCTION public.target(input text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    reports constant jsonb := input::jsonb;
    rejected text[];
BEGIN
    IF jsonb_typeof(reports) = 'object' THEN
        BEGIN
            rejected := ARRAY(SELECT node FROM report_loads(reports));
        EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
            ASSERT false, 'one report failed the call';
        END;
        ASSERT reports ?& rejected, 'a node that made no report was rejected';
        ASSERT NOT EXISTS (SELECT FROM verify_index()), 'the index differs';
    END IF;
END $$;
