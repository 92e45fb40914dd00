CREATE FUNCTION nodegroup._check_scheme(scheme text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'workflow_check_scheme';
COMMENT ON FUNCTION nodegroup._check_scheme(text) IS 'The name of a priority scheme, or an error that lists them';

CREATE FUNCTION nodegroup._check_job_request(request jsonb) RETURNS jsonb
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'workflow_check_job_request';
COMMENT ON FUNCTION nodegroup._check_job_request(jsonb) IS 'A job''s request, or an error if the cycle could not parse it';

CREATE FUNCTION nodegroup.add_dag(name text, priority bigint DEFAULT 0, scheme text DEFAULT 'explicit_plus_dag',
                                  owner text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_add_dag';
COMMENT ON FUNCTION nodegroup.add_dag(text, bigint, text, text) IS 'Adds an empty DAG';

CREATE FUNCTION nodegroup._add_job(dag text, name text, priority bigint, request jsonb, parents text[], subdag text,
                                   max_attempts int, labels jsonb, category text, submitted_by text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    prefix text := coalesce(subdag || '/', '');
BEGIN
    INSERT INTO nodegroup.jobs (dag, name, priority, request, subdag, max_attempts, labels, category, submitted_by)
    VALUES (dag, prefix || name, coalesce(priority, 0), nodegroup._check_job_request(request), subdag,
            coalesce(max_attempts, 1), labels, category, submitted_by);
    IF cardinality(parents) > 0 THEN
        INSERT INTO nodegroup.dependencies (dag, parent, child)
        SELECT DISTINCT dag, prefix || parent, prefix || name FROM unnest(parents) AS parent;
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup._add_job(text, text, bigint, jsonb, text[], text, int, jsonb, text, text)
IS 'The work of add_job, with the rights of its caller';

CREATE FUNCTION nodegroup.add_job(dag text, name text, priority bigint DEFAULT 0, request jsonb DEFAULT NULL,
                                  parents text[] DEFAULT '{}', subdag text DEFAULT NULL, max_attempts int DEFAULT 1,
                                  labels jsonb DEFAULT NULL, category text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_add_job';
COMMENT ON FUNCTION nodegroup.add_job(text, text, bigint, jsonb, text[], text, int, jsonb, text)
IS 'Adds a job that waits for its parents, to a DAG or to the sub-DAG that another job stands for';

CREATE FUNCTION nodegroup.import_dag(name text, body text, files jsonb DEFAULT '{}', priority bigint DEFAULT 0,
                                     owner text DEFAULT NULL)
RETURNS int LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_import_dag';
COMMENT ON FUNCTION nodegroup.import_dag(text, text, jsonb, bigint, text) IS 'Adds the DAG in a DAGMan file and counts its jobs';

CREATE FUNCTION nodegroup.job_priorities(dag text, scheme text DEFAULT NULL)
RETURNS TABLE (job text, explicit bigint, effective bigint)
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'workflow_job_priorities';
COMMENT ON FUNCTION nodegroup.job_priorities(text, text) IS 'Each job''s own priority, and its effective one under a scheme';

CREATE FUNCTION nodegroup.schedule(max_jobs int DEFAULT NULL, plan_depth int DEFAULT NULL)
RETURNS TABLE (dag text, job text, outcome text, reservation bigint, during tstzrange, nodes text[])
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_schedule';
COMMENT ON FUNCTION nodegroup.schedule(int, int) IS 'Books the ready jobs in priority order, each at its earliest start';

CREATE FUNCTION nodegroup._owns_job(dag text, submitted_by text) RETURNS boolean
LANGUAGE c STABLE PARALLEL RESTRICTED COST 100 AS 'MODULE_PATHNAME', 'workflow_owns_job';
COMMENT ON FUNCTION nodegroup._owns_job(text, text) IS 'Whether the cycle places a job with rights that the current role can take on';
