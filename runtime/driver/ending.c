#include "driver/ending.h"

#include "base/space.h"
#include "driver/meter.h"
#include "driver/results.h"
#include "model/identity.h"
#include "model/task.h"

#include <sys/uio.h>
#include <sys/wait.h>

static KEPT enum channel_outcome outcome;
static KEPT int exit_status;
static KEPT bool has_evidence;
static KEPT struct record_crash crash;
static KEPT_ARRAY char stack[CHANNEL_STACK_BYTES];
static KEPT size_t stack_len;
static KEPT_ARRAY char report[CHANNEL_REPORT_BYTES];
static KEPT size_t report_len;
static KEPT bool inherited; /* the evidence is in channel->legacy */
static KEPT bool reports_on_console;

void ending_begin_case(void) {
    outcome = CHANNEL_IDLE;
    exit_status = 0;
    has_evidence = inherited = reports_on_console = false;
    if (channel->legacy.claimed)
        channel->legacy.claimed = channel->legacy.complete = 0;
    stack_len = report_len = 0;
    channel->output_len = 0;
}

/* Page by page, since after an overflow the first ones are not mapped. */
static void copy_stack(uintptr_t top) {
    memset(stack, 0, sizeof stack);
    for (size_t at = 0, len; at < sizeof stack; at += len) {
        len = min(PAGE - (top + at) % PAGE, sizeof stack - at);
        struct iovec ours = {stack + at, len}, theirs = {(void *)(top + at), len};
        if (real(process_vm_readv, real(getpid), &ours, 1, &theirs, 1, 0) > 0)
            stack_len = at + len;
        else if (stack_len)
            return;
    }
}

/* `backtalk replay --gdb` has its breakpoint here, and loads the registers from the argument. */
EXPORT void backtalk_at_fault(const uint64_t *by_dwarf_number);
__attribute__((noinline)) void backtalk_at_fault(const uint64_t *by_dwarf_number) {
    __asm__ volatile("" : : "r"(by_dwarf_number) : "memory");
}

static void note(enum channel_outcome bad, int signal, uintptr_t address,
                 const struct registers *registers) {
    if (has_evidence)
        return;
    has_evidence = true;
    outcome = bad;
    crash = (struct record_crash){.signal = signal, .fault_address = address};
    registers_to_dwarf(registers, crash.registers);
    copy_stack(registers_sp(registers));
    backtalk_at_fault(crash.registers);
}

void ending_note_crash(int signal, uintptr_t address, const struct registers *registers) {
    note(CHANNEL_CRASHED, signal, address, registers);
}

/* The loop is in the outermost frame that runs. Which of that frame's instructions are kept does
 * not depend on the one at which the tick struck. */
void ending_note_hang(const struct registers *registers) {
    enum { SP = 7 };
    if (!has_evidence ||
        (outcome == CHANNEL_HUNG && registers_sp(registers) > crash.registers[SP])) {
        has_evidence = false;
        note(CHANNEL_HUNG, 0, 0, registers);
    }
    uint64_t pc = registers_pc(registers), *slot = &crash.loop[pc % RECORD_LOOP];
    if (outcome == CHANNEL_HUNG && registers_sp(registers) == crash.registers[SP] && pc > *slot)
        *slot = pc;
}

bool ending_takes_evidence(void) {
    return driven() || channel->target.claimed;
}

void ending_bequeath(void) {
    struct channel_legacy *legacy = &channel->legacy;
    if (!has_evidence || atomic_exchange(&legacy->claimed, 1))
        return;
    size_t maps_len;
    identity_act_as_runtime();
    const char *maps = space_read_maps(&maps_len);
    legacy->crash = crash;
    memcpy(legacy->stack, stack, legacy->stack_len = stack_len);
    memcpy(legacy->maps, maps, legacy->maps_len = min(maps_len, CHANNEL_MAPS_BYTES));
    memcpy(legacy->report, report, legacy->report_len = report_len);
    legacy->complete = 1;
}

