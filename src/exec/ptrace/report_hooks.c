#include "exec/ptrace/report_hooks.h"

#include "binary/breakpoints.h"
#include "binary/go_table.h"
#include "exec/ptrace/tracee.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum { MAX_PRINTED_BYTES = 16 << 10, MAX_STEP_ATTEMPTS = 16 };

static bool contains(struct view text, const char *part) {
    return view_find(text, view_of_text(part)) != SIZE_MAX;
}

static void note_function(void *context, const struct image_symbol *symbol) {
    struct hooked_file *file = context;
    if (strcmp(symbol->name, "__sanitizer_on_print") == 0)
        file->print_offset = symbol->offset;
    else if (strcmp(symbol->name, "_Unwind_RaiseException") == 0)
        file->raise_offset = symbol->offset;
}

static void note_go_function(void *context, const struct image_symbol *symbol) {
    struct hooked_file *file = context;
    if (strcmp(symbol->name, "runtime.gopanic") == 0)
        file->gopanic_offset = symbol->offset;
}

static void read_file(const char *path, struct hooked_file *file) {
    struct image image;
    struct error ignored;
    if (!image_open(&image, path, &ignored))
        return;
    image_each_function(&image, note_function, file);
    go_table_each_function(&image, note_go_function, file);
    /* Rust's standard library says this when it panics within a panic's clean-up. */
    file->is_rust = contains(image_section(&image, ".rodata").bytes, "thread panicked while");
    image_close(&image);
}

static struct hooked_file look_up(struct hook_cache *cache, const char *path) {
    struct hooked_file file = {.path_hash = view_hash(view_of_text(path), 0)};
    for (uint32_t i = 0; i < cache->count; i++)
        if (cache->files[i].path_hash == file.path_hash)
            return cache->files[i];
    read_file(path, &file);
    cache->saw_rust |= file.is_rust;
    cache->saw_hooks |= file.is_rust || file.print_offset || file.gopanic_offset;
    if (cache->count < HOOK_CACHE_FILES)
        cache->files[cache->count++] = file;
    return file;
}

static struct report_hook *find(const struct report_hooks *hooks, uint64_t address) {
    VEC_EACH (hook, &hooks->placed)
        if (hook->address == address)
            return hook;
    return NULL;
}

static void put_byte(pid_t thread, uint64_t address, uint8_t byte) {
    tracee_patch(thread, address, view_of(&byte, 1));
}

static void place(struct report_hooks *hooks, pid_t process, uint64_t address,
                  enum hook_event event) {
    uint8_t original;
    if (!tracee_read(process, address, &original, 1) || original == BREAKPOINT_OPCODE)
        return;
    struct report_hook *hook = find(hooks, address);
    if (!hook)
        hook = VEC_ADD(&hooks->placed);
    *hook = (struct report_hook){address, original, event};
    put_byte(process, address, BREAKPOINT_OPCODE);
}

void hooks_place(struct report_hooks *hooks, pid_t process, const struct layout *layout) {
    bool has_rust = false;
    VEC_EACH (module, &layout->modules)
        has_rust |= look_up(hooks->cache, module->path).is_rust;
    VEC_EACH (module, &layout->modules) {
        struct hooked_file file = look_up(hooks->cache, module->path);
        if (file.print_offset)
            place(hooks, process, module->base + file.print_offset, HOOK_SANITIZER_PRINTS);
        if (file.raise_offset && has_rust)
            place(hooks, process, module->base + file.raise_offset, HOOK_RUST_PANICS);
        if (file.gopanic_offset)
            place(hooks, process, module->base + file.gopanic_offset, HOOK_GO_PANICS);
    }
}

/* An exception begins with the name of its language. Rust has had its own in both byte orders. */
static bool is_rust_exception(pid_t thread, uint64_t exception) {
    char class[8];
    return tracee_read(thread, exception, class, sizeof class) &&
           (memcmp(class, "MOZ\0RUST", sizeof class) == 0 ||
            memcmp(class, "TSUR\0ZOM", sizeof class) == 0);
}

enum hook_event hooks_take_trap(struct report_hooks *hooks, pid_t thread, struct buf *printed) {
    struct user_regs_struct registers;
    if (!hooks->placed.len || !tracee_registers(thread, &registers))
        return HOOK_NOT_OURS;
    const struct report_hook *hook = find(hooks, --registers.rip);
    if (!hook)
        return HOOK_NOT_OURS;
    tracee_set_registers(thread, &registers);
    if (hook->event == HOOK_SANITIZER_PRINTS)
        tracee_read_string(thread, registers.rdi, MAX_PRINTED_BYTES, printed);
    else if (hook->event == HOOK_RUST_PANICS && !is_rust_exception(thread, registers.rdi))
        return HOOK_NOTHING;
    return hook->event;
}

/* Returns the signal at which the thread has stopped instead of taking its step, or 0. Any other
 * kind of stop, such as its end, is left for the tracer to collect. */
static int take_single_step(pid_t thread) {
    siginfo_t info = {0};
    if (ptrace(PTRACE_SINGLESTEP, thread, NULL, NULL) != 0 ||
        waitid(P_PID, (id_t)thread, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL) != 0 ||
        info.si_code != CLD_TRAPPED || info.si_status >= NSIG)
        return 0;
    waitpid(thread, NULL, __WALL);
    return info.si_status == SIGTRAP ? 0 : info.si_status;
}

void hooks_step_over(const struct report_hooks *hooks, pid_t thread) {
    struct user_regs_struct registers;
    const struct report_hook *hook =
        tracee_registers(thread, &registers) ? find(hooks, registers.rip) : NULL;
    if (!hook)
        return;
    put_byte(thread, hook->address, hook->original);
    int held_back[MAX_STEP_ATTEMPTS];
    size_t count = 0;
    while (count < COUNT_OF(held_back) && (held_back[count] = take_single_step(thread)))
        count++;
    put_byte(thread, hook->address, BREAKPOINT_OPCODE);
    for (size_t i = 0; i < count; i++)
        kill(thread, held_back[i]);
}

enum sanitizer_text hooks_classify(struct view printed) {
    /* LeakSanitizer cannot work in a traced process, and says so when that exits. */
    if (contains(printed, "LeakSanitizer"))
        return SANITIZER_CHANGES_STATUS;
    if (contains(printed, "CHECK failed: ") || contains(printed, "FATAL: "))
        return SANITIZER_GIVES_UP;
    if (contains(printed, "Sanitizer: requested allocation size") ||
        contains(printed, "Sanitizer: allocator is out of memory") ||
        contains(printed, "Sanitizer: out of memory") || contains(printed, " parameters overflow"))
        return SANITIZER_REFUSES_MEMORY;
    bool announces = contains(printed, "ERROR: ") || contains(printed, "WARNING: ");
    if ((announces && contains(printed, "Sanitizer: ")) || contains(printed, "runtime error: "))
        return SANITIZER_REPORTS;
    return SANITIZER_SAYS_NOTHING;
}
