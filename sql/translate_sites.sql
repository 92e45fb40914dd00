-- From a site's own inventory and its users' scripts to a placement.
CREATE EXTENSION nodegroup;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET search_path = nodegroup, public;
CREATE FUNCTION public.place(script text) RETURNS TABLE (node text, share resources) LANGUAGE sql
BEGIN ATOMIC
    SELECT node, share FROM pick(translate_job(E'\uFEFF' || replace(script, E'\n', E'\r\n')));
END;
-- Slurm. Partitions may come before their nodes, and a second line for one is ignored.
SELECT import_nodes($$
PartitionName=debug Nodes=c1,c9 MaxTime=30 Default=YES
NodeName=DEFAULT CPUs=32 RealMemory=128000
NodeName=c[1-3] Features=milan
NodeName=g[1-2] Features=milan,a100 Gres=gpu:a100:4
NodeName=fat RealMemory=1000000
NodeName=login
NodeSet=accelerated Feature=a100
NodeSet=special Feature=a100 Nodes=fat
PartitionName=DEFAULT Nodes=c[1-3] State=UP
PartitionName=batch TRESBillingWeights="CPU=1.0,Mem=0.25G"
PartitionName=gpu Nodes=accelerated
partitionname=long nodes=special,\
    c3 # for the patient
PartitionName=bigmem Nodes=fat
PartitionName=closed Nodes=""
PartitionName=debug Nodes=ALL
$$);
SELECT name, properties -> 'partitions' FROM nodes ORDER BY id;
SELECT * FROM place($$#!/bin/bash -l
#SBATCH --job-name="train model"   # shown by squeue
#SBATCH --partition=gpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4        # one for each GPU
#SBATCH --cpus-per-task=8
#SBATCH --gres=gpu:a100:4
##SBATCH --constraint=v100

#SBATCH --mem=100GB
#SBATCH --time=1-00:00:00
#SBATCH --output=%x-%j.out --mail-type=END,FAIL --signal=B:USR1@120
module load cuda
srun python train.py \
    --nodes 7
$$);
SELECT count(*) FROM place('#SBATCH --gpus=4'); -- The default partition has no GPUs.
SELECT * FROM place('#SBATCH -p gpu --gpus=4');
SELECT * FROM place('#SBATCH -p gpu --gpus=6 --nodes=2 --ntasks-per-node=2');
-- A job does not span partitions.
SELECT count(*) FROM place('#SBATCH -p debug,bigmem -N 2');
SELECT * FROM place('#SBATCH -p debug,gpu -N 2');
SELECT * FROM place('#SBATCH -p debug,bigmem --mem=500G');
SELECT name, properties FROM read_nodes(E'NodeName=n[1-2]\nNodeSet=any Nodes=all\nPartitionName=p Nodes=any');
SELECT name, properties FROM read_nodes(E'NodeName=n1 Features=ib\nPartitionName=p Nodes=feature{ib}');
SELECT import_nodes($$DownNodes=n[2-3] State=DRAIN Reason="new fans"
NodeName=n[1-6]
DownNodes=n5
DownNodes=n6 State=UNKNOWN$$);
SELECT name, available, reason FROM nodes WHERE name LIKE 'n_' ORDER BY id;
-- A node leaves its last partition, but not because a text has no partitions.
SELECT import_nodes(E'NodeName=n[1-2]\nPartitionName=p Nodes=n[1-2]');
SELECT import_nodes(E'NodeName=n[1-2]\nPartitionName=p Nodes=n2');
SELECT import_nodes('NodeName=n[1-2]');
SELECT name, properties FROM nodes WHERE name IN ('n1', 'n2') ORDER BY id;
SELECT name FROM read_nodes(E'NodeName=n1\nPartitionName=p Nodes=n[2-1]');
SELECT name FROM read_nodes('NodeName=n1' || (SELECT string_agg(E'\nPartitionName=p' || i, '')
                                              FROM generate_series(1, 5000) AS i));
