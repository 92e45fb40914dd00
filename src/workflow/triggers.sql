SELECT nodegroup._create_foreign_key(referencing, '{dag}', 'dags', '{name}',
    missing => 'DAG "%s" does not exist', hint => 'Create it with add_dag or import_dag.')
FROM unnest('{jobs,dependencies}'::text[]) AS referencing;
SELECT nodegroup._create_foreign_key('dependencies', ARRAY['dag', job], 'jobs', '{dag,name}', missing => 'DAG "%s" has no job "%s"')
FROM unnest('{parent,child}'::text[]) AS job;
SELECT nodegroup._create_foreign_key('jobs', '{dag,subdag}', 'jobs', '{dag,name}', missing => 'DAG "%s" has no job "%s"',
    also_set => 'name = $3 || substr(name, length($2) + 1)');

-- A restarted sequence hands the id of a removed reservation to another, which the job must not release.
SELECT nodegroup._create_foreign_key('jobs', '{reservation}', 'reservations', '{id}', missing => 'reservation %s does not exist',
    on_delete => 'set null', on_rename => NULL);
CREATE INDEX jobs_by_reservation ON nodegroup.jobs (reservation) WHERE reservation IS NOT NULL;

-- Triggers fire in name order. These two come before those of the keys.
CREATE FUNCTION nodegroup._check_jobs() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_check_jobs';
COMMENT ON FUNCTION nodegroup._check_jobs() IS 'Refuses to move a job, or to delete one that others still wait for';

CREATE TRIGGER check_moved AFTER UPDATE OF dag, subdag ON nodegroup.jobs
FOR EACH ROW WHEN ((old.dag, old.subdag) IS DISTINCT FROM (new.dag, new.subdag)) EXECUTE FUNCTION nodegroup._check_jobs();
CREATE TRIGGER check_deleted AFTER DELETE ON nodegroup.jobs
REFERENCING OLD TABLE AS gone FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._check_jobs();

CREATE FUNCTION nodegroup._check_job_units() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_check_units';
COMMENT ON FUNCTION nodegroup._check_job_units() IS 'Refuses a new request with a small size that has no unit';

CREATE TRIGGER check_inserted_units AFTER INSERT ON nodegroup.jobs
REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._check_job_units();
CREATE TRIGGER check_updated_units AFTER UPDATE OF request ON nodegroup.jobs
FOR EACH ROW WHEN (old.request IS DISTINCT FROM new.request) EXECUTE FUNCTION nodegroup._check_job_units();

-- These two come after those of the keys, which have then found and locked the jobs.
CREATE FUNCTION nodegroup._check_dependencies() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_check_dependencies';
COMMENT ON FUNCTION nodegroup._check_dependencies() IS 'Refuses cycles, and dependencies between different sub-DAGs';

CREATE TRIGGER verify_inserted AFTER INSERT ON nodegroup.dependencies
REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._check_dependencies();
CREATE TRIGGER verify_updated AFTER UPDATE ON nodegroup.dependencies
REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._check_dependencies();

CREATE FUNCTION nodegroup._release_job() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_release_job';
COMMENT ON FUNCTION nodegroup._release_job() IS 'Releases the reservation of a job that no longer needs it';

CREATE TRIGGER release_updated AFTER UPDATE ON nodegroup.jobs
FOR EACH ROW WHEN (old.state IN ('planned', 'running') AND new.state NOT IN ('planned', 'running'))
EXECUTE FUNCTION nodegroup._release_job();
CREATE TRIGGER release_deleted AFTER DELETE ON nodegroup.jobs
FOR EACH ROW WHEN (old.state IN ('planned', 'running')) EXECUTE FUNCTION nodegroup._release_job();

CREATE FUNCTION nodegroup._start_plan() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_start_plan';
COMMENT ON FUNCTION nodegroup._start_plan() IS 'Writes the event that a plan has not had, as its job starts';

CREATE TRIGGER plan_started AFTER UPDATE ON nodegroup.jobs
FOR EACH ROW WHEN (old.state = 'planned' AND new.state = 'running' AND old.reservation = new.reservation)
EXECUTE FUNCTION nodegroup._start_plan();

CREATE FUNCTION nodegroup._release_jobs() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'workflow_release_jobs';
COMMENT ON FUNCTION nodegroup._release_jobs() IS 'Releases the reservations of all jobs';

CREATE TRIGGER release_truncated BEFORE TRUNCATE ON nodegroup.jobs
FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._release_jobs();
