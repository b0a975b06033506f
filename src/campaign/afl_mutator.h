/* A shared library with AFL++'s custom mutator interface. */
#pragma once

#include "engine/config.h"

struct afl_mutator;

/* Loads the library and checks that it initialises. */
MUST_USE struct afl_mutator *afl_mutator_load(const char *path, struct error *err);
void afl_mutator_free(struct afl_mutator *mutator);

/* Initialises it afresh, for one engine. NULL gives a mutator that does nothing. */
struct custom_mutator afl_mutator_begin(struct afl_mutator *mutator, unsigned seed);
