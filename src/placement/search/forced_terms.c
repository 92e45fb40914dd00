#include "placement/search/forced_terms.h"

#include "access/genam.h"
#include "access/table.h"

#include "core/fleet/columns/masks.h"
#include "core/model/request_rules.h"
#include "pg/extension.h"
#include "pg/known_empty.h"
#include "placement/search/property_test.h"
#include "tables/nodes/vocabulary.h"

/* Every search reads the table, so this is a bare scan and not a query. */
TermList forced_terms_read(Snapshot snapshot, Instant now) {
    static KnownEmpty none;

    if (known_empty_holds(&none, snapshot, now))
        return (TermList){0};

    Relation table = table_open(extension_relation("forced_terms"), AccessShareLock);
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, snapshot, 0, NULL);
    TermList forced = {0};
    int capacity = 0;

    for (HeapTuple row; (row = systable_getnext(scan));) {
        const char *written = vocabulary_column(table, row, "name");
        const char *name = written ? ng_copy_lower(written, strlen(written)) : "";

        NG_PUSH(forced.names, forced.count, capacity, pstrdup(vocabulary_meaning(name).name));
    }
    systable_endscan(scan);
    table_close(table, NoLock);
    if (!forced.count)
        known_empty_note(&none, snapshot, now);
    return term_list_of(forced.names, forced.count);
}

TermList forced_terms_unasked(const Fleet *fleet, const TermList *forced,
                              const RequestPart *const *path, int depth) {
    TermList unasked = {0};
    int capacity = 0;

    if (depth == 0 || path[depth - 1]->part_count)
        return unasked;
    NG_FOREACH (name, forced->names, forced->count) {
        Ref term = fleet_find_term(fleet, *name);
        bool binds = term && (fleet_term(fleet, term)->property_nodes ||
                              fleet_term(fleet, term)->resource_nodes);

        for (int i = 0; i < depth && binds; i++)
            binds = !rules_ask_for(path[i], *name);
        if (binds)
            NG_PUSH(unasked.names, unasked.count, capacity, *name);
    }
    return unasked;
}

Mask forced_terms_exclude(const Fleet *fleet, Ref term, uint32_t block, Mask mask) {
    const double *totals = column_page(fleet->arena, &fleet_term(fleet, term)->total, block);
    PropertyTest has_value = {.term = term, .any_value = true};

    mask = mask_without(mask, property_test_block(fleet, &has_value, block, mask));
    if (totals)
        masks_keep_below(&mask, totals, quantity_to_double(1));
    return mask;
}
