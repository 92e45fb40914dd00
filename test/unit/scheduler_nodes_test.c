/* The readers of schedulers' inventories. A "!" marks a forced property. */
#include "unit.h"

#include "node_transcript.h"

#define READS(body, expected) CHECK_TEXT(transcript_of(chars_of(body), NULL), expected)

static void slurm_conf_lines(void) {
    READS("NodeName = n1\xC2\xA0"
          "CPUs = 4 Procs=2 Gres=gpu Feature=a,\\\n  b",
          "n1 features:'a' features:'b' sockets:4 cpus=4 gpus=1\n");
    READS("Our cluster\nSlurmdDebug=not parsed\nNodeName=n1 Port=1 State=DOWN Reason=\"a b\"",
          "n1 sockets:1 cpus=1 closed(a b)\n");
    READS("NodeName=n1 CPUs 4", "error 1: expected Key=value, but found \"CPUs\"");
    READS("NodeName=n1\nNodeName n2", "error 2: expected Key=value, but found \"NodeName\"");
    READS("NodeName=n1 Name=gpu File=/dev/gpu0", "error 1: \"Name=gpu\" cannot be imported");
    READS("NodeName=n1 RealMemroy=4", "error 1: unknown field \"RealMemroy\"");
    READS("NodeName=n1\nDefMemPerCore=4", "error 2: unknown field \"DefMemPerCore\"");
    READS("NodeName=n1\nPartitionName=p\n  State=DOWN", "error 3: the line lacks its NodeName");
    READS("NodeName=n1\nPartitionName=p\n  Nodes=n1", "error 3: the line lacks its PartitionName");
    READS("NodeName=n1 State=BROKEN", "error 1: State: \"BROKEN\" is not a state of a Slurm node");
    READS("NodeName=n1 RestrictedCoresPerGPU=0", "n1 sockets:1 cpus=1\n");
    READS("NodeName=n1 RestrictedCoresPerGPU=2",
          "error 1: \"RestrictedCoresPerGPU=2\" cannot be imported");
}

static void slurm_processors(void) {
    READS("NodeName=n1 Boards=2 CoresPerSocket=3", "n1 sockets:2 cores_per_socket:3 cpus=6\n");
    READS("NodeName=n1 Boards=2 Sockets=4 CoresPerSocket=3",
          "n1 sockets:4 cores_per_socket:3 cpus=12\n");
    READS("NodeName=n1 Boards=2 SocketsPerBoard=4", "n1 sockets:8 cpus=8\n");
    READS("NodeName=n1 CPUs=16 CoresPerSocket=4 ThreadsPerCore=2 CoreSpecCount=3",
          "n1 sockets:2 cores_per_socket:4 threads_per_core:2 cpus=10\n");
    READS("NodeName=n1 CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 CoreSpecCount=3",
          "n1 sockets:2 cores_per_socket:4 threads_per_core:1 cpus=5\n");
    READS("NodeName=n1 CoresPerSocket=4 ThreadsPerCore=2 CpuSpecList=0-2,7 CoreSpecCount=1",
          "n1 sockets:1 cores_per_socket:4 threads_per_core:2 cpus=2\n");
    READS("NodeName=n1 RealMemory=3072 MemSpecLimit=1024 Weight=INFINITE",
          "n1 sockets:1 weight:4294967294 cpus=1 memory=2GiB\n");
    READS("NodeName=n1 CPUs=2 CpuSpecList=2",
          "error 1: CpuSpecList: \"2\" is not among the node's cpus");
    READS("NodeName=n1 CPUs=2 CoreSpecCount=2", "error 1: all the node's cores are set aside");
    READS("NodeName=n1 RealMemory=8 MemSpecLimit=8",
          "error 1: MemSpecLimit: \"8\" is not less than RealMemory");
}

