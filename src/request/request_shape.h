/* Reads what a request asks for, part by part, and refuses keys that cannot apply together. */
#ifndef NODEGROUP_REQUEST_SHAPE_H
#define NODEGROUP_REQUEST_SHAPE_H

#include "request/request_values.h"

/* Fills a zeroed shape. */
void request_read_shape(const RequestKeys *keys, RequestReading *reading, RequestPart *shape);

#endif
