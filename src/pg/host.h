/* The server's side of core/base/base.h. */
#ifndef NODEGROUP_HOST_H
#define NODEGROUP_HOST_H

#include "postgres.h"

#include "fmgr.h"
#include "nodes/pg_list.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "core/base/base.h"

#define ERRCODE_NG_IMPOSSIBLE MAKE_SQLSTATE('N', 'G', '0', '0', '1')
#define ERRCODE_NG_BUSY MAKE_SQLSTATE('N', 'G', '0', '0', '2')
#define ERRCODE_NG_UNDECIDED MAKE_SQLSTATE('N', 'G', '0', '0', '3')
#define ERRCODE_NG_LIMITED MAKE_SQLSTATE('N', 'G', '0', '0', '4')

/* If set, ng_check_interrupts calls it. It may raise an error. */
extern void (*ng_interrupt_hook)(void);

__attribute__((noreturn)) void ng_raise(const NgError *error);

/*
 * Server-free code knows no encodings, and may have cut a character of a message in two. Returns a
 * copy with a question mark for each byte that is not valid.
 */
char *ng_valid_text(const char *text);

/* For input functions: a soft error where the server and the caller take one. */
Datum ng_raise_input(FunctionCallInfo fcinfo, const NgError *error);

/* The candidate that a misspelt word most likely means, or NULL. Takes a List of C strings. */
const char *ng_closest_word(const char *word, const List *candidates);

/* The context that an aggregate's state lives in; an error outside an aggregate. */
MemoryContext ng_aggregate_context(FunctionCallInfo fcinfo);

/* What a transition or combine function returns to skip its input. */
Datum ng_unchanged_state(FunctionCallInfo fcinfo);

#endif
