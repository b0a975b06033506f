#include "mutate/sequence.h"

enum { MAX_REPEATS = 64, MAX_REPEATED_BYTES = 64 << 10, MAX_HISTORY = 6, MAX_MISSES = 8 };

struct shuffle {
    struct step_list *list;
    const struct sequence_sources *sources;
    struct rng *rng;
};

void step_list_free(struct step_list *list) {
    VEC_FREE(&list->steps);
    buf_free(&list->joined);
}

static size_t length(const struct shuffle *s) {
    return s->list->steps.len;
}

static struct step *step_at(const struct shuffle *s, size_t index) {
    return &s->list->steps.items[index];
}

static void insert(const struct shuffle *s, size_t index, struct step step) {
    *VEC_INSERT(&s->list->steps, index) = step;
}

static bool insert_other(const struct shuffle *s) {
    size_t before = length(s);
    s->sources->borrow(s->sources->owner, s->list, false);
    if (length(s) == before)
        return false;
    struct step other = *step_at(s, before);
    s->list->steps.len = before;
    insert(s, rng_below(s->rng, before + 1), other);
    return true;
}

static bool splice(const struct shuffle *s) {
    s->list->steps.len = 1 + rng_below(s->rng, length(s));
    s->sources->borrow(s->sources->owner, s->list, true);
    return true;
}

static bool delete_step(const struct shuffle *s) {
    if (length(s) < 2)
        return false;
    VEC_REMOVE(&s->list->steps, rng_below(s->rng, length(s) - 1));
    return true;
}

/* Long runs fill tables and overflow counters, but they are slow, so they are rare. */
static bool repeat(const struct shuffle *s) {
    size_t at = rng_below(s->rng, length(s));
    size_t times = 1;
    while (times < MAX_REPEATS && times * step_at(s, at)->data.len < MAX_REPEATED_BYTES &&
           rng_one_in(s->rng, times < 8 ? 3 : 2))
        times *= 2;
    while (times--)
        insert(s, at, *step_at(s, at));
    return true;
}

static bool swap(const struct shuffle *s) {
    struct step *a = step_at(s, rng_below(s->rng, length(s)));
    struct step *b = step_at(s, rng_below(s->rng, length(s)));
    struct step held = *a;
    *a = *b;
    *b = held;
    return a != b;
}

static bool say_again(const struct shuffle *s) {
    const struct sequence_sources *from = s->sources;
    if (from->history_len < 2)
        return false;
    const struct step *earlier = from->history[1 + rng_below(s->rng, from->history_len - 1)];
    insert(s, rng_below(s->rng, length(s) + 1), *earlier);
    return true;
}

static bool split(const struct shuffle *s) {
    size_t at = rng_below(s->rng, length(s));
    struct step whole = *step_at(s, at);
    if (!s->sources->stream || whole.kind != STEP_SEND || whole.data.len < 2)
        return false;
    struct view bytes = buf_view(&whole.data);
    size_t cut = 1 + rng_below(s->rng, MIN(bytes.len - 1, rng_one_in(s->rng, 2) ? 8 : SIZE_MAX));
    *step_at(s, at) = step_sending(whole.connection, view_slice(bytes, 0, cut));
    insert(s, at + 1, step_sending(whole.connection, view_slice(bytes, cut, SIZE_MAX)));
    return true;
}

static bool join(const struct shuffle *s) {
    struct buf *joined = &s->list->joined;
    if (length(s) < 2 || joined->len)
        return false;
    size_t at = rng_below(s->rng, length(s) - 1);
    const struct step *first = step_at(s, at);
    const struct step *second = step_at(s, at + 1);
    if (first->kind != STEP_SEND || second->kind != STEP_SEND ||
        first->connection != second->connection ||
        first->data.len + second->data.len > TALK_MAX_MESSAGE)
        return false;
    buf_add(joined, buf_view(&first->data));
    buf_add(joined, buf_view(&second->data));
    *step_at(s, at) = step_sending(first->connection, buf_view(joined));
    VEC_REMOVE(&s->list->steps, at + 1);
    return true;
}

