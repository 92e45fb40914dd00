#include "connect/attach/node_numbers.h"

#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_sequence.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/syscache.h"

#include "pg/extension.h"
#include "pg/run_as.h"

typedef struct SequenceOptions {
    int64 step, least, most;
} SequenceOptions;

static SequenceOptions options_of(Oid sequence) {
    HeapTuple row = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence));

    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for sequence %u", sequence);
    Form_pg_sequence stored = (Form_pg_sequence)GETSTRUCT(row);
    SequenceOptions options = {stored->seqincrement, stored->seqmin, stored->seqmax};
    ReleaseSysCache(row);
    return options;
}

static Form_pg_sequence_data state_on(Page page) {
    HeapTupleData row = {
        .t_data = (HeapTupleHeader)PageGetItem(page, PageGetItemId(page, FirstOffsetNumber))};

    return (Form_pg_sequence_data)GETSTRUCT(&row);
}

/* A read and a setval, but under one lock of the page, so that no nextval comes between them. */
NodeNumbers node_numbers_take(int count) {
    PreventCommandIfReadOnly("INSERT");

    /* The table first, as an INSERT does: whoever has locked it may be setting the sequence. */
    LockRelationOid(extension_relation("nodes"), RowExclusiveLock);
    Relation sequence = relation_open(extension_relation("nodes_id_seq"), RowExclusiveLock);
    SequenceOptions options = options_of(RelationGetRelid(sequence));
    Buffer buffer = ReadBuffer(sequence, 0);

    LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);

    /* In full: a standby's page is not the primary's, since nextval logs ahead of itself. */
    GenericXLogState *change = GenericXLogStart(sequence);
    Form_pg_sequence_data state =
        state_on(GenericXLogRegisterBuffer(change, buffer, GENERIC_XLOG_FULL_IMAGE));
    int128 first = (int128)state->last_value + (state->is_called ? options.step : 0);
    int128 last = first + (int128)options.step * (count - 1);

    if (last < options.least || last > options.most)
        ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
                errmsg("sequence \"nodes_id_seq\" has no more ids"));
    state->last_value = (int64)last;
    state->is_called = true;
    state->log_cnt = 0;
    GenericXLogFinish(change);

    UnlockReleaseBuffer(buffer);
    relation_close(sequence, NoLock);
    return (NodeNumbers){(int64)first, options.step};
}
