/* Whole files and folders. Errors name the path. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Replaces the contents of `into`. A file longer than max_bytes is an error. */
MUST_USE bool file_read(const char *path, size_t max_bytes, struct buf *into, struct error *err);

/* Readers see the old file or the new one, never a part. */
MUST_USE bool file_replace(const char *path, struct view contents, struct error *err);

/* A name beside `path`, for the caller to free, under which to prepare what is renamed to it. */
MUST_USE char *file_draft_name(const char *path);
bool file_is_draft(const char *name);

/* Fills err from errno, with the remedy for a full disk. Returns false. */
bool file_write_failed(const char *path, struct error *err);

/* Like `mkdir -p`. */
MUST_USE bool file_make_dirs(const char *path, struct error *err);

/* The same, but the last folder, if it is new, is for its owner alone. */
MUST_USE bool file_make_private_dir(const char *path, struct error *err);

/* Writes all of the bytes, or fails with errno set. */
MUST_USE bool file_write_all(int fd, struct view bytes);

/* The real path of this command, as of the first call: a build or an upgrade may replace the file
 * during a run. NULL without /proc. */
const char *file_own_command(void);

/* The absolute path of a file that ships with Backtalk, for the caller to free. Such files are in
 * lib/backtalk, beside the command in the build tree and one level up when installed. */
MUST_USE char *file_find_resource(const char *name, struct error *err);
