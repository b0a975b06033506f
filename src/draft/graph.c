/* Makes the state graph. One that joined all neighbours would have short cuts past a login or past
 * the making of what a message uses. So a kind keeps every kind that always came before it, on
 * every way to it, and has a second name where that takes one. */
#include "draft/study.h"

#define NO_VERTEX SIZE_MAX

static void set_add(struct kind_set *set, size_t kind) {
    set->bits[kind / 64] |= UINT64_C(1) << kind % 64;
}

static bool set_holds(const struct kind_set *set, const struct kind_set *part) {
    for (size_t i = 0; i < COUNT_OF(set->bits); i++)
        if (part->bits[i] & ~set->bits[i])
            return false;
    return true;
}

/* How many samples from `first` on are of its conversation, and have a kind. */
static size_t run_length(const struct study *study, const struct studied_step *first) {
    size_t len = 0;
    while (first + len < study->samples.items + study->samples.len &&
           first[len].conversation == first->conversation && first[len].kind < DRAFT_MAX_KINDS)
        len++;
    return len;
}

static void narrow_needs(struct study *study, const struct studied_step *first) {
    struct kind_set seen = {0};
    for (size_t i = 0, len = run_length(study, first); i < len; i++) {
        struct kind_set *needs = &study->kinds.items[first[i].kind].needs;
        for (size_t k = 0; k < COUNT_OF(seen.bits); k++)
            needs->bits[k] &= seen.bits[k];
        set_add(&seen, first[i].kind);
    }
}

static bool name_is_taken(const struct study *study, const char *name) {
    VEC_EACH (vertex, &study->vertices)
        if (strcmp(vertex->name, name) == 0)
            return true;
    return false;
}

static size_t find_vertex(struct study *study, size_t kind, const struct kind_set *wanted,
                          const struct kind_set *passed) {
    const char *stem = study->kinds.items[kind].name;
    size_t namesakes = 0;
    VEC_EACH (vertex, &study->vertices) {
        if (vertex->kind == kind && set_holds(&vertex->after, wanted) &&
            set_holds(passed, &vertex->after))
            return (size_t)(vertex - study->vertices.items);
        namesakes += strcmp(study->kinds.items[vertex->kind].name, stem) == 0;
    }
    if (study->vertices.len == DRAFT_MAX_NODES)
        return NO_VERTEX;
    char *name = namesakes ? xprintf("%s_%zu", stem, ++namesakes) : xstrdup(stem);
    while (name_is_taken(study, name)) {
        free(name);
        name = xprintf("%s_%zu", stem, ++namesakes);
    }
    VEC_PUSH(&study->vertices,
             (struct drafted_message){.kind = kind, .name = name, .after = *wanted});
    return study->vertices.len - 1;
}

static void connect_vertices(struct study *study, size_t from, size_t to) {
    if (from == NO_VERTEX) {
        study->vertices.items[to].first = true;
        return;
    }
    struct drafted_message *vertex = &study->vertices.items[from];
    VEC_EACH (next, &vertex->next)
        if (*next == to)
            return;
    VEC_PUSH(&vertex->next, to);
}

static void add_conversation(struct study *study, const struct studied_step *first) {
    size_t len = run_length(study, first);
    /* What must have come before each step, for its own sake or that of a later one. */
    struct kind_set *wanted = xcalloc(len + 1, sizeof *wanted);
    for (size_t i = len; i-- > 0;) {
        struct kind_set own = {0};
        set_add(&own, first[i].kind);
        for (size_t k = 0; k < COUNT_OF(own.bits); k++)
            wanted[i].bits[k] = study->kinds.items[first[i].kind].needs.bits[k] |
                                (wanted[i + 1].bits[k] & ~own.bits[k]);
    }
    struct kind_set passed = {0};
    for (size_t i = 0, from = NO_VERTEX, to; i < len; i++, from = to) {
        if ((to = find_vertex(study, first[i].kind, &wanted[i], &passed)) == NO_VERTEX)
            break;
        connect_vertices(study, from, to);
        passed = study->vertices.items[to].after;
        set_add(&passed, first[i].kind);
    }
    free(wanted);
}

static bool starts_conversation(const struct study *study, const struct studied_step *sample) {
    return sample == study->samples.items || sample[-1].conversation != sample->conversation;
}

void graph_find(struct study *study) {
    VEC_EACH (kind, &study->kinds)
        memset(&kind->needs, 0xff, sizeof kind->needs);
    VEC_EACH (sample, &study->samples)
        if (starts_conversation(study, sample))
            narrow_needs(study, sample);
    VEC_EACH (sample, &study->samples)
        if (starts_conversation(study, sample))
            add_conversation(study, sample);
}
