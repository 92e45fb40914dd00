-- The rules that a job takes from its site, and those that only show in a placement.
CREATE EXTENSION nodegroup;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET search_path = nodegroup, public;
-- " ; " separates lines, each of which gets the prefix.
CREATE FUNCTION public.job(prefix text, lines text) RETURNS jsonb
    RETURN translate_job(prefix || replace(lines, ' ; ', E'\n' || prefix));
-- Where the job would run, with what shares and what it would hold whole; or the error.
CREATE FUNCTION public.place(prefix text, lines text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    request jsonb;
BEGIN
    request := job(prefix, lines);
    RETURN lines || E'\n    ' || coalesce((
        SELECT string_agg(node || ':' || share, ' ' ORDER BY node, part)
               || coalesce(' exclusive=' || (served ->> 'exclusive'), '') || coalesce(' for ' || (served ->> 'duration'), '')
        FROM pick(request), LATERAL (SELECT request || CASE choice WHEN 0 THEN '{}' ELSE request -> 'otherwise' -> choice - 1 END) s (served)
        GROUP BY served), 'no fit');
EXCEPTION WHEN OTHERS THEN
    RETURN lines || E'\n    ' || SQLSTATE || ' ' || SQLERRM;
END $$;

-- Slurm's partitions: the default one, and their own defaults and limits.
SELECT import_nodes($$
NodeName=DEFAULT CPUs=8 RealMemory=32768 Gres=gpu:2
NodeName=login,w[1-2],m[1-3]
NodeName=smt Sockets=1 CoresPerSocket=4 ThreadsPerCore=2
PartitionName=whole Nodes=w[1-2] OverSubscribe=EXCLUSIVE MinNodes=2
PartitionName=main Nodes=m[1-2] Default=YES DefaultTime=10 DefMemPerCPU=1024 DefCpuPerGPU=3 MaxMemPerCPU=4096
PartitionName=short Nodes=m[1-2] MaxTime=1 MaxNodes=1 DefMemPerNode=2048 MaxMemPerNode=8192
PartitionName=thin Nodes=m[2-3] MaxCPUsPerNode=2
PartitionName=cores Nodes=m3,smt SelectTypeParameters=CR_Core
PartitionName=even Nodes=m[1-2] LLN=YES
PartitionName=old Nodes=m3 State=DOWN
$$);
SELECT place('#SBATCH ', lines) FROM unnest(ARRAY[
    '-n 2 -N 1', '-t 20 --mem=16G', '--gres=gpu:2', '-N 3',
    '-p whole', '-p whole -N 1', '-p whole -n 3',
    '-p short', '-p short -t 2', '-p short -t 2 --time-min=0:30', '-p short,main -t 2', '-p short -n 9', '-p short -N 2',
    '-p short --mem=9G', '-p thin -n 4', '-p thin -c 3', '-p main -t 5 ; hetjob ; -p thin',
    '-p old', '-p old,thin', '-p cores -c 3', '-p cores -c 3 -w smt', '-p cores -c 8 --hint=nomultithread'
]) AS lines;
SELECT job('#SBATCH ', '-p cores,thin -c 2');
SELECT node FROM reserve(job('#SBATCH ', '-p even -t 10'));
SELECT node FROM pick(job('#SBATCH ', '-p even -t 10'));
-- A role that may not read the nodes can still translate, and learns nothing of them.
CREATE ROLE regress_translator;
SET ROLE regress_translator;
SELECT translate_job('#SBATCH -n 1');
RESET ROLE;
DROP ROLE regress_translator;
TRUNCATE nodes, reservations, allocations;

-- With no default partition, a job stays within any one, unless some are exclusive.
SELECT import_nodes(E'NodeName=login,a1,b[1-2] CPUs=1\nPartitionName=a Nodes=a1\nPartitionName=b Nodes=b[1-2]');
SELECT place('#SBATCH ', lines) FROM unnest(ARRAY['-N 1', '-N 2', '-N 3', '-w login']) AS lines;
SELECT import_nodes(E'NodeName=w1 CPUs=1\nPartitionName=w Nodes=w1 OverSubscribe=EXCLUSIVE');
SELECT place('#SBATCH ', '-N 1');
TRUNCATE nodes;

-- Sockets, threads, weights, clusters and trees of switches.
SELECT count(register_node(name, properties::jsonb, capacity::resources)) FROM (VALUES
    ('plain', '{"sockets": 1, "threads_per_core": 1, "weight": 9, "switch_tree": "a", "cluster": "x"}', 'cpus=4,memory=8GiB,gpus=4'),
    ('smt', '{"sockets": 2, "threads_per_core": 2, "switch_tree": "b", "cluster": "y"}', 'cpus=16,memory=16GiB,gpus=2'),
    ('ample', '{"sockets": 2, "threads_per_core": 2, "weight": 5, "switch_tree": "b", "cluster": "y"}', 'cpus=16,memory=64GiB'))
    v (name, properties, capacity);
SELECT place('#SBATCH ', lines) FROM unnest(ARRAY[
    '-N 1', '-N 2', '-N 3', '-M x', '-N 1 --sockets-per-node=2', '-B 2:1',
    '-c 4 --hint=nomultithread', '-c 6 --threads-per-core=1 --mem-per-cpu=1G', '-c 9 --hint=nomultithread',
    '-N 1 -n 2 -c 3 --ntasks-per-core=1', '-N 1 -n 6 --ntasks-per-core=2', '--hint=fast',
    '-N 1 -n 4 --ntasks-per-socket=2 -M x', '-N 1 -n 4 --ntasks-per-socket=2', '-n 4 --ntasks-per-socket=2',
    '--sockets-per-node=2 --gpus-per-socket=1', '--gpus-per-socket=1',
    '--exclusive --mem-per-cpu=2G', '--exclusive --mem-per-cpu=2G --hint=nomultithread -M y',
    '--exclusive --gres=gpu:1 --mem-per-gpu=4G -M x',
    '-N 1 -n 4 --gpus-per-task=1 --overcommit', '-n 4 --ntasks-per-gpu=2 -O',
    '-n 2 --mincpus=8', '-n 2 --gres=gpu:2 --cpus-per-gpu=3',
    '--gres=gpu:2 --gpus-per-node=2', '--gres=gpu:2 --gpus-per-node=1', '-n 3 -G 2'
]) AS lines;
TRUNCATE nodes;

-- --prefer does not wait, and --switches waits as long as it says. n1 is free again in 30 minutes.
SELECT count(register_node('n' || i, jsonb_build_object('switch', 's' || (i + 1) / 2, 'features', jsonb_build_array('f' || i)), 'cpus=1'))
FROM generate_series(1, 3) AS i;
SELECT node FROM reserve('{"hosts": "n1", "duration": "30 minutes"}');
SELECT lines, (SELECT hostlist_agg(node) FROM pick(job('#SBATCH -t 10 ', lines) || '{"start": "earliest"}'))
FROM unnest(ARRAY['--prefer=f1', '--prefer=f3', '--prefer=f1 --begin=now+1hour', '-N 2 --switches=1@20', '-N 2 --switches=1@40',
                  '-N 2 --switches=1@0', '-N 2 --switches=1@20 --begin=now+15minutes', '-N 2 --switches=1']) AS lines;
TRUNCATE nodes, reservations, allocations;

-- PBS: hosts, vnodes, queues, lists and booleans.
SELECT count(register_node(name, properties::jsonb, 'cpus=4')) FROM (VALUES
    ('g1', '{"host": "g1", "queue": "gpuq"}'),
    ('a[0]', '{"host": "a", "fast": true, "filesystems": ["home"], "image": "os:9"}'),
    ('a[1]', '{"host": "a", "fast": false, "generation": 3}'),
    ('b[0]', '{"host": "b", "filesystems": ["home", "scratch"], "qlist": ["long", "debug"]}'),
    ('solo', '{"host": "solo", "sharing": "force_excl"}')) v (name, properties);
INSERT INTO forced_terms VALUES ('queue');
SELECT place('#PBS ', lines) FROM unnest(ARRAY[
    '-q gpuq@server', '-q gpuq -l select=1:ncpus=1+1:ncpus=2', '-q workq', '-q long',
    '-l select=2,place=scatter', '-l select=2,place=vscatter', '-l select=3,place=scatter', '-l select=4,place=scatter',
    '-l select=1:ncpus=6', '-l select=2:ncpus=3,place=pack', '-l select=2:ncpus=3,place=group=host', '-l select=2:ncpus=6,place=scatter',
    '-l select=1:host=b', '-l select=1:vnode=a[1]', '-l select=1:host=solo,place=shared',
    '-l place=excl', '-l place=exclhost',
    '-l select=1:fast=0', '-l select=1:fast=y', '-l select=1:fast', '-l fast,wd', '-l select=1:generation=3',
    '-l filesystems=home:scratch', '-l filesystems="home,scratch",walltime=60', '-l select=1 -l image=os:9',
    '-l select=1:walltime=60', '-l storage=gdata/ab1+scratch/ab1', '-l jobfs=1gb', '-W stagein=a@h:b,c@h:d,umask=022', '-W place=excl'
]) AS lines;
TRUNCATE nodes, forced_terms;
SELECT count(register_node(name, properties::jsonb, 'cpus=4,disk=10GiB,virtual_memory=8GiB'))
FROM (VALUES ('d1', '{"sharing": "default_excl"}')) v (name, properties);
SELECT place('#PBS ', lines) FROM unnest(ARRAY[
    '-l select=1', '-l select=1,place=shared', '-l nodes=1:ppn=2,file=2gb,pvmem=1gb', '-l select=1,file=2gb,pvmem=1gb'
]) AS lines;
TRUNCATE nodes;

-- Grid Engine: host patterns and complexes.
SELECT count(register_node(name, properties::jsonb, capacity::resources, metrics::jsonb)) FROM (VALUES
    ('q1', '{"ssd": true}', 'cpus=8,gpus=1,memory=8GiB', NULL),
    ('q2.example.org', '{"ssd": false}', 'cpus=8,gpus=1,memory=8GiB', NULL),
    ('q10.example.org', '{}', 'cpus=8,gpus=4,memory=8GiB', NULL)) v (name, properties, capacity, metrics);
SELECT place('#$ ', lines) FROM unnest(ARRAY[
    '-l h=!q1.example.org', '-l h=Q2', '-l h=!q?', '-l h=*0', '-l h=*e', '-l h=q[2-4]', '-l h=!q[12].other.org', '-l h=q[!1]', '-l h=q[4-2]',
    '-q *@q10', '-l h=q1 -l hostname=q2', '-l ssd=0', '-l "h_vmem=2G h_rt=600,"', '-l "h=q1 | q2"', '-l cpu=20',
    '-pe smp 4 -l gpu=1', '-soft -l h_rt=60', '-soft -l excl', '-jsv check.sh'
]) AS lines;
INSERT INTO aliases (name, term, value) VALUES ('gpu', 'consumable', 'per_host');
SELECT report_load('q1', '{"cpu": 97}'), report_load('q2.example.org', '{"cpu": 1}');
UPDATE nodes SET capacity = capacity + 'h_vmem=4GiB' WHERE name = 'q10.example.org';
SELECT place('#$ ', lines) FROM unnest(ARRAY[
    '-pe smp 4 -l gpu=1', '-pe mpi 12 -l gpu=1', '-l cpu=20', '-pe smp 2 -l h_vmem=1G'
]) AS lines;
UPDATE nodes SET capacity = capacity + 'slots=2';
SELECT place('#$ ', '-pe mpi 4');
TRUNCATE nodes;

-- HTCondor: what a universe requires, and what is undefined.
SELECT count(register_node(name, properties::jsonb, 'cpus=16,memory=8GiB'))
FROM (VALUES ('bare', '{}'), ('dock.example.org', '{"HasDocker": true, "Speed": 1}')) v (name, properties);
SELECT place('', lines || ' ; queue') FROM unnest(ARRAY[
    'universe = docker', 'docker_image = $(image)', 'universe = java', 'universe = local', 'universe = vanila',
    'requirements = TARGET.IsRetiring =!= true', 'requirements = IsRetiring', 'requirements = !IsRetiring',
    'requirements = ifThenElse(Speed > 5, false, true)', 'requirements = Name != "slot1@bare"',
    'requirements = regexp("\.org$|^x", Machine)', 'requirements = regexp("^n[0-9]+", Machine)', 'requirements = ProcId == 0',
    '+Lanes = 3 ; request_cpus = MY.Lanes ?: 1 * 4', 'request_cpus = 8 + MY.Spare ?: 1', 'image_size = 2097152',
    'big = true ; if $(big) ; request_cpus = 4 ; else ; request_cpus = 2 ; endif',
    'a = 1 ; if ! defined a ; request_cpus = 4 ; elif false ; request_cpus = 3 ; else ; request_cpus = 2 ; endif',
    'endif', 'request_fpgas = 1 ; require_fpgas = Model == "x"', 'universe = parallel ; machine_count = 1 ; queue 2 ; machine_count = 1'
]) AS lines;
SELECT node FROM pick('{"filter": "optional(nothing) is null and nothing is null"}');

-- JSDL: the processes of a parallel application need their nodes.
SELECT translate_job('<JobDescription xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><Application>
    <SPMDApplication xmlns="http://schemas.ogf.org/jsdl/2007/02/jsdl-spmd"><NumberOfProcesses>8</NumberOfProcesses></SPMDApplication>
    </Application><Resources><IndividualCPUCount><Exact>2</Exact></IndividualCPUCount></Resources></JobDescription>');
SELECT translate_job('<JobDescription xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><Application>
    <MPIApplication xmlns="urn:vendor"><ProcessorCount>8</ProcessorCount></MPIApplication></Application></JobDescription>');
DROP FUNCTION place, job;
DROP EXTENSION nodegroup;
