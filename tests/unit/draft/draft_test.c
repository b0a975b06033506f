#include "base/rng.h"
#include "draft/draft.h"
#include "spec/dissect.h"
#include "test.h"

/* Parts from which lengths, tokens and awkward quoting come about by chance. */
static const char *const text_parts[] = {"GET", "put",  " ",  "3",  "5",        "\r\n", "\n",
                                         "abc", "\"\\", ": ", "=+", "7f3a09c1", "4000", "200 "};

static void add_random(struct rng *rng, bool text, struct buf *out) {
    for (uint64_t parts = rng_between(rng, 1, 9); parts > 0; parts--) {
        if (text || rng_one_in(rng, 4))
            buf_add_text(out, text_parts[rng_below(rng, COUNT_OF(text_parts))]);
        else
            buf_add_byte(out, (uint8_t)rng_below(rng, 6));
    }
    if (!text && rng_below(rng, 20)) {
        uint8_t len = (uint8_t)out->len, *head = buf_splice(out, 0, 0, 2);
        head[0] = (uint8_t)rng_below(rng, 3);
        head[1] = len;
    }
}

static struct talk random_talk(struct rng *rng, bool text) {
    struct talk talk = {0};
    talk_add(&talk, STEP_OPEN, 1);
    for (uint64_t steps = rng_between(rng, 1, 8); steps > 0; steps--) {
        struct step *step = talk_add(&talk, STEP_SEND, 1);
        add_random(rng, text, &step->data);
        step_add_reply(step, REPLY_DATA, 1, view_of(NULL, 0));
        add_random(rng, text, &step->replies.items[0].data);
    }
    return talk;
}

static bool renders(const struct spec *spec, struct view bytes) {
    struct message_list messages = spec_messages(spec);
    struct instance instance = {0};
    bool found = false;
    VEC_EACH (message, &messages) {
        instance_default(&instance, *message);
        found |= view_equals(buf_view(&instance.bytes), bytes);
    }
    instance_free(&instance);
    return found;
}

static void any_draft_loads_and_renders_what_it_first_saw(void **state) {
    struct rng rng = {1};
    for (int round = 0; round < 200; round++) {
        struct talk talk = random_talk(&rng, round % 4), *talks[] = {&talk};
        struct buf text = {0}, summary = {0};
        struct error err = {0};
        assert_true(draft_describe(talks, 1, &text, &summary));
        struct spec *spec = spec_parse(&(struct spec_source){"", buf_view(&text)}, 1, NULL, &err);
        bool retried = strstr(buf_text(&text), " times\n"); /* then the model may be a later one */
        if (!spec || !(retried || renders(spec, buf_view(&talk.steps.items[1].data))))
            fail_msg("round %d:\n%s\n%s", round, buf_text(&text), err.text);
        spec_free(spec);
        talk_free(&talk);
        buf_free(&text);
        buf_free(&summary);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_draft_loads_and_renders_what_it_first_saw),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
