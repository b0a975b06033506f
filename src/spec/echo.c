#include "spec/echo.h"

#include "spec/form.h"

/* Looks in the latest step first. */
static bool find_source(const struct talk *talk, struct view value, struct echo *echo) {
    struct buf heard = {0};
    echo->source_offset = SIZE_MAX;
    for (size_t i = echo->step; value.len && echo->source_offset == SIZE_MAX && i-- > 0;) {
        heard.len = 0;
        VEC_EACH (reply, &talk->steps.items[i].replies)
            if (reply->connection == 1)
                buf_add(&heard, buf_view(&reply->data));
        echo->source_step = i;
        echo->source_offset = view_find(buf_view(&heard), value);
    }
    buf_free(&heard);
    return echo->source_offset != SIZE_MAX;
}

static bool find_in_message(const struct talk *talk, size_t step, const struct instance *instance,
                            struct script_plan *plan) {
    bool complete = true;
    size_t before = plan->echoes.len;
    for (size_t i = 0; i < instance->parts.len; i++) {
        const struct part *part = &instance->parts.items[i];
        const struct rule *rule = instance_node(instance, i)->rule;
        if (!rule || part->kept)
            continue;
        struct echo echo = {.step = step, .offset = part->offset, .len = part->len};
        if (rule->origin == FROM_REPLY && find_source(talk, instance_bytes_of(instance, i), &echo))
            VEC_PUSH(&plan->echoes, echo);
        else if (rule->origin == FROM_REPLY || rule->uses_state ||
                 rule->stages[0].kind == STAGE_CALL)
            complete = false;
    }
    if (!complete) /* a new token under an old checksum would be worse than neither */
        plan->echoes.len = before;
    return complete;
}

bool echoes_find(const struct spec *spec, const struct talk *talk, struct script_plan *plan) {
    struct instance instance = {0};
    bool complete = true;
    for (size_t i = 0; i < talk->steps.len; i++) {
        const struct step *step = &talk->steps.items[i];
        if (step->kind == STEP_SEND && instance_from_step(&instance, spec, step) &&
            instance.message->reads_replies)
            complete &= find_in_message(talk, i, &instance, plan);
    }
    instance_free(&instance);
    return complete;
}
