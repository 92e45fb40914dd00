/* A recursive-descent parser that folds constants, such as 2 * 1024, and writes the rest out. */
#include "core/formats/jobs/htcondor/job_classad.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/text_scan.h"
#include "core/formats/jobs/job_numbers.h"
#include "core/formats/jobs/job_terms.h"

/* Each operator copies its operands, so the work is counted in bytes of formula made. */
#define MAX_WORK (64 << 20)
#define STEP_WORK 64

typedef struct ClassAdParser {
    ClassAdScope *scope;
    JobReader *reader;
    const char *at;
} ClassAdParser;

typedef enum ClassAdOp {
    OR,
    AND,
    IS,
    ISNT,
    EQUAL,
    UNEQUAL,
    AT_MOST,
    AT_LEAST,
    LESS,
    GREATER,
    PLUS,
    MINUS,
    TIMES,
    DIVIDE,
    MODULO,
} ClassAdOp;

static const struct {
    const char *classad, *formula;
    ClassAdOp meaning;
    int precedence;
} OPERATORS[] = {
    {"||", "or", OR, 1},       {"&&", "and", AND, 2},    {"=?=", "=", IS, 3},
    {"=!=", "=", ISNT, 3},     {"isnt", "=", ISNT, 3},   {"is", "=", IS, 3},
    {"==", "=", EQUAL, 3},     {"!=", "<>", UNEQUAL, 3}, {"<=", "<=", AT_MOST, 4},
    {">=", ">=", AT_LEAST, 4}, {"<", "<", LESS, 4},      {">", ">", GREATER, 4},
    {"+", "+", PLUS, 5},       {"-", "-", MINUS, 5},     {"*", "*", TIMES, 6},
    {"/", "/", DIVIDE, 6},     {"%", "%", MODULO, 6},
};

static const ClassAdValue UNDEFINED = {.kind = CLASSAD_UNDEFINED};

static ClassAdValue read_expression(ClassAdParser *parser);

static ClassAdValue number(double value, bool is_real) {
    if (!isfinite(value))
        return UNDEFINED;
    return (ClassAdValue){.kind = CLASSAD_NUMBER, .number = value + 0.0, .is_real = is_real};
}

static ClassAdValue formula(const char *text) {
    return (ClassAdValue){.kind = CLASSAD_FORMULA, .text = text};
}

static ClassAdValue total_formula(const char *text) {
    return (ClassAdValue){.kind = CLASSAD_FORMULA, .text = text, .is_total = true};
}

static const char *operand(ClassAdValue value) {
    switch (value.kind) {
    case CLASSAD_NUMBER:
        return ng_format(value.number < 0 ? "(%.15g)" : "%.15g", value.number);
    case CLASSAD_STRING:
        return job_quote(value.text);
    case CLASSAD_FORMULA:
        return value.text;
    default:
        return "null";
    }
}

const char *classad_formula(ClassAdValue value) {
    const char *text = operand(value);
    return *text == '(' ? ng_copy_text(text + 1, strlen(text) - 2) : text;
}

static ClassAdValue malformed(ClassAdParser *parser) {
    job_fail(parser->reader, NG_INVALID, "syntax error in %s at %s",
             job_excerpt(parser->reader->rule),
             *parser->at ? ng_format("\"%s\"", job_excerpt(parser->at)) : "its end");
    return UNDEFINED;
}

static bool take(ClassAdParser *parser, const char *token) {
    size_t length = strlen(token);
    parser->at += strspn(parser->at, JOB_SPACE);
    if (!job_ok(parser->reader) || !job_starts(parser->at, token) ||
        strspn(parser->at, JOB_NAME_BYTES) > length)
        return false;
    parser->at += length;
    return true;
}

static void expect(ClassAdParser *parser, const char *token) {
    if (!take(parser, token))
        malformed(parser);
}

static ClassAdValue choose(ClassAdValue condition, ClassAdValue yes, ClassAdValue no) {
    if (condition.kind == CLASSAD_NUMBER)
        return condition.number != 0 ? yes : no;
    if (condition.kind != CLASSAD_FORMULA)
        return UNDEFINED;

    /* A formula takes NULL for false, but an undefined condition chooses neither value. */
    const char *otherwise =
        condition.is_total ? classad_formula(no)
                           : ng_format("if(not %s, %s, null)", condition.text, classad_formula(no));
    return formula(
        ng_format("if(%s, %s, %s)", classad_formula(condition), classad_formula(yes), otherwise));
}

