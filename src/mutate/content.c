/* Content mutation: the byte mutators on single fields, and edits of a message's optional parts. */
#include "mutate/fields.h"
#include "spec/form.h"

enum { MAX_STACKED = 4, MAX_COPIES = 300 };

void field_mutator_free(struct field_mutator *mutator) {
    buf_free(&mutator->value);
    phrase_mutator_free(&mutator->phrases);
}

/* A wrong checksum or separator mostly ends at the target's first check. */
static unsigned weight_of(const struct node *node) {
    if (node->role != ROLE_CONTENT)
        return 0;
    if (node->rule)
        return 2;
    if (node->grammar)
        return 96;
    if (node->kind == NODE_STRING && node->closed)
        return node->values.len ? 12 : 2;
    return node->kind == NODE_STRING ? 24 : 12;
}

/* One at or inside `root`; SIZE_MAX if there is none. */
static size_t draw_part(const struct instance *instance, size_t root, struct rng *rng) {
    uint64_t total = 0;
    for (size_t i = root; i < instance->parts.items[root].end; i++)
        total += weight_of(instance_node(instance, i));
    uint64_t draw = rng_below(rng, total);
    for (size_t i = root; total; i++) {
        unsigned weight = weight_of(instance_node(instance, i));
        if (draw < weight)
            return i;
        draw -= weight;
    }
    return SIZE_MAX;
}

static size_t count_children(const struct instance *instance, size_t choice) {
    size_t count = 0;
    for (size_t at = choice + 1; at < instance->parts.items[choice].end;
         at = instance->parts.items[at].end)
        count++;
    return count;
}

/* The choice's end for the number after its last child. */
static size_t nth_child(const struct instance *instance, size_t choice, size_t number) {
    size_t at = choice + 1;
    while (number--)
        at = instance->parts.items[at].end;
    return at;
}

size_t choice_draw_alternative(const struct instance *instance, size_t choice, struct rng *rng) {
    const struct node *nodes = instance->message->form->nodes;
    size_t index = instance->parts.items[choice].node, drawn = 0, seen = 0;
    for (size_t child = index + 1; child < nodes[index].end; child = nodes[child].end)
        if (rng_one_in(rng, ++seen))
            drawn = child;
    return drawn;
}

static void take_listed(struct instance *instance, size_t part, struct rng *rng) {
    const struct node *node = instance_node(instance, part);
    size_t index = rng_below(rng, node->values.len + 1);
    if (node->has_range && (index == node->values.len || rng_one_in(rng, 2)))
        instance_set_number(instance, part, rng_between(rng, node->low, node->high));
    else
        instance_set_bytes(instance, part,
                           index < node->values.len ? node->values.items[index].bytes
                                                    : node->initial.bytes);
}

/* Adds, drops or exchanges one child, within the choice's limits. Returns the new child, or 0. */
static size_t edit_choice(struct instance *instance, size_t choice, struct rng *rng) {
    const struct node *node = instance_node(instance, choice);
    size_t count = count_children(instance, choice);
    bool can_add = count < node->max;
    bool can_drop = count > node->min;
    bool adds = can_add && (count == 0 || rng_one_in(rng, 2));
    if (!adds && count == 0)
        return 0;
    size_t at = nth_child(instance, choice, rng_below(rng, count + adds));
    if (!adds && can_drop && rng_one_in(rng, 2)) {
        instance_remove(instance, at);
        return 0;
    }
    if (!instance_insert(instance, choice, at, choice_draw_alternative(instance, choice, rng)))
        return 0;
    if (!adds)
        instance_remove(instance, instance->parts.items[at].end);
    return at;
}

/* Makes a valid part into another valid one: other alternatives, other listed values. */
static void vary(struct instance *instance, size_t root, struct rng *rng) {
    for (size_t i = root; i < instance->parts.items[root].end; i++) {
        const struct node *node = instance_node(instance, i);
        if (node->role != ROLE_CONTENT || node->rule || !rng_one_in(rng, 3))
            continue;
        if (node->kind == NODE_CHOICE)
            edit_choice(instance, i, rng);
        else if (node->values.len || node->has_range)
            take_listed(instance, i, rng);
    }
}

/* Now and then it breaks the limits: a part that is there twice, very often or not at all. Returns
 * a part that should be mutated next, or 0. */
static size_t mutate_choice(struct instance *instance, size_t choice, size_t max_len,
                            struct rng *rng) {
    size_t count = count_children(instance, choice), chosen = rng_below(rng, count);
    size_t child = nth_child(instance, choice, chosen);
    uint64_t way = count ? rng_below(rng, 32) : UINT64_MAX;
    if (way == 0) {
        instance_remove(instance, child);
    } else if (way == 1 || (way < 6 && count < instance_node(instance, choice)->max)) {
        size_t copies = rng_one_in(rng, 8) ? rng_between(rng, 2, MAX_COPIES) : 1;
        size_t room = max_len - MIN(max_len, instance->bytes.len);
        instance_duplicate(instance, child,
                           MIN(copies, 1 + room / (instance->parts.items[child].len + 1)));
    } else if (way < 11 && count > 1) {
        /* A target skips a bad entry of a list as long as there is a good one beside it. */
        bool leaves_one = way > 6;
        for (size_t i = 0; i < count; i++)
            if (i != chosen || !leaves_one)
                instance_remove(instance, nth_child(instance, choice, leaves_one && i > chosen));
        return leaves_one ? choice + 1 : 0;
    } else {
        size_t added = edit_choice(instance, choice, rng);
        if (added && rng_one_in(rng, 2))
            vary(instance, added, rng);
        return rng_one_in(rng, 4) ? added : 0;
    }
    return 0;
}

