#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_all(int fd, const char *path, size_t max_bytes, struct buf *into,
                     struct error *err) {
    for (into->len = 0; into->len <= max_bytes;) {
        buf_reserve(into, 4096);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, into->data + into->len, into->cap - into->len));
        if (got == 0)
            return true;
        if (got < 0)
            return error_set(err, ERROR_INPUT, "cannot read %s: %m", path);
        into->len += (size_t)got;
    }
    return error_set(err, ERROR_INPUT, "%s is larger than the limit of %zu bytes", path, max_bytes);
}

bool file_read(const char *path, size_t max_bytes, struct buf *into, struct error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, ERROR_INPUT, "cannot open %s: %m", path);
    bool ok = read_all(fd, path, max_bytes, into, err);
    close(fd);
    return ok;
}

bool file_write_all(int fd, struct view bytes) {
    while (bytes.len) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.len));
        if (wrote < 0)
            return false;
        bytes = view_slice(bytes, (size_t)wrote, SIZE_MAX);
    }
    return true;
}

static bool write_new(const char *path, struct view contents) {
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    bool wrote = file_write_all(fd, contents);
    return close(fd) == 0 && wrote;
}

bool file_replace(const char *path, struct view contents, struct error *err) {
    char *draft = xprintf("%s.%d.tmp", path, (int)getpid());
    bool ok = write_new(draft, contents) && rename(draft, path) == 0;
    if (!ok) {
        error_set(err, ERROR_MACHINE, "cannot write %s: %m", path);
        unlink(draft);
    }
    free(draft);
    return ok;
}

bool file_make_dirs(const char *path, struct error *err) {
    char *prefix = xstrdup(path);
    for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(prefix, 0777); /* a failure shows in the last step */
        *slash = '/';
    }
    free(prefix);

    struct stat status;
    if (mkdir(path, 0777) == 0 ||
        (errno == EEXIST && stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        return true;
    return error_set(err, ERROR_MACHINE, "cannot create the folder %s: %m", path);
}

char *file_find_resource(const char *name, struct error *err) {
    char *command = realpath("/proc/self/exe", NULL);
    if (!command) {
        error_set(err, ERROR_MACHINE, "cannot read /proc/self/exe: %m\nMount /proc and try again.");
        return NULL;
    }
    const char *folder = dirname(command);
    const char *const places[] = {"lib/backtalk", "../lib/backtalk"};
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(places) && !found; i++) {
        char *path = xprintf("%s/%s/%s", folder, places[i], name);
        found = realpath(path, NULL);
        free(path);
    }
    if (!found)
        error_set(err, ERROR_MACHINE,
                  "cannot find lib/backtalk/%s in or above %s\nBuild or install Backtalk again.",
                  name, folder);
    free(command);
    return found;
}