static ClassAdValue negate(ClassAdValue value) {
    if (value.kind == CLASSAD_FORMULA)
        return (value.is_total ? total_formula : formula)(ng_format("(not %s)", value.text));
    return value.kind == CLASSAD_NUMBER ? number(value.number == 0, false) : UNDEFINED;
}

static ClassAdValue is_undefined(ClassAdValue value) {
    if (value.kind == CLASSAD_FORMULA)
        return total_formula(ng_format("(%s is null)", value.text));
    return number(value.kind == CLASSAD_UNDEFINED, false);
}

static ClassAdValue fold_numbers(ClassAdOp meaning, double a, double b, bool is_real) {
    const double results[] = {[OR] = a != 0 || b != 0, [AND] = a != 0 && b != 0,
                              [IS] = a == b,           [ISNT] = a != b,
                              [EQUAL] = a == b,        [UNEQUAL] = a != b,
                              [AT_MOST] = a <= b,      [AT_LEAST] = a >= b,
                              [LESS] = (a < b),        [GREATER] = (a > b),
                              [PLUS] = a + b,          [MINUS] = a - b,
                              [TIMES] = a * b,         [DIVIDE] = is_real ? a / b : trunc(a / b),
                              [MODULO] = fmod(a, b)};
    return number(results[meaning], is_real && meaning >= PLUS);
}

static ClassAdValue spelt_for(ClassAdParser *parser, ClassAdValue value, ClassAdValue other) {
    if (value.kind == CLASSAD_STRING && other.term)
        value.text = parser->reader->site->value(other.term, value.text);

    /* A node is one slot, so slot1@n1 is n1. */
    if (value.kind == CLASSAD_STRING && other.kind == CLASSAD_FORMULA &&
        job_is(other.text, "name") && strchr(value.text, '@'))
        value.text = strchr(value.text, '@') + 1;
    return value;
}

/*
 * A string as the constants of a formula. ClassAds compare strings without their letter case and
 * formulas with it, so the list also has each spelling that the nodes have for `attribute`.
 */
static JobList spellings_for(ClassAdParser *parser, ClassAdValue string, ClassAdValue attribute) {
    ClassAdValue value = spelt_for(parser, string, attribute);
    JobList constants = job_list_of(operand(value));
    bool is_name = attribute.kind == CLASSAD_FORMULA && job_is(attribute.text, "name");

    if (value.kind != CLASSAD_STRING || !(is_name || attribute.term))
        return constants;
    JobList spellings =
        job_spellings(parser->reader, is_name ? JOB_NODE_NAMES : attribute.term, value.text);
    NG_FOREACH (spelling, spellings.items, spellings.count)
        if (strcmp(*spelling, value.text) != 0)
            job_push(&constants, job_quote(*spelling));
    return constants;
}

static ClassAdValue apply(ClassAdParser *parser, int index, ClassAdValue a, ClassAdValue b) {
    ClassAdOp meaning = OPERATORS[index].meaning;
    bool identity = meaning == IS || meaning == ISNT;

    if (a.kind == CLASSAD_NUMBER && b.kind == CLASSAD_NUMBER)
        return fold_numbers(meaning, a.number, b.number, a.is_real || b.is_real);
    if (a.kind == CLASSAD_STRING && b.kind == CLASSAD_STRING && meaning >= IS && meaning <= UNEQUAL)
        return fold_numbers(meaning, identity ? strcmp(a.text, b.text) : !job_is(a.text, b.text), 0,
                            false);
    if ((a.kind == CLASSAD_UNDEFINED || b.kind == CLASSAD_UNDEFINED) && meaning > AND) {
        ClassAdValue both = is_undefined(a.kind == CLASSAD_UNDEFINED ? b : a);
        return !identity ? UNDEFINED : meaning == IS ? both : negate(both);
    }
    if (meaning == EQUAL || meaning == UNEQUAL) {
        ClassAdValue attribute = a.kind == CLASSAD_STRING ? b : a;
        JobList constants = spellings_for(parser, a.kind == CLASSAD_STRING ? a : b, attribute);

        if (constants.count > 1)
            return formula(ng_format("(%s %s (%s))", attribute.text,
                                     meaning == EQUAL ? "in" : "not in",
                                     job_join(constants, ", ")));
    }
    const char *text = ng_format("%s %s %s", operand(spelt_for(parser, a, b)),
                                 OPERATORS[index].formula, operand(spelt_for(parser, b, a)));
    if (!identity)
        return formula(ng_format("(%s)", text));
    bool both_vary = a.kind == CLASSAD_FORMULA && b.kind == CLASSAD_FORMULA;
    ClassAdValue same = total_formula(
        ng_format("coalesce(%s, %s)", text,
                  both_vary ? ng_format("%s is null and %s is null", a.text, b.text) : "0"));
    return meaning == IS ? same : negate(same);
}

