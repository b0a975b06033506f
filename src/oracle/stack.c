#include "oracle/stack.h"

#include "base/text.h"
#include "binary/symbols.h"
#include "binary/unwind.h"
#include "oracle/sanitizer_report.h"

#include <fnmatch.h>
#include <inttypes.h>

enum { MAX_FILES = 256, ENOUGH_OWN_FRAMES = 3 };

/* Shell patterns for what is not the target's code. clang links its sanitizers into the program. */
#define SYSTEM_FILES                                                                               \
    "@(lib@(c|m|dl|rt|pthread|gcc_s|stdc++|c++|c++abi|unwind|[alt]san|ubsan).so*|ld-linux*|"       \
    "libc-2.*|libclang_rt.*|?(lib)backtalk[-_.]*so)"
#define TOOL_FUNCTIONS                                                                             \
    "@(?(* )__@(asan|ubsan|lsan|msan|tsan|sanitizer|interception)@(_|::)*|"                        \
    "__?(_)interceptor_*|operator @(new|delete)*|backtalk_@(flight|state))"
#define SYSTEM_FUNCTIONS "@(_start|__libc_*|runtime.*)"
#define SYSTEM_HEADERS "*/include/@(*/bits|c++)/*"

struct file {
    char *path;
    bool own;
    struct symbols *symbols;
};

struct symbolizer {
    struct unwinder *unwinder;
    struct layout layout;
    uint64_t maps_hash;
    VEC(struct file) files;
};

static bool is(const char *text, const char *pattern) {
    return text && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

struct symbolizer *symbolizer_new(void) {
    struct symbolizer *symbolizer = NEW(struct symbolizer);
    symbolizer->unwinder = unwinder_new();
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer) {
    if (!symbolizer)
        return;
    VEC_EACH (file, &symbolizer->files) {
        symbols_free(file->symbols);
        free(file->path);
    }
    VEC_FREE(&symbolizer->files);
    layout_free(&symbolizer->layout);
    unwinder_free(symbolizer->unwinder);
    free(symbolizer);
}

static void take_layout(struct symbolizer *symbolizer, struct view maps) {
    uint64_t hash = view_hash(maps, 0);
    if (hash == symbolizer->maps_hash)
        return;
    symbolizer->maps_hash = hash;
    layout_free(&symbolizer->layout);
    layout_parse(&symbolizer->layout, maps);
}

/* The pointer lasts until the next call. NULL once there are too many. */
static const struct file *file_named(struct symbolizer *symbolizer, struct view path) {
    VEC_EACH (file, &symbolizer->files)
        if (view_equals(view_of_text(file->path), path))
            return file;
    if (symbolizer->files.len == MAX_FILES)
        return NULL;
    struct file *file = VEC_ADD(&symbolizer->files);
    file->path = view_to_text(path);
    file->own = !is(basename(file->path), SYSTEM_FILES);
    file->symbols = symbols_open(file->path, file->own);
    return file;
}

static const struct file *file_at(struct symbolizer *symbolizer, uint64_t address,
                                  uint64_t *offset) {
    const struct module *module = layout_find(&symbolizer->layout, address);
    *offset = address - (module ? module->base : 0);
    return module ? file_named(symbolizer, view_of_text(module->path)) : NULL;
}

static void add_frames(struct stack *stack, const struct file *file, uint64_t offset) {
    static const struct place nowhere;
    const struct place *place = file ? symbols_locate(file->symbols, offset) : &nowhere;
    for (; place && stack->len < STACK_MAX_FRAMES; place = place->caller)
        stack->frames[stack->len++] = (struct frame){
            .function = place->function,
            .file = place->file,
            .line = place->line,
            .module = file ? file->path : NULL,
            .offset = offset,
            .own = file && file->own,
        };
}

static void add_reported(struct symbolizer *symbolizer, const struct sanitizer_frame *reported,
                         struct stack *stack) {
    uint64_t offset;
    const struct file *file = file_at(symbolizer, reported->address, &offset);
    if (!file && reported->module.len) {
        file = file_named(symbolizer, reported->module);
        offset = reported->offset;
    }
    add_frames(stack, file, offset);
}

/* Takes `own` from the frames that only seem so. A sanitizer's helpers have names of all sorts, but
 * are called by a sanitizer and come without lines. Returns how many are left. */
static size_t disown_tools(struct stack *stack) {
    size_t own = 0;
    bool in_tool = false;
    for (size_t i = stack->len; i-- > 0;) {
        struct frame *frame = &stack->frames[i];
        if (!frame->own) {
            in_tool = false;
            continue;
        }
        bool starts_thread = i + 1 < stack->len && is(frame[1].function, "*ThreadStart*");
        in_tool =
            is(frame->function, TOOL_FUNCTIONS) || (in_tool && !frame->file && !starts_thread);
        frame->own =
            !in_tool && !is(frame->function, SYSTEM_FUNCTIONS) && !is(frame->file, SYSTEM_HEADERS);
        own += frame->own;
    }
    return own;
}

/* The first stack of a report is where the error happened. */
static void trace_report(struct symbolizer *symbolizer, struct view report, struct stack *stack) {
    struct sanitizer_frame reported;
    for (struct view line; text_next_line(&report, &line);) {
        if (sanitizer_frame(line, &reported))
            add_reported(symbolizer, &reported, stack);
        else if (stack->len)
            return;
    }
}

/* A made-up instruction may belong to any of the frame's inlined functions. */
static size_t inlined_depth(const struct place *place) {
    size_t depth = place->made_up ? STACK_MAX_FRAMES : 0;
    while ((place = place->caller))
        depth++;
    return depth;
}

/* Of a hang's instructions, the first in the outermost of the inlined functions that run: that one
 * has the loop. */
static uint64_t loop_address(struct symbolizer *symbolizer, const struct crash *crash,
                             uint64_t otherwise) {
    uint64_t best = otherwise;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < CRASH_LOOP; i++) {
        uint64_t offset, address = crash->loop[i];
        const struct file *file = address ? file_at(symbolizer, address, &offset) : NULL;
        size_t depth = file ? inlined_depth(symbols_locate(file->symbols, offset)) : SIZE_MAX;
        if (file && (depth < least || (depth == least && address < best))) {
            best = address;
            least = depth;
        }
    }
    return best;
}

