#include "x86_64/arch.h"

#include "model/syscall.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <elf.h>
#include <sys/prctl.h>

enum { RESTORER_FLAG = 0x04000000, TRAP_BY_DISPATCH = 2 };
enum { RSEQ_LEAVE = 1, RSEQ_BYTES = 32, RSEQ_SIGNATURE = 0x53053053 };

extern char allowed_begin[], allowed_end[];
extern const ptrdiff_t __rseq_offset __attribute__((weak, visibility("default")));
void signal_return(void);

static bool has_fsbase_instructions;
static KEPT uintptr_t loaded_thread_pointer;

void arch_init(const uintptr_t *auxv) {
    for (; auxv[0] != AT_NULL; auxv += 2)
        if (auxv[0] == AT_HWCAP2)
            has_fsbase_instructions = auxv[1] & HWCAP2_FSGSBASE;
    real(arch_prctl, ARCH_GET_FS, &loaded_thread_pointer);
    arch_choose_loops();
}

uintptr_t arch_thread_pointer(void) {
    return loaded_thread_pointer;
}

void arch_set_thread_pointer(uintptr_t pointer) {
    if (pointer == loaded_thread_pointer)
        return;
    loaded_thread_pointer = pointer;
    if (has_fsbase_instructions)
        __asm__ volatile("wrfsbase %0" : : "r"(pointer) : "memory");
    else
        real(arch_prctl, ARCH_SET_FS, pointer);
}

void arch_leave_rseq(void) {
    if (&__rseq_offset)
        real(rseq, loaded_thread_pointer + __rseq_offset, RSEQ_BYTES, RSEQ_LEAVE, RSEQ_SIGNATURE);
}

void registers_to_dwarf(const struct registers *r, uint64_t *dwarf) {
    const uint64_t ordered[] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
                                r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
                                r->r12, r->r13, r->r14, r->r15, r->rip};
    memcpy(dwarf, ordered, sizeof ordered);
}

struct switch_frame {
    uint32_t mxcsr;
    uint32_t x87_control;
    uint64_t preserved[6];
    void (*resume)(void);
    uint64_t no_caller;
};

void context_make(struct context *context, void *stack_top, void (*entry)(void)) {
    struct switch_frame *frame = (struct switch_frame *)((uintptr_t)stack_top & -16UL) - 1;
    *frame = (struct switch_frame){.mxcsr = __builtin_ia32_stmxcsr(), .resume = entry};
    __asm__("fnstcw %0" : "+m"(frame->x87_control));
    context->sp = frame;
}

void arch_handle_signal(int signal, signal_handler handler, uint64_t flags, uint64_t mask) {
    struct kernel_action action = {handler, flags | SA_SIGINFO | RESTORER_FLAG, signal_return,
                                   mask};
    real(rt_sigaction, signal, &action, 0, sizeof mask);
}

static void on_trap(int signal, siginfo_t *info, void *ucontext) {
    (void)signal;
    if (info->si_code != TRAP_BY_DISPATCH)
        return;
    struct registers *registers = registers_of(ucontext);
    registers->r11 = registers->rip; /* as syscall_entry has it */
    registers->rax = syscall_dispatch(registers);
}

void arch_handle_traps(void) {
    arch_handle_signal(SIGSYS, on_trap, SA_NODEFER, 0);
}

void arch_trap_syscalls(void) {
    must(real(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, allowed_begin,
              allowed_end - allowed_begin),
         "the kernel has no Syscall User Dispatch; use Linux 5.11 or later");
}

size_t arch_count_calls(struct range code, uintptr_t function) {
    size_t count = 0;
    for (uintptr_t at = code.begin; at + 5 <= code.end; at++) {
        int32_t distance;
        __builtin_memcpy(&distance, (void *)(at + 1), sizeof distance);
        count += *(uint8_t *)at == 0xe8 && at + 5 + distance == function;
    }
    return count;
}
