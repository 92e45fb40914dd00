/* The readers of csv and keyvalue, on files as people save them. */
#include "unit.h"

#include "node_transcript.h"

#define READS(body, expected) CHECK_TEXT(transcript_of(chars_of(body), NULL), expected)

static void csv_layouts(void) {
    static const char *const bodies[] = {
        "name,rack,cpus\nn1,r1,8\nn2,r2,4",
        "\xEF\xBB\xBF\"Name\";\"RACK\";\"CPUs\"\r\n\"n1\";\"r1\";\"8\"\r\n\"n2\";\"r2\";\"4\"\r\n",
        "name\track\tcpus\rn1\tr1\t8\rn2\tr2\t4\r",
        "sep=|\nname|rack|cpus\nn1|r1|8\nn2|r2|4",
        "Our fleet, 2024;;\n;;\nname;rack;cpus\n;;\nn1;r1;8\n\nn2;r2;4\n;;\n",
        "Exported,today\nname,rack,cpus\nn1,r1,8\nn2,r2,4",
        "Filter: site=ams\nname,rack,cpus\nn1,r1,8\nn2,r2,4",
        "# a \"comment\", too\n name , rack ,cpus,,\n n1\xC2\xA0, \"r1\" ,8,,\nn2,r2,4\n",
        ",rack,Host Name,cpus\n0,r1,n1,8\n1,r2,n2,4",
        ",sn,rack,cpus\n,n1,r1,8\n,n2,r2,4",
        "| name | rack | cpus |\n|:--|---|--:|\n| n1 | r1 | 8 |\n| n2 | r2 | 4 |",
        "name,rack,cpus\nn1,r1,8\nname,rack,cpus\nn2,r2,4",
        "```csv\nname,rack,cpus\n\x1B[1;31mn1\x1B[0m,r1,8\nn2,=\"r2\",4\n```\n",
    };

    for (size_t i = 0; i < NG_LENGTH(bodies); i++)
        READS(bodies[i], "n1 rack:'r1' cpus=8\nn2 rack:'r2' cpus=4\n");
    READS("ip,PSW\na7,P1\nb9,P1", "a7 psw:'P1'\nb9 psw:'P1'\n");
    READS("Fleet\nname\n007\n7", "007\n7\n");
    READS("name,rack", "");
    READS("name,Eth  Switch\nn1,\"a \"\"b\"\"\nc\"", "n1 eth_switch:'a \"b\"\nc'\n");
    READS("name,cpus\nn1,8\nTotal,8\nUpdated: May,",
          "n1 cpus=8\nwarning 3: skipped totals or notes, here and wherever more follow\n");
    READS("name,cpus\nn1,8\n\nThese are in hall B.,\nn2,4\nspare node,",
          "n1 cpus=8\nwarning 4: skipped totals or notes, here and wherever more follow\nn2 "
          "cpus=4\nspare node\n");
}

static void csv_cells(void) {
    READS("name,a,b,c,d,e\nn1,1,07,1.1,TRUE,2E10\nn2,2.5E+00,10,1.10,false,3E11",
          "n1 a:1 b:'07' c:'1.1' d:TRUE e:'2E10'\nn2 a:2.5E+00 b:'10' c:'1.10' d:false e:'3E11'\n");
    READS("name,os version,ports\nn1,22.04,\"1,2\"", "n1 os_version:'22.04' ports:'1,2'\n");
    READS("name,rack,cpus\nn1,N/A,-\nn2,NA,NA", "n1\nn2 rack:'NA'\n");
    READS("name,CPU,cores,features\nn1,Xeon,8,\"ib, ssd\"",
          "n1 cpu:'Xeon' features:'ib' features:'ssd' cpus=8\n");
    READS("name,gpu\nn1,true\nn2,?", "n1 gpu:true\nn2 gpu:'?'\n");
    READS("name,RAM (GB)\nn1,2\nn2,512 MB", "n1 memory=2GiB\nn2 memory=512MiB\n");
    READS("name,Memory in MiB\nn1,262 144", "n1 memory=256GiB\n");
    READS("name,RAM\nn1,64", "error 2: memory: 64 has no unit, and would be bytes");
}

