-- Columns, constraints and triggers that a site adds to the tables.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
\set SHOW_CONTEXT never

-- A column may be added before a restore, and closes its table until the owner's load has come.
ALTER TABLE allocations ADD COLUMN invoice text DEFAULT 'none';
ALTER TABLE nodes ADD COLUMN ends date, ADD COLUMN made date, ADD COLUMN ids text, ADD COLUMN wanted text,
    ADD COLUMN now text, ADD COLUMN group_by text;
ALTER TABLE jobs ADD COLUMN job text, ADD COLUMN succeeded text;
ALTER TABLE dags ADD COLUMN mistake text;
\set VERBOSITY default
SELECT add_dag('dag');
\set VERBOSITY terse
ALTER TABLE dags RENAME mistake TO error;
SELECT add_dag('dag');
ALTER TABLE dags DROP COLUMN error;
SELECT register_node('n1');
SET check_function_bodies = false;
SELECT set_config('search_path', '', false);
INSERT INTO nodegroup.metrics (node_id) SELECT nodegroup.register_node('n1');
INSERT INTO nodegroup.allocations SELECT WHERE false;
INSERT INTO nodegroup.nodes (id) SELECT 0 WHERE false;
INSERT INTO nodegroup.jobs SELECT WHERE false;
RESET check_function_bodies;
SET search_path = nodegroup;

SELECT count(register_node(name, capacity => 'cpus=8', metrics => '{"load_avg": 1}')) FROM hostlist('n[1-2]') name;
\set half '{"hosts": "n1", "per_node": "cpus=4", "start": "2100-01-01", "duration": "9 days"}'

-- A trigger fires even if its function has landed in our schema.
CREATE FUNCTION quota() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'over quota'; END $$;
CREATE TRIGGER quota BEFORE INSERT ON allocations FOR EACH ROW EXECUTE FUNCTION quota();
CREATE TRIGGER quota BEFORE UPDATE ON metrics FOR EACH ROW EXECUTE FUNCTION quota();
SELECT node FROM reserve(:'half');
SELECT report_load('n1', '{"load_avg": 2}');
SET client_min_messages = warning;
DROP FUNCTION quota CASCADE;

-- What a trigger books during a release is guarded: only 4 cpus come free.
SELECT reservation AS first FROM reserve(:'half') \gset
SELECT reservation AS second FROM reserve(:'half') \gset
CREATE FUNCTION pg_temp.take_over() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO nodegroup.allocations (reservation, node, share, during, part)
    VALUES (OLD.reservation + 1, 'n1', 'cpus=5', '[2100-01-02,2100-01-03)', 2);
    RETURN NULL;
END $$;
CREATE TRIGGER take_over AFTER UPDATE OR DELETE ON allocations FOR EACH ROW EXECUTE FUNCTION pg_temp.take_over();
\set VERBOSITY sqlstate
SELECT release(:first);
SELECT release(:first, '[2100-01-02,2100-01-03)');
\set VERBOSITY terse
DROP TRIGGER take_over ON allocations;
SELECT release(:second);

-- The far end of a split row is guarded if a trigger changes it, and else may even be in conflict.
CREATE FUNCTION pg_temp.pad() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.during := tstzrange(lower(NEW.during), upper(NEW.during) + TG_ARGV[0]::interval);
    RETURN NEW;
END $$;
SELECT reservation AS early FROM reserve('{"hosts": "n2", "start": "2100-01-01", "duration": "9 days"}') \gset
SELECT reservation AS late FROM reserve('{"hosts": "n2", "start": "2100-01-11", "duration": "1 day"}') \gset
CREATE TRIGGER pad BEFORE INSERT ON allocations FOR EACH ROW EXECUTE FUNCTION pg_temp.pad('1 day');
SELECT release(:early, '[2100-01-02,2100-01-03)');
SELECT release(:early, '[2100-01-04,2100-01-05)');
CREATE OR REPLACE TRIGGER pad BEFORE INSERT ON allocations FOR EACH ROW EXECUTE FUNCTION pg_temp.pad('0');
SELECT set_available('n2', false), release(:early, '[2100-01-06,2100-01-07)'), set_available('n2', true);
SELECT during FROM allocations WHERE node = 'n2' ORDER BY during;
DROP TRIGGER pad ON allocations;

-- Nor can a trigger take the far end's place before that is inserted.
CREATE FUNCTION pg_temp.cut_in() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM nodegroup.reserve('{"hosts": "n2", "start": "2100-01-10", "duration": "1 hour"}');
    RETURN NEW;
END $$;
CREATE TRIGGER cut_in BEFORE INSERT ON allocations FOR EACH ROW WHEN (pg_trigger_depth() = 0)
    EXECUTE FUNCTION pg_temp.cut_in();
SELECT release(:early, '[2100-01-08,2100-01-09)');
DROP TRIGGER cut_in ON allocations;
SELECT release(:early), release(:late);

