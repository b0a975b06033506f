/* The names that one file or the command line may take, and how likely each is. */
#pragma once

#include "vary/lexicon.h"
#include "vary/shape.h"
#include "vary/values.h"

/* Names that stand near each other are *kin*: they mostly belong to one feature, and so are taken
 * at the same places. */
enum kin_source { KIN_IN_TABLE, KIN_IN_HINTS, KIN_SOURCES };

struct name {
    char *text;
    float likelihood;          /* that the server knows it, from 0 to 1 */
    bool is_passage;           /* the text is whole lines from a hint, which take no value */
    bool is_list;              /* as in guesser_is_list() */
    struct strings examples;   /* values from hints */
    uint32_t kin[KIN_SOURCES]; /* numbers from 1, or 0 for none */
};

/* Starts zeroed, but for the shape and what it borrows. Names keep their numbers. */
struct name_pool {
    struct shape shape;
    const struct lexicon *lexicon;
    const struct value_pool *values;
    VEC(struct name) list;
    struct map by_text;
    size_t lexemes_taken;
    struct map kins;
    size_t last_hinted, repeats; /* the last name with a value, and how often it came in a row */
    size_t hinted, passages;     /* how many names and passages have come from hints */
    VEC(struct hinted_line {
        const char *name;
        const char *value; /* both are borrowed from the list */
    }) lines;              /* of a file, in the order of the hints */
};

void names_free(struct name_pool *names);

/* The name's number, or SIZE_MAX. */
size_t names_find(const struct name_pool *names, struct view text);

/* Adds the name unless it is there, and makes it at least so likely. Returns its number. */
size_t names_offer(struct name_pool *names, const char *text, float likelihood);

/* Takes the words that the lexicon has gained since the last call. */
void names_take_lexicon(struct name_pool *names);

void names_take_hint(struct name_pool *names, const char *text);

/* Takes a word that the server has compared with an unknown name. */
void names_take_compared(struct name_pool *names, const char *word);

/* The server knows this name, so its neighbours in the program become likely. */
void names_confirm(struct name_pool *names, size_t number);

/* The name's word in the lexicon: an option's is without its dashes. For the caller to free. */
MUST_USE char *names_bare(const struct name_pool *names, size_t number);
