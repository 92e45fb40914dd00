/* Reads the time keys of a request, and refuses those that contradict each other. */
#ifndef NODEGROUP_REQUEST_TIME_H
#define NODEGROUP_REQUEST_TIME_H

#include "request/request_keys.h"
#include "request/request_windows.h"

/* `max_wait` counts from `waiting_since`. */
void request_read_time(const RequestKeys *keys, Instant now, Instant waiting_since,
                       RequestTime *time);

/* Returns them as RequestTime.days has them. */
uint8 request_read_days(const Field *field);

#endif
