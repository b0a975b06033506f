#include "exec/ptrace/file_changes.h"

#include "base/buf.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 64, MAX_HELD = 256 };

/* The root without what is mounted on it shows the overlays' upper folders. */
int file_changes_open(void) {
    return open_tree(AT_FDCWD, "/", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
}

static uint64_t hash_of(const struct stat *status, struct timespec changed, uint64_t seed) {
    const uint64_t facts[] = {status->st_ino,  status->st_mode, status->st_uid, status->st_gid,
                              status->st_size, changed.tv_sec,  changed.tv_nsec};
    return view_hash(view_of(facts, sizeof facts), seed);
}

static void hold(struct file_changes *changes, int parent, const char *name,
                 const struct stat *status) {
    int fd =
        changes->held.len < MAX_HELD ? openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    changes->holds_all &= fd >= 0;
    if (fd >= 0)
        VEC_PUSH(&changes->held, fd);
    changes->held_hash = hash_of(status, status->st_ctim, changes->held_hash);
}

static uint64_t walk(struct file_changes *changes, int parent, const char *name, int depth) {
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return 0;
    hold(changes, parent, name, &status);
    /* A folder's time is left out, since a file that came and went has left no other trace. */
    bool is_folder = S_ISDIR(status.st_mode);
    uint64_t hash = hash_of(&status, is_folder ? (struct timespec){0} : status.st_ctim,
                            view_hash(view_of_text(name), 0));
    DIR *folder = is_folder && depth < MAX_DEPTH
                      ? fdopendir(openat(parent, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC))
                      : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            hash += status.st_ino * walk(changes, dirfd(folder), entry->d_name, depth + 1);
    if (folder)
        closedir(folder);
    return hash;
}

/* A name that came or went shows in its folder's time. */
static bool looks_the_same(const struct file_changes *changes) {
    uint64_t held_hash = 0;
    struct stat status;
    VEC_EACH (fd, &changes->held)
        if (fstat(*fd, &status) == 0)
            held_hash = hash_of(&status, status.st_ctim, held_hash);
    return held_hash == changes->held_hash;
}

uint64_t file_changes_fingerprint(struct file_changes *changes) {
    if (changes->holds_all && looks_the_same(changes))
        return changes->fingerprint;
    while (changes->held.len)
        close(changes->held.items[--changes->held.len]);
    changes->holds_all = true;
    changes->held_hash = 0;
    return changes->fingerprint = walk(changes, changes->root, ".", 0);
}
