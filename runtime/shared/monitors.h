/* What the monitors of commands and paths look for. The runtime and the `socket` executor both have
 * them, and must see the same. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

/* The marker is a command that does not exist, so running it does nothing. */
#define MARKER_NAME "backtalk-marker"

/* The name of the files that the sandbox puts outside the roots. */
#define CANARY_NAME "backtalk-canary"

enum {
    ROOTS_BYTES = 16 << 10,     /* of all roots, each with a NUL, and one more NUL after the last */
    COMMAND_MAX_ARGUMENTS = 32, /* that are looked at */
    COMMAND_MAX_BYTES = 4096,
    COST_LEAST_NS = 100000, /* of a step, for a notice */
    KEPT_LARGE_BYTES = 64 << 20,
};

enum command_event {
    COMMAND_FORKED, /* only with places */
    COMMAND_PASSED, /* a program gets the marker in an argument; the text is the command line */
    COMMAND_RAN,    /* the marker is executed; the text is the program that does so */
};

enum file_act { FILE_OPENED, FILE_LISTED, FILE_CHANGED };

/* Where a system call has a file's name, by the numbers of its arguments from 1. A folder of 0 is
 * the working folder, and a path of 0 means that there is no such name. */
struct file_argument {
    uint8_t folder, path;
};

/* A file that is opened is the call's result, and one that is listed its first argument. */
static const struct file_call {
    uint16_t number;
    uint8_t act;
    struct file_argument changed[2];
} file_calls[] = {
    {SYS_openat, FILE_OPENED},
    {SYS_open, FILE_OPENED},
    {SYS_openat2, FILE_OPENED},
    {SYS_creat, FILE_OPENED},
    {SYS_getdents64, FILE_LISTED},
    {SYS_mkdir, FILE_CHANGED, {{0, 1}}},
    {SYS_mkdirat, FILE_CHANGED, {{1, 2}}},
    {SYS_rmdir, FILE_CHANGED, {{0, 1}}},
    {SYS_unlink, FILE_CHANGED, {{0, 1}}},
    {SYS_unlinkat, FILE_CHANGED, {{1, 2}}},
    {SYS_rename, FILE_CHANGED, {{0, 1}, {0, 2}}},
    {SYS_renameat, FILE_CHANGED, {{1, 2}, {3, 4}}},
    {SYS_renameat2, FILE_CHANGED, {{1, 2}, {3, 4}}},
    {SYS_link, FILE_CHANGED, {{0, 1}, {0, 2}}},
    {SYS_linkat, FILE_CHANGED, {{1, 2}, {3, 4}}},
    {SYS_symlink, FILE_CHANGED, {{0, 2}}},
    {SYS_symlinkat, FILE_CHANGED, {{2, 3}}},
    {SYS_truncate, FILE_CHANGED, {{0, 1}}},
    {SYS_chmod, FILE_CHANGED, {{0, 1}}},
    {SYS_fchmodat, FILE_CHANGED, {{1, 2}}},
    {SYS_chown, FILE_CHANGED, {{0, 1}}},
    {SYS_lchown, FILE_CHANGED, {{0, 1}}},
    {SYS_fchownat, FILE_CHANGED, {{1, 2}}},
    {SYS_utimensat, FILE_CHANGED, {{1, 2}}},
};

enum { FILE_CALLS = sizeof file_calls / sizeof *file_calls };

/* NULL for any other call. */
static inline const struct file_call *file_call_of(uint64_t number) {
    for (size_t i = 0; i < FILE_CALLS; i++)
        if (file_calls[i].number == number)
            return &file_calls[i];
    return NULL;
}

/* These stand in for libc, which the runtime cannot call. */

/* What follows `start`, or NULL if the text begins otherwise. */
static inline const char *watched_after(const char *text, const char *start) {
    while (*start && *start == *text)
        start++, text++;
    return *start ? NULL : text;
}

static inline bool watched_contains(const char *text, const char *part) {
    for (; *text; text++)
        if (watched_after(text, part))
            return true;
    return false;
}

static inline const char *watched_last_name(const char *path) {
    const char *name = path;
    for (; *path; path++)
        if (*path == '/' && path[1] && path[1] != '/')
            name = path + 1;
    return name;
}

static inline bool watched_is_marker(const char *program) {
    const char *rest = watched_after(watched_last_name(program), MARKER_NAME);
    return rest && !*rest;
}

static inline bool watched_is_canary(const char *path) {
    return watched_contains(watched_last_name(path), CANARY_NAME);
}

/* True for the folder itself too. */
static inline bool watched_lies_in(const char *path, const char *folder) {
    const char *rest = watched_after(path, folder);
    return rest && (!*rest || *rest == '/' || !folder[1]);
}

/* Whether a client may be behind this use of a real path: it is outside every root, and has a
 * canary's name or lists a folder above a root. A server's own files are neither. */
static inline bool watched_is_escape(const char *roots, enum file_act act, const char *path) {
    bool is_above = false;
    for (const char *root = roots; *root; root++) {
        if (watched_lies_in(path, root))
            return false;
        is_above |= watched_lies_in(root, path);
        while (*root)
            root++;
    }
    return *roots && *path == '/' && (act == FILE_LISTED ? is_above : watched_is_canary(path));
}
