#include "placement/explain.h"

void explain_raise_refusal(const Question *question) {
    Question idle = *question;

    idle.pretend_idle = true;
    idle.wanted = WANT_VERDICT;
    if (place_request(&idle).verdict == VERDICT_NO_FIT)
        ereport(ERROR, errcode(ERRCODE_NG_IMPOSSIBLE),
                errmsg("the request would not fit even if all nodes were free"));
    ereport(ERROR, errcode(ERRCODE_NG_BUSY),
            errmsg("the nodes that could serve the request are busy"));
}