static void trace_memory(struct symbolizer *symbolizer, const struct crash *crash,
                         struct stack *stack) {
    struct unwound unwound[STACK_MAX_FRAMES];
    size_t count = unwind(symbolizer->unwinder, &symbolizer->layout, crash->registers, crash->stack,
                          unwound, COUNT_OF(unwound));
    if (count)
        unwound[0].address = loop_address(symbolizer, crash, unwound[0].address);
    for (size_t i = 0; i < count; i++) {
        uint64_t offset;
        const struct file *file = file_at(symbolizer, unwound[i].address, &offset);
        if (unwound[i].called &&
            (!file || (file->own && !symbols_follows_call(file->symbols, offset + 1))))
            return;
        if (unwound[i].address || count > 1)
            add_frames(stack, file, offset);
    }
}

void symbolizer_stack(struct symbolizer *symbolizer, const struct crash *crash,
                      struct stack *stack) {
    take_layout(symbolizer, crash->maps);
    stack->len = 0;
    trace_report(symbolizer, crash->report, stack);
    size_t own = disown_tools(stack);
    if (own >= ENOUGH_OWN_FRAMES)
        return;

    /* Some reports have no stack, and some one that was cut short for want of frame pointers. */
    struct stack walked;
    walked.len = 0;
    trace_memory(symbolizer, crash, &walked);
    if (disown_tools(&walked) > own || stack->len == 0)
        *stack = walked;
}

void frame_format(const struct frame *frame, struct buf *out) {
    struct buf text = {0};
    if (frame->function)
        buf_printf(&text, "%s ", frame->function);
    if (frame->file && frame->line)
        buf_printf(&text, "%s:%u", frame->file, frame->line);
    else if (frame->module)
        buf_printf(&text, "(%s+0x%" PRIx64 ")", basename(frame->module), frame->offset);
    else
        buf_printf(&text, "(0x%" PRIx64 ")", frame->offset);
    text_escape_line(out, buf_view(&text));
    buf_free(&text);
}

static void format_from(const struct stack *stack, size_t number, struct buf *out) {
    for (size_t i = 0; i < stack->len; i++) {
        buf_printf(out, "    #%zu ", number + i);
        frame_format(&stack->frames[i], out);
        buf_add_byte(out, '\n');
    }
}

void stack_format(const struct stack *stack, struct buf *out) {
    format_from(stack, 0, out);
}

void symbolizer_report(struct symbolizer *symbolizer, const struct crash *crash, struct buf *out) {
    take_layout(symbolizer, crash->maps);
    struct view rest = crash->report;
    size_t number = 0;
    for (struct view line; text_next_line(&rest, &line);) {
        struct sanitizer_frame reported;
        if (!sanitizer_frame(line, &reported)) {
            text_escape(out, line);
            buf_add_byte(out, '\n');
            number = 0;
            continue;
        }
        struct stack inlined;
        inlined.len = 0;
        add_reported(symbolizer, &reported, &inlined);
        format_from(&inlined, number, out);
        number += inlined.len;
    }
}
