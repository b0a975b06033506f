#include "engine/crash_throttle.h"

#include <math.h>

enum {
    WEIGHT_BITS = 18,
    CLEAN_PER_CRASH = 11,   /* how much other time makes up for that of a crash */
    HALVING_NS = 100000000, /* of debt, for which half as many risky cases are let through */
    MAX_HALVINGS = 12,
    MAX_CREDIT_NS = 500000000, /* after this much calm, the model rests */
    REFUSAL_NS = 500,
    MAX_REFUSALS_IN_A_ROW = 2048,
    RATE_MEMORY = 4096, /* cases */

    RECENT_STEPS = 8,
    HEAD_BYTES = 4,
    PLACED_BYTES = 24,
    PAIRED_BYTES = 96,
    MAX_TRAITS = 16 + RECENT_STEPS + PLACED_BYTES + PAIRED_BYTES,
};

static const float PRIOR = -9; /* the log-odds that a step of which nothing is known is fatal */
static const float LEARNING_RATE = 0.5F;
static const float BYTE_VALUE = 0.4F; /* single bytes are many, and each says little */

/* What a step is like, as indices of weights. */
struct step_traits {
    uint32_t indices[MAX_TRAITS];
    size_t count;
    size_t major; /* how many come before those of single bytes */
};

/* What the steps so far mean for the next. */
struct step_history {
    uint64_t heads[RECENT_STEPS]; /* a ring */
    size_t len;
    uint64_t exact;
    uint64_t mutation; /* the shape of the changed step, once that has come */
};

static uint64_t mix(uint64_t a, uint64_t b) {
    a = (a ^ a >> 29 ^ b) * 0x9e3779b97f4a7c15;
    return a ^ a >> 32;
}

/* Most protocols start a message with what kind it is. */
static uint64_t head_of(const struct step *step) {
    uint32_t bytes = 0;
    if (step->data.len)
        memcpy(&bytes, step->data.data, MIN(step->data.len, (size_t)HEAD_BYTES));
    return mix(step->kind + 1, bytes);
}

/* Four classes for each doubling. */
static uint64_t size_class(size_t len) {
    int shift = MAX(61 - __builtin_clzll(len | 1), 0);
    return ((uint64_t)shift << 2) + (len >> shift);
}

static void add(struct step_traits *traits, uint64_t family, uint64_t value) {
    traits->indices[traits->count++] = (uint32_t)(mix(mix(family, 1), value) >> (64 - WEIGHT_BITS));
}

static struct step_history history_of(const struct steps_with_history *run) {
    struct step_history history = {.exact = run->history_hash};
    size_t recent = MIN(run->history_len, (size_t)RECENT_STEPS);
    for (; history.len < recent; history.len++)
        history.heads[history.len] = head_of(run->history[run->history_len - recent + history.len]);
    return history;
}

/* Describes the step, and moves the history past it. */
static void describe(const struct steps_with_history *run, size_t index,
                     struct step_history *history, struct step_traits *traits) {
    const struct step *step = &run->steps[index];
    struct view data = buf_view(&step->data);
    uint64_t head = head_of(step), whole = view_hash(data, head), size = size_class(data.len);
    uint64_t first = data.len ? data.data[0] : 0, family = 0;

    traits->count = 0;
    add(traits, family++, head);
    add(traits, family++, whole);
    add(traits, family++, size);
    add(traits, family++, mix(head, size));
    add(traits, family++, mix(first, size / 4));
    add(traits, family++, mix(head, size / 4));
    add(traits, family++, mix(head, run->history_hash));
    add(traits, family++, mix(head, history->exact));
    add(traits, family++, mix(head, history->mutation));
    for (size_t i = 0; i < MIN(history->len, (size_t)RECENT_STEPS); i++)
        add(traits, family, mix(head, history->heads[i]));
    traits->major = traits->count;

    if (index == run->changed) {
        for (size_t i = 0; i < MIN(data.len, (size_t)PLACED_BYTES); i++)
            add(traits, mix(first, i), data.data[i]);
        for (size_t i = 1; i < MIN(data.len, (size_t)PAIRED_BYTES); i++)
            if (i < 2 || data.data[i] != data.data[i - 2])
                add(traits, family + 1, (uint64_t)data.data[i - 1] << 8 | data.data[i]);
        history->mutation = mix(head, size / 2);
    }
    history->heads[history->len++ % RECENT_STEPS] = head;
    history->exact = mix(history->exact, whole);
}

static float risk_of(const struct crash_throttle *throttle, const struct step_traits *traits) {
    float major = PRIOR, minor = 0;
    for (size_t i = 0; i < traits->major; i++)
        major += throttle->weights[traits->indices[i]];
    for (size_t i = traits->major; i < traits->count; i++)
        minor += throttle->weights[traits->indices[i]];
    return 1 / (1 + expf(-major - minor * BYTE_VALUE));
}

static void add_debt(struct crash_throttle *throttle, int64_t ns) {
    throttle->debt_ns = MIN(MAX(throttle->debt_ns + ns, (int64_t)-MAX_CREDIT_NS),
                            (int64_t)MAX_HALVINGS * HALVING_NS);
}

bool crash_throttle_admits(struct crash_throttle *throttle, const struct steps_with_history *run,
                           struct rng *rng) {
    if (!crash_throttle_is_active(throttle))
        return true;
    struct step_history history = history_of(run);
    struct step_traits traits;
    double risk = 0;
    for (size_t i = 0; i < run->count; i++) {
        describe(run, i, &history, &traits);
        risk += risk_of(throttle, &traits) * (1 - risk);
    }
    /* Refusing a case that is no worse than the others would gain nothing. */
    double bearable = MAX(exp2(-(double)throttle->debt_ns / HALVING_NS), throttle->crash_rate / 2);
    if (rng_unit(rng) * risk <= bearable || throttle->refusals_in_a_row == MAX_REFUSALS_IN_A_ROW) {
        throttle->refusals_in_a_row = 0;
        return true;
    }
    throttle->refusals_in_a_row++;
    add_debt(throttle, -REFUSAL_NS);
    return false;
}

void crash_throttle_learn(struct crash_throttle *throttle, const struct steps_with_history *run,
                          bool fatal, uint64_t cost_ns) {
    int64_t cost = (int64_t)MIN(cost_ns, (uint64_t)MAX_HALVINGS * HALVING_NS);
    add_debt(throttle, fatal ? cost * CLEAN_PER_CRASH : -cost);
    throttle->crash_rate += (fatal - throttle->crash_rate) / RATE_MEMORY;
    if (!throttle->weights && fatal)
        throttle->weights = xcalloc(1 << WEIGHT_BITS, sizeof *throttle->weights);
    if (!throttle->weights || throttle->debt_ns == -MAX_CREDIT_NS)
        return;

    struct step_history history = history_of(run);
    struct step_traits traits;
    for (size_t i = 0; i < run->count; i++) {
        describe(run, i, &history, &traits);
        float step =
            LEARNING_RATE * ((float)(fatal && i + 1 == run->count) - risk_of(throttle, &traits));
        for (size_t k = 0; k < traits.count; k++)
            throttle->weights[traits.indices[k]] += k < traits.major ? step : step * BYTE_VALUE;
    }
}

void crash_throttle_charge(struct crash_throttle *throttle, int64_t cost_ns) {
    if (throttle->weights)
        add_debt(throttle, cost_ns * CLEAN_PER_CRASH);
}

void crash_throttle_free(struct crash_throttle *throttle) {
    free(throttle->weights);
}
