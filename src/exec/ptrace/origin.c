#include "exec/ptrace/origin.h"

#include "exec/process/proc.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* syscall; int3 */
enum { CALL_AND_TRAP = 0xcc050f, CALL_BYTES = 2, TRAP = 0xcc };

/* glibc keeps a thread's id this far before its list of robust locks. */
enum { ID_BEFORE_ROBUST_LIST = 16 };

static uint64_t auxiliary(struct view vector, uint64_t type) {
    Elf64_auxv_t item;
    for (size_t at = 0; at + sizeof item <= vector.len; at += sizeof item) {
        memcpy(&item, vector.data + at, sizeof item);
        if (item.a_type == type)
            return item.a_un.a_val;
    }
    return 0;
}

static size_t count_descriptors(pid_t process) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", process);
    size_t count = 0;
    DIR *folder = opendir(path);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static bool put_code(const struct origin *origin, pid_t process, long word) {
    return ptrace(PTRACE_POKETEXT, process, origin->entry, word) == 0;
}

void origin_await(struct origin *origin, pid_t process) {
    if (origin->unfit)
        return;
    proc_read(&origin->text, process, "auxv");
    origin->entry = auxiliary(buf_view(&origin->text), AT_ENTRY);
    origin->descriptors = count_descriptors(process);
    origin->first_word = ptrace(PTRACE_PEEKTEXT, process, origin->entry, NULL);
    origin->has_loader = auxiliary(buf_view(&origin->text), AT_BASE);
    origin->unfit = !put_code(origin, process, TRAP);
    origin->awaited = origin->unfit ? 0 : process;
}

static uint64_t id_address(const struct origin *origin) {
    return origin->robust_list - ID_BEFORE_ROBUST_LIST;
}

/* What a library has opened or shared so far would carry one case over into the next. */
static bool is_fit(struct origin *origin, pid_t process) {
    if (!origin->has_loader)
        return true;
    return count_descriptors(process) == origin->descriptors &&
           !strstr(proc_read(&origin->text, process, "maps"), " rw-s ") &&
           !syscall(SYS_get_robust_list, process, &origin->robust_list, &origin->robust_list_len) &&
           (pid_t)ptrace(PTRACE_PEEKDATA, process, id_address(origin), NULL) == process;
}

static bool ready_at_entry(const struct origin *origin, pid_t process) {
    return put_code(origin, process, origin->first_word) &&
           ptrace(PTRACE_SETREGS, process, NULL, &origin->registers) == 0;
}

bool origin_take_trap(struct origin *origin, pid_t task, bool alone) {
    if (task != origin->awaited || ptrace(PTRACE_GETREGS, task, NULL, &origin->registers) != 0 ||
        --origin->registers.rip != origin->entry)
        return false;
    origin->awaited = 0;
    origin->held = task;
    origin->unfit = !alone || !origin_is_only_child(origin) || !is_fit(origin, task);
    if (origin->unfit) {
        origin->held = 0;
        ready_at_entry(origin, task);
    }
    return true;
}

static bool await_stop(pid_t process, int *status) {
    return TEMP_FAILURE_RETRY(waitpid(process, status, __WALL)) == process && WIFSTOPPED(*status);
}

/* Has a process at the entry make a system call. Signals that were sent to it are dropped. */
static long call(const struct origin *origin, pid_t process, long number, const uint64_t args[4]) {
    struct user_regs_struct r = origin->registers;
    r.rax = (uint64_t)number;
    r.rdi = args[0], r.rsi = args[1], r.rdx = args[2], r.r10 = args[3];
    if (ptrace(PTRACE_SETREGS, process, NULL, &r) != 0)
        return -1;
    int status;
    while (ptrace(PTRACE_CONT, process, NULL, NULL) == 0 && await_stop(process, &status))
        if (status >> 8 == SIGTRAP && ptrace(PTRACE_GETREGS, process, NULL, &r) == 0 &&
            r.rip > origin->entry + CALL_BYTES)
            return (long)r.rax;
    return -1;
}

/* As libc's fork() does it, but for the parent. */
pid_t origin_fork(struct origin *origin) {
    uint64_t flags = CLONE_PARENT | SIGCHLD;
    if (origin->has_loader)
        flags |= CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;
    if (!put_code(origin, origin->held, CALL_AND_TRAP))
        return 0;
    origin->forks++;
    pid_t child =
        (pid_t)call(origin, origin->held, SYS_clone, (uint64_t[]){flags, 0, 0, id_address(origin)});
    const uint64_t robust_list[4] = {origin->robust_list, origin->robust_list_len};
    bool born =
        child > 0 && await_stop(child, &(int){0}) && setpgid(child, child) == 0 &&
        (!origin->has_loader || call(origin, child, SYS_set_robust_list, robust_list) == 0) &&
        ready_at_entry(origin, child);
    if (child > 0 && !born)
        kill(child, SIGKILL);
    return born ? child : 0;
}

bool origin_is_only_child(struct origin *origin) {
    char *rest = (char *)proc_read(&origin->text, getpid(), "children");
    return strtol(rest, &rest, 10) == origin->held && !strtol(rest, NULL, 10);
}

void origin_give_up(struct origin *origin) {
    if (origin->held && kill(origin->held, SIGKILL) == 0)
        ptrace(PTRACE_CONT, origin->held, NULL, NULL);
    origin->held = 0;
    origin->unfit = true;
}
