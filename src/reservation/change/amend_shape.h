/*
 * An amended request, put so that the ordinary search starts from what is held. Each copy of a part
 * becomes a part of its own, which has the size that is left unless the patch gives another.
 */
#ifndef NODEGROUP_AMEND_SHAPE_H
#define NODEGROUP_AMEND_SHAPE_H

#include "reservation/change/amendment.h"

typedef struct AmendLeaf {
    RequestPart *part;
    int number;    /* Its number in the request, which counts the parts that were given back too. */
    Holdings held; /* What the same copy of the same part holds at the end, by node. */
    bool asks_less; /* The patch lowers its tasks or its total. */
} AmendLeaf;

typedef struct AmendShape {
    RequestPart *shape;
    int leaf_count;
    AmendLeaf *leaves; /* In the order in which a placement numbers them. */
} AmendShape;

AmendShape amend_shape(const Amendment *amendment);

/* Marks as lost the holdings that the request rules out, and has the parts keep the others. */
void amend_shape_keep(AmendShape *shape, const Amendment *amendment, const Fleet *fleet);

#endif
