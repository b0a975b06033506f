/* The descriptions in protocols/, built into the command. */
#pragma once

#include "spec/spec.h"

/* Sorted by name. */
size_t bundled_count(void);
const struct spec_source *bundled_at(size_t index);

/* NULL if there is none of that name. */
const struct spec_source *bundled_find(const char *name);

/* The same, but also finds the pieces in protocols/parts, which only s_include() can use. */
const struct spec_source *bundled_find_part(const char *name);

/* Made by embed.cmake. Each ends in a row without a name. */
extern const struct spec_source bundled_protocols[], bundled_parts[];

struct guess {
    const char *name;   /* NULL if nothing fits */
    const char *reason; /* "greeting" or "port" */
};

/* The bundled description whose hints fit a target. A greeting counts for more than a port. */
struct guess bundled_guess(struct view greeting, const struct endpoint *port);
