/* New files in the folder that -o names. None replaces a file with other contents. */
#pragma once

#include "cli/options.h"
#include "talk/format.h"

struct spec;

/* Makes the folder. The error for a missing -o names the command. */
MUST_USE bool outbox_open(const struct options *options, const char *command, struct error *err);

/* A file's name without its folder and extension, for the caller to free. */
MUST_USE char *outbox_stem(const char *path);

/* Writes STEM.EXTENSION, or STEM_2.EXTENSION and so on if that holds something else. Returns the
 * path, for the caller to free. */
MUST_USE char *outbox_write(const char *folder, const char *stem, const char *extension,
                            struct view contents, struct error *err);

MUST_USE bool outbox_write_talk(const char *folder, const char *stem, const struct talk *talk,
                                const struct talk_notes *notes, struct error *err);

/* Loads what -p names, if anything, and fills the notes with which a conversation in the folder
 * finds it again. */
MUST_USE bool outbox_take_description(const struct options *options, struct spec **spec,
                                      struct talk_notes *notes, struct error *err);
