/* A case that has run after some prefix, and what it cost. */
#pragma once

#include "engine/tree.h"
#include "exec/executor.h"

/* Borrows all that it points to. */
struct execution {
    const struct tree_node *prefix;
    const struct step *steps; /* after the prefix. Their replies are in the result */
    const struct result *result;
    struct case_options options;
    bool mutated; /* the bytes of one of the steps were changed */
    bool seed;    /* it was given by the user or the description */
};

/* How many of the result's steps the target survived, or ended in good order. */
size_t result_sound_steps(const struct result *result);

/* How many of those a stored conversation has room for after the prefix. */
size_t execution_keepable_steps(const struct execution *run);

/* Estimates of time from the target's counted work. Unlike the clock, they repeat exactly. */
uint32_t step_cost_ns(const struct step_result *step);
uint64_t result_cost_ns(const struct result *result);

/* Appends copies of the steps that began, with the replies that the result has for them. */
void steps_record(struct talk *talk, const struct step *steps, const struct result *result);

/* A copy for the caller to free. */
MUST_USE struct step step_copy_without_replies(const struct step *step);
