#include "engine/solver.h"

#include "mutate/lengths.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_SEARCHED = 4096, /* bytes of a message */
    MAX_PLACES = 6,      /* tried for one operand */
    FREE_TRIES = 3,
    MAX_ADVANCES = 48, /* of one site, in case its values are only noise */
    MAX_REMEMBERED = 1 << 19,
    MAX_WORDS = 2048,
};

/* One comparison, read in one direction. */
struct plan {
    struct solver *solver;
    struct rng *rng;
    struct view message;
    uint64_t state;
    size_t offered;
    const struct comparison *comparison;
    uint64_t want;
    enum { UNDECIDED, WANTED, STALE } verdict;
};

void solver_free(struct solver *solver) {
    VEC_FREE(&solver->edits);
    dictionary_free(&solver->words);
    map_free(&solver->tries);
    map_free(&solver->wants);
    map_free(&solver->advances);
    map_free(&solver->planned);
}

static struct view operand(const struct comparison *comparison, size_t side) {
    return view_of(comparison->operand[side], comparison->len[side]);
}

static uint64_t want_key(const struct comparison *comparison, size_t side) {
    return view_hash(operand(comparison, side), comparison->site);
}

static uint32_t *counter(struct map *map, uint64_t key) {
    if (map->len >= MAX_REMEMBERED)
        map_clear(map);
    map_add(map, key, 0);
    return map_find(map, key);
}

static bool is_worth_trying(struct plan *plan) {
    if (plan->verdict == UNDECIDED) {
        uint32_t tries = ++*counter(&plan->solver->tries, plan->want + plan->state);
        plan->verdict = rng_below(plan->rng, tries) < FREE_TRIES ? WANTED : STALE;
        *counter(&plan->solver->wants, plan->want) = 1;
    }
    return plan->verdict == WANTED;
}

/* Past the limit, the edits are an even sample of those offered. */
static void offer(struct plan *plan, size_t offset, size_t removed, struct view bytes) {
    struct solver *solver = plan->solver;
    if (view_equals(view_slice(plan->message, offset, removed), bytes) || !is_worth_trying(plan) ||
        !map_add(&solver->planned, view_hash(bytes, offset << 8 | removed), 0))
        return;
    size_t slot = plan->offered++;
    if (slot < SOLVER_MAX_EDITS)
        VEC_ADD(&solver->edits);
    else if ((slot = rng_below(plan->rng, plan->offered)) >= SOLVER_MAX_EDITS)
        return;
    struct edit *edit = &solver->edits.items[slot];
    *edit = (struct edit){
        .offset = (uint32_t)offset,
        .removed = (uint32_t)removed,
        .site = plan->comparison->site,
        .from_table = plan->comparison->kind != COMPARISON_CONSTANT,
        .len = (uint8_t)bytes.len,
    };
    memcpy(edit->bytes, bytes.data, bytes.len);
}

static void learn_word(struct plan *plan, struct view word) {
    if (word.len >= 2 && dictionary_count(&plan->solver->words) < MAX_WORDS)
        dictionary_add(&plan->solver->words, word);
}

/* The first place where the bytes stand, and a sample of the others. */
static size_t find_places(const struct plan *plan, struct view bytes, size_t places[MAX_PLACES]) {
    size_t count = 0;
    for (size_t at = 0;; at++) {
        size_t ahead = view_find(view_slice(plan->message, at, SIZE_MAX), bytes);
        if (ahead == SIZE_MAX)
            return MIN(count, (size_t)MAX_PLACES);
        at += ahead;
        size_t slot = count < MAX_PLACES ? count : 1 + rng_below(plan->rng, count);
        if (slot < MAX_PLACES)
            places[slot] = at;
        count++;
    }
}

/* Whether an integer of `from` bytes is the same when cut to `width` and extended again. */
static bool fits(uint64_t value, size_t from, size_t width) {
    if (width >= from)
        return true;
    uint64_t high = value >> (8 * width - 1);
    return high <= 1 || high == UINT64_MAX >> (64 - 8 * (from - width) - 1);
}

static bool plan_binary(struct plan *plan, uint64_t seen, uint64_t wanted, size_t width,
                        bool big_endian) {
    uint8_t bytes[8];
    size_t places[MAX_PLACES];
    integer_store(bytes, width, big_endian, seen);
    size_t count = find_places(plan, view_of(bytes, width), places);
    for (size_t i = 0; i < count; i++) {
        /* The neighbours pass `<` and `>`. */
        if (width > 1 && count <= 2) {
            integer_store(bytes, width, big_endian, wanted + (seen < wanted ? 1 : -(uint64_t)1));
            offer(plan, places[i], width, view_of(bytes, width));
        }
        integer_store(bytes, width, big_endian, wanted);
        offer(plan, places[i], width, view_of(bytes, width));
    }
    if (count && wanted > UINT8_MAX && plan->comparison->kind == COMPARISON_CONSTANT)
        learn_word(plan, view_of(bytes, width));
    return count > 0;
}

static void plan_decimal(struct plan *plan, uint64_t seen, uint64_t wanted) {
    char text[24];
    size_t places[MAX_PLACES];
    size_t len = (size_t)snprintf(text, sizeof text, "%" PRIu64, seen);
    size_t count = find_places(plan, view_of(text, len), places);
    for (size_t i = 0; i < count; i++) {
        size_t at = places[i];
        if ((at && isdigit(plan->message.data[at - 1])) ||
            (at + len < plan->message.len && isdigit(plan->message.data[at + len])))
            continue;
        snprintf(text, sizeof text, "%" PRIu64, wanted);
        offer(plan, at, len, view_of_text(text));
        snprintf(text, sizeof text, "%" PRIu64, seen < wanted ? wanted + 1 : wanted - 1);
        offer(plan, at, len, view_of_text(text));
    }
}

