/* explain, and its short form in the errors of reserve. */
#include "explain/explain.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "explain/explain_report.h"
#include "pg/clock.h"
#include "pg/result_row.h"
#include "placement/preempt.h"
#include "placement/suppose.h"

/*
 * For a request that does not fit. The choice explained is the first that idle nodes could serve.
 * It is impossible only where that has been proved.
 */
static Explanation explain_refusal(const Question *question, bool brief) {
    Question idle = *question;

    idle.scenario.idle = true;
    idle.wanted = WANT_VERDICT;
    Answer answer = place_request(&idle);
    bool impossible = answer.verdict == VERDICT_NO_FIT;
    Question *supposing = NG_NEW(Question, 1);

    *supposing = impossible ? *question : preempt_suppose_all(question, answer.choice);

    Explanation explanation = {supposing, impossible ? 0 : answer.choice, .impossible = impossible,
                               .brief = brief};

    explain_find_cap(&explanation);
    explain_count_nodes(&explanation);
    if (explanation.excess.cap)
        explanation.groups = NIL;
    else
        explain_find_obstacles(&explanation);
    return explanation;
}

static bool is_limited(const Explanation *explanation) {
    return explanation->excess.cap && !explanation->excess.cap->is_pool;
}

/* How each kind of refusal reads in explain, and in an error. */
typedef struct RefusalKind {
    const char *verdict, *headline;
} RefusalKind;

static RefusalKind kind_of(const Explanation *explanation) {
    if (explanation->impossible)
        return (RefusalKind){"impossible", "the request can never fit"};
    if (is_limited(explanation))
        return (RefusalKind){"limited", "the request is past a limit"};
    if (explanation->excess.cap)
        return (RefusalKind){"busy", "a pool has too little left for the request"};
    return (RefusalKind){"busy", "the nodes for the request are busy"};
}

/* Returns a phrase that says why the request does not fit. */
static const char *cause(const Explanation *explanation) {
    const ExplainRow *row = explanation->shortage;
    const Windows *windows = &explanation->windows;
    const RequestTime *time = &explain_request(explanation)->time;

    if (explanation->excess.cap)
        return cap_excess_text(&explanation->excess);
    if (explanation->impossible && windows->spans[windows->count - 1].end > time->deadline)
        return "even from its first possible start, it would end after the deadline";
    if (!explanation->impossible && time->earliest && time->start > time->last_start)
        return psprintf("%s is further off than \"max_wait\" allows",
                        time->days ? "its first possible day" : "\"not_before\"");
    if (row)
        return row->detail;
    return explanation->impossible ? "no set of nodes meets all its rules together"
                                   : "no set of free nodes meets all its rules together";
}

static void add_sentence(StringInfo text, const char *before, const ExplainRow *row) {
    appendStringInfo(text, "%s", text->len ? "\n" : "");
    int start = text->len;
    appendStringInfo(text, "%s%s.", before, row->detail);
    text->data[start] = (char)pg_ascii_toupper((unsigned char)text->data[start]);
}

const char *explain_obstacles(const Question *question, Windows windows, Suspects suspects) {
    Explanation explanation = {question, .windows = windows, .brief = true, .suspects = suspects};
    StringInfoData text;
    ListCell *cell;

    explain_find_obstacles(&explanation);
    initStringInfo(&text);
    foreach (cell, explanation.obstacles)
        add_sentence(&text, "in the way: ", lfirst(cell));
    return text.data;
}

/* Without the key `owner`, explain would judge the limits of the current role instead. */
static const char *next_step(const Explanation *explanation) {
    const Question *question = explanation->question;
    const char *owner = question->applicant.owner;

    if (question->amends)
        return is_limited(explanation) ? "nodegroup.limit_status shows what is left." : AMEND_HINT;
    if (is_limited(explanation) && owner &&
        strcmp(owner, GetUserNameFromId(GetUserId(), false)) != 0)
        return "nodegroup.explain(request) tells more, if the request has the key \"owner\".";
    return "nodegroup.explain(request) tells more.";
}

