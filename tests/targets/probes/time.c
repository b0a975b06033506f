#include "probe.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>

#define AFTER_MS(ms) (&(struct itimerspec){.it_value.tv_nsec = (ms)*1000000L})

static void on_alarm(int signal, siginfo_t *info, void *context) {
    (void)context;
    say("signal %d, code %d, value %d", signal, info->si_code,
        info->si_code == SI_TIMER ? info->si_value.sival_int : 0);
}

static void reading(void) {
    struct timespec now;
    struct timeval also;
    SHOW(SYS(clock_gettime, CLOCK_REALTIME, &now) | SYS(gettimeofday, &also, NULL));
    SHOW(also.tv_sec - now.tv_sec < 60 && labs(SYS(time, NULL) - time(NULL)) < 60);
    SHOW(clock_gettime(77, &now));
    SHOW(SYS(clock_gettime, CLOCK_MONOTONIC, NOWHERE));
    TRY(SYS(times, &(struct tms){0}));
    SHOW(SYS(getrusage, RUSAGE_SELF, &(struct rusage){0}));
    SHOW(getrusage(9, &(struct rusage){0}));
    SHOW(SYS(sysinfo, &(struct sysinfo){0}));
}

static void sleeping(void) {
    struct timespec until;
    long began = now_ms();
    SHOW(SYS(nanosleep, &((struct timespec){0, 20000000}), NULL));
    SHOW(now_ms() - began >= 20);
    SHOW(nanosleep(&(struct timespec){0, 1000000000}, NULL));
    clock_gettime(CLOCK_REALTIME, &until);
    SHOW(SYS(clock_nanosleep, CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL));
    for (began = now_ms(); now_ms() < began + 5;)
        continue;
}

static void alarms(void) {
    struct itimerval left;
    struct timespec rest;
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO}, NULL);
    SHOW(SYS(alarm, 100));
    SHOW(SYS(getitimer, ITIMER_REAL, &left) ?: left.it_value.tv_sec > 50);
    SHOW(alarm(0) > 50);
    SHOW(SYS(setitimer, ITIMER_REAL, &((struct itimerval){.it_value.tv_usec = 50000}), NULL));
    SHOW(nanosleep(&(struct timespec){50, 0}, &rest));
    SHOW(rest.tv_sec > 10);
    SHOW(setitimer(9, &left, NULL));

    int timer;
    struct itimerspec value;
    struct sigevent event = {.sigev_signo = SIGALRM, .sigev_value.sival_int = 42};
    SHOW(SYS(timer_create, CLOCK_MONOTONIC, &event, &timer));
    SHOW(SYS(timer_settime, timer, 0, AFTER_MS(50), NULL));
    SHOW(SYS(pause));
    SHOW(SYS(timer_gettime, timer, &value) ?: value.it_value.tv_nsec);
    SHOW(SYS(timer_getoverrun, timer));
    SHOW(SYS(timer_delete, timer));
    SHOW(SYS(timer_delete, timer));
}

static void descriptors(void) {
    uint64_t count;
    struct itimerspec value;
    int fd = SYS(timerfd_create, CLOCK_MONOTONIC, 0);
    SHOW(timerfd_create(77, 0));
    SHOW(SYS(timerfd_settime, fd, 0, AFTER_MS(5), NULL));
    SHOW(read(fd, &count, sizeof count) + count);
    SHOW(SYS(timerfd_gettime, fd, &value) ?: value.it_value.tv_nsec);
    SHOW(timerfd_gettime(0, &value));
    timerfd_settime(fd, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL);
    usleep(10000);
    SHOW(read(fd, &count, sizeof count) > 0 && count >= 9);
    SHOW(write(fd, &count, sizeof count));
    close(fd);
}

static void probe(void) {
    reading();
    sleeping();
    alarms();
    descriptors();
}
