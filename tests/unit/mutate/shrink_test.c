#include "mutate/shrink.h"

#include "described.h"

/* A predicate that wants a property of whole conversations, for a limited number of attempts. */
struct property {
    bool (*holds)(const struct talk *talk);
    size_t attempts_left;
};

static enum shrink_answer test_property(void *owner, struct shrink_attempt *attempt) {
    struct property *property = owner;
    assert_true(property->attempts_left > 0);
    if (--property->attempts_left == 0)
        return SHRINK_STOP;
    return property->holds(attempt->talk) ? SHRINK_ACCEPT : SHRINK_REJECT;
}

static void shrink(struct talk *talk, const struct spec *spec,
                   bool (*holds)(const struct talk *talk)) {
    struct property property = {holds, SIZE_MAX};
    assert_true(shrink_fully(talk, spec, (struct shrink_predicate){test_property, &property}));
}

static struct talk talk_of(const char *const *messages) {
    struct talk talk = {0};
    talk_add(&talk, STEP_OPEN, 1);
    for (; *messages; messages++)
        talk_add_send(&talk, 1, view_of_text(*messages));
    return talk;
}

static struct view bytes_at(const struct talk *talk, size_t index) {
    return buf_view(&talk->steps.items[index].data);
}

static struct view last_bytes(const struct talk *talk) {
    return bytes_at(talk, talk->steps.len - 1);
}

static bool ends_in_bang(const struct talk *talk) {
    return view_find(last_bytes(talk), LITERAL("!")) != SIZE_MAX;
}

static bool waits_and_overflows(const struct talk *talk) {
    bool waits = false;
    VEC_EACH (step, &talk->steps)
        waits |= step->wait_ms >= 1000;
    return waits && last_bytes(talk).len >= 6 && last_bytes(talk).data[0] == 'P';
}

static void steps_waits_and_bytes_shrink_to_what_is_needed(void **state) {
    struct talk talk = talk_of((const char *[]){"one", "two", "three", NULL});
    talk_add(&talk, STEP_WAIT, 1)->wait_ms = 64000;
    talk_add_send(&talk, 1, LITERAL("Put a long line here"));
    shrink(&talk, NULL, waits_and_overflows);
    assert_int_equal(talk.steps.len, 3);
    assert_int_equal(talk.steps.items[1].wait_ms, 1000);
    assert_true(view_equals(last_bytes(&talk), LITERAL("PAAAAA")));
    talk_free(&talk);
}

static bool is_framed(const struct talk *talk) {
    struct view bytes = last_bytes(talk);
    return bytes.len > 2 && bytes.data[0] == 0 && bytes.data[1] == bytes.len - 2 &&
           ends_in_bang(talk);
}

static void a_cut_mends_the_length_before_it(void **state) {
    struct talk talk = talk_of((const char *[]){NULL});
    talk_add_send(&talk, 1, LITERAL("\0\x10some text! more."));
    shrink(&talk, NULL, is_framed);
    assert_true(view_equals(last_bytes(&talk), LITERAL("\0\1!")));
    talk_free(&talk);
}

static void described_fields_go_back_to_their_defaults(void **state) {
    struct spec *spec = describe("s_initialize('A')\n"
                                 "s_string('user', name='user')\n"
                                 "s_delim(' ')\n"
                                 "s_string('path', name='path')\n");
    struct instance message = {0};
    instance_default(&message, spec_find_message(spec, "A"));
    assert_true(instance_set_bytes(&message, part_named(&message, "user"), LITERAL("noise")));
    assert_true(instance_set_bytes(&message, part_named(&message, "path"), LITERAL("ab!cd")));
    struct talk talk = talk_of((const char *[]){"", NULL});
    instance_to_step(&message, &talk.steps.items[1]);
    shrink(&talk, spec, ends_in_bang);
    assert_true(view_equals(last_bytes(&talk), LITERAL("user !")));
    assert_string_equal(talk.steps.items[1].name, "A");
    talk_free(&talk);
    instance_free(&message);
    spec_free(spec);
}

static void a_predicate_that_stops_is_not_asked_again(void **state) {
    for (size_t attempts = 1; attempts < 8; attempts++) {
        struct talk talk = talk_of((const char *[]){"one", "two", "some text! and more", NULL});
        struct property property = {ends_in_bang, attempts};
        shrink_fully(&talk, NULL, (struct shrink_predicate){test_property, &property});
        assert_int_equal(property.attempts_left, 0);
        assert_true(ends_in_bang(&talk));
        talk_free(&talk);
    }
}

static bool has_command(const struct talk *talk) {
    VEC_EACH (step, &talk->steps)
        if (view_starts_with(buf_view(&step->data), LITERAL("GET ")) &&
            view_ends_with(buf_view(&step->data), LITERAL("\r\n")))
            return true;
    return false;
}

static void a_quick_shrink_follows_its_message_in_few_attempts(void **state) {
    struct talk talk = talk_of((const char *[]){"one", "two", "GET \r\n", "last", NULL});
    memset(buf_splice(&talk.steps.items[3].data, 4, 0, 4000), 'x', 4000);
    struct property property = {has_command, 24};
    size_t message = shrink_quickly(&talk, NULL, (struct shrink_scope){true, 3, 16},
                                    (struct shrink_predicate){test_property, &property});
    assert_int_equal(talk.steps.len, 2);
    assert_int_equal(message, 0);
    assert_in_range(bytes_at(&talk, 0).len, 6, 16);
    assert_true(property.attempts_left > 0);
    talk_free(&talk);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_waits_and_bytes_shrink_to_what_is_needed),
        cmocka_unit_test(a_cut_mends_the_length_before_it),
        cmocka_unit_test(described_fields_go_back_to_their_defaults),
        cmocka_unit_test(a_predicate_that_stops_is_not_asked_again),
        cmocka_unit_test(a_quick_shrink_follows_its_message_in_few_attempts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
