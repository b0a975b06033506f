/* Mutation of the order and timing of steps. Nothing here allocates, except to grow a list. */
#pragma once

#include "base/rng.h"
#include "talk/talk.h"

/* In place of a step's index, where there is no such step. */
#define NO_STEP SIZE_MAX

/* Steps under construction. They are shallow copies that borrow from their originals, or from the
 * list, and are never passed to step_free(). Starts zeroed. */
struct step_list {
    VEC(struct step) steps;
    struct buf joined;
};

void step_list_free(struct step_list *list);

static inline void step_list_add(struct step_list *list, const struct step *step) {
    VEC_PUSH(&list->steps, *step);
}

/* A message of plain bytes, which it borrows. */
static inline struct step step_sending(uint8_t connection, struct view bytes) {
    return (struct step){
        .kind = STEP_SEND,
        .connection = connection,
        .data = {.data = (uint8_t *)bytes.data, .len = bytes.len},
    };
}

/* What sequence mutation may draw on. */
struct sequence_sources {
    /* Appends one step from elsewhere, or with `several` a stretch of another conversation. */
    void (*borrow)(void *owner, struct step_list *list, bool several);
    void *owner;
    const struct step *const *history; /* the steps before the list, the opening one first */
    size_t history_len;
    bool stream;     /* messages can be split and joined, and connections hung up */
    bool waits;      /* there is time for waits, which a target with a fast tick makes slow */
    bool reconnects; /* the target takes further connections */
};

/* Inserts, deletes, repeats, swaps, splices, splits or joins messages, lets time pass, hangs up,
 * or brings in a second client. The list is not empty, before or after. */
void mutate_sequence(struct step_list *list, const struct sequence_sources *sources,
                     struct rng *rng);

/* Spreads the steps from `first_other` on among those before them, and keeps the order of each. */
void mutate_interleave(struct step_list *list, size_t first_other, struct rng *rng);
