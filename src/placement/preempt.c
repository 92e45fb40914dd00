#include "placement/preempt.h"

#include "miscadmin.h"

#include "index/copies/added_bookings.h"
#include "index/copies/intents.h"
#include "placement/victim_guide.h"

/* What one role may displace. All roles from which nothing is hidden share one. */
typedef struct Displaceable {
    Oid role;
    List *preemptibles;
    Endings *soonest; /* All of them, ended as soon as they may be. It is NULL until needed. */
} Displaceable;

struct Preemption {
    MemoryContext context;
    IdList released;
    AddedBookings *added;
    Endings *endings;
    List *preemptibles;
    List *by_role; /* Each is a Displaceable. It is empty until the preemptibles are read. */
    Victims ended;
};

Preemption *preemption_create(const Scenario *scenario) {
    Preemption *preemption = palloc(sizeof(Preemption));
    AddedBookings *given = scenario->added;

    *preemption = (Preemption){.context = CurrentMemoryContext,
                               .released = scenario->released,
                               .added = given,
                               .endings = endings_create()};
    if (given && added_bookings_keeps(given, scenario))
        return preemption;
    preemption->added = added_bookings_create(&preemption->released);
    for (size_t i = 0; given && i < given->count; i++)
        added_bookings_append(preemption->added, given->items[i]);
    return preemption;
}

void preemption_attach(Preemption *preemption, Question *question) {
    question->preemption = preemption;
    question->scenario.released = preemption->released;
    question->scenario.added = preemption->added;
    question->scenario.endings = preemption->endings;
}

static Question attached(const Question *question) {
    Question copy = *question;

    if (!copy.preemption)
        preemption_attach(preemption_create(&copy.scenario), &copy);
    return copy;
}

static void end_sooner(Endings *endings, const Preemptible *preemptible, Instant at) {
    if (at < endings_at(endings, preemptible->reservation))
        endings_set(endings, preemptible->reservation, at, &preemptible->nodes);
}

void preemption_end(Preemption *preemption, const Victims *victims) {
    MemoryContext caller = MemoryContextSwitchTo(preemption->context);
    Victims *ended = &preemption->ended;
    ListCell *cell;

    NG_FOREACH (victim, victims->items, victims->count) {
        NG_PUSH(ended->items, ended->count, ended->capacity, *victim);
        end_sooner(preemption->endings, victim->preemptible, victim->ends);
        foreach (cell, preemption->by_role)
            if (((Displaceable *)lfirst(cell))->soonest)
                end_sooner(((Displaceable *)lfirst(cell))->soonest, victim->preemptible,
                           victim->ends);
    }
    MemoryContextSwitchTo(caller);
}

Victims preemption_ended(const Preemption *preemption) {
    return preemption->ended;
}

static Displaceable *find_displaceable(Preemption *preemption, Instant now) {
    Oid role = preemptibles_may_be_hidden() ? GetUserId() : InvalidOid;
    ListCell *cell;

    foreach (cell, preemption->by_role)
        if (((Displaceable *)lfirst(cell))->role == role)
            return lfirst(cell);

    MemoryContext caller = MemoryContextSwitchTo(preemption->context);
    Displaceable *found = palloc(sizeof(Displaceable));

    intents_end_turn();
    if (!preemption->by_role)
        preemption->preemptibles = preemptibles_read(now, &preemption->released);
    *found = (Displaceable){role, role ? preemptibles_visible(preemption->preemptibles, now)
                                       : preemption->preemptibles};
    preemption->by_role = lappend(preemption->by_role, found);
    MemoryContextSwitchTo(caller);
    return found;
}

/* Those that would lose something by making way for a booking from `since` on. */
static Victims list_candidates(const Question *question, Instant since) {
    Preemption *preemption = question->preemption;
    const List *preemptibles = find_displaceable(preemption, question->now)->preemptibles;
    Victims candidates = {0};
    ListCell *cell;

    foreach (cell, preemptibles) {
        const Preemptible *preemptible = lfirst(cell);
        Victim victim = {preemptible, preemptible_end(preemptible, since)};

        if (victim.ends < preemptible->during.end &&
            victim.ends < endings_at(preemption->endings, preemptible->reservation) &&
            !(preemptible->has_overrun && victim.ends > question->now))
            NG_PUSH(candidates.items, candidates.count, candidates.capacity, victim);
    }
    return candidates;
}

Instant preempt_longest_wait(const Question *question) {
    Question preempting = attached(question);
    Instant last = question->now;
    ListCell *cell;

    foreach (cell, find_displaceable(preempting.preemption, question->now)->preemptibles)
        last = Max(last, preemptible_soonest_free(lfirst(cell)));
    return last;
}

Question preempt_suppose_all(const Question *question, int choice) {
    if (!question->choices.choices[choice].shape.preempts)
        return *question;

    Question supposing = attached(question);
    Preemption *preemption = supposing.preemption;
    Displaceable *displaceable = find_displaceable(preemption, question->now);

    if (!displaceable->preemptibles)
        return *question;
    if (!displaceable->soonest) {
        Victims all = list_candidates(&supposing, question->now);
        MemoryContext caller = MemoryContextSwitchTo(preemption->context);
        Endings *soonest = endings_create();

        MemoryContextSwitchTo(caller);
        NG_FOREACH (victim, all.items, all.count)
            end_sooner(soonest, victim->preemptible, victim->ends);
        NG_FOREACH (victim, preemption->ended.items, preemption->ended.count)
            end_sooner(soonest, victim->preemptible, victim->ends);
        displaceable->soonest = soonest;
    }
    supposing.scenario.endings = displaceable->soonest;
    return supposing;
}

