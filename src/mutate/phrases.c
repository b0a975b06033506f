#include "mutate/phrases.h"

#include "talk/talk.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MAX_EXPANSIONS = 2048, /* of rules, in one derivation */
    LEAST_SPARE_DEPTH = 2, /* beyond what a rule needs, in levels */
    MOST_SPARE_DEPTH = 9,
    OFFSET_TRIES = 24,
    NESTING_TRIES = 8,
};

struct phrase_span {
    const struct grammar_rule *rule;
    size_t offset, len;
};

struct phrase_writer {
    struct buf *out;
    struct rng *rng;
    size_t expansions;
    struct phrase_span inner; /* one of those inside it that are of the outermost rule */
    size_t inner_count;
};

void phrase_mutator_free(struct phrase_mutator *mutator) {
    phrase_finder_free(&mutator->finder);
    buf_free(&mutator->derived);
}

/* Half are small. Most others lie at a limit of one of C's types, of which int is the commonest. */
static void write_integer(struct buf *out, struct rng *rng) {
    static const uint8_t widths[] = {8, 16, 32, 32, 32, 64};
    static const char *const signs[] = {"", "", "", "-"};
    uint64_t half = (uint64_t)1 << (widths[rng_below(rng, COUNT_OF(widths))] - 1);
    const struct {
        const char *sign;
        uint64_t size;
    } limits[] = {{"", half - 1}, {"", half}, {"", 2 * half - 1}, {"-", half}};
    const char *sign = signs[rng_below(rng, COUNT_OF(signs))];
    uint64_t size = rng_below(rng, rng_one_in(rng, 2) ? 3 : 17);
    size_t way = rng_below(rng, 10);
    if (way < COUNT_OF(limits)) {
        sign = limits[way].sign;
        size = limits[way].size;
    } else if (way == COUNT_OF(limits)) {
        size = mutate_interesting((size_t)2 << rng_below(rng, 3), rng);
    }
    buf_printf(out, "%s%" PRIu64, size ? sign : "", size);
}

static const struct production *draw_production(const struct grammar_rule *rule, unsigned depth,
                                                struct rng *rng) {
    const struct production *drawn = &rule->productions[rng_below(rng, rule->production_count)];
    if (drawn->depth <= depth)
        return drawn;
    for (size_t i = 0, seen = 0; i < rule->production_count; i++)
        if (rule->productions[i].depth <= depth && rng_one_in(rng, ++seen))
            drawn = &rule->productions[i];
    return drawn;
}

/* `depth` is at least the rule's. False if the derivation has grown too large. */
static bool expand(struct phrase_writer *writer, const struct grammar_rule *rule, unsigned depth) {
    struct buf *out = writer->out;
    if (rule->kind == RULE_INTEGER)
        write_integer(out, writer->rng);
    if (rule->kind == RULE_BYTE)
        buf_add_byte(out,
                     (uint8_t)(rng_one_in(writer->rng, 2) ? rng_next(writer->rng)
                                                          : mutate_interesting(1, writer->rng)));
    if (rule->kind != RULE_PRODUCTIONS)
        return true;

    const struct production *production = draw_production(rule, depth, writer->rng);
    for (size_t i = 0; i < production->piece_count; i++) {
        const struct grammar_piece *piece = &production->pieces[i];
        if (++writer->expansions > MAX_EXPANSIONS || out->len > TALK_MAX_MESSAGE)
            return false;
        buf_add(out, piece->text);
        size_t start = out->len;
        if (piece->rule && !expand(writer, piece->rule, depth - 1))
            return false;
        if (piece->rule == writer->inner.rule && rng_one_in(writer->rng, ++writer->inner_count))
            writer->inner = (struct phrase_span){piece->rule, start, out->len - start};
    }
    return true;
}

/* Sets the mutator's `derived`. With `inner`, it succeeds only if there is a phrase of the same
 * rule inside that, with something around it. */
static bool derive(struct phrase_mutator *mutator, const struct grammar_rule *rule,
                   struct phrase_span *inner, struct rng *rng) {
    struct phrase_writer writer = {&mutator->derived, rng, .inner.rule = rule};
    mutator->derived.len = 0;
    unsigned spare = (unsigned)rng_between(rng, LEAST_SPARE_DEPTH, MOST_SPARE_DEPTH);
    if (!expand(&writer, rule, rule->depth + spare))
        return false;
    if (inner)
        *inner = writer.inner;
    return !inner || (writer.inner_count && inner->len < mutator->derived.len);
}

static bool splits_word(struct view text, size_t offset) {
    return offset > 0 && offset < text.len && isalnum(text.data[offset - 1]) &&
           isalnum(text.data[offset]);
}

/* A phrase of the `wanted` rule, or with NULL of any. Whole words are tried first. */
static bool draw_phrase(struct phrase_finder *finder, const struct grammar_rule *wanted,
                        struct phrase_span *phrase, struct rng *rng) {
    const struct grammar *grammar = finder->grammar;
    const struct grammar_rule *first = wanted ?: grammar->rules,
                              *end = wanted ? wanted + 1 : grammar->rules + grammar->rule_count;
    size_t seen = 0;
    for (size_t tries = 0; !seen && tries < OFFSET_TRIES; tries++) {
        bool whole_words = tries < OFFSET_TRIES / 2;
        size_t offset = rng_below(rng, finder->text.len);
        while (whole_words && splits_word(finder->text, offset))
            offset--;
        for (const struct grammar_rule *rule = first; rule < end; rule++) {
            size_t len = rule->kind == RULE_BYTE ? 0 : phrase_len(finder, rule, offset);
            if (len && !(whole_words && splits_word(finder->text, offset + len)) &&
                rng_one_in(rng, ++seen))
                *phrase = (struct phrase_span){rule, offset, len};
        }
    }
    return seen;
}