static void sizes_without_units(void) {
    READS("name,mem_free\nn1,2e3", "error 2: mem_free: 2e3 has no unit, and would be bytes");
    READS("n1 : ram=1048575", "error 1: memory: 1048575 has no unit, and would be bytes");
    READS("n1\n state = free\n resources_available.mem = 64",
          "error 1: memory: 64 has no unit, and would be bytes");
    READS("HOSTNAME NCPU MEMTOT\nn1 4 64",
          "error 2: mem_total: 64 has no unit, and would be bytes");
    READS("name,ram\nn1,64B\nn2,0\nn3,1048576", "n1 memory=64\nn2 memory=0\nn3 memory=1MiB\n");
    READS("name,RAM (bytes),mem_free_b\nn1,64,32", "n1 memory=64 mem_free~32\n");
    READS("n1\n state = free\n resources_available.mem = 8w", "n1 host:'n1' memory=64\n");
}

static void no_row_is_lost(void) {
    READS("name,cpus\nn1,8\nSubtotal,8\nn2,4\nSubtotal,4\nTotal:,12",
          "n1 cpus=8\nwarning 3: skipped totals or notes, here and wherever more follow\nn2 "
          "cpus=4\n");
    READS("name,cpus\nn1,8\nsum,4",
          "error 3: cannot tell whether \"sum\" is a node or a row of totals");
    READS("name,rack\nn1,r1\ntotal,r1",
          "error 3: cannot tell whether \"total\" is a node or a row of totals");
    READS("name,cpus\nn1,8\n\nspare node,",
          "error 4: cannot tell whether \"spare node\" is a node or a note");
    READS("name,cpus\nn1,8\n\nn2 4", "error 4: cannot tell whether \"n2 4\" is a node or a note");
    READS("NodeName=n1\n  CPUs=8", "error 2: the line lacks its NodeName");
    READS("SwitchName=s Nodes=n1\nNodes=n2", "error 2: the line lacks its SwitchName");
    READS("NodeName=n1\nSwitchName=s Nodes=n1",
          "error 2: the text has lines of both slurm.conf and topology.conf");
    READS("SwitchName=s Nodes=n1\nNodeName=n1",
          "error 2: the text has lines of both slurm.conf and topology.conf");
    CHECK_TEXT(
        transcript_of(chars_of("NodeName=n1\nSwitchName=s Nodes=n1"), &node_format_slurm_topology),
        "n1 switch:'s' switch_tree:'s'\n");
}

static void decimal_marks(void) {
    READS("name;ghz;load_avg;mem_mb\nn1;2,5;0,25;1.024", "n1 ghz:2.5 memory=1GiB load_avg~0.25\n");
    READS("name,load_avg,mem_mb\nn1,0.25,\"1,024\"", "n1 memory=1GiB load_avg~0.25\n");
    READS("name,load_avg\nn1,1.024", "n1 load_avg~1.024\n");
    READS("name;cpus\nn1;1\nn2;1.024",
          "error 3: \"1.024\" under \"cpus\" may have a decimal mark or a thousands separator");
    READS("name,cpus\nn1,\"1,024\"",
          "error 2: \"1,024\" under \"cpus\" may have a decimal mark or a thousands separator");
}

