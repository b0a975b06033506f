#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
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

static bool write_named(const char *path, struct view contents) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    bool wrote = file_write_all(fd, contents);
    return close(fd) == 0 && wrote;
}

/* Writes a file that has no name until it is whole, so that a kill leaves nothing behind. Returns
 * the name that it got: `path` if that was free, else `draft`, or NULL. */
static const char *write_unnamed(const char *path, const char *draft, struct view contents) {
    char *copy = xstrdup(path);
    int fd = open(dirname(copy), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    free(copy);
    if (fd < 0)
        return NULL;
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
    const char *name = NULL;
    if (file_write_all(fd, contents)) {
        if (linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
            name = path;
        else if (linkat(AT_FDCWD, self, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) == 0)
            name = draft;
    }
    close(fd);
    return name;
}

char *file_draft_name(const char *path) {
    uint32_t tag = (uint32_t)getpid();
    (void)!getrandom(&tag, sizeof tag, GRND_NONBLOCK); /* pids repeat across machines */
    return xprintf("%s.%08x.tmp", path, tag);
}

bool file_is_draft(const char *name) {
    size_t len = strlen(name), tail = strlen(".01234567.tmp");
    if (len <= tail)
        return false;
    name += len - tail;
    return *name == '.' && strspn(name + 1, "0123456789abcdef") == 8 && !strcmp(name + 9, ".tmp");
}

bool file_replace(const char *path, struct view contents, struct error *err) {
    char *draft = file_draft_name(path);
    const char *name = write_unnamed(path, draft, contents);
    bool ok = name == path || ((name || write_named(draft, contents)) && rename(draft, path) == 0);
    if (!ok) {
        file_write_failed(path, err);
        unlink(draft);
    }
    free(draft);
    return ok;
}

bool file_write_failed(const char *path, struct error *err) {
    bool full = errno == ENOSPC || errno == EDQUOT;
    return error_set(err, ERROR_MACHINE, "cannot write %s: %m%s", path,
                     full ? "\nThe disk is full. What was saved before is intact: make room, and "
                            "run the same command again."
                          : "");
}

static bool make_dirs(const char *path, mode_t mode, struct error *err) {
    char *prefix = xstrdup(path);
    for (size_t len = strlen(prefix); len > 1 && prefix[len - 1] == '/'; len--)
        prefix[len - 1] = '\0';
    for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(prefix, 0777); /* a failure shows in the last step */
        *slash = '/';
    }
    free(prefix);

    struct stat status;
    if (mkdir(path, mode) == 0 ||
        (errno == EEXIST && stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        return true;
    return error_set(err, ERROR_MACHINE, "cannot create the folder %s: %m", path);
}

bool file_make_dirs(const char *path, struct error *err) {
    return make_dirs(path, 0777, err);
}

bool file_make_private_dir(const char *path, struct error *err) {
    return make_dirs(path, 0700, err);
}

const char *file_own_command(void) {
    static char *path;
    if (!path)
        path = realpath("/proc/self/exe", NULL);
    return path;
}

char *file_find_resource(const char *name, struct error *err) {
    if (!file_own_command()) {
        error_set(err, ERROR_MACHINE, "cannot read /proc/self/exe: %m\nMount /proc and try again.");
        return NULL;
    }
    char *command = xstrdup(file_own_command());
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