static uint64_t mutated_number(const struct node *node, uint64_t number, struct rng *rng) {
    /* Digits can say more than the field is meant to hold. */
    bool wide = node->format != FORMAT_BINARY && rng_one_in(rng, 4);
    uint64_t mask = wide ? UINT64_MAX : node_mask(node);
    switch (rng_below(rng, 6)) {
    case 0:
        return number ^ 1ull << rng_below(rng, node->bits);
    case 1:
        return (number + rng_below(rng, 33) - 16) & mask;
    case 2:
        return rng_below(rng, 64) & mask;
    case 3:
        return rng_next(rng) & mask;
    default:
        return mutate_interesting(wide ? 8 : node_width(node), rng) & mask;
    }
}

static bool mutate_encoded(struct field_mutator *mutator, const struct node *node,
                           const struct byte_sources *sources, struct rng *rng) {
    struct instance plain = {0};
    instance_default(&plain, &node->encoding->plain);
    bool mutated = (rng_one_in(rng, 4) && mutate_head(mutator, &plain, rng)) ||
                   mutate_content(mutator, &plain, sources, rng);
    mutated = mutated && instance_encode(node, &plain, &mutator->value);
    instance_free(&plain);
    return mutated;
}

/* Sets the mutator's value by what the description says is inside the field. Now and then it does
 * not, so that the field is mutated as bytes too. */
static bool mutate_inside(struct field_mutator *mutator, const struct node *node, struct view old,
                          const struct byte_sources *sources, struct rng *rng) {
    if (node->encoding)
        return !rng_one_in(rng, 4) && mutate_encoded(mutator, node, sources, rng);
    if (!node->grammar || rng_one_in(rng, 5))
        return false;
    buf_set(&mutator->value, old);
    if (rng_one_in(rng, 10))
        return mutate_omission(&mutator->phrases, node->grammar, &mutator->value, rng);
    return mutate_phrase(&mutator->phrases, node->grammar, &mutator->value, sources, rng);
}

static void mutate_string(struct field_mutator *mutator, struct instance *instance, size_t part,
                          const struct byte_sources *sources, struct rng *rng) {
    const struct node *node = instance_node(instance, part);
    struct view old = instance_bytes_of(instance, part);
    size_t others = instance->bytes.len - old.len;
    struct byte_sources own = *sources;
    own.max_len = MAX(old.len, sources->max_len - MIN(sources->max_len, others));
    if (node->size || node->max_len)
        own.max_len = node->size ? node->size : node->max_len;

    struct buf *value = &mutator->value;
    if (!mutate_inside(mutator, node, old, node->grammar ? &own : sources, rng)) {
        struct view word = rng_one_in(rng, 12) ? mutate_pick_word(sources, rng) : view_of(NULL, 0);
        buf_set(value, word.len ? word : old);
        if (!word.len)
            mutate_bytes(value, &own, rng);
    }
    if (node->max_len)
        value->len = MIN(value->len, (size_t)node->max_len);
    while (value->len < node->min_len)
        buf_add_byte(value, (uint8_t)rng_next(rng));
    node_fit(node, value);
    instance_set_bytes(instance, part, buf_view(value));
}

/* In how many of eight mutations a field takes one of its listed values. */
static unsigned listed_in_eight(const struct node *node) {
    if (node->closed)
        return 6;
    if (node->kind == NODE_INTEGER)
        return 4;
    return node->grammar ? 1 : 2;
}

static void mutate_field(struct field_mutator *mutator, struct instance *instance, size_t part,
                         const struct byte_sources *sources, struct rng *rng) {
    const struct node *node = instance_node(instance, part);
    struct part *at = &instance->parts.items[part];
    if (node->rule) { /* one that is broken already gets a chance to be mended */
        at->kept = !at->kept || rng_one_in(rng, 2);
        if (!at->kept)
            return;
    }
    if ((node->values.len || node->has_range) && rng_below(rng, 8) < listed_in_eight(node))
        take_listed(instance, part, rng);
    else if (node->kind == NODE_INTEGER && (node->format == FORMAT_BINARY || !rng_one_in(rng, 6)))
        instance_set_number(instance, part,
                            mutated_number(node, instance_number(instance, part), rng));
    else
        mutate_string(mutator, instance, part, sources, rng);
}

bool mutate_content(struct field_mutator *mutator, struct instance *instance,
                    const struct byte_sources *sources, struct rng *rng) {
    size_t edits = 0, focus = 0;
    if (rng_one_in(rng, 24)) /* options often matter only together */
        vary(instance, 0, rng);
    do {
        size_t part = draw_part(instance, focus, rng);
        if (part == SIZE_MAX)
            break;
        focus = 0;
        if (instance_node(instance, part)->kind == NODE_CHOICE)
            focus = mutate_choice(instance, part, sources->max_len, rng);
        else
            mutate_field(mutator, instance, part, sources, rng);
    } while (++edits < MAX_STACKED && (focus || rng_one_in(rng, 3)));
    instance_settle(instance);
    return edits > 0;
}
