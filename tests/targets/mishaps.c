/* Usage: mishaps [HABIT]
 * A server in which each message names a function to run. Some are bugs, and the others only look
 * like bugs. HABIT is something that it does before it listens. */
#include "one_client.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>

#define ACTION __attribute__((noinline)) static void
#define THREAD __attribute__((noinline)) static void *

/* Keeps the call before it from becoming a jump, which would leave no frame. */
#define STAY() __asm__ volatile("")

enum { CLIENT = 4, PAGE = 4096, MB = 1 << 20, FILLED_MB = 96 };

static int *volatile nowhere;
static volatile int number = INT_MAX;
static int backend[2];

static pthread_t run_thread(void *(*body)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, body, NULL);
    return thread;
}

ACTION fault(void) {
    *nowhere = 1;
}

/* Waits */

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;

ACTION lock_twice(void) {
    pthread_mutex_lock(&first);
    pthread_mutex_lock(&first);
    STAY();
}

THREAD lock_and_end(void *unused) {
    pthread_mutex_lock(&first);
    return unused;
}

ACTION lock_after_dead_thread(void) {
    pthread_join(run_thread(lock_and_end), NULL);
    pthread_mutex_lock(&first);
    STAY();
}

THREAD lock_backwards(void *unused) {
    pthread_mutex_lock(&second);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&first);
    return unused;
}

THREAD tick(void *unused) {
    while (poll(NULL, 0, 60000) == 0)
        continue;
    return unused;
}

ACTION lock_in_cycle(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    run_thread(tick);
    run_thread(lock_backwards);
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&second);
    STAY();
}

static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;

THREAD write_and_end(void *unused) {
    pthread_rwlock_wrlock(&table);
    return unused;
}

ACTION read_after_dead_writer(void) {
    run_thread(tick);
    pthread_join(run_thread(write_and_end), NULL);
    pthread_rwlock_rdlock(&table);
    STAY();
}

THREAD stuck_thread(void *unused) {
    lock_twice();
    return unused;
}

ACTION join_stuck_thread(void) {
    pthread_join(run_thread(stuck_thread), NULL);
}

ACTION read_own_pipe(void) {
    int ends[2];
    if (pipe(ends) == 0)
        number = (int)read(ends[0], &(char){0}, 1);
}

ACTION await_nobody(void) {
    sem_t never;
    sem_init(&never, 0, 0);
    sem_wait(&never);
    STAY();
}

THREAD idle_in_pool(void *unused) {
    pthread_mutex_lock(&second);
    while (pthread_cond_wait(&condition, &second) == 0)
        continue;
    return unused;
}

ACTION start_pool(void) {
    run_thread(idle_in_pool);
    run_thread(idle_in_pool);
}

THREAD lock_and_read(void *unused) {
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&barrier);
    recv(CLIENT, &(char){0}, 1, 0);
    pthread_mutex_unlock(&first);
    return unused;
}

ACTION await_reader(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    run_thread(lock_and_read);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&first);
}

ACTION await_child(void) {
    int ends[2];
    if (pipe(ends) == 0 && fork() == 0)
        _exit(recv(CLIENT, &(char){0}, 1, 0) < 0);
    number = (int)read(ends[0], &(char){0}, 1);
}

static void do_nothing(int signal) {
    (void)signal;
}

ACTION await_alarm(void) {
    signal(SIGALRM, do_nothing);
    alarm(600);
    pause();
}

/* Exits */

ACTION fail(void) {
    exit(3);
}

ACTION quit(void) {
    exit(0);
}

ACTION fail_in_child(void) {
    if (fork() == 0)
        _exit(3);
    wait(NULL);
}

/* Signals */

static sigjmp_buf recovery;
static char *lazy_page;

static void jump_back(int signal) {
    siglongjmp(recovery, signal);
}

static void exit_quietly(int signal) {
    (void)signal;
    _exit(0);
}

static void raise_again(int number_of_signal) {
    signal(number_of_signal, SIG_DFL);
    raise(number_of_signal);
}

static void stay_for_debugger(int signal) {
    for (;; (void)signal)
        pause();
}

static void open_page(int signal) {
    (void)signal;
    mprotect(lazy_page, PAGE, PROT_READ | PROT_WRITE);
}

ACTION trap(void) {
    __builtin_trap();
}

ACTION halt(void) {
    __asm__ volatile("hlt");
}

ACTION send_segv(void) {
    raise(SIGSEGV);
}

ACTION touch_lazy_page(void) {
    lazy_page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *(volatile char *)lazy_page = 1;
}

ACTION break_here(void) {
    __asm__ volatile("int3");
}

