/* Making, moving and removing names. */
#include "base/role.h"
#include "model/file.h"
#include "model/identity.h"
#include "model/lookups.h"
#include "model/syscall.h"
#include "model/undo.h"
#include "model/usage.h"

#include <dirent.h>
#include <stdio.h>

#define BY_A_CHILD "a child process changed a folder"

static uint64_t names_hidden;

static long look(const struct kernel_path *place, struct stat *status) {
    return real(newfstatat, place->folder, place->path, status, AT_SYMLINK_NOFOLLOW);
}

/* Takes the result of a call that may have made a name. */
static long made(const struct kernel_path *place, long result, bool new_inode) {
    struct stat status = {0};
    if (result < 0 || !undo_records(BY_A_CHILD))
        return result;
    look(place, &status);
    undo_created(place->folder, place->path, S_ISDIR(status.st_mode));
    if (new_inode)
        inode_created(status.st_dev, status.st_ino);
    return result;
}

SYSCALL(mkdirat, int folder, const char *path, mode_t mode) {
    struct kernel_path at;
    long result = path_find(&at, folder, path);
    return result < 0 ? result
                      : made(&at, real(mkdirat, at.folder, at.path, path_mode(mode)), true);
}

SYSCALL(mkdir, const char *path, mode_t mode) {
    return sys_mkdirat(AT_FDCWD, path, mode);
}

SYSCALL(mknodat, int folder, const char *path, mode_t mode, unsigned device) {
    struct kernel_path at;
    long result = path_find(&at, folder, path);
    if (result < 0)
        return result;
    return made(&at, real(mknodat, at.folder, at.path, path_mode(mode), device), true);
}

SYSCALL(mknod, const char *path, mode_t mode, unsigned device) {
    return sys_mknodat(AT_FDCWD, path, mode, device);
}

long path_make_node(const char *path, mode_t mode) {
    return sys_mknodat(AT_FDCWD, path, mode, 0);
}

SYSCALL(symlinkat, const char *text, int folder, const char *path) {
    struct kernel_path at;
    long result = path_find(&at, folder, path);
    return result < 0 ? result : made(&at, real(symlinkat, text, at.folder, at.path), true);
}

SYSCALL(symlink, const char *text, const char *path) {
    return sys_symlinkat(text, AT_FDCWD, path);
}

SYSCALL(linkat, int from_folder, const char *from_path, int folder, const char *path, int flags) {
    struct kernel_path from, to;
    long result = path_find(&from, from_folder, from_path);
    if (result < 0 || (result = path_find(&to, folder, path)) < 0)
        return result;
    lookups_note(UPHEAVAL_ANY); /* the old name's count of links changes */
    return made(&to, real(linkat, from.folder, from.path, to.folder, to.path, flags), false);
}

