/* Copies the nodes that a request could use into the plain arrays that the solver reads. */
#ifndef NODEGROUP_SHAPED_NODES_H
#define NODEGROUP_SHAPED_NODES_H

#include "placement/eligibility/eligibility.h"

#include "core/solver/shape.h"

/* An amount below this can be recovered exactly from its double. */
#define EXACT_AS_DOUBLE 1.1e12

/* A part without parts. */
typedef struct ShapedLeaf {
    int depth;
    const RequestPart **path; /* The parts from the outermost to this one. */
    Eligibility *eligibility;
} ShapedLeaf;

typedef struct ShapedNodes {
    ShapeFleet flat;
    const Search *search;
    const Mask *masks; /* The nodes of `flat`, as a mask for each block. */
    Slot *slots;       /* The slot of each node of `flat`. */
    List *leaves, *properties, *rankings;
} ShapedNodes;

/* The result shares a buffer with the next one, so it is valid only until the next call. */
ShapedNodes *shaped_nodes_gather(const Search *search);

const ShapedLeaf *shaped_nodes_leaf(const ShapedNodes *nodes, const RequestPart *part);

/* Translates one of the solver's codes for a property value back to the fleet's. */
Ref shaped_nodes_value(const ShapedNodes *nodes, const ShapeValue *value);

/* Keeps only these of the nodes, and numbers them anew. The masks must last. */
void shaped_nodes_keep(ShapedNodes *nodes, const Mask *masks);

#endif
