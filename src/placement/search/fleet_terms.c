#include "placement/search/fleet_terms.h"

#include "core/fleet/fleet_devices.h"
#include "core/model/request_rules.h"
#include "tables/nodes/vocabulary.h"

#define LOAD_PER_CPU_PREFIX "np_load_"

static const char *const kind_nouns[] = {
    [TERM_UNDECLARED] = "term",
    [TERM_PROPERTY] = "property",
    [TERM_RESOURCE] = "resource",
    [TERM_METRIC] = "metric",
};

/* TERM_UNDECLARED stands for any kind. */
static bool is_carried(const Fleet *fleet, Ref ref, TermKind kind) {
    if (!ref)
        return false;
    const FleetTerm *term = fleet_term(fleet, ref);
    return ((!kind || kind == TERM_PROPERTY) && term->property_nodes) ||
           ((!kind || kind == TERM_RESOURCE) && term->resource_nodes) ||
           ((!kind || kind == TERM_METRIC) && term->metric_nodes);
}

/* `kind` is TERM_UNDECLARED for a name in a formula. Only then may the fleet's metrics be read. */
static NgError unknown_term(const Fleet *fleet, const char *name, TermKind kind, const char *key) {
    List *known = kind ? NIL : list_make3("name", "metrics_age", "num_proc");
    NgError error = {0};
    ListCell *cell;

    foreach (cell, vocabulary_names())
        if (!kind || vocabulary_kind(lfirst(cell)) == kind)
            known = lappend(known, lfirst(cell));
    for (Ref term = fleet->root->terms; term; term = fleet_term(fleet, term)->next)
        if (is_carried(fleet, term, kind))
            known = lappend(known, unconstify(char *, fleet_term_name(fleet, term)));

    /* Without a key, a resource is named in a cap, and a limit may count nodes there too. */
    if (kind == TERM_RESOURCE && !key)
        known = lappend(known, "nodes");

    const char *closest = ng_closest_word(name, known);
    ng_fail(&error, NG_INVALID, "unknown %s \"%s\"%s", kind_nouns[kind],
            ng_excerpt(name, strlen(name)), key ? psprintf(" in request key \"%s\"", key) : "");
    if (kind == TERM_PROPERTY && strcmp(name, "name") == 0)
        ng_hint(&error, key ? "To choose nodes by name, use \"hosts\" or \"filter\"."
                            : "Give the nodes that you mean a property, and use that.");
    else if (closest)
        ng_hint(&error, "Did you mean \"%s\"?", closest);
    else if (kind == TERM_RESOURCE && key)
        ng_hint(&error, "No node has it, and nodegroup.terms does not declare it. "
                        "Ask for what a pool offers in \"pooled\".");
    else
        ng_hint(&error, "No node has it, and nodegroup.terms does not declare it.");
    return error;
}

static FormulaMeaning special_meaning(const char *name) {
    if (strcmp(name, "name") == 0)
        return MEANS_NAME;
    if (strcmp(name, "metrics_age") == 0)
        return MEANS_METRICS_AGE;
    if (strcmp(name, "slots") == 0)
        return MEANS_SLOTS;
    if (strncmp(name, LOAD_PER_CPU_PREFIX, strlen(LOAD_PER_CPU_PREFIX)) == 0)
        return MEANS_LOAD_PER_CPU;
    return MEANS_TERM;
}

static bool is_known(const Fleet *fleet, const char *name) {
    return is_carried(fleet, fleet_find_term(fleet, name), TERM_UNDECLARED) ||
           vocabulary_kind(name) != TERM_UNDECLARED;
}

ResolvedTerm fleet_terms_resolve(const Fleet *fleet, const RequestFormula *formula, int number) {
    const FormulaTerm *written = formula_term(formula->compiled, number);
    ResolvedTerm resolved = {.name = written->name, .unit = 1, .measure = written->measure};
    const TermAlias *alias =
        is_known(fleet, written->name) ? NULL : vocabulary_alias(written->name);

    if (strcmp(written->name, "num_proc") == 0) {
        resolved.name = "cpus";
        resolved.measure = written->measure == MEASURE_PLAIN ? MEASURE_TOTAL : written->measure;
    } else if (alias) {
        resolved.name = alias->term;
        resolved.unit = quantity_to_double(alias->unit);
    }
    resolved.meaning = special_meaning(resolved.name);
    if (resolved.meaning == MEANS_LOAD_PER_CPU)
        resolved.load = resolved.name + strlen("np_");
    resolved.term = fleet_find_term(fleet, resolved.name);
    resolved.is_resource = is_carried(fleet, resolved.term, TERM_RESOURCE) ||
                           resolved.meaning == MEANS_SLOTS ||
                           (vocabulary_kind(resolved.name) == TERM_RESOURCE &&
                            !is_carried(fleet, resolved.term, TERM_UNDECLARED));
    return resolved;
}