static void slurm_partitions(void) {
    READS("NodeName=n[1-3]\nPartitionName=a Nodes=n1 Default=YES\nPartitionName=b Nodes=n[1-2] "
          "State=DRAIN",
          "n1 sockets:1 partitions:'a' closed_partitions:'b' default_partition:'a' cpus=1\n"
          "n2 sockets:1 closed_partitions:'b' !no_partition:true default_partition:'a' cpus=1\n"
          "n3 sockets:1 !no_partition:true default_partition:'a' cpus=1\n");
    READS("NodeName=n1\nDefMemPerCPU=100\nPartitionName=DEFAULT Nodes=ALL MaxTime=1-0\n"
          "PartitionName=a OverSubscribe=EXCLUSIVE MinNodes=1\n"
          "PartitionName=b MaxTime=INFINITE DefMemPerNode=500 Exclusive=USER AllowGroups=x",
          "n1 sockets:1 partitions:'a' partitions:'b' partition_max_time:'a=1-0' "
          "partition_def_mem_per_cpu:'a=100' partition_exclusive:'a=node' "
          "partition_exclusive:'b=user' "
          "partition_def_mem_per_node:'b=500' cpus=1\n");
    READS("NodeName=n1\nPartitionName=a Nodes=n1 "
          "LLN=yes\nSelectType=select/"
          "linear\nSelectTypeParameters=CR_Core_Memory,CR_ONE_TASK_PER_CORE",
          "n1 sockets:1 partitions:'a' partition_unit:'a=core' partition_tasks_per_core:'a=1' "
          "partition_lln:'a=yes' "
          "partition_exclusive:'a=node' cpus=1\n");
    READS("PartitionName=a Nodes=outer\nNodeSet=outer Nodes=inner,outer\nNodeSet=inner Feature=x\n"
          "PartitionName=b Nodes=feature{y}\nNodeName=n1 Features=x\nNodeName=n2 "
          "Features=y\nDownNodes=inner Reason=fans",
          "n1 features:'x' sockets:1 partitions:'a' cpus=1 closed(fans)\nn2 features:'y' sockets:1 "
          "partitions:'b' cpus=1\n");
    READS("NodeName=n1\nPartitionName=a Nodes=switch{s}",
          "error 2: cannot tell which nodes \"switch{s}\" means");
    READS("NodeName=n1\nPartitionName=a State=OFF",
          "error 2: State: \"OFF\" is not UP, DOWN, DRAIN or INACTIVE");
    READS("NodeName=n1\nPartitionName=a MaxTime=2h",
          "error 2: MaxTime: \"2h\" is not a time such as 1-12:00:00");
    READS("NodeName=n1\nPartitionName=a MaxCPUsPerSocket=2",
          "error 2: \"MaxCPUsPerSocket=2\" cannot be imported");
}

static void slurm_includes(void) {
    READS("ClusterName=ash\nNodeName=DEFAULT Weight=3\ninclude /etc/slurm/nodes.conf",
          "i1 sockets:2 weight:3 !no_partition:true cpus=2\ni2 sockets:2 weight:3 partitions:'p' "
          "cpus=2\n");
    READS("ClusterName=ash\nNodeName=i2\nInclude %c/parts.conf",
          "i2 sockets:1 partitions:'p' cpus=1\n");
    READS("SwitchName=t Switches=s\nInclude switches.conf",
          "i1 switch:'s' switch_2:'t' switch_tree:'t'\n");
    READS("NodeName=n1\nInclude more.conf", "error 2: included file \"more.conf\" is missing");
    READS("Include bad.conf", "error 3: CPUs: \"x\" is not a count");
    READS("Include loop.conf",
          "error 1: file \"loop.conf\" includes itself, or is more than 32 levels down");
}

static void slurm_topologies(void) {
    READS("BlockName=b1 Nodes=n[1-2]\nBlockSizes=2",
          "n1 block:'b1' block_sizes:'2'\nn2 block:'b1' block_sizes:'2'\n");
    READS("SwitchName=a Nodes=n1\nSwitchName=b Nodes=n2",
          "n1 switch:'a' switch_tree:'a'\nn2 switch:'b' switch_tree:'b'\n");
    READS("SwitchName=a Level=0 LinkSpeed=1 Nodes=n1\nSwitchName=t Level=1 Nodes=n1 Switches=a",
          "n1 switch:'a' switch_2:'t' switch_tree:'t'\n");
    READS("NodeName=n1 Topology=tree:t:s,blocks:b",
          "n1 sockets:1 block:'b' switch_2:'t' switch:'s' switch_tree:'t' cpus=1\n");
    READS("TopologyPlugin=topology/block\nNodeName=n1 Topology=x:b",
          "n1 sockets:1 block:'b' cpus=1\n");
    READS("NodeName=n1 Topology=x:a:b,y:c:d",
          "error 1: Topology \"x:a:b,y:c:d\" has two of one kind");
    READS("SwitchName=\"a Nodes=n1\"", "error 0: no switch or block has any Nodes");
    READS("SwitchName=a Nodes=n1\nSwichName=b Nodes=n2", "error 2: unknown field \"SwichName\"");
    READS("SwitchName=a Switches=b", "error 1: switch \"b\" is not defined");
    READS("SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2",
          "error 2: switch \"a\" is defined more than once");
    READS("SwitchName=a Switches=a",
          "error 1: switch \"a\" is on or above a cycle, or over 32 levels up");
}

