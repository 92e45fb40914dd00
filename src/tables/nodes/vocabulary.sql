CREATE TABLE nodegroup.terms (
    name text COLLATE "C" PRIMARY KEY CHECK (octet_length(name) BETWEEN 1 AND 400),
    kind text NOT NULL CHECK (kind IN ('property', 'resource', 'metric')),
    unit text,
    description text,
    core boolean NOT NULL DEFAULT false,
    edition int NOT NULL DEFAULT 1 -- Nothing reads it, but dumps of 0.1.0 name it.
);
COMMENT ON TABLE nodegroup.terms IS 'declared properties, resources and metrics: a fixed core and the site''s own';

CREATE TABLE nodegroup.aliases (
    name text COLLATE "C" NOT NULL CHECK (octet_length(name) BETWEEN 1 AND 400),
    term text COLLATE "C" NOT NULL CHECK (octet_length(term) BETWEEN 1 AND 400),
    unit text,
    value text COLLATE "C" CHECK (value <> ''),
    system text,
    core boolean NOT NULL DEFAULT false,
    edition int NOT NULL DEFAULT 1, -- Nothing reads it, but dumps of 0.1.0 name it.
    CONSTRAINT aliases_unit_or_value CHECK (unit IS NULL OR value IS NULL)
);
CREATE UNIQUE INDEX aliases_of_terms ON nodegroup.aliases (name, core) WHERE value IS NULL;
CREATE UNIQUE INDEX aliases_of_values ON nodegroup.aliases (term, name, core) WHERE value IS NOT NULL;
ALTER TABLE nodegroup.aliases REPLICA IDENTITY FULL;
COMMENT ON TABLE nodegroup.aliases IS 'what other systems call a term, or one of its values';
COMMENT ON COLUMN nodegroup.aliases.unit IS 'what a bare 1 under this name is worth: MiB, 0.001';
COMMENT ON COLUMN nodegroup.aliases.value IS 'if set, name is a spelling of this value of the term';

SELECT pg_catalog.pg_extension_config_dump('nodegroup.terms', 'WHERE NOT core');
SELECT pg_catalog.pg_extension_config_dump('nodegroup.aliases', 'WHERE NOT core');
GRANT SELECT ON nodegroup.terms, nodegroup.aliases TO PUBLIC;

INSERT INTO nodegroup.terms (name, kind, unit, description, core)
SELECT *, true FROM (VALUES
    ('cpus', 'resource', NULL, 'processors, as the operating system counts them'),
    ('memory', 'resource', 'bytes', 'physical memory'),
    ('virtual_memory', 'resource', 'bytes', 'physical memory and swap space'),
    ('gpus', 'resource', NULL, 'graphics processors'),
    ('disk', 'resource', 'bytes', 'local scratch space'),
    ('slots', 'resource', NULL, 'job slots; in a formula, cpus on a node that has none'),
    ('os', 'property', NULL, 'operating system: linux, windows, macos, ...'),
    ('os_version', 'property', NULL, 'version of the operating system'),
    ('arch', 'property', NULL, 'processor architecture: x86_64, aarch64, powerpc, ...'),
    ('features', 'property', NULL, 'an array of bare tags, such as Slurm''s features'),
    ('filesystems', 'property', NULL, 'an array of the names of file systems, as in JSDL'),
    ('filesystem_types', 'property', NULL, 'an array of their types: normal, temporary, spool, swap'),
    ('cpu_speed', 'property', 'hertz', 'clock rate of one processor'),
    ('network_bandwidth', 'property', 'bits per second', 'speed of the network link'),
    ('load_avg', 'metric', NULL, 'length of the run queue'),
    ('load_short', 'metric', NULL, 'length of the run queue over 1 minute'),
    ('load_medium', 'metric', NULL, 'length of the run queue over 5 minutes'),
    ('load_long', 'metric', NULL, 'length of the run queue over 15 minutes'),
    ('np_load_avg', 'metric', NULL, 'load_avg per processor'),
    ('np_load_short', 'metric', NULL, 'load_short per processor'),
    ('np_load_medium', 'metric', NULL, 'load_medium per processor'),
    ('np_load_long', 'metric', NULL, 'load_long per processor'),
    ('mem_free', 'metric', 'bytes', 'physical memory not in use'),
    ('mem_used', 'metric', 'bytes', 'physical memory in use'),
    ('mem_total', 'metric', 'bytes', 'physical memory, as the node reports it'),
    ('swap_free', 'metric', 'bytes', 'swap space not in use'),
    ('swap_used', 'metric', 'bytes', 'swap space in use'),
    ('swap_total', 'metric', 'bytes', 'swap space'),
    ('virtual_free', 'metric', 'bytes', 'mem_free plus swap_free'),
    ('virtual_used', 'metric', 'bytes', 'mem_used plus swap_used'),
    ('virtual_total', 'metric', 'bytes', 'mem_total plus swap_total')
) AS core_terms;