void explain_raise_refusal(const Question *question) {
    Explanation explanation = explain_refusal(question, true);
    StringInfoData detail, hint;
    ListCell *cell;
    bool found = false;

    initStringInfo(&detail);
    foreach (cell, explanation.groups)
        add_sentence(&detail, "nearest: ", lfirst(cell));
    foreach (cell, explanation.obstacles)
        add_sentence(&detail, "in the way: ", lfirst(cell));
    if (question->choices.count > 1)
        appendStringInfo(&detail, "%sNo fallback in \"otherwise\" fits either.",
                         detail.len ? "\n" : "");

    ExplainRow *advice = explanation.impossible ? NULL : explain_earliest(&explanation, &found);
    if (!found && !question->amends)
        advice = explain_relax(&explanation, &found);
    initStringInfo(&hint);
    if (found)
        add_sentence(&hint, "", advice);
    ereport(ERROR,
            errcode(explanation.impossible     ? ERRCODE_NG_IMPOSSIBLE
                    : is_limited(&explanation) ? ERRCODE_NG_LIMITED
                                               : ERRCODE_NG_BUSY),
            errmsg("%s: %s", kind_of(&explanation).headline, cause(&explanation)),
            detail.len ? errdetail("%s", detail.data) : 0,
            errhint("%s%s%s", hint.data, found ? " " : "", next_step(&explanation)));
}

static void put_row(FunctionCallInfo fcinfo, const ExplainRow *row) {
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;

    if (!row)
        return;
    Datum values[] = {
        CStringGetTextDatum(row->step), Int32GetDatum((int32)row->nodes),
        CStringGetTextDatum(row->detail),
        DirectFunctionCall1(jsonb_in, CStringGetDatum(psprintf("{%s}", row->data.data)))};
    bool nulls[] = {false, row->nodes == NO_COUNT, false, false};

    result_row_put(result, values, nulls, lengthof(values));
}

static void put_rows(FunctionCallInfo fcinfo, const List *rows) {
    ListCell *cell;

    foreach (cell, rows)
        put_row(fcinfo, lfirst(cell));
}

static ExplainRow *otherwise_row(const Explanation *explanation) {
    int choice = explanation->choice, fallbacks = explanation->question->choices.count - 1;
    const char *subject = choice ? psprintf("fallback %d", choice) : "the request as written";

    if (!fallbacks)
        return NULL;
    ExplainRow *row = explain_row("otherwise", NO_COUNT,
                                  psprintf("%s; the rows below are about %s",
                                           !explanation->fits ? "no choice is known to fit"
                                           : choice           ? "nothing before this fallback fits"
                                                              : "no fallback is needed",
                                           subject));
    explain_put_number(row, "choice", choice);
    return row;
}

static void put_verdict(FunctionCallInfo fcinfo, const Explanation *explanation,
                        const char *verdict, int64 nodes) {
    ExplainRow *row = explain_row("verdict", nodes, verdict);

    explain_put_number(row, "choice", explanation->choice);
    explain_put_number(row, "needed", explanation->needed);
    put_row(fcinfo, otherwise_row(explanation));
    put_rows(fcinfo, explanation->rules);
    put_row(fcinfo, row);
}

static void put_placement(FunctionCallInfo fcinfo, const Explanation *explanation,
                          const Answer *answer) {
    const Placement *placement = &answer->found.placement;
    Hostlist names = {placement->count, NG_NEW(char *, placement->count)};
    IdList distinct = {0};
    NgText hosts = {0};

    for (int i = 0; i < placement->count; i++) {
        names.names[i] = unconstify(char *, placement->nodes[i].name);
        id_list_add(&distinct, placement->nodes[i].id);
    }
    id_list_sort(&distinct);
    hostlist_fold(&hosts, &names);

    Instant start = answer->windows.spans[0].start;
    ExplainRow *row = explain_row("placement", (int64)distinct.count,
                                  psprintf("it would take %s %s", explain_excerpt(hosts.data),
                                           start == explanation->question->now
                                               ? "now"
                                               : psprintf("from %s", explain_time(start))));
    explain_put_text(row, "hosts", hosts.data);
    explain_put_time(row, "start", start);
    put_verdict(fcinfo, explanation, "fits", (int64)distinct.count);
    put_row(fcinfo, row);
}

