/* Looks for the longest form of a message that the target accepts, and tries what lies just under
 * it. That is where a buffer and the check that guards it disagree, and no edge leads there.
 *
 * A search takes one stretch of the message: a span that grows, or a token or part that repeats.
 *   1. It climbs a ladder of sizes. Where the target stops running some of its code from one rung
 *      to the next, or changes its reply, there is a limit.
 *   2. It bisects the gap between two such rungs.
 *   3. It tries sizes at the limit: with bytes that expand, and with the rest of a conversation.
 *   4. If the target's work has grown with the square of the size, it fills the longest message
 *      that can be sent. Such a loop does no visible harm on the ladder, and there it is a hang.
 * Several searches go on side by side, so that each pass fills a batch. */
#include "engine/names.h"
#include "engine/stages/stage.h"

enum {
    MAX_SEARCHES = 4,
    SPANS_PER_SEARCH = 4,
    MAX_RUNGS = 14,
    FINAL_CASES = 10,
    USUAL_GROWTH = 4500, /* bytes. Long messages are slow, so few searches go further */
    FAR_GROWTH = 140000,
    FAR_ONE_IN = 8,
    SKETCH_WORDS = 32,
    REPLY_BITS = 6,                  /* a change of reply counts as much as this many edges */
    LEAST_SQUARE_OPERATIONS = 10000, /* below this, the samples are too few to tell */
    MAX_FILLED = 1 << 16,
};

/* One size of a stretch, and what the target did with it. */
struct size_probe {
    size_t count;
    bool survived;
    uint64_t operations;
    uint64_t sketch[SKETCH_WORDS]; /* a Bloom filter of its edges and its reply's class */
};

struct limit_search {
    struct stretch stretch;
    size_t max_len;
    struct size_probe rungs[MAX_RUNGS];
    size_t rung_count;
    struct size_probe accepted, refused, middle;
};

struct limit_stage {
    enum strategy strategy;
    enum { CLIMBING, BISECTING, FINISHING } phase;
    const struct outline *outline;
    VEC(struct limit_search) searches;
    VEC(struct limit_case {
        struct limit_search *search;
        struct size_probe *probe; /* NULL while finishing */
        bool is_full;
    }) cases; /* of this pass */
    struct buf grown;
    struct map filled; /* the lists and spans that have had their message of full length */
};

static void sketch_add(struct size_probe *probe, uint64_t item) {
    size_t bit = rng_below(&(struct rng){item}, (uint64_t)SKETCH_WORDS * 64);
    probe->sketch[bit / 64] |= (uint64_t)1 << bit % 64;
}

/* How much the target did for `a` and not for `b`. */
static size_t lost(const struct size_probe *a, const struct size_probe *b) {
    size_t count = 0;
    for (size_t i = 0; i < SKETCH_WORDS; i++)
        count += (size_t)__builtin_popcountll(a->sketch[i] & ~b->sketch[i]);
    return count;
}

static size_t distance(const struct size_probe *a, const struct size_probe *b) {
    return lost(a, b) + lost(b, a);
}

static void observe(void *self, const struct round *round, size_t index,
                    const struct execution *run) {
    struct size_probe *probe = ((struct limit_stage *)self)->cases.items[index].probe;
    if (!probe || !result_sound_steps(run->result))
        return;
    const struct step_result *step = &run->result->steps[0];
    probe->survived = true;
    probe->operations = step->operations;
    for (size_t i = 0; i < step->feature_count; i++)
        sketch_add(probe, feature_edge(step->features[i]));
    struct view class = states_reply_class(&round->turn->corpus->states, step);
    for (uint64_t i = 0; i < REPLY_BITS; i++)
        sketch_add(probe, view_hash(class, i));
}

static bool allows(const struct round *round, enum strategy strategy) {
    return strategies_allow(round->turn->mutator->strategies, strategy);
}

static bool draw_stretch(const struct limit_stage *stage, const struct round *round,
                         struct stretch *stretch) {
    struct rng *rng = round->turn->rng;
    bool grows = stage->strategy == STRATEGY_GROW;
    if (!(grows ? stretch_draw_growth : stretch_draw_repetition)(stretch, stage->outline, rng))
        return false;
    if (allows(round, STRATEGY_FILL) && rng_one_in(rng, 6))
        stretch->filler = filler_draw(rng);
    else if (allows(round, STRATEGY_REUSE) && !grows && !stretch->span.prefix && rng_one_in(rng, 3))
        stretch->name = names_recall(round->turn->mutator);
    return true;
}

