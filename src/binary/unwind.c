#include "binary/unwind.h"

#include "base/reader.h"

#include <elfutils/libdwfl.h>
#include <unistd.h>

enum { THE_THREAD = 1 };

struct unwinder {
    Dwfl *dwfl; /* NULL if the layout has no usable module */
    uint64_t layout_hash;

    /* The walk under way. */
    Dwarf_Word registers[UNWIND_REGISTERS];
    uint64_t stack_at;
    struct view stack;
    struct unwound *frames;
    size_t count;
    size_t max_frames;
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

static int take_frame(Dwfl_Frame *frame, void *context) {
    struct unwinder *unwinder = context;
    Dwarf_Addr pc;
    bool interrupted;
    if (unwinder->count == unwinder->max_frames || !dwfl_frame_pc(frame, &pc, &interrupted))
        return DWARF_CB_ABORT;
    unwinder->frames[unwinder->count++] = (struct unwound){pc - !interrupted, !interrupted};
    return DWARF_CB_OK;
}

/* After a call through a bad pointer, or into code without a file, the caller is on top of the
 * stack. Carries on from inside its call instruction. */
static bool step_out_of_nowhere(struct unwinder *unwinder) {
    Dwarf_Word back;
    if (!read_word(NULL, unwinder->stack_at, &back, unwinder))
        return false;
    unwinder->registers[UNWIND_PC] = back - 1;
    unwinder->registers[UNWIND_SP] += sizeof back;
    return true;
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

    frames[0] = (struct unwound){registers[UNWIND_PC], false};
    bool nowhere = !layout_find(layout, registers[UNWIND_PC]);
    unwinder->count = nowhere;
    if (unwinder->dwfl && (!nowhere || step_out_of_nowhere(unwinder)))
        dwfl_getthread_frames(unwinder->dwfl, THE_THREAD, take_frame, unwinder);
    if (nowhere && unwinder->count > 1)
        frames[1].called = true;
    return MAX(unwinder->count, (size_t)1);
}

struct unwinder *unwinder_new(void) {
    return NEW(struct unwinder);
}

void unwinder_free(struct unwinder *unwinder) {
    if (unwinder)
        dwfl_end(unwinder->dwfl);
    free(unwinder);
}