static void scontrol(void) {
    READS("NodeName=n1 CPUAlloc=0 CPUTot=2 OS=Linux 6 a=b RealMemory=1 State=IDLE* Reason=x y=z "
          "Comment=State=IDLE Topology=t:a:b",
          "n1 os:'Linux' os_version:'6' switch_2:'a' switch:'b' switch_tree:'a' cpus=2 memory=1MiB "
          "closed(x y=z)\n");
    READS("NodeName=n1 CPUEfctv=6 CPUTot=8 CoreSpecCount=1 RealMemory=3 MemSpecLimit=1 State=IDLE "
          "Partitions=p\n"
          "NodeName=n2 CPUTot=8 CoreSpecCount=1 State=IDLE",
          "n1 partitions:'p' cpus=6 memory=2MiB\nn2 !no_partition:true cpus=7\n");
    READS("NodeName=n1\n CPUAlloc=0 CPUTot=2", "error 1: node \"n1\" lacks CPUTot or State");
    READS("NodeName=n1 CPUTot=2\n State=IDLE Quota=3", "error 2: unknown field \"Quota\"");
    READS("NodeName=n1 CPUTot=2 State=DOWN Reason=x\nPartitionName=p\n State=UP",
          "error 2: \"PartitionName=p\" cannot be imported");
}

static void sinfo(void) {
    READS("PARTITION AVAIL TIMELIMIT NODES STATE NODELIST\na* up 5:00 2 idle~ n[1-2]\nb down "
          "infinite 1 idle~ n2\n"
          "b down infinite 1 drng n3\nc up infinite 0 n/a",
          "n1 partitions:'a' partition_max_time:'a=5:00' default_partition:'a'\n"
          "n2 partitions:'a' partition_max_time:'a=5:00' closed_partitions:'b' "
          "default_partition:'a'\n"
          "n3 closed_partitions:'b' !no_partition:true default_partition:'a' closed()\n");
    READS(
        "Mon Jan  1 00:00:00 2024\nNODELIST NODES STATE CPUS S:C:T MEMORY TMP_DISK WEIGHT AVAIL_FE "
        "REASON\n"
        "n1 1 down* 8 2:2:2 1024 0 5 ib,ssd Not responding",
        "n1 features:'ib' features:'ssd' sockets:2 cores_per_socket:2 threads_per_core:2 weight:5 "
        "cpus=8 memory=1GiB disk=0 closed(Not responding)\n");
    READS("PARTITION JOB_SIZE OVERSUBS NODES RESERVATION NODELIST\na 2-infinite EXCLUSIV 1 n1",
          "n1 partitions:'a' partition_min_nodes:'a=2' partition_exclusive:'a=node'\n");
    READS("REASON USER TIMESTAMP NODELIST\nnew fans root 2024-01-01T00:00:00 n[1-2]",
          "n1 closed(new fans)\nn2 closed(new fans)\n");
    READS("NODELIST,CPUS,CPU_LOAD\nn[1,3],4,0.5-2\n\"m1,m2\",2,1.5",
          "n1 cpus=4\nn3 cpus=4\nm1 cpus=2 load_avg~1.5\nm2 cpus=2 load_avg~1.5\n");
    READS("HOSTNAMES CPUS(A/I/O/T)\nn1 1/3/0/4\nn2 0/0/4/4", "n1 cpus=4\nn2 cpus=4 closed()\n");
    READS("NODELIST CPUS\nn[1-2] 16+",
          "error 2: \"16+\" under CPUS is only the least of several nodes");
    READS("NODELIST AVAIL_FE\nn1 skylake,",
          "error 2: \"skylake,\" under AVAIL_FE may have been cut short");
    READS("NODES NODELIST\n3 n1,n2",
          "error 2: \"3\" under NODES does not match the 2 nodes that the row lists");
    READS("NODES(A/I/O/T) NODELIST\n0/1/1/2 n[1-2]",
          "error 2: \"1\" under A/I/O/T does not tell which nodes are down");
    READS("NODELIST|CPUS|STATE\nn1|16", "error 2: row has fewer columns than the header");
    READS("NODELIST|MEMORY\nn1|1.024", "error 2: memory: \"1.024\" is not a whole number of MiB");
    READS("NODELIST|STATE\n|idle", "error 2: the row names no node");
    READS("NODELIST|STATE|Remarks\nn1|down*|x", "error 1: sinfo has no column \"Remarks\"");
    READS("NODELIST            GRES\nn1                  gpu:a100-sxm4-80gb:1",
          "error 2: \"gpu:a100-sxm4-80gb:1\" under GRES may have been cut short");
    READS("GRES       NODELIST\ngpu:a100:1 n1",
          "error 2: \"gpu:a100:1\" under GRES may have been cut short");
    READS("GRES       NODELIST\ngpu:t4:1   n1", "n1 gpu_type:'t4' gpus=1\n");
    READS("NODELIST STATE\nn1 idle\nn1 down", "error 3: node \"n1\" differs from what line 2 says");
    READS("NODELIST CPUS STATE COLOUR\nn1 2 idle red", "error 1: sinfo has no column \"COLOUR\"");
    READS("Hostnames,CPUs,Rack\nn1,2,r1\nn2,2,r1", "n1 rack:'r1' cpus=2\nn2 rack:'r1' cpus=2\n");
}

