/* The table of system calls. The rule that keeps rewinding sound: a call is modelled, or undone,
 * or harmless, or it calls require_fork(). One that is in no table fails with ENOSYS. */
#pragma once

#include "x86_64/arch.h"

struct syscall_entry {
    long number;
    void (*handler)(void);
};

/* Defines a handler, with the call's own parameters: SYSCALL(close, int fd) { ... }
 * It may use the target's pointers as they are: a fault makes the call fail with EFAULT. */
#define SYSCALL(name, ...)                                                                         \
    static long sys_##name(__VA_ARGS__);                                                           \
    __attribute__((used, section("syscalls"))) static const struct syscall_entry entry_##name = {  \
        SYS_##name, (void (*)(void))sys_##name};                                                   \
    static long sys_##name(__VA_ARGS__)

/* A handler's result when a signal came first: the call starts again if that has SA_RESTART. */
enum { ERESTART_CALL = 512 };

void syscall_init(void);
long syscall_dispatch(struct registers *registers);

void failed_calls_note(const struct registers *call, long error);

/* From a fault's handler: if the model was following a pointer of the target's, does not return. */
void syscall_recover(void);

/* The work that the model did for the target, which rises with each call. */
extern uint32_t syscall_count;

/* Sets the handlers of the calls that go to the kernel much as they are. */
void passthrough_init(syscall_handler *table);