/* Each rung is two to four times the one before. The first is the message at its own size. */
static void build_ladder(struct limit_search *search, size_t growth, struct rng *rng) {
    const struct stretch *stretch = &search->stretch;
    size_t top = MIN(stretch->max_count, growth / stretch_unit_len(stretch));
    size_t count = stretch->kind == STRETCH_GROW ? rng_between(rng, 4, 12) : rng_between(rng, 1, 3);
    search->rung_count = 1;
    for (; count < top && search->rung_count < MAX_RUNGS - 1;
         count = rng_between(rng, 2 * count, 4 * count))
        search->rungs[search->rung_count++].count = count;
    search->rungs[search->rung_count++].count = top;
}

static size_t begin_searches(struct limit_stage *stage, const struct round *round) {
    struct turn *turn = round->turn;
    stage->phase = CLIMBING;
    stage->searches.len = stage->cases.len = 0;
    if (!round_has_time_for(round, stage->strategy))
        return 0;
    stage->outline = mutator_outline(turn->mutator, round->base);
    for (size_t i = 0;
         i < MIN(1 + stage->outline->spans.len / SPANS_PER_SEARCH, (size_t)MAX_SEARCHES); i++) {
        struct limit_search search = {0};
        if (!draw_stretch(stage, round, &search.stretch))
            continue;
        size_t growth = rng_one_in(turn->rng, FAR_ONE_IN) ? FAR_GROWTH : USUAL_GROWTH;
        search.max_len = MIN(stage->outline->bytes.len + growth, mutator_max_len(turn->mutator));
        build_ladder(&search, search.max_len - MIN(search.max_len, stage->outline->bytes.len),
                     turn->rng);
        VEC_PUSH(&stage->searches, search);
    }
    VEC_EACH (search, &stage->searches)
        for (size_t i = 0; i < search->rung_count; i++)
            VEC_PUSH(&stage->cases, {search, &search->rungs[i]});
    return stage->cases.len;
}

/* Of several limits, the one at which more is lost is drawn more often. Without any, the search
 * finishes at some rung. */
static void choose_gap(struct limit_search *search, struct rng *rng) {
    search->accepted = search->refused = search->rungs[rng_below(rng, search->rung_count)];
    size_t total = 0;
    for (size_t i = 1; i < search->rung_count; i++) {
        const struct size_probe *low = &search->rungs[i - 1], *high = &search->rungs[i];
        size_t weight = low->survived && high->survived ? lost(low, high) : 0;
        if (rng_below(rng, total += weight) < weight) {
            search->accepted = *low;
            search->refused = *high;
        }
    }
}

static bool has_gap(const struct limit_search *search) {
    return search->refused.count > search->accepted.count + 1;
}

/* A size that crashed the target, or was not run, ends the bisection. */
static void narrow_gap(struct limit_search *search) {
    const struct size_probe *middle = &search->middle;
    if (!middle->survived)
        search->refused = search->accepted;
    else if (distance(middle, &search->accepted) < distance(middle, &search->refused))
        search->accepted = *middle;
    else
        search->refused = *middle;
}

/* What each unit of the stretch adds to the target's work at that rung. */
static double operations_per_unit(const struct limit_search *search,
                                  const struct size_probe *rung) {
    return ((double)rung->operations - (double)search->rungs[0].operations) / (double)rung->count;
}

/* Whether a unit costs far more on the highest rung than on one that is at most a quarter as high.
 * Work in proportion must not count: enough of any work takes seconds, and is no bug. */
static bool grows_with_square(const struct limit_search *search) {
    const struct size_probe *first = search->rungs, *high = first + search->rung_count - 1;
    while (high > first && !high->survived)
        high--;
    const struct size_probe *low = high;
    while (low > first && (4 * low->count > high->count || !low->survived))
        low--;
    if (low == first || high->operations < LEAST_SQUARE_OPERATIONS)
        return false;
    double low_cost = operations_per_unit(search, low);
    return low_cost > 0 && operations_per_unit(search, high) > 2 * low_cost;
}

/* A hang is dear, so each list or span of a kind of message gets one such case. */
static bool takes_full_message(struct limit_stage *stage, const struct round *round,
                               const struct limit_search *search) {
    if (stage->filled.len == MAX_FILLED || !grows_with_square(search))
        return false;
    const struct stretch *stretch = &search->stretch;
    uint64_t place = stretch->kind == STRETCH_REPEAT_PART
                         ? stage->outline->fields->parts.items[stretch->list].node
                         : ~(uint64_t)stretch->span.part;
    return map_add(&stage->filled, view_hash(step_kind_of_message(&round->base->step), place), 0);
}

