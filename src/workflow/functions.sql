CREATE FUNCTION nodegroup._check_scheme(scheme text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'workflow_check_scheme';
COMMENT ON FUNCTION nodegroup._check_scheme(text) IS 'The name of a priority scheme, or an error that lists them';

CREATE FUNCTION nodegroup._check_job_request(request jsonb) RETURNS jsonb
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'workflow_check_job_request';
COMMENT ON FUNCTION nodegroup._check_job_request(jsonb) IS 'A job''s request, or an error if the cycle could not parse it';

CREATE FUNCTION nodegroup.add_dag(name text, priority bigint DEFAULT 0, scheme text DEFAULT 'explicit_plus_dag')
RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO nodegroup.dags (name, priority, scheme)
    VALUES (name, coalesce(priority, 0), nodegroup._check_scheme(coalesce(scheme, 'explicit_plus_dag')));
END;
COMMENT ON FUNCTION nodegroup.add_dag(text, bigint, text) IS 'Adds an empty DAG';

CREATE FUNCTION nodegroup.add_job(dag text, name text, priority bigint DEFAULT 0, request jsonb DEFAULT NULL,
                                  parents text[] DEFAULT '{}', subdag text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    prefix text := coalesce(subdag || '/', '');
BEGIN
    INSERT INTO nodegroup.jobs (dag, name, priority, request, subdag)
    VALUES (dag, prefix || name, coalesce(priority, 0), nodegroup._check_job_request(request), subdag);
    IF cardinality(parents) > 0 THEN
        INSERT INTO nodegroup.dependencies (dag, parent, child)
        SELECT DISTINCT dag, prefix || parent, prefix || name FROM unnest(parents) AS parent;
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup.add_job(text, text, bigint, jsonb, text[], text)
IS 'Adds a job that waits for its parents, to a DAG or to the sub-DAG that another job stands for';

CREATE FUNCTION nodegroup.import_dag(name text, body text, files jsonb DEFAULT '{}', priority bigint DEFAULT 0)
RETURNS int LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_import_dag';
COMMENT ON FUNCTION nodegroup.import_dag(text, text, jsonb, bigint) IS 'Adds the DAG in a DAGMan file and counts its jobs';

CREATE FUNCTION nodegroup.job_priorities(dag text, scheme text DEFAULT NULL)
RETURNS TABLE (job text, explicit bigint, effective bigint)
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'workflow_job_priorities';
COMMENT ON FUNCTION nodegroup.job_priorities(text, text) IS 'Each job''s own priority, and its effective one under a scheme';

CREATE FUNCTION nodegroup.schedule(max_jobs int DEFAULT NULL)
RETURNS TABLE (dag text, job text, outcome text, reservation bigint, during tstzrange)
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_schedule';
COMMENT ON FUNCTION nodegroup.schedule(int) IS 'Books the ready jobs in priority order, each at its earliest start';

CREATE FUNCTION nodegroup._finish_job(dag text, job text, succeeded boolean, reservation bigint)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    stored record;
BEGIN
    IF num_nulls(dag, job, succeeded) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'dag, job and succeeded must not be null';
    END IF;
    IF EXISTS (SELECT FROM nodegroup.jobs j WHERE j.subdag = job COLLATE "C" AND j.dag = _finish_job.dag COLLATE "C") THEN
        RAISE invalid_parameter_value USING MESSAGE = format('job "%s" stands for a sub-DAG', job),
            HINT = 'It finishes when the jobs within it have.';
    END IF;
    -- The lock waits for a cycle that is starting the job, and for another call that is finishing it.
    SELECT j.state, j.reservation INTO stored FROM nodegroup.jobs j
    WHERE j.dag = _finish_job.dag COLLATE "C" AND j.name = job COLLATE "C" FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('DAG "%s" has no job "%s"', dag, job);
    END IF;
    IF stored.state IN ('succeeded', 'failed')
       OR reservation IS NOT NULL AND reservation IS DISTINCT FROM stored.reservation THEN
        RETURN;
    END IF;
    IF stored.state <> 'running' THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('job "%s" of DAG "%s" has not started', job, dag),
            DETAIL = format('Its state is "%s".', stored.state),
            HINT = 'To pass over a job, set its state with UPDATE.';
    END IF;
    UPDATE nodegroup.jobs j SET state = CASE WHEN succeeded THEN 'succeeded' ELSE 'failed' END, reason = NULL
    WHERE j.dag = _finish_job.dag COLLATE "C" AND j.name = job COLLATE "C";
END
$$;
COMMENT ON FUNCTION nodegroup._finish_job(text, text, boolean, bigint) IS 'The work of finish_job, with the rights of its caller';

CREATE FUNCTION nodegroup.finish_job(dag text, job text, succeeded boolean DEFAULT true, reservation bigint DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_finish_job';
COMMENT ON FUNCTION nodegroup.finish_job(text, text, boolean, bigint) IS 'Records how a running job ended, and frees its nodes';
