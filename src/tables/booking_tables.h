/* How the tables reservations and allocations are laid out. */
#ifndef NODEGROUP_BOOKING_TABLES_H
#define NODEGROUP_BOOKING_TABLES_H

#include "pg/host.h"

#include "core/base/id_list.h"
#include "core/model/request_part.h"

enum ReservationsColumn {
    RESERVATIONS_COLUMN_ID = 1,
    RESERVATIONS_COLUMN_NAME,
    RESERVATIONS_COLUMN_KIND,
    RESERVATIONS_COLUMN_OWNER,
    RESERVATIONS_COLUMN_REQUEST,
    RESERVATIONS_COLUMN_DURING,
    RESERVATIONS_COLUMN_REASON,
    RESERVATIONS_COLUMN_CHOICE,
    RESERVATIONS_COLUMN_HOLDS_NAME,
    RESERVATIONS_COLUMN_SERIES_START,
    RESERVATIONS_COLUMNS = 14,
};

enum AllocationsColumn {
    ALLOCATIONS_COLUMN_RESERVATION = 1,
    ALLOCATIONS_COLUMN_NODE,
    ALLOCATIONS_COLUMN_SHARE,
    ALLOCATIONS_COLUMN_DURING,
    ALLOCATIONS_COLUMN_EXCLUSIVE,
    ALLOCATIONS_COLUMN_NODE_ID,
    ALLOCATIONS_COLUMN_MAINTENANCE,
    ALLOCATIONS_COLUMN_EXCLUSIVE_GROUPS,
    ALLOCATIONS_COLUMN_PART,
    ALLOCATIONS_COLUMN_TASKS,
    ALLOCATIONS_COLUMN_GROUP_KEY,
    ALLOCATIONS_COLUMNS = ALLOCATIONS_COLUMN_GROUP_KEY,
};

/* The names in a text[] such as exclusive_groups, in lower case and without its NULLs. */
TermList term_list_from_array(Datum array);
Datum term_list_to_array(const TermList *terms);

/* From and to a bigint[]. A NULL in the array raises. */
IdList id_list_from_array(Datum array);
Datum id_list_to_array(const IdList *ids);

#endif
