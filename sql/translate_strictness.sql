-- Rules of a scheduler that a translation would break without a word if it passed over them.
CREATE EXTENSION nodegroup;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET search_path = nodegroup, public;
CREATE FUNCTION public.place(script text, patch jsonb DEFAULT '{}') RETURNS text
RETURN (SELECT coalesce(string_agg(node, ' ' ORDER BY node), 'none') FROM pick(translate_job(script) || patch));

-- A partition admits only some accounts and QOS. A list of those allowed sets aside the list of those denied.
SELECT import_nodes($$NodeName=n[1-3] CPUs=4
PartitionName=owners Nodes=n1 AllowAccounts=physics,bio DenyAccounts=bio AllowGroups=staff
PartitionName=short Nodes=n2 AllowQos=debug AllowAccounts=ALL DenyAccounts=guests
PartitionName=open Nodes=n3 DenyQos=long$$);
SELECT options, place('#SBATCH -p owners,short,open ' || options)
FROM unnest('{-n1,-A Bio,-A art,-A art -q debug,-A art --qos=normal,--account=guests}'::text[]) options;
SELECT place('#SBATCH -p owners -A art');
SELECT place('#SBATCH -p open --qos=long');

-- A misspelt exclusion is refused, and a range may have holes.
SELECT place('#SBATCH -p owners,short,open -x n1,n[2,7-9]');
SELECT place(E'#!/bin/sh\n#SBATCH -p owners -x n2,n01');
SELECT place('#SBATCH -p owners -x N1');

-- Slurm and Grid Engine pass over an indented directive, and PBS does not. A script may be indented as a whole.
SELECT translate_job(E'#!/bin/sh\n#SBATCH -p open -c 4\n  #SBATCH -c 1\n#SBATCH -t 5') - 'match';
SELECT translate_job(E'#!/bin/sh\n#$ -pe smp 4\n\t#$ -pe smp 1');
SELECT translate_job(E'#!/bin/sh\n#PBS -l ncpus=4\n  #PBS -l ncpus=1');
SELECT translate_job(E'#SBATCH -p open\n    #SBATCH -c 4') - 'match';

-- A job keeps to one block of the least size that holds it, and to the fewest blocks of the size below.
TRUNCATE nodes;
SELECT import_nodes('NodeName=n[1-8] CPUs=4');
SELECT import_nodes(string_agg(format(E'BlockName=b%s Nodes=n[%s-%s]\n', i, 2 * i - 1, 2 * i), '') || 'BlockSizes=2,4') FROM generate_series(1, 4) i;
SELECT name, properties - '{sockets,cores_per_socket,threads_per_core}'::text[] FROM nodes WHERE name IN ('n3', 'n5') ORDER BY 1;
SELECT set_available('n1,n3', false);
SELECT options, place('#SBATCH ' || options) FROM unnest('{-N1,-N2,-n8,-N4,-N6}'::text[]) options;
SELECT set_available('n5,n7', false);
SELECT place('#SBATCH -N2');
SELECT name, properties FROM read_nodes(E'BlockName=a Nodes=x[1-2]\nBlockName=b Nodes=x[3-5]\nBlockName=c Nodes=x[6-7]') WHERE name IN ('x3', 'x7');
SELECT properties FROM read_nodes($$BlockName=a BlockIndex=0 Nodes=x[1-2] BlockSize=2
BlockName=b BlockIndex=1 Nodes=x[3-4] BlockSize=2
AggregatedBlock=a,b BlockIndex=2 Nodes=x[1-4] BlockSize=4$$) WHERE name = 'x4';
SELECT read_nodes(E'BlockName=a Nodes=x[1-2]\nBlockSizes=2,5');
SELECT read_nodes(E'BlockName=a Nodes=x[1-2]\nBlockSizes=0');

-- An environment of an unknown rule stays on one node, unless no node is that large.
TRUNCATE nodes;
SELECT import_nodes('n[1-2] : cpus=8');
SELECT count(*) FROM reserve('{"nodes": 2, "per_node": "cpus=2", "duration": "1 day"}');
INSERT INTO aliases (name, term, value) VALUES ('wide', 'pe', '$fill_up');
SELECT environment, place('#$ -pe ' || environment)
FROM unnest('{local 6,local 8,local 12,openmpi 8,orte 8,wide 8}'::text[]) environment;

-- ClassAds compare strings without their letter case, but for =?= and stringListMember.
TRUNCATE reservations, allocations, nodes;
SELECT import_nodes(E'Node1 : cpus=1, site=Oslo\nnode2 : cpus=1, site=OSLO\nnode3 : cpus=1, site=Lyon');
SELECT condition, place(format(E'requirements = %s\nqueue', condition), '{"nodes": "all"}')
FROM unnest(ARRAY['Site == "oslo"', '"oslo" != Site', 'Machine != "node1"', 'Name == "slot1@NODE2"', 'member(Site, {"lyon", "x"})',
                  'member("lyon", Site)', 'Site =?= "Oslo"', 'stringListMember(Site, "oslo")']) condition;

-- Grid Engine compares the names of hosts so too.
SELECT import_nodes('NODE4.example.org : cpus=1');
SELECT pattern, place('#$ -l h=' || pattern, '{"nodes": "all"}') FROM unnest('{node1,!node4,!n*[14],NODE?}'::text[]) pattern;

-- A node's size needs its unit.
SELECT register_node('small', capacity => 'cpus=4,memory=64');
SELECT register_node('large', capacity => 'RealMemory=64') > 0;

-- Every field of a Kubernetes node's spec is known.
SELECT name FROM read_nodes('{"kind": "Node", "metadata": {"name": "k1"}, "spec": {"podCIDR": "", "podCIDRs": [], "providerID": "",
    "unschedulable": false, "taints": [], "configSource": {}, "externalID": "", "podPreemptionPolicy": {}}}');

DROP FUNCTION place;
DROP EXTENSION nodegroup;
