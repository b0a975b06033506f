/* Head and content mutation of a described message. Afterwards, instance_render() mends the
 * lengths and checksums that were not themselves chosen. */
#pragma once

#include "mutate/phrases.h"
#include "spec/instance.h"

/* Scratch space that saves allocating for each case. Starts zeroed. */
struct field_mutator {
    struct buf value;
    struct phrase_mutator phrases;
};

void field_mutator_free(struct field_mutator *mutator);

/* Gives a length, marker, version or command field a value from SPFuzz's table for its type.
 * False, with nothing changed, if the instance has no such field. */
bool mutate_head(struct field_mutator *mutator, struct instance *instance, struct rng *rng);

/* Mutates the other fields as bytes or integers, and adds, drops, repeats or exchanges optional
 * blocks. False, with nothing changed, if the instance has nothing of the kind. The donor must lie
 * outside the instance. */
bool mutate_content(struct field_mutator *mutator, struct instance *instance,
                    const struct byte_sources *sources, struct rng *rng);

/* One of the nodes that a choice may hold, for instance_insert(). */
size_t choice_draw_alternative(const struct instance *instance, size_t choice, struct rng *rng);
