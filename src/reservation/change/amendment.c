#include "reservation/change/amendment.h"

#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "tables/nodes/vocabulary.h"
#include "request/request_shape.h"
#include "request/request_stored.h"
#include "request/request_time.h"

#define PATCH_HINT "Write the keys to replace, as in {\"nodes\": 4, \"duration\": \"2 days\"}."

/* These bound the choice of a start, and are forgotten unless a start is chosen again. */
static const RequestKey bounds_of_start[] = {KEY_NOT_BEFORE, KEY_MAX_WAIT, KEY_DEADLINE};

static const bool time_keys[KEY_COUNT] = {
    [KEY_START] = true,    [KEY_NOT_BEFORE] = true, [KEY_MAX_WAIT] = true, [KEY_DEADLINE] = true,
    [KEY_DURATION] = true, [KEY_END] = true,        [KEY_EVERY] = true,    [KEY_UNTIL] = true,
    [KEY_DAYS] = true,     [KEY_TIME_ZONE] = true};

static void read_patch(Amendment *amendment, Jsonb *patch, RequestKeys *keys) {
    if (!JB_ROOT_IS_OBJECT(patch))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a patch must be a JSON object"), errhint(PATCH_HINT));
    request_keys_read(keys, &patch->root, NULL);
    RULES_FOREACH (rule) {
        RequestKey key = rule_key(rule);

        if (keys->given[key] && (key == KEY_OTHERWISE || key == KEY_SUPPOSE))
            field_refuse(&keys->fields[key], PATCH_HINT, "cannot be used in a patch");
        if (keys->given[key] && key == KEY_OWNER)
            field_refuse(&keys->fields[key], "Hand it over with transfer.",
                         "cannot be used in a patch");
        amendment->names[key] = json_find(&patch->root, rule->name) != NULL;
        amendment->retimes |= amendment->names[key] && time_keys[key];
        amendment->reshapes |= amendment->names[key] && !time_keys[key] && key != KEY_LABELS &&
                               key != KEY_PREEMPTIBLE && key != KEY_PREEMPT;
    }
}

static void set_key(RequestKeys *keys, RequestKey key, const char *text) {
    const char *name = request_rules[key].name;

    keys->given[key] = true;
    keys->fields[key] =
        (Field){.name = name, .name_length = (int)strlen(name), .value = json_string(text)};
}

static const char *instant_text(Instant instant) {
    return JsonEncodeDateTime(NULL, TimestampTzGetDatum(instant), TIMESTAMPTZOID, NULL);
}

static const char *length_text(Span span) {
    return span.end == INSTANT_MAX
               ? "infinity"
               : DatumGetCString(DirectFunctionCall1(
                     interval_out, IntervalPGetDatum(&(Interval){.time = span.end - span.start})));
}

/* The request may say "now" or "earliest", and extend and release may have moved its end. */
static void set_real_times(RequestKeys *keys, const RequestKeys *patch, const RequestTime *series,
                           Span first) {
    const Field *start = request_key(patch, KEY_START);
    bool keeps_end =
        keys->given[KEY_END] && !series->recurs && !(start && field_is_word(start, "earliest"));

    keys->given[KEY_END] = keys->given[KEY_DURATION] = false;
    set_key(keys, KEY_START, instant_text(first.start));
    if (keeps_end)
        set_key(keys, KEY_END, instant_text(first.end));
    else
        set_key(keys, KEY_DURATION, length_text(first));
    if (series->recurs) {
        set_key(keys, KEY_UNTIL, instant_text(series->until));
        set_key(keys, KEY_TIME_ZONE, pg_get_timezone_name(series->zone));
    }
    for (size_t i = 0; i < lengthof(bounds_of_start) && !start; i++)
        keys->given[bounds_of_start[i]] = false;
}

