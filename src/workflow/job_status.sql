CREATE FUNCTION nodegroup._blocked_jobs(dag text) RETURNS TABLE (job text, ancestor text, state text)
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 10 AS 'MODULE_PATHNAME', 'workflow_blocked_jobs';
COMMENT ON FUNCTION nodegroup._blocked_jobs(text) IS 'The jobs of a DAG that cannot start until somebody sees to an ancestor';

-- OFFSET has each DAG worked out once, and only if the query wants it.
-- A job that is past a lowered limit or pool still has all that it booked, so it is not broken.
CREATE VIEW nodegroup.job_status WITH (security_invoker) AS
SELECT d.name AS dag, j.name AS job, d.owner, coalesce(derived.state, j.state) AS state,
       CASE derived.state
           WHEN 'blocked' THEN format('job "%s" %s %s', j.ancestor, CASE j.ancestor_state WHEN 'failed' THEN 'has' ELSE 'is' END,
                                      j.ancestor_state)
           WHEN 'overdue' THEN 'its reservation has run out'
           WHEN 'broken' THEN coalesce(damaged.reason, 'its reservation has been released')
           ELSE j.reason END AS reason,
       (SELECT nodegroup.hostlist_agg(a.node) FROM nodegroup.allocations a
        WHERE a.reservation = r.id AND coalesce(upper(a.during), 'infinity') >= least(upper(r.during), nodegroup._now())) AS hosts,
       lower(r.during) AS starts, upper(r.during) AS ends,
       j.reservation, j.attempt, j.max_attempts, j.submitted_at, j.labels
FROM nodegroup.dags d
     CROSS JOIN LATERAL (
         SELECT j.name, j.state, j.reason, j.request, j.reservation, j.attempt, j.max_attempts, j.submitted_at, j.labels,
                b.ancestor, b.state AS ancestor_state
         FROM nodegroup.jobs j LEFT JOIN nodegroup._blocked_jobs(d.name) b ON b.job COLLATE "C" = j.name
         WHERE j.dag = d.name OFFSET 0) j
     LEFT JOIN nodegroup.reservations r ON r.id = j.reservation
     LEFT JOIN LATERAL (
         SELECT string_agg(DISTINCT cause, ', ' ORDER BY cause) || ' on ' || nodegroup.hostlist_agg(node) AS reason
         FROM nodegroup.conflicts c WHERE j.state = 'running' AND c.reservation = j.reservation
           AND c.cause NOT IN ('limit', 'pool')) AS damaged ON true
     CROSS JOIN LATERAL (SELECT CASE
         WHEN j.ancestor IS NOT NULL THEN 'blocked'
         WHEN j.state <> 'running' THEN NULL
         WHEN j.reason = 'preempted' AND NOT r.during && tstzrange(nodegroup._now(), NULL) THEN 'waiting'
         WHEN r.overruns_at <= nodegroup._now() THEN 'overdue'
         WHEN damaged.reason IS NOT NULL OR NOT r.during && tstzrange(nodegroup._now(), NULL) THEN 'broken'
     END) AS derived (state);
COMMENT ON VIEW nodegroup.job_status IS 'What each job is doing, and why';
COMMENT ON COLUMN nodegroup.job_status.state IS 'That of jobs, or else overdue, broken or blocked';
COMMENT ON COLUMN nodegroup.job_status.hosts IS 'A hostlist of the nodes that it holds, or held last';

CREATE VIEW nodegroup.dag_status WITH (security_invoker) AS
SELECT d.name AS dag, d.owner, count(s.job) AS jobs,
       count(*) FILTER (WHERE s.state = 'waiting') AS waiting,
       count(*) FILTER (WHERE s.state = 'planned') AS planned,
       count(*) FILTER (WHERE s.state = 'running') AS running,
       count(*) FILTER (WHERE s.state = 'overdue') AS overdue,
       count(*) FILTER (WHERE s.state = 'broken') AS broken,
       count(*) FILTER (WHERE s.state = 'held') AS held,
       count(*) FILTER (WHERE s.state = 'blocked') AS blocked,
       count(*) FILTER (WHERE s.state = 'impossible') AS impossible,
       count(*) FILTER (WHERE s.state = 'succeeded') AS succeeded,
       count(*) FILTER (WHERE s.state = 'failed') AS failed,
       count(*) FILTER (WHERE s.state = 'cancelled') AS cancelled
FROM nodegroup.dags d LEFT JOIN nodegroup.job_status s ON s.dag = d.name
GROUP BY d.name, d.owner;
COMMENT ON VIEW nodegroup.dag_status IS 'How many jobs of each DAG are in each state of job_status';
