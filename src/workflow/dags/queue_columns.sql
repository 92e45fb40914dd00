-- These came after the first release, so a site's own columns may stand before them.
ALTER TABLE nodegroup.dags
    ADD owner text CONSTRAINT owner_has_1_to_1000_bytes CHECK (octet_length(owner) BETWEEN 1 AND 1000),
    ADD throttles jsonb NOT NULL DEFAULT '{}' CONSTRAINT throttles_map_categories_to_counts CHECK (
        jsonb_typeof(throttles) = 'object'
        AND NOT throttles @? 'strict $.* ? (@.type() != "number" || @ < 0 || @ > 2147483647 || @ != @.floor())');
CREATE INDEX dags_by_owner ON nodegroup.dags (owner) WHERE owner IS NOT NULL;
COMMENT ON COLUMN nodegroup.dags.owner IS 'of its jobs'' reservations; NULL for whoever runs the cycle';
COMMENT ON COLUMN nodegroup.dags.throttles IS 'how many jobs of each category may be booked at once';

ALTER TABLE nodegroup.jobs
    ADD submitted_at timestamptz NOT NULL DEFAULT pg_catalog.statement_timestamp(),
    ADD attempt integer NOT NULL DEFAULT 0 CONSTRAINT attempt_is_0_to_1e9 CHECK (attempt BETWEEN 0 AND 1000000000),
    ADD max_attempts integer NOT NULL DEFAULT 1 CONSTRAINT max_attempts_is_positive CHECK (max_attempts > 0),
    ADD labels jsonb CONSTRAINT labels_are_an_object CHECK (jsonb_typeof(labels) = 'object'),
    ADD category text COLLATE "C",
    ADD submitted_by text,
    ADD CONSTRAINT state_is_known
        CHECK (state IN ('waiting', 'planned', 'running', 'impossible', 'held', 'succeeded', 'failed', 'cancelled'));
CREATE INDEX jobs_unfinished ON nodegroup.jobs (dag) WHERE state NOT IN ('succeeded', 'failed', 'cancelled');
CREATE INDEX jobs_preempted ON nodegroup.jobs (reservation) WHERE reason = 'preempted';
CREATE INDEX jobs_in_subdags ON nodegroup.jobs (dag) WHERE subdag IS NOT NULL;
COMMENT ON COLUMN nodegroup.jobs.attempt IS 'how often a cycle has started it';
COMMENT ON COLUMN nodegroup.jobs.max_attempts IS 'a job that fails in an earlier attempt waits again';
COMMENT ON COLUMN nodegroup.jobs.labels IS 'what a launcher needs, such as the command';
COMMENT ON COLUMN nodegroup.jobs.category IS 'a key of its DAG''s throttles';
COMMENT ON COLUMN nodegroup.jobs.submitted_by IS 'the booker whose rights bind the cycle when it books the job; NULL for an admin''s job';