static void check_formula_term(const Fleet *fleet, const RequestFormula *formula, int number) {
    const FormulaTerm *written = formula_term(formula->compiled, number);
    ResolvedTerm resolved = fleet_terms_resolve(fleet, formula, number);
    bool is_derived = resolved.meaning == MEANS_LOAD_PER_CPU ? is_known(fleet, resolved.load)
                                                             : resolved.meaning != MEANS_TERM;
    NgError error = {0};

    if (!is_derived && !written->is_optional && !is_known(fleet, resolved.name)) {
        error = unknown_term(fleet, resolved.name, TERM_UNDECLARED, NULL);
    } else if (resolved.measure != MEASURE_PLAIN && !resolved.is_resource &&
               vocabulary_kind(resolved.name) != TERM_RESOURCE) {
        ng_fail(&error, NG_INVALID, "\"%s\" is not a resource", resolved.name);
        ng_hint(&error, "total(), used() and their like take a term of the nodes' capacity.");
    } else if (resolved.unit != 1 && written->meets_unit) {
        ng_fail(&error, NG_INVALID, "\"%s\" has a unit of its own, and meets a number with another",
                written->name);
        ng_hint(&error, "Write \"%s\" instead, or a bare number.", resolved.name);
    }
    if (error.code) {
        error.position = written->position;
        request_formula_raise(formula, &error);
    }
}

static FormulaDrift drift_of(const Fleet *fleet, const RequestFormula *formula, int number) {
    static const FormulaDrift drifts[] = {[MEASURE_TOTAL] = DRIFT_NONE,
                                          [MEASURE_USED] = DRIFT_UP,
                                          [MEASURE_ASKED] = DRIFT_ANY,
                                          [MEASURE_WHOLE] = DRIFT_DOWN,
                                          [MEASURE_LEFT_OVER] = DRIFT_ANY};
    ResolvedTerm resolved = fleet_terms_resolve(fleet, formula, number);

    if (resolved.meaning == MEANS_NAME)
        return DRIFT_NONE;
    if (resolved.measure != MEASURE_PLAIN)
        return drifts[resolved.measure];
    if (resolved.meaning == MEANS_METRICS_AGE || resolved.meaning == MEANS_LOAD_PER_CPU ||
        is_carried(fleet, resolved.term, TERM_METRIC) ||
        vocabulary_kind(resolved.name) == TERM_METRIC)
        return DRIFT_ANY;
    if (resolved.is_resource)
        return DRIFT_DOWN;

    /* A name that no node has any more may have been a metric, but no metric is a string. */
    return is_known(fleet, resolved.name) || formula_term(formula->compiled, number)->meets_string
               ? DRIFT_NONE
               : DRIFT_ANY;
}

static RequestFormula relax_filter(const Fleet *fleet, const RequestFormula *filter,
                                   bool keeps_amounts) {
    int count = formula_term_count(filter->compiled);
    FormulaDrift *drifts = NG_NEW(FormulaDrift, count);
    RequestFormula relaxed = *filter;

    for (int i = 0; i < count; i++) {
        FormulaDrift drift = drift_of(fleet, filter, i);
        drifts[i] = keeps_amounts && drift != DRIFT_ANY ? DRIFT_NONE : drift;
    }
    relaxed.compiled = formula_relax(filter->compiled, drifts);
    return relaxed;
}

RequestFormula fleet_terms_under_any_load(const Fleet *fleet, const RequestFormula *filter) {
    return relax_filter(fleet, filter, true);
}

RequestFormula fleet_terms_under_any_use(const Fleet *fleet, const RequestFormula *filter) {
    return relax_filter(fleet, filter, false);
}

