/* eventfd, timerfd and signalfd. */
#include "model/clock.h"
#include "model/object.h"
#include "model/signal.h"
#include "model/syscall.h"

#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#define FULL (UINT64_MAX - 1)

enum { COMMON_FLAGS = O_CLOEXEC | O_NONBLOCK };

struct counter {
    struct object object;
    uint64_t count;
    bool one_at_a_time;
    clockid_t clock;
    struct timer timer;
};

static long counter_read(struct object *object, struct io *io) {
    struct counter *counter = (struct counter *)object;
    uint64_t taken = counter->one_at_a_time ? 1 : counter->count;
    if (io->len < sizeof taken)
        return -EINVAL;
    if (!counter->count)
        return -EAGAIN;
    io_give(io, &taken, sizeof taken);
    if (counter->count > FULL / 2)
        object_changed(object);
    counter->count -= taken;
    return sizeof taken;
}

static long eventfd_add(struct object *object, struct io *io) {
    struct counter *counter = (struct counter *)object;
    struct io peek = *io;
    uint64_t added = UINT64_MAX;
    if (io->len >= sizeof added)
        io_take(&peek, &added, sizeof added);
    if (added > FULL)
        return -EINVAL;
    if (added > FULL - counter->count)
        return -EAGAIN;
    io->done = io->len;
    counter->count += added;
    object_changed(object);
    return sizeof added;
}

static unsigned counter_poll(struct object *object, unsigned wanted) {
    (void)wanted;
    uint64_t count = ((struct counter *)object)->count;
    return (count ? POLLIN : 0) | (object->type->write && count < FULL ? POLLOUT : 0);
}

static const struct object_type eventfd_type = {
    .read = counter_read, .write = eventfd_add, .poll = counter_poll};

SYSCALL(eventfd2, unsigned count, int flags) {
    if (flags & ~(COMMON_FLAGS | EFD_SEMAPHORE))
        return -EINVAL;
    struct counter *counter =
        NEW_OBJECT(struct counter, &eventfd_type, O_RDWR | (flags & COMMON_FLAGS));
    counter->count = count;
    counter->one_at_a_time = flags & EFD_SEMAPHORE;
    return descriptor_add(&counter->object, flags);
}

SYSCALL(eventfd, unsigned count) {
    return sys_eventfd2(count, 0);
}

static void timerfd_fire(struct timer *timer, uint64_t expirations) {
    struct counter *counter = CONTAINER_OF(timer, struct counter, timer);
    counter->count += expirations;
    object_changed(&counter->object);
}

static void timerfd_close(struct object *object) {
    timer_stop(&((struct counter *)object)->timer);
}

static const struct object_type timerfd_type = {
    .read = counter_read, .poll = counter_poll, .close = timerfd_close};

SYSCALL(timerfd_create, clockid_t clock, int flags) {
    if (flags & ~COMMON_FLAGS || !clock_exists(clock))
        return -EINVAL;
    struct counter *counter = NEW_OBJECT(struct counter, &timerfd_type, O_RDWR | flags);
    counter->clock = clock;
    counter->timer.fire = timerfd_fire;
    return descriptor_add(&counter->object, flags);
}

static long check_type(const struct object *object, const struct object_type *type) {
    return !object ? -EBADF : object->type == type ? 0 : -EINVAL;
}

SYSCALL(timerfd_settime, int fd, int flags, const struct itimerspec *value,
        struct itimerspec *old) {
    struct counter *counter = (struct counter *)descriptor_get(fd);
    long result = check_type((struct object *)counter, &timerfd_type);
    if (result < 0)
        return result;
    counter->count = 0;
    return timer_set(&counter->timer, counter->clock, flags & TFD_TIMER_ABSTIME, value, old);
}

SYSCALL(timerfd_gettime, int fd, struct itimerspec *value) {
    const struct object *object = descriptor_get(fd);
    long result = check_type(object, &timerfd_type);
    if (result == 0)
        *value = timer_get(&((struct counter *)object)->timer);
    return result;
}

struct signal_reader {
    struct object object;
    uint64_t set;
};

static long signalfd_read(struct object *object, struct io *io) {
    if (io->len < sizeof(struct signalfd_siginfo))
        return -EINVAL;
    while (io_left(io) >= sizeof(struct signalfd_siginfo)) {
        struct signal_cause cause = signal_take(((struct signal_reader *)object)->set);
        struct signalfd_siginfo info = {.ssi_signo = cause.signal,
                                        .ssi_code = cause.code,
                                        .ssi_pid = cause.pid,
                                        .ssi_status = cause.value.sival_int,
                                        .ssi_int = cause.value.sival_int,
                                        .ssi_ptr = (uintptr_t)cause.value.sival_ptr};
        if (!cause.signal)
            break;
        io_give(io, &info, sizeof info);
    }
    return io->done ? (long)io->done : -EAGAIN;
}

static unsigned signalfd_poll(struct object *object, unsigned wanted) {
    (void)wanted;
    if (!((signals_pending | current->signals_pending) & ((struct signal_reader *)object)->set))
        return 0;
    object->changes++;
    return POLLIN;
}

static const struct object_type signalfd_type = {.read = signalfd_read, .poll = signalfd_poll};

SYSCALL(signalfd4, int fd, const uint64_t *set, size_t size, int flags) {
    if (size != sizeof *set || flags & ~COMMON_FLAGS)
        return -EINVAL;
    if (fd == -1)
        fd = (int)descriptor_add(
            object_new(sizeof(struct signal_reader), &signalfd_type, O_RDWR | flags), flags);
    struct object *object = descriptor_get(fd);
    long result = fd == -EMFILE ? fd : check_type(object, &signalfd_type);
    if (result < 0)
        return result;
    ((struct signal_reader *)object)->set = *set;
    return fd;
}
