CREATE TABLE nodegroup._ready_jobs (
    dag text COLLATE "C" NOT NULL,
    job text COLLATE "C" NOT NULL,
    since timestamptz NOT NULL,
    PRIMARY KEY (dag, job)
);
COMMENT ON TABLE nodegroup._ready_jobs IS 'internal: when a cycle first found each unstarted job with a max_wait ready';
SELECT pg_catalog.pg_extension_config_dump('nodegroup._ready_jobs', '');

SELECT nodegroup._create_foreign_key('_ready_jobs', '{dag}', 'dags', '{name}', missing => 'DAG "%s" does not exist');
SELECT nodegroup._create_foreign_key('_ready_jobs', '{dag,job}', 'jobs', '{dag,name}', missing => 'DAG "%s" has no job "%s"');