void ending_inherit(void) {
    if (UNLIKELY(channel->legacy.complete) && !has_evidence) {
        has_evidence = inherited = true;
        outcome = CHANNEL_CRASHED;
    }
}

/* UBSan calls this before each report. Beside ASan, gcc's ignores log_path. */
EXPORT void __ubsan_on_report(void);
void __ubsan_on_report(void) {
    reports_on_console = ending_takes_evidence();
}

bool ending_reports_on_console(void) {
    return reports_on_console;
}

bool ending_has_crashed(void) {
    return has_evidence;
}

/* Sanitizers also print warnings, and some of them carry on after an error. */
void ending_add_report(const char *text, size_t len) {
    size_t from = report_len - min(report_len, 32);
    len = min(len, sizeof report - 1 - report_len);
    memcpy(report + report_len, text, len);
    report[report_len += len] = '\0';
    for (const char *at = report + from; *at && !has_evidence; at++)
        if (text_after(at, "ERROR: ") || text_after(at, "runtime error: "))
            ending_note_crash(SIGABRT, 0, current->call);
}

void end_by(enum channel_outcome how) {
    meter_leave_target();
    if (!has_evidence)
        outcome = how;
    tasks_halt();
}

void end_by_exit(int status) {
    exit_status = status;
    end_by(CHANNEL_EXITED);
}

void end_by_signal(int signal, uintptr_t address, const struct registers *registers) {
    ending_note_crash(signal, address, registers);
    end_by(CHANNEL_CRASHED);
}

void end_where_it_stands(enum channel_outcome how, const struct registers *registers) {
    note(how, 0, 0, registers);
    end_by(how);
}

static void add_output(void) {
    size_t len = min(channel->output_len, CHANNEL_OUTPUT_BYTES);
    char *text = results_add(RECORD_OUTPUT, 0, len);
    for (size_t i = 0; i < len; i++)
        text[i] = channel->output[(channel->output_len - len + i) % CHANNEL_OUTPUT_BYTES];
}

static void add_end(uint64_t cycles) {
    *(struct record_end *)results_add(RECORD_END, outcome, sizeof(struct record_end)) =
        (struct record_end){cycles, exit_status};
    channel->request.in_case = false;
}

enum channel_outcome ending_finish_case(uint64_t cycles) {
    const struct channel_legacy *legacy = &channel->legacy;
    if (inherited) {
        results_add_copy(RECORD_CRASH, &legacy->crash, sizeof crash);
        results_add_copy(RECORD_STACK, legacy->stack, min(legacy->stack_len, sizeof legacy->stack));
        results_add_copy(RECORD_MAPS, legacy->maps, min(legacy->maps_len, sizeof legacy->maps));
        results_add_copy(RECORD_REPORT, legacy->report,
                         min(legacy->report_len, sizeof legacy->report));
        add_output();
    } else if (has_evidence) {
        size_t maps_len;
        identity_act_as_runtime();
        const char *maps = space_read_maps(&maps_len);
        results_add_copy(RECORD_CRASH, &crash, sizeof crash);
        results_add_copy(RECORD_STACK, stack, stack_len);
        results_add_copy(RECORD_MAPS, maps, min(maps_len, CHANNEL_MAPS_BYTES));
        results_add_copy(RECORD_REPORT, report, report_len);
        add_output();
    }
    add_end(cycles);
    return outcome;
}

/* Only the kernel sends SIGKILL here, and the runtime gives up only when its heap is full. */
void ending_finish_for_worker(int wait_status) {
    bool starved = !WIFSIGNALED(wait_status) || WTERMSIG(wait_status) == SIGKILL;
    outcome = starved ? CHANNEL_OUT_OF_MEMORY : CHANNEL_CRASHED;
    crash = (struct record_crash){.signal = starved ? 0 : WTERMSIG(wait_status)};
    results_add_copy(RECORD_CRASH, &crash, sizeof crash);
    add_output();
    add_end(0);
}

void ending_set(enum channel_outcome how) {
    outcome = how;
}
