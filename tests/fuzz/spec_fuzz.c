/* Any text is refused with a place, or is a description that can be rendered, mutated, stored and
 * dissected. What follows a line `#>` stands in for a target's replies. */
#include "mutate/fields.h"
#include "spec/replies.h"
#include "spec/show.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MESSAGES = 4, ROUNDS = 4 };

static void exercise(const struct spec *spec, const struct message *message, struct view replies,
                     struct context *context, struct rng *rng) {
    struct field_mutator mutator = {0};
    struct instance instance = {0}, again = {0};
    struct buf text = {0};
    instance_default(&instance, message);
    for (int round = 0; round < ROUNDS; round++) {
        struct step step = {0};
        instance_render(&instance, context);
        instance_to_step(&instance, &step);
        REQUIRE(instance_from_step(&again, spec, &step));
        REQUIRE(again.parts.len == instance.parts.len);
        if (dissect_as(&again, message, buf_view(&step.data)))
            REQUIRE(view_equals(buf_view(&again.bytes), buf_view(&step.data)));

        context_encode(context, &step, &text);
        text.len = 0;
        context_decode(context, 1, replies, &text);
        step_add_reply(&step, REPLY_DATA, 1, buf_view(&text));
        context_observe(context, &step);
        reply_verdict(spec, &step);
        context_refresh(context, &step);
        show_fields(&instance, &text);
        step_free(&step);

        if (round % 2)
            mutate_head(&mutator, &instance, rng);
        else
            mutate_content(&mutator, &instance, &(struct byte_sources){.max_len = 4096}, rng);
    }
    buf_free(&text);
    instance_free(&instance);
    instance_free(&again);
    field_mutator_free(&mutator);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct view text = view_of(data, size);
    size_t mark = view_find(text, view_of_text("\n#>"));
    struct view replies = view_slice(text, mark == SIZE_MAX ? mark : mark + 3, SIZE_MAX);
    struct error err = {0};
    struct spec *spec =
        spec_parse(&(struct spec_source){"input", view_slice(text, 0, mark)}, 1, NULL, &err);
    if (!spec) {
        REQUIRE(err.kind == ERROR_INPUT && strchr(err.text, ':'));
        return 0;
    }
    struct rng rng = {view_hash(text, 0)};
    struct context *context = context_new(spec);
    struct message_list messages = spec_messages(spec);
    for (size_t i = 0; i < MIN(messages.len, (size_t)MESSAGES); i++)
        exercise(spec, messages.items[rng_below(&rng, messages.len)], replies, context, &rng);

    struct talk talk = {0};
    spec_path_to_talk(spec, spec_path(spec, rng_below(&rng, spec_path_count(spec))), &talk);
    talk_add_send(&talk, 1, replies);
    dissect_talk(spec, &talk, true);
    talk_free(&talk);
    context_free(context);
    spec_free(spec);
    return 0;
}
