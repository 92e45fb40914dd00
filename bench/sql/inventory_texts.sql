-- A text of :n nodes in each format. The partitions and the switches grow with the nodes.
CREATE TABLE public.inventory_text AS
WITH node AS (SELECT i, 'n' || i AS name, i / 50 AS rack FROM generate_series(0, :n - 1) i),
     rack AS (SELECT rack, format('n[%s-%s]', min(i), max(i)) AS names FROM node GROUP BY rack)
SELECT 'csv' AS format, E'name,rack,cpus,memory\n' || string_agg(format('%s,r%s,64,256GiB', name, rack), E'\n') AS body FROM node
UNION ALL SELECT 'keyvalue', string_agg(format('%s : rack=r%s, cpus=64', name, rack), E'\n') FROM node
UNION ALL SELECT 'slurm_conf', string_agg(format('NodeName=%s CPUs=64 RealMemory=256000 Features=r%s', name, rack), E'\n')
    || (SELECT string_agg(format(E'\nPartitionName=p%s Nodes=%s MaxTime=60', rack, names), '') FROM rack) FROM node
UNION ALL SELECT 'slurm_topology', string_agg(format(E'SwitchName=s%s Nodes=%s\n', rack, names), '')
    || format('SwitchName=top Switches=s[0-%s]', max(rack)) FROM rack
UNION ALL SELECT 'scontrol', string_agg(format(
    'NodeName=%s CPUAlloc=0 CPUTot=64 CPULoad=1.5 RealMemory=256000 State=IDLE Partitions=p%s', name, rack), E'\n') FROM node
UNION ALL SELECT 'sinfo', E'NODELIST PARTITION CPUS STATE\n' || string_agg(format('%s p%s 64 idle', name, rack), E'\n') FROM node
UNION ALL SELECT 'pbsnodes', string_agg(format(
    E'%s\n state = free\n resources_available.ncpus = 64\n resources_available.rack = r%s', name, rack), E'\n') FROM node
UNION ALL SELECT 'qhost', E'HOSTNAME NCPU LOAD MEMTOT\n' || string_agg(format(E'%s 64 1.5 250.0G\n   hc:gpu=2', name), E'\n') FROM node
UNION ALL SELECT 'kubernetes', json_build_object('kind', 'List', 'items', json_agg(format(
    '{"metadata": {"name": "%s", "labels": {"rack": "r%s"}},
      "status": {"allocatable": {"cpu": "64"}, "conditions": [{"type": "Ready", "status": "True"}]}}', name, rack)::json))::text FROM node;
