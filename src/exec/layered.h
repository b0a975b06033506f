/* An executor whose steps and replies are the plain side of a description's layer, such as TLS.
 * The layer's keys and counters are frozen and restored along with each state. Where states are
 * replayed instead, it also keeps the fields that are computed from replies right. */
#pragma once

#include "exec/executor.h"

struct spec;

/* Takes over an executor at depth 0. Gives it back as it is if `spec` is NULL or needs neither, and
 * NULL for NULL. The spec must outlive the result. */
MUST_USE struct executor *executor_with_layer(struct executor *inner, const struct spec *spec);