INSERT INTO nodegroup.aliases (name, term, unit, system, core)
SELECT unnest(names), term, unit, system, true FROM (VALUES
    ('cpus', NULL, NULL, '{cores,cpu_cores,core_count,ncores,num_cpus,cpu_count,processor,processors,vcpu,vcpus}'::text[]),
    ('cpus', '0.001', NULL, '{cpu_milli,millicores}'),
    ('cpus', NULL, 'jsdl', '{individualcpucount}'),
    ('cpus', NULL, 'slurm', '{procs,cputot}'),
    ('cpus', NULL, 'pbs', '{ncpus}'),
    ('cpus', NULL, 'gridengine', '{num_proc,ncpu}'),
    ('cpus', NULL, 'htcondor', '{totalcpus}'),
    ('cpus', NULL, 'kubernetes', '{cpu}'),
    ('memory', NULL, NULL, '{ram,memory_bytes}'),
    ('memory', 'MiB', NULL, '{memory_mib,memory_mb,mem_mb,ram_mb}'),
    ('memory', 'GiB', NULL, '{memory_gib,memory_gb,mem_gb,ram_gb}'),
    ('memory', NULL, 'jsdl', '{individualphysicalmemory,physicalmemory}'),
    ('memory', 'MiB', 'slurm', '{realmemory}'),
    ('memory', NULL, 'pbs', '{mem}'),
    ('memory', 'MiB', 'htcondor', '{totalmemory}'),
    ('virtual_memory', NULL, 'jsdl', '{individualvirtualmemory}'),
    ('virtual_memory', NULL, 'pbs', '{vmem}'),
    ('gpus', NULL, NULL, '{num_gpus,gpu_count}'),
    ('gpus', NULL, 'slurm', '{gpu}'),
    ('gpus', NULL, 'pbs', '{ngpus}'),
    ('gpus', NULL, 'htcondor', '{totalgpus}'),
    ('gpus', NULL, 'kubernetes', '{nvidia.com/gpu,amd.com/gpu}'),
    ('disk', NULL, 'jsdl', '{individualdiskspace,diskspace}'),
    ('disk', 'MiB', 'slurm', '{tmpdisk}'),
    ('disk', 'KiB', 'htcondor', '{totaldisk}'),
    ('disk', NULL, 'kubernetes', '{ephemeral-storage}'),
    ('os', NULL, NULL, '{operating_system}'),
    ('os', NULL, 'jsdl', '{operatingsystem,operatingsystemname}'),
    ('os', NULL, 'htcondor', '{opsys}'),
    ('os', NULL, 'kubernetes', '{kubernetes.io/os}'),
    ('os_version', NULL, 'jsdl', '{operatingsystemversion}'),
    ('arch', NULL, NULL, '{architecture}'),
    ('arch', NULL, 'jsdl', '{cpuarchitecture,cpuarchitecturename}'),
    ('arch', NULL, 'kubernetes', '{kubernetes.io/arch}'),
    ('features', NULL, 'slurm', '{availablefeatures}'),
    ('cpu_speed', NULL, 'jsdl', '{individualcpuspeed}'),
    ('network_bandwidth', NULL, 'jsdl', '{individualnetworkbandwidth}'),
    ('load_avg', NULL, 'slurm', '{cpuload}'),
    ('load_avg', NULL, 'pbs', '{loadave}'),
    ('load_avg', NULL, 'htcondor', '{loadavg,totalloadavg}'),
    ('mem_free', 'MiB', 'slurm', '{freemem}')
) AS core_names (term, unit, system, names);

