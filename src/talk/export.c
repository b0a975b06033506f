#include "talk/export.h"

#include <endian.h>

static bool is_main_message(const struct step *step) {
    return step->kind == STEP_SEND && step->connection == 1;
}

void export_raw(const struct talk *talk, struct buf *out) {
    VEC_EACH (step, &talk->steps)
        if (is_main_message(step))
            buf_add(out, buf_view(&step->data));
}

void export_aflnet(const struct talk *talk, struct buf *out) {
    VEC_EACH (step, &talk->steps) {
        if (!is_main_message(step))
            continue;
        uint32_t len = htole32((uint32_t)step->data.len);
        buf_add(out, view_of(&len, sizeof len));
        buf_add(out, buf_view(&step->data));
    }
}

bool export_flat_loses_steps(const struct talk *talk) {
    for (size_t i = 1; i < talk->steps.len; i++) {
        const struct step *step = &talk->steps.items[i];
        if (!is_main_message(step) && (step->kind != STEP_CLOSE || i + 1 < talk->steps.len))
            return true;
    }
    return false;
}
