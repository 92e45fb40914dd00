/* The unit tests' harness. Each program prints TAP, one line per RUN. */
#ifndef NODEGROUP_UNIT_H
#define NODEGROUP_UNIT_H

#include "core/base/base.h"

#define CHECK(condition) unit_check((condition), __FILE__, __LINE__, #condition)
#define CHECK_TEXT(actual, expected) unit_check_text((actual), (expected), __FILE__, __LINE__)
#define RUN(test) unit_run(test, #test)

bool unit_check(bool holds, const char *file, int line, const char *condition);
bool unit_check_text(const char *actual, const char *expected, const char *file, int line);
void unit_run(void (*test)(void), const char *name);

/* Prints the plan and returns main's exit status. */
int unit_finish(void);

/* Frees all that ng_alloc gave out, as a memory context reset would. RUN calls it. */
void unit_free_all(void);

/* A seeded number in [0, bound). RUN resets the seed. */
uint64_t unit_random(uint64_t bound);

#endif
