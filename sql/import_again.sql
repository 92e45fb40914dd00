-- Importing again makes each node what the text now says, and leaves what others have said.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
CREATE VIEW public.fleet AS SELECT name, properties, capacity, available, reason FROM nodes ORDER BY id;

-- slurm.conf takes back its GPUs, its other Gres, its Weight and its closure, unless another has closed the node too.
SELECT register_node('n1', '{"rack": "r1"}', 'licences=2');
SELECT import_nodes(E'NodeName=n[1-4] CPUs=2 Weight=5 Features=ib Gres=gpu:big:2,fpga:1\nDownNodes=n[1-3] Reason=fans');
SELECT import_nodes('NodeName=n1 Arch=arm64 CPUTot=2 Gres=gpu:big:2 State=DOWN Reason=fans');
SELECT set_available('n2', false, 'mine');
SELECT import_nodes('NodeName=n[1-3] CPUs=2');
TABLE fleet;

-- A node that is down tells less, and loses nothing until it is back.
TRUNCATE nodes;
SELECT import_nodes(E'n1\n state = free\n np = 2\n properties = ib\n status = physmem=2gb');
SELECT import_nodes(E'n1\n state = down\n np = 2');
TABLE fleet;
SELECT import_nodes(E'n1\n state = free\n np = 2\n status = physmem=2gb');
TABLE fleet;

-- Switches go, also from the nodes that a topology no longer lists.
TRUNCATE nodes;
SELECT import_nodes(E'SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n3\nSwitchName=top Switches=a,b');
SELECT import_nodes('SwitchName=a Nodes=n1');
TABLE fleet;

-- So does a leaf with nothing above it. Another cluster's topology stays, though its switch has the same name.
TRUNCATE nodes;
SELECT import_nodes(E'SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n3\nSwitchName=c Nodes=n4'), import_nodes('SwitchName=a Nodes=m[1-2]');
SELECT import_nodes('SwitchName=a Nodes=m[1-2],n4');
SELECT name, properties ->> 'switch' FROM nodes ORDER BY id;
SELECT import_nodes('SwitchName=a Nodes=n[1-2]');
SELECT name, properties ->> 'switch' FROM nodes ORDER BY id;

-- A load value goes with its complex, and one that a collector has reported stays.
TRUNCATE nodes;
SELECT import_nodes(E'HOSTNAME NCPU LOAD MEMTOT\nq1 2 0.5 -\n   hl:heat=70\n   hc:fpga=1');
SELECT report_load('q1', '{"watts": 300}');
SELECT import_nodes(E'HOSTNAME NCPU LOAD MEMTOT\nq1 2 0.25 -');
SELECT capacity, metrics FROM nodes JOIN metrics ON node_id = id;

-- keyvalue takes back what a text with the same keys has given, in whatever order.
TRUNCATE nodes;
SELECT import_nodes(E'n1 : rack=r1, gpus=2\nn2 : rack=r1, gpus=2'), import_nodes('n[1-2] : row=7');
SELECT import_nodes(E'n1 : gpus=2\nn2 : rack=r2');
TABLE fleet;
SELECT import_nodes('n1 : rack=r3, gpus=');
TABLE fleet;

-- A taint keeps requests off until it goes, with a label and a resource.
TRUNCATE nodes;
CREATE FUNCTION public.kubernetes(labels json, taints json, resources json) RETURNS text
RETURN json_build_object('kind', 'Node', 'metadata', json_build_object('name', 'k1', 'labels', labels),
    'spec', json_build_object('taints', taints),
    'status', json_build_object('allocatable', resources, 'conditions', '[{"type": "Ready", "status": "True"}]'::json));
SELECT import_nodes(kubernetes('{"zone": "a", "spot": ""}', '[{"key": "Team", "value": "ml", "effect": "NoSchedule"}]',
                               '{"cpu": "2", "example.org/fpga": "1"}'));
SELECT import_nodes('k1 : rack=r1');
SELECT count(*) FROM pick(1);
SELECT node FROM pick('{"match": {"taint.team": "ml"}}');
SELECT import_nodes(kubernetes('{"zone": "a"}', NULL, '{"cpu": "2"}'));
SELECT node FROM pick(1);
TABLE fleet;

