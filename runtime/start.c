/* Runs before any other constructor, and offers the hooks that `backtalk cc` builds look for. */
#include "base/heap.h"
#include "base/role.h"
#include "base/sanitizers.h"
#include "base/space.h"
#include "driver/allocations.h"
#include "driver/compare.h"
#include "driver/copies.h"
#include "driver/coverage.h"
#include "driver/evidence.h"
#include "driver/faults.h"
#include "driver/fork_server.h"
#include "driver/harness.h"
#include "driver/helpers.h"
#include "driver/images.h"
#include "driver/injection.h"
#include "driver/peaks.h"
#include "driver/programs.h"
#include "driver/siblings.h"
#include "driver/tryout.h"
#include "driver/watchdog.h"
#include "model/file.h"
#include "model/group.h"
#include "model/identity.h"
#include "model/kernel.h"
#include "model/limits.h"
#include "model/loader.h"
#include "model/memory.h"
#include "model/random.h"
#include "model/signal.h"
#include "model/syscall.h"
#include "shared/hooks.h"
#include "x86_64/arch.h"

#include <elf.h>

EXPORT struct hooks backtalk_hooks_v1 = {
    .add_counters = coverage_add_counters,
    .add_pcs = coverage_add_pcs,
    .add_traced = coverage_add_traced,
    .enter_block = coverage_enter_block,
    .comparing = &comparing,
    .compare_integers = compare_integers,
    .compare_bytes = compare_bytes,
    .flight = harness_flight,
    .state = harness_set_state,
};

EXPORT struct sampling_hooks backtalk_sampling_v1 = {&peaks_countdown, peaks_sample};

/* The auxiliary vector follows the environment. */
static const uintptr_t *find_auxv(char **environment) {
    while (*environment)
        environment++;
    return (const uintptr_t *)(environment + 1);
}

static void start_model(void) {
    limits_init();
    heap_init();
    memory_init();
    random_init();
    identity_init();
    group_init();
    task_init(fork_server_main);
    signal_init();
    path_init();
    serial_init();
    descriptors_init();
    kernel_init();
    syscall_init();
}

static bool join_first_copy(char **argv) {
    ptrdiff_t distance = programs_join(argv);
    backtalk_hooks_v1 = *(struct hooks *)((uintptr_t)&backtalk_hooks_v1 + distance);
    backtalk_sampling_v1 = *(struct sampling_hooks *)((uintptr_t)&backtalk_sampling_v1 + distance);
    return distance;
}

__attribute__((constructor)) static void start(int argc, char **argv, char **environment) {
    (void)argc;
    const uintptr_t *auxv = find_auxv(environment);
    arch_init(auxv);
    compare_init();
    copies_init();
    if (join_first_copy(argv) || !role_init())
        return;
    if (__tsan_init && role == ROLE_STARTING)
        fail("it was built with ThreadSanitizer, which needs real threads; use --executor socket",
             0);
    if (__asan_init && role == ROLE_STARTING)
        channel->target.sanitized = true;
    space_init(__msan_init ? 0 : ARCH_FREE_SPACE.end);
    arch_leave_rseq();
    arch_patch_libc(); /* while there is free address space near it */
    for (; auxv[0] != AT_NULL; auxv += 2)
        if (auxv[0] == AT_SYSINFO_EHDR)
            arch_patch_vdso(auxv[1]);
    loader_init(find_auxv(environment));
    start_model();
    images_init();
    siblings_join();
    allocations_init();
    injection_find_libc();
    faults_init();
    watchdog_init();
    coverage_init();
    peaks_init(argv);
    evidence_note_title(*argv);
    arch_handle_traps();
    arch_trap_syscalls();
    tryout_init();
    helpers_start();
}
