/* Open regular files. */
#include "model/file.h"

#include "base/role.h"
#include "base/space.h"
#include "model/clock.h"
#include "model/identity.h"
#include "model/kernel.h"
#include "model/private_files.h"
#include "model/syscall.h"
#include "model/undo.h"
#include "model/usage.h"

#include <linux/falloc.h>
#include <sys/mman.h>
#include <sys/uio.h>

enum { CREATION_FLAGS = O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC, KERNEL_LARGEFILE = 0100000 };

static struct object *wrap(int fd, int flags, const struct stat *status) {
    struct object *line = serial_wrap(fd, flags, status);
    if (line)
        return line;
    const struct object_type *type = S_ISREG(status->st_mode)   ? &file_type
                                     : S_ISDIR(status->st_mode) ? &folder_type
                                                                : device_type_of(status);
    struct open_file *file = NEW_OBJECT(struct open_file, type ? type : &kernel_type, flags);
    file->object.real = fd;
    file->object.opened = undo_opened(fd);
    file->object.needs_poll = true;
    file->own_offset = driven();
    file->device = status->st_dev;
    file->inode = status->st_ino;
    return &file->object;
}

struct object *file_wrap(int fd, int flags, bool created) {
    struct stat status = {0};
    real(fstat, fd, &status);
    struct object *object = wrap(fd, (flags & ~CREATION_FLAGS) | KERNEL_LARGEFILE, &status);
    if (!created)
        private_files_note_opened(fd, flags, &status);
    if (created && driven()) {
        ((struct open_file *)object)->saved_in = undo_epoch();
        inode_created(status.st_dev, status.st_ino);
    }
    return object;
}

struct object *file_inherit(int fd) {
    struct stat status = {0};
    bool is_first_process = !channel->target.console_inode;
    if (is_first_process && real(fstat, STDIN_FILENO, &status) == 0)
        channel->target.input_inode = status.st_ino;
    if (is_first_process && real(fstat, STDERR_FILENO, &status) == 0)
        channel->target.console_inode = status.st_ino;
    real(fstat, fd, &status);
    return wrap(fd, (int)real(fcntl, fd, F_GETFL), &status);
}

static off_t size_of(const struct open_file *file) {
    struct stat status = {0};
    real(fstat, file->object.real, &status);
    return status.st_size;
}

/* A descriptor that can read the old bytes, and write them back in their place. */
static int open_for_undo(const struct open_file *file) {
    if ((file->object.flags & (O_ACCMODE | O_APPEND)) == O_RDWR)
        return file->object.real;
    char name[32];
    text_put_number(text_put(name, name + sizeof name, "fd/"), name + sizeof name,
                    file->object.real);
    identity_act_as_runtime();
    int fd = space_open_proc(name, O_RDWR);
    if (fd >= 0)
        undo_opened(fd);
    return fd;
}

void file_save(struct open_file *file, off_t from, uint64_t len) {
    if (!undo_records("a child process wrote a file"))
        return;
    inode_modified(file->device, file->inode, clock_date(clock_now()));
    if (file->saved_in != undo_epoch()) {
        file->saved_in = undo_epoch();
        file->saved_size = size_of(file);
        file->saved_last = (struct range){0};
        file->size_is_unlogged = true;
    }
    bool is_within = len && from < file->saved_size && len <= (uint64_t)(file->saved_size - from);
    if (file->size_is_unlogged && !is_within) {
        undo_save_size(file->object.real, file->saved_size);
        file->size_is_unlogged = false;
    }
    if (!len || from >= file->saved_size)
        return;
    struct range stretch = {from, from + min(len, file->saved_size - from)};
    if (stretch.begin < file->saved_last.begin || stretch.end > file->saved_last.end) {
        undo_save_bytes(open_for_undo(file), from, range_len(stretch));
        file->saved_last = stretch;
    }
}

static long move(struct open_file *file, struct io *io, long plain_call, long positioned_call) {
    bool positioned = io->at || file->own_offset;
    long result = real_syscall(file->object.real, (long)io->parts, (long)io->part_count,
                               io->at ? *io->at : file->offset, 0, 0,
                               positioned ? positioned_call : plain_call);
    if (result > 0 && !io->at)
        file->offset += result;
    return result;
}

/* Where the offset ends after an append is found out only if somebody asks. */
enum { AT_THE_END = -1 };

static void settle_offset(struct open_file *file) {
    if (file->offset == AT_THE_END)
        file->offset = size_of(file);
}

static long file_read(struct object *object, struct io *io) {
    settle_offset((struct open_file *)object);
    return move((struct open_file *)object, io, SYS_readv, SYS_preadv);
}

