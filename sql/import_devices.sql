-- The devices that inventories give, and the jobs that ask for them.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
\set listed 'SELECT name, capacity, devices FROM nodes ORDER BY id;'

-- Several types on a node make devices. One type does not, nor do amounts that are no devices.
SELECT import_nodes($$NodeName=m1 Gres=gpu:a100:2,gpu:1g.10gb:3
NodeName=c1 Gres=gpu:a100:2,bandwidth:lustre:4G,bandwidth:nfs:1G$$);
:listed
SELECT translate_job('#SBATCH --gres=gpu:a100:2 --gpus-per-node=a100:2') -> 'devices';
SELECT node FROM pick(translate_job('#SBATCH --gres=gpu:a100:3'));
SELECT node, devices FROM pick(translate_job('#SBATCH --gres=gpu:1g.10gb:2'));
SELECT node, devices FROM pick(translate_job('#SBATCH --gres=gpu:1g.10gb:2 --mem=0'));
SELECT node, devices FROM reserve(translate_job('#SBATCH -N 2 --gres=gpu:a100:2 -t 60')) ORDER BY 1;
SELECT node FROM pick(translate_job('#SBATCH --gres=gpu:a100:1'));
SELECT translate_job('#SBATCH --gres=gpu:a100:2 --gpus-per-node=v100:2');
SELECT import_nodes('NodeName=big Gres=gpu:a:200,gpu:b:57');

-- A type asks for its term, if that is forced.
TRUNCATE reservations, allocations;
INSERT INTO forced_terms VALUES ('gpu_type');
SELECT node FROM pick(translate_job('#SBATCH --gres=gpu:2'));
SELECT node FROM pick(translate_job('#SBATCH --gres=gpu:1g.10gb:2'));
DELETE FROM forced_terms;

-- An import keeps what an admin has added, in any order, while the types agree.
DELETE FROM nodes WHERE name = 'c1';
SELECT import_nodes('NodeName=m1 Gres=gpu:a:1,gpu:b:2');
SELECT set_devices('gpus', 'm1', '[{"name": "x", "gpu_type": "b", "numa": 0}, {"name": "y", "gpu_type": "a", "available": false}, {"name": "z", "gpu_type": "b"}]');
SELECT import_nodes('NodeName=m1 Gres=gpu:a:1,gpu:b:2');
:listed
SELECT import_nodes('NodeName=m1 Gres=gpu:a:2,gpu:b:1');
:listed
SELECT import_nodes(E'name,rack\nm1,r1');
SELECT count(*) FROM devices WHERE properties ? 'gpu_type';
SELECT import_nodes('NodeName=m1 Gres=gpu:c:3');
:listed
SELECT node, devices FROM pick(translate_job('#SBATCH --gres=gpu:c:2'));
SELECT import_nodes('NodeName=m1 Gres=gpu:a:1,gpu:b:1');
:listed
SELECT import_nodes('NodeName=m1 Gres=gpu:a:1');
:listed

-- Sockets and gres.conf give identity.
DELETE FROM nodes;
SELECT import_nodes(E'NODELIST|GRES\ns1|gpu:a100:1(S:0),gpu:a100:1(S:1)\ns2|gpu:2(S:0-1)');
SELECT import_nodes(E'NodeName=f[1-4] Gres=gpu:2\nNodeName=f5 Gres=gpu:a:1,gpu:b:1', files => jsonb_build_object('gres.conf', $$
NodeName=f1 Name=gpu Type=t4 File=/dev/nvidia[0-3] Cores=0-7
NodeName=f2 AutoDetect=nvml
NodeName=f3 Name=gpu Count=2 Flags=CountOnly
NodeName=f5 Name=gpu Type=b File=/dev/nvidia0
NodeName=f5 Name=gpu Type=a MultipleFiles=/dev/nvidia1,/dev/cap1$$));
:listed
SELECT import_nodes('NodeName=f1', files => '{"gres.conf": "\nName=gpu Fiel=/dev/nvidia0"}');

-- So does Torque's report, if it has as many GPUs as the node offers.
DELETE FROM nodes;
SELECT import_nodes($$t1
     state = free
     gpus = 2
     gpu_status = gpu[1]=gpu_id=00:82.0;gpu_product_name=Tesla K80;gpu_mode=Default,gpu[0]=gpu_id=00:03.0,driver_ver=460.32
t2
     state = free
     gpus = 1
     gpu_status = gpu[1]=gpu_id=00:82.0,gpu[0]=gpu_id=00:03.0$$);
:listed

-- A GPU is taken whole or in shards, never both.
DELETE FROM nodes;
SELECT import_nodes('NodeName=h1 CPUs=16 Gres=gpu:a100:2,shard:6');
SELECT share, devices FROM reserve(translate_job('#SBATCH --gres=shard:2 -t 60'));
SELECT node FROM pick(translate_job('#SBATCH --gres=gpu:2'));
SELECT share, devices FROM reserve(translate_job('#SBATCH --gres=gpu:1 -t 60'));
SELECT node FROM pick(translate_job('#SBATCH --gres=shard:2'));
SELECT share, devices FROM pick(translate_job('#SBATCH --gres=shard:a100:1'));
TRUNCATE reservations, allocations;
SELECT node FROM pick(translate_job('#SBATCH --gres=shard:4'));
SELECT verify_index();

SET client_min_messages = warning;
DROP EXTENSION nodegroup CASCADE;
