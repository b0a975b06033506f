/* Several edits to an outlined message, made at once. Offsets are those of the original. The
 * lengths around an edit follow it, unless they are edited themselves. An edit that overlaps an
 * earlier one is left out. */
#pragma once

#include "mutate/outline.h"

/* Where an edited message goes: into `fields` if it is described, and else into `bytes`. Both may
 * be changed. The fields have yet to be rendered. */
struct edited_message {
    struct buf *bytes;
    struct instance *fields;
};

struct patch {
    uint32_t offset, removed;
    uint32_t added_at, added_len; /* in the set's `added` */
    uint16_t part;                /* in a described message, the field that gets those bytes */
};

/* Starts zeroed, and is used for one message after another. */
struct patch_set {
    const struct outline *outline;
    uint64_t guess;
    VEC(struct patch) patches; /* the last in the message first */
    struct buf added;
};

void patches_free(struct patch_set *set);

/* `guess` is any number. In plain bytes it settles which of the guessed lengths are believed, and
 * how a one-byte length is written once it outgrows seven bits. */
void patches_begin(struct patch_set *set, const struct outline *outline, uint64_t guess);

void patches_replace(struct patch_set *set, const struct message_span *span, struct view bytes);
void patches_cut(struct patch_set *set, size_t start, size_t end);
void patches_set_number(struct patch_set *set, const struct message_number *number, uint64_t value);

/* False if the message would be longer than `max_len`. */
MUST_USE bool patches_apply(struct patch_set *set, size_t max_len, struct edited_message out);
