#include "mutate/fields.h"

#include "described.h"

static const char heads[] = "s_initialize('A')\n"
                            "with s_block('HEAD'):\n"
                            "    s_size('body', length=2, name='length')\n"
                            "    s_dword(0xc0ffee, name='marker', type='marker')\n"
                            "    s_byte(4, name='version', type='version', range=(3, 5))\n"
                            "    s_string('USER', size=4, name='cmd', type='cmd')\n"
                            "    s_delim(' ', name='delim')\n"
                            "with s_block('CONTENT'):\n"
                            "    s_string('hello', name='body')\n"
                            "    s_string('ab', size=3, name='sized')\n"
                            "    s_static('!', name='static')\n"
                            "s_initialize('B')\n"
                            "s_string('PASS', type='cmd')\n";

static struct view field(const struct instance *instance, const char *name) {
    return instance_bytes_of(instance, part_named(instance, name));
}

static uint64_t number(const struct instance *instance, const char *name) {
    return instance_number(instance, part_named(instance, name));
}

/* A bit for each row of the table that the instance shows. */
static unsigned rows_shown(const struct instance *at) {
    uint64_t length = number(at, "length"), marker = number(at, "marker"),
             version = number(at, "version");
    struct view cmd = field(at, "cmd");
    bool rows[] = {
        length > 1000 && length < 30000,
        length == 0xffff,
        field(at, "length").len && length == 0,
        !field(at, "length").len,
        marker > 1 << 24 && marker % 251 == 7,
        marker == 0x80000000,
        field(at, "marker").len && marker == 0,
        !field(at, "marker").len,
        version == 3,
        version > 5,
        field(at, "version").len && version == 0,
        !field(at, "version").len,
        view_equals(cmd, LITERAL("PASS")),
        cmd.len == 4 && cmd.data[0] >= 'a',
        view_equals(cmd, LITERAL("0")),
        !cmd.len,
    };
    unsigned bits = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        bits |= (unsigned)rows[i] << i;
    return bits;
}

static void head_mutation_has_every_row_and_touches_nothing_else(void **state) {
    struct spec *spec = describe(heads);
    struct field_mutator mutator = {0};
    struct instance instance = {0};
    struct rng rng = {1};
    unsigned rows = 0;
    for (int i = 0; i < 50000; i++) {
        instance_default(&instance, spec_find_message(spec, "A"));
        assert_true(mutate_head(&mutator, &instance, &rng));
        instance_render(&instance, NULL);
        assert_true(view_ends_with(buf_view(&instance.bytes), LITERAL(" helloab\0!")));
        rows |= rows_shown(&instance);
    }
    assert_int_equal(rows, 0xffff);
    instance_free(&instance);
    field_mutator_free(&mutator);
    spec_free(spec);
}

static void content_mutation_leaves_the_head_right(void **state) {
    struct spec *spec = describe(heads);
    const struct message *message = spec_find_message(spec, "A");
    struct field_mutator mutator = {0};
    struct instance instance = {0};
    struct byte_sources sources = {.max_len = 2000};
    struct rng rng = {1};
    size_t longest = 0;
    instance_default(&instance, message);
    for (int i = 0; i < 5000; i++) {
        assert_true(mutate_content(&mutator, &instance, &sources, &rng));
        instance_render(&instance, NULL);
        assert_true(instance_heads_equal(&instance, message->form->prototype));
        assert_int_equal(number(&instance, "length"), field(&instance, "body").len);
        assert_int_equal(field(&instance, "sized").len, 3);
        assert_bytes(field(&instance, "delim"), LITERAL(" "));
        assert_bytes(field(&instance, "static"), LITERAL("!"));
        longest = MAX(longest, instance.bytes.len);
    }
    assert_in_range(longest, 1000, sources.max_len);
    instance_default(&instance, spec_find_message(spec, "B"));
    assert_false(mutate_content(&mutator, &instance, &sources, &rng));
    instance_free(&instance);
    field_mutator_free(&mutator);
    spec_free(spec);
}

/* Each block is exactly its children, end to end. Returns the part after it. */
static size_t assert_tiled(const struct instance *instance, size_t index) {
    const struct part *part = &instance->parts.items[index];
    size_t child = index + 1, offset = part->offset;
    for (; child < part->end; child = assert_tiled(instance, child)) {
        assert_int_equal(instance->parts.items[child].parent, index);
        assert_int_equal(instance->parts.items[child].offset, offset);
        offset += instance->parts.items[child].len;
    }
    assert_int_equal(child, part->end);
    if (!node_is_field(instance_node(instance, index)))
        assert_int_equal(offset, part->offset + part->len);
    return child;
}

static void assert_sound(const struct spec *spec, const struct instance *instance) {
    struct instance again = {0};
    struct step step = {0};
    assert_int_equal(assert_tiled(instance, 0), instance->parts.len);
    assert_int_equal(instance->parts.items[0].len, instance->bytes.len);
    instance_to_step(instance, &step);
    assert_true(instance_from_step(&again, spec, &step));
    assert_int_equal(again.parts.len, instance->parts.len);
    instance_render(&again, NULL);
    assert_bytes(buf_view(&again.bytes), buf_view(&instance->bytes));
    instance_free(&again);
    step_free(&step);
}

static void any_edits_keep_the_fields_in_place_and_survive_storing(void **state) {
    static const char *const descriptions[] = {"tests/descriptions/blocks", "tls13", "mqtt"};
    struct field_mutator mutator = {0};
    struct instance instance = {0};
    struct byte_sources sources = {.max_len = 4000};
    struct buf bytes = {0};
    struct rng rng = {1};
    for (size_t i = 0; i < COUNT_OF(descriptions); i++) {
        struct spec *spec = describe_from(descriptions[i], NULL);
        struct message_list messages = spec_messages(spec);
        for (int round = 0; round < 4500; round++) {
            if (round % 15 == 0)
                instance_default(&instance, messages.items[rng_below(&rng, messages.len)]);
            if (instance.message->kind != STEP_SEND)
                continue;
            uint64_t way = rng_below(&rng, 6);
            if (way == 0) {
                buf_set(&bytes, buf_view(&instance.bytes));
                mutate_bytes(&bytes, &sources, &rng);
                instance_overwrite(&instance, buf_view(&bytes));
                assert_true(view_equals(buf_view(&instance.bytes), buf_view(&bytes)));
            } else if (way == 1) {
                mutate_head(&mutator, &instance, &rng);
            } else {
                mutate_content(&mutator, &instance, &sources, &rng);
            }
            instance_render(&instance, NULL);
            assert_sound(spec, &instance);
        }
        spec_free(spec);
    }
    buf_free(&bytes);
    instance_free(&instance);
    field_mutator_free(&mutator);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(head_mutation_has_every_row_and_touches_nothing_else),
        cmocka_unit_test(content_mutation_leaves_the_head_right),
        cmocka_unit_test(any_edits_keep_the_fields_in_place_and_survive_storing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
