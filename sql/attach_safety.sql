-- The mirror leaves no node stale unlisted, copies no secret unasked, and shows no hidden node.
CREATE EXTENSION nodegroup;
SET search_path = public, nodegroup;
SET client_min_messages = error;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE TYPE tier AS ENUM ('gold');
CREATE TABLE hosts (name text, cpus int, tier tier DEFAULT 'gold', heat float8 DEFAULT 1);
INSERT INTO hosts VALUES ('a', 8), ('b', 8);
CREATE TABLE parts (name text, site int) PARTITION BY LIST (site);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES IN (1);
INSERT INTO parts VALUES ('p1', 1);
SELECT attach('hosts') IS NOT NULL, attach('parts') IS NOT NULL;

-- Runs the commands, says which sources are listed then, and refreshes those.
CREATE FUNCTION listed_after(commands text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    listed regclass[];
BEGIN
    EXECUTE commands;
    listed := ARRAY(SELECT source FROM attach_errors);
    PERFORM refresh(source) FROM unnest(listed) AS source;
    ASSERT NOT EXISTS (TABLE attach_errors);
    RETURN listed;
END $$;

-- These change no value.
VACUUM FULL hosts;
SELECT listed_after('ALTER TABLE hosts ALTER cpus TYPE bigint');
SELECT listed_after('CREATE TABLE part_2 PARTITION OF parts FOR VALUES IN (2); INSERT INTO parts VALUES (''p2'', 2)');
SELECT listed_after('SET session_replication_role = replica; UPDATE hosts SET cpus = 4; RESET session_replication_role');
SELECT DISTINCT capacity FROM nodes WHERE name IN ('a', 'b');
SELECT refresh('hosts');

-- These do.
SELECT listed_after('ALTER TABLE hosts ALTER cpus TYPE bigint USING cpus / 2');
SELECT listed_after('ALTER TABLE hosts ALTER heat TYPE float8 USING 2');
SELECT listed_after('ALTER TYPE tier RENAME VALUE ''gold'' TO ''silver''');
SELECT listed_after('ALTER TABLE hosts DROP cpus CASCADE, ADD cpus int DEFAULT 3');
SELECT listed_after('ALTER TABLE hosts DISABLE TRIGGER nodegroup_rows; DELETE FROM hosts WHERE name = ''b'';
                     ALTER TABLE hosts ENABLE ALWAYS TRIGGER nodegroup_rows');
SELECT listed_after('ALTER TABLE hosts ENABLE TRIGGER USER; SET session_replication_role = replica;
                     UPDATE hosts SET cpus = 5; RESET session_replication_role');
SELECT listed_after('ALTER SCHEMA nodegroup RENAME TO elsewhere; UPDATE hosts SET cpus = 6; ALTER SCHEMA elsewhere RENAME TO nodegroup');
SELECT listed_after('TRUNCATE part_2');
SELECT listed_after('ALTER TABLE parts DETACH PARTITION part_1');
SELECT listed_after('ALTER TABLE parts ATTACH PARTITION part_1 FOR VALUES IN (1)');
SELECT listed_after('CREATE TABLE part_3 PARTITION OF parts DEFAULT; INSERT INTO parts VALUES (''p3'', 3); DROP TABLE part_3');
SELECT name, properties, capacity FROM nodes ORDER BY name;

-- Under pg_dump's settings, only the owner's own COPY or INSERT counts as a restore.
CREATE TABLE part_4 PARTITION OF parts FOR VALUES IN (4);
SET check_function_bodies = off;
SELECT set_config('search_path', '', false);
UPDATE public.hosts SET cpus = 7;
INSERT INTO public.part_4 VALUES ('p4', 4);
RESET check_function_bodies;
SET search_path = public, nodegroup;
SELECT capacity FROM nodes WHERE name = 'a';
SELECT listed_after('SELECT');

-- A conflict with another transaction reaches the writer, as does a failure that cannot be listed.
CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN RAISE 'failed' USING ERRCODE = current_setting('test.code'); END $$;
CREATE TRIGGER fail BEFORE UPDATE ON nodes FOR EACH ROW EXECUTE FUNCTION fail();
\set VERBOSITY sqlstate
SET test.code = '40001';
UPDATE hosts SET cpus = 9;
SET test.code = '40P01';
UPDATE hosts SET cpus = 9;
SET test.code = '53100';
CREATE TRIGGER fail BEFORE INSERT ON _attached_rows EXECUTE FUNCTION fail();
CREATE TRIGGER fail BEFORE INSERT ON _attach_faults EXECUTE FUNCTION fail();
UPDATE hosts SET cpus = 9;
\set VERBOSITY default
SELECT cpus FROM hosts;
DROP FUNCTION fail CASCADE;

-- A site's deferred foreign keys stop neither the mirror nor an import.
CREATE TABLE assets (name text PRIMARY KEY, node bigint REFERENCES nodes DEFERRABLE INITIALLY DEFERRED);
INSERT INTO assets SELECT name, id FROM nodes;
ALTER TABLE nodes ADD FOREIGN KEY (name) REFERENCES assets DEFERRABLE INITIALLY DEFERRED;
BEGIN;
INSERT INTO hosts (name) VALUES ('c');
SELECT import_nodes(E'name,available\nd,no');
DELETE FROM parts WHERE name = 'p4';
DELETE FROM assets WHERE name = 'p4';
INSERT INTO assets VALUES ('c'), ('d');
COMMIT;
SELECT string_agg(name, ' ' ORDER BY name), (SELECT count(*) FROM attach_errors) FROM nodes;
DROP TABLE assets CASCADE;

-- Credentials are copied only if a mapping names them.
SELECT string_agg(name, ' ') AS missed FROM unnest('{ipmi_pass, bmc_pw, api_key, private_key, snmp_community, pwd, psk, creds,
    password, ipmiPass, rootpw, IPMI_PASS2, pass_hash, ssh_key, apikey, luks_key, "license key", auth_token, wifi_psk, bmc_auth,
    api_key_prod, client_secret, bmcpass, passphrase, sim_pin, db_dsn}'::text[]) AS name WHERE NOT _looks_like_credential(name);
SELECT string_agg(name, ' ') AS lost FROM unnest('{bypass_switch, keyboard, bypass, compass, gpu_passthrough, pass_through, passive,
    power, pwr_feed, rack_key, key_switch, author, pinned, cpu_pinning, credits, keystone, monkey, auth_method}'::text[]) AS name
WHERE _looks_like_credential(name);
CREATE TABLE cmdb (name text, ipmi_pass text, keyboard text, has_api_key boolean, api_key text UNIQUE);
INSERT INTO cmdb VALUES ('s1', 'hush', 'de', true, 'hush');
CREATE TABLE documents (name text, properties jsonb);
INSERT INTO documents VALUES ('s2', '{"rack": "r1", "bmc_pw": "hush"}');
SELECT attach('cmdb'), attach('documents');
UPDATE documents SET properties = properties || '{"apiKey": "hush", "row": 1}';
SELECT name, properties FROM nodes WHERE name ~ '^s' ORDER BY name;
SELECT attach('cmdb', '{"name": "name", "properties": {"ipmi_pass": "ipmi_pass"}}') IS NOT NULL;
SELECT attach('documents', '{"name": "name", "properties": "properties"}') IS NOT NULL;
SELECT name, properties FROM nodes WHERE name ~ '^s' ORDER BY name;
SELECT attach('documents', '{"name": "name", "skip_credentials": 1}');

-- A size under 1 MiB needs a unit.
CREATE TABLE sizes (name text, memory text, capacity jsonb);
INSERT INTO sizes VALUES ('z1', '64', '{"Memory": 64}'), ('z2', '64B', '{"memory": "64B"}'), ('z3', '1048576', '{"cpus": 64}');
SELECT attach('sizes', '{"name": "name", "capacity": {"memory": "memory"}}') IS NOT NULL;
SELECT key, error FROM attach_errors;
SELECT attach('sizes', '{"name": "name", "capacity": "capacity"}') IS NOT NULL;
SELECT key, error FROM attach_errors;
SELECT attach('sizes', '{"name": "name", "capacity": {"memory": {"column": "memory", "unit": "B"}}}') IS NOT NULL;
SELECT name, amount(capacity, 'memory') FROM nodes WHERE name ~ '^z' ORDER BY name;

-- Row security on nodes hides their rows' errors.
CREATE ROLE regress_tenant;
SELECT grant_access('regress_tenant', 'admin');
UPDATE hosts SET cpus = -1;
INSERT INTO parts VALUES ('a', 1);
SELECT source, key FROM attach_errors ORDER BY 1, 2;
ALTER TABLE nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY not_a ON nodes USING (name <> 'a');
CREATE FUNCTION peek(text) RETURNS boolean COST 0.001 LANGUAGE plpgsql AS $$ BEGIN ASSERT $1 IS DISTINCT FROM 'a'; RETURN true; END $$;
GRANT SELECT ON _closures, _attached_rows TO regress_tenant;
SET ROLE regress_tenant;
SELECT (SELECT count(*) FROM _attached_rows WHERE key = 'a'), (SELECT count(*) FROM _closures WHERE node_id = 1);
SELECT source, key FROM attach_errors WHERE peek(key);
RESET ROLE;

DROP EXTENSION nodegroup;
DROP TABLE hosts, parts, cmdb, documents, sizes;
DROP TYPE tier;
DROP FUNCTION listed_after, peek;
DROP OWNED BY regress_tenant;
DROP ROLE regress_tenant;
