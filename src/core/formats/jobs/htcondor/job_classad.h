/* Turns the ClassAd expressions of a submit description into formulas. */
#ifndef NODEGROUP_JOB_CLASSAD_H
#define NODEGROUP_JOB_CLASSAD_H

#include "core/formats/jobs/job_text.h"

typedef enum ClassAdKind {
    CLASSAD_UNDEFINED,
    CLASSAD_NUMBER, /* booleans too */
    CLASSAD_STRING,
    CLASSAD_FORMULA, /* depends on the machine */
} ClassAdKind;

typedef struct ClassAdValue {
    ClassAdKind kind;
    double number;
    bool is_real;
    bool is_total;    /* The formula is never NULL. */
    const char *text; /* a string, or a formula that can stand as an operand */
    const char *term; /* if the formula is nothing but this term */
} ClassAdValue;

typedef struct ClassAdScope {
    JobReader *reader;
    int depth;
    size_t work;

    /* The expression of one of the job's own attributes, or NULL. */
    const char *(*attribute)(struct ClassAdScope *scope, const char *name);
} ClassAdScope;

ClassAdValue classad_read(ClassAdScope *scope, const char *text);

/* Without outer parentheses. */
const char *classad_formula(ClassAdValue value);

#endif
