CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\pset format unaligned
\pset tuples_only on

-- No reader copies what looks like a credential, and each warns once for each term.
SELECT import_nodes('name,cpus,ipmi_password,simPin,has_token,rack_key
n1,4,hush,1234,true,r1
n2,4,hush,1234,hush,r1');
SELECT name, properties, capacity FROM nodes ORDER BY name;
SELECT properties FROM read_nodes('n1 : api_key=true, api_key=hush, rack=r1');
SELECT properties FROM read_nodes(E'n1\n state = free\n resources_available.bmc_pass = hush');
SELECT properties, metrics FROM read_nodes(E'HOSTNAME NCPU LOAD MEMTOT\nn1 2 0.5 -\n   hf:secret=hush\n   hl:bmc_pin=1234');

-- A taint stays, or its node would be open to all.
SELECT properties FROM read_nodes('{"kind": "Node", "metadata": {"name": "n1", "labels": {"example.com/join-token": "hush"}},
    "spec": {"taints": [{"key": "secrets", "value": "vault", "effect": "NoSchedule"}]}}');

-- A declared term is copied, and goes again once it is no longer declared.
INSERT INTO terms (name, kind) VALUES ('community', 'property');
SELECT import_nodes(E'name,community\nn3,physics');
SELECT properties FROM nodes WHERE name = 'n3';
DELETE FROM terms WHERE name = 'community';
SELECT import_nodes(E'name,community\nn3,physics');
SELECT properties FROM nodes WHERE name = 'n3';

DROP EXTENSION nodegroup;
