#include "core/formats/nodes/attributes.h"

static bool names_key(const char *keys, Chars key) {
    for (const char *name = keys;; name++) {
        size_t length = strcspn(name, "|*");
        bool is_prefix = name[length] == '*' && key.length > length;

        if (chars_equal_folded((Chars){name, length}, is_prefix ? chars_before(key, length) : key))
            return true;
        name = strchr(name + length, '|');
        if (!name)
            return false;
    }
}

const AttributeRule *attribute_rule(const AttributeRule *rules, Chars key) {
    for (; rules->keys; rules++)
        if (names_key(rules->keys, key))
            return rules;
    return NULL;
}

bool attributes_add(NodeReader *reader, const AttributeRule *rules, Attributes *attributes,
                    Attribute attribute) {
    const AttributeRule *rule = attribute_rule(rules, attribute.key);
    NgError *error = &reader->error;

    ng_check_interrupts();
    if (!rule) {
        ng_fail(error, NG_INVALID, "unknown field \"%s\"", chars_excerpt(attribute.key));
        return ng_hint(error, "Correct it or, if it has no bearing on where jobs run, remove it.");
    }
    if (rule->use == ATTRIBUTE_REFUSED && attribute.value.length &&
        !(rule->harmless && chars_is(attribute.value, rule->harmless))) {
        ng_fail(error, NG_UNSUPPORTED, "\"%s=%s\" cannot be imported", chars_excerpt(attribute.key),
                chars_excerpt(attribute.value));
        return ng_hint(error, "%s", rule->hint);
    }
    if (rule->use != ATTRIBUTE_READ)
        return true;
    if (attributes->count == READER_MAX_FIELDS)
        return ng_fail(error, NG_LIMIT, "a node cannot have more than %d attributes",
                       READER_MAX_FIELDS);
    NG_PUSH(attributes->items, attributes->count, attributes->capacity, attribute);
    return true;
}

const Attribute *attributes_find(const Attributes *attributes, const char *keys) {
    for (int i = attributes->count - 1; i >= 0; i--)
        if (chars_is(attributes->items[i].key, keys))
            return &attributes->items[i];
    return NULL;
}

Chars attributes_get(const Attributes *attributes, const char *keys) {
    const Attribute *found = attributes_find(attributes, keys);
    return found ? found->value : chars_of("");
}

bool attribute_fail(NodeReader *reader, const char *key, Chars value, const char *expected) {
    return ng_fail(&reader->error, NG_INVALID, "%s: \"%s\" is not %s", key, chars_excerpt(value),
                   expected);
}

ListedNode *node_listing_add(NodeReader *reader, NodeListing *nodes, Chars name) {
    if (nodes->count == READER_MAX_NODES) {
        ng_fail(&reader->error, NG_LIMIT, "an inventory cannot have more than %d nodes",
                READER_MAX_NODES);
        return NULL;
    }
    NG_PUSH(nodes->items, nodes->count, nodes->capacity,
            (ListedNode){.name = name, .file = reader->file, .line = reader->line});
    return &nodes->items[nodes->count - 1];
}

bool node_listing_has(const NodeListing *nodes, const char *keys) {
    NG_FOREACH (node, nodes->items, nodes->count) {
        ng_check_interrupts();
        if (attributes_get(&node->attributes, keys).length)
            return true;
    }
    return false;
}

bool node_listing_emit(NodeReader *reader, const NodeListing *nodes, NodeFiller fill,
                       void *context) {
    NG_FOREACH (node, nodes->items, nodes->count) {
        reader->line = node->line;
        reader_start_node(reader);
        if (!fill(reader, node, context))
            return node_listing_blame(reader, node);

        /* A scheduler knows less of a node that is down. */
        reader->record.is_partial = reader->record.availability == NODE_UNAVAILABLE;
        if (!reader_emit(reader, node->name))
            return false;
    }
    return true;
}

bool node_listing_blame(NodeReader *reader, const ListedNode *node) {
    if (!node->line)
        reader->error.message =
            ng_format("node \"%s\": %s", chars_excerpt(node->name), reader->error.message);
    return false;
}
