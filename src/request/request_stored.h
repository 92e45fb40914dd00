/* The request of a reservation, read again long after it was placed. */
#ifndef NODEGROUP_REQUEST_STORED_H
#define NODEGROUP_REQUEST_STORED_H

#include "request/request.h"

#include "request/request_keys.h"

/* The keys of the choice that served. */
void request_stored_keys(RequestKeys *keys, Jsonb *document, int choice);

/* The shape of the choice that served. Time keys are not read. Call vocabulary_refresh first. */
RequestPart request_stored_shape(Jsonb *document, int choice);

/* The same, but NULL for a request that no longer parses. */
const RequestPart *request_stored_try_shape(Jsonb *document, int choice);

/* RequestPart.pooled, RequestPart.grace and RequestTime.days of that choice. `document` may be
 * NULL. */
Resources request_stored_pooled(Jsonb *document, int choice);
const int64 *request_stored_grace(Jsonb *document, int choice);
uint8 request_stored_days(Jsonb *document, int choice);

/* The labels of that choice, or NULL. It never raises, whatever the document is. */
Jsonb *request_stored_labels(Jsonb *document, int choice);

#endif