static size_t plan_more(void *self, const struct round *round) {
    struct limit_stage *stage = self;
    if (stage->phase == FINISHING)
        return 0;
    stage->cases.len = 0;
    VEC_EACH (search, &stage->searches) {
        if (stage->phase == CLIMBING)
            choose_gap(search, round->turn->rng);
        else if (has_gap(search))
            narrow_gap(search);
        search->middle = (struct size_probe){(search->accepted.count + search->refused.count) / 2};
        if (has_gap(search))
            VEC_PUSH(&stage->cases, {search, &search->middle});
    }
    stage->phase = stage->cases.len ? BISECTING : FINISHING;
    VEC_EACH (search, &stage->searches)
        for (size_t i = 0;
             stage->phase == FINISHING && search->accepted.survived && i < FINAL_CASES; i++)
            VEC_PUSH(&stage->cases, {search, NULL});
    VEC_EACH (search, &stage->searches)
        if (stage->phase == FINISHING && takes_full_message(stage, round, search))
            VEC_PUSH(&stage->cases, {search, .is_full = true});
    return stage->cases.len;
}

static bool make_stretched(const struct limit_stage *stage, const struct round *round,
                           const struct limit_search *search, const struct stretch *stretch,
                           size_t count, struct candidate *candidate) {
    struct mutator *mutator = round->turn->mutator;
    candidate_plain(candidate, round->base);
    if (!stretch_apply(stretch, stage->outline, count, search->max_len, &mutator->patches,
                       candidate_storage(candidate)))
        return false;
    candidate_use_edited(mutator, candidate, stage->outline, stage->strategy);
    return true;
}

/* Mostly the limit itself. A little less leaves room for what the target adds to it. */
static size_t near_limit(size_t limit, struct rng *rng) {
    return rng_one_in(rng, 2) ? limit
                              : limit - rng_below(rng, (limit >> rng_below(rng, 6)) / 2 + 1);
}

/* A harness's later flights are the peers' own, and --schedule only:N changes one message alone. */
static bool may_rename(const struct round *round) {
    return allows(round, STRATEGY_REUSE) && !round->turn->corpus->states.harness &&
           round->turn->config->schedule.kind != SCHEDULE_ONLY;
}

static bool make_final(struct limit_stage *stage, const struct round *round,
                       const struct limit_search *search, struct candidate *candidate) {
    struct turn *turn = round->turn;
    struct stretch stretch = search->stretch;
    size_t count = near_limit(search->accepted.count, turn->rng);
    bool refills = allows(round, STRATEGY_FILL) && !rng_one_in(turn->rng, 3);
    if (refills)
        stretch.filler = filler_draw(turn->rng);
    if (!make_stretched(stage, round, search, &stretch, count, candidate))
        return false;
    if (refills && rng_one_in(turn->rng, 2))
        return true;
    if (stretch.kind != STRETCH_GROW || !may_rename(round) || rng_one_in(turn->rng, 3)) {
        candidate_run_to_end(turn->mutator, candidate);
        return true;
    }
    stage->grown.len = 0;
    stretch_write_span(&stretch, stage->outline, count, &stage->grown);
    candidate_follow_seeds(turn->mutator, candidate);
    names_carry_on(turn->mutator, candidate, outline_view(stage->outline, &stretch.span),
                   buf_view(&stage->grown));
    return true;
}

static bool make(void *self, const struct round *round, size_t index, struct candidate *candidate) {
    struct limit_stage *stage = self;
    const struct limit_case *next = &stage->cases.items[index];
    if (next->is_full) {
        next->search->max_len = mutator_max_len(round->turn->mutator);
        return make_stretched(stage, round, next->search, &next->search->stretch,
                              STRETCH_TO_THE_FULL, candidate);
    }
    if (!next->probe)
        return make_final(stage, round, next->search, candidate);
    if (!make_stretched(stage, round, next->search, &next->search->stretch, next->probe->count,
                        candidate))
        return false;
    candidate->options = runner_free_features(round->turn->runner);
    return true;
}

static void free_stage(void *self) {
    struct limit_stage *stage = self;
    VEC_FREE(&stage->searches);
    VEC_FREE(&stage->cases);
    buf_free(&stage->grown);
    map_free(&stage->filled);
}

static bool plan_repeats(void *self, const struct round *round, size_t *count, struct error *err) {
    (void)err;
    ((struct limit_stage *)self)->strategy = STRATEGY_REPEAT;
    *count = begin_searches(self, round);
    return true;
}

static bool plan_growth(void *self, const struct round *round, size_t *count, struct error *err) {
    (void)err;
    ((struct limit_stage *)self)->strategy = STRATEGY_GROW;
    *count = begin_searches(self, round);
    return true;
}

const struct stage stage_repeat = {
    .name = "repeat",
    .strategies = 1U << STRATEGY_REPEAT,
    .self_size = sizeof(struct limit_stage),
    .plan = plan_repeats,
    .make = make,
    .observe = observe,
    .plan_more = plan_more,
    .free = free_stage,
};

const struct stage stage_grow = {
    .name = "grow",
    .strategies = 1U << STRATEGY_GROW,
    .self_size = sizeof(struct limit_stage),
    .plan = plan_growth,
    .make = make,
    .observe = observe,
    .plan_more = plan_more,
    .free = free_stage,
};
