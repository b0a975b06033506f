/* convert/ moves conversations between Backtalk's files and those of other tools. importer.h and
 * exporter.h do a whole `backtalk import` or `export`, with the formats that talk/ knows.
 *
 * This header writes their results, and those of `record`, into the folder that -o names. No file
 * replaces one with other contents. */
#pragma once

#include "talk/format.h"

struct spec;

/* Makes the folder. NULL is an error, which tells the user of `command` to give -o. */
MUST_USE bool outbox_open(const char *folder, const char *command, struct error *err);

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
MUST_USE bool outbox_take_description(const char *folder, const struct strings *protocols,
                                      const struct strings *variables, struct spec **spec,
                                      struct talk_notes *notes, struct error *err);
