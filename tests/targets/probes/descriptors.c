#include "probe.h"

#include <linux/close_range.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

static void duplicating(void) {
    int ends[2];
    SHOW(SYS(pipe2, ends, O_CLOEXEC));
    SHOW(SYS(dup, ends[0]) - ends[1]);
    SHOW(SYS(dup2, ends[1], 50));
    SHOW(SYS(dup2, 50, 50));
    SHOW(SYS(dup2, 51, 51));
    SHOW(SYS(dup3, 50, 50, 0));
    SHOW(SYS(dup3, 50, 51, O_CLOEXEC));
    SHOW(SYS(fcntl, 50, F_DUPFD, 50));
    SHOW(fcntl(50, F_DUPFD, -1));
    SHOW(fcntl(50, F_GETFD) + 2 * fcntl(51, F_GETFD));
    SHOW(SYS(close_range, 52, 60, CLOSE_RANGE_CLOEXEC) ?: fcntl(52, F_GETFD));
    SHOW(ioctl(52, FIONCLEX) ?: fcntl(52, F_GETFD));
    SHOW(fcntl(50, F_SETFL, O_NONBLOCK | O_RDWR) ?: fcntl(51, F_GETFL));
    SHOW(fcntl(50, 12345));
    int again = TRY(open("/proc/self/fd/50", O_WRONLY));
    SHOW(write(again, "via", 3));
    say_read(ends[0]);
    SHOW(close_range(5, 4, 0));
    SHOW(close_range(ends[0], ~0U, 0));
    SHOW(SYS(close, 50));
    SHOW(close(-1));
}

static void limiting(void) {
    struct rlimit old, tight;
    SHOW(SYS(getrlimit, RLIMIT_NOFILE, &old));
    tight = (struct rlimit){3, old.rlim_max};
    SHOW(SYS(setrlimit, RLIMIT_NOFILE, &tight));
    SHOW(dup(0));
    SHOW(dup2(0, 30));
    SHOW(open("old", O_RDONLY));
    SHOW(pipe((int[2]){0}));
    SHOW(SYS(prlimit64, 0, RLIMIT_NOFILE, &old, &tight) ?: (long)tight.rlim_cur);
    SHOW(setrlimit(RLIMIT_CORE, &(struct rlimit){2, 1}));
    SHOW(SYS(getrlimit, 99, &old));
}

static void piping(void) {
    static char bytes[100000];
    struct stat status;
    int ends[2], unread;
    SHOW(SYS(pipe, ends));
    SHOW(fstat(ends[0], &status) ?: (long)status.st_mode);
    SHOW(ioctl(ends[0], FIONBIO, &(int){1}) | ioctl(ends[1], FIONBIO, &(int){1}));
    say_read(ends[0]);
    say_read(ends[1]);
    SHOW(write(ends[0], "x", 1));
    SHOW(lseek(ends[0], 0, SEEK_SET));
    SHOW(pread(ends[0], bytes, 1, 0));
    SHOW(write(ends[1], bytes, sizeof bytes));
    SHOW(write(ends[1], bytes, 1));
    SHOW(ioctl(ends[0], FIONREAD, &unread) ?: unread);
    SHOW(read(ends[0], bytes, sizeof bytes));
    SHOW(write(ends[1], "ab", 2) + write(ends[1], "cd", 2));
    close(ends[1]);
    say_read(ends[0]);
    say_read(ends[0]);
    close(ends[0]);

    signal(SIGPIPE, SIG_IGN);
    SHOW(pipe2(ends, 1));
    SHOW(pipe(ends) | close(ends[0]));
    SHOW(write(ends[1], "x", 1));
    close(ends[1]);
}

static void counting(void) {
    eventfd_t value;
    int fd = SYS(eventfd, 2), semaphore = SYS(eventfd2, 2, EFD_SEMAPHORE | EFD_NONBLOCK);
    SHOW(eventfd_write(fd, 3) ?: eventfd_read(fd, &value) ?: (long)value);
    SHOW(read(fd, &value, 4));
    SHOW(eventfd_write(fd, UINT64_MAX));
    for (int i = 0; i < 3; i++)
        SHOW(eventfd_read(semaphore, &value) ?: (long)value);
    SHOW(eventfd_write(semaphore, UINT64_MAX - 1) ?: eventfd_write(semaphore, 1));
    close_range(fd, semaphore, 0);
}

static void notifying(void) {
    char event[256];
    int fd = SYS(inotify_init), other = SYS(inotify_init1, IN_NONBLOCK);
    int watch = SHOW(SYS(inotify_add_watch, fd, "old", IN_OPEN));
    close(open("old", O_RDONLY));
    SHOW(read(fd, event, sizeof event));
    say_read(other);
    SHOW(SYS(inotify_rm_watch, fd, watch));
    SHOW(inotify_rm_watch(99, watch));
    close_range(fd, other, 0);
}

static void probe(void) {
    duplicating();
    limiting();
    piping();
    counting();
    notifying();
}