typedef struct ClassAdArguments {
    int count, capacity;
    ClassAdValue *values;
} ClassAdArguments;

/* The members of a list count as arguments of their own. */
static ClassAdArguments read_arguments(ClassAdParser *parser) {
    ClassAdArguments arguments = {0};
    bool in_list = false;

    if (take(parser, ")"))
        return arguments;
    do {
        in_list = in_list || take(parser, "{");
        ClassAdValue value = read_expression(parser);
        NG_PUSH(arguments.values, arguments.count, arguments.capacity, value);
        in_list = in_list && !take(parser, "}");
    } while (take(parser, ","));
    expect(parser, in_list ? "}" : ")");
    return arguments;
}

static const char *print_arguments(ClassAdArguments arguments, int first) {
    JobList texts = {0};
    for (int i = first; i < arguments.count; i++)
        job_push(&texts, classad_formula(arguments.values[i]));
    return job_join(texts, ", ");
}

static ClassAdValue extreme(const char *name, ClassAdArguments arguments) {
    ClassAdValue best = UNDEFINED;
    for (int i = 0; i < arguments.count; i++) {
        ClassAdValue value = arguments.values[i];
        if (value.kind == CLASSAD_FORMULA)
            return formula(ng_format("%s(%s)", name, print_arguments(arguments, 0)));
        if (value.kind == CLASSAD_NUMBER &&
            (best.kind == CLASSAD_UNDEFINED || (value.number > best.number) == job_is(name, "max")))
            best = value;
    }
    return best;
}

/* The pattern for `like` that matches as a regular expression without | does, or NULL. */
static const char *like_pattern(const char *at) {
    NgText like = {0};

    ng_text_append(&like, "%", *at != '^');
    for (at += *at == '^'; *at && strcmp(at, "$") != 0; at++) {
        bool escaped = *at == '\\' && at[1] && !strchr(JOB_NAME_BYTES, at[1]);
        if (*at == '.') {
            at += at[1] == '*';
            ng_text_append(&like, *at == '*' ? "%" : "_", 1);
            continue;
        }
        if (!escaped && strchr("\\^$*+?()[]{}", *at))
            return NULL;
        at += escaped;
        ng_text_append(&like, "\\", strchr("%_\\", *at) != NULL);
        ng_text_append(&like, at, 1);
    }
    ng_text_append(&like, "%", !*at);
    return like.data;
}

static ClassAdValue regexp(ClassAdParser *parser, const char *expression, ClassAdValue subject) {
    JobList alternatives = job_split(parser->reader, expression, "|");

    for (int i = 0; i < alternatives.count && job_ok(parser->reader); i++) {
        const char *pattern = like_pattern(alternatives.items[i]);
        if (!pattern || job_among(subject.text, "arch os") || strchr(expression, ' '))
            job_refuse(parser->reader, "A formula cannot match as this regular expression does.",
                       "Use only ^, $, ., .* and |, and compare Arch and OpSys with ==.");
        else
            alternatives.items[i] = ng_format("%s like %s", subject.text, job_quote(pattern));
    }
    return formula(ng_format("(%s)", job_join(alternatives, " or ")));
}