SYSCALL(link, const char *from, const char *to) {
    return sys_linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

/* A name in a folder that is held open. A path such as a/../a would not lead back after a move. */
struct held_name {
    int folder;
    char text[NAME_MAX + 2];
};

static long name_of(const struct kernel_path *place, struct held_name *name) {
    size_t end = text_length(place->path, PATH_MAX), begin = end;
    if (end == PATH_MAX)
        return -ENAMETOOLONG;
    while (begin && place->path[begin - 1] == '/')
        begin--;
    if (!begin)
        return end ? -EBUSY : -ENOENT;
    while (begin && place->path[begin - 1] != '/')
        begin--;
    text_put(name->text, name->text + sizeof name->text, place->path + begin);
    name->folder = place->folder;
    if (!begin)
        return 0;
    char parent[PATH_MAX];
    text_put(parent, parent + begin + 1, place->path);
    name->folder = (int)real(openat, place->folder, parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (name->folder < 0)
        return name->folder;
    undo_opened(name->folder);
    return 0;
}

static long move(const struct held_name *from, const struct held_name *to, unsigned flags) {
    long result = real(renameat2, from->folder, from->text, to->folder, to->text, flags);
    if (result == 0)
        undo_moved(from->folder, from->text, to->folder, to->text, flags & RENAME_EXCHANGE);
    return result;
}

static long hide_in(const struct held_name *name, int folder) {
    struct held_name hidden = {.folder = folder};
    char *end = hidden.text + sizeof hidden.text;
    long result;
    do {
        text_put_number(text_put(hidden.text, end, HIDDEN_PREFIX), end, names_hidden++);
        result = move(name, &hidden, RENAME_NOREPLACE);
    } while (result == -EEXIST);
    return result;
}

struct emptying {
    int fd;
    int parent;
    bool has_names;
};

static bool is_dots(const char *name) {
    const char *rest = text_after(name, "..");
    rest = rest ? rest : text_after(name, ".");
    return rest && (!*rest || *rest == '/');
}

static bool find_name(const struct dirent64 *entry, void *context) {
    struct emptying *emptying = context;
    emptying->has_names = !is_dots(entry->d_name) && !text_after(entry->d_name, HIDDEN_PREFIX);
    return !emptying->has_names;
}

static bool move_out(const struct dirent64 *entry, void *context) {
    const struct emptying *emptying = context;
    struct held_name name = {.folder = emptying->fd};
    text_put(name.text, name.text + sizeof name.text, entry->d_name);
    return is_dots(name.text) || hide_in(&name, emptying->parent) == 0;
}

/* An overlay cannot rename a folder of its lower layer. That one is removed, and made again. */
static long hide_folder(const struct held_name *name, const struct stat *status) {
    identity_act_as_runtime();
    long fd =
        real(openat, name->folder, name->text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    identity_act_as_target();
    if (fd < 0)
        return fd;
    undo_opened((int)fd);
    struct emptying emptying = {(int)fd, name->folder, false};
    folder_each(emptying.fd, find_name, &emptying);
    long result = emptying.has_names ? -ENOTEMPTY : hide_in(name, name->folder);
    if (result != -EXDEV)
        return result;
    folder_each(emptying.fd, move_out, &emptying);
    undo_save_folders(false); /* it may be the working folder */
    identity_act_as_target();
    if ((result = real(unlinkat, name->folder, name->text, AT_REMOVEDIR)) == 0)
        undo_removed_folder(name->folder, name->text, status);
    return result;
}

static long hide(const struct held_name *name, bool wants_folder) {
    struct stat status;
    long result = real(newfstatat, name->folder, name->text, &status, AT_SYMLINK_NOFOLLOW);
    if (result < 0)
        return result;
    if (S_ISDIR(status.st_mode) != wants_folder)
        return wants_folder ? -ENOTDIR : -EISDIR;
    if (is_dots(name->text))
        return name->text[1] == '.' ? -ENOTEMPTY : -EINVAL;
    if (wants_folder)
        return hide_folder(name, &status);
    if ((result = hide_in(name, name->folder)) == 0)
        usage_note_unlinked(&status);
    return result;
}

SYSCALL(unlinkat, int folder, const char *path, int flags) {
    struct kernel_path place;
    struct held_name name;
    long result = flags & ~AT_REMOVEDIR ? -EINVAL : path_find(&place, folder, path);
    if (result < 0)
        return result;
    if (!undo_records(BY_A_CHILD))
        return real(unlinkat, place.folder, place.path, flags);
    result = name_of(&place, &name);
    return result < 0 ? result : hide(&name, flags & AT_REMOVEDIR);
}

SYSCALL(unlink, const char *path) {
    return sys_unlinkat(AT_FDCWD, path, 0);
}

SYSCALL(rmdir, const char *path) {
    return sys_unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

static long replace(const struct held_name *from, const struct held_name *to) {
    struct stat source, target;
    long result = real(newfstatat, from->folder, from->text, &source, AT_SYMLINK_NOFOLLOW);
    if (result < 0 ||
        (result = real(newfstatat, to->folder, to->text, &target, AT_SYMLINK_NOFOLLOW)) < 0)
        return result;
    if (source.st_dev == target.st_dev && source.st_ino == target.st_ino)
        return 0;
    uint32_t before = undo_position();
    if ((result = hide(to, S_ISDIR(source.st_mode))) < 0 ||
        (result = move(from, to, RENAME_NOREPLACE)) < 0)
        undo_back_to(before);
    return result;
}

SYSCALL(renameat2, int from_folder, const char *from_path, int to_folder, const char *to_path,
        unsigned flags) {
    struct kernel_path source, target;
    struct held_name from, to;
    long result = path_find(&source, from_folder, from_path);
    if (result < 0 || (result = path_find(&target, to_folder, to_path)) < 0)
        return result;
    if (!undo_records(BY_A_CHILD))
        return real(renameat2, source.folder, source.path, target.folder, target.path, flags);
    if ((result = name_of(&source, &from)) < 0 || (result = name_of(&target, &to)) < 0)
        return result;
    result = move(&from, &to, flags ? flags : RENAME_NOREPLACE);
    return result == -EEXIST && !flags ? replace(&from, &to) : result;
}

SYSCALL(renameat, int from_folder, const char *from, int to_folder, const char *to) {
    return sys_renameat2(from_folder, from, to_folder, to, 0);
}

SYSCALL(rename, const char *from, const char *to) {
    return sys_renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}