static void survive(void (*action)(void), void (*handler)(int)) {
    signal(SIGSEGV, handler);
    signal(SIGILL, handler);
    signal(SIGTRAP, handler);
    if (!sigsetjmp(recovery, 1))
        action();
}

/* Time */

THREAD fault_after_sleep(void *unused) {
    usleep(900000);
    fault();
    return unused;
}

THREAD fault_after_timed_wait(void *unused) {
    sem_t never;
    sem_init(&never, 0, 0);
    sem_timedwait(&never, &(struct timespec){.tv_sec = time(NULL) + 4});
    fault();
    return unused;
}

THREAD fault_after_timer(void *unused) {
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 4}, NULL);
    if (read(timer, &(uint64_t){0}, sizeof(uint64_t)) > 0)
        fault();
    return unused;
}

static void fault_on_signal(int signal) {
    (void)signal;
    fault();
}

ACTION sleep_in_thread(void) {
    run_thread(fault_after_sleep);
}

ACTION wait_in_thread(void) {
    run_thread(fault_after_timed_wait);
}

ACTION set_timer(void) {
    run_thread(fault_after_timer);
}

ACTION set_alarm(void) {
    signal(SIGALRM, fault_on_signal);
    alarm(4);
}

ACTION stream(void) {
    static const char chunk[PAGE];
    while (send(CLIENT, chunk, sizeof chunk, MSG_NOSIGNAL) > 0)
        continue;
}

ACTION trickle(void) {
    while (send(CLIENT, "x", 1, MSG_NOSIGNAL) > 0)
        continue;
}

ACTION stream_for_ever(void) {
    static const char chunk[PAGE];
    for (;;)
        send(CLIENT, chunk, sizeof chunk, MSG_NOSIGNAL);
}

ACTION count_a_little(void) {
    for (int i = 0; i < 100; i++)
        number = i;
}

ACTION spin(void) {
    for (;;)
        count_a_little();
}

/* Memory */

static void fill(int fd) {
    static const char block[MB];
    for (int i = 0; i < FILLED_MB && write(fd, block, sizeof block) > 0; i++)
        continue;
}

ACTION fill_memfd(void) {
    fill(memfd_create("filled", 0));
}

ACTION fill_shm(void) {
    int fd = shm_open("/filled", O_RDWR | O_CREAT, 0600);
    fill(fd);
    close(fd);
}

ACTION fill_segments(void) {
    for (int i = 0; i < FILLED_MB; i++)
        shmdt(memset(shmat(shmget(IPC_PRIVATE, MB, 0600), NULL, 0), 1, MB));
}

/* For sanitizers */

ACTION overflow_int(void) {
    number += 1;
}

ACTION overflow_heap(void) {
    char *volatile block = malloc(4);
    ((volatile char *)block)[4] = 1; /* NOLINT */
    free(block);
}

ACTION allocate_with_care(void) {
    char *volatile block = malloc((size_t)1 << 46);
    if (block)
        *block = 1;
    free(block);
}

ACTION allocate_without_care(void) {
    char *volatile block = malloc((size_t)1 << 46);
    *(volatile char *)block = 1;
    free(block);
}

ACTION use_unset(void) {
    int *volatile unset = malloc(sizeof *unset);
    if (*unset) /* NOLINT */
        number = 0;
    free(unset);
}

static int number_is_written;

THREAD write_number(void *unused) {
    number = 1;
    __atomic_store_n(&number_is_written, 1, __ATOMIC_RELAXED);
    return unused;
}

/* TSan can miss two writes at the same instant. To it, a relaxed flag does not order them. */
ACTION race(void) {
    pthread_t thread = run_thread(write_number);
    while (!__atomic_load_n(&number_is_written, __ATOMIC_RELAXED))
        usleep(100);
    number = 2;
    pthread_join(thread, NULL);
}

/* ASan checks that memory is aligned before it gives it a shadow. */
ACTION break_sanitizer(void) {
    void (*poison)(uintptr_t, uintptr_t) =
        (void (*)(uintptr_t, uintptr_t))dlsym(RTLD_DEFAULT, "__asan_poison_memory_region");
    poison((uintptr_t)1 << 60, 64);
}

ACTION echo_report(void) {
    fputs("a.c:1:1: runtime error: said the client\nthread 'main' panicked at a.rs:1:1:\n", stderr);
}

/* Other code and files */

ACTION fault_in_backend(void) {
    if (write(backend[0], "", 1) == 1)
        number = (int)read(backend[0], &(char){0}, 1);
}

static void call_module(int argument) {
    void *module = dlopen("./module.so", RTLD_NOW);
    number = ((int (*)(int))dlsym(module, "mishaps_module"))(argument);
    dlclose(module);
}

