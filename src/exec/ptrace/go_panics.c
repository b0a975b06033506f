#include "exec/ptrace/go_panics.h"

#include "base/text.h"
#include "binary/go_table.h"
#include "exec/ptrace/tracee.h"

/* Of Go's type descriptors. */
enum { TYPE_KIND_AT = 23, KIND_MASK = 0x1f, KIND_POINTER = 22, KIND_STRING = 24, KIND_STRUCT = 25 };

enum { MAX_MESSAGE_BYTES = 1024 };

#define RUNTIME_PACKAGES "@(runtime.|internal/runtime/)*"
/* These use panics of any type to pass on an error. */
#define UNWINDING_PACKAGES "@(fmt.|text/template|regexp/syntax.|encoding/@(gob|json).|go/)*"
#define ABORT_HANDLER "net/http: abort Handler"

/* Most of the runtime's own errors become text only when they are printed. */
static const struct {
    const char *raised_by;
    const char *message;
} RUNTIME_ERRORS[] = {
    {"runtime.goPanicIndex*", "index out of range"},
    {"runtime.goPanicSlice*", "slice bounds out of range"},
    {"runtime.panicBounds*", "index or slice bounds out of range"},
    {"runtime.@(panicmem*|sigpanic)", "invalid memory address or nil pointer dereference"},
    {"runtime.panicdivide", "integer divide by zero"},
    {"runtime.panicdottype*", "interface conversion"},
};

struct go_function_search {
    uint64_t offset;
    struct buf *name;
};

static void note_if_holder(void *context, const struct image_symbol *function) {
    const struct go_function_search *search = context;
    if (search->offset - function->offset < function->size)
        buf_set(search->name, view_of_text(function->name));
}

static void name_function_at(const struct layout *layout, uint64_t address, struct buf *name) {
    const struct module *module = layout_find(layout, address);
    struct image image;
    if (!module || !image_open(&image, module->path, &(struct error){0}))
        return;
    go_table_each_function(&image, note_if_holder,
                           &(struct go_function_search){address - module->base, name});
    image_close(&image);
}

static void describe_runtime_error(const char *raised_by, struct buf *message) {
    for (size_t i = 0; i < COUNT_OF(RUNTIME_ERRORS); i++) {
        if (text_matches(raised_by, RUNTIME_ERRORS[i].raised_by)) {
            message->len = 0;
            buf_printf(message, "runtime error: %s", RUNTIME_ERRORS[i].message);
            return;
        }
    }
    if (!message->len)
        buf_printf(message, "runtime error in %s", raised_by);
}

/* What errors.New() and fmt.Errorf() point to begins with a string too. */
static void describe_value(pid_t thread, unsigned kind, uint64_t value, struct buf *message) {
    struct {
        uint64_t data, len;
    } string;
    if ((kind == KIND_STRING || kind == KIND_POINTER) &&
        tracee_read(thread, value, &string, sizeof string) && string.len <= MAX_MESSAGE_BYTES)
        tracee_read_string(thread, string.data, string.len, message);
}

bool go_panic_examine(pid_t thread, const struct layout *layout, struct buf *report) {
    struct user_regs_struct registers; /* with the value's type in rax, and its address in rbx */
    uint64_t return_address = 0;
    uint8_t kind = 0;
    if (!tracee_registers(thread, &registers))
        return false;
    tracee_read(thread, registers.rsp, &return_address, sizeof return_address);
    tracee_read(thread, registers.rax + TYPE_KIND_AT, &kind, sizeof kind);
    kind &= KIND_MASK;

    struct buf caller = {0}, message = {0};
    name_function_at(layout, return_address - 1, &caller);
    describe_value(thread, kind, registers.rbx, &message);
    bool by_runtime = text_matches(buf_text(&caller), RUNTIME_PACKAGES);
    if (by_runtime)
        describe_runtime_error(buf_text(&caller), &message);
    bool only_unwinds = kind == KIND_STRUCT ||
                        text_matches(buf_text(&caller), UNWINDING_PACKAGES) ||
                        strcmp(buf_text(&message), ABORT_HANDLER) == 0;
    bool is_bug = by_runtime || !only_unwinds;
    if (is_bug) {
        report->len = 0;
        buf_printf(report, "panic: %s\n", buf_text(&message));
    }
    buf_free(&message);
    buf_free(&caller);
    return is_bug;
}
