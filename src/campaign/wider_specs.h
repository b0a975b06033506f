/* The run's description together with those of the listeners that a variant opens. One takes tens
 * of megabytes, so variants with the same listeners share it. Starts zeroed. */
#pragma once

#include "campaign/inputs.h"
#include "vary/listeners.h"

struct wider_specs {
    struct wider_spec {
        struct strings protocols;
        struct spec *spec;
        size_t users;
    } * items;
    size_t len;
    size_t cap;
};

/* NULL if the target has no listener to add. */
const struct spec *wider_specs_take(struct wider_specs *specs, const struct fuzz_inputs *inputs,
                                    const struct listeners *listeners,
                                    const struct target_info *target);
void wider_specs_release(struct wider_specs *specs, const struct spec *spec);
void wider_specs_free(struct wider_specs *specs);
