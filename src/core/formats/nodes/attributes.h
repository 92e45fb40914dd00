/*
 * What a scheduler says about its nodes, as keys and values. Each format has a table of the keys
 * that it knows. Any other is refused, since it might change what can be booked.
 */
#ifndef NODEGROUP_ATTRIBUTES_H
#define NODEGROUP_ATTRIBUTES_H

#include "core/formats/nodes/node_reader.h"

typedef enum AttributeUse {
    ATTRIBUTE_READ,
    ATTRIBUTE_INERT,   /* It cannot change what is booked or where. */
    ATTRIBUTE_REFUSED, /* It can, in a way that a node cannot express. */
} AttributeUse;

/* A table of these ends with a row of zeros. */
typedef struct AttributeRule {
    AttributeUse use;
    const char *keys; /* with "|" between them; a final "*" stands for any ending */

    /* Of a refused key: the values that switch it off, and what to do about any other. */
    const char *harmless, *hint;
} AttributeRule;

/* Keys ignore letter case. */
typedef struct Attribute {
    Chars key, value;
} Attribute;

typedef struct Attributes {
    int count, capacity;
    Attribute *items;
} Attributes;

/* The first rule that names the key, or NULL. */
const AttributeRule *attribute_rule(const AttributeRule *rules, Chars key);

/* Keeps an attribute that is read, drops one that is inert, and fails for any other. */
bool attributes_add(NodeReader *reader, const AttributeRule *rules, Attributes *attributes,
                    Attribute attribute);

/* The last attribute under any of the keys, which have "|" between them; else NULL. */
const Attribute *attributes_find(const Attributes *attributes, const char *keys);

/* Its value; else an empty text. */
Chars attributes_get(const Attributes *attributes, const char *keys);

/* Fails for a value that is not among those that `expected` describes. */
bool attribute_fail(NodeReader *reader, const char *key, Chars value, const char *expected);

typedef struct ListedNode {
    Chars name;
    const char *file;
    int line;
    Attributes attributes;
} ListedNode;

/* All nodes are listed before any is read, since some attributes take meaning from other nodes'. */
typedef struct NodeListing {
    int count, capacity;
    ListedNode *items;
} NodeListing;

/* Begins a node at the reader's line, and returns it until the next is added. NULL on error. */
ListedNode *node_listing_add(NodeReader *reader, NodeListing *nodes, Chars name);

/* Whether any node has a value under one of the keys. */
bool node_listing_has(const NodeListing *nodes, const char *keys);

/* Fills in the reader's record, which is empty. */
typedef bool (*NodeFiller)(NodeReader *reader, const ListedNode *node, void *context);

/* Fills in and hands on each node. */
bool node_listing_emit(NodeReader *reader, const NodeListing *nodes, NodeFiller fill,
                       void *context);

/* Names the node in the reader's error, if no line tells where it is. Returns false. */
bool node_listing_blame(NodeReader *reader, const ListedNode *node);

#endif
