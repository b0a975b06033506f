#include "probe.h"

#include <poll.h>
#include <setjmp.h>
#include <sys/signalfd.h>
#include <sys/time.h>

static sigjmp_buf escape;
static int ends[2];

static bool is_blocked(int signal) {
    sigset_t mask = {0};
    SYS(rt_sigprocmask, SIG_BLOCK, NULL, &mask, 8);
    return sigismember(&mask, signal);
}

static void tell(int signal, siginfo_t *info, void *context) {
    (void)context;
    say("signal %d, code %d, from us %d, blocked %d", signal, info->si_code,
        info->si_pid == getpid(), is_blocked(signal));
}

static void feed(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info, (void)context;
    SHOW(write(ends[1], "fed", 3));
}

static void jump(int signal) {
    siglongjmp(escape, signal);
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags) {
    sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
              NULL);
}

static void sending(void) {
    siginfo_t info = {.si_code = SI_QUEUE};
    info.si_pid = getpid();
    handle(SIGUSR1, tell, 0);
    SHOW(SYS(kill, getpid(), SIGUSR1));
    SHOW(SYS(tkill, gettid(), SIGUSR1));
    SHOW(SYS(rt_sigqueueinfo, getpid(), SIGUSR1, &info));
    SHOW(SYS(rt_tgsigqueueinfo, getpid(), gettid(), SIGUSR1, &info));
    handle(SIGURG, tell, SA_NODEFER | SA_RESETHAND);
    SHOW(SYS(tgkill, getpid(), gettid(), SIGURG));
    SHOW(raise(SIGURG));
    SHOW(kill(getpid(), 0));
    SHOW(kill(getpid(), 99));
    SHOW(SYS(rt_sigaction, SIGKILL, &(struct sigaction){0}, NULL, 8));
    SHOW(SYS(rt_sigaction, 0, NULL, NULL, 8));
    signal(SIGUSR2, jump);
    if (!sigsetjmp(escape, 1))
        raise(SIGUSR2);
    SHOW(is_blocked(SIGUSR2));
}

static void blocking(void) {
    sigset_t set, none, pending = {0};
    siginfo_t info;
    sigemptyset(&none);
    set = none;
    sigaddset(&set, SIGUSR1);
    SHOW(SYS(rt_sigprocmask, 9, &set, NULL, 8));
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGUSR1);
    SHOW(SYS(rt_sigpending, &pending, 8) ?: sigismember(&pending, SIGUSR1));
    SHOW(SYS(rt_sigsuspend, &none, 8));
    SHOW(is_blocked(SIGUSR1));
    raise(SIGUSR1);
    SHOW(ppoll(NULL, 0, NULL, &none));
    SHOW(is_blocked(SIGUSR1));
    raise(SIGUSR1);
    SHOW(SYS(rt_sigtimedwait, &set, &info, NULL, 8));
    SHOW(sigtimedwait(&set, &info, &(struct timespec){0, 1000}));

    struct signalfd_siginfo got;
    int fd = SYS(signalfd4, -1, &set, 8, SFD_NONBLOCK);
    SHOW(read(fd, &got, sizeof got));
    raise(SIGUSR1);
    SHOW(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0));
    SHOW(read(fd, &got, sizeof got) + got.ssi_signo);
    close(fd);
    raise(SIGUSR1);
    SHOW(sigprocmask(SIG_UNBLOCK, &set, NULL));
}

static void interrupting(void) {
    SHOW(pipe(ends));
    for (int flags = SA_RESTART; flags >= 0; flags -= SA_RESTART) {
        handle(SIGALRM, feed, flags);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100000}, NULL);
        say_read(ends[0]);
    }
    close(ends[0]);
    handle(SIGPIPE, tell, 0);
    SHOW(write(ends[1], "x", 1));
    close(ends[1]);
}

static void probe(void) {
    static char room[65536];
    stack_t stack = {room, 0, sizeof room};
    sending();
    blocking();
    interrupting();
    SHOW(SYS(sigaltstack, &stack, NULL) ?: sigaltstack(NULL, &stack) ?: (long)stack.ss_size);
    SHOW(sigaltstack(&(stack_t){room, 0, 10}, NULL));
}
