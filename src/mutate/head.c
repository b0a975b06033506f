/* Head mutation: the rows of Table 1 in the SPFuzz paper. */
#include "mutate/fields.h"
#include "spec/form.h"

enum row {
    ROW_RANDOM,
    ROW_LARGE,
    ROW_NEARBY, /* not in the paper: a length that is only just wrong */
    ROW_SPECIAL,
    ROW_IN_RANGE,
    ROW_OUT_OF_RANGE,
    ROW_ZERO,
    ROW_NULL,
};

/* Zero and null have one outcome each, so they are drawn less often than the others. */
static enum row draw_row(enum field_role role, struct rng *rng) {
    static const enum row rows[][4] = {
        [ROLE_LENGTH] = {ROW_RANDOM, ROW_LARGE, ROW_NEARBY, ROW_NEARBY},
        [ROLE_MARKER] = {ROW_RANDOM, ROW_RANDOM, ROW_SPECIAL, ROW_SPECIAL},
        [ROLE_VERSION] = {ROW_IN_RANGE, ROW_IN_RANGE, ROW_OUT_OF_RANGE, ROW_OUT_OF_RANGE},
        [ROLE_COMMAND] = {ROW_IN_RANGE, ROW_IN_RANGE, ROW_IN_RANGE, ROW_OUT_OF_RANGE},
    };
    uint64_t draw = rng_below(rng, 14);
    return draw < 12 ? rows[role][draw % 4] : draw == 12 ? ROW_ZERO : ROW_NULL;
}

static const struct literals *listed_for(const struct node *node) {
    return node->values.len || node->has_range ? &node->values : &node->commands;
}

static const struct literal *draw_listed(const struct node *node, struct rng *rng) {
    const struct literals *listed = listed_for(node);
    size_t index = rng_below(rng, listed->len + 1);
    return index < listed->len ? &listed->items[index] : &node->initial;
}

static bool is_in_range(const struct node *node, uint64_t number) {
    const struct literals *listed = listed_for(node);
    bool found = number == node->initial.number ||
                 (node->has_range && number >= node->low && number <= node->high);
    for (size_t i = 0; i < listed->len && !found; i++)
        found = listed->items[i].number == number;
    return found;
}

static uint64_t number_in_range(const struct node *node, struct rng *rng) {
    if (node->has_range && (!node->values.len || rng_one_in(rng, 2)))
        return rng_between(rng, node->low, node->high);
    if (listed_for(node)->len)
        return draw_listed(node, rng)->number;
    return rng_between(rng, 0, node->initial.number); /* the versions up to this one */
}

/* Small numbers as often as large ones. */
static uint64_t number_of_any_size(const struct node *node, struct rng *rng) {
    return (rng_next(rng) & node_mask(node)) >>
           (rng_one_in(rng, 2) ? rng_below(rng, node->bits) : 0);
}

static uint64_t number_out_of_range(const struct node *node, struct rng *rng) {
    uint64_t number = 0;
    for (int tries = 0; tries < 8; tries++) {
        uint64_t edge = !node->has_range     ? draw_listed(node, rng)->number
                        : rng_one_in(rng, 2) ? node->low
                                             : node->high;
        number = rng_one_in(rng, 3) ? (edge + rng_below(rng, 9) - 4) & node_mask(node)
                                    : number_of_any_size(node, rng);
        if (!is_in_range(node, number))
            break;
    }
    return number;
}

static uint64_t number_for(enum row row, const struct node *node, uint64_t now, struct rng *rng) {
    uint64_t mask = node_mask(node);
    switch (row) {
    case ROW_RANDOM:
        return number_of_any_size(node, rng);
    case ROW_LARGE: /* next to the top of the field, or of a narrower or signed one */
        mask >>= 8 * rng_below(rng, node_width(node)) * rng_one_in(rng, 2) + rng_one_in(rng, 3);
        return (mask + 1 - (rng_one_in(rng, 2) ? rng_below(rng, 3) : rng_below(rng, 33))) &
               node_mask(node);
    case ROW_NEARBY: {
        uint64_t distance = 1 + rng_below(rng, rng_one_in(rng, 2) ? 2 : 64);
        return (rng_one_in(rng, 2) ? now + distance : now - distance) & mask;
    }
    case ROW_SPECIAL:
        if (node->values.len && rng_one_in(rng, 2))
            return draw_listed(node, rng)->number;
        return rng_one_in(rng, 3) ? now ^ 1ull << rng_below(rng, node->bits)
                                  : mutate_interesting(node_width(node), rng) & mask;
    case ROW_IN_RANGE:
        return number_in_range(node, rng);
    case ROW_OUT_OF_RANGE:
        return number_out_of_range(node, rng);
    default:
        return 0;
    }
}

