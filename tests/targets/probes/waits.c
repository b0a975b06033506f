#include "probe.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

static void polling(int reader, int writer) {
    struct pollfd entries[] = {
        {reader, POLLIN, 0}, {-1, POLLIN, 0}, {writer, POLLOUT, 0}, {90, 0, 0}};
    long began = now_ms();
    SHOW(SYS(poll, entries, 2, 30));
    SHOW(now_ms() - began >= 30);
    SHOW(poll(entries, 4, -1));
    say("%x %x %x %x", entries[0].revents, entries[1].revents, entries[2].revents,
        entries[3].revents);
    struct timespec timeout = {0, 1000000};
    SHOW(SYS(ppoll, entries, 1, &timeout, NULL, 8) + timeout.tv_nsec);
    SHOW(SYS(ppoll, entries, 1, &((struct timespec){0, -1}), NULL, 8));
    SHOW(SYS(poll, NOWHERE, 1, 0));
}

static void selecting(int reader, int writer) {
    fd_set in, out;
    struct timeval timeout = {0, 2000};
    FD_ZERO(&in);
    FD_SET(reader, &in);
    out = in;
    SHOW(SYS(select, reader + 1, &out, NULL, NULL, &timeout) + timeout.tv_usec);
    SHOW(FD_ISSET(reader, &out));
    FD_SET(writer, &out);
    SHOW(write(writer, "x", 1));
    SHOW(SYS(pselect6, writer + 1, &in, &out, NULL, NULL, NULL));
    SHOW(FD_ISSET(reader, &in) && FD_ISSET(writer, &out));
    FD_SET(40, &in);
    SHOW(select(41, &in, NULL, NULL, NULL));
    SHOW(select(-1, NULL, NULL, NULL, NULL));
    say_read(reader);
}

static void say_ready(int epoll) {
    struct epoll_event events[4];
    int count = SYS(epoll_wait, epoll, events, 4, 0);
    say("%d ready", count);
    for (int i = 0; i < count; i++)
        say("  %x for %u", events[i].events, events[i].data.u32);
}

static long watch(int epoll, int op, int fd, unsigned events) {
    return SYS(epoll_ctl, epoll, op, fd, &((struct epoll_event){events, {.u32 = 7}}));
}

static void epolling(int reader, int writer) {
    struct epoll_event event;
    int epoll = SYS(epoll_create, 1), outer = SYS(epoll_create1, 0), file = open("old", O_RDONLY);
    SHOW(epoll_create(0));
    SHOW(watch(epoll, EPOLL_CTL_MOD, reader, EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, reader, EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, reader, EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, file, EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, epoll, EPOLLIN));
    SHOW(watch(reader, EPOLL_CTL_ADD, writer, EPOLLIN));
    SHOW(watch(outer, EPOLL_CTL_ADD, epoll, EPOLLIN));
    SHOW(watch(epoll, EPOLL_CTL_ADD, outer, EPOLLIN));
    SHOW(epoll_wait(epoll, &event, 0, 0));
    SHOW(SYS(epoll_pwait, epoll, &event, 1, 2, NULL, 8));
    SHOW(SYS(epoll_pwait2, epoll, &event, 1, &((struct timespec){0, 1000}), NULL, 8));

    const unsigned modes[] = {0, EPOLLET, EPOLLONESHOT};
    for (int i = 0; i < 3; i++) {
        watch(epoll, EPOLL_CTL_MOD, reader, EPOLLIN | modes[i]);
        SHOW(write(writer, "x", 1));
        say_ready(outer);
        say_ready(epoll);
        say_ready(epoll);
        SHOW(write(writer, "y", 1));
        say_ready(epoll);
        say_read(reader);
    }
    watch(epoll, EPOLL_CTL_MOD, reader, EPOLLIN);
    close(writer);
    say_ready(epoll);
    int twin = dup(reader);
    close(reader);
    say_ready(epoll);
    close(twin);
    say_ready(epoll);
    close_range(epoll, file, 0);
}

static void probe(void) {
    int ends[2];
    SHOW(pipe(ends));
    polling(ends[0], ends[1]);
    selecting(ends[0], ends[1]);
    epolling(ends[0], ends[1]);
}