static ClassAdValue call(ClassAdParser *parser, const char *name) {
    ClassAdArguments arguments = read_arguments(parser);
    const ClassAdValue *values = arguments.values;
    int count = arguments.count;

    if (job_is(name, "ifthenelse") && count == 3)
        return choose(values[0], values[1], values[2]);
    if (job_is(name, "time") && count == 0)
        return number((double)parser->reader->site->now, false);
    if (job_is(name, "isundefined") && count == 1)
        return is_undefined(values[0]);
    if (job_among(name, "min max") && count > 1)
        return extreme(job_lower(name), arguments);
    if (job_among(name, "floor ceiling") && count == 1) {
        bool down = job_is(name, "floor");
        if (values[0].kind == CLASSAD_NUMBER)
            return number(down ? floor(values[0].number) : ceil(values[0].number), false);
        return formula(ng_format("%s(%s)", down ? "floor" : "ceil", print_arguments(arguments, 0)));
    }
    if (job_is(name, "regexp") && count == 2 && values[0].kind == CLASSAD_STRING &&
        values[1].kind == CLASSAD_FORMULA && (values[1].term || job_is(values[1].text, "name")))
        return regexp(parser, values[0].text, values[1]);
    if (job_is(name, "pow") && count == 2)
        return formula(ng_format("pow(%s)", print_arguments(arguments, 0)));
    if (job_among(name, "member stringlistmember") && count == 2 && values[1].term &&
        values[0].kind == CLASSAD_STRING) {
        JobList constants = job_is(name, "member") ? spellings_for(parser, values[0], values[1])
                                                   : job_list_of(operand(values[0]));
        return formula(ng_format(constants.count == 1 ? "(%s = %s)" : "(%s in (%s))",
                                 values[1].text, job_join(constants, ", ")));
    }
    if (job_is(name, "stringlistmember") && count == 2 && values[1].kind == CLASSAD_STRING) {
        JobList members = job_split(parser->reader, values[1].text, ",");
        for (int i = 0; i < members.count; i++)
            members.items[i] = job_quote(members.items[i]);
        return formula(ng_format("(%s in (%s))", operand(values[0]), job_join(members, ", ")));
    }
    if (job_is(name, "member") && count > 1) {
        JobList members = {0};
        for (int i = 1; i < count; i++)
            job_push(&members, job_join(spellings_for(parser, values[i], values[0]), ", "));
        return formula(ng_format("(%s in (%s))", operand(values[0]), job_join(members, ", ")));
    }
    parser->reader->rule = ng_format("%s() in %s", job_excerpt(name), parser->reader->rule);
    job_refuse(parser->reader, "Formulas have no such function.",
               "Write the condition with comparisons.");
    return UNDEFINED;
}

static ClassAdValue machine_attribute(ClassAdParser *parser, const char *name) {
    if (job_among(name, "machine name"))
        return formula("name");

    /* A node is one partitionable slot. */
    if (job_among(name, "totalslotcpus totalslotmemory totalslotdisk totalslotgpus"))
        name = ng_format("total%s", name + strlen("totalslot"));
    else if (job_among(name, "detectedcpus detectedmemory detecteddisk"))
        name = ng_format("total%s", name + strlen("detected"));

    TermMeaning term = job_term(parser->reader, name);
    const char *text = job_quote_term(term.name);

    /* An attribute that no machine has is undefined, and no error. */
    if (term.kind == TERM_UNDECLARED)
        text = ng_format("optional(%s)", text);
    if (job_among(name, "memory disk virtualmemory")) {
        term.unit = QUANTITY_ONE * (job_is(name, "memory") ? JOB_MIB : JOB_KIB);
        text = job_is(name, "virtualmemory") ? "virtual_memory" : text;
    }
    if (term.aliased && term.kind == TERM_RESOURCE && job_starts(name, "total"))
        text = ng_format("total(%s)", text);
    if (term.unit != QUANTITY_ONE)
        return formula(ng_format("(%s / %s)", text, job_number(term.unit)));
    return (ClassAdValue){.kind = CLASSAD_FORMULA, .text = text, .term = term.name};
}

/* The queue keeps these about a job, and they have no value before its first run. */
#define RUN_ATTRIBUTES "memoryusage diskusage imagesize residentsetsize lastremotehost"

/* Submitting a job gives it these, with values that its description does not tell. */
#define SUBMISSION_ATTRIBUTES "clusterid procid owner user globaljobid jobuniverse jobprio iwd"

static ClassAdValue read_name(ClassAdParser *parser) {
    bool mine = job_starts(parser->at, "my."), target = job_starts(parser->at, "target.");
    parser->at += mine ? strlen("my.") : target ? strlen("target.") : 0;
    size_t length = strspn(parser->at, JOB_NAME_BYTES);
    const char *name = ng_copy_text(parser->at, length);

    if (length == 0)
        return malformed(parser);
    parser->at += length;
    if (take(parser, "("))
        return call(parser, name);
    if (job_among(name, "true false"))
        return number(job_is(name, "true"), false);
    const char *own = target ? NULL : parser->scope->attribute(parser->scope, name);
    if (own)
        return classad_read(parser->scope, own);
    if (!target && job_is(name, "numjobstarts"))
        return number(0, false);
    if (!target && job_among(name, "currenttime qdate"))
        return number((double)parser->reader->site->now, false);
    if (!target && (job_among(name, SUBMISSION_ATTRIBUTES) ||
                    (mine && job_among(name, "filesystemdomain uiddomain"))))
        job_refuse(parser->reader,
                   ng_format("The description alone does not give %s a value.", name),
                   "Write the value in its place.");
    if (mine || job_among(name, "undefined " RUN_ATTRIBUTES))
        return UNDEFINED;
    return machine_attribute(parser, name);
}

