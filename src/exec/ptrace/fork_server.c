#include "exec/ptrace/fork_server.h"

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

static bool put_code(const struct fork_server *server, pid_t process, long word) {
    return ptrace(PTRACE_POKETEXT, process, server->entry, word) == 0;
}

void fork_server_await(struct fork_server *server, pid_t process) {
    if (server->unfit)
        return;
    proc_read(&server->text, process, "auxv");
    server->entry = auxiliary(buf_view(&server->text), AT_ENTRY);
    server->descriptors = count_descriptors(process);
    server->first_word = ptrace(PTRACE_PEEKTEXT, process, server->entry, NULL);
    server->has_loader = auxiliary(buf_view(&server->text), AT_BASE);
    server->unfit = !put_code(server, process, TRAP);
    server->awaited = server->unfit ? 0 : process;
}

static uint64_t id_address(const struct fork_server *server) {
    return server->robust_list - ID_BEFORE_ROBUST_LIST;
}

/* Whether a fork of this process is as good as a new start. It is not if a library has opened a
 * descriptor or mapped shared memory, through which one case would affect the next. */
static bool is_fit(struct fork_server *server, pid_t process) {
    if (!server->has_loader)
        return true;
    return count_descriptors(process) == server->descriptors &&
           !strstr(proc_read(&server->text, process, "maps"), " rw-s ") &&
           !syscall(SYS_get_robust_list, process, &server->robust_list, &server->robust_list_len) &&
           (pid_t)ptrace(PTRACE_PEEKDATA, process, id_address(server), NULL) == process;
}

static bool ready_at_entry(const struct fork_server *server, pid_t process) {
    return put_code(server, process, server->first_word) &&
           ptrace(PTRACE_SETREGS, process, NULL, &server->registers) == 0;
}

bool fork_server_take_trap(struct fork_server *server, pid_t task, bool alone) {
    if (task != server->awaited || ptrace(PTRACE_GETREGS, task, NULL, &server->registers) != 0 ||
        --server->registers.rip != server->entry)
        return false;
    server->awaited = 0;
    server->held = task;
    server->unfit = !alone || !fork_server_is_only_child(server) || !is_fit(server, task);
    if (server->unfit) {
        server->held = 0;
        ready_at_entry(server, task);
    }
    return true;
}

static bool await_stop(pid_t process, int *status) {
    return TEMP_FAILURE_RETRY(waitpid(process, status, __WALL)) == process && WIFSTOPPED(*status);
}

/* Has a process at the entry make a system call. Signals that were sent to it are dropped. */
static long call(const struct fork_server *server, pid_t process, long number,
                 const uint64_t args[4]) {
    struct user_regs_struct r = server->registers;
    r.rax = (uint64_t)number;
    r.rdi = args[0], r.rsi = args[1], r.rdx = args[2], r.r10 = args[3];
    if (ptrace(PTRACE_SETREGS, process, NULL, &r) != 0)
        return -1;
    int status;
    while (ptrace(PTRACE_CONT, process, NULL, NULL) == 0 && await_stop(process, &status))
        if (status >> 8 == SIGTRAP && ptrace(PTRACE_GETREGS, process, NULL, &r) == 0 &&
            r.rip > server->entry + CALL_BYTES)
            return (long)r.rax;
    return -1;
}

/* As libc's fork() does it, but for the parent. */
pid_t fork_server_fork(struct fork_server *server) {
    uint64_t flags = CLONE_PARENT | SIGCHLD;
    if (server->has_loader)
        flags |= CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;
    if (!put_code(server, server->held, CALL_AND_TRAP))
        return 0;
    server->forks++;
    pid_t child =
        (pid_t)call(server, server->held, SYS_clone, (uint64_t[]){flags, 0, 0, id_address(server)});
    const uint64_t robust_list[4] = {server->robust_list, server->robust_list_len};
    bool born =
        child > 0 && await_stop(child, &(int){0}) && setpgid(child, child) == 0 &&
        (!server->has_loader || call(server, child, SYS_set_robust_list, robust_list) == 0) &&
        ready_at_entry(server, child);
    if (child > 0 && !born)
        kill(child, SIGKILL);
    return born ? child : 0;
}

bool fork_server_is_only_child(struct fork_server *server) {
    char *rest = (char *)proc_read(&server->text, getpid(), "children");
    return strtol(rest, &rest, 10) == server->held && !strtol(rest, NULL, 10);
}

void fork_server_give_up(struct fork_server *server) {
    if (server->held && kill(server->held, SIGKILL) == 0)
        ptrace(PTRACE_CONT, server->held, NULL, NULL);
    server->held = 0;
    server->unfit = true;
}
