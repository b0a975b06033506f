/* Outlines, and the patches, stretches and pairs that are made on them. */
#include "described.h"
#include "mutate/pairs.h"
#include "mutate/stretch.h"

enum { DRAWS = 2000, MAX_LEN = 5000 };

struct workbench {
    struct spec *spec;
    struct instance original, fields;
    struct outline outline;
    struct patch_set patches;
    struct buf bytes;
    struct rng rng;
};

static int set_up(void **state) {
    *state = NEW(struct workbench);
    return 0;
}

static int tear_down(void **state) {
    struct workbench *b = *state;
    instance_free(&b->original);
    instance_free(&b->fields);
    outline_free(&b->outline);
    patches_free(&b->patches);
    buf_free(&b->bytes);
    if (b->spec)
        spec_free(b->spec);
    free(b);
    return 0;
}

/* A packet with a list of counted items. */
static void outline_packet(struct workbench *b) {
    b->spec = describe("s_initialize('M')\n"
                       "s_size('body', length=2, endian='>')\n"
                       "with s_block('body'):\n"
                       "    s_byte(name='count', type='length', compute='count', of='items')\n"
                       "    with s_list('items', min=1):\n"
                       "        s_size(length=1)\n"
                       "        s_bytes('abc', name='item', max_len=255)\n"
                       "session.connect(s_get())\n");
    instance_default(&b->original, spec_find_message(b->spec, "M"));
    outline_fields(&b->outline, &b->original);
}

static struct view result(struct workbench *b) {
    if (!b->outline.fields)
        return buf_view(&b->bytes);
    instance_render(&b->fields, NULL);
    return buf_view(&b->fields.bytes);
}

static struct edited_message storage(struct workbench *b) {
    return (struct edited_message){&b->bytes, &b->fields};
}

static bool stretch_at_random(struct workbench *b, bool grows, size_t count, struct view filler) {
    struct stretch stretch;
    if (!(grows ? stretch_draw_growth : stretch_draw_repetition)(&stretch, &b->outline, &b->rng))
        return false;
    stretch.filler = filler;
    return stretch_apply(&stretch, &b->outline, count, MAX_LEN, &b->patches, storage(b));
}

static bool pair_at_random(struct workbench *b) {
    patches_begin(&b->patches, &b->outline, rng_next(&b->rng));
    return mutate_pair(&b->patches, &b->rng) && patches_apply(&b->patches, MAX_LEN, storage(b));
}

#define ASSERT_SOMETIMES(b, made, wanted)                                                          \
    do {                                                                                           \
        size_t draws = 0;                                                                          \
        while (!((made) && view_equals(result(b), wanted)))                                        \
            assert_true(++draws < DRAWS);                                                          \
    } while (0)

static const struct view NO_FILLER = {0};

static void tokens_pairs_and_lines_repeat_with_their_separators(void **state) {
    struct workbench *b = *state;
    outline_bytes(&b->outline, LITERAL("GET ?k=v\r\nA: b\r\n"));
    ASSERT_SOMETIMES(b, stretch_at_random(b, false, 2, NO_FILLER),
                     LITERAL("GET ?k=v\r\nA: b b b\r\n"));
    ASSERT_SOMETIMES(b, stretch_at_random(b, false, 2, NO_FILLER),
                     LITERAL("GET ?k=v?k=v?k=v\r\nA: b\r\n"));
    ASSERT_SOMETIMES(b, stretch_at_random(b, false, 1, NO_FILLER),
                     LITERAL("GET ?k=v\r\nA: b\r\nA: b\r\n"));
}

static void lengths_in_text_follow_what_they_count(void **state) {
    struct workbench *b = *state;
    outline_bytes(&b->outline, LITERAL("$3\r\nkey\r\n"));
    ASSERT_SOMETIMES(b, stretch_at_random(b, true, 7, NO_FILLER), LITERAL("$10\r\nkeyyyyyyyy\r\n"));
    outline_bytes(&b->outline, LITERAL("Size: 2\r\nA: b\r\n\r\nhi"));
    ASSERT_SOMETIMES(b, stretch_at_random(b, true, 1, NO_FILLER),
                     LITERAL("Size: 3\r\nA: b\r\n\r\nhii"));
}

static void a_counted_item_repeats_with_its_length(void **state) {
    struct workbench *b = *state;
    outline_bytes(&b->outline, LITERAL("\0\10\377\3abc\2de"));
    ASSERT_SOMETIMES(b, stretch_at_random(b, false, 1, LITERAL(".")),
                     LITERAL("\0\14\377\3...\3...\2de"));
}