#define AVAILABLE "\n resources_available."

static void pbs(void) {
    READS("$ pbsnodes -a\nn1\nstate = offline\nnp = 2\nnote = a=b", "n1 cpus=2 closed(a=b)\n");
    READS("n1\n  state = free\n\nn2\n", "error 4: node \"n2\" has no state");
    READS("n1\n state = free\n status = opsys=linux,phys\n\tmem=2gb,x=1\n power_state = Sleep",
          "n1 os:'linux' memory=2GiB closed()\n");
    READS("v[0]\n Mom = h.example.org\n state = free\n pcpus = 8" AVAILABLE
          "ncpus = @v[1]\n queue = q\n sharing = force_excl\n"
          "v[1]\n state = free" AVAILABLE "host = h" AVAILABLE
          "arch = linux\n sharing = default_shared",
          "v[0] host:'h' sharing:'force_excl' !queue:'q'\nv[1] os:'linux' arch:'linux' host:'h'\n");

    /* A resource has one type on all nodes, also on those where no job has taken any yet. */
    READS("a\n state = free" AVAILABLE "fpga = 2" AVAILABLE "model = 7" AVAILABLE "fast = True\n"
          "b\n state = free" AVAILABLE "fpga = 1" AVAILABLE "model = x" AVAILABLE
          "fast = False\n resources_assigned.fpga = 1",
          "a model:'7' fast:True host:'a' fpga=2\nb model:'x' fast:False host:'b' fpga=1\n");
    READS("n1\n state = free\n no_multinode_jobs = False", "n1\n");
    READS("n1\n state = free\n no_multinode_jobs = True",
          "error 3: \"no_multinode_jobs=True\" cannot be imported");
    READS("n1\n state = free\n colour = red", "error 3: unknown field \"colour\"");
    READS("n1\n state = melting", "error 1: state: \"melting\" is not a state of a PBS node");
    READS("n1\n state = free\n queue = <various>",
          "error 1: the host's vnodes differ in queue or sharing");
}

static void grid_engine_and_kubernetes(void) {
    READS("HOSTNAME NCPU LOAD MEMTOT\nn1 2 0,50 -", "n1 cpus=2 load_avg~0.50\n");
    READS(
        "HOSTNAME NCPU NSOC NCOR NTHR MEMTOT\nn1 8 1 4 8 -\n   hl:cpu=97.5\n   hl:m_topology=SCC\n "
        "  hc:gpu=2(0 1)\n"
        "   hc:scratch=1.5G\n   hc:fpga=-1\n   hf:tier=2\n   gc:matlab=4\n   hl:num_proc=8.000000",
        "n1 sockets:1 m_core:4 m_thread:8 m_topology:'SCC' tier:2 cpus=8 gpus=2 scratch=1536MiB "
        "fpga=0 cpu~97.5\n");
    READS(
        "HOSTNAME NCPU MEMTOT\nn1 8 -\n   a.q BIP 0/1/4 a\n   b.q BP 2/2\n   c.q BIP 0/0/8 d\n"
        "     17 0.5 run me r 01/02/2024 10:00:00 a.q@n1 MASTER\nn2 8 -",
        "n1 queue:'a.q' queue:'b.q' cpus=8 slots=6\nn2 cpus=8 slots=0 closed(has no open queue)\n");
    READS("HOSTNAME NCPU LOAD MEMTOT\nn1 2 0.5", "error 2: row has fewer columns than the header");
    READS("HOSTNAME NCPU MEMTOT NGPU\nn1 2 - 1", "error 2: unknown field \"NGPU\"");
    READS("NAME STATUS ROLES AGE\nn1 Ready worker 1d",
          "error 0: Kubernetes nodes are read only from JSON");
}

int main(void) {
    RUN(slurm_conf_lines);
    RUN(slurm_processors);
    RUN(slurm_partitions);
    RUN(slurm_includes);
    RUN(slurm_topologies);
    RUN(scontrol);
    RUN(sinfo);
    RUN(pbs);
    RUN(grid_engine_and_kubernetes);
    return unit_finish();
}