/* Just past the usual time-outs. */
static bool wait(const struct shuffle *s) {
    static const uint32_t seconds[] = {1, 1, 2, 2, 6, 6, 11, 11, 31, 31, 61, 121, 301, 901, 3601};
    if (!s->sources->waits || !rng_one_in(s->rng, 3))
        return false;
    uint32_t wait_ms = 1000 * seconds[rng_below(s->rng, COUNT_OF(seconds))];
    insert(s, rng_below(s->rng, length(s) + 1),
           (struct step){.kind = STEP_WAIT, .connection = 1, .wait_ms = wait_ms});
    return true;
}

static struct step some_hang_up(const struct shuffle *s, uint8_t connection) {
    static const enum step_kind kinds[] = {STEP_CLOSE, STEP_CLOSE, STEP_SHUTDOWN, STEP_RESET};
    return (struct step){.kind = kinds[rng_below(s->rng, COUNT_OF(kinds))],
                         .connection = connection};
}

static bool hang_up(const struct shuffle *s) {
    if (!s->sources->stream)
        return false;
    size_t at = rng_below(s->rng, length(s));
    uint8_t connection = step_at(s, at)->connection;
    if (connection == 1)
        s->list->steps.len = at + 1;
    insert(s, at + 1, some_hang_up(s, connection));
    return true;
}

/* Another client starts as the first did, and takes over some of the remaining messages. The first
 * may have left by then. */
static bool second_client(const struct shuffle *s) {
    const struct sequence_sources *from = s->sources;
    if (!from->reconnects || from->history_len == 0)
        return false;
    uint8_t other = TALK_MAX_CONNECTIONS - (uint8_t)rng_below(s->rng, 2);
    size_t at = rng_below(s->rng, length(s) + 1);
    bool replaces = from->stream && rng_one_in(s->rng, 2);
    if (replaces)
        insert(s, at++, some_hang_up(s, 1));
    for (size_t i = 0; i < MIN(from->history_len, (size_t)MAX_HISTORY); i++) {
        if (from->history[i]->connection != 1)
            continue;
        insert(s, at, *from->history[i]);
        step_at(s, at++)->connection = other;
    }
    if (at == length(s))
        from->borrow(from->owner, s->list, false);
    for (; at < length(s); at++)
        if (step_at(s, at)->connection == 1 && (replaces || rng_one_in(s->rng, 2)))
            step_at(s, at)->connection = other;
    return true;
}

/* Each returns false if it found nothing to do. Repeats are weights. */
static bool (*const mutations[])(const struct shuffle *s) = {
    insert_other, insert_other, insert_other, insert_other, splice, splice,  delete_step,   repeat,
    swap,         say_again,    split,        join,         wait,   hang_up, second_client,
};

void mutate_sequence(struct step_list *list, const struct sequence_sources *sources,
                     struct rng *rng) {
    const struct shuffle s = {list, sources, rng};
    list->joined.len = 0;
    size_t left = rng_one_in(rng, 3) ? 2 + rng_below(rng, 2) : 1;
    for (size_t misses = 0; left > 0 && misses < MAX_MISSES;) {
        if (mutations[rng_below(rng, COUNT_OF(mutations))](&s))
            left--;
        else
            misses++;
    }
}

void mutate_interleave(struct step_list *list, size_t first_other, struct rng *rng) {
    struct step *steps = list->steps.items;
    for (size_t at = 0, other = first_other; at < other && other < list->steps.len; at++) {
        if (rng_below(rng, list->steps.len - at) < other - at)
            continue;
        struct step moved = steps[other];
        memmove(&steps[at + 1], &steps[at], (other++ - at) * sizeof *steps);
        steps[at] = moved;
    }
}