static void a_byte_of_length_may_widen_as_a_varint(void **state) {
    struct workbench *b = *state;
    struct buf wanted = {0};
    buf_add(&wanted, LITERAL("\x82\x86\x01\x00\x84"));
    filler_write(LITERAL("a"), 0x84, &wanted);
    outline_bytes(&b->outline, LITERAL("\x82\x06\x00\x04"
                                       "aaaa"));
    ASSERT_SOMETIMES(b, stretch_at_random(b, true, 0x80, NO_FILLER), buf_view(&wanted));
    buf_free(&wanted);
}

static void described_lengths_and_counts_follow_a_stretch(void **state) {
    struct workbench *b = *state;
    outline_packet(b);
    ASSERT_SOMETIMES(b, stretch_at_random(b, false, 2, LITERAL("\\")),
                     LITERAL("\0\15\3\3\\\\\\\3\\\\\\\3\\\\\\"));
    ASSERT_SOMETIMES(b, stretch_at_random(b, true, 2, NO_FILLER), LITERAL("\0\7\1\5abccc"));
    assert_true(stretch_at_random(b, true, 1000, NO_FILLER));
    assert_int_equal(result(b).len, 4 + 255);
}

static void assert_pairs_of_packet(struct workbench *b) {
    ASSERT_SOMETIMES(b, pair_at_random(b), LITERAL("\0\5\1\0abc")); /* the inner one lies */
    ASSERT_SOMETIMES(b, pair_at_random(b), LITERAL("\0\3\1\3a"));   /* cut, and the outer holds */
    ASSERT_SOMETIMES(b, pair_at_random(b), LITERAL("\0\6\1\4abc")); /* both tell the same lie */
}

static void an_inner_length_lies_while_the_outer_holds(void **state) {
    struct workbench *b = *state;
    outline_bytes(&b->outline, LITERAL("\0\5\1\3abc"));
    assert_pairs_of_packet(b);
    outline_packet(b);
    assert_pairs_of_packet(b);
}

static void a_pointer_keeps_its_flags_and_points_at_itself(void **state) {
    struct workbench *b = *state;
    outline_bytes(&b->outline, LITERAL("\377\377\377\377\300\77\377\377"));
    ASSERT_SOMETIMES(b, pair_at_random(b), LITERAL("\377\377\377\377\300\4\377\377"));
}

static void mutate_in_every_way(struct workbench *b, size_t times) {
    while (times--) {
        size_t count = rng_below(&b->rng, (size_t)1 << rng_below(&b->rng, 13));
        struct view filler = rng_one_in(&b->rng, 2) ? filler_draw(&b->rng) : NO_FILLER;
        bool made =
            times % 3 ? stretch_at_random(b, times % 3 == 1, count, filler) : pair_at_random(b);
        if (!made || !b->outline.fields) {
            assert_true(!made || b->bytes.len <= MAX_LEN);
            continue;
        }
        struct step step = {0};
        struct view rendered = result(b);
        instance_to_step(&b->fields, &step);
        assert_bytes(buf_view(&step.data), rendered);
        assert_true(instance_from_step(&b->fields, b->spec, &step));
        step_free(&step);
    }
}

static void any_bytes_can_be_outlined(void **state) {
    struct workbench *b = *state;
    static const char alphabets[][8] = {"\0\0\1\2\3\201\202a", "12 \r\n\r\na"};
    for (size_t i = 0; i < DRAWS; i++) {
        uint8_t noise[48];
        size_t len = rng_below(&b->rng, sizeof noise);
        for (size_t k = 0; k < len; k++)
            noise[k] = (uint8_t)alphabets[i % 2][rng_below(&b->rng, sizeof *alphabets)];
        outline_bytes(&b->outline, view_of(noise, len));
        mutate_in_every_way(b, 9);
    }
}

static void an_edited_message_of_a_bundled_description_can_be_stored(void **state) {
    struct workbench *b = *state;
    static const char *const names[] = {"dns", "http", "mqtt", "redis", "tls13"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        b->spec = describe_from(names[i], NULL);
        struct message_list messages = spec_messages(b->spec);
        for (size_t k = 0; k < messages.len; k++) {
            if (messages.items[k]->kind != STEP_SEND)
                continue;
            instance_default(&b->original, messages.items[k]);
            outline_fields(&b->outline, &b->original);
            mutate_in_every_way(b, 12);
        }
        spec_free(b->spec);
        b->spec = NULL;
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(tokens_pairs_and_lines_repeat_with_their_separators),
        TEST(lengths_in_text_follow_what_they_count),
        TEST(a_counted_item_repeats_with_its_length),
        TEST(a_byte_of_length_may_widen_as_a_varint),
        TEST(described_lengths_and_counts_follow_a_stretch),
        TEST(an_inner_length_lies_while_the_outer_holds),
        TEST(a_pointer_keeps_its_flags_and_points_at_itself),
        TEST(any_bytes_can_be_outlined),
        TEST(an_edited_message_of_a_bundled_description_can_be_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
