/*
 * Charges a placement against the caps while nodes are taken and put back. The caps have been
 * reduced to budgets, each the room of one quota at one instant or in one period. The solver and
 * the check of a finished placement both use this, so they cannot disagree.
 */
#ifndef NODEGROUP_METER_H
#define NODEGROUP_METER_H

#include "core/caps/cap.h"

#include "core/base/id_list.h"

typedef struct Budget {
    Quantity left;
    int family; /* A node is seldom charged to more than one budget of a family. */
} Budget;

/* What one budget charges for one node. No member is negative. */
typedef struct Charge {
    int budget;
    Quantity once;     /* For using the node at all. */
    Quantity alone;    /* For holding it alone, or through its group. */
    const char *term;  /* NULL unless it charges for shares. */
    Quantity rate;     /* For each thousandth of a share of that term. */
    Quantity capacity; /* The share of a use that takes the node whole. */
    bool is_pool;      /* If not, shares are free of charge on a node that is held alone. */
} Charge;

/* Starts zeroed. */
typedef struct Tariff {
    int count, capacity;
    Charge *charges;
} Tariff;

/* The nodes that have one value of a property which the request holds. */
typedef struct MeterGroup {
    const char *property;
    int count, capacity;
    int *members;
    int *holds; /* For each slice, how many uses hold it then. */
} MeterGroup;

/* Nodes that the meter cannot tell apart. */
typedef struct MeterKind {
    Tariff *tariffs; /* One for each timetable. */
    int group_count, group_capacity;
    int *groups;
} MeterKind;

typedef struct MeterNode {
    int kind;
    int last_use; /* Plus one. */
    int holds;    /* How many of its groups are held, added up over the slices. */
} MeterNode;

#define METER_FREE (-1)

/* How one part takes its nodes. */
typedef struct MeterPart {
    /* Which of the request's sets of windows it has, or METER_FREE if it is booked already. */
    int timetable;
    /*
     * Timetables that add up to that one, in order. Two slices never overlap, so a limit can charge
     * a node once in each, however many parts use it or hold its group.
     */
    IdList slices;
    bool is_whole, is_alone;
    TermList held_groups;
} MeterPart;

typedef struct MeterUse {
    int node, previous;
    const MeterPart *part;
    const Resources *share; /* It must stay as it is until the use is put back. */
} MeterUse;

typedef struct Meter {
    int budget_count, family_count, kind_count, node_count;
    Budget *budgets;
    MeterKind *kinds;
    MeterNode *nodes;
    MeterGroup *groups;

    int overdrawn; /* How many budgets have less than nothing left. */
    int64_t steps; /* The work done so far. */
    int use_count, use_capacity;
    MeterUse *uses;
} Meter;

void meter_take(Meter *meter, int node, const MeterPart *part, const Resources *share);

/* Undoes the latest meter_take. */
void meter_put_back(Meter *meter);

/* What each budget would charge for the node, were this its only use. */
const Tariff *meter_tariff(const Meter *meter, int node, const MeterPart *part);
Quantity meter_cost(const Charge *charge, const MeterPart *part, const Resources *share);

/* What a charge of the part's tariff takes for a further thousandth of its term, as the node is
 * used now. */
Quantity meter_rate(const Meter *meter, int node, const MeterPart *part, const Charge *charge);

/* The product of two amounts that are not negative, or CAP_SATURATED. */
Quantity meter_product(Quantity amount, Quantity rate);

#endif
