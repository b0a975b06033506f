/* Conversations name a bundled description and hold no copy of it, so each must go on reading what
 * was stored with it. The files in stored/ have one step for each message, and never change. */
#include "described.h"
#include "spec/instance.h"
#include "talk/format.h"

#include <glob.h>

static bool reads_alike(const struct spec *spec, const struct step *stored) {
    struct instance instance = {0};
    struct step again = {0};
    bool alike = instance_from_step(&instance, spec, stored);
    if (alike) {
        instance_render(&instance, NULL);
        instance_to_step(&instance, &again);
        alike = view_equals(buf_view(&again.data), buf_view(&stored->data)) &&
                strcmp(again.layout, stored->layout) == 0;
    }
    step_free(&again);
    instance_free(&instance);
    return alike;
}

static void bundled_descriptions_read_what_was_stored(void **state) {
    glob_t files;
    assert_int_equal(glob("tests/unit/spec/stored/*.talk", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct talk talk = {0};
        struct talk_notes notes = {0};
        struct error err = {0};
        if (!talk_load(files.gl_pathv[i], &talk, &notes, &err))
            fail_msg("%s", err.text);
        struct spec *spec = describe_from(notes.protocols.items[0], NULL);
        assert_true(talk.steps.len > 1);
        VEC_EACH (step, &talk.steps)
            if (step->kind == STEP_SEND && !reads_alike(spec, step))
                fail_msg("%s: the fields of %s have changed", files.gl_pathv[i], step->name);
        spec_free(spec);
        talk_notes_free(&notes);
        talk_free(&talk);
    }
    globfree(&files);
}

static void a_changed_message_is_noticed(void **state) {
    static const char *const texts[] = {
        "s_initialize('A')\ns_size('b', length=1)\ns_string('xy', name='b')\n",
        "s_initialize('A')\ns_size('b', length=1, inclusive=True)\ns_string('xy', name='b')\n",
        "s_initialize('A')\ns_size('b', length=1)\ns_string('x', name='b')\ns_string('y')\n",
    };
    struct step stored = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct spec *spec = describe(texts[i]);
        if (i == 0)
            instance_to_step(spec_find_message(spec, "A")->form->prototype, &stored);
        assert_int_equal(reads_alike(spec, &stored), i == 0);
        spec_free(spec);
    }
    step_free(&stored);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bundled_descriptions_read_what_was_stored),
        cmocka_unit_test(a_changed_message_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
