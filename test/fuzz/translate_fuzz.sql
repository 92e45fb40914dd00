-- Any job, XML included, is refused or gives a request whose only fault can be a term unknown here.
SET nodegroup.search_budget = 2000;

CREATE FUNCTION public.target(input text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    request jsonb := translate_job(input);
BEGIN
    PERFORM FROM pick(request);
EXCEPTION WHEN invalid_parameter_value THEN
    ASSERT SQLERRM NOT LIKE 'unknown request key%', SQLERRM;
END $$;
