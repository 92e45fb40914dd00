-- A dump leaves this out, since a cycle can sum the allocations again.
CREATE TABLE nodegroup._settled_usage (
    owner text NOT NULL,
    hours double precision[] NOT NULL,
    until timestamptz NOT NULL,
    settings text NOT NULL
);
ALTER TABLE nodegroup._settled_usage REPLICA IDENTITY FULL;
COMMENT ON TABLE nodegroup._settled_usage IS 'internal: each owner''s faded resource-hours up to an instant, which spare a cycle a long history';
COMMENT ON COLUMN nodegroup._settled_usage.settings IS 'the half-life, and the terms that the hours are of';

CREATE FUNCTION nodegroup.fair_shares()
RETURNS TABLE (account text, shares double precision, usage double precision, fair_share double precision)
LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 100 AS 'MODULE_PATHNAME', 'workflow_fair_shares';
COMMENT ON FUNCTION nodegroup.fair_shares() IS 'Ranks the owners by the Fair Tree rule, the most deserving first';
