#include "probe.h"

#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/uio.h>

static void say_status(int fd) {
    struct stat status;
    SYS(fstat, fd, &status);
    say("mode %o, size %ld, links %lu", status.st_mode, status.st_size, status.st_nlink);
}

static void opening(void) {
    SHOW(SYS(open, "missing", O_RDONLY));
    SHOW(SYS(open, "missing/new", O_WRONLY | O_CREAT, 0600));
    SHOW(SYS(open, NOWHERE, O_RDONLY));
    SHOW(SYS(open, "", O_RDONLY));
    SHOW(SYS(open, ".", O_WRONLY));
    SHOW(SYS(open, ".", O_RDONLY | O_CREAT, 0600));
    SHOW(SYS(openat, 99, "old", O_RDONLY));
    SHOW(SYS(open, "old", O_RDONLY | O_DIRECTORY));
    SHOW(SYS(open, "old", O_WRONLY | O_CREAT | O_EXCL, 0600));
    SHOW(SYS(umask, 027));
    int fd = TRY(SYS(creat, "new", 0666));
    say_status(fd);
    say_read(fd);
    SHOW(fcntl(fd, F_GETFL));
    SHOW(SYS(openat, fd, "x", O_RDONLY));
    SHOW(SYS(umask, 022));
    close(fd);
    SHOW(SYS(access, "new", R_OK | W_OK));
    SHOW(SYS(faccessat, AT_FDCWD, "new", X_OK));
    SHOW(SYS(faccessat2, AT_FDCWD, "missing", F_OK, AT_EACCESS));
    unlink("new");
}

static void offsets(void) {
    char a[3] = "", b[5] = "";
    struct iovec parts[] = {{a, 2}, {b, 4}};
    int fd = open("old", O_RDWR), twin = dup(fd);
    SHOW(SYS(readv, fd, parts, 2));
    say("%s %s", a, b);
    SHOW(SYS(lseek, twin, 0, SEEK_CUR));
    SHOW(SYS(write, twin, "XY", 2));
    SHOW(SYS(pwrite64, fd, "far", 3, 20));
    SHOW(SYS(pread64, fd, b, 4, 5));
    SHOW(SYS(pread64, fd, b, 4, -1L));
    SHOW(SYS(preadv, fd, parts, 2, 21, 0));
    SHOW(SYS(pwritev, fd, parts, 2, 1, 0));
    SHOW(SYS(preadv2, fd, parts, 2, -1L, 0, 0));
    SHOW(SYS(pwritev2, fd, parts, 1, 0, 0, 0));
    SHOW(SYS(writev, fd, parts, 5000));
    SHOW(SYS(read, fd, NOWHERE, 4));
    SHOW(lseek(fd, -1, SEEK_SET));
    SHOW(lseek(fd, -3, SEEK_END));
    SHOW(lseek(fd, 100, SEEK_DATA));
    SHOW(lseek(fd, 1, SEEK_HOLE));
    SHOW(lseek(fd, 0, 9));
    SHOW(SYS(ftruncate, fd, 4));
    SHOW(ftruncate(fd, -1));
    SHOW(SYS(fallocate, fd, 0, 0, 6));
    say_status(fd);
    lseek(fd, 0, SEEK_SET);
    int unread;
    SHOW(SYS(ioctl, fd, FIONREAD, &unread) ?: unread);
    SHOW(isatty(fd));
    say_read(fd);
    SHOW(SYS(fsync, fd) | SYS(fdatasync, fd) | SYS(syncfs, fd) | SYS(fadvise64, fd, 0, 0, 0));
    SHOW(SYS(readahead, fd, 0, 1) | SYS(sync_file_range, fd, 0, 0, 0));
    SHOW(fsync(99));
    SHOW(SYS(flock, fd, LOCK_EX));
    SHOW(flock(fd, 0));
    int again = open("locked", O_RDONLY | O_CREAT, 0600), other = open("locked", O_RDONLY);
    SHOW(flock(again, LOCK_SH));
    SHOW(flock(other, LOCK_SH | LOCK_NB));
    SHOW(flock(other, LOCK_EX | LOCK_NB));
    close(again);
    SHOW(flock(other, LOCK_EX | LOCK_NB));
    close(other);
    struct flock lock = {.l_type = F_WRLCK};
    SHOW(fcntl(fd, F_SETLK, &lock) ?: fcntl(fd, F_GETLK, &lock) ?: lock.l_type);
    TRY(fstatfs(fd, &(struct statfs){0}));
    close(fd);
    close(twin);
}

