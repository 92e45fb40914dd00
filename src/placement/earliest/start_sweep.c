#include "placement/earliest/start_sweep.h"

#include "core/fleet/heap_cache.h"
#include "placement/choice/plain.h"
#include "placement/choice/search_run.h"

#define SAMPLE_STRIDE 16

static Span possible_starts(const Search *search, const RequestTime *time) {
    Span range = {time->start, time->recurs ? Min(time->until, END_TIMESTAMP) : END_TIMESTAMP};

    if (search_last_start(search, time) < range.end)
        range.end = search_last_start(search, time) + 1;

    /* A window that reached past the last timestamp would become endless. */
    if (time->duration != INSTANT_MAX)
        range.end = Min(range.end, END_TIMESTAMP - time->duration);
    if (time->deadline != INSTANT_MAX)
        range.end = time->duration == INSTANT_MAX
                        ? range.start
                        : Min(range.end, time->deadline - time->duration + 1);
    return range;
}

StartSweep start_sweep_begin(const Search *search, const RequestTime *time) {
    const RequestPart *shape = search->shape;
    StartSweep sweep = {.search = search,
                        .least = least_demand(search->fleet, shape),
                        .room = search_room(search, &shape->exclusive_groups),
                        .range = possible_starts(search, time),
                        .narrowers = {{room_sift_starts}, {room_narrow_starts}}};

    sweep.need = room_need(search->fleet, &sweep.least.share, sweep.least.exclusive);
    sweep.needs_checking = search->allowance || time->recurs || sweep.least.gains_from_bookings ||
                           !plain_serves(shape) || sweep.need.takes_devices ||
                           (shape->device_rule_count && search->fleet->root->device_list_count);
    if (sweep.needs_checking)
        sweep.allowed = NG_NEW(Mask, fleet_block_count(search->fleet));
    return sweep;
}

static bool is_over(const StartSweep *sweep) {
    return sweep->range.start >= sweep->range.end;
}

static void visit_sample_and_group(const StartSweep *sweep, GroupMembers members,
                                   GroupVisitor visit, void *state) {
    uint32_t sampled = members.count / SAMPLE_STRIDE;

    if (!sweep->needs_checking && sampled >= Max(SAMPLE_STRIDE, sweep->least.node_count)) {
        Slot *sample = ng_alloc(sampled * sizeof(Slot));
        for (uint32_t i = 0; i < sampled; i++)
            sample[i] = members.slots[(size_t)i * SAMPLE_STRIDE];
        visit_sample_and_group(sweep, (GroupMembers){sample, sampled}, visit, state);
        ng_free(sample);
    }
    ng_check_interrupts();
    if (members.count >= sweep->least.node_count && !is_over(sweep))
        visit(members, state);
}

void start_sweep_groups(StartSweep *sweep, const TermList *same, GroupVisitor visit, void *state) {
    const Fleet *fleet = sweep->search->fleet;
    Partition groups;
    Subset subset;
    NgError error = {0};

    if (is_over(sweep) || !subset_find(fleet, same, &subset))
        return;

    Slot *slots = ng_alloc(fleet->root->nodes.count * sizeof(Slot));
    Eligibility *timeless =
        eligibility_create(sweep->search, &(NodeRules){1, &sweep->search->shape,
                                                       &sweep->least.share, .timeless = true});
    const BucketHeap *heap = heap_cache_closest(fleet, &subset);
    if (heap && heap->subset.width == subset.width) {
        for (BucketId id = 1; id < heap->id_limit && !is_over(sweep); id++) {
            uint32_t count = eligibility_gather(timeless, &bucket_at(fleet, heap, id)->members,
                                                UINT32_MAX, slots);
            visit_sample_and_group(sweep, (GroupMembers){slots, count}, visit, state);
        }
        return;
    }

    uint32_t count = eligibility_gather(timeless, &fleet->root->nodes, UINT32_MAX, slots);
    if (!partition_nodes(fleet, &subset, NULL, slots, count, &groups, &error))
        ng_raise(&error);
    for (uint32_t i = 0; i < groups.keys.count; i++)
        visit_sample_and_group(sweep,
                               (GroupMembers){&groups.members[groups.starts[i]],
                                              groups.starts[i + 1] - groups.starts[i]},
                               visit, state);
}

