/* The order of the reply classes in a seed. A recorded session may run only known code and still be
 * a different story, such as a login that succeeds at the second attempt, and mutation needs those
 * as models. Mutated cases are left out, since they make new orders without end. */
#include "engine/features/domain.h"

enum {
    MAX_SEQUENCES = 256,
    MAX_CLASSES = 64, /* further ones count as one, in case the target echoes what it is sent */
};

struct reply_sequences {
    struct map classes;
};

static uint64_t class_key(struct reply_sequences *self, struct view class) {
    uint64_t key = view_hash(class, 0);
    if (self->classes.len < MAX_CLASSES)
        map_add(&self->classes, key, 0);
    return map_find(&self->classes, key) ? key : 0;
}

static void collect(void *self, struct corpus *corpus, const struct execution *run,
                    struct feature_sink *sink) {
    if (!run->seed || !run->result->step_count)
        return;
    uint64_t sequence = 0;
    for (size_t i = 0; i < run->result->step_count; i++) {
        const struct step_result *step = &run->result->steps[i];
        if (!step->delivered)
            continue;
        uint64_t key = class_key(self, states_reply_class(&corpus->states, step));
        sequence = view_hash(view_of(&key, sizeof key), sequence);
    }
    feature_offer(sink, run->result->step_count - 1, sequence, NOVELTY_MINOR);
}

static void free_domain(void *self) {
    map_free(&((struct reply_sequences *)self)->classes);
}

const struct feature_domain domain_reply_sequences = {
    .name = "reply sequences",
    .max_entries = MAX_SEQUENCES,
    .self_size = sizeof(struct reply_sequences),
    .collect = collect,
    .free = free_domain,
};