ACTION use_module_little(void) {
    call_module(0);
}

ACTION use_module_more(void) {
    call_module(1);
}

ACTION open_files(void) {
    close(open("public", O_RDONLY));
    close(open("written", O_WRONLY));
    close(open("made", O_RDWR | O_CREAT, 0600));
    const char *path = chroot("jail") == 0 ? "/../secret" : "jail/secret";
    close(open(path, O_RDONLY));
}

#define NAMED(function)                                                                            \
    { #function, function }

static const struct {
    const char *name;
    void (*run)(void);
} ACTIONS[] = {
    NAMED(fault),
    NAMED(lock_twice),
    NAMED(lock_after_dead_thread),
    NAMED(lock_in_cycle),
    NAMED(read_after_dead_writer),
    NAMED(join_stuck_thread),
    NAMED(read_own_pipe),
    NAMED(await_nobody),
    NAMED(start_pool),
    NAMED(await_reader),
    NAMED(await_child),
    NAMED(await_alarm),
    NAMED(fail),
    NAMED(quit),
    NAMED(fail_in_child),
    NAMED(trap),
    NAMED(halt),
    NAMED(send_segv),
    NAMED(touch_lazy_page),
    NAMED(break_here),
    NAMED(sleep_in_thread),
    NAMED(wait_in_thread),
    NAMED(set_timer),
    NAMED(set_alarm),
    NAMED(stream),
    NAMED(trickle),
    NAMED(stream_for_ever),
    NAMED(spin),
    NAMED(fill_memfd),
    NAMED(fill_shm),
    NAMED(fill_segments),
    NAMED(overflow_int),
    NAMED(overflow_heap),
    NAMED(allocate_with_care),
    NAMED(allocate_without_care),
    NAMED(use_unset),
    NAMED(race),
    NAMED(break_sanitizer),
    NAMED(echo_report),
    NAMED(fault_in_backend),
    NAMED(use_module_little),
    NAMED(use_module_more),
    NAMED(open_files),
};

static const struct {
    const char *name;
    void (*run)(int);
} HANDLERS[] = {
    NAMED(jump_back),  NAMED(exit_quietly),      NAMED(raise_again),
    NAMED(do_nothing), NAMED(stay_for_debugger), NAMED(open_page),
};

/* A message is "ACTION", or "ACTION HANDLER" to run it with that handler for faults. */
static const char *handle(char *message, size_t len) {
    const char *name = strsep(&message, " ");
    void (*action)(void) = NULL;
    void (*handler)(int) = NULL;
    for (size_t i = 0; len && i < sizeof ACTIONS / sizeof *ACTIONS; i++)
        if (strcmp(name, ACTIONS[i].name) == 0)
            action = ACTIONS[i].run;
    for (size_t i = 0; message && i < sizeof HANDLERS / sizeof *HANDLERS; i++)
        if (strcmp(message, HANDLERS[i].name) == 0)
            handler = HANDLERS[i].run;
    if (action && handler)
        survive(action, handler);
    else if (action)
        action();
    return action ? "done" : "unknown";
}

static void begin(void) {
}

static void fork_backend(void) {
    socketpair(AF_UNIX, SOCK_STREAM, 0, backend);
    if (fork() == 0 && read(backend[1], &(char){0}, 1) == 1)
        fault();
}

/* The first parent stays until a client comes, and then fails. */
static void become_daemon(void) {
    socketpair(AF_UNIX, SOCK_STREAM, 0, backend);
    if (fork() != 0)
        _exit(read(backend[1], &(char){0}, 1) == 1 && write(backend[1], "", 1) == 1);
}

static void have_habit(const char *habit, char *program) {
    if (strcmp(habit, "probes") == 0) {
        survive(fault, jump_back);
    } else if (strcmp(habit, "sleeps") == 0) {
        sleep(4);
    } else if (strcmp(habit, "counts-sleeps") == 0) {
        for (int i = 0; i < 40; i++)
            sleep(1);
    } else if (strcmp(habit, "forks") == 0) {
        fork_backend();
    } else if (strcmp(habit, "daemon") == 0) {
        become_daemon();
    } else if (strcmp(habit, "reads-key") == 0) {
        close(open("key", O_RDONLY));
    } else if (strcmp(habit, "changes-user") == 0) {
        if (setuid(65534) != 0)
            prctl(PR_SET_DUMPABLE, 0);
    } else if (strcmp(habit, "executes-itself") == 0) {
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
        execve(program, (char *[]){program, NULL}, (char *[]){NULL});
    }
}

int main(int argc, char **argv) {
    if (argc > 1)
        have_habit(argv[1], argv[0]);
    serve(begin, handle);
    return 0;
}
