/* Whatever a configuration file, a hint or --help holds, each setting that is made of it can be
 * applied, and can be read back from a conversation. */
#include "talk/format.h"
#include "vary/hints.h"
#include "vary/values.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct making {
    const struct shape *shape;
    struct talk talk;
    struct value_pool values;
    struct rng rng;
};

static void add(struct making *making, struct setting setting) {
    if (making->talk.environment.settings.len < SETTINGS_MAX)
        settings_add(&making->talk.environment.settings, &setting);
    setting_free(&setting);
}

static void take_setting(void *owner, const char *name, const char *value) {
    struct making *making = owner;
    const struct shape *shape = making->shape;
    struct strings forms = {0};
    value = value ?: "";
    values_learn(&making->values, value);
    values_adapt(&making->values, value, name, &forms);
    char *mutated = values_mutate(&making->values, value, NULL, name, &making->rng);
    strings_add(&forms, value);
    strings_add(&forms, mutated);
    VEC_EACH (form, &forms)
        add(making, shape_write(shape, &shape->places.items[1], name, *form));
    strings_free(&forms);
    free(mutated);
}

static void take_passage(void *owner, const char *lines) {
    const struct shape *shape = ((struct making *)owner)->shape;
    add(owner, shape_write_lines(shape, &shape->places.items[0], lines));
}

static void check(struct shape shape, const char *text, const struct lexicon *lexicon) {
    struct making making = {&shape};
    values_init(&making.values, &(struct interfaces){0});
    talk_add(&making.talk, STEP_OPEN, 1);
    char *hint = hints_without_markup(text);
    hints_scan(hint, &shape, lexicon, (struct hint_sink){take_setting, take_passage, &making});
    free(hint);
    VEC_EACH (line, &shape.own_lines)
        add(&making, shape_write(&shape, &line->place, line->name, line->value));

    const struct settings *settings = &making.talk.environment.settings;
    struct buf varied = {0}, written = {0};
    struct talk read = {0};
    struct error err;
    talk_format(&making.talk, NULL, &written);
    REQUIRE(settings_apply_to_file(settings, "a.conf", view_of_text(text), &varied, &err));
    REQUIRE(talk_parse("written", buf_view(&written), &read, NULL, &err));
    REQUIRE(settings_hash(&read.environment.settings) == settings_hash(settings));
    talk_free(&read);
    buf_free(&written);
    buf_free(&varied);
    talk_free(&making.talk);
    values_free(&making.values);
    shape_free(&shape);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct lexicon lexicon;
    lexicon_read(&lexicon, "/proc/self/exe");
    char *text = view_to_text(view_of(data, size));
    check(shape_of_file("a.conf", view_of_text(text)), text, &lexicon);
    check(shape_of_command(), text, &lexicon);
    free(text);
    return 0;
}
