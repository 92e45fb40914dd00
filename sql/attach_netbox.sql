-- examples/netbox.sql, on tables with the columns that NetBox 4 has for it.
CREATE EXTENSION nodegroup;
SET search_path = public, nodegroup;
\pset format unaligned
\pset tuples_only on
CREATE TABLE dcim_site (id bigint PRIMARY KEY, name varchar(100) NOT NULL, slug varchar(100) NOT NULL);
CREATE TABLE dcim_rack (id bigint PRIMARY KEY, name varchar(100) NOT NULL, site_id bigint NOT NULL);
CREATE TABLE dcim_devicerole (id bigint PRIMARY KEY, name varchar(100) NOT NULL, slug varchar(100) NOT NULL);
CREATE TABLE dcim_devicetype (id bigint PRIMARY KEY, model varchar(100) NOT NULL, custom_field_data jsonb NOT NULL);
CREATE TABLE dcim_device (
    id bigint PRIMARY KEY, name varchar(64), status varchar(50) NOT NULL,
    site_id bigint NOT NULL REFERENCES dcim_site DEFERRABLE INITIALLY DEFERRED,
    rack_id bigint REFERENCES dcim_rack DEFERRABLE INITIALLY DEFERRED,
    role_id bigint NOT NULL REFERENCES dcim_devicerole DEFERRABLE INITIALLY DEFERRED,
    device_type_id bigint NOT NULL REFERENCES dcim_devicetype DEFERRABLE INITIALLY DEFERRED,
    custom_field_data jsonb NOT NULL
);
CREATE TABLE dcim_interface (
    id bigint PRIMARY KEY, device_id bigint NOT NULL REFERENCES dcim_device DEFERRABLE INITIALLY DEFERRED,
    name varchar(64) NOT NULL, mgmt_only boolean NOT NULL, cable_id bigint, cable_end varchar(1)
);
INSERT INTO dcim_site VALUES (1, 'Oslo', 'oslo'), (2, 'Lyon', 'lyon');
INSERT INTO dcim_rack VALUES (10, 'R1', 1), (20, 'R1', 2);
INSERT INTO dcim_devicerole VALUES (5, 'Server', 'server'), (6, 'Switch', 'switch');
INSERT INTO dcim_devicetype VALUES (1, 'X1', '{"cpus": 16, "memory_gb": 64}'), (2, 'S48', '{"cpus": null}');
INSERT INTO dcim_device VALUES
    (1, 'web1', 'active', 1, 10, 5, 1, '{"cpus": null}'), (2, 'web2', 'planned', 1, NULL, 5, 1, '{"cpus": "8"}'),
    (3, 'web3', 'active', 2, 20, 5, 1, '{}'), (4, 'web1', 'active', 2, 20, 5, 1, '{}'), (5, NULL, 'active', 1, 10, 5, 1, '{}'),
    (7, 'sw1', 'active', 1, 10, 6, 2, '{}'), (8, 'sw2', 'active', 1, 10, 6, 2, '{}');
INSERT INTO dcim_interface VALUES
    (1, 1, 'bmc', true, 1, 'A'), (2, 1, 'eth0', false, 2, 'A'), (3, 1, 'eth1', false, 3, 'A'), (4, 2, 'eth0', false, NULL, NULL),
    (71, 7, 'p1', false, 2, 'B'), (72, 7, 'p2', false, NULL, NULL), (81, 8, 'p1', false, 1, 'B'), (82, 8, 'p2', false, 3, 'B');
CREATE VIEW fleet AS SELECT name, properties, capacity, available, reason FROM nodes ORDER BY name;
CREATE VIEW switches AS SELECT string_agg(name || ':' || coalesce(properties ->> 'switch', '-'), ' ') FROM fleet;

\getenv root PG_ABS_SRCDIR
\cd :root
\set ECHO none
\i examples/netbox.sql
\set ECHO all
TABLE fleet;
SELECT key, error FROM attach_errors ORDER BY key;

-- Every table has routes, so no change reads the whole view.
SELECT tgrelid::regclass::text, split_part(encode(tgargs, 'escape'), '\000', 3) AS routes
FROM pg_trigger WHERE tgname = 'nodegroup_view_1_rows' ORDER BY 1;

-- A cable is laid, a switch renamed, a cable moved to another switch, and one pulled.
UPDATE dcim_interface SET cable_id = 4, cable_end = CASE id WHEN 4 THEN 'A' ELSE 'B' END WHERE id IN (4, 72);
TABLE switches;
UPDATE dcim_device SET name = 'leaf1' WHERE name = 'sw1';
TABLE switches;
UPDATE dcim_interface SET device_id = 8, name = 'p3' WHERE id = 72;
TABLE switches;
UPDATE dcim_interface SET cable_id = NULL, cable_end = NULL WHERE cable_id = 2;
TABLE switches;
DELETE FROM dcim_interface WHERE id = 72;
TABLE switches;

UPDATE dcim_site SET name = 'Bergen' WHERE id = 1;
UPDATE dcim_rack SET name = 'R9' WHERE id = 20;
UPDATE dcim_devicerole SET slug = 'compute' WHERE id = 5;
UPDATE dcim_devicetype SET custom_field_data = '{"cpus": 32, "memory_gb": 0.5}' WHERE id = 1;
UPDATE dcim_device SET status = CASE id WHEN 2 THEN 'active' ELSE 'failed' END WHERE id IN (2, 3);
TABLE fleet;

DROP VIEW fleet, switches, netbox_fleet;
DROP TABLE dcim_interface, dcim_device, dcim_devicetype, dcim_devicerole, dcim_rack, dcim_site;
DROP EXTENSION nodegroup;