bool fleet_terms_reads_room(const Fleet *fleet, const RequestFormula *formula) {
    for (int i = 0; i < formula_term_count(formula->compiled); i++) {
        ResolvedTerm resolved = fleet_terms_resolve(fleet, formula, i);
        if (resolved.is_resource && resolved.measure != MEASURE_TOTAL)
            return true;
    }
    return false;
}

void fleet_terms_check_name(const Fleet *fleet, const char *name, TermKind kind, const char *key) {
    Ref term = fleet_find_term(fleet, name);
    if (is_carried(fleet, term, kind))
        return;
    TermKind actual = vocabulary_kind(name);
    if (actual == kind)
        return;

    NgError error = {0};
    if (is_carried(fleet, term, TERM_PROPERTY))
        actual = TERM_PROPERTY;
    if (is_carried(fleet, term, TERM_RESOURCE))
        actual = TERM_RESOURCE;
    if (actual == TERM_UNDECLARED) {
        error = unknown_term(fleet, name, kind, key);
    } else {
        ng_fail(&error, NG_INVALID, "%s takes a %s, but \"%s\" is a %s",
                key ? psprintf("request key \"%s\"", key) : "this column", kind_nouns[kind], name,
                kind_nouns[actual]);
        if (key)
            ng_hint(&error, "A formula in \"filter\" can test any kind of term.");
    }
    ng_raise(&error);
}

static int count_terms(const RequestFormula *formula) {
    return formula->compiled ? formula_term_count(formula->compiled) : 0;
}

static void check_formula(const Fleet *fleet, const RequestFormula *formula) {
    for (int i = 0; i < count_terms(formula); i++)
        check_formula_term(fleet, formula, i);
}

/* A host that row security hides is not in the fleet. */
void fleet_terms_check_hosts(const Fleet *fleet, const Hostlist *hosts, const char *key) {
    for (int item = 0, first = 0; item < hosts->item_count; first = hosts->item_ends[item++]) {
        int end = hosts->item_ends[item], at = first;
        NgText folded = {0};

        while (at < end && fleet_find_name(fleet, hosts->names[at]) == NO_SLOT)
            ng_check_interrupts_at((size_t)at++);
        if (at < end)
            continue;
        hostlist_fold(&folded, &(Hostlist){.count = end - first, .names = &hosts->names[first]});
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("unknown %s \"%s\" in request key \"%s\"",
                       end - first == 1 ? "host" : "hosts", ng_excerpt(folded.data, folded.length),
                       key),
                errhint("Each item must name at least one registered node. Letter case and leading "
                        "zeros count."));
    }
}

static void check_device_rule(const Fleet *fleet, const DeviceRule *rule, const char *key) {
    for (int i = 0; i < device_rule_width(rule); i++) {
        const char *name = device_rule_property(rule, i);

        if (!is_carried(fleet, fleet_find_term(fleet, name), TERM_PROPERTY) &&
            vocabulary_kind(name) != TERM_PROPERTY && !fleet_devices_carry(fleet, name))
            fleet_terms_check_name(fleet, name, TERM_PROPERTY, key);
    }
}

static void check_item(const Fleet *fleet, const RequestRule *rule, const void *item) {
    if (rule->term_kind)
        fleet_terms_check_name(fleet, *(const char *const *)item, rule->term_kind, rule->name);
    else if (rule->kind == RULE_FILTERS || rule->kind == RULE_FORMULA)
        check_formula(fleet, item);
    else if (rule->kind == RULE_HOSTS)
        fleet_terms_check_hosts(fleet, *(Hostlist *const *)item, rule->name);
    if (rule->kind == RULE_DEVICES)
        check_device_rule(fleet, item, rule->name);
}

void fleet_terms_check(const Fleet *fleet, const RequestPart *part) {
    RULES_FOREACH (rule)
        for (int i = 0; i < rule_count(rule, part); i++)
            check_item(fleet, rule, rule_item(rule, part, i));
    for (int i = 0; i < part->part_count; i++)
        fleet_terms_check(fleet, &part->parts[i]);
}

bool fleet_terms_need_metrics(const RequestPart *part) {
    bool needed = count_terms(&part->rank) > 0;
    for (int i = 0; i < part->filter_count; i++)
        needed |= count_terms(&part->filters[i]) > 0;
    for (int i = 0; i < part->part_count; i++)
        needed |= fleet_terms_need_metrics(&part->parts[i]);
    return needed;
}
