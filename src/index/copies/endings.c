#include "index/copies/endings.h"

Endings *endings_create(void) {
    Endings *endings = palloc(sizeof(Endings));

    *endings = (Endings){.context = CurrentMemoryContext, .reservations.width = 2};
    return endings;
}

void endings_set(Endings *endings, int64 reservation, Instant at, const IdList *nodes) {
    MemoryContext caller = MemoryContextSwitchTo(endings->context);
    uint32 number = key_table_add(&endings->reservations, (Ref[]){KEY_WORDS(reservation)});

    if (number == endings->instants.count)
        id_list_add(&endings->instants, INSTANT_MAX);
    if (endings->instants.items[number] != at)
        id_list_add_all(&endings->changed_nodes, nodes);
    endings->instants.items[number] = at;
    MemoryContextSwitchTo(caller);
}

Instant endings_at(const Endings *endings, int64 reservation) {
    uint32 number = endings && endings->instants.count
                        ? key_table_find(&endings->reservations, (Ref[]){KEY_WORDS(reservation)})
                        : NO_KEY;

    return number == NO_KEY ? INSTANT_MAX : endings->instants.items[number];
}

IdList endings_follow(const Endings *endings, size_t *seen) {
    IdList nodes = {0};

    while (endings && *seen < endings->changed_nodes.count)
        id_list_add(&nodes, endings->changed_nodes.items[(*seen)++]);
    id_list_sort(&nodes);
    return nodes;
}
