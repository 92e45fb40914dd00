#include "unit.h"

#include "core/formats/dagman/dagman.h"

/* The arguments after the top file are paths and texts in turn. */
#define READ(...) describe((const char *[]){__VA_ARGS__, NULL})

static NgErrorCode last_code;

/* Each job as name=priority{description}! (done), then the edges; or the error. */
static const char *describe(const char *const *texts) {
    DagmanFile files[8];
    int count = 0;
    DagmanWorkflow workflow = {0};
    const Dag *dag = &workflow.dag;
    NgError error = {0};
    NgText out = {0};

    for (const char *const *file = texts + 1; *file; file += 2)
        files[count++] = (DagmanFile){file[0], file[1], strlen(file[1])};
    bool read = dagman_read(texts[0], strlen(texts[0]), files, count, &workflow, &error);
    last_code = error.code;
    if (!read)
        return ng_format("%d: %s", error.line, error.message);

    for (int job = 0; job < dag->job_count; job++) {
        DagmanJob declared = workflow.jobs[job];
        ng_text_printf(&out, " %s", dag->names.items[job].text);
        if (dag->jobs[job].priority)
            ng_text_printf(&out, "=%lld", (long long)dag->jobs[job].priority);
        if (declared.description >= 0)
            ng_text_printf(&out, "{%s}", workflow.descriptions[declared.description].text);
        ng_text_printf(&out, "%s", declared.done ? "!" : "");
    }
    for (int i = 0; i < dag->edge_count; i++)
        ng_text_printf(&out, " %s%c%s", dag->names.items[dag->edges[i].parent].text,
                       dag->edges[i].weak ? '~' : '>', dag->names.items[dag->edges[i].child].text);
    return out.length ? out.data + 1 : "";
}

static void lines_and_words(void) {
    CHECK_TEXT(READ(""), "");
    CHECK_TEXT(READ("\xEF\xBB\xBFjob a x\r\n\t# c \\\n// d\rJob A\xC2\xA0x\n\nparent a \\ \n"
                    "# e\n child A \\"),
               "a A a>A");
    CHECK_TEXT(READ("JOB \"a \\\"b\\\"\" 'x y'", "x y", "r"), "a \"b\"{r}");
    CHECK_TEXT(READ("abort-dag-on a 1\nPre-Skip a 1\nSCRIPT PRE a it's\nJOB a x"), "a");
    CHECK_TEXT(READ("\r\n\r\nJOBS a x"), "3: unknown DAG command \"JOBS\"");
    CHECK_TEXT(READ("JOB \\\na"), "1: malformed JOB command");
    CHECK_TEXT(READ("SUBDAG s x"), "1: malformed SUBDAG command");
    CHECK_TEXT(READ("JOB a x # first"), "1: unexpected \"#\" after the file name");
    CHECK_TEXT(READ("JOB a x\nVARS a x=\"it's"), "2: quotation is not closed: \"it's ");
    CHECK_TEXT(READ("JOB a x\nVARS a x"), "2: malformed VARS command");
    CHECK_TEXT(READ("VARS b x=\"1\""), "1: job \"b\" is not declared");
    CHECK_TEXT(READ("JOB \"a x"), "1: quotation is not closed: \"a x ");
}

static void dependencies(void) {
    CHECK_TEXT(READ("PARENT a a b CHILD c\nJOB a x\nJOB b x\nJOB c x\nWEAK PARENT a CHILD b c"),
               "a b c a~b a>c b>c");
    CHECK_TEXT(READ("JOB a x\nPARENT a CHILD A"), "2: job \"A\" is not declared");
    CHECK_TEXT(READ("JOB a x\nPARENT a a a"), "2: PARENT command names no child");
    CHECK_TEXT(READ("JOB a x\nSPLICE s s\nFINAL f x\nSUBDAG EXTERNAL d d", "s", "PROVISIONER p x",
                    "d", "JOB b x"),
               "a s+p f d d/b s+p>a s+p>d");
    CHECK_TEXT(READ("PROVISIONER p x\nPROVISIONER q x"), "2: DAG has more than one PROVISIONER");
    CHECK_TEXT(READ("JOB a x\nJOB a y"), "2: name \"a\" is declared twice");
    CHECK_TEXT(READ("JOB a x\nPARENT a CHILD a"), "0: dependencies form a cycle: a -> a");
    CHECK_TEXT(READ("JOB a x\nSUBDAG EXTERNAL s s\nPARENT a CHILD s/b", "s", "JOB b x"),
               "3: job \"s/b\" is not declared");
}

static void priorities(void) {
    const char *top = "JOB a x\nPRIORITY a 1\nINCLUDE all\nJOB b x\nJOB c x\nPRIORITY c -3\n"
                      "FINAL f x\nSPLICE s one\nSUBDAG EXTERNAL d one";
    CHECK_TEXT(READ(top, "all", "priority all_nodes 2", "one", "JOB j x"),
               "a=2 b=2 c=-3 f s+j d=2 d/j");
    CHECK_TEXT(READ("SERVICE s x\nPROVISIONER p x NOOP\nPRIORITY ALL_NODES 1"), "s p p>s");
    CHECK_TEXT(READ("JOB a x\nPRIORITY a 1.5"), "2: \"1.5\" is not a whole number");
    CHECK_TEXT(READ("JOB a x\nPRIORITY a 9223372036854775808"),
               "2: 9223372036854775808 is out of range");
    CHECK_TEXT(READ("SPLICE s e\nPRIORITY s 1", "e", ""), "2: \"s\" is a splice, not a job");
}

