/*
 * The bytes of a resources value. Equal values have equal bytes, on any machine.
 *
 *   1 byte    format version
 *   2 bytes   number of terms, high byte first
 *   per term  its name and a NUL; a tag; the magnitude in thousandths, high byte first
 *
 * A tag holds the sign (bit 7), how many factors of 1024 were taken out of the magnitude
 * (bits 4 to 6) and the magnitude's length in bytes (bits 0 to 3).
 */
#ifndef NODEGROUP_RESOURCES_PACKED_H
#define NODEGROUP_RESOURCES_PACKED_H

#include "core/resources.h"

void resources_pack(NgText *out, const Resources *resources);

/*
 * Checks the framing only, so bytes from outside go through resources_normalize next.
 * The names point into the bytes.
 */
bool resources_unpack(const char *bytes, size_t length, Resources *result, NgError *error);

/* Names travel in the client's encoding. `convert` gives a name in the other one, or itself. */
typedef char *(*NameConverter)(const char *name, int length);
void resources_convert_names(Resources *resources, NameConverter convert);

#endif
