/* A list of C strings that owns them, and always ends in NULL like argv. Starts zeroed. */
#pragma once

#include "base/buf.h"

struct strings {
    char **items; /* NULL until the first is added */
    size_t len;
    size_t cap;
};

void strings_add(struct strings *list, const char *text);
/* Adds text that came from malloc(), without a copy. */
void strings_take(struct strings *list, char *text);
void strings_add_all(struct strings *list, const struct strings *more);
bool strings_contain(const struct strings *list, const char *text);
void strings_sort(struct strings *list);
void strings_free(struct strings *list);
