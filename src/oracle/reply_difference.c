#include "oracle/reply_difference.h"

enum { MOST_RANGES = 8 };

/* For the caller to free. */
static struct buf reply_at(const struct talk *talk, struct reply_position position) {
    struct buf bytes = {0};
    if (position.step < talk->steps.len)
        VEC_EACH (reply, &talk->steps.items[position.step].replies)
            if (reply->connection == position.connection)
                buf_add(&bytes, buf_view(&reply->data));
    return bytes;
}

/* Two plays, and what each brought at one step on one connection. */
struct reply_pair {
    struct filled_play plays[2];
    struct buf bytes[2];
};

static struct reply_pair pair_at(struct filled_play a, struct filled_play b,
                                 struct reply_position position) {
    return (struct reply_pair){{a, b}, {reply_at(a.talk, position), reply_at(b.talk, position)}};
}

static void pair_free(struct reply_pair *pair) {
    buf_free(&pair->bytes[0]);
    buf_free(&pair->bytes[1]);
}

static size_t pair_len(const struct reply_pair *pair) {
    return MAX(pair->bytes[0].len, pair->bytes[1].len);
}

static bool both_have(const struct reply_pair *pair, size_t offset) {
    return offset < MIN(pair->bytes[0].len, pair->bytes[1].len);
}

static bool has_changed(const struct reply_pair *pair, size_t offset) {
    return !both_have(pair, offset) || pair->bytes[0].data[offset] != pair->bytes[1].data[offset];
}

static bool is_fill(const struct reply_pair *pair, size_t offset) {
    return both_have(pair, offset) && pair->bytes[0].data[offset] == pair->plays[0].fill &&
           pair->bytes[1].data[offset] == pair->plays[1].fill;
}

typedef bool byte_test(const struct reply_pair *pair, size_t offset);

static bool find_in_reply(struct filled_play a, struct filled_play b, byte_test *matches,
                          struct reply_position *position) {
    struct reply_pair pair = pair_at(a, b, *position);
    size_t len = pair_len(&pair);
    for (position->offset = 0; position->offset < len && !matches(&pair, position->offset);)
        position->offset++;
    pair_free(&pair);
    return position->offset < len;
}

static unsigned answered_connections(const struct step *step) {
    unsigned connections = 0;
    VEC_EACH (reply, &step->replies)
        connections |= 1U << reply->connection;
    return connections;
}

static bool find(struct filled_play a, struct filled_play b, size_t first_step, byte_test *matches,
                 struct reply_position *found) {
    for (size_t step = first_step; step < MIN(a.talk->steps.len, b.talk->steps.len); step++) {
        unsigned connections = answered_connections(&a.talk->steps.items[step]) |
                               answered_connections(&b.talk->steps.items[step]);
        for (; connections; connections &= connections - 1) {
            *found = (struct reply_position){step, (uint8_t)__builtin_ctz(connections)};
            if (find_in_reply(a, b, matches, found))
                return true;
        }
    }
    return false;
}

bool replies_find_change(const struct talk *a, const struct talk *b, size_t first_step,
                         struct reply_position *found) {
    return find((struct filled_play){a}, (struct filled_play){b}, first_step, has_changed, found);
}

bool replies_find_fill(struct filled_play a, struct filled_play b, size_t first_step,
                       struct reply_position *found) {
    return find(a, b, first_step, is_fill, found);
}

bool replies_agree_at(const struct talk *a, const struct talk *b, struct reply_position position) {
    return !find_in_reply((struct filled_play){a}, (struct filled_play){b}, has_changed, &position);
}

bool replies_have_fill_at(struct filled_play play, struct reply_position position) {
    struct reply_pair pair = pair_at(play, play, position);
    bool has_fill = is_fill(&pair, position.offset);
    pair_free(&pair);
    return has_fill;
}

void replies_format_fill(struct filled_play a, struct filled_play b, struct reply_position position,
                         struct buf *out) {
    struct reply_pair pair = pair_at(a, b, position);
    size_t ranges = 0;
    for (size_t at = position.offset; at < pair_len(&pair) && ranges <= MOST_RANGES; at++) {
        if (!is_fill(&pair, at))
            continue;
        size_t first = at;
        while (is_fill(&pair, at + 1))
            at++;
        buf_add_text(out, ranges++ ? ", " : "");
        if (ranges > MOST_RANGES)
            buf_add_text(out, "...");
        else if (at > first)
            buf_printf(out, "%zu-%zu", first, at);
        else
            buf_printf(out, "%zu", first);
    }
    pair_free(&pair);
}
