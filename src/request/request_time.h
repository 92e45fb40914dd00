/* Reads the time keys of a request, and refuses those that contradict each other. */
#ifndef NODEGROUP_REQUEST_TIME_H
#define NODEGROUP_REQUEST_TIME_H

#include "request/request_values.h"
#include "request/request_windows.h"

void request_read_time(const RequestKeys *keys, const RequestReading *reading, RequestTime *time);

/* Returns them as RequestTime.days has them. */
uint8 request_read_days(const Field *field);

/* Reads the key `preemptible`, and returns it as RequestPart.grace has it. */
const int64 *request_read_grace(const Field *field);

#endif