static ClassAdValue read_string(ClassAdParser *parser) {
    NgText text = {0};
    for (parser->at++; *parser->at != '"'; parser->at++) {
        parser->at += parser->at[0] == '\\' && (parser->at[1] == '"' || parser->at[1] == '\\');
        if (!*parser->at)
            return malformed(parser);
        ng_text_append(&text, parser->at, 1);
    }
    parser->at++;
    return (ClassAdValue){.kind = CLASSAD_STRING, .text = text.data ? text.data : ""};
}

static ClassAdValue read_number(ClassAdParser *parser) {
    char *end;
    double value = strtod(parser->at, &end);
    bool is_real = strspn(parser->at, JOB_DIGITS) < (size_t)(end - parser->at);

    if (end == parser->at || !isfinite(value))
        return malformed(parser);
    parser->at = end;
    return number(value, is_real);
}

static bool descend(ClassAdParser *parser) {
    ng_check_interrupts();
    if (++parser->scope->depth > 2 * JOB_MAX_NESTING)
        job_too_many(parser->reader, "levels of nesting", JOB_MAX_NESTING);
    return job_ok(parser->reader);
}

static ClassAdValue charge(ClassAdParser *parser, ClassAdValue value) {
    parser->scope->work += STEP_WORK + (value.text ? strlen(value.text) : 0);
    if (parser->scope->work > MAX_WORK)
        job_fail(parser->reader, NG_LIMIT, "%s is too long", job_excerpt(parser->reader->rule));
    return job_ok(parser->reader) ? value : UNDEFINED;
}

static ClassAdValue read_operand(ClassAdParser *parser) {
    ClassAdValue value;

    if (!descend(parser)) {
        value = UNDEFINED;
    } else if (take(parser, "!")) {
        value = negate(read_operand(parser));
    } else if (take(parser, "-")) {
        value = read_operand(parser);
        value = value.kind == CLASSAD_NUMBER ? number(-value.number, value.is_real)
                                             : formula(ng_format("(-%s)", operand(value)));
    } else if (take(parser, "+")) {
        value = read_operand(parser);
    } else if (take(parser, "(")) {
        value = read_expression(parser);
        expect(parser, ")");
    } else if (*parser->at == '"') {
        value = read_string(parser);
    } else {
        value = text_is_digit(*parser->at) || *parser->at == '.' ? read_number(parser)
                                                                 : read_name(parser);
    }

    /* This operator binds as tightly as a subscript would. */
    if (take(parser, "?:")) {
        ClassAdValue fallback = read_operand(parser);
        value = choose(is_undefined(value), fallback, value);
    }
    parser->scope->depth--;
    return charge(parser, value);
}

/* Its index, or -1. */
static int take_operator(ClassAdParser *parser, int least_precedence) {
    for (int i = 0; i < (int)NG_LENGTH(OPERATORS); i++)
        if (OPERATORS[i].precedence >= least_precedence && take(parser, OPERATORS[i].classad))
            return i;
    return -1;
}

static ClassAdValue read_binary(ClassAdParser *parser, int least_precedence) {
    ClassAdValue left = read_operand(parser);
    NgText chain = {0};

    for (int i, before = -1; (i = take_operator(parser, least_precedence)) >= 0; before = i) {
        ClassAdValue right = read_binary(parser, OPERATORS[i].precedence + 1);

        if (i != before || OPERATORS[i].meaning > AND || left.kind != CLASSAD_FORMULA) {
            left = charge(parser, apply(parser, i, left, right));
            continue;
        }

        /* A long list of excluded machines grows within one pair of parentheses, in place. */
        if (left.text != chain.data) {
            chain = (NgText){0};
            ng_text_append(&chain, left.text, strlen(left.text));
        }
        chain.length--;
        ng_text_printf(&chain, " %s %s)", OPERATORS[i].formula, operand(charge(parser, right)));
        left.text = chain.data;
    }
    return left;
}

static ClassAdValue read_expression(ClassAdParser *parser) {
    ClassAdValue value = descend(parser) ? read_binary(parser, 1) : UNDEFINED;

    if (take(parser, "?")) {
        ClassAdValue yes = read_expression(parser);
        expect(parser, ":");
        value = choose(value, yes, read_expression(parser));
    }
    parser->scope->depth--;
    return charge(parser, value);
}

ClassAdValue classad_read(ClassAdScope *scope, const char *text) {
    ClassAdParser parser = {scope, scope->reader, text};
    ClassAdValue value = read_expression(&parser);
    return parser.at[strspn(parser.at, JOB_SPACE)] ? malformed(&parser) : value;
}