/* A narrower is tried ever less often while it fails to halve the range. */
static Span narrow(const StartSweep *sweep, Narrower *narrower, GroupMembers members,
                   int64 duration, Span range) {
    if (members.count < sweep->least.node_count || range.start >= range.end ||
        ++narrower->since_success < narrower->retry_at)
        return range;

    Span narrowed = narrower->narrow(&sweep->room, &sweep->need, members.slots, members.count,
                                     (uint32_t)sweep->least.node_count, duration, range);
    bool is_halved = span_length(narrowed) <= span_length(range) / 2;

    if (is_halved)
        narrower->since_success = 0;
    narrower->retry_at = narrower->since_success + narrower->since_success / 4;
    return is_halved ? narrowed : range;
}

Spans start_sweep_starts(StartSweep *sweep, GroupMembers members, int64 duration, bool first_only) {
    Span range = sweep->range;

    for (size_t i = 0; i < lengthof(sweep->narrowers); i++)
        range = narrow(sweep, &sweep->narrowers[i], members, duration, range);
    sweep->clear.count = 0;
    for (uint32_t i = 0; i < members.count && range.start < range.end; i++) {
        fleet_prefetch_calendars(sweep->search->fleet, members.slots, members.count, i);
        room_add_starts(&sweep->room, &sweep->need, members.slots[i], duration, range,
                        &sweep->clear);
    }
    return spans_deep_enough(&sweep->clear, (uint32_t)sweep->least.node_count, range, first_only);
}

static Instant next_change(const StartSweep *sweep, GroupMembers members, Instant from,
                           bool looks_ahead) {
    const Search *search = sweep->search;
    const GroupHolds *holds[] = {search_room(search, NULL).holds,
                                 search_room(search, &sweep->least.exclusive_groups).holds};
    Instant next = INSTANT_MAX;

    ng_check_interrupts();
    for (uint32_t i = 0; i < members.count && !search->pretend_idle; i++) {
        Calendar calendar = fleet_calendar(search->fleet, members.slots[i]);
        int64 ahead = looks_ahead ? room_turnaround(&sweep->room, members.slots[i]) : 0;
        Instant instant = turnaround_add(from, ahead);
        Instant change = calendar_step_end(&calendar, calendar_step_at(&calendar, instant));

        for (size_t k = 0; k < lengthof(holds); k++) {
            Instant of_group =
                holds[k] ? group_holds_next_change(holds[k], members.slots[i], instant) : change;
            change = Min(change, of_group);
        }
        if (change != INSTANT_MAX)
            next = Min(next, change - ahead);
    }
    return next;
}

Instant start_sweep_next_change(const StartSweep *sweep, GroupMembers members, Instant instant) {
    return next_change(sweep, members, instant, false);
}

Instant start_sweep_next_change_at_end(const StartSweep *sweep, GroupMembers members,
                                       Instant last) {
    return next_change(sweep, members, last, true);
}

static void allow(const StartSweep *sweep, GroupMembers members, bool allowed) {
    NG_FOREACH (slot, members.slots, members.count)
        masks_set(sweep->allowed, *slot, allowed);
}

Verdict start_sweep_search(const StartSweep *sweep, GroupMembers members, Windows windows) {
    Search search = *sweep->search;

    search.windows = windows;
    search.wanted = WANT_VERDICT;
    search.allowed = sweep->allowed;
    allow(sweep, members, true);
    Verdict verdict = search_run(&search, &(Found){0});
    allow(sweep, members, false);
    return verdict;
}
