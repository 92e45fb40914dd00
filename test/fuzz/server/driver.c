/* Runs libFuzzer inside a backend, with an SQL function as its target. */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

int LLVMFuzzerRunDriver(int *count, char ***arguments, int (*run)(const uint8_t *, size_t));

static Oid target;
static bool target_takes_text;

/* Any other error is the input's fault. */
static bool is_finding(int sqlstate) {
    return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_INTERNAL_ERROR ||
           sqlstate == ERRCODE_ASSERT_FAILURE || sqlstate == ERRCODE_OUT_OF_MEMORY ||
           ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION;
}

static void call_target(const uint8_t *data, size_t size) {
    struct varlena *input = palloc(VARHDRSZ + size);
    FmgrInfo function;

    SET_VARSIZE(input, VARHDRSZ + size);
    memcpy(VARDATA(input), data, size);
    fmgr_info(target, &function);
    FunctionCall1Coll(&function, DEFAULT_COLLATION_OID, PointerGetDatum(input));
}

/* Each input is rolled back, so that it fails or passes alone as it did in the run. */
static int run_input(const uint8_t *data, size_t size) {
    MemoryContext caller = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;

    if (target_takes_text && !pg_verifymbstr((const char *)data, (int)size, true))
        return 0;
    MemoryContext scratch = AllocSetContextCreate(caller, "fuzz input", ALLOCSET_DEFAULT_SIZES);
    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(scratch);
    PG_TRY();
    { call_target(data, size); }
    PG_CATCH();
    {
        if (is_finding(geterrcode())) {
            EmitErrorReport();
            abort();
        }
        FlushErrorState();
    }
    PG_END_TRY();
    RollbackAndReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(caller);
    CurrentResourceOwner = owner;
    MemoryContextDelete(scratch);
    return 0;
}

/* Does not return: libFuzzer ends the process. */
PG_FUNCTION_INFO_V1(fuzz_run);
Datum fuzz_run(PG_FUNCTION_ARGS) {
    Datum *options;
    Oid *types;
    int count;

    target = PG_GETARG_OID(0);
    get_func_signature(target, &types, &count);
    target_takes_text = types[0] == TEXTOID;

    deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &options, NULL,
                      &count);
    char **arguments = palloc0(sizeof(char *) * (count + 1));
    for (int i = 0; i < count; i++)
        arguments[i] = TextDatumGetCString(options[i]);

    /* libFuzzer leaves alone a signal that has a handler. */
    signal(SIGALRM, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    PG_RETURN_INT32(LLVMFuzzerRunDriver(&count, &arguments, run_input));
}

/* SQL cannot call the functions below itself, since they take or give the type internal. */
PG_FUNCTION_INFO_V1(fuzz_receive);
Datum fuzz_receive(PG_FUNCTION_ARGS) {
    bytea *bytes = PG_GETARG_BYTEA_PP(0);
    StringInfoData message = {.data = VARDATA_ANY(bytes), .len = (int)VARSIZE_ANY_EXHDR(bytes)};
    Oid receive, parameter;

    getTypeBinaryInputInfo(get_fn_expr_argtype(fcinfo->flinfo, 1), &receive, &parameter);
    return OidReceiveFunctionCall(receive, &message, parameter, -1);
}

PG_FUNCTION_INFO_V1(fuzz_reserialize);
Datum fuzz_reserialize(PG_FUNCTION_ARGS) {
    Datum state = OidFunctionCall2(PG_GETARG_OID(1), PG_GETARG_DATUM(0), (Datum)0);
    return OidFunctionCall1(PG_GETARG_OID(2), state);
}