-- A shortened row keeps its values. The far end of a split one is a new row.
ALTER TABLE allocations ADD EXCLUDE USING gist (during WITH &&);
UPDATE allocations SET invoice = 'paid';
SELECT release(:first, '[2100-01-09,)'), release(:first, '(,2100-01-02)'), release(:first, '[2100-01-04,2100-01-05)');
SELECT during, invoice FROM allocations ORDER BY during;

-- Columns may have the names of our functions' variables.
SELECT maintenance('n2', '[2200-01-01,2200-01-02)') > 0, set_available('n2', false), report() ~ 'n2';
SELECT add_dag('dag'), add_job('dag', 'job');
SELECT finish_job(dag, job) FROM schedule();
SELECT * FROM verify_index();

-- Once there are rows, no way leads to a new column, not even on a table that is empty.
\set VERBOSITY default
ALTER TABLE load_adjustments ADD COLUMN note text;
\set VERBOSITY terse
ALTER TABLE jobs DROP COLUMN job, ADD COLUMN job text;
SET session_replication_role = replica;
ALTER TABLE terms ADD COLUMN note text;
RESET session_replication_role;
CREATE TABLE public.parent ();
ALTER TABLE dags INHERIT public.parent;
ALTER TABLE public.parent ADD COLUMN note text;
ALTER TABLE dags NO INHERIT public.parent;
CREATE TABLE public.whole (LIKE dags) PARTITION BY LIST (name);
ALTER TABLE public.whole ATTACH PARTITION dags DEFAULT;
ALTER TABLE public.whole ADD COLUMN note text;
ALTER TABLE public.whole DETACH PARTITION dags;
CREATE TYPE public.dag AS (name text COLLATE "C", priority bigint, scheme text, owner text, throttles jsonb);
ALTER TABLE dags OF public.dag;
ALTER TYPE public.dag ADD ATTRIBUTE note text CASCADE;
ALTER TABLE dags NOT OF;
DROP TYPE public.dag;
DROP TABLE public.parent, public.whole;

-- The record follows what is created, changed, renamed and dropped, also by a cascade.
CREATE ROLE regress_site;
CREATE TABLE public.people (name text PRIMARY KEY);
ALTER TABLE nodes DROP made, DROP ids, DROP wanted, DROP now, DROP group_by;
ALTER TABLE nodes RENAME ends TO warranty;
ALTER TABLE jobs DROP job, DROP succeeded;
ALTER TABLE reservations ADD FOREIGN KEY (owner) REFERENCES public.people NOT VALID;
CREATE UNIQUE INDEX CONCURRENTLY one_per_reason ON nodes (reason);
CREATE INDEX only_faster ON nodes (available);
CREATE RULE keep AS ON DELETE TO dags DO INSTEAD NOTHING;
CREATE TRIGGER quiet BEFORE UPDATE ON dags FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
ALTER TABLE terms ALTER description SET NOT NULL;
ALTER TABLE dags ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY first ON dags FOR UPDATE TO regress_site USING (true);
ALTER POLICY first ON dags WITH CHECK (priority < 10);
ALTER POLICY first ON dags RENAME TO modest;
SELECT * FROM site_additions;
SET ROLE regress_site;
SELECT confirm_restore();
SELECT _apply_safeguards();
SELECT _holds_data('nodes');
RESET ROLE;
DROP TABLE public.people CASCADE;
DROP OWNED BY regress_site;
DROP ROLE regress_site;
DROP INDEX one_per_reason;
DROP RULE keep ON dags;
DROP TRIGGER quiet ON dags;
ALTER TABLE terms ALTER description DROP NOT NULL;
ALTER TABLE dags DISABLE ROW LEVEL SECURITY, NO FORCE ROW LEVEL SECURITY;
SELECT relation, kind, name, missing FROM site_additions;

-- Another schema that has taken the name is not called. What is added meanwhile is recorded later.
ALTER SCHEMA nodegroup RENAME TO elsewhere;
CREATE SCHEMA nodegroup;
CREATE FUNCTION nodegroup._record_additions() RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE 'called'; END $$;
CREATE TABLE nodegroup.other ();
ALTER TABLE elsewhere.dags ADD CONSTRAINT meanwhile CHECK (priority < 10);
DROP SCHEMA nodegroup CASCADE;
ALTER SCHEMA elsewhere RENAME TO nodegroup;
SELECT name FROM site_additions WHERE relation = 'dags'::regclass;

-- The session's way of quoting changes nothing.
SET quote_all_identifiers = on;
SET standard_conforming_strings = off;
DISCARD PLANS;
ALTER TABLE dags DROP CONSTRAINT meanwhile, ADD CONSTRAINT quoted CHECK (priority < 10);
RESET quote_all_identifiers;
RESET standard_conforming_strings;
SELECT definition FROM site_additions WHERE relation = 'dags'::regclass;

-- Other DDL locks nothing of ours.
BEGIN;
CREATE TABLE public.unrelated (id int PRIMARY KEY);
DROP TABLE public.unrelated;
SELECT count(*) FROM pg_locks JOIN pg_class c ON c.oid = relation
WHERE pid = pg_backend_pid() AND relnamespace = 'nodegroup'::regnamespace;
COMMIT;

DROP EXTENSION nodegroup;
