-- Each public function here checks whose DAG it is (manage.c), and then calls its namesake with an underscore.

-- The lock waits for a cycle that is starting the job, and for another call that is changing it.
CREATE FUNCTION nodegroup._lock_job(dag text, job text, OUT state text, OUT reservation bigint, OUT is_subdag boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
BEGIN
    SELECT j.state, j.reservation,
           EXISTS (SELECT FROM nodegroup.jobs member WHERE member.subdag = j.name AND member.dag = j.dag)
    INTO state, reservation, is_subdag FROM nodegroup.jobs j
    WHERE j.dag = _lock_job.dag COLLATE "C" AND j.name = job COLLATE "C" FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('DAG "%s" has no job "%s"', dag, job);
    END IF;
END
$$;
COMMENT ON FUNCTION nodegroup._lock_job(text, text) IS 'Locks a job, or raises if there is none';

CREATE FUNCTION nodegroup._jobs_within(dag text, job text) RETURNS text[] LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    WITH RECURSIVE within (name) AS (
        SELECT job COLLATE "C"
        UNION ALL
        SELECT j.name FROM within w JOIN nodegroup.jobs j ON j.subdag = w.name AND j.dag = _jobs_within.dag COLLATE "C")
    SELECT array_agg(name) FROM within;
END;
COMMENT ON FUNCTION nodegroup._jobs_within(text, text) IS 'A job and, if it stands for a sub-DAG, all jobs within it';

CREATE FUNCTION nodegroup._finish_job(dag text, job text, succeeded boolean, reservation bigint, exit_status int)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    stored record := nodegroup._lock_job(dag, job);
BEGIN
    IF stored.is_subdag THEN
        RAISE invalid_parameter_value USING MESSAGE = format('job "%s" stands for a sub-DAG', job),
            HINT = 'It finishes when the jobs within it have.';
    END IF;
    IF stored.state IN ('succeeded', 'failed', 'cancelled')
       OR reservation IS NOT NULL AND reservation IS DISTINCT FROM stored.reservation THEN
        RETURN;
    END IF;
    -- A job that was displaced has not failed. It waits again, and the next cycle reports it.
    UPDATE nodegroup.jobs j SET state = 'waiting'
    WHERE j.dag = _finish_job.dag COLLATE "C" AND j.name = job COLLATE "C"
      AND j.reason = 'preempted' AND (j.state = 'waiting' OR j.state = 'running' AND NOT succeeded);
    IF FOUND THEN
        RETURN;
    END IF;
    IF stored.state <> 'running' THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('job "%s" of DAG "%s" has not started', job, dag),
            DETAIL = format('Its state is "%s".', stored.state),
            HINT = 'cancel_job gives it up. To pass over a job, set its state with UPDATE.';
    END IF;
    -- A job that plain SQL has started is in its first attempt, although no cycle has counted that.
    UPDATE nodegroup.jobs j SET (state, reservation, reason) = (
        SELECT CASE WHEN succeeded THEN 'succeeded' WHEN retries THEN 'waiting' ELSE 'failed' END,
               CASE WHEN NOT retries THEN j.reservation END, NULL
        FROM (SELECT NOT succeeded AND greatest(j.attempt, 1) < j.max_attempts
                     AND (j.labels ->> 'unless_exit' = exit_status::text) IS NOT TRUE) AS verdict (retries))
    WHERE j.dag = _finish_job.dag COLLATE "C" AND j.name = job COLLATE "C";
END
$$;
COMMENT ON FUNCTION nodegroup._finish_job(text, text, boolean, bigint, int) IS 'The work of finish_job, with the rights of its caller';

CREATE FUNCTION nodegroup.finish_job(dag text, job text, succeeded boolean DEFAULT true, reservation bigint DEFAULT NULL,
                                     exit_status int DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_finish_job';
COMMENT ON FUNCTION nodegroup.finish_job(text, text, boolean, bigint, int) IS 'Records how a running job ended, and frees its nodes';

CREATE FUNCTION nodegroup._cancel_job(dag text, job text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    stored record := nodegroup._lock_job(dag, job);
    names constant text[] := nodegroup._jobs_within(dag, job);
BEGIN
    UPDATE nodegroup.jobs j SET state = 'cancelled', reason = NULL
    WHERE j.dag = _cancel_job.dag COLLATE "C" AND j.name = ANY (names COLLATE "C")
      AND j.state NOT IN ('succeeded', 'failed', 'cancelled');
END
$$;
COMMENT ON FUNCTION nodegroup._cancel_job(text, text) IS 'The work of cancel_job, with the rights of its caller';

CREATE FUNCTION nodegroup.cancel_job(dag text, job text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_cancel_job';
COMMENT ON FUNCTION nodegroup.cancel_job(text, text) IS 'Gives up an unfinished job and frees its nodes; its descendants never start';

CREATE FUNCTION nodegroup._hold_job(dag text, job text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    stored record := nodegroup._lock_job(dag, job);
BEGIN
    IF stored.state IN ('succeeded', 'failed', 'cancelled') OR stored.state = 'running' AND NOT stored.is_subdag THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('job "%s" of DAG "%s" is not waiting to start', job, dag),
            DETAIL = format('Its state is "%s".', stored.state),
            HINT = 'Call requeue_job first, in the same transaction.';
    END IF;
    UPDATE nodegroup.jobs j SET state = 'held', reservation = NULL, reason = NULL
    WHERE j.dag = _hold_job.dag COLLATE "C" AND j.name = job COLLATE "C";
END
$$;
COMMENT ON FUNCTION nodegroup._hold_job(text, text) IS 'The work of hold_job, with the rights of its caller';

CREATE FUNCTION nodegroup.hold_job(dag text, job text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_hold_job';
COMMENT ON FUNCTION nodegroup.hold_job(text, text) IS 'Keeps a job from starting until requeue_job';

-- The next cycle works out anew how far the sub-DAGs around the job are.
CREATE FUNCTION nodegroup._requeue_job(dag text, job text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    stored record := nodegroup._lock_job(dag, job);
    names text[] := ARRAY(
        WITH RECURSIVE around (name) AS (
            SELECT job COLLATE "C"
            UNION ALL
            SELECT j.subdag FROM around a JOIN nodegroup.jobs j ON j.dag = _requeue_job.dag COLLATE "C" AND j.name = a.name)
        TABLE around);
BEGIN
    IF stored.is_subdag AND stored.state <> 'held' THEN
        names := names || nodegroup._jobs_within(dag, job);
    END IF;
    UPDATE nodegroup.jobs j SET state = 'waiting', reservation = NULL, reason = NULL
    WHERE j.dag = _requeue_job.dag COLLATE "C" AND j.name = ANY (names COLLATE "C")
      AND (j.state IN ('failed', 'cancelled') OR j.name = job COLLATE "C" AND j.state NOT IN ('waiting', 'planned'));
END
$$;
COMMENT ON FUNCTION nodegroup._requeue_job(text, text) IS 'The work of requeue_job, with the rights of its caller';

CREATE FUNCTION nodegroup.requeue_job(dag text, job text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_requeue_job';
COMMENT ON FUNCTION nodegroup.requeue_job(text, text) IS 'Makes a held, running or finished job wait again';

CREATE FUNCTION nodegroup.cancel_dag(dag text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_cancel_dag';
COMMENT ON FUNCTION nodegroup.cancel_dag(text) IS 'Cancels all unfinished jobs of a DAG';

CREATE FUNCTION nodegroup.delete_dag(dag text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_delete_dag';
COMMENT ON FUNCTION nodegroup.delete_dag(text) IS 'Deletes a DAG with its jobs, and frees their nodes';
