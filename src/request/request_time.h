/* Reads the time keys of a request, and refuses those that contradict each other. */
#ifndef NODEGROUP_REQUEST_TIME_H
#define NODEGROUP_REQUEST_TIME_H

#include "request/request_keys.h"
#include "request/request_windows.h"

void request_read_time(const RequestKeys *keys, Instant now, RequestTime *time);

#endif
