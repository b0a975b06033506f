/* Signals that are provoked on purpose, and real faults that a handler catches. */
#include "commands.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096, UD2_BYTES = 2 };

static sigjmp_buf back;
static volatile char *volatile nowhere, *volatile guard;

static void on(int signal, void (*handler)(int, siginfo_t *, void *), int flags) {
    sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
              NULL);
}

#define HANDLER(name)                                                                              \
    static void name(int signal __attribute__((unused)), siginfo_t *info __attribute__((unused)),  \
                     void *context __attribute__((unused)))

HANDLER(jump_back) {
    siglongjmp(back, 1);
}

HANDLER(do_nothing) {
}

HANDLER(skip_instruction) {
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += UD2_BYTES;
}

HANDLER(open_guard) {
    mprotect((void *)guard, PAGE, PROT_READ | PROT_WRITE);
}

HANDLER(leave) {
    _exit(0);
}

HANDLER(give_up) {
    abort();
}

HANDLER(raise_again) {
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
}

HANDLER(stay) {
    for (;;)
        pause();
}

#define PROVOKE(name, signal, handler, action)                                                     \
    COMMAND name(int client) {                                                                     \
        (void)client;                                                                              \
        on(signal, handler, 0);                                                                    \
        if (!sigsetjmp(back, 1)) {                                                                 \
            action;                                                                                \
        }                                                                                          \
    }

PROVOKE(probe_and_jump, SIGILL, jump_back, __asm__ volatile("ud2"))
PROVOKE(probe_and_skip, SIGILL, skip_instruction, __asm__ volatile("ud2"))
PROVOKE(probe_privileged, SIGSEGV, jump_back, __asm__ volatile("hlt"))
PROVOKE(trap_and_return, SIGTRAP, do_nothing, __asm__ volatile("int3"))
PROVOKE(send_and_return, SIGSEGV, do_nothing, raise(SIGSEGV))
PROVOKE(send_and_jump, SIGFPE, jump_back, raise(SIGFPE))

PROVOKE(probe_and_exit, SIGILL, leave, __asm__ volatile("ud2"))
PROVOKE(probe_and_abort, SIGILL, give_up, __asm__ volatile("ud2"))
PROVOKE(probe_and_raise, SIGILL, raise_again, __asm__ volatile("ud2"))
PROVOKE(probe_for_ever, SIGILL, do_nothing, __asm__ volatile("ud2"))
PROVOKE(send_and_exit, SIGBUS, leave, raise(SIGBUS))
PROVOKE(abort_and_jump, SIGABRT, jump_back, abort())
PROVOKE(fault_and_jump, SIGSEGV, jump_back, *nowhere = 1)
PROVOKE(fault_and_return, SIGSEGV, do_nothing, *nowhere = 1)
PROVOKE(fault_and_exit, SIGSEGV, leave, *nowhere = 1)
PROVOKE(fault_and_raise, SIGSEGV, raise_again, *nowhere = 1)
PROVOKE(fault_and_stay, SIGSEGV, stay, *nowhere = 1)
PROVOKE(wild_pointer_and_jump, SIGSEGV, jump_back, nowhere[1UL << 62] = 1)

COMMAND touch_guard(int client) {
    static char stack[16 * PAGE];
    (void)client;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    on(SIGSEGV, open_guard, SA_ONSTACK);
    guard = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 10; i++) {
        guard[0]++;
        mprotect((void *)guard, PAGE, PROT_NONE);
    }
}

COMMAND probe_and_then_fault(int client) {
    probe_and_jump(client);
    *nowhere = 1;
}

static const struct named_command commands[] = {
    NAMED(probe_and_jump),  NAMED(probe_and_skip),       NAMED(probe_privileged),
    NAMED(trap_and_return), NAMED(send_and_return),      NAMED(send_and_jump),
    NAMED(probe_and_exit),  NAMED(probe_and_abort),      NAMED(probe_and_raise),
    NAMED(probe_for_ever),  NAMED(send_and_exit),        NAMED(abort_and_jump),
    NAMED(fault_and_jump),  NAMED(fault_and_return),     NAMED(fault_and_exit),
    NAMED(fault_and_raise), NAMED(fault_and_stay),       NAMED(wild_pointer_and_jump),
    NAMED(touch_guard),     NAMED(probe_and_then_fault), {0}};

int main(void) {
    probe_and_jump(-1); /* as a library does when it is loaded */
    return serve_commands(listen_on_loopback(), commands);
}
