-- A request that reads gets one answer from explain, pick and reserve, and breaks no booking.
SET nodegroup.search_budget = 2000;
CREATE TABLE public.old_conflicts AS SELECT reservation, node, cause FROM conflicts;

CREATE FUNCTION public.target(input text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    request jsonb := merge_lines(input);
    verdict text := (SELECT detail FROM explain(request) WHERE step = 'verdict');
    picked text[];
BEGIN
    IF verdict = 'undecided' THEN
        RETURN;
    END IF;
    picked := ARRAY(SELECT (node, share, during, part)::text FROM pick(request));
    ASSERT (picked <> '{}') = (verdict = 'fits'), 'explain and pick disagree';
    PERFORM FROM groups(request);
    IF NOT request ? 'every' AND request::text !~ 'filter' THEN
        PERFORM openings(request, NULL);
    END IF;

    ASSERT picked = ARRAY(SELECT (node, share, during, part)::text FROM try_reserve(request)),
        'pick and reserve disagree';
    IF picked <> '{}' THEN
        ASSERT NOT EXISTS (SELECT reservation, node, cause FROM conflicts EXCEPT TABLE old_conflicts), 'the booking made a conflict';
    END IF;
END $$;
