/* Hands each event of the model to the parts of the driver that care about it. */
#include "model/upcalls.h"

#include "driver/allocations.h"
#include "driver/costly_call.h"
#include "driver/coverage.h"
#include "driver/ending.h"
#include "driver/escapes.h"
#include "driver/evidence.h"
#include "driver/faults.h"
#include "driver/images.h"
#include "driver/injection.h"
#include "driver/journal.h"
#include "driver/leaks.h"
#include "driver/notices.h"
#include "driver/panic.h"
#include "driver/probes.h"
#include "driver/report.h"
#include "driver/results.h"
#include "driver/siblings.h"
#include "driver/spares.h"
#include "driver/tryout.h"
#include "driver/watchdog.h"
#include "model/memory.h"
#include "model/process.h"
#include "model/signal.h"

#include <sys/mman.h>

KEPT volatile bool upcall_syscalls_wanted;

int upcall_syscall(const struct registers *registers) {
    upcall_syscalls_wanted = false; /* first, since a tick may set it again at any moment */
    if (faults_follow_syscall(registers) || injection_counts)
        upcall_syscalls_wanted = true;
    watchdog_end_if_overdue(registers);
    return injection_counts ? injection_count_syscall(registers) : 0;
}

void upcall_syscall_returned(const struct registers *registers, long result) {
    if (UNLIKELY(monitor_is_on(CHANNEL_MONITOR_PATHS)))
        escapes_note_file_call(registers, result);
    costly_call_note(registers);
}

void upcall_exit(int status) {
    end_by_exit(status & 0xff, current->call);
}

static bool is_server(void) {
    return driven() && (self == group_server() || self == group_leader());
}

/* A process has not crashed if another has told it to, as an SSH server does on request. */
static bool is_crash(int signal) {
    return SIGNAL_BIT(signal) & CRASH_SIGNALS && (is_server() || !signal_came_from_other(signal));
}

/* A client that can end the whole server by hanging up has found a bug. A child that serves one
 * connection may well end that way. */
void upcall_fatal_signal(int signal, const struct registers *registers) {
    if (signal == SIGABRT && !self->is_helper)
        panic_note_abort(registers);
    bool gives_up = (signal == SIGABRT || signal == SIGTRAP) && injection_explains_abort();
    if ((is_crash(signal) && !gives_up) || (signal == SIGPIPE && is_server()))
        evidence_take(CHANNEL_CRASHED, signal, 0, registers);
    end_by_signal(signal, registers);
}

void upcall_out_of_memory(void) {
    end_where_it_stands(CHANNEL_OUT_OF_MEMORY, current->call);
}

void upcall_crash_handler_begins(int signal, const struct registers *registers) {
    if (!is_crash(signal))
        return;
    if (signal == SIGABRT && evidence_counts())
        upcall_fatal_signal(signal, registers);
    faults_sent_signal_caught(signal, registers);
}

void upcall_crash_handler_returned(int signal) {
    faults_handler_returned(signal);
}

void upcall_unsupported(const char *what) {
    if (driven())
        end_by(CHANNEL_UNREACHABLE);
    fail(what, 0);
}

void upcall_forking(void) {
    escapes_note_fork();
}

void upcall_copy_memory(struct proc *parent, struct proc *child) {
    coverage_set_aside();
    images_fork(parent, child);
}

void upcall_switch_memory(struct proc *from, const struct proc *to) {
    coverage_set_aside();
    images_switch(from, to);
}

const void *upcall_locate(const struct proc *process, const void *address) {
    return images_locate(process, address);
}

void upcall_forking_really(void) {
    images_before_real_fork();
    siblings_before_fork();
}

void upcall_forked_really(long result) {
    siblings_after_fork(result);
    if (result == 0) {
        images_in_real_child();
        watchdog_start();
    }
}

void upcall_exec_asked(const char *path, char *const *arguments) {
    escapes_note_exec(path, arguments);
}

void upcall_loaded(uintptr_t first_address, bool has_client) {
    probes_loaded(first_address);
    if (has_client || (!driven() && !self->is_helper))
        probes_note_client();
}

void upcall_executing(void) {
    evidence_hand_to_clone();
    watchdog_stop();
}

void upcall_exec_failed(void) {
    faults_init();
    watchdog_init();
}

void upcall_path_named(const char *path) {
    tryout_note_path(path);
}

uint32_t upcall_descriptor_made(uint32_t serial) {
    return leaks_note_descriptor(serial);
}

void upcall_accepting(void) {
    probes_note_client();
}

void upcall_reading(void) {
    probes_note_client();
    allocations_fill_stack();
}

void upcall_reply(enum channel_reply kind, unsigned connection, struct io *io, bool joins) {
    if (io && monitor_is_on(CHANNEL_MONITOR_WRITES) && task_running())
        notice_post(&(struct notice_draft){
            CHANNEL_MONITOR_WRITES, {connection, io_left(io)}, .place = current->call});
    if (io && injection_counts)
        injection_count_reply(connection, io_left(io));
    results_reply(kind, connection, io, joins);
}

void upcall_output(const void *bytes, size_t len) {
    if (!self->is_helper)
        report_add_output(bytes, len);
}

bool upcall_report(const void *bytes, size_t len) {
    if (evidence_counts())
        report_add(bytes, len);
    return evidence_counts();
}

bool upcall_is_inherited(struct range range) {
    return images_are_inherited(range);
}

/* What the snapshot has too would only have to be put back. */
void upcall_abandon(struct range range) {
    coverage_forget(range);
    images_forget(range);
    if (!journal_must_keep(range)) {
        spares_take_back(range);
        real(munmap, range.begin, range_len(range));
    }
}

bool upcall_map_fresh(struct range range) {
    return spares_lend(range);
}

void upcall_mapped_fresh(struct range range, bool is_file) {
    journal_note_fresh(range, is_file);
}

bool upcall_map_fixed(struct range range, int prot, bool blank) {
    spares_give_away(range);
    return journal_replace(range, prot, blank);
}

bool upcall_unmap(struct range range) {
    evidence_keep_maps();
    coverage_forget(range);
    spares_take_back(range);
    return journal_unmap(range);
}

static bool protect(struct range range, int prot) {
    spares_give_away(range);
    if (prot & PROT_WRITE)
        probes_surrender(range);
    return journal_protect(range, prot);
}

/* What other processes have too only ever gains permissions. */
bool upcall_protect(struct range range, int prot) {
    if (!images_are_inherited(range))
        return protect(range, prot);
    bool stays_writable = images_are_swapped(range) || memory_is_shared(range);
    if (!prot || (stays_writable && prot == PROT_READ))
        return true;
    prot |= stays_writable ? PROT_READ | PROT_WRITE : 0;
    if (!protect(range, prot) && real(mprotect, range.begin, range_len(range), prot) < 0)
        return false;
    if (prot & PROT_WRITE)
        images_note_writable(range);
    return true;
}

bool upcall_discard(struct range range) {
    return images_blank(range) || journal_discard(range);
}

bool upcall_move(struct range from, struct range to) {
    return journal_move(from, to);
}

void upcall_remapping(struct range range) {
    spares_give_away(range);
}

void upcall_mapped_code(struct range range, int real_fd, off_t offset) {
    probes_mapped(range, real_fd, offset);
}
