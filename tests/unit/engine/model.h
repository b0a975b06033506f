/* An executor whose target is a function, and a fuzzing run on top of it. */
#pragma once

#include "engine/engine.h"

struct model_executor;

/* All that a model remembers between steps. Freezing copies it. */
struct memory {
    uint64_t stage;
    uint64_t value;
};

struct model {
    /* Handles STEP_OPEN and each message; a harness's STEP_PASS comes with the waiting flight. */
    enum outcome (*handle)(struct model_executor *executor, struct memory *memory,
                           enum step_kind kind, struct view input);
    bool harness;
};

/* What a model can do. */
void model_hit(struct model_executor *executor, uint32_t edge);
void model_reply(struct model_executor *executor, struct view bytes);
void model_declare(struct model_executor *executor, uint64_t state);
bool model_equals(struct model_executor *executor, uint32_t site, struct view a, struct view b);

struct model_run {
    struct executor *executor;
    struct engine *engine;
    VEC(struct talk) finds;
    struct talk crash; /* the first */
    uint64_t crashes;
};

/* Fills in the executor, hooks and clock. The seed's messages end with NULL; it may be NULL. */
void model_run_begin(struct model_run *run, const struct model *model, struct engine_config config,
                     const char *const *seed);

/* Returns whether the target has crashed, and with `until_crash` stops then. */
bool model_run_fuzz(struct model_run *run, uint64_t execs, bool until_crash);
void model_run_free(struct model_run *run);
