/* Input-to-state replacement: where the target compared bytes of a message with something else,
 * that something is written into the message. */
#pragma once

#include "exec/result.h"
#include "mutate/dictionary.h"

struct edit {
    uint32_t offset;
    uint32_t removed;
    uint32_t site;
    uint32_t step; /* of the case, in which the comparison was made */
    float rank;    /* the least doubtful edits are tried */
    bool watched;  /* the wanted value is data, so the same code may next want another */
    uint8_t len;
    uint8_t bytes[COMPARISON_MAX_BYTES];
};

/* Starts zeroed. */
struct solver {
    VEC(struct edit) edits;
    struct dictionary words; /* what the target compared messages with */
    struct map tries;        /* by state, site and wanted value */
    struct map wants;        /* the pairs of site and wanted value seen so far */
    struct map advances;     /* these two by site */
    struct map watches;
    struct map planned;
};

void solver_free(struct solver *solver);

/* Fills solver->edits with at most `limit` for a message, from the result of a case that began with
 * it. What has often been tried in the same state is tried ever more rarely. */
void solver_plan(struct solver *solver, struct view message, const struct result *result,
                 uint64_t state, size_t limit, struct rng *rng);

/* Whether the site compares one of the steps with a value that it has never wanted before. If so,
 * gives the step and a hash of the site and the value, which counts as known from then on. */
bool solver_advanced(struct solver *solver, uint32_t site, const struct step *steps,
                     const struct result *result, size_t *index, uint64_t *wanted);

void edit_apply(const struct edit *edit, struct view message, struct buf *out);