Verdict preempt_find_victims(const Question *question, Instant since, FitTest fits, void *state,
                             Victims *victims) {
    VictimProblem problem = {.candidates = list_candidates(question, since),
                             .endings = question->preemption->endings,
                             .fits = fits,
                             .state = state};

    Assert(question->choices.count == 1 && !question->choices.choices->time.earliest);
    if (!problem.candidates.count)
        return VERDICT_NO_FIT;
    victim_guide(question, &problem);
    return victim_choice_solve(&problem, victims);
}

static Verdict test_fit(void *question) {
    Question test = *(const Question *)question;

    test.wanted = WANT_VERDICT;
    return place_request(&test).verdict;
}

/* The endings are as before afterwards, since the caller may yet decide against the answer. */
static Answer place_without(const Question *question, Victims victims) {
    Endings *endings = question->preemption->endings;
    Instant *before = NG_NEW(Instant, victims.count);
    Answer answer;

    for (size_t i = 0; i < victims.count; i++) {
        before[i] = endings_at(endings, victims.items[i].preemptible->reservation);
        end_sooner(endings, victims.items[i].preemptible, victims.items[i].ends);
    }
    PG_TRY();
    answer = place_request(question);
    PG_FINALLY();
    for (size_t i = 0; i < victims.count; i++)
        endings_set(endings, victims.items[i].preemptible->reservation, before[i],
                    &victims.items[i].preemptible->nodes);
    PG_END_TRY();
    answer.victims = victims;
    return answer;
}

/* The question has one choice. If that has an earliest start, this is the one that is tried. */
static Answer displace_at(Question question, Instant start) {
    Request request = *question.choices.choices;
    RequestTime *time = &request.time;
    Victims victims = {0};

    question.choices.choices = &request;
    if (time->earliest)
        time->start = time->origin = start;
    time->earliest = false;

    Windows windows = request_windows(time, time->origin);
    Verdict verdict = windows.count ? preempt_find_victims(&question, windows.spans[0].start,
                                                           test_fit, &question, &victims)
                                    : VERDICT_NO_FIT;
    return verdict == VERDICT_FITS ? place_without(&question, victims) : (Answer){verdict};
}

/* A few victims often give the very first start, which spares making a fleet without all. */
static bool tries_first_start(const Question *question) {
    const RequestTime *time = &question->choices.choices->time;

    return !time->recurs && time->deadline == INSTANT_MAX && time->start <= time->last_start &&
           !find_displaceable(question->preemption, question->now)->soonest;
}

/* The start is the first that displacing all would give. Only then are the victims chosen. */
static Answer displace_for(Question question, int choice, Instant last_start) {
    Request request = question.choices.choices[choice];
    bool wants_groups = question.wanted == WANT_GROUPS;

    question.choices.count = 1;
    question.choices.choices = &request;
    request.time.last_start = Min(request.time.last_start, last_start);
    if (!wants_groups && (!request.time.earliest || tries_first_start(&question))) {
        Answer first = displace_at(question, request.time.start);

        if (first.verdict != VERDICT_NO_FIT || !request.time.earliest)
            return first;
    }

    Question hopeful = preempt_suppose_all(&question, 0);
    hopeful.wanted = wants_groups ? WANT_GROUPS : WANT_VERDICT;

    Answer best = place_request(&hopeful);
    return best.verdict != VERDICT_FITS || wants_groups ? best : displace_at(question, best.start);
}

static bool choice_could_gain(const Question *question, int choice, const Answer *answer) {
    const Request *request = &question->choices.choices[choice];

    return request->shape.preempts &&
           (answer->verdict == VERDICT_NO_FIT ||
            (answer->verdict == VERDICT_FITS && answer->choice == choice &&
             request->time.earliest && answer->start > request->time.start));
}

bool preempt_could_help(const Question *question, const Answer *answer) {
    for (int choice = 0; choice < question->choices.count; choice++)
        if (choice_could_gain(question, choice, answer))
            return true;
    return false;
}

Answer preempt_improve(const Question *question, Answer answer) {
    if (!preempt_could_help(question, &answer))
        return answer;

    Question preempting = attached(question);
    bool fits = answer.verdict == VERDICT_FITS;

    if (!find_displaceable(preempting.preemption, question->now)->preemptibles)
        return answer;
    for (int choice = 0; choice < question->choices.count; choice++) {
        if (!choice_could_gain(question, choice, &answer))
            continue;

        Answer better = displace_for(preempting, choice, fits ? answer.start - 1 : INSTANT_MAX);
        better.choice = choice;
        if (better.verdict == VERDICT_FITS || (better.verdict == VERDICT_UNDECIDED && !fits))
            return better;
    }
    return answer;
}
