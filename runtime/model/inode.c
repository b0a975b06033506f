/* What a file looks like, and changes to its mode, owner and times.
 *
 * An undo leaves a new time on a file, so no real time is shown. Every file dates from the day
 * before the target started, until the conversation changes it. Devices, folders and new files are
 * numbered as they are first seen, since their real numbers differ from one sandbox to the next. */
#include "base/heap.h"
#include "base/role.h"
#include "model/clock.h"
#include "model/file.h"
#include "model/identity.h"
#include "model/lookups.h"
#include "model/syscall.h"
#include "model/undo.h"

#define FIRST_NEW_INODE 0x70000000UL

enum { DAY_S = 24 * 60 * 60, MODEL_DEVICE = 8, MAX_DEVICES = 255, FIRST_DEVICE = 0x801 };

struct note {
    struct note *next;
    dev_t device;
    ino_t inode;
    ino_t shown_as;
    struct timespec modified;
};

static struct note *notes;
static ino_t inodes_made;
static dev_t devices[MAX_DEVICES];
static size_t device_count;

static struct timespec time_of_old_files(void) {
    return (struct timespec){clock_date(0).tv_sec - DAY_S, 0};
}

static dev_t device_number(dev_t device) {
    size_t place = 0;
    while (place < device_count && devices[place] != device)
        place++;
    if (place == device_count && place < MAX_DEVICES)
        devices[device_count++] = device;
    return FIRST_DEVICE + place;
}

static struct note *find_note(dev_t device, ino_t inode) {
    struct note *note = notes;
    while (note && (note->inode != inode || note->device != device))
        note = note->next;
    return note;
}

static struct note *need_note(dev_t device, ino_t inode) {
    struct note *note = find_note(device, inode);
    if (!note) {
        note = heap_take(sizeof *note);
        *note = (struct note){.next = notes, .device = device, .inode = inode, .shown_as = inode};
        notes = note;
    }
    return note;
}

void inode_created(dev_t device, ino_t inode) {
    struct note *note = need_note(device, inode);
    note->shown_as = FIRST_NEW_INODE + inodes_made++;
    note->modified = clock_date(clock_now());
}

void inode_modified(dev_t device, ino_t inode, struct timespec time) {
    need_note(device, inode)->modified = time;
}

bool inode_was_created(dev_t device, ino_t inode) {
    return inode_number(device, inode) != inode;
}

ino_t inode_number(dev_t device, ino_t inode) {
    const struct note *note = find_note(device, inode);
    return note ? note->shown_as : inode;
}

static long look(const struct kernel_path *place, int flags, struct stat *status) {
    const struct object *object = place->object;
    if (!object || object->real >= 0)
        return real(newfstatat, place->folder, place->path, status, flags);
    *status = (struct stat){.st_dev = MODEL_DEVICE,
                            .st_ino = object->serial,
                            .st_mode = object->type->format |
                                       (object->type->format == S_IFSOCK ? 0777 : 0600),
                            .st_nlink = 1,
                            .st_uid = identity_user(),
                            .st_gid = identity_group(),
                            .st_blksize = PAGE};
    return 0;
}

/* These change when an overlay copies a file up, which an undo does not take back. One link is
 * what a folder has wherever its subfolders are not counted. */
static void hide_layout(struct stat *status) {
    if (S_ISDIR(status->st_mode)) {
        status->st_size = PAGE;
        status->st_nlink = 1;
    }
    status->st_blksize = PAGE;
    status->st_blocks = (blkcnt_t)(page_up(status->st_size) / S_BLKSIZE);
}

/* Each file that has been written has a note. */
static bool keeps_its_size(const struct lookup *lookup) {
    const struct stat *status = &lookup->status;
    return lookup->result < 0 || !S_ISREG(status->st_mode) ||
           !find_note(status->st_dev, status->st_ino);
}

static struct lookup look_up(int folder, const char *path, int flags) {
    bool is_plain = *path == '/' || folder == AT_FDCWD;
    const struct lookup *known = is_plain ? lookups_recall(path, flags) : NULL;
    if (known && keeps_its_size(known))
        return *known;
    struct kernel_path place;
    struct lookup lookup = {.result = path_find(&place, folder, path)};
    if (lookup.result == 0)
        lookup.result = look(&place, flags, &lookup.status);
    if (is_plain && keeps_its_size(&lookup))
        lookups_remember(path, flags, &lookup);
    return lookup;
}

SYSCALL(newfstatat, int folder, const char *path, struct stat *status, int flags) {
    struct lookup lookup = look_up(folder, !path && flags & AT_EMPTY_PATH ? "" : path, flags);
    if (lookup.result < 0)
        return lookup.result;
    *status = lookup.status;
    struct note *note = find_note(status->st_dev, status->st_ino);
    if (!note && S_ISDIR(status->st_mode)) {
        note = need_note(status->st_dev, status->st_ino);
        note->shown_as = FIRST_NEW_INODE + inodes_made++;
        note->modified = time_of_old_files();
    }
    hide_layout(status);
    status->st_ino = note ? note->shown_as : status->st_ino;
    status->st_dev = device_number(status->st_dev);
    status->st_atim = status->st_mtim = status->st_ctim =
        note ? note->modified : time_of_old_files();
    return 0;
}

