#include "exec/scope.h"

#include <fnmatch.h>

/* Code that is no part of any server: the C and C++ libraries, allocators, sanitizers, and what
 * runs a wrapper script. */
static const char *const SYSTEM[] = {
    "libm",      "libmvec",     "libdl",       "librt",        "libutil",     "libanl",
    "libresolv", "libnss_*",    "*/gconv/*",   "libstdc++",    "libc++",      "libc++abi",
    "libgcc_s",  "libatomic",   "libjemalloc", "libtcmalloc*", "libmimalloc", "lib?san",
    "libubsan",  "libclang_rt", "sh",          "dash",         "bash",        "env",
    "libtinfo",  NULL};

/* The runtime patches these, and runs in the middle of them. */
static const char *const NEVER[] = {
    "libc", "libc-2",        "libpthread", "libpthread-2", "ld-linux-x86-64",
    "ld-2", "libbacktalk-*", NULL};

/* A pattern with a slash is for the whole path, and any other for the file's name. That also
 * matches without its suffixes: libssl, libssl.so and lib*.3 all match libssl.so.3. */
static bool scope_matches(const char *pattern, const char *path) {
    if (strchr(pattern, '/'))
        return fnmatch(pattern, path, 0) == 0;
    char *with_suffix = xprintf("%s.*", pattern);
    const char *name = basename(path);
    bool matches = fnmatch(pattern, name, 0) == 0 || fnmatch(with_suffix, name, 0) == 0;
    free(with_suffix);
    return matches;
}

static bool any_matches(const char *const *patterns, const char *path) {
    for (; patterns && *patterns; patterns++)
        if (scope_matches(*patterns, path))
            return true;
    return false;
}

/* The program may have been typed by the name of a link to it. */
static bool user_names(const struct executor_config *config, char *const *patterns,
                       const char *path) {
    char *program = patterns && *patterns ? realpath(config->argv[0], NULL) : NULL;
    bool is_program = program && strcmp(program, path) == 0;
    free(program);
    return any_matches((const char *const *)patterns, path) ||
           (is_program && any_matches((const char *const *)patterns, config->argv[0]));
}

bool scope_includes(const struct executor_config *config, const char *path, bool instrumented) {
    if (config->breakpoints == BREAKPOINTS_NONE || any_matches(NEVER, path) ||
        user_names(config, config->no_cover, path))
        return false;
    if (config->cover && *config->cover)
        return user_names(config, config->cover, path);
    return !instrumented && !any_matches(SYSTEM, path);
}
