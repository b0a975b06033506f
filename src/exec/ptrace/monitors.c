#include "exec/ptrace/monitors.h"

#include "base/reader.h"
#include "exec/process/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Followed by the text, the stack and the maps. */
struct logged_notice {
    uint32_t monitor;
    uint32_t text_len, stack_len, maps_len;
    uint64_t numbers[NOTICE_NUMBERS];
    uint64_t registers[CRASH_REGISTERS];
};

static bool is_on(const struct live_monitors *monitors, enum monitor monitor) {
    return monitors->on >> monitor & 1;
}

void monitors_clear(struct live_monitors *monitors) {
    monitors->log.len = monitors->count = 0;
}

/* The notice gets the place of the thread, unless that is 0. */
static void post(struct live_monitors *monitors, struct logged_notice notice, const char *text,
                 pid_t thread) {
    struct crash_evidence place = {0};
    if (thread && is_on(monitors, MONITOR_PLACES))
        evidence_take(&place, thread);
    const struct view parts[] = {view_of(&notice, sizeof notice), view_of_text(text),
                                 buf_view(&place.stack), buf_view(&place.maps)};
    notice.text_len = (uint32_t)parts[1].len;
    notice.stack_len = (uint32_t)place.stack.len;
    notice.maps_len = (uint32_t)place.maps.len;
    memcpy(notice.registers, place.position.registers, sizeof notice.registers);

    size_t len_before = monitors->log.len;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buf_add(&monitors->log, parts[i]);
    if (monitors->count == NOTICE_LOG_MAX_NOTICES || monitors->log.len > NOTICE_LOG_MAX_BYTES)
        monitors->log.len = len_before;
    else
        monitors->count++;
    crash_evidence_free(&place);
}

void notice_list_read(struct notice_list *list, struct view log) {
    struct reader reader = {log};
    for (list->count = 0; list->count < NOTICE_LOG_MAX_NOTICES; list->count++) {
        struct notice *notice = &list->notices[list->count];
        struct crash *place = &list->places[list->count];
        struct logged_notice logged;
        if (!reader_copy(&reader, &logged, sizeof logged) || logged.monitor >= MONITORS ||
            !reader_take(&reader, logged.text_len, &notice->text) ||
            !reader_take(&reader, logged.stack_len, &place->stack) ||
            !reader_take(&reader, logged.maps_len, &place->maps))
            return;
        notice->monitor = logged.monitor;
        notice->place = logged.stack_len ? place : NULL;
        memcpy(notice->numbers, logged.numbers, sizeof notice->numbers);
        memcpy(place->registers, logged.registers, sizeof place->registers);
    }
}

/* Commands */

static struct logged_notice notice_of(enum monitor monitor, unsigned event) {
    return (struct logged_notice){monitor, .numbers = {event}};
}

static void read_link(pid_t thread, const char *name, char path[PATH_MAX]) {
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/%s", thread, name);
    ssize_t len = readlink(link, path, PATH_MAX - 1);
    path[MAX(len, (ssize_t)0)] = '\0';
}

void monitors_note_fork(struct live_monitors *monitors, pid_t thread) {
    if (is_on(monitors, MONITOR_COMMANDS) && is_on(monitors, MONITOR_PLACES))
        post(monitors, notice_of(MONITOR_COMMANDS, COMMAND_FORKED), "", thread);
}

static void read_command_line(pid_t thread, uint64_t arguments, struct buf *line) {
    uint64_t argument;
    for (size_t i = 0;
         i < COMMAND_MAX_ARGUMENTS && line->len + 1 < COMMAND_MAX_BYTES &&
         tracee_read(thread, arguments + i * sizeof argument, &argument, sizeof argument) &&
         argument;
         i++) {
        buf_add_text(line, i ? " " : "");
        tracee_read_string(thread, argument, COMMAND_MAX_BYTES - line->len - 1, line);
    }
}

void monitors_note_exec(struct live_monitors *monitors, pid_t thread) {
    struct user_regs_struct r;
    if (!is_on(monitors, MONITOR_COMMANDS) || !tracee_registers(thread, &r))
        return;
    bool has_folder = r.orig_rax == SYS_execveat;
    struct buf path = {0}, line = {0};
    tracee_read_string(thread, has_folder ? r.rsi : r.rdi, PATH_MAX, &path);
    if (watched_is_marker(buf_text(&path))) {
        char program[PATH_MAX];
        read_link(thread, "exe", program);
        post(monitors, notice_of(MONITOR_COMMANDS, COMMAND_RAN), program, 0);
    } else {
        read_command_line(thread, has_folder ? r.rdx : r.rsi, &line);
        if (strstr(buf_text(&line), MARKER_NAME))
            post(monitors, notice_of(MONITOR_COMMANDS, COMMAND_PASSED), buf_text(&line), 0);
    }
    buf_free(&line);
    buf_free(&path);
}

