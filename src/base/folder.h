/* What folders hold. Errors name the path. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

enum path_kind { PATH_MISSING, PATH_FILE, PATH_FOLDER, PATH_OTHER };

/* What the path leads to, through any links. */
enum path_kind path_kind(const char *path);

/* The same, but a symbolic link is PATH_OTHER. */
enum path_kind path_own_kind(const char *path);

bool path_ends_with(const char *path, const char *suffix);

/* These give a path for the caller to free. */
MUST_USE char *path_absolute(const char *path); /* resolves no link */
MUST_USE char *path_join(const char *folder, const char *name);
MUST_USE char *path_parent(const char *path);

/* Whether it is a file that may be executed. If not, errno says why. */
bool path_is_program(const char *path);

/* Whether it is a file that other users cannot read, by its own mode or by that of a folder above
 * it. The folders that hold the working folder do not count: a closed home does not make secrets of
 * all that a project's tests serve. */
bool path_is_private(const char *path);

/* The absolute path of a program in one of the folders of a PATH, which may be NULL. For the caller
 * to free; NULL if there is none. */
MUST_USE char *path_search(const char *folders, const char *name);

/* Fills an empty list with the names in a folder but for . and .., sorted. */
MUST_USE bool folder_list(const char *folder, struct strings *names, struct error *err);

/* Adds the path itself, or for a folder the files in and below it, sorted. Leaves out hidden
 * names, links to folders, and what is neither a file nor a folder. */
MUST_USE bool folder_walk(const char *path, struct strings *paths, struct error *err);

/* The same, but of a folder for which part_of() gives a name, only that entry is taken. */
typedef const char *folder_part(const char *folder);
MUST_USE bool folder_walk_parts(const char *path, folder_part *part_of, struct strings *paths,
                                struct error *err);

/* Removes a file, or a folder and all in it, as far as it can. Follows no link. */
void folder_remove(const char *path);
