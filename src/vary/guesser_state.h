/* What the parts of the guesser share. guesser.h explains the words. */
#pragma once

#include "vary/complaints.h"
#include "vary/guesser.h"
#include "vary/names.h"

enum { NO_COMMON_VALUE = MAX_COMMON_VALUES };

/* A varied file, or the command line. */
struct venue {
    struct name_pool names;
    VEC(struct name_record {
        bool is_set_by_user;
        bool is_confirmed;    /* the server knows it */
        bool was_unknown;     /* at some place */
        uint32_t rewards;     /* how many of its values have led to new code */
        char *accepted_value; /* the last, or NULL */
    }) records;               /* by name; those that have slots */
    struct place_record {
        float worth;      /* how well names have done there, against the best place */
        uint32_t unknown; /* the complaint about a name that no server knows */
        bool takes_unknown;
    } * places;
    VEC(struct kin_record {
        float tries;
        float welcome;        /* the sum of how well their first tries were met */
    }) kin_records;           /* by kin and place */
    VEC(size_t) paying_lines; /* of `names.lines`: those that have led to new code as values */
    size_t places_baited;
    struct buf
        boilerplate; /* the letters of its complaints about that name, which hint at nothing */
};

struct slot {
    uint32_t venue;
    uint32_t name;
    uint32_t place; /* of the shape, or of the first if it replaces a line */
    const struct own_line *replaces;
    float jitter;                 /* breaks ties, and keeps jobs apart */
    struct slot_history *history; /* NULL before its first try */
};

struct slot_history {
    uint32_t complaint;
    bool is_unknown;
    bool was_baited;
    bool takes_anything; /* the bait was accepted */
    bool is_enumerated;  /* it was refused, after the server had compared it with some words */
    bool was_felt;       /* some value has made a difference to a conversation */
    bool borrows;        /* the examples of other names are among its leads */
    uint32_t tries, acceptances;
    size_t examples_tried;
    uint64_t common_tried; /* a bit for each */
    struct strings leads;  /* values that are yet to be tried */
    struct strings stones; /* values that got a complaint of their own, to be mutated */
    struct map complaints;
    size_t mentioned; /* a name in its complaints, or SIZE_MAX */
    char *
        lacking; /* the value that brought that complaint, until it has been tried with that name */
};

struct guesser {
    struct guesser_config config;
    struct lexicon lexicon;
    struct value_pool values;
    struct complaints complaints;
    /* Settings end up in files that are shared, so they are made of neither. */
    struct strings passwords;
    struct buf private_text; /* of the varied files that other users cannot read */
    VEC(struct venue) venues;
    VEC(struct slot) slots;
    struct map made;           /* the hashes of all guesses */
    size_t words_at_last_scan; /* of the lexicon, when the hints were last read */

    /* The last guess. */
    struct settings guess;
    struct venue *baited; /* if it was the bait as a name */
    size_t slot;
    char *value;
    size_t common_value;
    bool may_be_borrowed;
};

static inline struct venue *venue_of(const struct guesser *guesser, const struct slot *slot) {
    return &guesser->venues.items[slot->venue];
}

static inline struct name *name_of(const struct guesser *guesser, const struct slot *slot) {
    return &venue_of(guesser, slot)->names.list.items[slot->name];
}

static inline struct name_record *record_of(const struct guesser *guesser,
                                            const struct slot *slot) {
    return &venue_of(guesser, slot)->records.items[slot->name];
}

static inline struct complaint *complaint_of(const struct guesser *guesser,
                                             const struct slot *slot) {
    return &guesser->complaints.list.items[slot->history->complaint];
}

bool guesser_is_secret(const struct guesser *guesser, const char *text);

/* Works out from the tries so far how well names do at each place. */
void guesser_weigh_places(const struct guesser *guesser, struct venue *venue);

size_t guesser_choose_slot(const struct guesser *guesser);