TRUNCATE nodes;
-- Each task takes a core, which is two cpus only where CPUs counts threads.
SELECT import_nodes($$SelectTypeParameters=CR_Core,CR_ONE_TASK_PER_CORE
NodeName=DEFAULT Sockets=1 CoresPerSocket=4 ThreadsPerCore=2
NodeName=threads CPUs=8
NodeName=cores CPUs=4
PartitionName=p Nodes=ALL Default=YES$$);
SELECT placed.* FROM unnest('{threads,cores}'::text[]) host, place('#SBATCH -N 1 -n 3 -w ' || host) placed;
TRUNCATE nodes;
-- Torque
SELECT import_nodes($$t1
     state = free
     np = 16
     properties = ib
     status = opsys=linux,physmem=67108864kb

t2
     state = free
     np = 16
     properties = ib,bigmem
     status = opsys=linux,physmem=268435456kb
$$);
SELECT * FROM place($$#!/bin/bash
### Job name
#PBS -N flow -j oe
#PBS -l nodes=2:ppn=8:ib,\
walltime=12:00:00
#PBS -l pmem=2gb,qos=normal
#PBS -m abe -M someone@example.org
cd $PBS_O_WORKDIR
$$);
SELECT * FROM place('#PBS -l nodes=bigmem:ppn=4');
SELECT * FROM place('#PBS -l nodes=t1:ppn=4,file=1gb');
INSERT INTO aliases (name, term) VALUES ('file', 'disk');
SELECT translate_job('#PBS -l file=1gb');
TRUNCATE nodes;
-- Grid Engine and HTCondor
SELECT import_nodes($$HOSTNAME ARCH     NCPU NSOC NCOR NTHR LOAD MEMTOT MEMUSE SWAPTO SWAPUS
---------------------------------------------------------------------------
global   -        -    -    -    -    -    -      -      -      -
q1       lx-amd64 8    1    8    8    0.10 16.0G  1.0G   0.0    0.0
q2       lx-amd64 32   2    32   32   0.10 128.0G 1.0G   0.0    0.0
$$);
SELECT * FROM place($$#!/bin/bash
#$ -S /bin/bash
#$ -cwd -j y
#$ -soft -l hostname=q1
#$ -pe smp 4    # cores
#$ -l h_rt=1:0:0,h_vmem=8G
#$ -l arch=lx-amd64
./run $NSLOTS
$$);
SELECT * FROM place($$# one sample at a time
universe   = vanilla
executable = align.sh
arguments  = $(sample)
log        = align_$(Cluster).log
transfer_input_files = ref.fa, \
                       $(sample).fq
+ProjectName   = "genomes"
requirements   = (OpSys == "LINUX") && (Arch == "X86_64")
rank           = Memory
request_cpus   = 2
request_memory = 4GB
queue sample from samples.txt
$$);
-- A bare size that would be a few bytes is refused, and a small one that is meant keeps its unit.
INSERT INTO terms (name, kind, unit) VALUES ('scratch', 'resource', 'bytes');
SELECT translate_job('#PBS -l mem=64');
SELECT translate_job('#PBS -l nodes=1,pmem=2000');
SELECT translate_job('#$ -l h_vmem=4096');
SELECT translate_job('#$ -l swap_free=512');
SELECT translate_job('#SBATCH --gres=scratch:100');
SELECT translate_job('request_scratch = 100');
SELECT translate_job('#PBS -l select=1:mem=64b:scratch=2kb');
SELECT translate_job('#$ -l h_vmem=4K,swap_free=1K');
SELECT translate_job('#SBATCH -n 2 --mem=512K');
SELECT translate_job('request_disk = 100');
SELECT translate_job('<JobDescription xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><Resources>
    <IndividualPhysicalMemory><LowerBoundedRange>64</LowerBoundedRange></IndividualPhysicalMemory>
    <IndividualDiskSpace><Exact>32</Exact></IndividualDiskSpace></Resources></JobDescription>');
DROP FUNCTION place;
DROP EXTENSION nodegroup;
