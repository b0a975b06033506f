/* A test that runs inside a fresh, empty folder: `SCRATCH_TEST(name)` for cmocka_unit_test(name).
 */
#pragma once

#include "base/file.h"
#include "base/folder.h"
#include "test.h"

#include <stdlib.h>
#include <unistd.h>

#define SCRATCH_TEST(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

static inline int scratch_enter(void **state) {
    const char *base = getenv("TMPDIR");
    char *folder = *state = path_join(base ? base : "/tmp", "backtalk-test-XXXXXX");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static inline int scratch_leave(void **state) {
    int status = chdir("/");
    folder_remove(*state);
    free(*state);
    return status;
}

/* Writes a file, and the folders that lead to it. */
static inline void scratch_write(const char *path, const char *text) {
    struct error err = {0};
    char *parent = path_parent(path);
    assert_true(file_make_dirs(parent, &err) && file_replace(path, view_of_text(text), &err));
    free(parent);
}