static bool replace_by_derived(struct phrase_mutator *mutator, struct buf *text,
                               struct phrase_span phrase, size_t max_len) {
    struct view derived = buf_view(&mutator->derived);
    if (text->len - phrase.len + derived.len > max_len)
        return false;
    uint8_t *gap = buf_splice(text, phrase.offset, phrase.len, derived.len);
    if (derived.len)
        memcpy(gap, derived.data, derived.len);
    return true;
}

static void insert_copies(struct buf *text, size_t offset, struct view unit, size_t count) {
    size_t total = unit.len * count;
    if (!total)
        return;
    uint8_t *gap = buf_splice(text, offset, 0, total);
    memcpy(gap, unit.data, unit.len);
    for (size_t done = unit.len; done < total; done *= 2)
        memcpy(gap + done, gap, MIN(done, total - done));
}

/* As derive() with `inner`. The shorter of two is taken, since it nests deeper in the same room. */
static bool derive_surroundings(struct phrase_mutator *mutator, const struct grammar_rule *rule,
                                struct phrase_span *inner, struct rng *rng) {
    struct rng best = {0};
    size_t shortest = SIZE_MAX;
    for (size_t tries = 0, found = 0; tries < NESTING_TRIES && found < 2; tries++) {
        struct rng before = *rng;
        if (!derive(mutator, rule, inner, rng))
            continue;
        found++;
        if (mutator->derived.len - inner->len < shortest) {
            shortest = mutator->derived.len - inner->len;
            best = before;
        }
    }
    return shortest != SIZE_MAX && derive(mutator, rule, inner, &best);
}

/* Nests a phrase `most` times, or as often as there is room for. */
static bool nest(struct phrase_mutator *mutator, struct buf *text, size_t most, size_t max_len,
                 struct rng *rng) {
    struct phrase_span phrase, inner;
    bool found = false;
    for (size_t i = 0; !found && i < NESTING_TRIES; i++) {
        if (!draw_phrase(&mutator->finder, NULL, &phrase, rng))
            return false;
        found = derive_surroundings(mutator, phrase.rule, &inner, rng);
    }
    if (!found)
        return false;
    struct view around = buf_view(&mutator->derived);
    size_t room = max_len - MIN(max_len, text->len);
    size_t count = MIN(most, room / (around.len - inner.len));
    insert_copies(text, phrase.offset + phrase.len,
                  view_slice(around, inner.offset + inner.len, SIZE_MAX), count);
    insert_copies(text, phrase.offset, view_slice(around, 0, inner.offset), count);
    return count > 0;
}

/* Sets the mutator's `derived` to a phrase of that rule from the text. */
static bool copy_phrase(struct phrase_mutator *mutator, const struct grammar_rule *rule,
                        struct view from, struct rng *rng) {
    struct phrase_span phrase;
    phrase_finder_begin(&mutator->finder, mutator->finder.grammar, from);
    if (!draw_phrase(&mutator->finder, rule, &phrase, rng))
        return false;
    buf_set(&mutator->derived, view_slice(from, phrase.offset, phrase.len));
    return true;
}

bool mutate_phrase(struct phrase_mutator *mutator, const struct grammar *grammar, struct buf *text,
                   const struct byte_sources *sources, struct rng *rng) {
    enum { ANEW = 5, NEST = ANEW + 3, COPY = NEST + 2, WAYS = COPY + 6, MOST_NESTING_BITS = 10 };
    size_t way = rng_below(rng, WAYS);
    struct phrase_span phrase;
    phrase_finder_begin(&mutator->finder, grammar, buf_view(text));
    if (way >= ANEW && way < NEST) {
        size_t most = rng_one_in(rng, 8) ? (size_t)2 << rng_below(rng, MOST_NESTING_BITS) : 1;
        if (nest(mutator, text, 1 + rng_below(rng, most), sources->max_len, rng))
            return true;
    }
    if (way < ANEW || !draw_phrase(&mutator->finder, NULL, &phrase, rng))
        return mutate_anew(mutator, grammar, text, sources->max_len, rng);
    bool copied = way < COPY && (copy_phrase(mutator, phrase.rule, sources->donor, rng) ||
                                 copy_phrase(mutator, phrase.rule, buf_view(text), rng));
    return (copied || derive(mutator, phrase.rule, NULL, rng)) &&
           replace_by_derived(mutator, text, phrase, sources->max_len);
}

bool mutate_anew(struct phrase_mutator *mutator, const struct grammar *grammar, struct buf *text,
                 size_t max_len, struct rng *rng) {
    struct phrase_span whole = {grammar->rules, 0, text->len};
    return derive(mutator, whole.rule, NULL, rng) &&
           replace_by_derived(mutator, text, whole, max_len);
}

bool mutate_omission(struct phrase_mutator *mutator, const struct grammar *grammar,
                     struct buf *text, struct rng *rng) {
    struct phrase_span phrase;
    phrase_finder_begin(&mutator->finder, grammar, buf_view(text));
    if (!draw_phrase(&mutator->finder, NULL, &phrase, rng))
        return false;
    buf_splice(text, phrase.offset, rng_one_in(rng, 2) ? phrase.len : text->len - phrase.offset, 0);
    return true;
}

bool mutate_nesting(struct phrase_mutator *mutator, const struct grammar *grammar, struct buf *text,
                    size_t len, struct rng *rng) {
    phrase_finder_begin(&mutator->finder, grammar, buf_view(text));
    return nest(mutator, text, SIZE_MAX, len, rng);
}