static Jsonb *document_of(RequestKeys *keys) {
    JsonbParseState *state = NULL;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    RULES_FOREACH (rule) {
        if (!keys->given[rule_key(rule)])
            continue;
        json_push_string(&state, WJB_KEY, rule->name);
        pushJsonbValue(&state, WJB_VALUE, &keys->fields[rule_key(rule)].value);
    }

    Jsonb *document = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
    if (VARSIZE(document) > REQUEST_MAX_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("request is too large"),
                errdetail("The limit is %d bytes.", REQUEST_MAX_BYTES));
    return document;
}

static Spans windows_from_now(RequestTime time) {
    time.start = Max(time.origin, clock_now());

    Windows windows = request_windows(&time, time.origin);
    return (Spans){.count = windows.count, .items = windows.spans};
}

/* Sets `occurrences` and `end`, and returns the first occurrence, which may be over. */
static Span read_real_times(Amendment *amendment, const Reservation *reservation) {
    Span left = allocations_range(&amendment->rows);
    RequestTime series = reservation->series;

    amendment->end = left.end;
    if (series.recurs) {
        series.days = request_stored_days(reservation->request, reservation->choice);
        amendment->occurrences = windows_from_now(series);
        return (Span){series.origin, series.origin + series.duration};
    }
    spans_add(&amendment->occurrences, (Span){clock_now(), left.end});
    return amendment->has_begun ? (Span){span_hull(left, reservation->during).start, left.end}
                                : left;
}

static void read_request(Amendment *amendment, const RequestKeys *keys) {
    const bool *names = amendment->names;
    RequestReading reading = {.now = clock_now(),
                              .waiting_since = clock_now(),
                              .allows_bare_sizes = !amendment->reshapes,
                              .allows_unknown_hosts = !names[KEY_HOSTS] && !names[KEY_PARTS]};

    request_read_shape(keys, &reading, &amendment->request.shape);
    request_read_time(keys, &reading, &amendment->request.time);
    ledger_check_duration(&amendment->request.time);
    NG_FOREACH (item, amendment->request.shape.pooled.items, amendment->request.shape.pooled.count)
        if (item->amount > resources_amount(&amendment->old_shape.pooled, item->term))
            caps_check_offer(item->term);
}

Amendment amendment_read(const Reservation *reservation, Jsonb *patch) {
    Amendment amendment = {.rows = holdings_left(reservation)};
    RequestKeys patch_keys, keys;

    vocabulary_refresh();
    if (!reservation->request || reservation->is_maintenance)
        holdings_check_shape(&amendment.rows, NULL);
    amendment.old_shape = request_stored_shape(reservation->request, reservation->choice);
    holdings_check_shape(&amendment.rows, &amendment.old_shape);
    amendment.holdings = holdings_of(&amendment.rows);
    amendment.has_begun = holdings_have_begun(reservation, &amendment.rows);

    Span first = read_real_times(&amendment, reservation);
    read_patch(&amendment, patch, &patch_keys);
    request_stored_keys(&keys, reservation->request, reservation->choice);
    keys.given[KEY_OTHERWISE] = false;
    set_real_times(&keys, &patch_keys, &reservation->series, first);
    request_keys_patch(&keys, &patch->root, NULL);
    amendment.document = document_of(&keys);
    read_request(&amendment, &keys);

    amendment.moves =
        amendment.request.time.earliest || amendment.request.time.origin != first.start;
    if (amendment.moves && amendment.has_begun)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("reservation %lld has begun, so its start cannot move",
                       (long long)reservation->id),
                errhint("Leave \"start\" out of the patch. release gives back a stretch of time."));
    return amendment;
}

Spans amendment_windows(const Amendment *amendment, const Spans *held) {
    Spans wanted = windows_from_now(amendment->request.time), left = {0};

    if (amendment->moves)
        return wanted;

    /* An occurrence that was given back whole stays so, however long the others become. */
    NG_FOREACH (window, wanted.items, wanted.count) {
        const Span *before = spans_ending_after(&amendment->occurrences, window->start);
        const Span *next_held = spans_ending_after(held, window->start);

        if (!before || before->start != window->start ||
            (next_held && next_held->start < before->end))
            spans_add(&left, *window);
    }

    Spans given_back = spans_without(&amendment->occurrences, held);
    return spans_without(&left, &given_back);
}
