#include "engine/solver.h"

#include "mutate/bytes.h"
#include "mutate/lengths.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_SEARCHED = 4096, /* bytes of a message */
    MAX_PLACES = 6,      /* tried for one operand */
    MAX_LOOKS = 64,      /* places that are looked at for one operand */
    HEADER_BYTES = 16,
    NEARBY = 16,
    NEARBY_SEARCHED = 128,
    MAX_OFFERS = 4096,
    FREE_TRIES = 3,
    FREE_WATCHES = 6,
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
    bool text;
    uint32_t step;
    const struct comparison *comparison;
    uint64_t want;
    uint64_t attempt; /* under which its tries are counted */
    uint32_t tries;   /* 0 until it has led to an edit */
    size_t places;    /* where the operand was found */
};

void solver_free(struct solver *solver) {
    VEC_FREE(&solver->edits);
    dictionary_free(&solver->words);
    map_free(&solver->tries);
    map_free(&solver->wants);
    map_free(&solver->advances);
    map_free(&solver->watches);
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

static void offer(struct plan *plan, size_t offset, size_t removed, struct view bytes) {
    struct solver *solver = plan->solver;
    if (solver->edits.len == MAX_OFFERS ||
        view_equals(view_slice(plan->message, offset, removed), bytes) ||
        !map_add(&solver->planned, view_hash(bytes, offset << 8 | removed), 0))
        return;
    if (!plan->tries) {
        plan->tries = ++*counter(&solver->tries, plan->attempt);
        *counter(&solver->wants, plan->want) = 1;
    }
    enum comparison_kind kind = plan->comparison->kind;
    double rank = (0.2 + rng_unit(plan->rng)) * plan->tries * (double)plan->places;
    struct edit *edit = VEC_ADD(&solver->edits);
    *edit = (struct edit){
        .offset = (uint32_t)offset,
        .removed = (uint32_t)removed,
        .site = plan->comparison->site,
        .step = plan->step,
        .rank = (float)(rank * (kind == COMPARISON_INTEGERS ? 2 : 1) * (removed == 1 ? 2 : 1)),
        .watched =
            kind == COMPARISON_BYTES || (kind == COMPARISON_INTEGERS && plan->tries <= FREE_TRIES),
        .len = (uint8_t)bytes.len,
    };
    memcpy(edit->bytes, bytes.data, bytes.len);
}

static void learn_word(struct plan *plan, struct view word) {
    if (word.len >= 2 && dictionary_count(&plan->solver->words) < MAX_WORDS)
        dictionary_add(&plan->solver->words, word);
}

/* The first place where the bytes stand, and a sample of the others. */
static size_t find_places(struct plan *plan, struct view bytes, size_t places[MAX_PLACES]) {
    /* Messages are full of zeros, so the search goes by another byte where there is one. */
    size_t key = 0;
    while (key + 1 < bytes.len && bytes.data[key] == 0)
        key++;
    const uint8_t *data = plan->message.data;
    size_t starts = plan->message.len < bytes.len ? 0 : plan->message.len - bytes.len + 1;
    size_t count = 0;
    for (size_t at = 0, looks = 0; at < starts && looks < MAX_LOOKS; at++, looks++) {
        const uint8_t *next = memchr(data + at + key, bytes.data[key], starts - at);
        if (!next)
            break;
        at = (size_t)(next - data) - key;
        if (memcmp(data + at, bytes.data, bytes.len) != 0)
            continue;
        size_t slot = count < MAX_PLACES ? count : 1 + rng_below(plan->rng, count);
        if (slot < MAX_PLACES)
            places[slot] = at;
        count++;
    }
    plan->places = count;
    return MIN(count, (size_t)MAX_PLACES);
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

/* The target may have added a header's size to a number, or cleared a bit, before comparing it. */
static void plan_nearby(struct plan *plan, uint64_t seen, uint64_t wanted) {
    size_t width = seen > UINT16_MAX ? 4 : 2;
    size_t end = MIN(plan->message.len, (size_t)NEARBY_SEARCHED);
    size_t count = 0;
    for (size_t at = 0; at + width <= end && count < MAX_PLACES / 2; at++) {
        for (int big_endian = 0; big_endian < 2; big_endian++) {
            uint64_t offset = integer_load(plan->message.data + at, width, big_endian) - seen;
            if (offset + NEARBY > 2 * (uint64_t)NEARBY)
                continue;
            uint8_t bytes[4];
            plan->places = ++count;
            integer_store(bytes, width, big_endian, wanted + offset);
            offer(plan, at, width, view_of(bytes, width));
            integer_store(bytes, width, big_endian, wanted);
            offer(plan, at, width, view_of(bytes, width));
        }
    }
}

/* Flags and types often share a byte, near the start of a message. */
static void plan_bits(struct plan *plan, uint8_t seen, uint8_t wanted) {
    static const struct {
        uint8_t mask, shift;
    } fields[] = {{0x0f, 0}, {0xf0, 0}, {0xf0, 4}, {0x7f, 0}, {0xc0, 0}, {0xc0, 6}, {0x03, 0}};
    size_t count = 0;
    for (size_t at = 0; at < MIN(plan->message.len, (size_t)HEADER_BYTES); at++) {
        uint8_t byte = plan->message.data[at];
        for (size_t i = 0; i < COUNT_OF(fields) && byte != seen && count < MAX_PLACES / 2; i++) {
            unsigned mask = fields[i].mask;
            unsigned placed = (unsigned)wanted << fields[i].shift;
            if ((byte & mask) >> fields[i].shift != seen || placed & ~mask)
                continue;
            plan->places = 2 * ++count;
            offer(plan, at, 1, view_of(&(uint8_t){(uint8_t)((byte & ~mask) | placed)}, 1));
        }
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
    if (!found && !plan->text && seen > UINT8_MAX + NEARBY && (seen | wanted) <= UINT32_MAX)
        plan_nearby(plan, seen, wanted);
    if (plan->comparison->kind == COMPARISON_CONSTANT && seen && (seen | wanted) <= UINT8_MAX &&
        !plan->text)
        plan_bits(plan, (uint8_t)seen, (uint8_t)wanted);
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

/* An empty string is a missing argument, or starts where NULs do. */
static void plan_empty(struct plan *plan, struct view wanted) {
    struct view message = plan->message;
    offer(plan, line_end(message), 0, wanted);
    for (size_t at = 0; at < message.len && plan->places < MAX_PLACES; at++) {
        if (message.data[at] || (at && !message.data[at - 1]))
            continue;
        offer(plan, at, MIN(wanted.len, message.len - at), wanted);
        plan->places++;
    }
}

static void plan_bytes(struct plan *plan, struct view seen, struct view wanted) {
    struct view message = plan->message;
    size_t end = line_end(message);
    plan->places = 1;
    if (wanted.len == 0)
        return;
    if (seen.len == 0) {
        plan_empty(plan, wanted);
        return;
    }
    /* An operand may run past the end of the message or its line, into whatever lay there. */
    size_t count = 0;
    for (size_t at = 0; at < message.len && count < MAX_PLACES; at++) {
        size_t len = common_length(view_slice(message, at, seen.len), seen);
        if (len == 0 || (len < seen.len && (at >= end || at + len < end)))
            continue;
        plan->places = ++count;
        if (at < end && at + len > end)
            offer(plan, at, end - at, wanted);
        offer(plan, at, len, wanted);
        if (len == COMPARISON_MAX_BYTES && at + len < end)
            offer(plan, at, end - at, wanted);
        learn_word(plan, wanted);
    }
}

/* Small variables are mostly counters and lengths, which take ever new values. */
static bool is_counting(const struct comparison *comparison) {
    for (size_t i = 2; i < comparison->len[0]; i++)
        if (comparison->operand[0][i] || comparison->operand[1][i])
            return false;
    return comparison->kind == COMPARISON_INTEGERS && comparison->len[0] > 2;
}

static void plan_comparison(struct plan *plan, const struct comparison *comparison) {
    plan->comparison = comparison;
    size_t sides = comparison->kind == COMPARISON_CONSTANT ? 1 : 2;
    for (size_t side = 0; side < sides; side++) {
        struct view seen = operand(comparison, !side);
        bool counting = is_counting(comparison);
        plan->want = want_key(comparison, side);
        plan->attempt = (counting ? (uint64_t)comparison->site << 32 : plan->want) + plan->state;
        plan->tries = 0;
        const uint32_t *tries = map_find(&plan->solver->tries, plan->attempt);
        if ((tries && rng_below(plan->rng, *tries + 1) >= (counting ? 8 : 1) * FREE_TRIES) ||
            !map_add(&plan->solver->planned, view_hash(seen, plan->want), 0))
            continue;
        if (comparison->kind == COMPARISON_BYTES)
            plan_bytes(plan, seen, operand(comparison, side));
        else
            plan_integer(plan, seen, operand(comparison, side));
    }
}

static int by_rank(const void *left, const void *right) {
    const struct edit *a = left;
    const struct edit *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Watching makes a case several times slower, so a site that never advances soon loses it. */
static bool stays_watched(struct solver *solver, const struct edit *edit, struct rng *rng) {
    uint32_t advances = *counter(&solver->advances, edit->site);
    uint64_t allowed = (uint64_t)FREE_WATCHES * (1 + 4 * advances) * (edit->len > 2 ? 16 : 1);
    return advances < MAX_ADVANCES &&
           rng_below(rng, ++*counter(&solver->watches, edit->site)) < allowed;
}

void solver_plan(struct solver *solver, struct view message, const struct result *result,
                 uint64_t state, size_t limit, struct rng *rng) {
    struct plan plan = {solver, rng, view_slice(message, 0, MAX_SEARCHED), .state = state};
    plan.text = looks_like_text(message);
    solver->edits.len = 0;
    map_clear(&solver->planned);
    for (; plan.step < result->step_count; plan.step++)
        for (size_t i = 0; i < result->steps[plan.step].comparison_count; i++)
            plan_comparison(&plan, &result->steps[plan.step].comparisons[i]);
    if (solver->edits.len > limit) {
        qsort(solver->edits.items, solver->edits.len, sizeof *solver->edits.items, by_rank);
        solver->edits.len = limit;
    }
    VEC_EACH (edit, &solver->edits)
        edit->watched = edit->watched && stays_watched(solver, edit, rng);
}

/* An integer's high zero bytes need not come from the message. */
static bool comes_from(struct view message, const struct comparison *comparison, size_t side) {
    struct view bytes = operand(comparison, side);
    uint8_t swapped[COMPARISON_MAX_BYTES];
    if (comparison->kind == COMPARISON_BYTES)
        return !bytes.len || view_find(message, view_slice(bytes, 0, 4)) != SIZE_MAX;
    while (bytes.len > 1 && bytes.data[bytes.len - 1] == 0)
        bytes.len--;
    for (size_t i = 0; i < bytes.len; i++)
        swapped[i] = bytes.data[bytes.len - 1 - i];
    return view_find(message, bytes) != SIZE_MAX ||
           view_find(message, view_of(swapped, bytes.len)) != SIZE_MAX;
}

static bool wants_new_value(struct solver *solver, const struct comparison *comparison,
                            struct view message, uint64_t *wanted) {
    for (size_t side = 0; side < 2; side++) {
        *wanted = want_key(comparison, side);
        if (!map_find(&solver->wants, *wanted) && comes_from(message, comparison, !side) &&
            !comes_from(message, comparison, side)) {
            *counter(&solver->wants, *wanted) = 1;
            return true;
        }
    }
    return false;
}

bool solver_advanced(struct solver *solver, uint32_t site, const struct step *steps,
                     const struct result *result, size_t *index, uint64_t *wanted) {
    uint32_t *advances = counter(&solver->advances, site);
    for (size_t i = 0; i < result->step_count && *advances < MAX_ADVANCES; i++) {
        for (size_t k = 0; k < result->steps[i].comparison_count; k++) {
            const struct comparison *comparison = &result->steps[i].comparisons[k];
            if (comparison->site == site &&
                wants_new_value(solver, comparison,
                                view_slice(buf_view(&steps[i].data), 0, MAX_SEARCHED), wanted)) {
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
