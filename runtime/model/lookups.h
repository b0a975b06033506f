/* What the kernel has said of paths, remembered from one case to the next. Every case starts with
 * the same files, and servers ask about the same ones again and again, as libc does about the time
 * zone whenever it prints a date. Only a clone that has the files to itself remembers anything. */
#pragma once

#include "base/base.h"

#include <sys/stat.h>

struct lookup {
    long result;
    struct stat status; /* if that is 0 */
};

/* Both take a path that starts at the root or the working folder, and the flags of fstatat(). A
 * change to a file's size is for the caller to notice. */
const struct lookup *lookups_recall(const char *path, int flags);
void lookups_remember(const char *path, int flags, const struct lookup *lookup);

/* What the present case has done to the files. */
enum upheaval { UPHEAVAL_NONE, UPHEAVAL_NEW_NAME, UPHEAVAL_ANY };
void lookups_note(enum upheaval upheaval);