-- Nodes in no partition, or bound to a queue, are kept for those who name them.
TRUNCATE nodes;
SELECT import_nodes(E'NodeName=login,c1\nPartitionName=p Nodes=c1 Default=YES OverSubscribe=EXCLUSIVE MaxTime=60');
SELECT import_nodes(E'v1\n state = free\n queue = q');
SELECT node FROM pick('{"nodes": "all"}');
SELECT node FROM pick('{"hosts": "login"}') UNION ALL SELECT node FROM pick('{"match": {"queue": "q"}}');
SELECT name FROM forced_terms ORDER BY name;

-- sinfo replaces only what its columns show.
SELECT import_nodes(E'PARTITION TIMELIMIT NODELIST\np* infinite c1,login');
SELECT name, properties FROM nodes WHERE name <> 'v1' ORDER BY id;

-- An empty cell takes back what a table with the same columns has given, and nothing else.
TRUNCATE nodes;
SELECT import_nodes(E'name,rack,gpus,status\nn1,r1,2,retired\nn2,r1,2,');
SELECT import_nodes(E'name,rack,row\nn2,,7');
SELECT import_nodes(E'Name;Rack;GPUs;Status\nn1;r1;;');
TABLE fleet;

-- The record goes with its node, and only a role that may update the node can change it.
CREATE ROLE regress_reader;
SELECT grant_access('regress_reader', 'viewer');
SELECT source, node_id FROM _imported_terms WHERE 'gpus' = ANY (terms) \gset
SET ROLE regress_reader;
SELECT _replace_imported_terms(:'source', jsonb_build_array(jsonb_build_object('ids', ARRAY[:node_id], 'terms', '{}'::text[], 'is_partial', false)));
RESET ROLE;
SELECT unregister_node('n2');
SELECT count(*) FROM _imported_terms;

-- Whatever a format has said before, its nodes end as read_nodes gives them from the last text.
CREATE FUNCTION public.one_of(VARIADIC choices text[]) RETURNS text
RETURN choices[1 + floor(random() * cardinality(choices))];
CREATE FUNCTION public.random_text(format text) RETURNS text RETURN CASE format
    WHEN 'slurm_conf' THEN concat('NodeName=n[1-2] ', one_of('', 'CPUs=4 ', 'RealMemory=8 '), one_of('', 'Gres=gpu:a:1 ', 'Gres=mps:9 '),
        one_of('', 'Weight=2', 'Topology=t:a:b', 'State=DRAIN'), E'\nPartitionName=p ', one_of('Nodes=n1 ', 'Nodes=ALL '),
        one_of('', 'Default=YES', 'State=DOWN', 'MaxTime=5'), one_of('', E'\nDownNodes=n2'))
    WHEN 'sinfo' THEN concat(E'NODELIST|PARTITION|GRES|FEATURES|STATE\nn1|', one_of('p', 'q'), '|',
        one_of('(null)', 'gpu:1', 'fpga:x:2'), '|', one_of('(null)', 'ib'), '|idle')
    WHEN 'pbsnodes' THEN concat(E'n1\n state = free', one_of('', E'\n queue = q', E'\n sharing = force_excl'),
        one_of('', E'\n resources_available.ngpus = 1', E'\n resources_available.room = a,b'))
    WHEN 'qhost' THEN concat(E'HOSTNAME NCPU LOAD MEMTOT\nn1 2 0.5 -', one_of('', E'\n   hc:fpga=1', E'\n   hf:room=a'),
        one_of('', E'\n   a.q BIP 0/0/2'))
    WHEN 'csv' THEN concat(E'name,rack,gpus,status\nn1,', one_of('', 'r1'), ',', one_of('', '0', '2'), ',', one_of('', 'up', 'down'))
END;
CREATE FUNCTION public.stale_texts(format text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    body text;
BEGIN
    DELETE FROM nodes;
    FOR round IN 1..40 LOOP
        body := random_text(format);
        PERFORM import_nodes(body);
        RETURN QUERY SELECT body FROM (SELECT name, properties, capacity::text, available FROM nodes
            EXCEPT SELECT name COLLATE "C", properties, capacity::text, available FROM read_nodes(body)) stale;
    END LOOP;
END $$;
SELECT setseed(0.18);
SELECT stale_texts(format) FROM unnest('{slurm_conf,sinfo,pbsnodes,qhost,csv}'::text[]) format;

DROP FUNCTION stale_texts, random_text, one_of;
DROP VIEW fleet;
DROP FUNCTION kubernetes;
DROP EXTENSION nodegroup;
DROP ROLE regress_reader;
