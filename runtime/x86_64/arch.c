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

void context_make(struct cpu_context *context, void *stack_top, void (*entry)(void)) {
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

/* What rt_sigreturn finds on the stack. The vector registers lie above it. */
struct signal_frame {
    void (*return_address)(void);
    ucontext_t ucontext;
    siginfo_t info;
};

/* The kernel's own bytes at the end of the legacy area say how large the whole is. */
static size_t vector_state_size(const struct _libc_fpstate *state) {
    const struct _fpx_sw_bytes *extent = (const struct _fpx_sw_bytes *)(state + 1) - 1;
    return extent->magic1 == FP_XSTATE_MAGIC1 ? extent->extended_size : sizeof *state;
}

void arch_move_signal_frame(uintptr_t stack_top, signal_handler handler, const siginfo_t *info,
                            const void *ucontext) {
    enum { VECTOR_ALIGNMENT = 64, STACK_ALIGNMENT = 16 };
    const struct _libc_fpstate *state = ((const ucontext_t *)ucontext)->uc_mcontext.fpregs;
    size_t size = vector_state_size(state);
    uintptr_t state_copy = (stack_top - size) & -(uintptr_t)VECTOR_ALIGNMENT;
    uintptr_t aligned = (state_copy - sizeof(struct signal_frame)) & -(uintptr_t)STACK_ALIGNMENT;
    struct signal_frame *frame = (struct signal_frame *)(aligned - sizeof frame->return_address);

    memcpy(&frame->ucontext, ucontext, offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t));
    frame->ucontext.uc_mcontext.fpregs = memcpy((void *)state_copy, state, size);
    frame->info = *info;
    frame->return_address = signal_return;
    __asm__ volatile("mov %0, %%rsp; jmp *%1"
                     :
                     : "r"(frame), "r"(handler), "D"(info->si_signo), "S"(&frame->info),
                       "d"(&frame->ucontext)
                     : "memory");
    __builtin_unreachable();
}

bool arch_is_privileged(uintptr_t pc) {
    const uint8_t *op = (const uint8_t *)pc;
    while (*op == 0x66 || *op == 0xf2 || *op == 0xf3 || (*op & 0xf0) == 0x40) /* prefixes */
        op++;
    switch (op[0] == 0x0f ? 0x0f00 | op[1] : op[0]) {
    case 0x6c ... 0x6f:     /* ins, outs */
    case 0xcd:              /* int */
    case 0xe4 ... 0xe7:     /* in, out */
    case 0xec ... 0xef:     /* the same, through dx */
    case 0xf4:              /* hlt */
    case 0xfa ... 0xfb:     /* cli, sti */
    case 0x0f00 ... 0x0f01: /* descriptor tables */
    case 0x0f06 ... 0x0f09: /* clts, sysret, invd, wbinvd */
    case 0x0f20 ... 0x0f23: /* control and debug registers */
    case 0x0f30 ... 0x0f33: /* wrmsr, rdtsc, rdmsr, rdpmc */
        return true;
    default:
        return false;
    }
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

/* For syscall_entry. */
const struct registers *stack_fill_call;
uint64_t stack_fill_word;

void arch_fill_stack_on_return(const struct registers *call, uint8_t byte) {
    stack_fill_call = call;
    stack_fill_word = byte * 0x0101010101010101UL;
}