/* Paths */

static void judge_path(struct live_monitors *monitors, pid_t thread, enum file_act act,
                       const char *path) {
    if (watched_is_escape(monitors->roots, act, path))
        post(monitors, notice_of(MONITOR_PATHS, act), path, thread);
}

/* A descriptor that only names a file gives no access to it. */
static bool is_open_file(pid_t thread, int fd, const char *path) {
    char name[32];
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    struct buf info = {0};
    const char *flags = strstr(proc_read(&info, thread, name), "flags:");
    bool gives_access = flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_PATH);
    buf_free(&info);
    struct stat status;
    return gives_access && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void note_descriptor(struct live_monitors *monitors, pid_t thread, enum file_act act,
                            int fd) {
    char path[PATH_MAX];
    proc_fd_link(thread, fd, path, sizeof path);
    if (act == FILE_LISTED || (watched_is_canary(path) && is_open_file(thread, fd, path)))
        judge_path(monitors, thread, act, path);
}

/* The kernel gives up on a ".." if anything on the machine is renamed or mounted meanwhile. */
static int open_within(int root_fd, const char *path) {
    enum { MAX_TRIES = 10000 };
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    for (unsigned tries = 1;; tries++) {
        int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
        if (fd >= 0 || errno != EAGAIN || tries == MAX_TRIES)
            return fd;
    }
}

/* Follows the path as the thread would, which may have a root of its own. */
static void find_real_folder(pid_t thread, int start, const char *given, char real[PATH_MAX]) {
    char root[PATH_MAX], base[PATH_MAX] = "";
    read_link(thread, "root", root);
    if (*given != '/' && start == AT_FDCWD)
        read_link(thread, "cwd", base);
    else if (*given != '/')
        proc_fd_link(thread, start, base, sizeof base);
    char *whole = xprintf("/%s/%s", watched_after(base, root) ?: base, given);
    int root_fd = open(root, O_PATH | O_CLOEXEC);
    int fd = open_within(root_fd, whole);
    proc_fd_link(getpid(), fd, real, PATH_MAX);
    close(fd);
    close(root_fd);
    free(whole);
}

/* The file may be gone by now, but its folder is still there. */
static void note_change(struct live_monitors *monitors, pid_t thread, int start, uint64_t address) {
    struct buf text = {0};
    tracee_read_string(thread, address, PATH_MAX, &text);
    const char *given = buf_text(&text), *name = watched_last_name(given);
    if (watched_is_canary(given)) {
        char *folder = view_to_text(view_of(given, (size_t)(name - given)));
        char real[PATH_MAX];
        find_real_folder(thread, start, folder, real);
        char *path = xprintf("%s%s%s", real, *real && real[1] ? "/" : "", name);
        judge_path(monitors, thread, FILE_CHANGED, path);
        free(path);
        free(folder);
    }
    buf_free(&text);
}

void monitors_note_file_call(struct live_monitors *monitors, pid_t thread,
                             const struct user_regs_struct *r) {
    const struct file_call *call = file_call_of(r->orig_rax);
    const uint64_t arguments[] = {(uint64_t)AT_FDCWD, r->rdi, r->rsi, r->rdx, r->r10};
    if (!is_on(monitors, MONITOR_PATHS) || !call || (int64_t)r->rax < 0)
        return;
    if (call->act == FILE_OPENED)
        note_descriptor(monitors, thread, FILE_OPENED, (int)r->rax);
    else if (call->act == FILE_LISTED && r->rax)
        note_descriptor(monitors, thread, FILE_LISTED, (int)r->rdi);
    for (size_t i = 0; i < COUNT_OF(call->changed) && call->changed[i].path; i++)
        note_change(monitors, thread, (int)arguments[call->changed[i].folder],
                    arguments[call->changed[i].path]);
}

/* Costs */

void monitors_note_cost(struct live_monitors *monitors, uint64_t ns, uint64_t bytes) {
    if (is_on(monitors, MONITOR_COSTS) && ns >= COST_LEAST_NS)
        post(monitors, (struct logged_notice){MONITOR_COSTS, .numbers = {ns, bytes}}, "", 0);
}
