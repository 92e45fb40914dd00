/* JSDL 1.0, from a tree of elements that the host has parsed. */
#ifndef NODEGROUP_JOB_JSDL_H
#define NODEGROUP_JOB_JSDL_H

#include "core/values/rangeset.h"
#include "core/formats/jobs/job_request.h"

#define JSDL_NAMESPACE "http://schemas.ggf.org/jsdl/2005/11/jsdl"

/* No text is NULL: what is absent is empty. */
typedef struct JsdlElement {
    const char *uri, *name;
    const char *text;                                /* trimmed */
    const char *label, *value, *epsilon, *exclusive; /* its attributes; `label` is "name" */
    struct JsdlElement *child, *next;
} JsdlElement;

/* The request as JSON, or NULL with reader->error set. */
const char *jsdl_translate(JobReader *reader, const JsdlElement *description);

bool jsdl_is(const JsdlElement *element, const char *name);

/* The members of a range value from `least` up, in whole numbers if `whole`. Never empty. */
RangeSet jsdl_range(JobReader *reader, const JsdlElement *element, Quantity unit, Quantity least,
                    bool whole);

#endif
