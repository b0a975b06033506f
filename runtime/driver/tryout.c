#include "driver/tryout.h"

#include "base/heap.h"
#include "driver/compare.h"
#include "driver/images.h"
#include "driver/siblings.h"
#include "driver/watchdog.h"
#include "model/exec.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { LOOK_FOR_ORDER_NS = 2000000 };

static const char *next_string(const char *string) {
    return string + text_length(string, SIZE_MAX) + 1;
}

static bool is_varied(const char *path) {
    struct stat named, varied;
    if (real(stat, path, &named) < 0)
        return false;
    const char *at = channel->tryout.strings;
    for (uint32_t i = 0; i < channel->tryout.file_count; i++, at = next_string(next_string(at)))
        if (real(stat, at, &varied) == 0 && varied.st_ino == named.st_ino &&
            varied.st_dev == named.st_dev)
            return true;
    return false;
}

/* Returns the string after the last file's. */
static const char *write_files(void) {
    const char *path = channel->tryout.strings;
    for (uint32_t i = 0; i < channel->tryout.file_count; i++) {
        const char *text = next_string(path);
        long fd = must(real(open, path, O_WRONLY | O_TRUNC), "cannot write a variant");
        path = next_string(text);
        must(real(write, fd, text, path - text - 1), "cannot write a variant");
        real(close, fd);
    }
    return path;
}

NORETURN static void execute(const char *folder) {
    const char *program = next_string(folder), *at = next_string(program);
    const char **arguments = heap_list_texts(&at, channel->tryout.argument_count);
    const char **variables = heap_list_texts(&at, channel->tryout.variable_count);
    real(chdir, folder);
    fail("cannot execute the target again",
         exec_program(program, (char *const *)arguments, variables));
}

/* Orphans become our children, so none is left once there is no child. */
static bool reap_children(void) {
    long reaped;
    while ((reaped = real(wait4, -1, NULL, WNOHANG | __WALL)) > 0)
        continue;
    return reaped == -ECHILD;
}

static void kill_descendants(void) {
    while (!reap_children()) {
        char list[1024] = "";
        long fd = must(real(open, "/proc/thread-self/children", O_RDONLY), "cannot end a try");
        real(read, fd, list, sizeof list - 1);
        real(close, fd);
        for (const char *at = list; *at;) {
            uint64_t child = text_take_number(&at, 10);
            if (*at != ' ')
                break;
            real(kill, child, SIGKILL);
            at++;
        }
        if (*list)
            real(wait4, -1, NULL, __WALL);
    }
}

static void await_order_after(uint32_t order) {
    while (channel->tryout.order == order)
        real(futex, &channel->tryout.order, FUTEX_WAIT, order);
}

/* The executor sleeps on `served`, so that word must change for the news not to be missed. */
static void watch_start(uint32_t order) {
    const uint64_t child_ended = 1 << (SIGCHLD - 1);
    while (channel->tryout.order == order && !channel->target.claimed) {
        if (reap_children()) {
            channel->tryout.ended = 1;
            channel->request.served = UINT32_MAX;
            real(futex, &channel->request.served, FUTEX_WAKE, INT_MAX);
            return;
        }
        real(rt_sigtimedwait, &child_ended, NULL, &((struct timespec){0, LOOK_FOR_ORDER_NS}),
             sizeof child_ended);
    }
}

static void freeze(void) {
    struct channel_tryout *tryout = &channel->tryout;
    if (atomic_exchange(&tryout->frozen, 1))
        return;
    uint64_t all = UINT64_MAX, blocked;
    watchdog_stop();
    siblings_leave(); /* or the first try would wait for this process to come to rest */
    images_before_real_fork();
    real(rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof all);
    real(prctl, PR_SET_CHILD_SUBREAPER, 1);
    const char *command;
    static struct channel_target target; /* what the runtime has said so far */
    target = channel->target;
    for (;;) {
        uint32_t order = tryout->order;
        if (order % 2 == 0) {
            kill_descendants();
            tryout->rested = order;
            real(futex, &tryout->rested, FUTEX_WAKE, INT_MAX);
        } else {
            channel->target = target;
            command = write_files();
            if (must(real(clone, SIGCHLD), "cannot fork the target") == 0)
                break;
            watch_start(order);
        }
        await_order_after(order);
    }
    real(rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
    arch_trap_syscalls();
    images_in_real_child();
    siblings_join();
    watchdog_start();
    if (tryout->executes)
        execute(command);
    comparing = tryout->logs_words;
}

static bool is_due(void) {
    return role == ROLE_STARTING && channel->tryout.wanted && !channel->tryout.frozen;
}

void tryout_init(void) {
    if (is_due() && !channel->tryout.file_count)
        freeze();
    comparing = tryout_logs_words();
}

static bool is_bait(const char *text, size_t len) {
    for (; len && *text == '-'; len--)
        text++;
    return len >= 2 && (text[0] | 0x20) == TRYOUT_BAIT[0] && (text[1] | 0x20) == TRYOUT_BAIT[1];
}

static void log_word(const char *word, size_t len) {
    uint32_t at = atomic_fetch_add(&channel->tryout.words_len, len + 1);
    if (at + len < TRYOUT_WORDS_BYTES) {
        memcpy(channel->tryout.words + at, word, len);
        channel->tryout.words[at + len] = '\0';
    }
}

void tryout_note_path(const char *path) {
    if (is_due() && is_varied(path))
        freeze();
    for (const char *at = path; channel->tryout.logs_words && *at; at++)
        if (text_after(at, TRYOUT_BAIT))
            channel->tryout.names_path = true;
}

void tryout_note_comparison(const char *a, size_t a_len, const char *b, size_t b_len) {
    if (is_bait(a, a_len) && !is_bait(b, b_len))
        log_word(b, text_length(b, b_len));
    else if (is_bait(b, b_len) && !is_bait(a, a_len))
        log_word(a, text_length(a, a_len));
}