static long write_undoably(struct object *object, struct io *io) {
    struct open_file *file = (struct open_file *)object;
    if (!(object->flags & O_APPEND)) {
        settle_offset(file);
        file_save(file, io->at ? *io->at : file->offset, io->len);
        return move(file, io, SYS_writev, SYS_pwritev);
    }
    file_save(file, 0, 0);
    long result = real(pwritev2, object->real, io->parts, io->part_count, file->own_offset ? 0 : -1,
                       0, RWF_APPEND);
    if (result > 0 && !io->at)
        file->offset = AT_THE_END;
    return result;
}

static long file_write(struct object *object, struct io *io) {
    long result = write_undoably(object, io);
    if (result > 0)
        usage_note_written((struct open_file *)object, result);
    return result;
}

static long file_seek(struct object *object, off_t offset, int whence) {
    struct open_file *file = (struct open_file *)object;
    if (!file->own_offset)
        return real(lseek, object->real, offset, whence);
    if (whence < SEEK_SET || whence > SEEK_HOLE)
        return -EINVAL;
    settle_offset(file);
    off_t size = whence >= SEEK_END ? size_of(file) : 0;
    if (whence > SEEK_END && (uint64_t)offset >= (uint64_t)size)
        return -ENXIO;
    off_t base = whence == SEEK_CUR ? file->offset : whence == SEEK_DATA ? 0 : size;
    if (__builtin_add_overflow(base, whence == SEEK_HOLE ? 0 : offset, &offset) || offset < 0)
        return -EINVAL;
    return file->offset = offset;
}

static size_t file_unread(struct object *object) {
    return size_of((struct open_file *)object) - file_seek(object, 0, SEEK_CUR);
}

static void file_on_snapshot(struct object *object) {
    struct open_file *file = (struct open_file *)object;
    off_t offset = file_seek(object, 0, SEEK_CUR);
    file->offset = offset > 0 ? offset : 0;
    file->own_offset = true;
}

static void file_share(struct object *object) {
    if (((struct open_file *)object)->own_offset)
        real(lseek, object->real, file_seek(object, 0, SEEK_CUR), SEEK_SET);
}

static void file_close(struct object *object) {
    file_unlock((struct open_file *)object);
    usage_note_closed((struct open_file *)object);
}

const struct object_type file_type = {
    .read = file_read,
    .write = file_write,
    .seek = file_seek,
    .unread = file_unread,
    .close = file_close,
    .on_snapshot = file_on_snapshot,
    .share = file_share,
};

long file_truncate(struct open_file *file, off_t size) {
    if (size < 0 || file->object.type != &file_type || (file->object.flags & O_ACCMODE) == O_RDONLY)
        return -EINVAL;
    settle_offset(file);
    file_save(file, size, UINT64_MAX);
    long result = real(ftruncate, file->object.real, size);
    usage_note_shrunk(file);
    return result;
}

SYSCALL(ftruncate, int fd, off_t size) {
    struct object *object = descriptor_get(fd);
    return object ? file_truncate((struct open_file *)object, size) : -EBADF;
}

SYSCALL(fallocate, int fd, int mode, off_t from, off_t len) {
    struct object *object = descriptor_get(fd);
    if (!object || (object->flags & O_ACCMODE) == O_RDONLY)
        return -EBADF;
    if (object->type != &file_type)
        return -ENODEV;
    if (from < 0 || len <= 0)
        return -EINVAL;
    file_save((struct open_file *)object, from, mode & ~FALLOC_FL_KEEP_SIZE ? UINT64_MAX : 0);
    long result = real(fallocate, object->real, mode, from, len);
    if (result == 0)
        usage_note_written((struct open_file *)object, len);
    return result;
}

SYSCALL(memfd_create, const char *name, unsigned flags) {
    long fd = real(memfd_create, name, flags | MFD_CLOEXEC);
    if (fd < 0)
        return fd;
    return descriptor_add(file_wrap((int)fd, O_RDWR, true), flags & MFD_CLOEXEC ? O_CLOEXEC : 0);
}

/* Nothing outlives a run, so nothing needs to reach the disk, early or at all. */
static long hint(int fd) {
    const struct object *object = descriptor_get(fd);
    return !object ? -EBADF : object->type->seek ? 0 : -EINVAL;
}

SYSCALL(fsync, int fd) {
    return hint(fd);
}

SYSCALL(fdatasync, int fd) {
    return hint(fd);
}

SYSCALL(syncfs, int fd) {
    return hint(fd);
}

SYSCALL(sync_file_range, int fd) {
    return hint(fd);
}

SYSCALL(fadvise64, int fd) {
    return hint(fd);
}

SYSCALL(readahead, int fd) {
    return hint(fd);
}
