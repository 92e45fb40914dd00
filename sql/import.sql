CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\getenv root PG_ABS_SRCDIR
\cd :root/test/inventories

-- One file of each form, detected.
\set body `cat sheet.csv`
SELECT * FROM read_nodes(:'body');
\set body `cat fleet.keyvalue`
SELECT * FROM read_nodes(:'body');
\set body `cat slurm.conf`
SELECT * FROM read_nodes(:'body');
\set body `cat topology.conf`
SELECT * FROM read_nodes(:'body');
\set body `cat scontrol.txt`
SELECT * FROM read_nodes(:'body');
\set body `cat scontrol.json`
SELECT * FROM read_nodes(:'body');
\set body `cat pbsnodes.txt`
SELECT * FROM read_nodes(:'body');
\set body `cat pbsnodes.json`
SELECT * FROM read_nodes(:'body');
\set body `cat pbsnodes.xml`
SELECT * FROM read_nodes(:'body');
\set body `cat qhost.txt`
SELECT * FROM read_nodes(:'body');
\set body `cat qhost.xml`
SELECT * FROM read_nodes(:'body');
\set body `cat qhost_complexes.txt`
SELECT * FROM read_nodes(:'body');
\set body `cat sinfo.txt`
SELECT * FROM read_nodes(:'body');
\set body `cat netbox.csv`
SELECT * FROM read_nodes(:'body');
\set body `cat kubernetes.json`
SELECT * FROM read_nodes(:'body');
SELECT * FROM read_nodes(:'body', 'scontrol');
SELECT count(*) FROM nodes;

-- The site's terms and aliases decide what a column is.
INSERT INTO terms (name, kind) VALUES ('licences', 'resource'), ('heat', 'metric');
INSERT INTO aliases (name, term, unit) VALUES ('millidegrees', 'heat', '0.001');
SELECT * FROM read_nodes(E'sn,cpu_milli,memory_mib,Licences,millidegrees,Architecture\nn1,500,2,3,41500,amd64');

-- Bad input names its place and cause.
SELECT * FROM read_nodes('name', 'excel');
SELECT * FROM read_nodes(NULL);
SELECT * FROM read_nodes(E' \n');
SELECT count(*) FROM read_nodes('', 'csv');
SELECT * FROM read_nodes(E'name,rack\nn1,r1\nn1,r2');
SELECT * FROM read_nodes(E'name,arch,architecture\nn1,arm,arm');
SELECT * FROM read_nodes(E'name,load_avg\nn1,1e999');
SELECT * FROM read_nodes('{"nodes": [');
SELECT * FROM read_nodes('[{"name": "n1"}]');
SELECT * FROM read_nodes('{"kind": "List", "items": [{"kind": "Pod"}]}');
SELECT * FROM read_nodes('{"kind": "NodeList", "items": [3]}');
SELECT * FROM read_nodes('{"kind": "Node", "metadata": {"name": "n1"}, "status": {"allocatable": {"memory": "4gb"}}}');
SELECT * FROM read_nodes('{"kind": "Node", "metadata": {"name": "n1"}, "spec": {"taints": [{"key": "a", "effect": "Often"}]}}');
SELECT * FROM read_nodes('{"nodes": [{"name": "n1", "real_memory": 8, "res_cores_per_gpu": 2}]}');
SELECT * FROM read_nodes('{"nodes": {"n1": {"state": "free", "max_running": 2}}}');
SELECT * FROM read_nodes('<html/>');
SELECT * FROM read_nodes('<!DOCTYPE Data [<!ENTITY e "n1">]><Data/>');
SELECT name, capacity FROM read_nodes('<!-- <!DOCTYPE Data> --><Data xmlns="urn:site">
<Node><name>n1</name><np>4</np><note><![CDATA[<!DOCTYPE html>]]></note></Node></Data>');
SELECT import_nodes(E'name,cpus\nn1,1\nn2,many');
SELECT count(*) FROM nodes;

-- The documents give what the texts do.
SELECT * FROM read_nodes('{"nodes": [{"name": "n1", "cpus": 8, "sockets": 1, "cores": 4, "threads": 2, "specialized_cpus": "0",
    "real_memory": 2048, "specialized_memory": 1024, "weight": {"set": false, "infinite": true}, "topology": "t:top:s1"}]}');
SELECT * FROM read_nodes('{"kind": "Node", "metadata": {"name": "n1"}, "status": {"capacity": {"cpu": "2"}}, "spec": {"taints": [
    {"key": "a", "value": "x", "effect": "NoSchedule"}, {"key": "a", "value": "x", "effect": "NoExecute"},
    {"key": "B", "effect": "PreferNoSchedule"}]}}');
SELECT * FROM read_nodes($$<qhost><host name='n1'><resourcevalue name='gpu' dominance='hc'>2.000000</resourcevalue>
    <queue name='a.q'><queuevalue name='slots'>4</queuevalue><queuevalue name='state_string'>d</queuevalue></queue>
    <job name='7'><jobvalue name='priority'>0.5</jobvalue></job></host></qhost>$$);

-- Included files.
SELECT name, capacity FROM read_nodes('Include /etc/slurm/nodes.conf', files => '{"nodes.conf": "\ufeffNodeName=n1 CPUs=2\r\n"}');
SELECT name FROM read_nodes('Include a', 'slurm_topology', '{"a": "SwitchName=s Nodes=n1"}');
SELECT name FROM read_nodes('Include a');
SELECT name FROM read_nodes('Include a', files => '["a"]');
SELECT name FROM read_nodes('Include a', files => '{"a": 1}');
\set VERBOSITY default
\set SHOW_CONTEXT never
SELECT import_nodes('Include a', files => '{"a": "\nNodeName=n1 Colour=red"}');
\set VERBOSITY terse

-- Imports register in file order, and change only what the file states.
CREATE VIEW public.fleet AS
SELECT n.id, n.name, n.properties, n.capacity, n.available, n.reason, m.metrics
FROM nodes n LEFT JOIN metrics m ON m.node_id = n.id ORDER BY n.id;
SELECT import_nodes(E'name,rack,cpus,gpus,load_avg,available,reason\nb,r1,8,2,1,no,fans\na,r1,8,2,,no,disk');
SELECT import_nodes(E'name,row,rack,gpus,mem_free,available\nc,1,r3,,,\na,1,r2,0,1k,yes\nb,1,,,1k,');
TABLE fleet;
SELECT array_agg(ctid ORDER BY id) AS places FROM nodes \gset
SELECT import_nodes(E'name,row\na,1\nb,1');
SELECT array_agg(ctid ORDER BY id) = :'places' AS untouched FROM nodes;
SELECT register_node('d');

RESET search_path;
SELECT nodegroup.import_nodes('NodeName=n[1-2000] CPUs=2');
SELECT bool_and(name = 'n' || (id - 4)) FROM nodegroup.nodes WHERE id > 4;

-- A size under 1 MiB needs its unit, in every format and for a site's own terms too.
INSERT INTO nodegroup.terms (name, kind, unit) VALUES ('scratch', 'resource', 'bytes');
SELECT * FROM nodegroup.read_nodes(E'name,scratch\nn1,500');
SELECT * FROM nodegroup.read_nodes('NodeName=n1 Gres=scratch:500');
SELECT * FROM nodegroup.read_nodes('{"kind": "Node", "metadata": {"name": "n1"}, "status": {"allocatable": {"memory": "64"}}}');
SELECT capacity::jsonb FROM nodegroup.read_nodes(E'name,scratch,memory_bytes,tmpdisk\nn1,500B,64,1');

DROP VIEW fleet;
DROP EXTENSION nodegroup;
