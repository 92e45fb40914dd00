CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\set SHOW_CONTEXT never

-- HTCondor's own priority test, built call by call.
SELECT add_dag('p', 7);
SELECT count(add_job('p', name, priority, parents => parents::text[], subdag => subdag))
FROM (VALUES ('A', 60, '{}', NULL), ('B', NULL, '{A,A}', NULL), ('C', 5, '{}', NULL),
             ('subD', 100, '{C}', NULL), ('subE', -20, '{C}', NULL),
             ('D', 10, '{}', 'subD'), ('E', 0, '{}', 'subD'), ('F', 30, '{}', 'subE'))
     AS job (name, priority, parents, subdag);
CREATE TEMP VIEW by_scheme AS
SELECT scheme, string_agg(job || '=' || effective, ' ' ORDER BY job COLLATE "C") AS effective
FROM unnest('{explicit_plus_dag,max,max_plus_dag,sum}'::text[]) AS scheme, job_priorities('p', scheme)
GROUP BY scheme ORDER BY scheme;
TABLE by_scheme;

-- Raising and lowering leaves no trace.
CREATE TEMP TABLE before AS TABLE by_scheme;
UPDATE dags SET priority = 1000;
TABLE by_scheme;
UPDATE dags SET priority = 7, scheme = 'sum';
UPDATE jobs SET priority = priority WHERE name IN ('A', 'subD');
TABLE by_scheme EXCEPT TABLE before;
SELECT * FROM job_priorities('p') WHERE job = 'subD/D';

SELECT * FROM job_priorities('p', 'min');
SELECT * FROM job_priorities('q');
SELECT * FROM job_priorities(NULL);
SELECT add_dag('q', scheme => 'min');
SELECT add_job('q', 'A');
SELECT add_job('p', 'A');
SELECT add_job('p', 'G', parents => '{a}');
SELECT add_job('p', 'G', subdag => 'subX');

-- Cycles.
SELECT add_job('p', 'G', parents => '{G}');
INSERT INTO dependencies VALUES ('p', 'B', 'C'), ('p', 'subE', 'A');
INSERT INTO dependencies VALUES ('p', 'B', 'C');
UPDATE dependencies SET child = 'A' WHERE child = 'subD';
INSERT INTO dependencies VALUES ('p', 'subD/D', 'subD');
\set VERBOSITY terse
INSERT INTO jobs (dag, name, subdag) VALUES ('p', 'X', 'Y'), ('p', 'Y', 'X');
\set VERBOSITY default
UPDATE jobs SET subdag = NULL WHERE name = 'subE/F';
UPDATE jobs SET dag = 'q' WHERE name = 'A';

-- Renaming and removal cascade.
SELECT add_job('p', 'G', parents => '{D}', subdag => 'subD');
SELECT add_job('p', 'H', subdag => 'subD/G');
UPDATE jobs SET name = 'S' WHERE name = 'subD';
UPDATE dags SET name = 'q';
SELECT dag, name, subdag FROM jobs ORDER BY id;
SELECT * FROM dependencies ORDER BY parent, child;
UPDATE jobs SET state = 'succeeded' WHERE name = 'B';
DELETE FROM jobs WHERE name IN ('S', 'B');
SELECT array(SELECT name FROM jobs ORDER BY id), array(SELECT parent || '>' || child FROM dependencies);
DELETE FROM dags;
SELECT (SELECT count(*) FROM jobs) AS jobs, (SELECT count(*) FROM dependencies) AS dependencies;

-- Each diamond doubles a sum.
SELECT add_dag('diamonds', 1, 'sum'), add_job('diamonds', 'm0');
SELECT count(add_job('diamonds', side || level, parents => CASE side
           WHEN 'm' THEN ARRAY['a' || level, 'b' || level] ELSE ARRAY['m' || level - 1] END))
FROM (SELECT * FROM generate_series(1, 62) AS level, unnest('{a,b,m}'::text[]) AS side
      ORDER BY level, side) AS job;
SELECT count(*) FROM job_priorities('diamonds');
DELETE FROM jobs WHERE name LIKE '%62';
SELECT max(effective) FROM job_priorities('diamonds');
TRUNCATE dags;
SELECT (SELECT count(*) FROM jobs) AS jobs, (SELECT count(*) FROM dependencies) AS dependencies;

-- A chain costs a few rows read per edge, whichever end it grows from and however it is written.
SELECT add_dag('chain', 1, 'sum');
INSERT INTO jobs (dag, name) SELECT 'chain', n FROM generate_series(1, 3000) AS n;
CREATE TEMP VIEW edges_read AS
SELECT pg_stat_get_xact_tuples_fetched('dependencies_pkey'::regclass)
     + pg_stat_get_xact_tuples_fetched('dependencies_by_child'::regclass) AS fetched;
BEGIN;
TABLE edges_read \gset
INSERT INTO dependencies SELECT 'chain', n, n + 1 FROM generate_series(1000, 1999) AS n;
DO $$ BEGIN
    FOR n IN 1..999 LOOP
        INSERT INTO dependencies VALUES ('chain', 1000 - n, 1001 - n);
        INSERT INTO dependencies VALUES ('chain', 1999 + n, 2000 + n);
    END LOOP;
END $$;
SELECT fetched - :fetched BETWEEN 1000 AND 10000 AS linear FROM edges_read;
COMMIT;
SELECT max(effective) FROM job_priorities('chain');
INSERT INTO dependencies VALUES ('chain', '2999', '1');

-- Privileges and row security bind readers, and hide no cycle.
CREATE ROLE regress_dag_user;
SET ROLE regress_dag_user;
SELECT count(*) FROM job_priorities('chain');
RESET ROLE;
GRANT SELECT, INSERT ON dags, jobs, dependencies TO regress_dag_user;
ALTER TABLE jobs ENABLE ROW LEVEL SECURITY;
ALTER TABLE dependencies ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON jobs USING (name IN ('1', '2', '9'));
CREATE POLICY few ON dependencies USING (child IN ('1', '2', '9'));
SET ROLE regress_dag_user;
SELECT * FROM job_priorities('chain') ORDER BY job;
INSERT INTO dependencies VALUES ('chain', '9', '1');
RESET ROLE;

TRUNCATE dags, jobs, dependencies;
DROP VIEW by_scheme, edges_read;
DROP EXTENSION nodegroup;
DROP ROLE regress_dag_user;
