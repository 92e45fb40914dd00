/* Which nodes may serve a part. Each block is worked out when first asked for. */
#ifndef NODEGROUP_ELIGIBILITY_H
#define NODEGROUP_ELIGIBILITY_H

#include "placement/eligibility/device_need.h"

/* Beside these, a node must be available and among the search's allowed ones. */
typedef struct NodeRules {
    /* A part and those around it, outermost first. All their rules on single nodes must hold. */
    int part_count;
    const RequestPart *const *parts;

    const Resources *share;   /* What must be free. It may be NULL. */
    const TermList *required; /* The properties that a node must have. It may be NULL. */

    /* Leaves out all that depends on bookings. The share must then fit the capacity. */
    bool timeless;
    bool ignores_forced; /* For a part that has only some of the rules of a real one. */
} NodeRules;

typedef struct Eligibility {
    const Search *search;
    Room room;
    Need need;
    DeviceNeeds devices; /* Those of the innermost part. */
    const struct NodeTests *tests;
    uint32_t run; /* How many blocks are worked out together. */
    bool *known;  /* Whether each block's mask has been worked out. */
    Mask *masks;
} Eligibility;

Eligibility *eligibility_create(const Search *search, const NodeRules *rules);
void eligibility_work_out(Eligibility *eligibility, uint32_t first);

/* Most blocks will be asked for, and they are quicker worked out in runs. */
static inline void eligibility_expect_sweep(Eligibility *eligibility) {
    eligibility->run = ROOM_MAX_BLOCKS;
}

static inline const Mask *eligibility_block(Eligibility *eligibility, uint32_t block) {
    if (unlikely(!eligibility->known[block]))
        eligibility_work_out(eligibility, block);
    return &eligibility->masks[block];
}

static inline bool eligibility_has(Eligibility *eligibility, Slot slot) {
    return mask_has(eligibility_block(eligibility, slot / BLOCK_SLOTS), slot);
}

/* Returns a mask for each block. */
const Mask *eligibility_all(Eligibility *eligibility);

/* Writes the eligible among the members in their order, up to `limit`, and returns how many. */
uint32_t eligibility_gather(Eligibility *eligibility, const SlotList *members, uint32_t limit,
                            Slot *eligible);

#endif
