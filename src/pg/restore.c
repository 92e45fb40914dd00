#include "pg/restore.h"

#include "catalog/namespace.h"
#include "utils/guc.h"

bool session_is_restoring(void) {
    return !check_function_bodies && namespace_search_path[0] == '\0';
}
