#include "binary/code.h"

#include "binary/instruction.h"

struct code {
    struct image image;
    bool has_functions; /* and so `calls` */
    function_list functions;
    struct calls calls;
    struct map instruction_starts; /* by offset */
    struct flow flow;
    struct frame_rule *frame_rules; /* NULL until `flow` has been read */
};

struct code *code_open(const char *path) {
    struct code *code = NEW(struct code);
    if (image_open(&code->image, path, &(struct error){0}))
        return code;
    free(code);
    return NULL;
}

void code_free(struct code *code) {
    if (!code)
        return;
    free(code->frame_rules);
    flow_free(&code->flow);
    map_free(&code->instruction_starts);
    calls_free(&code->calls);
    VEC_FREE(&code->functions);
    image_close(&code->image);
    free(code);
}

const struct image *code_image(const struct code *code) {
    return &code->image;
}

static void need_functions(struct code *code) {
    if (code->has_functions)
        return;
    code->has_functions = true;
    functions_find(&code->image, &code->functions);
    calls_init(&code->calls, &code->image, &code->functions);
}

struct calls *code_calls(struct code *code) {
    need_functions(code);
    return &code->calls;
}

const struct function *code_function_at(struct code *code, uint64_t offset) {
    need_functions(code);
    return function_at(&code->functions, offset);
}

uint32_t code_instruction_start(struct code *code, uint64_t offset) {
    const uint32_t *known = map_find(&code->instruction_starts, offset);
    if (known)
        return *known;
    const struct function *function = code_function_at(code, offset);
    if (!function)
        return 0;
    uint32_t start = function->offset;
    for (struct instruction step;
         instruction_read(&code->image, start, &step) && step.end <= offset;)
        start = step.end;
    map_add(&code->instruction_starts, offset, start);
    return start;
}

struct call_site code_call_at(struct code *code, uint64_t offset) {
    struct instruction call;
    if (!instruction_read(&code->image, code_instruction_start(code, offset), &call) ||
        (call.transfer != TRANSFER_CALL && call.transfer != TRANSFER_JUMP))
        return (struct call_site){0};
    struct call_site site = {.is_call = call.transfer == TRANSFER_CALL,
                             .import = calls_import(&code->calls, &call)};
    if (call.target && !calls_stub_pointer(&code->image, call.target))
        site.function = call.target;
    else if (call.target || site.import)
        site.link = call.target ? call.target : call.relative;
    return site;
}

uint32_t code_find_tail_call(struct code *code, const struct function *function,
                             const struct function *callee) {
    uint32_t found = 0;
    struct instruction step;
    for (uint32_t at = function->offset;
         at - function->offset < function->size && instruction_read(&code->image, at, &step);
         at = step.end) {
        if (step.transfer != TRANSFER_JUMP && step.transfer != TRANSFER_BRANCH)
            continue;
        const struct function *to = code_function_at(code, step.target);
        bool leaves = to ? to != function && to->offset == step.target && !to->fragment
                         : step.target || step.relative;
        if (leaves && to == callee)
            return at;
        if (leaves && !found)
            found = at;
    }
    return found;
}

bool code_follows_call(const struct code *code, uint64_t offset) {
    enum { LONGEST = 7, DIRECT = 0xe8, INDIRECT = 0xff, DIRECT_LEN = 5 };
    struct view before = image_bytes_at(&code->image, offset - LONGEST);
    if (before.len < LONGEST || before.data[LONGEST - DIRECT_LEN] == DIRECT)
        return true;
    for (size_t i = 0; i + 1 < LONGEST; i++)
        if (before.data[i] == INDIRECT && (before.data[i + 1] >> 3 & 7) == 2)
            return true;
    return false;
}

bool code_follows_system_call(const struct code *code, uint64_t offset) {
    struct view syscall = view_of_text("\x0f\x05");
    return view_starts_with(image_bytes_at(&code->image, offset - syscall.len), syscall);
}

struct frame_rule code_frame_rule(struct code *code, uint64_t offset) {
    if (!code->frame_rules) {
        flow_read(&code->flow, &code->image);
        code->frame_rules = frame_rules_find(&code->flow, code_calls(code));
    }
    return frame_rule_at(code->frame_rules, &code->flow, &code->image, offset);
}
