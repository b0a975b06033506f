/* Mutation of plain bytes: a whole message or one field. Nothing here allocates, except to grow
 * the buffer. */
#pragma once

#include "mutate/dictionary.h"

enum { BYTE_DICTIONARIES = 4 };

/* What mutation may draw on. All but max_len may be zero. */
struct byte_sources {
    const struct dictionary *dictionaries[BYTE_DICTIONARIES]; /* each is drawn equally often */
    struct view donor; /* another message or field, to splice from; outside the buffer */
    size_t max_len;    /* mutation grows nothing past this */
};

/* Havoc: a random stack of bit flips, arithmetic, interesting values, ASCII numbers, words,
 * block edits, long runs and splices. The result may be empty. */
void mutate_bytes(struct buf *data, const struct byte_sources *sources, struct rng *rng);

/* The same for a message whose format is unknown. It usually keeps a final line end, and mends
 * what look like length fields when the size changes. */
void mutate_message(struct buf *data, const struct byte_sources *sources, struct rng *rng);

/* Judges by the first bytes. Unlike text_starts_plain(), it lets a few odd ones pass, so that a
 * line with a mutated byte is still mutated as text. */
bool looks_like_text(struct view data);

/* A word from one of the dictionaries; empty if there is none. */
struct view mutate_pick_word(const struct byte_sources *sources, struct rng *rng);

/* A boundary value, or one next to it, that fits in `width` bytes, 1 to 8. */
uint64_t mutate_interesting(size_t width, struct rng *rng);
