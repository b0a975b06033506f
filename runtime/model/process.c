#include "model/process.h"

#include "base/role.h"
#include "model/clock.h"
#include "model/listener.h"
#include "model/object.h"
#include "model/random.h"
#include "model/signal.h"
#include "model/socket.h"
#include "model/syscall.h"
#include "model/undo.h"
#include "model/upcalls.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { MAX_CASE_CHILDREN = 64, FOLLOWED_PID_STEP = 20000 };
enum { GET_AUXILIARY_VECTOR = 0x41555856 }; /* PR_GET_AUXV, which older headers lack */

static int pid, parent_pid, group_id, session_id;
static int master_pid; /* the parent from which a listener was inherited, or 0 */
static bool followed;
static unsigned children;
static bool keeps_capabilities, gains_no_privileges;

/* posix_spawn() waits for a child that shares its memory, and that leaves an error on its stack if
 * it cannot execute the program. The child has only a copy here, and so sends that part back. */
static struct spawner_frames {
    void *stack;
    bool have_changed;
    char bytes[1024];
} * spawner_frames;

static KEPT int case_children[MAX_CASE_CHILDREN];
static KEPT size_t case_child_count;

void process_init(void) {
    pid = (int)real(getpid);
    parent_pid = (int)real(getppid);
    group_id = (int)real(getpgid, 0);
    session_id = (int)real(getsid, 0);
}

int process_id(void) {
    return pid;
}

bool process_followed(void) {
    return followed;
}

bool process_has_children(void) {
    return children;
}

bool process_has_case_children(void) {
    return case_child_count;
}

