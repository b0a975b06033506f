#include "exec/ptrace/faults.h"

#include "binary/unwind.h"
#include "exec/process/proc.h"

#include <sys/syscall.h>

/* A handler may grant access in stages: first to read, say, and then to write. */
enum { MAX_RETRIES = 4, MAX_HANDLER_FRAMES = 64 };

bool signal_is_fault(int signal) {
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
           signal == SIGTRAP || signal == SIGSYS;
}

static bool was_sent(const siginfo_t *info) {
    return info->si_code <= 0;
}

uint64_t fault_address_of(const siginfo_t *info) {
    return was_sent(info) ? 0 : (uintptr_t)info->si_addr;
}

/* A breakpoint's code is SI_KERNEL. A step into a handler or out of a system call has its own. */
bool fault_is_single_step(const siginfo_t *info) {
    return info->si_signo == SIGTRAP && !was_sent(info) && info->si_code != SI_KERNEL;
}

static bool is_among(uint8_t byte, const char *bytes) {
    return byte && strchr(bytes, byte);
}

/* The kernel reports these like an access to an address that is not canonical. */
static bool is_privileged_instruction(pid_t thread, uint64_t address) {
    static const char PREFIXES[] = "\x66\xf2\xf3\x41\x44\x45\x48\x49\x4c\x4d";
    /* ins, outs, int, in, out, hlt, cli and sti */
    static const char ONE_BYTE[] =
        "\x6c\x6d\x6e\x6f\xcd\xe4\xe5\xe6\xe7\xec\xed\xee\xef\xf4\xfa\xfb";
    /* System tables, caches, control and debug registers, MSRs, counters and cpuid */
    static const char AFTER_0F[] = "\x01\x06\x07\x08\x09\x20\x21\x22\x23\x30\x31\x32\x33\x35\xa2";
    uint8_t code[4] = {0};
    tracee_read(thread, address, code, sizeof code);
    size_t at = 0;
    while (at < 2 && is_among(code[at], PREFIXES))
        at++;
    if (code[at] == 0x0f)
        return code[at + 1] == 0 || is_among(code[at + 1], AFTER_0F);
    return is_among(code[at], ONE_BYTE);
}

static bool is_probe(pid_t thread, const siginfo_t *info, uint64_t pc) {
    return was_sent(info) || info->si_signo == SIGILL || info->si_signo == SIGTRAP ||
           (info->si_signo == SIGSEGV && info->si_code == SI_KERNEL &&
            is_privileged_instruction(thread, pc));
}

struct followed_fault *fault_catch(pid_t thread, const siginfo_t *info) {
    struct user_regs_struct registers = {0};
    tracee_registers(thread, &registers);
    bool probes = is_probe(thread, info, registers.rip);
    if (!probes && info->si_signo != SIGSEGV && info->si_signo != SIGBUS)
        return NULL;
    struct followed_fault *fault = NEW(struct followed_fault);
    evidence_take(&fault->evidence, thread);
    fault->evidence.position.signal = info->si_signo;
    fault->evidence.position.fault_address = fault_address_of(info);
    fault->must_succeed = !probes;
    fault->at_last_syscall = registers;
    return fault;
}

void fault_free(struct followed_fault *fault) {
    if (fault)
        crash_evidence_free(&fault->evidence);
    free(fault);
}

static bool is_at_fault(const struct followed_fault *fault, const struct user_regs_struct *now) {
    const uint64_t *then = fault->evidence.position.registers;
    return now->rip == then[UNWIND_PC] && now->rsp == then[UNWIND_SP];
}

/* Inside the handler, unwinding passes through the signal's frame to the faulting instruction.
 * Nothing less tells the handler from the code that it has jumped back to. */
static bool is_in_handler(const struct followed_fault *fault, pid_t thread,
                          const struct user_regs_struct *registers) {
    struct crash_evidence now = {0};
    struct layout layout = {0};
    struct symbol_cache files = {0};
    struct unwinder *unwinder = unwinder_new(&files);
    struct unwound frames[MAX_HANDLER_FRAMES];
    evidence_take_stack(&now, thread, registers);
    layout_parse(&layout, buf_view(&fault->evidence.maps));
    size_t count = unwind(unwinder, &layout, now.position.registers, buf_view(&now.stack), frames,
                          COUNT_OF(frames));
    bool found = false;
    for (size_t i = 1; i < count; i++)
        found |=
            !frames[i].called && frames[i].address == fault->evidence.position.registers[UNWIND_PC];
    unwinder_free(unwinder);
    symbol_cache_free(&files);
    layout_free(&layout);
    crash_evidence_free(&now);
    return found;
}

void fault_at_syscall(struct followed_fault *fault, pid_t thread) {
    struct user_regs_struct *registers = &fault->at_last_syscall;
    tracee_registers(thread, registers);
    if (fault->phase == FAULT_IN_HANDLER) {
        if (registers->orig_rax == SYS_rt_sigreturn)
            fault->phase = FAULT_RETURNING;
        return;
    }
    /* If it is elsewhere, the handler has skipped the instruction, or it was another signal's. */
    fault->phase = is_at_fault(fault, registers) ? FAULT_RETRYING : FAULT_IN_HANDLER;
}

enum fault_verdict fault_at_signal(struct followed_fault *fault, pid_t thread,
                                   const siginfo_t *info) {
    struct user_regs_struct registers = {0};
    tracee_registers(thread, &registers);
    if (fault->phase != FAULT_RETRYING)
        return fault->must_succeed || is_in_handler(fault, thread, &registers) ? FAULT_CRASH
                                                                               : FAULT_HARMLESS;
    if (!is_at_fault(fault, &registers))
        return FAULT_HARMLESS;
    if (was_sent(info)) /* by the handler, during which it was blocked */
        return FAULT_CRASH;
    if (fault_address_of(info) != fault->evidence.position.fault_address)
        return FAULT_HARMLESS; /* the instruction has got on to another page */
    fault->phase = FAULT_IN_HANDLER;
    return ++fault->retries < MAX_RETRIES ? FAULT_UNDECIDED : FAULT_CRASH;
}

bool fault_was_survived(const struct followed_fault *fault, pid_t thread) {
    return !fault->must_succeed && !is_in_handler(fault, thread, &fault->at_last_syscall);
}

bool fault_is_in_generated_code(pid_t thread) {
    struct user_regs_struct registers = {0};
    struct buf maps = {0};
    struct layout layout = {0};
    tracee_registers(thread, &registers);
    proc_read(&maps, thread, "maps");
    layout_parse(&layout, buf_view(&maps));
    bool generated =
        !layout_find(&layout, registers.rip) && tracee_read(thread, registers.rip, &(char){0}, 1);
    layout_free(&layout);
    buf_free(&maps);
    return generated;
}