static void plan_integer(struct plan *plan, struct view seen_bytes, struct view wanted_bytes) {
    size_t size = seen_bytes.len;
    if (size == 0 || size > 8 || wanted_bytes.len != size)
        return;
    uint64_t seen = integer_load(seen_bytes.data, size, false);
    uint64_t wanted = integer_load(wanted_bytes.data, size, false);
    /* The field may be narrower than the variable. A wide match is the surest, but small values
     * match wide by chance. */
    bool found = false;
    for (size_t width = size; width > 0 && (!found || seen <= UINT8_MAX); width--) {
        if ((width > 4 && width < 8) || !fits(seen, size, width) || !fits(wanted, size, width))
            continue;
        found |= plan_binary(plan, seen, wanted, width, true);
        if (width > 1)
            found |= plan_binary(plan, seen, wanted, width, false);
    }
    plan_decimal(plan, seen, wanted);
}

/* Servers fold commands to one case before they compare them. */
static size_t common_length(struct view a, struct view b) {
    size_t len = 0;
    while (len < a.len && len < b.len && (a.data[len] | 0x20) == (b.data[len] | 0x20) &&
           (a.data[len] == b.data[len] || isalpha(a.data[len])))
        len++;
    return len;
}

static size_t line_end(struct view message) {
    size_t end = message.len;
    while (end && (message.data[end - 1] == '\n' || message.data[end - 1] == '\r'))
        end--;
    return end;
}

static void plan_bytes(struct plan *plan, struct view seen, struct view wanted) {
    struct view message = plan->message;
    size_t end = line_end(message);
    if (wanted.len == 0)
        return;
    if (seen.len == 0) {
        offer(plan, end, 0, wanted);
        return;
    }
    /* An operand may run past the end of the message or its line, into whatever lay there. */
    size_t count = 0;
    for (size_t at = 0; at < message.len && count < MAX_PLACES; at++) {
        size_t len = common_length(view_slice(message, at, seen.len), seen);
        if (len == 0 || (len < seen.len && (at >= end || at + len < end)))
            continue;
        count++;
        if (at < end && at + len > end)
            offer(plan, at, end - at, wanted);
        offer(plan, at, len, wanted);
        if (len == COMPARISON_MAX_BYTES && at + len < end)
            offer(plan, at, end - at, wanted);
        learn_word(plan, wanted);
    }
}

static void plan_comparison(struct plan *plan, const struct comparison *comparison) {
    plan->comparison = comparison;
    size_t sides = comparison->kind == COMPARISON_CONSTANT ? 1 : 2;
    for (size_t side = 0; side < sides; side++) {
        struct view seen = operand(comparison, !side);
        plan->want = want_key(comparison, side);
        plan->verdict = UNDECIDED;
        if (!map_add(&plan->solver->planned, view_hash(seen, plan->want), 0))
            continue;
        if (comparison->kind == COMPARISON_BYTES)
            plan_bytes(plan, seen, operand(comparison, side));
        else
            plan_integer(plan, seen, operand(comparison, side));
    }
}

void solver_plan(struct solver *solver, struct view message, const struct result *result,
                 uint64_t state, struct rng *rng) {
    struct plan plan = {solver, rng, view_slice(message, 0, MAX_SEARCHED), .state = state};
    solver->edits.len = 0;
    map_clear(&solver->planned);
    for (size_t i = 0; i < result->step_count; i++)
        for (size_t k = 0; k < result->steps[i].comparison_count; k++)
            plan_comparison(&plan, &result->steps[i].comparisons[k]);
}

/* An integer's high zero bytes need not come from the message. */
static bool comes_from(struct view message, const struct comparison *comparison, size_t side) {
    struct view bytes = operand(comparison, side);
    uint8_t swapped[COMPARISON_MAX_BYTES];
    if (comparison->kind == COMPARISON_BYTES)
        return view_find(message, view_slice(bytes, 0, 4)) != SIZE_MAX && bytes.len;
    while (bytes.len > 1 && bytes.data[bytes.len - 1] == 0)
        bytes.len--;
    for (size_t i = 0; i < bytes.len; i++)
        swapped[i] = bytes.data[bytes.len - 1 - i];
    return view_find(message, bytes) != SIZE_MAX ||
           view_find(message, view_of(swapped, bytes.len)) != SIZE_MAX;
}

static bool wants_anew(struct solver *solver, const struct comparison *comparison,
                       struct view message) {
    for (size_t side = 0; side < 2; side++)
        if (comes_from(message, comparison, !side) && !comes_from(message, comparison, side) &&
            ++*counter(&solver->wants, want_key(comparison, side)) == 1)
            return true;
    return false;
}

bool solver_advanced(struct solver *solver, const struct edit *edit, const struct step *steps,
                     const struct result *result, size_t *index) {
    uint32_t *advances = counter(&solver->advances, edit->site);
    for (size_t i = 0; i < result->step_count && *advances < MAX_ADVANCES; i++) {
        for (size_t k = 0; k < result->steps[i].comparison_count; k++) {
            const struct comparison *comparison = &result->steps[i].comparisons[k];
            if (comparison->site == edit->site &&
                wants_anew(solver, comparison, buf_view(&steps[i].data))) {
                ++*advances;
                *index = i;
                return true;
            }
        }
    }
    return false;
}

void edit_apply(const struct edit *edit, struct view message, struct buf *out) {
    buf_set(out, message);
    memcpy(buf_splice(out, edit->offset, edit->removed, edit->len), edit->bytes, edit->len);
}
