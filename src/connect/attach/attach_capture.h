/* Keeps nodes in step with an attached table, statement by statement. */
#ifndef NODEGROUP_ATTACH_CAPTURE_H
#define NODEGROUP_ATTACH_CAPTURE_H

#include "connect/attach/attach_watch.h"

/* Tells a table's triggers that a scan has just mirrored rows whose events may still be to come. */
void attach_note_scan(Oid source);

#endif
