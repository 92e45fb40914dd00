#include "core/fleet/fleet_busy_bins.h"

/* Even the smallest fleet keeps its grid for so many changes. */
#define FEWEST_CHANGES 8

static void put_bins(Fleet *fleet, Slot slot) {
    FleetRoot *root = fleet->root;
    Calendar calendar = fleet_calendar(fleet, slot);

    if (calendar.step_count || column_page(fleet->arena, &root->busy_bins, slot / BLOCK_SLOTS))
        COLUMN_CELL(BusyBins, fleet->arena, &root->busy_bins, slot, 0) =
            busy_bins_of(root->grid, &calendar);
}

/*
 * The first booked node of every 64 votes on the grid. A new grid rewrites every booked node, so
 * the next review waits for half as many changes as there are such nodes.
 */
static void review_grid(Fleet *fleet) {
    FleetRoot *root = fleet->root;
    uint32_t blocks = fleet_block_count(fleet), booked = 0;
    GridVotes votes = {0};

    for (uint32_t number = 0; number < blocks; number++) {
        const Mask *mask = &fleet_block(fleet, number)->booked;

        booked += mask_count(*mask);
        for (uint32_t word = 0; word < BLOCK_WORDS; word++) {
            if (!mask->words[word])
                continue;
            Slot slot = number * BLOCK_SLOTS + word * 64 + (Slot)__builtin_ctzll(mask->words[word]);
            Calendar calendar = fleet_calendar(fleet, slot);
            grid_votes_add(&votes, &calendar, root->clock);
        }
    }
    root->changes_to_review = FEWEST_CHANGES + blocks + booked / 2;

    BinGrid grid = grid_votes_choose(&votes, root->grid, root->clock);
    if (grid.start == root->grid.start && grid.shift == root->grid.shift)
        return;
    root->grid = grid;
    for (uint32_t number = 0; number < blocks; number++)
        MASK_FOREACH (at, fleet_block(fleet, number)->booked)
            put_bins(fleet, number * BLOCK_SLOTS + (Slot)at);
}

void fleet_put_busy_bins(Fleet *fleet, Slot slot) {
    put_bins(fleet, slot);
    if (fleet->root->changes_to_review)
        fleet->root->changes_to_review--;
    else
        review_grid(fleet);
}