static void put_victims(FunctionCallInfo fcinfo, const Victims *victims) {
    NG_FOREACH (victim, victims->items, victims->count) {
        const Preemptible *preemptible = victim->preemptible;
        const char *owner = TextDatumGetCString(preemptible_names(preemptible).owner);
        ExplainRow *row = explain_row(
            "victim", (int64)preemptible->nodes.count,
            psprintf("it would end reservation %lld of %s %s", (long long)preemptible->reservation,
                     explain_excerpt(owner),
                     victim->ends == clock_now() ? "now"
                                                 : psprintf("at %s", explain_time(victim->ends))));

        explain_put_number(row, "reservation", preemptible->reservation);
        explain_put_text(row, "owner", owner);
        explain_put_time(row, "ends", victim->ends);
        put_row(fcinfo, row);
    }
}

static void put_refusal(FunctionCallInfo fcinfo, const Question *question) {
    Explanation explanation = explain_refusal(question, false);
    bool found;

    put_verdict(fcinfo, &explanation, kind_of(&explanation).verdict, NO_COUNT);
    put_row(fcinfo,
            explain_row("cause", explanation.shortage ? explanation.shortage->nodes : NO_COUNT,
                        cause(&explanation)));
    put_row(fcinfo, explain_cap_row(&explanation.excess));
    put_rows(fcinfo, explanation.groups);
    put_rows(fcinfo, explanation.obstacles);
    if (!explanation.impossible)
        put_row(fcinfo, explain_earliest(&explanation, &found));
    put_row(fcinfo, explain_relax(&explanation, &found));
}

static void put_undecided(FunctionCallInfo fcinfo, const Explanation *explanation) {
    bool found;

    put_verdict(fcinfo, explanation, "undecided", NO_COUNT);
    put_row(fcinfo, explain_row("cause", NO_COUNT,
                                "the search ran out of steps; a higher nodegroup.search_budget "
                                "may decide it"));
    ExplainRow *advice = explain_relax(explanation, &found);
    put_row(fcinfo, found ? advice : NULL);
}

/* The question is the very one that pick and reserve ask, so that the verdict is theirs. */
static Datum explain(FunctionCallInfo fcinfo, Jsonb *document) {
    Question question = suppose_question(document, WANT_PLACEMENT, false);
    Answer answer = place_request(&question);

    if (preempt_could_help(&question, &answer))
        preemption_attach(preemption_create(&question.scenario), &question);
    answer = preempt_improve(&question, answer);
    if (answer.victims.count)
        preemption_end(question.preemption, &answer.victims);
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    if (answer.verdict == VERDICT_NO_FIT) {
        put_refusal(fcinfo, &question);
    } else {
        Explanation explanation = {&question, answer.choice, answer.windows,
                                   .fits = answer.verdict == VERDICT_FITS};

        explain_count_nodes(&explanation);
        if (explanation.fits)
            put_placement(fcinfo, &explanation, &answer);
        else
            put_undecided(fcinfo, &explanation);
        put_victims(fcinfo, &answer.victims);
    }
    put_rows(fcinfo, explain_stale_sources());
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(nodegroup_explain);
Datum nodegroup_explain(PG_FUNCTION_ARGS) {
    return explain(fcinfo, PG_GETARG_JSONB_P(0));
}

PG_FUNCTION_INFO_V1(nodegroup_explain_text);
Datum nodegroup_explain_text(PG_FUNCTION_ARGS) {
    return explain(fcinfo, place_text_document(PG_GETARG_DATUM(0)));
}
