CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
-- What a request makes of a name, read through the cache.
CREATE FUNCTION public.meaning(name text) RETURNS jsonb
RETURN (translate_job('request_' || name || ' = 2') -> 'per_node') - 'cpus';
-- The core obeys the rules that hold for a site.
SELECT name, kind FROM terms WHERE name IN ('cpus', 'memory', 'gpus', 'disk', 'os', 'arch', 'load_avg') ORDER BY name;
SELECT count(*) FROM aliases WHERE value IS NULL AND (name IN (SELECT name FROM terms)
    OR term NOT IN (SELECT name FROM terms) OR name <> lower(name));
SELECT count(*) FROM aliases a JOIN aliases b ON a.term = b.term AND a.value = b.name;
SELECT count(*) FROM (SELECT name FROM terms UNION ALL SELECT name FROM aliases WHERE value IS NULL) AS known
WHERE name IN ('site', 'rack', 'switch', 'city', 'cluster', 'model', 'type', 'node', 'host', 'load', 'temp');
-- It is fixed.
DELETE FROM terms;
UPDATE aliases SET term = 'disk' WHERE name = 'ram';
TRUNCATE aliases;
INSERT INTO terms (name, kind, core) VALUES ('mine', 'metric', true);
INSERT INTO terms (name, kind) VALUES ('CPUs', 'metric');
-- A site's rows
INSERT INTO terms VALUES ('Scratch', 'resource', 'bytes', 'fast local disk');
INSERT INTO aliases (name, term, unit) VALUES ('LocalGB', 'SCRATCH', 'GiB'), ('halves', 'fpgas', '0.5');
INSERT INTO aliases (name, term, value) VALUES ('Rocky', 'OS', 'linux');
SELECT name, term, unit, value FROM aliases WHERE NOT core ORDER BY name;
SELECT meaning('localgb'), meaning('Halves'), meaning('RealMemory'), meaning('unknown');
UPDATE terms SET core = true WHERE name = 'scratch';
-- No chains, no hidden terms, no senseless units
INSERT INTO aliases (name, term) VALUES ('local', 'localgb');
INSERT INTO aliases (name, term) VALUES ('fpgas', 'boards');
INSERT INTO aliases (name, term) VALUES ('a', 'b'), ('b', 'a');
INSERT INTO aliases (name, term) VALUES ('self', 'self');
INSERT INTO aliases (name, term, value) VALUES ('em64t', 'arch', 'amd64');
INSERT INTO aliases (name, term, value) VALUES ('linux', 'os', 'unix');
INSERT INTO aliases (name, term) VALUES ('scratch', 'disk');
INSERT INTO aliases (name, term) VALUES ('Slots', 'cpus');
INSERT INTO terms (name, kind) VALUES ('halves', 'resource');
INSERT INTO terms (name, kind) VALUES ('name', 'property');
INSERT INTO aliases (name, term, unit) VALUES ('x', 'disk', 'furlongs');
INSERT INTO aliases (name, term, unit) VALUES ('x', 'disk', '0');
-- A site's row overrides a core alias, and the cache follows rollbacks.
BEGIN;
INSERT INTO aliases (name, term, unit) VALUES ('ram', 'memory', 'GiB');
SELECT meaning('ram');
SAVEPOINT changed;
DELETE FROM aliases WHERE NOT core;
INSERT INTO terms (name, kind) VALUES ('ram', 'resource');
SELECT meaning('ram');
ROLLBACK TO changed;
SELECT meaning('ram');
ROLLBACK;
SELECT meaning('ram');
-- Anyone reads, and only the owner writes.
CREATE ROLE regress_vocabulary;
SET ROLE regress_vocabulary;
SELECT meaning('localgb'), (SELECT count(*) FROM terms WHERE NOT core), (SELECT count(*) FROM aliases WHERE NOT core);
DELETE FROM aliases WHERE NOT core;
RESET ROLE;
DROP ROLE regress_vocabulary;
-- A new extension starts afresh.
DROP FUNCTION meaning;
DROP EXTENSION nodegroup;
CREATE EXTENSION nodegroup;
SELECT translate_job('request_localgb = 2');
DROP EXTENSION nodegroup;