bool process_case_children_running(void) {
    for (size_t i = 0; i < case_child_count; i++) {
        siginfo_t info = {0};
        if (real(waitid, P_PID, case_children[i], &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
            !info.si_pid)
            return true;
    }
    return false;
}

void process_forget_case_children(void) {
    case_child_count = 0;
}

bool process_has_master(void) {
    return master_pid && real(kill, master_pid, 0) != -ESRCH;
}

SYSCALL(exit_group, int status) {
    if (spawner_frames) {
        memcpy(spawner_frames->bytes, spawner_frames->stack, sizeof spawner_frames->bytes);
        spawner_frames->have_changed = true;
    }
    upcall_exit(status);
}

static void become_child(int new_pid, bool really) {
    parent_pid = pid;
    pid = new_pid;
    children = 0;
    task_forked(pid, really);
    signal_forked();
    alarms_forked();
    random_forked(true);
}

/* The parent of a fork for one connection only goes back to its listener, so leave it out. */
static long follow(void) {
    followed = true;
    descriptors_each(pipe_pin);
    become_child(pid + FOLLOWED_PID_STEP, false);
    return 0;
}

static void share(struct object *object) {
    if (object->type->share)
        object->type->share(object);
}

static long fork_really(unsigned long flags) {
    if (driven() && case_child_count == MAX_CASE_CHILDREN)
        return -EAGAIN;
    require_fork("fork");
    descriptors_each(share);
    signal_collect(); /* so that all that arrives in the child is meant for it */
    upcall_forking();
    long child = real(clone, flags | SIGCHLD);
    if (child >= 0 && driven())
        real(setpgid, child, child); /* on both sides, since either may come first */
    if (child > 0) {
        children++;
        random_forked(false);
        if (driven()) {
            case_children[case_child_count++] = (int)child;
            undo_started((int)child);
        }
    } else if (child == 0) {
        role = driven() ? ROLE_CHILD : role;
        process_forget_case_children();
        arch_trap_syscalls();
        master_pid = listeners_exist() ? pid : 0;
        become_child((int)real(getpid), true);
    }
    upcall_forked(child);
    return child;
}

static long spawn(void) {
    long mapped = real(mmap, NULL, sizeof *spawner_frames, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (mapped < 0)
        return mapped;
    struct spawner_frames *frames = (struct spawner_frames *)mapped;
    frames->stack = (void *)registers_sp(current->call);
    long child = fork_really(CLONE_VFORK);
    if (child == 0) {
        spawner_frames = frames;
        return 0;
    }
    if (frames->have_changed)
        memcpy(frames->stack, frames->bytes, sizeof frames->bytes);
    real(munmap, frames, sizeof *frames);
    return child;
}

static long start_thread(unsigned long flags, uintptr_t stack, int *parent_tid, uint32_t *child_tid,
                         uintptr_t tls) {
    if (!stack || !(flags & CLONE_VM))
        return -EINVAL;
    struct task *task =
        task_spawn(current->call, stack, flags & CLONE_SETTLS ? tls : current->thread_pointer);
    if (flags & CLONE_PARENT_SETTID)
        *parent_tid = task->tid;
    if (flags & CLONE_CHILD_SETTID)
        *child_tid = task->tid;
    if (flags & CLONE_CHILD_CLEARTID)
        task->clear_tid = child_tid;
    return task->tid;
}

/* A child that would share our memory until it execs gets a copy. No child gets namespaces. */
SYSCALL(clone, unsigned long flags, uintptr_t stack, int *parent_tid, uint32_t *child_tid,
        uintptr_t tls) {
    if (flags & CLONE_THREAD)
        return start_thread(flags, stack, parent_tid, child_tid, tls);
    bool follows = driven() && !(flags & CLONE_VFORK) && !followed && socket_take_accepted();
    bool spawns = flags & CLONE_VFORK && flags & CLONE_VM && stack;
    long child = follows ? follow() : spawns ? spawn() : fork_really(0);
    if (child > 0 && flags & CLONE_PARENT_SETTID)
        *parent_tid = (int)child;
    if (child == 0 && flags & CLONE_CHILD_SETTID)
        *child_tid = pid;
    if (child == 0 && stack) {
        const struct registers *call = current->call;
        current->call = NULL;
        current->guard = NULL;
        registers_resume_child(call, stack);
    }
    return child;
}

SYSCALL(fork, void) {
    return sys_clone(SIGCHLD, 0, NULL, NULL, 0);
}

SYSCALL(vfork, void) {
    return sys_clone(CLONE_VFORK | SIGCHLD, 0, NULL, NULL, 0);
}

/* In a clone, the children of a snapshot seem to run for ever. */
static long await_child(int options, long result) {
    if (!children || (result == -ECHILD && !driven()))
        return -ECHILD;
    if (result < 0 && result != -ECHILD)
        return result;
    if (options & WNOHANG)
        return 0;
    current->watching = WATCH_OUTSIDE;
    return task_await_event(NEVER) < 0 ? -ERESTART_CALL : 1;
}

SYSCALL(wait4, int which, int *status, int options, struct rusage *usage) {
    for (;;) {
        long result = children ? real(wait4, which > 0 ? which : -1, status, WNOHANG) : 0;
        if (result > 0) {
            children--;
            if (usage)
                *usage = (struct rusage){0};
            signal_collect();
            return result;
        }
        if ((result = await_child(options, result)) <= 0)
            return result;
    }
}

SYSCALL(waitid, int kind, int which, siginfo_t *info, int options) {
    for (;;) {
        siginfo_t found = {0};
        long result = children ? real(waitid, kind, which, &found, options | WNOHANG) : 0;
        if (info)
            *info = found;
        if (found.si_pid) {
            children -= !(options & WNOWAIT);
            return 0;
        }
        if ((result = await_child(options, result)) <= 0)
            return result;
    }
}

static bool is_case_child(int which) {
    for (size_t i = 0; i < case_child_count; i++)
        if (case_children[i] == which)
            return true;
    return false;
}

static long send_to(struct task *task, int signal, int code, union sigval value) {
    if (signal && !signal_exists(signal))
        return -EINVAL;
    if (signal)
        signal_send(task, (struct signal_cause){signal, code, pid, value});
    return 0;
}

/* A case reaches only what it started itself, and so never a snapshot. */
SYSCALL(kill, int which, int signal) {
    if (which == pid || which == 0 || which == -group_id)
        return send_to(NULL, signal, SI_USER, (union sigval){0});
    if (which > 0 && (role == ROLE_STARTING || is_case_child(which)))
        return real(kill, which, signal);
    return which == parent_pid ? 0 : -ESRCH;
}

SYSCALL(tkill, int tid, int signal) {
    struct task *task = task_find(tid);
    return task ? send_to(task, signal, SI_TKILL, (union sigval){0}) : -ESRCH;
}

SYSCALL(tgkill, int which, int tid, int signal) {
    return which == pid ? sys_tkill(tid, signal) : -ESRCH;
}

SYSCALL(rt_sigqueueinfo, int which, int signal, const siginfo_t *info) {
    return which == pid ? send_to(NULL, signal, info->si_code, info->si_value) : -ESRCH;
}

SYSCALL(rt_tgsigqueueinfo, int which, int tid, int signal, const siginfo_t *info) {
    struct task *task = which == pid ? task_find(tid) : NULL;
    return task ? send_to(task, signal, info->si_code, info->si_value) : -ESRCH;
}

SYSCALL(getpid, void) {
    return pid;
}

SYSCALL(getppid, void) {
    return parent_pid;
}

SYSCALL(getpgrp, void) {
    return group_id;
}

SYSCALL(getpgid, void) {
    return group_id;
}

SYSCALL(getsid, void) {
    return session_id;
}

SYSCALL(setpgid, int which, int group) {
    if (!which || which == pid)
        group_id = group ? group : pid;
    return 0;
}

/* The first process leads its group only because of how we start it, so this never fails. */
SYSCALL(setsid, void) {
    return session_id = group_id = pid;
}

/* Settings that would confine the process, or its snapshot, are taken and do nothing. */
SYSCALL(prctl, int option, long a, long b, long c, long d) {
    switch (option) {
    case PR_SET_NAME:
        text_put(current->name, current->name + sizeof current->name, (const char *)a);
        return 0;
    case PR_GET_NAME:
        if (!*current->name)
            break;
        memcpy((void *)a, current->name, sizeof current->name);
        return 0;
    case PR_SET_KEEPCAPS:
        keeps_capabilities = a;
        return 0;
    case PR_GET_KEEPCAPS:
        return keeps_capabilities;
    case PR_SET_NO_NEW_PRIVS:
        gains_no_privileges = true;
        return 0;
    case PR_GET_NO_NEW_PRIVS:
        return gains_no_privileges;
    case GET_AUXILIARY_VECTOR:
    case PR_GET_DUMPABLE:
    case PR_GET_PDEATHSIG:
    case PR_CAPBSET_READ:
    case PR_GET_TIMERSLACK:
    case PR_GET_CHILD_SUBREAPER:
        break;
    case PR_SET_SYSCALL_USER_DISPATCH:
        return -EINVAL;
    default:
        return 0;
    }
    return real(prctl, option, a, b, c, d);
}
