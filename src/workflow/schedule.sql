CREATE FUNCTION nodegroup._release_job() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_release_job';
COMMENT ON FUNCTION nodegroup._release_job() IS 'Releases the reservation of a job that no longer needs it';

CREATE TRIGGER release_updated AFTER UPDATE ON nodegroup.jobs
FOR EACH ROW WHEN (old.state IN ('planned', 'running') AND new.state NOT IN ('planned', 'running'))
EXECUTE FUNCTION nodegroup._release_job();
CREATE TRIGGER release_deleted AFTER DELETE ON nodegroup.jobs
FOR EACH ROW WHEN (old.state IN ('planned', 'running')) EXECUTE FUNCTION nodegroup._release_job();

CREATE FUNCTION nodegroup._release_jobs() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM nodegroup.release(id) FROM nodegroup.reservations
    WHERE id IN (SELECT reservation FROM nodegroup.jobs WHERE state IN ('planned', 'running'));
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION nodegroup._release_jobs() IS 'Releases the reservations of all jobs';

CREATE TRIGGER release_truncated BEFORE TRUNCATE ON nodegroup.jobs
FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._release_jobs();

CREATE FUNCTION nodegroup._unlink_jobs() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_unlink_jobs';
COMMENT ON FUNCTION nodegroup._unlink_jobs() IS 'Unlinks jobs from truncated reservations';

CREATE TRIGGER unlink_jobs AFTER TRUNCATE ON nodegroup.reservations
FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._unlink_jobs();

CREATE FUNCTION nodegroup.schedule(max_jobs int DEFAULT NULL)
RETURNS TABLE (dag text, job text, outcome text, reservation bigint, during tstzrange)
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_schedule';
COMMENT ON FUNCTION nodegroup.schedule(int) IS 'Books the ready jobs in priority order, each at its earliest start';

CREATE FUNCTION nodegroup.finish_job(dag text, job text, succeeded boolean DEFAULT true)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
BEGIN
    IF num_nulls(dag, job, succeeded) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'dag, job and succeeded must not be null';
    END IF;
    IF EXISTS (SELECT FROM nodegroup.jobs j WHERE j.subdag = job COLLATE "C" AND j.dag = finish_job.dag COLLATE "C") THEN
        RAISE invalid_parameter_value USING MESSAGE = format('job "%s" stands for a sub-DAG', job),
            HINT = 'It finishes when the jobs within it have.';
    END IF;
    UPDATE nodegroup.jobs j SET state = CASE WHEN succeeded THEN 'succeeded' ELSE 'failed' END, reason = NULL
    WHERE j.dag = finish_job.dag COLLATE "C" AND j.name = job COLLATE "C";
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('DAG "%s" has no job "%s"', dag, job);
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup.finish_job(text, text, boolean) IS 'Records how a job ended, and frees its nodes';