static void csv_errors(void) {
    READS("name,rack\nn1,\"a\nb\"\nn2", "error 4: row has 1 cells, but the header in line 1 has 2");
    READS("name,rack\nn1,r1,x\nn2,r2,y",
          "error 2: row has 3 cells, but the header in line 1 has 2");
    READS("name,rack\nn1,r1\nn2,r2,see note\n",
          "error 3: row has 3 cells, but the header in line 1 has 2");
    READS("name,rack,row\nn1,r1,1\nn2 r2 2",
          "error 3: row has 1 cells, but the header in line 1 has 3");
    READS(",sn,rack,cpus\ntotal,2\n,n1,r1,8",
          "error 2: row has 2 cells, but the header in line 1 has 4");
    READS("name,,rack\nn1,x,r1", "error 2: \"x\" is in column 2, which has no heading");
    READS("name,rack\nn1,\"r1\nn2,r2", "error 2: a quoted cell is never closed");
    READS("name,rack\n,r1", "error 2: node number 1 has no name");
    READS("name,cpus,cores\nn1,2,32", "error 1: \"cpus\" and \"cores\" both stand for \"cpus\"");
    READS("name,cpus\nn1,eight", "error 2: cpus: invalid quantity \"eight\"");
    READS("name,cpus\nn1,-1", "error 2: cpus: amount \"-1\" is negative");
    READS("name,rack\nn1,#REF!", "error 2: \"rack\" has the spreadsheet error #REF!");
    READS("name,available\nn1,maybe", "error 2: available: \"maybe\" is neither true nor false");
    READS("n1,r1\nn2,r2", "error 1: found no CSV header");
    READS("Dear all\nhere is the fleet", "error 1: found no CSV header");
    READS("cpus,rack\n8,r1", "error 1: found no column of node names");
}

static void keyvalue(void) {
    READS("n1:a=1,b=\"2\" # note\r\nn[2-3] : A=2, c=x, b=3, c=room #4",
          "n1 a:1 b:'2'\nn2 a:2 c:'x' c:'room #4' b:'3'\nn3 a:2 c:'x' c:'room #4' b:'3'\n");
    CHECK_TEXT(transcript_of(chars_of("\n"), &node_format_keyvalue), "");
    CHECK_TEXT(transcript_of(chars_of("n1 :"), &node_format_keyvalue), "n1\n");
    READS("n1 : a=1\nn2 a=2", "error 2: expected a name and a colon, but found \"n2 a=2\"");
    READS("n1 : a=1 b=2", "error 1: expected a comma between two pairs, but found \"1 b=2\"");
    READS("n1 : a=x,y", "error 1: expected key=value, but found \"y\"");
    READS("n1 : cpus=1, cpus=2", "error 1: \"cpus\" is given more than once");
}

static void stray_words(void) {
    READS("name,row\nn1,1\nn2,2\nn3,3?",
          "warning 4: \"3?\" is read as text, unlike the numbers under \"row\"\n"
          "n1 row:1\nn2 row:2\nn3 row:'3?'\n");
    READS("name,row\nn1,tbd\nn2,2\nn3,tbd",
          "warning 2: \"tbd\" is read as text, unlike the numbers under \"row\"\n"
          "n1 row:'tbd'\nn2 row:2\nn3 row:'tbd'\n");
    READS("name,ssd\nn1,TRUE\nn2,unknown", "n1 ssd:TRUE\nn2 ssd:'unknown'\n");
    READS("name,row\nn1,1\nn2,2a\nn3,2b", "n1 row:'1'\nn2 row:'2a'\nn3 row:'2b'\n");
}

static void processors_and_statuses(void) {
    READS("Name,Sockets,CoresPerSocket,Threads per core\nn1,2,12,2\nn2,1,4,",
          "n1 sockets:2 cores_per_socket:12 threads_per_core:2 cpus=48\nn2 sockets:1 "
          "cores_per_socket:4 cpus=4\n");
    READS("name,sockets,cores/socket,cpus\nn1,2,12,20",
          "n1 sockets:2 cores_per_socket:12 cpus=20\n");
    READS("name,CPUs,Cores per CPU\nn1,2,12", "n1 sockets:2 cores_per_socket:12 cpus=24\n");
    READS("n1 : sockets=2, cores_per_socket=3", "n1 sockets:2 cores_per_socket:3 cpus=6\n");
    READS("name,state\nn1,Oregon\nn2,DOWN", "n1 state:'Oregon'\nn2 state:'DOWN' closed(DOWN)\n");
    READS("name,status,available\nn1,planned,yes", "n1 status:'planned'\n");
    READS("name,status,role,device_type,site\n,active,a,b,c\nn1,burn-in,a,b,c",
          "n1 status:'burn-in' role:'a' device_type:'b' site:'c' closed(burn-in)\n");
    READS("name,cpus\nn[1-2],4\nv[0],2", "n1 cpus=4\nn2 cpus=4\nv[0] cpus=2\n");
}

