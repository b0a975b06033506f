#include "triage/distil.h"

struct collector {
    struct feature_numbers *numbers;
    struct cover *cover;
    struct map in_cover;
};

static void collect(void *owner, struct executor *executor, const struct step *step,
                    const struct step_result *result) {
    (void)step;
    struct collector *collector = owner;
    struct map *numbers = &collector->numbers->by_site;
    for (size_t i = 0; i < result->feature_count; i++) {
        struct edge_site site = executor_edge_site(executor, feature_edge(result->features[i]));
        uint64_t key =
            view_hash(view_of(&site, sizeof site), result->features[i] % FEATURE_BUCKETS);
        map_add(numbers, key, (uint32_t)numbers->len);
        if (map_add(&collector->in_cover, key, 0))
            VEC_PUSH(&collector->cover->features, *map_find(numbers, key));
    }
}

bool distil_measure(const struct examiner *examiner, const struct talk *talk,
                    struct feature_numbers *numbers, struct cover *cover, struct examination *seen,
                    struct error *err) {
    struct collector collector = {numbers, cover};
    struct step_watcher watcher = {CASE_ALL_FEATURES, .after = collect, .owner = &collector};
    struct examiner plain = *examiner; /* a conversation that only leaks is still worth keeping */
    plain.oracles = oracles_focus(examiner->oracles, NULL);
    bool ok = examine(&plain, talk, (struct play_options){.watcher = &watcher}, seen, err);
    if (seen->bug.oracle)
        cover->features.len = 0;
    map_free(&collector.in_cover);
    cover->size = (uint64_t)talk->steps.len << 32 | talk_bytes_sent(talk);
    return ok;
}

struct offer {
    struct cover *cover;
    size_t gain; /* when it was last counted; it can only have shrunk since */
};

static bool is_better(struct offer a, struct offer b) {
    if (a.gain != b.gain)
        return a.gain > b.gain;
    return a.cover->size != b.cover->size ? a.cover->size < b.cover->size : a.cover < b.cover;
}

static void sift_down(struct offer *heap, size_t len, size_t at) {
    for (size_t child; (child = 2 * at + 1) < len; at = child) {
        child += child + 1 < len && is_better(heap[child + 1], heap[child]);
        if (!is_better(heap[child], heap[at]))
            return;
        struct offer moved = heap[at];
        heap[at] = heap[child];
        heap[child] = moved;
    }
}

static size_t count_held_by(const struct cover *cover, const uint32_t *holders, uint32_t number) {
    size_t count = 0;
    VEC_EACH (feature, &cover->features)
        count += holders[*feature] == number;
    return count;
}

static void set_kept(struct cover *cover, uint32_t *holders, bool kept) {
    cover->kept = kept;
    VEC_EACH (feature, &cover->features)
        holders[*feature] = kept ? holders[*feature] + 1 : holders[*feature] - 1;
}

void distil(struct cover *covers, size_t count, uint32_t feature_count) {
    uint32_t *holders = xcalloc((size_t)feature_count + 1, sizeof *holders);
    struct offer *heap = xcalloc(count + 1, sizeof *heap);
    for (size_t i = 0; i < count; i++) {
        covers[i].kept = false;
        heap[i] = (struct offer){&covers[i], covers[i].features.len};
    }
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);

    while (count > 0 && heap[0].gain > 0) {
        size_t gain = count_held_by(heap[0].cover, holders, 0);
        if (gain == heap[0].gain) {
            set_kept(heap[0].cover, holders, true);
            gain = 0;
        }
        heap[0].gain = gain;
        sift_down(heap, count, 0);
    }
    for (size_t i = count; i-- > 0;)
        if (covers[i].kept && count_held_by(&covers[i], holders, 1) == 0)
            set_kept(&covers[i], holders, false);
    free(heap);
    free(holders);
}