static void add_random(struct buf *out, size_t len, bool binary, struct rng *rng) {
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    size_t choices = rng_one_in(rng, 2) ? 26 : sizeof letters - 1;
    for (size_t i = 0; i < len; i++)
        buf_add_byte(out,
                     binary ? (uint8_t)rng_next(rng) : (uint8_t)letters[rng_below(rng, choices)]);
}

static void add_special(struct buf *out, const struct node *node, struct rng *rng) {
    static const char *const units[] = {"\xff", "\x80", "\x7f", "%n", "%s", " ", "\r\n",
                                        "\n",   "-1",   "*",    "\"", "\\", "/", "A"};
    const char *unit = units[rng_below(rng, COUNT_OF(units))];
    size_t len = rng_one_in(rng, 4) ? (size_t)1 << rng_below(rng, 13) : node->initial.bytes.len;
    do
        buf_add_text(out, unit);
    while (out->len < len);
}

/* A word that is not listed: a random one, an overlong one, or a listed one with a slip. */
static void add_unlisted(struct buf *out, const struct node *node, struct rng *rng) {
    struct view near = draw_listed(node, rng)->bytes;
    uint64_t way = near.len ? rng_below(rng, 6) : 0;
    if (way >= 2)
        buf_add(out, near);
    if (way < 2)
        add_random(out, MAX(near.len, (size_t)1), node->binary, rng);
    else if (way == 2)
        add_random(out, (size_t)1 << rng_below(rng, 13), node->binary, rng);
    else if (way == 3)
        out->len--;
    else
        out->data[rng_below(rng, out->len)] ^= way == 4 ? 0x20 : (uint8_t)rng_between(rng, 1, 255);
}

static void string_for(enum row row, const struct node *node, struct buf *out, struct rng *rng) {
    size_t len = MAX(node->initial.bytes.len, (size_t)1);
    if (row == ROW_IN_RANGE || (row == ROW_SPECIAL && node->values.len && rng_one_in(rng, 2)))
        buf_add(out, draw_listed(node, rng)->bytes);
    else if (row == ROW_OUT_OF_RANGE)
        add_unlisted(out, node, rng);
    else if (row == ROW_SPECIAL)
        add_special(out, node, rng);
    else if (row == ROW_RANDOM)
        add_random(out, len, node->binary || rng_one_in(rng, 2), rng);
    else if (node->binary || rng_one_in(rng, 2))
        memset(buf_extend(out, len), 0, len);
    else
        buf_add_byte(out, '0');
}

static void mutate_field(struct buf *value, struct instance *instance, size_t part,
                         struct rng *rng) {
    const struct node *node = instance_node(instance, part);
    enum row row = draw_row(node->role, rng);
    value->len = 0;
    instance->parts.items[part].kept = node->rule != NULL;
    if (row != ROW_NULL &&
        (node->kind == NODE_INTEGER || node->role == ROLE_LENGTH || node->has_range)) {
        instance_set_number(instance, part,
                            number_for(row, node, instance_number(instance, part), rng));
        return;
    }
    if (row != ROW_NULL)
        string_for(row, node, value, rng);
    instance_set_bytes(instance, part, buf_view(value));
}

bool mutate_head(struct field_mutator *mutator, struct instance *instance, struct rng *rng) {
    size_t count = 0;
    for (size_t i = 0; i < instance->parts.len; i++)
        count += node_is_head(instance_node(instance, i));
    if (count == 0)
        return false;
    for (int edits = count > 1 && rng_one_in(rng, 4) ? 2 : 1; edits > 0; edits--) {
        size_t part = 0;
        for (size_t skip = rng_below(rng, count);
             !node_is_head(instance_node(instance, part)) || skip--;)
            part++;
        mutate_field(&mutator->value, instance, part, rng);
    }
    instance_settle(instance);
    return true;
}
