/* The .talk file format. docs/conversations.md defines it. */
#pragma once

#include "base/strings.h"
#include "talk/talk.h"

enum {
    TALK_VERSION = 1,
    TALK_MAX_FILE = 128 << 20,
    TALK_MAX_REPLIES = 256,       /* to one step */
    TALK_MAX_RECORDED = 64 << 10, /* bytes of one step's replies that are written */
    TALK_MAX_LAYOUT = 256 << 10,  /* bytes that say where one message's fields lie */
    TALK_MAX_NAME = 255,          /* bytes in a name */
    TALK_MAX_NOTES = 256,         /* descriptions, and variables */
};

/* How far a run had come, over all its starts. */
struct moment {
    uint64_t elapsed_ms;
    uint64_t execs;
};

/* What a file says about its conversation. Starts zeroed and owns all that it points to. */
struct talk_notes {
    struct strings protocols; /* bundled descriptions, or file names without a folder */
    struct strings variables; /* NAME=VALUE */
    struct moment found;      /* zero when it was not found by fuzzing */
    char *expect;             /* a finding's name, such as SIGSEGV-0123456789ab, or NULL */
};

void talk_notes_free(struct talk_notes *notes);

/* Whether the text starts with the format's version line. */
bool talk_has_header(struct view text);

/* Fill a zeroed talk and, unless NULL, zeroed notes. On failure both stay zeroed, and the error
 * gives the path, line and column. */
MUST_USE bool talk_parse(const char *path, struct view text, struct talk *talk,
                         struct talk_notes *notes, struct error *err);
MUST_USE bool talk_load(const char *path, struct talk *talk, struct talk_notes *notes,
                        struct error *err);

/* Appends a whole file, in printable ASCII. Notes may be NULL. Replies past the limits are cut. */
void talk_format(const struct talk *talk, const struct talk_notes *notes, struct buf *out);
MUST_USE bool talk_save(const char *path, const struct talk *talk, const struct talk_notes *notes,
                        struct error *err);

/* Appends the lines of one step and its replies. */
void talk_format_step(const struct talk *talk, size_t index, struct buf *out);
