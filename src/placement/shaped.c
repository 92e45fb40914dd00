#include "placement/shaped.h"

Verdict shaped_search(const Search *search, Found *found) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("only requests for a fixed number of like nodes can be placed"));
}