static void descriptions(void) {
    CHECK_TEXT(READ("JOB a {\n JOB no x\n} DONE\nJOB b @=end\n}\n@ending\n@end\nJOB c d\n"
                    "SUBMIT-DESCRIPTION d {\nr\n}\nJOB e d NOOP"),
               "a{ JOB no x\n}! b{}\n@ending\n} c{r\n} e");
    CHECK_TEXT(READ("\nJOB a {\nx"), "2: submit description is not closed");
    CHECK_TEXT(READ("JOB a f\nJOB b ./f DIR d/\nJOB c f DIR other\nSPLICE s s DIR d", "f", "top",
                    "./d//f", "inner", "d/s", "JOB e f"),
               "a{top} b{inner} c s+e{inner}");
    CHECK_TEXT(READ("JOB a f DIR d\nJOB b ../e/../g DIR d\nJOB c ../../h DIR d", "f", "1", "g", "2",
                    "../h", "3"),
               "a{1} b{2} c{3}");
    CHECK_TEXT(READ("SPLICE a s\nSPLICE b s DIR d", "s", ""),
               "2: file \"d/s\" is not among the files given");
    CHECK_TEXT(READ("SPLICE b s DIR d\nSPLICE a s", "s", ""),
               "2: file \"d/s\" is not among the files given");

    const char *top = "SPLICE s own\nSPLICE t use\nSUBDAG EXTERNAL u use\nJOB b e\n"
                      "SUBMIT-DESCRIPTION d {\n1\n}";
    const char *own = "JOB a d\nSUBMIT-DESCRIPTION d {\n2\n}\nSUBMIT-DESCRIPTION e {\n3\n}";
    CHECK_TEXT(READ(top, "own", own, "use", "JOB a d"), "s+a{2\n} t+a{1\n} u u/a b{3\n}");
    CHECK_TEXT(READ("SUBDAG EXTERNAL s s\nDONE s\nSUBDAG EXTERNAL t absent NOOP", "s", "JOB a x"),
               "s! s/a! t");
    CHECK_TEXT(READ("", "f", "1", "./f", "2"), "0: file \"f\" is given with two texts");
}

static void splices(void) {
    const char *fork = "JOB a x\nJOB b x\nJOB c x\nPARENT a CHILD b c\n"
                       "PIN_IN a 1\nPIN_IN a 2\nPIN_OUT c 2\nPIN_OUT b 1";
    CHECK_TEXT(READ("JOB p x\nJOB q x\nPARENT p CHILD s\nPARENT s CHILD q\nSPLICE s outer", "outer",
                    "SPLICE t fork", "fork", fork),
               "p q s+t+a s+t+b s+t+c s+t+b>q s+t+c>q p>s+t+a s+t+a>s+t+b s+t+a>s+t+c");
    CHECK_TEXT(READ("CONNECT s t\nSPLICE s fork\nSPLICE t two", "fork", fork, "two",
                    "JOB d x\nJOB e x\nPIN_IN d 2\nPIN_IN e 1"),
               "s+a s+b s+c t+d t+e s+a>s+b s+a>s+c s+c>t+d s+b>t+e");
    CHECK_TEXT(READ("CONNECT s t\nSPLICE s fork\nSPLICE t one", "fork", fork, "one",
                    "JOB d x\nPIN_IN d 1"),
               "1: splice \"t\" has no PIN_IN 2");
    CHECK_TEXT(READ("SPLICE s a", "a", "INCLUDE b", "b", "\nSPLICE t ./a"),
               "2: file \"./a\" includes itself, which forms a cycle");
    CHECK_TEXT(READ("SPLICE s a DIR d"), "1: file \"d/a\" is not among the files given");
}

static const char *repeated(const char *before, const char *after, int count) {
    NgText text = {0};
    for (int i = 0; i < count; i++)
        ng_text_printf(&text, "%s%d%s", before, i, after);
    return text.data;
}

static void bombs_are_refused(void) {
    CHECK_TEXT(READ("SPLICE s wide\nSPLICE t wide\nPARENT s CHILD t", "wide",
                    repeated("JOB j", " x\n", 4000)),
               "3: DAG has more than 10000000 dependencies");
    CHECK_TEXT(READ(repeated("SPLICE s", " large\n", 1000), "large", repeated("#", "\n", 100000)),
               "390: DAG expands to more than 256 MB");
    READ(repeated("SPLICE s", " inner\n", 400), "inner", repeated("SPLICE t", " empty\n", 400),
         "empty", "");
    CHECK(last_code == NG_LIMIT);
    READ(ng_format("JOB %s x", repeated("j", "", 400)));
    CHECK(last_code == NG_LIMIT);
}

int main(void) {
    RUN(lines_and_words);
    RUN(dependencies);
    RUN(priorities);
    RUN(descriptions);
    RUN(splices);
    RUN(bombs_are_refused);
    return unit_finish();
}