INSERT INTO nodegroup.aliases (name, term, value, core)
SELECT unnest(names), term, value, true FROM (VALUES
    ('arch', 'x86_64', '{amd64,AMD64,X86_64,x86-64,x64,lx-amd64,lx24-amd64,lx26-amd64}'::text[]),
    ('arch', 'x86_32', '{i386,i486,i586,i686,386,INTEL,X86_32,lx-x86,lx24-x86,lx26-x86}'),
    ('arch', 'x86', '{X86}'),
    ('arch', 'aarch64', '{arm64,ARM64,AARCH64,lx-arm64}'),
    ('arch', 'arm', '{ARM}'),
    ('arch', 'powerpc', '{ppc,PPC,PowerPC,POWERPC}'),
    ('arch', 'ppc64le', '{PPC64LE,ppc64el,lx-ppc64le,lx-ppc64el}'),
    ('arch', 'ia64', '{IA64,lx-ia64,lx24-ia64,lx26-ia64}'),
    ('arch', 'sparc', '{SPARC,sun4u,SUN4u}'),
    ('os', 'linux', '{LINUX,Linux}'),
    ('os', 'windows', '{WINDOWS,Windows}'),
    ('os', 'macos', '{MACOS,MacOS,macOS,OSX,darwin,Darwin}'),
    ('os', 'freebsd', '{FREEBSD,FreeBSD}'),
    ('os', 'solaris', '{SOLARIS,Solaris}'),
    ('os', 'aix', '{AIX}'),
    ('pe', '$pe_slots', '{smp,SMP,openmp,OpenMP,omp,threads,threaded,shm,shmem,shared,sharedmem,multicore,serial}')
) AS core_values (term, value, names);

CREATE TRIGGER fold BEFORE INSERT OR UPDATE ON nodegroup.terms
    FOR EACH ROW WHEN (NOT NEW.core) EXECUTE FUNCTION nodegroup._check_term();
CREATE TRIGGER fold BEFORE INSERT OR UPDATE ON nodegroup.aliases
    FOR EACH ROW WHEN (NOT NEW.core) EXECUTE FUNCTION nodegroup._fold_alias();
CREATE TRIGGER no_chains AFTER INSERT OR UPDATE ON nodegroup.aliases
    FOR EACH ROW WHEN (NOT NEW.core) EXECUTE FUNCTION nodegroup._check_alias();

-- Logical replication fires row triggers only. The cache is dropped before a change as well as
-- after it, since a statement may fail in between, having read its own rows.
DO $$
DECLARE
    vocabulary text;
BEGIN
    FOREACH vocabulary IN ARRAY '{terms,aliases}'::text[] LOOP
        EXECUTE format($triggers$
            CREATE TRIGGER core_insert BEFORE INSERT ON nodegroup.%1$I
                FOR EACH ROW WHEN (NEW.core) EXECUTE FUNCTION nodegroup._keep_core_vocabulary();
            CREATE TRIGGER core_update BEFORE UPDATE ON nodegroup.%1$I
                FOR EACH ROW WHEN (OLD.core OR NEW.core) EXECUTE FUNCTION nodegroup._keep_core_vocabulary();
            CREATE TRIGGER core_delete BEFORE DELETE ON nodegroup.%1$I
                FOR EACH ROW WHEN (OLD.core) EXECUTE FUNCTION nodegroup._keep_core_vocabulary();
            CREATE TRIGGER core_truncate BEFORE TRUNCATE ON nodegroup.%1$I
                EXECUTE FUNCTION nodegroup._keep_core_vocabulary();
            CREATE TRIGGER changing BEFORE INSERT OR UPDATE OR DELETE ON nodegroup.%1$I
                FOR EACH ROW EXECUTE FUNCTION nodegroup._vocabulary_changed();
            CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON nodegroup.%1$I
                FOR EACH ROW EXECUTE FUNCTION nodegroup._vocabulary_changed();
            ALTER TABLE nodegroup.%1$I ENABLE ALWAYS TRIGGER core_insert,
                ENABLE ALWAYS TRIGGER changing, ENABLE ALWAYS TRIGGER changed
            $triggers$, vocabulary);
    END LOOP;
END $$;
