#include "binary/breakpoints.h"

/* A library of data still has this much code from the linker and the C library's start files. */
enum { BOILERPLATE_BYTES = 4096 };

bool breakpoint_plan_make(struct breakpoint_plan *plan, const struct image *image,
                          struct error *err) {
    if (image_relocates_code(image))
        return error_set(err, ERROR_INPUT, "the loader changes its code; build it with -fPIC");
    flow_read(&plan->flow, image);
    for (uint32_t i = 0; i < plan->flow.blocks.len; i++) {
        uint32_t offset = plan->flow.blocks.items[i].offset;
        uint8_t original = image->code.bytes.data[offset - image->code.offset];
        if (original != BREAKPOINT_OPCODE) /* a trap of the program's own must reach it */
            VEC_PUSH(&plan->sites, (struct breakpoint_site){offset, i, original});
    }
    if (!plan->sites.len && image->code.bytes.len > BOILERPLATE_BYTES)
        return error_set(err, ERROR_INPUT, "no code was found in it; if it is packed, unpack it");
    return true;
}

void breakpoint_plan_free(struct breakpoint_plan *plan) {
    flow_free(&plan->flow);
    VEC_FREE(&plan->sites);
}