SYSCALL(stat, const char *path, struct stat *status) {
    return sys_newfstatat(AT_FDCWD, path, status, 0);
}

SYSCALL(lstat, const char *path, struct stat *status) {
    return sys_newfstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

SYSCALL(fstat, int fd, struct stat *status) {
    return fd < 0 ? -EBADF : sys_newfstatat(fd, "", status, AT_EMPTY_PATH);
}

static uint32_t major_of(dev_t device) {
    return device >> 8 & 0xfff;
}

static uint32_t minor_of(dev_t device) {
    return (device & 0xff) | (device >> 12 & 0xfff00);
}

SYSCALL(statx, int folder, const char *path, int flags, unsigned mask, struct statx *extended) {
    (void)mask;
    struct stat status = {0};
    long result = sys_newfstatat(folder, path, &status, flags & ~AT_STATX_SYNC_TYPE);
    if (result < 0)
        return result;
    struct statx_timestamp time = {.tv_sec = status.st_mtim.tv_sec,
                                   .tv_nsec = status.st_mtim.tv_nsec};
    *extended = (struct statx){
        .stx_mask = STATX_BASIC_STATS,
        .stx_blksize = status.st_blksize,
        .stx_nlink = status.st_nlink,
        .stx_uid = status.st_uid,
        .stx_gid = status.st_gid,
        .stx_mode = status.st_mode,
        .stx_ino = status.st_ino,
        .stx_size = status.st_size,
        .stx_blocks = status.st_blocks,
        .stx_atime = time,
        .stx_ctime = time,
        .stx_mtime = time,
        .stx_rdev_major = major_of(status.st_rdev),
        .stx_rdev_minor = minor_of(status.st_rdev),
        .stx_dev_major = major_of(status.st_dev),
        .stx_dev_minor = minor_of(status.st_dev),
    };
    return 0;
}

/* Gives 1 if the kernel has something to change, having saved what it was. */
static long prepare_change(struct kernel_path *place, int folder, const char *path, int flags) {
    struct stat status;
    long result = path_find(place, folder, path);
    if (result < 0 || (place->object && place->object->real < 0))
        return result;
    if (undo_records("a child process changed a mode") &&
        (result = look(place, flags, &status)) == 0)
        undo_save_owner(place->folder, place->path, &status);
    return result < 0 ? result : 1;
}

SYSCALL(fchmodat, int folder, const char *path, mode_t mode) {
    struct kernel_path place;
    long result = prepare_change(&place, folder, path, 0);
    return result > 0 ? real(fchmodat, place.folder, place.path, mode) : result;
}

SYSCALL(chmod, const char *path, mode_t mode) {
    return sys_fchmodat(AT_FDCWD, path, mode);
}

SYSCALL(fchmod, int fd, mode_t mode) {
    struct kernel_path place;
    long result = fd < 0 ? -EBADF : prepare_change(&place, fd, "", AT_EMPTY_PATH);
    return result > 0 ? real(fchmod, place.folder, mode) : result;
}

SYSCALL(fchownat, int folder, const char *path, uid_t user, gid_t group, int flags) {
    struct kernel_path place;
    long result = prepare_change(&place, folder, path, flags);
    return result > 0 ? real(fchownat, place.folder, place.path, user, group, flags) : result;
}

SYSCALL(chown, const char *path, uid_t user, gid_t group) {
    return sys_fchownat(AT_FDCWD, path, user, group, 0);
}

SYSCALL(lchown, const char *path, uid_t user, gid_t group) {
    return sys_fchownat(AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW);
}

SYSCALL(fchown, int fd, uid_t user, gid_t group) {
    return fd < 0 ? -EBADF : sys_fchownat(fd, "", user, group, AT_EMPTY_PATH);
}

/* One time is kept for each file: that of its last change. */
SYSCALL(utimensat, int folder, const char *path, const struct timespec *times, int flags) {
    struct kernel_path place;
    struct stat status;
    long result = path_find(&place, folder, path ? path : "");
    if (result < 0 || (result = look(&place, flags | (path ? 0 : AT_EMPTY_PATH), &status)) < 0)
        return result;
    struct timespec time = times ? times[1] : (struct timespec){.tv_nsec = UTIME_NOW};
    if (time.tv_nsec == UTIME_OMIT)
        return 0;
    if (time.tv_nsec == UTIME_NOW)
        time = clock_date(clock_now());
    else if ((uint64_t)time.tv_nsec >= SECOND)
        return -EINVAL;
    else if (status.st_uid != identity_user() && !identity_privileged())
        return -EPERM;
    inode_modified(status.st_dev, status.st_ino, time);
    return 0;
}
