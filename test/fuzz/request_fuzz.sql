-- A request that reads gets one answer from explain, pick and reserve, and breaks no booking.
SET nodegroup.search_budget = 2000;

CREATE FUNCTION public.target(input text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    request jsonb := merge_lines(input);
    verdict text := (SELECT detail FROM explain(request) WHERE step = 'verdict');
    picked text[];
    broken bigint;
BEGIN
    IF verdict = 'undecided' THEN
        RETURN;
    END IF;
    picked := ARRAY(SELECT (node, share, during, part)::text FROM pick(request));
    ASSERT (picked <> '{}') = (verdict = 'fits'), 'explain and pick disagree';
    PERFORM FROM groups(request);

    broken := (SELECT count(*) FROM conflicts);
    ASSERT picked = ARRAY(SELECT (node, share, during, part)::text FROM try_reserve(request)),
        'pick and reserve disagree';
    ASSERT picked = '{}' OR broken = (SELECT count(*) FROM conflicts), 'the booking made a conflict';
END $$;
