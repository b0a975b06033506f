#include "binary/calls.h"

#include "binary/instruction.h"

enum { MAX_DEPTH = 24, MAX_INSTRUCTIONS = 20000 };

static void add_import(void *context, const struct image_symbol *symbol) {
    struct calls *calls = context;
    if (map_add(&calls->import_by_pointer, symbol->offset, (uint32_t)calls->imports.len))
        VEC_PUSH(&calls->imports, symbol->name);
}

void calls_init(struct calls *calls, const struct image *image, const function_list *functions) {
    *calls = (struct calls){.image = image, .functions = functions};
    image_each_import(image, add_import, calls);
}

void calls_free(struct calls *calls) {
    VEC_FREE(&calls->imports);
    map_free(&calls->import_by_pointer);
    map_free(&calls->returns);
}

/* A stub is `[endbr64] [bnd] jmp *pointer(%rip)`. */
uint32_t calls_stub_pointer(const struct image *image, uint64_t offset) {
    static const char *const starts[] = {"\xff\x25", "\xf3\x0f\x1e\xfa\xff\x25",
                                         "\xf3\x0f\x1e\xfa\xf2\xff\x25"};
    struct view stub = view_slice(image->code.bytes, offset - image->code.offset, SIZE_MAX);
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct view start = view_of_text(starts[i]);
        uint32_t distance;
        if (view_starts_with(stub, start) && stub.len >= start.len + sizeof distance) {
            memcpy(&distance, stub.data + start.len, sizeof distance);
            return (uint32_t)(offset + start.len + sizeof distance) + distance;
        }
    }
    return 0;
}

const char *calls_import(const struct calls *calls, const struct instruction *call) {
    uint32_t pointer =
        call->target ? calls_stub_pointer(calls->image, call->target) : call->relative;
    const uint32_t *index = pointer ? map_find(&calls->import_by_pointer, pointer) : NULL;
    return index ? calls->imports.items[*index] : NULL;
}

bool calls_import_never_returns(const struct calls *calls, const struct instruction *call) {
    static const char *const names[] = {
        "abort",         "exit",           "_exit",         "__assert_fail", "__stack_chk_fail",
        "longjmp",       "siglongjmp",     "__longjmp_chk", "pthread_exit",  "__cxa_throw",
        "__cxa_rethrow", "_Unwind_Resume", "err",           "errx"};
    const char *name = calls_import(calls, call);
    for (size_t i = 0; name && i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static bool search_for_return(struct calls *calls, uint32_t entry, unsigned depth);

static bool function_returns(struct calls *calls, uint32_t entry, unsigned depth) {
    /* While the answer is being sought, it is yes: that ends a recursion. */
    if (depth < MAX_DEPTH && map_add(&calls->returns, entry, true)) {
        bool returns = search_for_return(calls, entry, depth);
        *map_find(&calls->returns, entry) = returns;
    }
    const uint32_t *known = map_find(&calls->returns, entry);
    return !known || *known;
}

static bool call_returns(struct calls *calls, const struct instruction *call, unsigned depth) {
    /* A compiler puts nothing after a call that it knows to be the end. */
    const struct function *caller =
        calls->functions ? function_at(calls->functions, call->offset) : NULL;
    if (caller && call->end == caller->offset + caller->size)
        return false;
    if (calls_import(calls, call))
        return !calls_import_never_returns(calls, call);
    return !call->target || function_returns(calls, call->target, depth + 1);
}

static bool search_for_return(struct calls *calls, uint32_t entry, unsigned depth) {
    VEC(uint32_t) pending = {0};
    struct map seen = {0};
    struct instruction step;
    bool returns = false;
    VEC_PUSH(&pending, entry);
    while (pending.len && !returns) {
        uint32_t offset = pending.items[--pending.len];
        if (!map_add(&seen, offset, 0))
            continue;
        if (seen.len > MAX_INSTRUCTIONS || !instruction_read(calls->image, offset, &step) ||
            step.transfer == TRANSFER_RETURN) {
            returns = true;
        } else if (step.transfer == TRANSFER_CALL) {
            if (call_returns(calls, &step, depth))
                VEC_PUSH(&pending, step.end);
        } else if (step.transfer == TRANSFER_JUMP && !step.target) {
            returns = !calls_import_never_returns(calls, &step);
        } else {
            if (step.target)
                VEC_PUSH(&pending, step.target);
            if (instruction_runs_on(&step))
                VEC_PUSH(&pending, step.end);
        }
    }
    VEC_FREE(&pending);
    map_free(&seen);
    return returns;
}

bool calls_function_returns(struct calls *calls, uint32_t entry) {
    return function_returns(calls, entry, 0);
}

bool calls_returns(struct calls *calls, const struct instruction *call) {
    return call_returns(calls, call, 0);
}

/* This does not decode: five bytes that fit by chance are too rare to matter for a count. */
size_t calls_count(const struct image *image, uint32_t offset) {
    enum { CALL = 0xe8, JUMP = 0xe9, INDIRECT = 0xff, CALL_RELATIVE = 0x15 };
    struct view code = image->code.bytes;
    size_t count = 0;
    uint32_t distance;
    for (size_t at = 2; at + sizeof distance <= code.len; at++) {
        uint8_t before = code.data[at - 1];
        if (before != CALL && before != JUMP &&
            (before != CALL_RELATIVE || code.data[at - 2] != INDIRECT))
            continue;
        memcpy(&distance, code.data + at, sizeof distance);
        count += (uint32_t)(image->code.offset + at + sizeof distance) + distance == offset;
    }
    return count;
}
