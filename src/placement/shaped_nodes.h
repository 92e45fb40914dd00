/* Lays the nodes that a request could use out flat, as core/solver/shape.h wants them. */
#ifndef NODEGROUP_SHAPED_NODES_H
#define NODEGROUP_SHAPED_NODES_H

#include "placement/eligibility.h"

#include "core/solver/shape.h"

/* A part without parts. */
typedef struct ShapedLeaf {
    int depth;
    const RequestPart **path; /* from the outermost part to this one */
    Eligibility *eligibility;
} ShapedLeaf;

typedef struct ShapedNodes {
    ShapeFleet flat;
    const Search *search;
    const Mask *masks; /* for each block, the nodes of `flat` */
    Slot *slots;       /* for each node of `flat` */
    List *leaves, *properties, *rankings;
} ShapedNodes;

ShapedNodes *shaped_nodes_gather(const Search *search);

const ShapedLeaf *shaped_nodes_leaf(const ShapedNodes *nodes, const RequestPart *part);

/* The fleet's own code for a value. */
Ref shaped_nodes_value(const ShapedNodes *nodes, const ShapeValue *value);

#endif
