CREATE EXTENSION nodegroup;
\pset format unaligned
\pset tuples_only on
SET timezone = 'Europe/Paris';
-- The request, or the error. " ; " separates lines, each of which gets the prefix.
CREATE FUNCTION job(dialect text, prefix text, lines text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN nodegroup.translate_job(prefix || replace(lines, ' ; ', E'\n' || prefix), dialect);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
-- Slurm: nodes, tasks and shares
SELECT lines || E'\n    ' || job('slurm', '#SBATCH ', lines) FROM unnest(ARRAY[
    '-J name --mail-type=ALL -o "out %j.txt" --qos normal -A lab # a comment',
    '-N 2 -c 4 --mem=8G -t 1:00:00',
    '-N2 --ntasks-per-node=4 --cpus-per-task 2 --mem-per-cpu=500M --tmp=1G',
    '-n 8 -c 2 --mem-per-cpu=1G',
    '-n 8 -N 2 --mem=4G',
    '-n 8 -N 1',
    '-n 2 -N 4',
    '-n 8 --ntasks-per-node=4',
    '-n 7 --ntasks-per-node=4',
    '-n 9 -N 2 --ntasks-per-node=4',
    '-N 2-4',
    '-N 2-4 --use-min-nodes --mincpus=8',
    '-N 2 -n 64 -c 2 -O',
    '-N 2 -c 4 --mem=0',
    '-N 1 ; -N 3 --exclusive',
    '--ntasks-per-n=2 --const=ib',
    '--gres=gpu:v100:2,scratch:10G --cpus-per-gpu=4 --mem-per-gpu=16G',
    '--gres=gpu',
    '-N 1 -G 4',
    '-N 2 -G 6',
    '-G 4 --cpus-per-gpu=2',
    '-G 8 --gpus-per-node=4',
    '-n 4 --gpus-per-task=1',
    '-n 4 --tres-per-task=cpu=2,gres/gpu:a100=1',
    '-c 3 --tres-per-task=cpu=2',
    '--tres-per-task=license/x=1',
    '-N 1k',
    '--network=job_vni --batch=big --mem-update=20@10 --resv-ports --runtime=oci --requeue=expedite',
    '-c 4 --hint=nomultithread --ntasks-per-core=2',
    '--mem=4G#no space',
    '-N 2 \ ; -c 3',
    '-N 2 --gpus-per-node=2 --ntasks-per-gpu=3',
    '-n 3 -G 2'
]) AS lines;
-- Slurm: which nodes
SELECT lines || E'\n    ' || job('slurm', '#SBATCH ', lines) FROM unnest(ARRAY[
    '-p short,long -x n[1-2]',
    '-p short,long -N 2',
    '-B 2:*:2',
    '-B 1:2:3:4',
    '--mem=1G ; hetjob ; -N 2 ; hetjob ; --mem-per-cpu=2G',
    '-C [a|b] ; hetjob ; -N 2',
    '-w n[1-3],n1',
    '-w n[1-3] -N 2',
    '-w n1 -N 3',
    '-C "intel&(ib|opa)"',
    '-C a|b&c',
    '-C [r1|r2]&ssd',
    '-N 6 -C [gpu*2&(big|huge)*1]',
    '-N 1 -C gpu*2',
    '-C old --prefer=new',
    '-N 4 --switches=1',
    '-N 4 --switches=2@10:00',
    '--sockets-per-node=2 --threads-per-core=1',
    '-N 1 -c 2 -t 10 -x n9 ; hetjob ; -N 4 --gres=gpu:1',
    '-t 10 ; hetjob ; -t 20'
]) AS lines;
-- Slurm: times, and what is refused
SELECT lines || E'\n    ' || job('slurm', '#SBATCH ', lines) FROM unnest(ARRAY[
    '-t 1-2:03:04',
    '-t 0',
    '-t 2:00:00 --time-min=30',
    '-t 60 --begin=2090-07-01T12:30 --deadline=2090-12-01',
    '--begin=2090-02-30',
    '-t 1h',
    '-J x ; --contiguous',
    '-L matlab:2',
    '--reservation=course',
    '--resources=flat:2',
    '--spread-segments',
    '--cluster=east',
    '--exclusive=user',
    '--nodelist=./hosts',
    '--mem=1G --mem-per-cpu=1G',
    '--mem=-1',
    '--nodes=0',
    '--nodes',
    '--node=2',
    '--nodes = 2',
    '–N 2',
    '-C "a&',
    '-C a&',
    '-x n[1-20000]'
]) AS lines;
-- PBS
SELECT lines || E'\n    ' || job('pbs', '#PBS ', lines) FROM unnest(ARRAY[
    '-N name -j oe -V -m abe -W depend=afterok:1',
    '-l select=2:ncpus=4:mem=8gb:mpiprocs=4 ; -l place=scatter:excl ; -l walltime=01:00:00',
    '-l select=4:ncpus=2',
    '-lselect=2:ncpus=2+1:ncpus=1:mem=1kw,place=pack',
    '-l select=1:mem=1gb+2:ngpus=1:model=a100:bigmem=false -l place=group=switch',
    '-l select=host=n1:arch=linux:scratch=1gb',
    '-l ncpus=4,mem=2gb,cput=10:00',
    '-l nodes=2:ppn=4:gpus=1:ib,mem=8gb',
    '-l nodes=n1:ppn=2+2:ppn=8,pmem=1gb -n',
    '-l procs=16,feature=a:b',
    '-l nodes=3:ncpus=2:ppn=2+1:cpp=3#green#excl',
    '-l nodes=bigmem:gpus=1:exclusive:reseterr',
    '-l select=1:ncpus=4,pmem=1gb',
    '-E -i 10 -t 0-99 -l epilogue=/x.sh,qos=high,cpuclock=1800,file=5gb',
    '-W depend=afterok:1,x=QOS:high;NACCESSPOLICY:SINGLEJOB',
    '-W group_list=lab,x=ADVRES:course',
    '-W node_exclusive=True',
    '-L tasks=2:lprocs=4',
    '-L tasks=1:lprocs=2:memory=2gb:swap=3gb:gpus=1:usethreads ; -L tasks=3:feature=ib',
    '-L tasks=2:lprocs=4:place=socket',
    '-L tasks=2 -l nodes=2',
    '-l max_walltime=10:00:00,min_walltime=1:00:00 -a 209007011230.15',
    '-q workq',
    '-l select=1:ncpus=2,mem=1gb',
    '-l select=1,nodes=2',
    '-N x ; -l software=abaqus',
    '-W x=NODESET:ONEOF:FEATURE:a:b',
    '-l select=2:ncpus',
    '-l place=sideways,select=1',
    '-l walltime=1:00:00:00',
    '-l walltime=30::00',
    '-y'
]) AS lines;
-- Grid Engine
SELECT lines || E'\n    ' || job('gridengine', '#$ ', lines) FROM unnest(ARRAY[
    '-N name -cwd -V -j y -S /bin/sh -v A=1 -binding pe linear:2 -t 1-10',
    '-pe smp 4 ; -l h_vmem=2G,mem_free=1G,h_rt=1::1',
    '-pe mpi 16 -l gpu=1,s_rt=60',
    '-pe smp 2-8',
    '-pe mpi 4-',
    '-pe smp 2-3 -l h_vmem=1G',
    '-pe mpi 2- -l h_vmem=1G',
    '-l a=lx-amd64,exclusive,h_stack=8M',
    '-l h=n1|gpu_*,np_load_avg=0.5,mem_total=64G,num_proc=8',
    '-l hostname=!(n1|n2),ssd,rack=r1',
    '-q all.q@n1,*@n2 -q fast.q',
    '-soft -l ssd=true,mem_free=4G -hard -l rack=r1',
    '-soft -l ssd ; -l rack=r1',
    '-soft ; -l ssd',
    '-l h=a|b&c,core=8,socket=2,h_vmem=INFINITY',
    '-pe mpi 8 -par 4',
    '-pe smp 8 -par $round_robin',
    '-pe mpi 8 -par some',
    '-dept lab -bunit T -suspend_remote y -X -l h_rt=60#no space',
    '-l h_rt=60 ; -clear -a 209007011230',
    '-N x ; -masterq all.q',
    '-ar 12',
    '-l arch=lx*',
    '-pe smp'
]) AS lines;
INSERT INTO nodegroup.aliases (name, term, value) VALUES ('mpi8', 'pe', '8');
INSERT INTO nodegroup.aliases (name, term) VALUES ('h_vmem', 'virtual_memory');
SELECT lines || E'\n    ' || job('gridengine', '#$ ', lines) FROM unnest(ARRAY[
    '-pe mpi8 32 -l h_vmem=1G',
    '-pe mpi8 10-40',
    '-pe mpi8 12'
]) AS lines;
-- HTCondor
SELECT lines || E'\n    ' || job('htcondor', '', lines) FROM unnest(ARRAY[
    'executable = $(prog) ; arguments = $ENV(HOME) $(Process) ; queue 10',
    'request_cpus = 4 ; Request_Memory = 8 GB ; request_disk = 1024 ; request_GPUs = 1 ; request_fpga = 2',
    'size = 2 ; request_memory = $(size) * 1024 ; request_cpus = $(cores:3) ; queue ; request_cpus = 9',
    'request_memory = ifThenElse(MemoryUsage =!= undefined, MemoryUsage * 3 / 2, max({512, 256}))',
    'universe = parallel ; machine_count = 2 ; allowed_execute_duration = 3600 ; queue',
    'universe = parallel ; machine_count = 1 ; queue ; machine_count = 4 ; request_cpus = 2 ; queue',
    'requirements = OpSys == "LINUX" && \ ; # why ;  TARGET.Arch == "X86_64" && Memory >= 4096',
    'requirements = HasDocker ; requirements = $(requirements) && Machine =!= "it''s"',
    'request_memory = 2G ; requirements = TotalMemory > 2 * RequestMemory || !(Site is undefined)',
    'requirements = stringListMember(Rack, "r1, r2") && member("ib", Features) ; rank = KFlops + (Gpus > 0 ? 10 : 0)',
    '+RequiresWholeMachine = True ; deferral_time = 3800000000',
    'if defined x ; log = a ; endif ; queue name from ( ; a b ; )',
    'request_memory = $(mem) ; queue',
    'mem = 1 ; request_memory = $(mem) ; queue mem in (1, 2)',
    'if defined x ; request_cpus = 2 ; endif ; queue',
    'request_cpus = 1 ; queue ; request_cpus = 2 ; queue',
    'request_cpus = $(n:1) ; queue ; log = x ; queue ; n = 2 ; queue',
    'requirements = A && B && 0 && (C || D || E) || F || G',
    'request_memory = Memory / 2',
    'log = x ; requirements = regexp("^n", Machine)',
    'requirements = (Memory > 1',
    'require_gpus = Capability > 8 ; request_gpus = 1',
    'gpus_minimum_memory = 8G',
    '+RequireGPUs = Capability > 8 ; request_gpus = 1',
    'universe = parallel ; node_count = 3 ; MY.Requirements = TotalSlotMemory > 1024 && DetectedCpus > 2',
    '+RequestDisk = 1 ; +RequestedChroot = "el9" ; +AllowedJobDuration = 60 ; +Project = "x" ; maxruntime = 5',
    'universe = vm ; vm_memory = 512 ; vm_vcpus = 2',
    'container_image = a.sif ; queue ; queue',
    'concurrency_limits = matlab',
    'include : common.sub',
    'a = $(b) ; b = $(a) ; rank = $(a)',
    'request_cpus 4'
]) AS lines;
-- What a size or a time means in each dialect
CREATE FUNCTION cell(dialect text, prefix text, line text, VARIADIC path text[]) RETURNS text
LANGUAGE sql RETURN (SELECT CASE WHEN r LIKE '{%' THEN coalesce(r::jsonb #>> path, 'whole') ELSE 'invalid' END
                     FROM job(dialect, prefix, line) r);
SELECT size,
       cell('gridengine', '#$ ', '-l mem_free=' || size, 'per_node', 'memory'),
       cell('htcondor', '', 'request_memory = ' || size, 'per_node', 'memory'),
       cell('pbs', '#PBS ', '-l mem=' || size, 'per_node', 'memory'),
       cell('slurm', '#SBATCH ', '--mem=' || size, 'per_node', 'memory')
FROM unnest('{4G,4g,4gb,500m,4096}'::text[]) AS size;
SELECT cell('htcondor', '', 'request_disk = 4096', 'per_node', 'disk'),
       cell('slurm', '#SBATCH ', '--mem=0', 'per_node');
SELECT t,
       cell('gridengine', '#$ ', '-l h_rt=' || t, 'duration'),
       cell('htcondor', '', 'allowed_job_duration = ' || t, 'duration'),
       cell('pbs', '#PBS ', '-l walltime=' || t, 'duration'),
       cell('slurm', '#SBATCH ', '--time=' || t, 'duration')
FROM unnest('{90,1:30,2-12}'::text[]) AS t;
-- Times relative to now
SELECT (job('slurm', '#SBATCH ', '--begin=now+2hours')::jsonb ->> 'not_before')::timestamptz
       = date_trunc('second', statement_timestamp()) + '2 hours';
SELECT t::time, t - statement_timestamp() BETWEEN '-1 second' AND '49 hours'
FROM unnest('{teatime,4:05PM,tomorrow}'::text[]) AS word,
     CAST(job('slurm', '#SBATCH ', '--begin=' || word)::jsonb ->> 'not_before' AS timestamptz) AS t;
SELECT (job('htcondor', '', 'deferral_time = ' || now || ' + 60')::jsonb ->> 'start')::timestamptz
       = date_trunc('second', statement_timestamp()) + '1 minute'
FROM unnest('{time(),CurrentTime,QDate}'::text[]) AS now;
-- Without a year, Grid Engine means this year's New Year and PBS the next.
SELECT (job('gridengine', '#$ ', '-a 01010000')::jsonb ->> 'not_before')::timestamptz <= statement_timestamp(),
       (job('pbs', '#PBS ', '-a 01010000')::jsonb ->> 'not_before')::timestamptz > statement_timestamp() - interval '1 second';
-- Detection, and files as they are really saved
SELECT nodegroup.translate_job(body) FROM unnest(ARRAY[
    E'\uFEFF#!/bin/sh\r\n\r\n##SBATCH -N 9\r\n  #SBATCH\t-N 2  \r\nsrun a.out\r\n#SBATCH -N 3\r\n',
    E'#!/bin/sh\r#PBS -l nodes=2\r',
    E'#!/bin/sh\n#$HOME is set\n#$ echo hello\nmodule load x\n#$ -pe smp 2\n',
    E'#PBS -N x\\\r\n  -l select=2:ncpus=2:\\\r\n  mem=1kb\r\n#PBS -l place=scatter \\',
    E'Executable = a.out\nQueue']) AS body;
SELECT nodegroup.translate_job(E'#!/bin/sh\nexecutable=a.out\n');
SELECT nodegroup.translate_job(E'#!/bin/sh\nexecutable=a.out\n', 'Slurm');
SELECT nodegroup.translate_job(E'#SBATCH -N 2\n#PBS -l nodes=3');
SELECT nodegroup.translate_job(E'#SBATCH -N 2\n#PBS -l nodes=3', 'pbs');
SELECT nodegroup.translate_job('#SBATCH -N 2', 'pbs');
SELECT nodegroup.translate_job('#BSUB -n 2', 'lsf');
SELECT nodegroup.translate_job(E'#SBATCH\u00A0-N 2');
SELECT nodegroup.translate_job(E'#SBATCH -N 2 \\\n  --mem=1G');
SELECT nodegroup.translate_job(E'#PBS -N x \\\n -j oe\n#PBS -y');
SELECT nodegroup.translate_job(' ');
SELECT nodegroup.translate_job(NULL) IS NULL;
-- Limits
SELECT job('slurm', '#SBATCH ', '-C ' || repeat('(', 100000));
SELECT job('slurm', '#SBATCH ', repeat('-H ', 20000));
SELECT job('slurm', '#SBATCH ', repeat('hetjob ', 64));
SELECT job('htcondor', '', 'rank = ' || repeat('-(', 100000));
SELECT job('htcondor', '', 'a = xx' || repeat(' ; a = $(a)$(a)', 60));
SELECT job('pbs', '', repeat(' ', 9000000));
DROP FUNCTION cell, job;
DROP EXTENSION nodegroup;
