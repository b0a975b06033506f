#include "exec/live_files.h"

#include "base/buf.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 64 };

/* The root without what is mounted on it shows the overlays' upper folders. */
int files_open_changes(void) {
    return open_tree(AT_FDCWD, "/", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
}

static uint64_t walk(int parent, const char *name, int depth) {
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return 0;
    /* A folder's time is left out, since a file that came and went has left no other trace. */
    bool is_folder = S_ISDIR(status.st_mode);
    struct timespec changed = is_folder ? (struct timespec){0} : status.st_ctim;
    const uint64_t facts[] = {status.st_ino,  status.st_mode, status.st_uid,  status.st_gid,
                              status.st_size, changed.tv_sec, changed.tv_nsec};
    uint64_t hash = view_hash(view_of(facts, sizeof facts), view_hash(view_of_text(name), 0));
    DIR *folder = is_folder && depth < MAX_DEPTH
                      ? fdopendir(openat(parent, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC))
                      : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            hash += status.st_ino * walk(dirfd(folder), entry->d_name, depth + 1);
    if (folder)
        closedir(folder);
    return hash;
}

uint64_t files_fingerprint(int changes) {
    return walk(changes, ".", 0);
}
