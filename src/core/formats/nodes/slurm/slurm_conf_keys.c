#include "core/formats/nodes/slurm/slurm_conf_keys.h"

#include "core/formats/nodes/slurm/slurm_node.h"

const AttributeRule slurm_cluster_rules[] = {
    {ATTRIBUTE_READ, .keys = "DefCPUPerGPU|DefMemPerCPU|DefMemPerGPU|DefMemPerNode|MaxMemPerCPU|"
                             "Licenses|MaxMemPerNode|SelectType|"
                             "SelectTypeParameters|TopologyPlugin"},
    /* Who may run and in what order. Access levels, limits, pools and the queue decide that here.
     */
    {ATTRIBUTE_INERT, .keys =
                          "AllowSpecResourcesUsage|CliFilter*|DisableRootJobs|EnforcePartLimits|"
                          "FairShareDampeningFactor|"
                          "JobSubmitPlugins|LicenseParameters|MaxArraySize|MaxJobCount|"
                          "MaxTasksPerNode|MCS*|OverTimeLimit|"
                          "Preempt*|Priority*|Scheduler*|TopologyParam"},
    /* The daemons, their plugins and files, and what happens on a node once a job is there. */
    {ATTRIBUTE_INERT,
     .keys =
         "Accounting*|AcctGather*|Auth*|Backup*|BatchStartTimeout|Bcast*|BurstBuffer*|CacheGroups|"
         "Cert*|CheckpointType|ChosLoc|ClusterName|CommunicationParameters|CompleteWait|Control*|"
         "CoreSpecPlugin|CpuFreq*|CredType|CryptoType|DataParserParameters|DebugFlags|"
         "DefaultStorage*|"
         "DefRuntimePlugin|DependencyParameters|DynAllocPort|EioTimeout|Epilog*|ExtSensors*|"
         "FastSchedule|FederationParameters|FirstJobId|FrontendName|GetEnvTimeout|GpuFreqDef|"
         "GresPlugins|GresTypes|GroupUpdate*|HashBase|HashPlugin|HealthCheck*|HeartbeatInterval|"
         "HttpParserType|InactiveLimit|InteractiveStepOptions|JobAcct*|JobCheckpointDir|JobComp*|"
         "JobContainerType|JobCredential*|JobFileAppend|JobRequeue|KeepAliveTime|KillOnBadExit|"
         "KillTree|KillWait|KNLPlugins|LaunchParameters|LaunchType|Layouts|LogTimeFormat|Mail*|"
         "MaxBatchRequeue|MaxDBDMsgs|MaxJobId|MaxNodeCount|MaxStepCount|MemLimitEnforce|"
         "MessageTimeout|Metrics*|MinJobAge|Mpi*|MsgAggregationParams|NamespaceType|"
         "NodeFeaturesPlugins|PluginDir|PlugStackConfig|Power*|PrEp*|PrivateData|ProctrackType|"
         "Prolog*|Propagate*|RebootProgram|ReconfigFlags|Requeue*|Resume*|Resv*|ReturnToService|"
         "RoutePlugin|SallocDefaultCommand|SbcastParameters|ScronParameters|Serializer*|Slurm*|"
         "Srun*|"
         "StateSaveLocation|Suspend*|SwitchParameters|SwitchType|Task*|TCPTimeout|TLS*|TmpFS|"
         "TrackWCKey|TreeWidth|UnkillableStep*|UrlParserType|UsePAM|VSizeFactor|WaitTime"},
    {0}};

const AttributeRule slurm_node_rules[] = {
    {ATTRIBUTE_READ,
     .keys = "NodeName|Boards|CoreSpecCount|CoresPerSocket|CPUs|CpuSpecList|Feature|Features|"
             "Gres|MemSpecLimit|Procs|RealMemory|Reason|Sockets|SocketsPerBoard|State|"
             "ThreadsPerCore|TmpDisk|Topology|Weight"},
    {ATTRIBUTE_INERT,
     .keys = "BcastAddr|CpuBind|GresConf|NodeAddr|NodeHostname|Parameters|Port|SuspendTime|"
             "TRESWeights"},
    {ATTRIBUTE_REFUSED, "RestrictedCoresPerGPU", "0", SLURM_RESTRICTED_CORES_HINT},
    {ATTRIBUTE_REFUSED, "Name|Type|File|AutoDetect",
     .hint = "This is a line of gres.conf. Pass that file in \"files\", beside slurm.conf."},
    {ATTRIBUTE_REFUSED, "Arch|CPUAlloc|CPUTot|Partitions",
     .hint = "This is output of scontrol, not slurm.conf."},
    {0}};

const AttributeRule slurm_partition_rules[] = {
    {ATTRIBUTE_READ,
     .keys = "PartitionName|Nodes|Default|State|ReqResv|DefaultTime|MaxTime|MinNodes|MaxNodes|"
             "MaxCPUsPerNode|DefCPUPerGPU|DefMemPerCPU|DefMemPerGPU|DefMemPerNode|"
             "MaxMemPerCPU|MaxMemPerNode|OverSubscribe|Shared|Exclusive|ExclusiveUser|"
             "ExclusiveTopo|LLN|SelectTypeParameters|AllowAccounts|DenyAccounts|AllowQos|DenyQos"},
    /* Who may run and in what order, as above. No script tells who submits it, or from where. */
    {ATTRIBUTE_INERT,
     .keys = "AllocNodes|AllowGroups|Alternate|"
             "DisableRootJobs|GraceTime|OverTimeLimit|PreemptMode|Priority|PriorityJobFactor|"
             "PriorityTier|QOS|RootOnly|TRESBillingWeights"},
    {ATTRIBUTE_INERT,
     .keys = "CpuBind|Hidden|PowerDownOnIdle|ResumeTimeout|SuspendTime|SuspendTimeout"},
    {ATTRIBUTE_REFUSED, "MaxCPUsPerSocket", "infinite|unlimited",
     "Give MaxCPUsPerNode in its place."},
    {ATTRIBUTE_REFUSED, "Topology",
     .hint = "All partitions follow one topology here. Remove it, and import the topology that "
             "jobs are to follow."},
    {0}};

const AttributeRule slurm_node_set_rules[] = {{ATTRIBUTE_READ, .keys = "NodeSet|Nodes|Feature"},
                                              {0}};

const AttributeRule slurm_down_nodes_rules[] = {{ATTRIBUTE_READ, .keys = "DownNodes|State|Reason"},
                                                {0}};
