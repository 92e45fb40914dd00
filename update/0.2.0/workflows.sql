-- Foreign keys, jobs and the scheduling cycle.

-- One general trigger replaces the keys that were written by hand.
DROP TRIGGER forget_deleted_metrics ON nodegroup.nodes;
DROP TRIGGER forget_truncated_metrics ON nodegroup.nodes;
DROP TRIGGER follow_deleted ON nodegroup.reservations;
DROP TRIGGER follow_truncated ON nodegroup.reservations;
DROP TRIGGER keep_id ON nodegroup.reservations;
DROP TRIGGER unlink_jobs ON nodegroup.reservations;
DROP TRIGGER follow_renamed ON nodegroup.dags;
DROP TRIGGER follow_deleted ON nodegroup.dags;
DROP TRIGGER follow_truncated ON nodegroup.dags;
DROP TRIGGER check_inserted ON nodegroup.jobs;
DROP TRIGGER follow_renamed ON nodegroup.jobs;
DROP TRIGGER follow_deleted ON nodegroup.jobs;
DROP TRIGGER follow_truncated ON nodegroup.jobs;
DROP TRIGGER check_inserted ON nodegroup.dependencies;
DROP TRIGGER check_updated ON nodegroup.dependencies;
DROP FUNCTION nodegroup._forget_metrics(), nodegroup._follow_reservation(), nodegroup._unlink_jobs(),
    nodegroup._follow_dags(), nodegroup._follow_jobs();
ALTER TABLE nodegroup.jobs DROP CONSTRAINT state_is_known;
\i src/workflow/dags/queue_columns.sql
\i src/workflow/triggers.sql
\i src/workflow/cycle/ready_jobs.sql
\i src/workflow/functions.sql
\i src/workflow/job_control.sql
\i src/workflow/job_status.sql
\i src/workflow/cycle/fair_share.sql
\i src/workflow/cycle/steady_queue.sql

-- A job that has run out or been released before the update has given its nodes up for good.
UPDATE nodegroup.jobs SET attempt = 1 WHERE state = 'running';
UPDATE nodegroup.reservations r SET overruns_at = coalesce(upper(during), 'infinity')
WHERE id IN (SELECT reservation FROM nodegroup.jobs WHERE state = 'running') AND during && tstzrange(now(), NULL);

-- In 0.1.0 a job kept the id of a deleted reservation, and a restarted sequence the ids of removed nodes.
UPDATE nodegroup.jobs j SET reservation = NULL
WHERE j.reservation IS NOT NULL AND NOT EXISTS (SELECT FROM nodegroup.reservations r WHERE r.id = j.reservation);
SELECT setval('nodegroup.nodes_id_seq', max(a.node_id)) FROM nodegroup.allocations a, nodegroup.nodes_id_seq s
WHERE a.node_id >= s.last_value + s.is_called::int AND NOT EXISTS (SELECT FROM nodegroup.nodes n WHERE n.id = a.node_id);
