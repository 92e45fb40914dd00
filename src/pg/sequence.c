#include "pg/sequence.h"

#include "catalog/pg_class.h"
#include "commands/sequence.h"
#include "storage/lmgr.h"

#include "pg/extension.h"

/* The sequence's own lock comes first, so that nobody waits for it while holding the brief one. */
static Oid lock_sequence(const IdSequence *sequence, LOCKMODE mode) {
    Oid relation = extension_relation(sequence->name);

    LockRelationOid(relation, RowExclusiveLock);
    LockDatabaseObject(RelationRelationId, relation, 0, mode);
    return relation;
}

IdRange sequence_take(IdSequence *sequence, int count) {
    Oid relation = lock_sequence(sequence, ExclusiveLock);
    QueryResult taken =
        query_run(&sequence->advance, (QueryRun){.values = (Datum[]){Int32GetDatum(count)}});
    UnlockDatabaseObject(RelationRelationId, relation, 0, ExclusiveLock);

    if (!taken.count)
        ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
                errmsg("sequence \"%s\" has no more ids", sequence->name));
    return (IdRange){.first = DatumGetInt64(query_value(&taken, 0, 1, NULL)),
                     .step = DatumGetInt64(query_value(&taken, 0, 2, NULL))};
}

int64 sequence_next(const IdSequence *sequence) {
    Oid relation = lock_sequence(sequence, ShareLock);
    int64 id = nextval_internal(relation, false);

    UnlockDatabaseObject(RelationRelationId, relation, 0, ShareLock);
    return id;
}
