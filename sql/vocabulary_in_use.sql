CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\pset format unaligned
\pset tuples_only on
-- Aliases in registration and import
INSERT INTO aliases (name, term) VALUES ('cabinet', 'rack');
INSERT INTO aliases (name, term, value) VALUES ('Rocky', 'os', 'linux');
SELECT register_node('small', '{"OpSys": "LINUX", "arch": "amd64", "Cabinet": "r1"}', 'Processor=2,RealMemory=4096',
                     '{"LoadAvg": 1, "cpu": 37.5}');
SELECT register_node('arm', '{"os": "Linux", "architecture": "arm64", "rack": "r1"}', 'ncpus=8,mem=32GiB', '{"loadave": 2}');
SELECT import_nodes(E'name,cores,ram_gb,OpSys,architecture,cabinet\nn1,8,32,Rocky,X86_64,r2\nn2,8,32,linux,x64,r2\nn3,8,32,Windows,amd64,r2');
SELECT name, properties, capacity FROM nodes ORDER BY id;
-- In requests
SELECT node, group_key, share FROM pick('{"nodes": 2, "same": ["cabinet"], "match": {"OpSys": "Rocky"},
                                          "per_node": "cpu_milli=4000,RealMemory=1024"}');
-- In formulas, where a bare number is in the alias's unit
SELECT node, score FROM rank_nodes('LoadAvg / ncpus', filter => 'OpSys = ''LINUX'' and Cabinet = ''r1''');
SELECT node, score FROM rank_nodes('RealMemory', filter => 'architecture = ''arm64''');
SELECT node, score FROM rank_nodes('cpu', filter => 'name = ''small''');
-- One job in five dialects
INSERT INTO aliases (name, term, value) VALUES ('mpi4', 'pe', '4');
SELECT dialect, string_agg(node || ' ' || share::text || ' ' || (upper(during) - lower(during)), '; ')
FROM (VALUES
    ('slurm', E'#SBATCH -N 2 --ntasks-per-node=4 --mem=8G -t 60 -x arm,n3'),
    ('pbs', E'#PBS -l select=2:ncpus=4:mem=8gb:arch=amd64:os=linux -l place=scatter,walltime=1:00:00'),
    ('gridengine', E'#$ -pe mpi4 8 -l h_vmem=2G,h_rt=3600,arch=lx-amd64,os=linux'),
    ('htcondor', E'universe = parallel\nmachine_count = 2\nrequest_cpus = 4\nrequest_memory = 8192\n'
                  'requirements = Arch == "X86_64" && OpSys == "LINUX"\nallowed_job_duration = 3600\nqueue'),
    ('jsdl', '<JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><JobDescription>
        <Application><POSIXApplication xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl-posix">
          <WallTimeLimit>3600</WallTimeLimit></POSIXApplication></Application>
        <Resources>
          <TotalResourceCount><Exact>2</Exact></TotalResourceCount>
          <IndividualCPUCount><Exact>4</Exact></IndividualCPUCount>
          <IndividualPhysicalMemory><Exact>8589934592</Exact></IndividualPhysicalMemory>
          <CPUArchitecture><CPUArchitectureName>x86</CPUArchitectureName></CPUArchitecture>
          <OperatingSystem><OperatingSystemType><OperatingSystemName>LINUX</OperatingSystemName>
          </OperatingSystemType></OperatingSystem>
        </Resources></JobDescription></JobDefinition>')) AS jobs (dialect, body),
    pick(translate_job(body))
GROUP BY dialect ORDER BY dialect;
-- Shapes, on small (2 cpus, 4 GiB) and four nodes of 8 cpus and 32 GiB
SELECT body, (SELECT string_agg(node || ' ' || share::text, '; ') FROM pick(translate_job(body)))
FROM unnest(ARRAY[
    '#SBATCH -n 12 --mem=8G',
    '#SBATCH -N 2 -n 4 -c 4 --mem-per-cpu=1G',
    '#SBATCH -n 7 --ntasks-per-node=4',
    '#SBATCH -N 2-9 -c 4',
    '#SBATCH -N 2 -w n3 -c 3',
    '#SBATCH -c 4 --mem=0',
    '#PBS -l select=1:ncpus=2:host=n2+3:ncpus=2:host=n2',
    '#$ -pe smp 4-16',
    '#$ -pe mpi 30-',
    '#$ -pe smp 2-9 -l h_vmem=6G',
    '#$ -soft -l os=windows',
    'rank = Arch == "aarch64"']) AS body;
-- A range value against what the fleet offers
CREATE FUNCTION public.cpus_between(low int, high int) RETURNS jsonb RETURN translate_job(format(
    '<JobDescription xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><Resources><IndividualCPUCount><Range>'
    '<LowerBound>%s</LowerBound><UpperBound>%s</UpperBound></Range></IndividualCPUCount></Resources></JobDescription>',
    low, high)) || '{"duration": "1 hour"}';
SELECT share FROM pick(cpus_between(3, 64));
SELECT share FROM pick(cpus_between(3, 64) || '{"prefer": "most"}');
\set VERBOSITY sqlstate
SELECT count(*) FROM pick(cpus_between(9, 64));
SELECT count(*) FROM reserve(cpus_between(9, 64));
-- What a size means to Kubernetes
CREATE FUNCTION public.kubernetes(size text) RETURNS numeric RETURN (
    SELECT amount(capacity, 'memory') FROM read_nodes(jsonb_build_object('kind', 'NodeList', 'items', jsonb_build_array(
        jsonb_build_object('metadata', '{"name": "k"}'::jsonb,
                           'status', jsonb_build_object('allocatable', jsonb_build_object('memory', size)))))::text));
SELECT kubernetes('4G'), kubernetes('500m'), kubernetes('2097152');
SELECT kubernetes('4g');
SELECT kubernetes('4gb');
DROP FUNCTION cpus_between, kubernetes;
DROP EXTENSION nodegroup;
