/* Guesses settings that a server will accept, and learns from how it refuses the others.
 *
 * Names come from the user's file, the hints, the words that the server compares with a bait, and
 * the strings of its program. A name at a place in a file is a *slot*. Its first value is an
 * example or the bait, and the server's answer to that is the slot's *complaint*: the first unusual
 * line that it prints, without the name. Slots with one complaint are alike, as all that are
 * unknown, all that are not allowed in this block, or all that want a number. So what has worked
 * for a complaint decides which slot is tried next, and with which value. */
#pragma once

#include "base/rng.h"
#include "exec/tryout.h"
#include "vary/shape.h"

struct guesser;

/* What it points to is borrowed for the guesser's whole life. */
struct guesser_config {
    const struct executor_config *target;
    const struct strings *variables; /* of --set. Values are made of those that are no passwords */
    const struct strings *hints;     /* texts, from hints_load() */
    struct rng *rng;
    /* Which of several jobs this is. Each leans towards names of its own. */
    uint32_t lane;
    uint32_t lanes;
};

/* Reads the varied files. */
MUST_USE struct guesser *guesser_new(const struct guesser_config *config, struct error *err);
void guesser_free(struct guesser *guesser);

/* Takes names from the server's program or a library of it, unless it has read that before. */
void guesser_read_module(struct guesser *guesser, const char *path);

/* Call once, after the program has been read. `usual_output` is that of a start without settings,
 * and `help` what the server prints for --help. */
void guesser_begin(struct guesser *guesser, struct view usual_output, const char *help);

/* Takes the output of a start with settings that are to stay. Their warnings would otherwise pass
 * for the complaint about each later guess. */
void guesser_ignore_output(struct guesser *guesser, struct view output);

/* A setting, perhaps with another before it that it may depend on. It lasts until the next call. */
const struct settings *guesser_next(struct guesser *guesser);

/* Whether the server knows the name of the last guess, and has so far refused each value. */
bool guesser_was_refused(const struct guesser *guesser);

/* Whether the last guess may have a value that was meant for another name. If a server crashes on
 * that, the fault is the configuration's. */
bool guesser_has_borrowed(const struct guesser *guesser);

/* Tells how the last guess did. `accepted` means that the server started and answered. */
void guesser_learn(struct guesser *guesser, bool accepted, const struct try_report *report);

enum guess_effect {
    GUESS_UNFELT, /* conversations ran just as without it */
    GUESS_FELT,
    GUESS_PAID, /* they reached more than a trifle of new code */
};

/* After guesser_learn(), for a guess that was accepted. */
void guesser_learn_effect(struct guesser *guesser, enum guess_effect effect);

/* Tells that the setting has led to new code. */
void guesser_reward(struct guesser *guesser, const struct setting *setting);

/* Whether the hints give the setting's name many times in a row, as one that loads modules. Its
 * values then add up, and none hides another. */
bool guesser_is_list(const struct guesser *guesser, const struct setting *setting);

/* Whether the two set the same name at the same place. */
bool settings_are_rivals(const struct setting *a, const struct setting *b);
size_t settings_count_rivals(const struct settings *settings, const struct setting *setting);