static void appending(void) {
    int fd = open("old", O_WRONLY | O_APPEND), reader = open("old", O_RDONLY);
    SHOW(write(fd, "tail", 4));
    SHOW(lseek(fd, 0, SEEK_CUR));
    SHOW(write(reader, "x", 1));
    SHOW(ftruncate(reader, 0));
    SHOW(SYS(truncate, "old", 2));
    SHOW(truncate(".", 0));
    SHOW(write(fd, "more", 4));
    say_read(reader);
    close(fd);
    fd = open("old", O_WRONLY | O_TRUNC);
    say_status(fd);
    SHOW(write(fd, "0123456789", 10));

    int copy = TRY(SYS(memfd_create, "copy", MFD_CLOEXEC)), ends[2];
    off_t at = 2;
    SHOW(SYS(sendfile, copy, reader, &at, 3));
    SHOW(at);
    SHOW(pipe(ends));
    SHOW(SYS(sendfile, ends[1], reader, NULL, 100));
    SHOW(lseek(reader, 0, SEEK_CUR));
    say_read(ends[0]);
    SHOW(SYS(copy_file_range, reader, &at, fd, NULL, 2, 0));
    say_status(copy);
    close_range(fd < reader ? fd : reader, ends[1], 0);
}

static void mapping(void) {
    int fd = open("old", O_RDWR);
    char *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    shared[0]++;
    say_read(fd);
    munmap(shared, 4096);
    close(fd);
}

static void attributes(void) {
    struct stat status;
    struct statx extended;
    int fd = open("old", O_RDONLY);
    SHOW(SYS(chmod, "old", 0604));
    say_status(fd);
    SHOW(SYS(fchmod, fd, 0640));
    SHOW(SYS(fchmodat, AT_FDCWD, "missing", 0));
    SHOW(SYS(chown, "old", -1, -1) | SYS(lchown, "old", -1, -1) | SYS(fchown, fd, -1, -1));
    SHOW(SYS(fchownat, AT_FDCWD, "missing", 0, 0, 0));
    SHOW(SYS(utimensat, AT_FDCWD, "old", ((struct timespec[]){{5, 0}, {77, 9}}), 0));
    SHOW(SYS(stat, "old", &status) ?: status.st_mtime);
    SHOW(SYS(statx, fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &extended) ?: extended.stx_mode);
    SHOW(extended.stx_ino == status.st_ino && extended.stx_mtime.tv_nsec == 9);
    SHOW(SYS(newfstatat, fd, "", &status, 0));
    SHOW(SYS(lstat, "old/", &status));
    SHOW(SYS(stat, "old", NOWHERE));
    SHOW(SYS(fstat, -100, &status));
    close(fd);
}

static void devices(void) {
    char bytes[8] = "x";
    int null = open("/dev/null", O_RDWR), zero = open("/dev/zero", O_RDONLY);
    int random = open("/dev/urandom", O_RDONLY);
    SHOW(write(null, "abc", 3));
    say_read(null);
    say_status(null);
    SHOW(read(zero, bytes, 8) + bytes[0]);
    SHOW(read(random, bytes, 8));
    SHOW(SYS(getrandom, bytes, 5, 0));
    SHOW(SYS(getrandom, bytes, 5, 99));
    SHOW(SYS(getrandom, NOWHERE, 5, 0));
    close_range(null, random, 0);
}

static void probe(void) {
    opening();
    offsets();
    appending();
    mapping();
    attributes();
    devices();
}
