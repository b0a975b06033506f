#include "binary/unwind.h"

#include "base/reader.h"
#include "binary/code.h"

#include <elfutils/libdwfl.h>
#include <unistd.h>

enum { THE_THREAD = 1, FRAME_POINTER = 6 };

struct unwinder {
    struct symbol_cache *files;
    Dwfl *dwfl; /* NULL if the layout has no usable module */
    uint64_t layout_hash;

    /* The walk under way. */
    Dwarf_Word registers[UNWIND_REGISTERS];
    uint64_t stack_at;
    struct view stack;
    struct unwound *frames;
    size_t count;
    size_t max_frames;
    const struct layout *layout;
    bool resumes;  /* the registers are a caller's, with the PC inside its call */
    bool inferred; /* as in struct unwound */
};

static pid_t next_thread(Dwfl *dwfl, void *unwinder, void **thread) {
    (void)dwfl;
    if (*thread)
        return 0;
    *thread = unwinder;
    return THE_THREAD;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context) {
    (void)dwfl;
    const struct unwinder *unwinder = context;
    struct reader reader = {unwinder->stack};
    return reader_skip(&reader, address - unwinder->stack_at) &&
           reader_copy(&reader, word, sizeof *word);
}

static bool set_registers(Dwfl_Thread *thread, void *context) {
    const struct unwinder *unwinder = context;
    return dwfl_thread_state_registers(thread, 0, UNWIND_REGISTERS, unwinder->registers);
}

static int no_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                         const char *file, const char *link, GElf_Word crc, char **found) {
    (void)module, (void)user, (void)name, (void)base, (void)file, (void)link, (void)crc;
    *found = NULL;
    return -1;
}

static Dwfl *open_modules(struct unwinder *unwinder, const struct layout *layout) {
    static const Dwfl_Callbacks files = {.find_debuginfo = no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {
        .next_thread = next_thread,
        .memory_read = read_word,
        .set_initial_registers = set_registers,
    };
    Dwfl *dwfl = dwfl_begin(&files);
    if (!dwfl)
        return NULL;
    VEC_EACH (module, &layout->modules) {
        int fd = module_open(module->path);
        if (fd >= 0 && !dwfl_report_elf(dwfl, module->path, module->path, fd, module->base, false))
            close(fd);
    }
    if (dwfl_report_end(dwfl, NULL, NULL) == 0 &&
        dwfl_attach_state(dwfl, NULL, THE_THREAD, &threads, unwinder))
        return dwfl;
    dwfl_end(dwfl);
    return NULL;
}

static bool describes(Dwarf_CFI *(*get_table)(Dwfl_Module *, Dwarf_Addr *), Dwfl_Module *module,
                      Dwarf_Addr address) {
    Dwarf_Addr bias = 0;
    Dwarf_CFI *table = get_table(module, &bias);
    Dwarf_Frame *frame;
    if (!table || dwarf_cfi_addrframe(table, address - bias, &frame) != 0)
        return false;
    free(frame);
    return true;
}

/* Sets the registers to go on from inside the call whose return address is just below `above`. */
static bool resume_in_caller(struct unwinder *unwinder, uint64_t above) {
    Dwarf_Word back;
    if (!read_word(NULL, above - sizeof back, &back, unwinder))
        return false;
    unwinder->registers[UNWIND_PC] = back - 1;
    unwinder->registers[UNWIND_SP] = above;
    unwinder->resumes = true;
    return true;
}

/* Steps out of a frame that has no call frame information. False if it has, or if that fails. */
static bool step_by_instructions(struct unwinder *unwinder, Dwfl_Frame *frame, uint64_t address) {
    const struct module *module = layout_find(unwinder->layout, address);
    Dwfl_Module *described = dwfl_addrmodule(unwinder->dwfl, address);
    if (!module || !described || describes(dwfl_module_eh_cfi, described, address) ||
        describes(dwfl_module_dwarf_cfi, described, address))
        return false;
    struct code *code =
        symbols_code(symbol_cache_get(unwinder->files, module->path, SYMBOLS_NAMES));
    if (!code)
        return false;
    struct frame_rule rule = code_frame_rule(code, address - module->base);
    Dwarf_Word *registers = unwinder->registers;
    for (unsigned i = 0; i < UNWIND_PC; i++)
        if (dwfl_frame_reg(frame, i, &registers[i]) != 0)
            registers[i] = 0;
    uint64_t above = rule.frame_pointer ? registers[FRAME_POINTER] + rule.frame_pointer
                                        : registers[UNWIND_SP] + rule.stack_pointer;
    if (above <= registers[UNWIND_SP])
        return false;
    if (rule.saved_frame_pointer)
        read_word(NULL, above - rule.saved_frame_pointer, &registers[FRAME_POINTER], unwinder);
    unwinder->inferred = true;
    return resume_in_caller(unwinder, above);
}

static int take_frame(Dwfl_Frame *frame, void *context) {
    struct unwinder *unwinder = context;
    Dwarf_Addr pc;
    bool interrupted, resumed = unwinder->resumes;
    unwinder->resumes = false;
    if (unwinder->count == unwinder->max_frames || !dwfl_frame_pc(frame, &pc, &interrupted))
        return DWARF_CB_ABORT;
    uint64_t address = pc - !interrupted;
    unwinder->frames[unwinder->count++] =
        (struct unwound){address, !interrupted || resumed, unwinder->inferred};
    return step_by_instructions(unwinder, frame, address) ? DWARF_CB_ABORT : DWARF_CB_OK;
}

size_t unwind(struct unwinder *unwinder, const struct layout *layout,
              const uint64_t registers[UNWIND_REGISTERS], struct view stack, struct unwound *frames,
              size_t max_frames) {
    REQUIRE(max_frames >= 2);
    uint64_t hash = layout_hash(layout);
    if (hash != unwinder->layout_hash) {
        dwfl_end(unwinder->dwfl);
        unwinder->dwfl = open_modules(unwinder, layout);
        unwinder->layout_hash = hash;
    }
    memcpy(unwinder->registers, registers, sizeof unwinder->registers);
    unwinder->stack_at = registers[UNWIND_SP];
    unwinder->stack = stack;
    unwinder->frames = frames;
    unwinder->max_frames = max_frames;

    unwinder->layout = layout;
    unwinder->resumes = unwinder->inferred = false;

    /* After a call through a bad pointer, or into code without a file, the caller is on top of the
     * stack. */
    frames[0] = (struct unwound){.address = registers[UNWIND_PC]};
    bool nowhere = !layout_find(layout, registers[UNWIND_PC]);
    unwinder->count = nowhere;
    bool goes_on = !nowhere || resume_in_caller(unwinder, unwinder->stack_at + sizeof(Dwarf_Word));
    while (unwinder->dwfl && goes_on) {
        size_t before = unwinder->count;
        dwfl_getthread_frames(unwinder->dwfl, THE_THREAD, take_frame, unwinder);
        goes_on = unwinder->resumes && unwinder->count > before;
    }
    return MAX(unwinder->count, (size_t)1);
}

struct unwinder *unwinder_new(struct symbol_cache *files) {
    struct unwinder *unwinder = NEW(struct unwinder);
    unwinder->files = files;
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder) {
    if (unwinder)
        dwfl_end(unwinder->dwfl);
    free(unwinder);
}
