-- An import or the mirror opens only what it has closed, and overwrites no admin's reason.
CREATE EXTENSION nodegroup;
SET search_path = public, nodegroup;
SET client_min_messages = error;
\pset format unaligned
\pset tuples_only on
CREATE VIEW states AS
SELECT string_agg(name || CASE WHEN available THEN ' open' ELSE ' closed' END || coalesce(' (' || reason || ')', ''), ', ' ORDER BY name)
FROM nodes;
CREATE PROCEDURE import(names text, state text) LANGUAGE sql AS $$
SELECT import_nodes(E'name,available,reason\n' || string_agg(name || ',' || state, E'\n')) FROM hostlist(names) AS name $$;

-- The admin closes 1 and 2 before the inventory does, 3 and 4 after it, and leaves a note on 5.
CALL import('i[1-6]', 'yes,');
SELECT set_available('i1', false, 'ECC errors'), set_available('i5', true, 'new fans');
UPDATE nodes SET available = false WHERE name = 'i2';
CALL import('i[1-7]', 'no,');
SELECT set_available('i3', false);
UPDATE nodes SET available = false WHERE name = 'i4';
INSERT INTO nodes (name, available) VALUES ('i8', false);
CALL import('i[1-8]', 'no,drained');
TABLE states;
CALL import('i[1-8]', 'yes,');
TABLE states;

-- An admin may open what an import has closed, and the next import closes it again.
CALL import('i6', 'no,drained');
UPDATE nodes SET available = true WHERE name = 'i6';
CALL import('i6', 'no,down');
SELECT available, reason FROM nodes WHERE name = 'i6';
TRUNCATE nodes RESTART IDENTITY;

-- The same through the mirror.
CREATE TABLE hosts (id int PRIMARY KEY, name text, cpus int, in_service boolean);
INSERT INTO hosts SELECT n, 'm' || n, 1, true FROM generate_series(1, 6) AS n;
SELECT attach('hosts') IS NOT NULL;
SELECT set_available('m1', false, 'ECC errors'), set_available('m5', true, 'new fans');
UPDATE nodes SET available = false WHERE name = 'm2';
UPDATE hosts SET in_service = false;
SELECT set_available('m3', false);
SET session_replication_role = replica;
UPDATE nodes SET available = false WHERE name = 'm4';
RESET session_replication_role;
TABLE states;
UPDATE hosts SET in_service = true;
SELECT refresh('hosts');
TABLE states;

-- Neither opens what the other has closed.
CALL import('m6', 'no,drained');
UPDATE hosts SET in_service = false WHERE id = 6;
UPDATE hosts SET in_service = true WHERE id = 6;
SELECT available, reason FROM nodes WHERE name = 'm6';
UPDATE hosts SET in_service = false WHERE id = 6;
CALL import('m6', 'yes,');
SELECT available, reason FROM nodes WHERE name = 'm6';
CALL import('m5', 'no,');

-- Closures outlast an empty source, whether its rows return under other keys or other names.
TRUNCATE hosts;
SELECT count(*) FROM nodes;
INSERT INTO hosts SELECT 7 - n, 'm' || n, 1, true FROM generate_series(1, 6) AS n;
TABLE states;
CALL import('m5', 'yes,');
SELECT set_available('m[2-4]', true);
DELETE FROM hosts;
INSERT INTO hosts SELECT 7 - n, 'r' || n, 1, true FROM generate_series(1, 6) AS n;
TABLE states;

-- So does one on a booked node, which stays while its row is gone.
SELECT node FROM reserve('{"hosts": "r2", "duration": "1 day"}');
DELETE FROM hosts WHERE name = 'r2';
SELECT set_available('r2', false, 'in repair');
INSERT INTO hosts VALUES (5, 'r2', 1, true);
SELECT available, reason FROM nodes WHERE name = 'r2';

-- A node takes no bookings while its row is unusable, is refused by the site, or has another's name.
ALTER TABLE nodes ADD CHECK (amount(capacity, 'cpus') < 100);
SELECT register_node('r7') > 0;
UPDATE hosts SET cpus = -1 WHERE name IN ('r1', 'r3');
UPDATE hosts SET cpus = 100 WHERE name = 'r4';
UPDATE hosts SET name = 'r6' WHERE name = 'r5';
INSERT INTO hosts VALUES (7, 'r7', -1, true);
TABLE states;
UPDATE hosts SET cpus = 2, name = CASE id WHEN 2 THEN 'r5' ELSE name END;
TABLE states;
SELECT count(*) FROM attach_errors;

-- A dump of 0.1.0 does not say who closed a node. A source takes over what it is seen to have closed.
SELECT set_available('r[1-7]', true);
UPDATE hosts SET in_service = false WHERE name IN ('r1', 'r2');
SELECT set_available('r[3-4]', false), set_available('r2', false, 'in repair');
CALL import('k[1-2]', 'no,drained');
CALL import('k3', 'no,NotReady');
TRUNCATE _closures;
UPDATE hosts SET in_service = false WHERE name = 'r3';
UPDATE hosts SET in_service = true, cpus = 3;
CALL import('k1', 'no,drained');
CALL import('k[1-3]', 'yes,');
TABLE states;

-- Only who may update a node can change who has closed it.
CREATE ROLE regress_importer;
SELECT grant_access('regress_importer', 'viewer');
SET ROLE regress_importer;
\set VERBOSITY sqlstate
SELECT _state_availability('import', jsonb_build_array(jsonb_build_object('id', id, 'available', true, 'is_new', true))) FROM nodes;
\set VERBOSITY default
RESET ROLE;
SELECT grant_access('regress_importer', 'admin');
SET ROLE regress_importer;
CALL import('k1', 'no,drained');
CALL import('k1', 'yes,');
SELECT available FROM nodes WHERE name = 'k1';
RESET ROLE;

DROP VIEW states;
DROP PROCEDURE import;
DROP EXTENSION nodegroup;
DROP TABLE hosts;
DROP OWNED BY regress_importer;
DROP ROLE regress_importer;
