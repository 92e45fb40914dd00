/* Tells from the name of a column, a field or a JSON key whether it may hold a secret. */
#ifndef NODEGROUP_CREDENTIALS_H
#define NODEGROUP_CREDENTIALS_H

#include "pg/host.h"

bool looks_like_credential(const char *name, int length);

#endif
