/* victims: whom a request would displace. */
#include "placement/preempt.h"

#include "funcapi.h"
#include "utils/timestamp.h"

#include "core/base/sort.h"
#include "pg/result_row.h"
#include "placement/suppose.h"

static int compare_ids(const void *left, const void *right) {
    return NG_COMPARE(((const Victim *)left)->preemptible->reservation,
                      ((const Victim *)right)->preemptible->reservation);
}

static Datum victims(FunctionCallInfo fcinfo, Jsonb *document) {
    Question question = suppose_question(document, WANT_VERDICT, false);
    Answer answer = preempt_place(&question);

    if (answer.verdict == VERDICT_UNDECIDED)
        place_raise_undecided();
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    ng_sort(answer.victims.items, answer.victims.count, sizeof(Victim), compare_ids);
    NG_FOREACH (victim, answer.victims.items, answer.victims.count) {
        PreemptibleNames names = preemptible_names(victim->preemptible);
        Datum values[] = {Int64GetDatum(victim->preemptible->reservation), names.owner, names.nodes,
                          TimestampTzGetDatum(victim->ends)};

        result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, (bool[lengthof(values)]){0},
                       lengthof(values));
    }
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(nodegroup_victims);
Datum nodegroup_victims(PG_FUNCTION_ARGS) {
    return victims(fcinfo, PG_GETARG_JSONB_P(0));
}

PG_FUNCTION_INFO_V1(nodegroup_victims_text);
Datum nodegroup_victims_text(PG_FUNCTION_ARGS) {
    return victims(fcinfo, place_text_document(PG_GETARG_DATUM(0)));
}
