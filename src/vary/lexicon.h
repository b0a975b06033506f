/* The words in a server's program and libraries that could be the names or values of settings.
 *
 * A server keeps its names together: in a table of pointers, as for getopt_long(), or at least next
 * to each other in its read-only data. So one name that is known leads to its neighbours. */
#pragma once

#include "base/map.h"
#include "base/strings.h"
#include "base/vec.h"

enum lexicon_order { ORDER_OF_TABLES, ORDER_OF_BYTES, LEXICON_ORDERS };

/* Starts zeroed. */
struct lexicon {
    struct strings files;
    VEC(struct lexeme {
        char *text;
        uint32_t rank[LEXICON_ORDERS]; /* from 1, where it first comes; 0 if it does not */
    }) words;
    VEC(uint32_t) orders[LEXICON_ORDERS]; /* of words */
    struct map by_text;
    struct map endings; /* of strings, since a linker stores "size" as the end of "max_size" */
};

void lexicon_free(struct lexicon *lexicon);

/* Appends the file's words, unless it has them or the file is no program or library. */
void lexicon_read(struct lexicon *lexicon, const char *path);

/* Whether a string of the program is this word or ends in it, in either case. */
bool lexicon_has(const struct lexicon *lexicon, struct view word);

/* The same, in the word's own case. */
bool lexicon_has_exactly(const struct lexicon *lexicon, struct view word);

/* The word's index in `words`, or SIZE_MAX. */
size_t lexicon_find(const struct lexicon *lexicon, const char *word);

/* The word that lies so many places after this one, or before it. NULL if there is none. */
const char *lexicon_neighbour(const struct lexicon *lexicon, const char *word,
                              enum lexicon_order order, int distance);
