#include "exec/ptrace/private_files.h"

#include "base/folder.h"

#include <stdio.h>
#include <stdlib.h>

static size_t used_bytes(const struct private_file_log *log) {
    return MIN((size_t)log->len, sizeof log->paths);
}

static bool is_noted(const struct private_file_log *log, const char *path) {
    for (size_t at = 0; at < used_bytes(log); at += strlen(log->paths + at) + 1)
        if (strcmp(log->paths + at, path) == 0)
            return true;
    return false;
}

void private_files_note(struct private_file_log *log, pid_t thread, int fd, const char *path) {
    char descriptor[64];
    snprintf(descriptor, sizeof descriptor, "/proc/%d/fd/%d", thread, fd);
    size_t size = strlen(path) + 1, used = used_bytes(log);
    if (strncmp(path, "/proc/", strlen("/proc/")) == 0 || !path_is_private(descriptor) ||
        is_noted(log, path) || size > sizeof log->paths - used)
        return;
    memcpy(log->paths + used, path, size);
    log->len = (uint32_t)(used + size);
}

void private_files_collect(const struct private_file_log *log, size_t *position,
                           struct strings *paths) {
    for (size_t end = used_bytes(log); *position < end;) {
        const char *start = log->paths + *position;
        size_t len = strnlen(start, end - *position);
        char *path = view_to_text(view_of(start, len));
        *position += len + 1;
        if (path_is_private(path))
            strings_add(paths, path);
        free(path);
    }
}