static void other_formats_are_no_tables(void) {
    static const char *const bodies[] = {
        "JobID|Partition|NodeList|State\n17|main|n1|RUNNING\n18|long|m2|FAILED",
        "Name=n1|Mom=n1|state=free\nName=m2|Mom=m2|state=down",
        "10.0.0.1\talpha\tfirst\n192.168.3.7\tbeta\tsecond",
        "HOST_NAME     STATUS   MAX,NJOBS\nalpha     ok   4,1",
        "[web]\nalpha ansible_host=a,rack=1\n[db]\nbeta x=2,y=3",
        "create node n1\nset node n1 properties = a,b\nset node m2 np = 4,5",
        "nodes:\n  - name: alpha\n    tags: a, b\n  - name: beta\n    tags: c, d",
        "vnode   state   jobs\n------- ------- ----\nalpha   free    1,2\nbeta    free    3,4",
        "Name   OpSys  State\nslot1@alpha LINUX Owner\nslot1@beta LINUX Claimed",
        "alpha slots=4,max=8\nbeta slots=2,max=2",
    };

    for (size_t i = 0; i < NG_LENGTH(bodies); i++) {
        const char *result = transcript_of(chars_of(bodies[i]), NULL);
        if (strncmp(result, "error ", strlen("error ")) != 0)
            CHECK_TEXT(result, "an error");
    }
    READS("Box,cpus\nweb 1,4", "web 1 cpus=4\n");
    READS("name,ok (1=yes)\nn1,1", "n1 ok_(1=yes):1\n");
    CHECK_TEXT(transcript_of(chars_of("name,job_id\nn1,7"), &node_format_csv), "n1 job_id:7\n");
}

/* Any text written as a quoted cell comes back, under any delimiter and line end. */
static void csv_round_trip(void) {
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    static const char bytes[] = "ab ,;\t|\"\n#=";

    for (int round = 0; round < 2000; round++) {
        char delimiter = ",;\t|"[unit_random(4)];
        const char *line_end = line_ends[unit_random(3)];
        NgText body = {0}, expected = {0};

        ng_text_printf(&body, "name%cnote%s", delimiter, line_end);
        for (int row = (int)unit_random(4); row >= 0; row--) {
            ng_text_printf(&body, "n%d%c\"<", row, delimiter);
            ng_text_printf(&expected, "n%d note:'<", row);
            for (uint64_t left = unit_random(12); left > 0; left--) {
                char byte = bytes[unit_random(sizeof(bytes) - 1)];
                ng_text_printf(&body, byte == '"' ? "%c\"" : "%c", byte);
                ng_text_append(&expected, &byte, 1);
            }
            ng_text_printf(&body, ">\"%s", line_end);
            ng_text_printf(&expected, ">'\n");
        }
        if (!READS(body.data, expected.data))
            return;
        unit_free_all();
    }
}

int main(void) {
    RUN(csv_layouts);
    RUN(csv_cells);
    RUN(sizes_without_units);
    RUN(no_row_is_lost);
    RUN(decimal_marks);
    RUN(csv_errors);
    RUN(keyvalue);
    RUN(stray_words);
    RUN(processors_and_statuses);
    RUN(other_formats_are_no_tables);
    RUN(csv_round_trip);
    return unit_finish();
}
