#include "mutate/pairs.h"

#include "mutate/bytes.h"
#include "mutate/lengths.h"

static uint64_t just_off(uint64_t value, struct rng *rng) {
    return rng_one_in(rng, 2) ? value : value + rng_below(rng, 5) - 2;
}

/* The value with which the length ends at or next to another field's edge. */
static uint64_t lie_for(const struct outline *outline, const struct message_number *length,
                        struct rng *rng) {
    size_t last = rng_one_in(rng, 3) ? outline->bytes.len : length->end;
    size_t end = outline_draw_boundary(outline, length->start, last, rng);
    return just_off(length->value + end - length->end, rng);
}

/* The length lies, and those around it hold. Half of the time, nothing follows what it counted: no
 * later field gives the lie away, and reading on leaves the packet. */
static bool lie(struct patch_set *set, struct rng *rng) {
    const struct outline *outline = set->outline;
    const struct message_number *length = outline_draw_length(outline, rng);
    if (!length)
        return false;
    patches_set_number(set, length, lie_for(outline, length, rng));
    if (rng_one_in(rng, 2))
        patches_cut(set, length->end, outline->bytes.len);
    return true;
}

/* What a length counts is cut short. That length stays or follows, those inside it stay, and those
 * around it follow. */
static bool cut_short(struct patch_set *set, struct rng *rng) {
    const struct outline *outline = set->outline;
    const struct message_number *length = outline_draw_length(outline, rng);
    if (!length)
        return false;
    size_t at = just_off(outline_draw_boundary(outline, length->start, length->end, rng), rng);
    if (at < length->start || at >= length->end)
        return false;
    patches_cut(set, at, rng_one_in(rng, 2) ? length->end : outline->bytes.len);
    bool stays = rng_one_in(rng, 2);
    VEC_EACH (inner, &outline->numbers) {
        bool inside = inner != length && inner->start >= length->start && inner->end <= length->end;
        if (inner->is_length && inner->end > at && (inside || (stays && inner == length)))
            patches_set_number(set, inner, inner->value);
    }
    return true;
}

/* A length and the one around it tell the same lie, so that they agree with each other. It is
 * small, or as large as it can be. */
static bool lie_together(struct patch_set *set, struct rng *rng) {
    const struct message_number *inner = outline_draw_length(set->outline, rng);
    const struct message_number *outer = NULL;
    VEC_EACH (other, &set->outline->numbers)
        if (inner && other < inner && other->start <= inner->offset && other->end >= inner->end &&
            rng_below(rng, OUTLINE_CERTAIN) < other->is_length)
            outer = other;
    if (!outer)
        return false;
    uint64_t largest = outer->width == 1 ? UINT8_MAX : UINT16_MAX;
    uint64_t excess = rng_one_in(rng, 2) ? largest - outer->value - rng_below(rng, 2)
                                         : 1 + rng_below(rng, (uint64_t)1 << rng_below(rng, 16));
    patches_set_number(set, inner, inner->value + excess);
    patches_set_number(set, outer, outer->value + excess);
    return true;
}

/* Two numbers that mostly stand side by side. In binary of unknown format, any bytes may be such.
 */
static bool draw_neighbours(const struct outline *outline, struct message_number pair[2],
                            struct rng *rng) {
    if (outline->fields || outline->text) {
        size_t count = outline->numbers.len;
        if (count < 2)
            return false;
        size_t first = rng_below(rng, count - 1);
        pair[0] = outline->numbers.items[first];
        pair[1] = outline->numbers.items[rng_one_in(rng, 4) ? rng_below(rng, count) : first + 1];
        return true;
    }
    size_t width = (size_t)1 << rng_below(rng, 3);
    if (outline->bytes.len < 2 * width)
        return false;
    size_t offset = rng_below(rng, outline->bytes.len - 2 * width + 1);
    bool big = !rng_one_in(rng, 4);
    for (size_t i = 0; i < 2; i++, offset += width)
        pair[i] = (struct message_number){integer_load(outline->bytes.data + offset, width, big),
                                          (uint32_t)offset, (uint32_t)width,
                                          .numeral = big ? NUMERAL_BIG : NUMERAL_LITTLE};
    return true;
}

static uint64_t edge_for(const struct outline *outline, const struct message_number *number,
                         struct rng *rng) {
    if (rng_one_in(rng, 4))
        return just_off(outline_draw_boundary(outline, 0, outline->bytes.len, rng), rng);
    size_t width = outline->text ? (size_t)1 << rng_below(rng, 4) : number->width;
    return mutate_interesting(MIN(MAX(width, (size_t)1), sizeof(uint64_t)), rng);
}

/* As an offset and a count: each at an edge, or with a sum that is at one or wraps around. */
static bool set_both(struct patch_set *set, struct rng *rng) {
    struct message_number pair[2];
    if (!draw_neighbours(set->outline, pair, rng))
        return false;
    size_t first = rng_below(rng, 2);
    uint64_t value = edge_for(set->outline, &pair[first], rng);
    uint64_t other = edge_for(set->outline, &pair[1 - first], rng);
    const uint64_t partners[] = {other, other - value, just_off(0, rng) - value,
                                 just_off(value, rng)};
    patches_set_number(set, &pair[first], value);
    patches_set_number(set, &pair[1 - first], partners[rng_below(rng, COUNT_OF(partners))]);
    return true;
}

/* As pointers: to a field's edge, to itself, or two to each other. Flags in the top bits stay. */
static bool point(struct patch_set *set, struct rng *rng) {
    const struct outline *outline = set->outline;
    struct message_number pair[2];
    if (outline->text || !draw_neighbours(outline, pair, rng))
        return false;
    bool mutual = rng_one_in(rng, 4);
    for (size_t i = 0; i < 1U + mutual; i++) {
        size_t target =
            mutual || rng_one_in(rng, 4)
                ? pair[mutual ? 1 - i : i].offset
                : just_off(outline_draw_boundary(outline, 0, outline->bytes.len, rng), rng);
        uint64_t flags = pair[i].width == 2 ? pair[i].value & 0xc000 : 0;
        patches_set_number(set, &pair[i], flags | target);
    }
    return true;
}

bool mutate_pair(struct patch_set *set, struct rng *rng) {
    static bool (*const changes[])(struct patch_set *, struct rng *) = {
        lie, lie, cut_short, cut_short, lie_together, set_both, set_both, point};
    enum { TRIES = 4 };
    for (size_t i = 0; i < TRIES; i++)
        if (changes[rng_below(rng, COUNT_OF(changes))](set, rng))
            return true;
    return false;
}
