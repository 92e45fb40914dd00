/*
 * Sequences that triggers can draw from. A trigger must not call nextval, which would turn the
 * writer's lastval() away from the writer's own new row. It reads the sequence and sets it instead,
 * under a brief lock that the callers of nextval share.
 */
#ifndef NODEGROUP_SEQUENCE_H
#define NODEGROUP_SEQUENCE_H

#include "pg/query.h"

typedef struct IdSequence {
    const char *name;
    SqlQuery advance;
} IdSequence;

/* Setting the next id, as one not yet drawn, leaves even this sequence's currval() as it was. */
#define ID_SEQUENCE(sequence)                                                                      \
    {                                                                                              \
        .name = (sequence), .advance = {                                                           \
            .text = "SELECT first::bigint, seqincrement, "                                         \
                    "CASE WHEN last + seqincrement BETWEEN seqmin AND seqmax "                     \
                    "THEN setval(seqrelid, (last + seqincrement)::bigint, false) "                 \
                    "ELSE setval(seqrelid, last::bigint) END "                                     \
                    "FROM nodegroup." sequence " s JOIN pg_sequence ON seqrelid = s.tableoid, "    \
                    "LATERAL (SELECT last_value::numeric + seqincrement * is_called::int) "        \
                    "AS f (first), "                                                               \
                    "LATERAL (SELECT first + seqincrement * ($1 - 1)) AS l (last) "                \
                    "WHERE last BETWEEN seqmin AND seqmax",                                        \
            .types = {INT4OID}                                                                     \
        }                                                                                          \
    }

typedef struct IdRange {
    int64 first, step;
} IdRange;

/* Takes one or more ids and leaves lastval() alone. Call it as the owner of the tables. */
IdRange sequence_take(IdSequence *sequence, int count);

/* Calls nextval, whatever the user's privileges. These calls never wait for one another. */
int64 sequence_next(const IdSequence *sequence);

#endif
