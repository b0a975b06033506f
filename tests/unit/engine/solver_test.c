#include "engine/solver.h"
#include "test.h"

#define BYTES(text) view_of(text, sizeof(text) - 1)

static struct comparison numbers(uint8_t width, uint64_t constant, uint64_t seen) {
    struct comparison comparison = {.kind = COMPARISON_CONSTANT, .len = {width, width}};
    memcpy(comparison.operand[0], &constant, width);
    memcpy(comparison.operand[1], &seen, width);
    return comparison;
}

static struct comparison texts(struct view a, struct view b) {
    struct comparison comparison = {.kind = COMPARISON_BYTES,
                                    .len = {(uint8_t)a.len, (uint8_t)b.len}};
    memcpy(comparison.operand[0], a.data, a.len);
    memcpy(comparison.operand[1], b.data, b.len);
    return comparison;
}

static void plan(struct solver *solver, struct view message, struct comparison comparison,
                 struct rng *rng) {
    struct step_result step = {.comparisons = &comparison, .comparison_count = 1};
    solver_plan(solver, message, &(struct result){.steps = &step, .step_count = 1}, 0, 64, rng);
}

static bool leads_to(struct view message, struct comparison comparison, struct view wanted) {
    struct solver solver = {0};
    struct buf edited = {0};
    bool found = false;
    plan(&solver, message, comparison, &(struct rng){1});
    VEC_EACH (edit, &solver.edits) {
        edit_apply(edit, message, &edited);
        found |= view_equals(buf_view(&edited), wanted);
    }
    buf_free(&edited);
    solver_free(&solver);
    return found;
}

static void integers_are_replaced_in_any_width_and_order(void **state) {
    assert_true(leads_to(BYTES("\1\x12\x34\2"), numbers(4, 0xbeef, 0x1234), BYTES("\1\xbe\xef\2")));
    assert_true(leads_to(BYTES("\1\x34\x12\2"), numbers(8, 0xbeef, 0x1234), BYTES("\1\xef\xbe\2")));
    assert_true(leads_to(BYTES("\1\xfe"), numbers(4, 7, 0xfffffffe), BYTES("\1\7")));
    assert_true(leads_to(BYTES("SIZE 12\n"), numbers(4, 4096, 12), BYTES("SIZE 4097\n")));
}

static void so_are_bit_fields_and_numbers_with_an_offset(void **state) {
    assert_true(leads_to(BYTES("\x19\0"), numbers(1, 0, 9), BYTES("\x10\0")));
    assert_true(leads_to(BYTES("\x19\0"), numbers(1, 8, 1), BYTES("\x89\0")));
    assert_true(leads_to(BYTES("\0\x20\x04"), numbers(4, 0x100, 0x2000), BYTES("\0\1\4")));
}

static void strings_are_replaced_whatever_their_case_and_length(void **state) {
    struct comparison folded = texts(BYTES("USER"), BYTES("MKD"));
    assert_true(leads_to(BYTES("user x\r\n"), folded, BYTES("MKD x\r\n")));
    struct comparison past_the_end = texts(BYTES("secret!"), BYTES("hi\r\n\0\0\0"));
    assert_true(leads_to(BYTES("hi\r\n"), past_the_end, BYTES("secret!\r\n")));
    struct comparison empty = texts(BYTES(""), BYTES("ON"));
    assert_true(leads_to(BYTES("MODE \r\n"), empty, BYTES("MODE ON\r\n")));
    assert_true(leads_to(BYTES("\2\0\0\0"), empty, BYTES("\2ON\0")));
}

/* Operands and their lengths are the target's to choose. */
static void any_comparison_gives_edits_inside_the_message(void **state) {
    struct solver solver = {0};
    struct rng rng = {2};
    for (size_t round = 0; round < 20000; round++) {
        uint8_t message[24];
        struct comparison comparison = {(uint32_t)round, (uint8_t)rng_below(&rng, 3), {0}, {{0}}};
        for (size_t i = 0; i < sizeof message; i++) {
            message[i] = (uint8_t)rng_below(&rng, 3);
            comparison.operand[i % 2][i / 2] = (uint8_t)rng_below(&rng, 3);
        }
        comparison.len[0] = (uint8_t)rng_below(&rng, 10);
        comparison.len[1] = round % 4 ? comparison.len[0] : (uint8_t)rng_below(&rng, 33);
        size_t len = rng_below(&rng, sizeof message);
        plan(&solver, view_of(message, len), comparison, &rng);
        VEC_EACH (edit, &solver.edits)
            assert_true(edit->offset + edit->removed <= len);
    }
    solver_free(&solver);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_replaced_in_any_width_and_order),
        cmocka_unit_test(so_are_bit_fields_and_numbers_with_an_offset),
        cmocka_unit_test(strings_are_replaced_whatever_their_case_and_length),
        cmocka_unit_test(any_comparison_gives_edits_inside_the_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
