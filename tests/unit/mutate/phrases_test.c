#include "mutate/phrases.h"

#include "described.h"
#include "spec/form.h"

static const char sums[] = "{'sum': ['<sum>+<term>', '<term>'], 'unused': ['<nothing>'],"
                           " 'term': ['<integer>', 'x', '(<sum>)', '<<b><byte>']}";

static char *description_with(const char *arguments) {
    return xprintf("s_initialize('A')\ns_string('x', grammar=%s)\n", arguments);
}

static struct spec *describe_field(const char *arguments) {
    char *text = description_with(arguments);
    struct spec *spec = describe(text);
    free(text);
    return spec;
}

static const struct grammar *grammar_of(const struct spec *spec) {
    return spec_find_message(spec, "A")->form->nodes[1].grammar;
}

static size_t start_phrase_len(const struct grammar *grammar, struct view text, size_t offset) {
    struct phrase_finder finder = {0};
    phrase_finder_begin(&finder, grammar, text);
    size_t len = phrase_len(&finder, grammar->rules, offset);
    phrase_finder_free(&finder);
    return len;
}

static void phrases_are_found_among_broken_bytes(void **state) {
    struct spec *spec = describe_field(sums);
    struct view text = LITERAL("?(x+-12)+<b>\0+x+)");
    assert_int_equal(start_phrase_len(grammar_of(spec), text, 0), 0);
    assert_int_equal(start_phrase_len(grammar_of(spec), text, 1), text.len - 3);
    assert_int_equal(start_phrase_len(grammar_of(spec), text, 2), strlen("x+-12"));
    assert_int_equal(start_phrase_len(grammar_of(spec), text, text.len), 0);
    spec_free(spec);
}

static void mutation_stays_in_the_language_and_reaches_the_limits_of_integers(void **state) {
    static const char *const wanted[] = {"(-2147483648)", "+4294967295", "((", "x+x"};
    struct spec *spec = describe_field("{'sum': ['<term>+<sum>', '<term>'],"
                                       " 'term': ['<integer>', 'x', '(<sum>)']}");
    const struct byte_sources sources = {.donor = LITERAL("?x+x?"), .max_len = 100};
    struct phrase_mutator mutator = {0};
    struct buf text = {0};
    struct rng rng = {1};
    unsigned seen = 0;
    buf_add_text(&text, "x");
    for (int i = 0; i < 5000; i++) {
        struct buf before = {0};
        buf_set(&before, buf_view(&text));
        if (!mutate_phrase(&mutator, grammar_of(spec), &text, &sources, &rng))
            assert_true(view_equals(buf_view(&text), buf_view(&before)));
        assert_in_range(text.len, 1, sources.max_len);
        for (size_t k = 0; k < COUNT_OF(wanted); k++)
            seen |= (unsigned)(view_find(buf_view(&text), view_of_text(wanted[k])) != SIZE_MAX)
                    << k;
        /* The digits after a minus are a phrase too, and what replaces them may not fit there. */
        if (start_phrase_len(grammar_of(spec), buf_view(&text), 0) != text.len) {
            assert_non_null(memchr(before.data, '-', before.len));
            buf_set(&text, buf_view(&before));
        }
        buf_free(&before);
    }
    assert_int_equal(seen, (1U << COUNT_OF(wanted)) - 1);
    buf_free(&text);
    phrase_mutator_free(&mutator);
    spec_free(spec);
}

static void nesting_follows_recursion_through_other_rules(void **state) {
    struct spec *spec = describe_field("{'value': ['x', '[<list>]'], 'list': ['<value>']}");
    struct spec *flat = describe_field("{'value': ['x', 'y']}");
    struct phrase_mutator mutator = {0};
    struct buf text = {0};
    struct rng rng = {1};
    buf_add_text(&text, "x");
    assert_false(mutate_nesting(&mutator, grammar_of(flat), &text, 100000, &rng));
    assert_true(mutate_nesting(&mutator, grammar_of(spec), &text, 100000, &rng));
    assert_in_range(text.len, 99980, 100000);
    assert_int_equal(strspn(buf_text(&text), "["), text.len / 2);
    assert_int_equal(strspn(buf_text(&text) + text.len / 2 + 1, "]"), text.len / 2);

    /* Looking for phrases in that takes bounded work and stack. */
    assert_true(mutate_phrase(&mutator, grammar_of(spec), &text,
                              &(struct byte_sources){.max_len = 200000}, &rng));
    buf_free(&text);
    phrase_mutator_free(&mutator);
    spec_free(flat);
    spec_free(spec);
}

static void omission_leaves_out_one_phrase_or_the_rest(void **state) {
    static const char *const results[] = {"", "f(", "f(,x)", "f(x,", "f(x,)"};
    struct spec *spec = describe_field("{'call': ['f(<name>,<name>)'], 'name': ['x']}");
    struct phrase_mutator mutator = {0};
    struct buf text = {0};
    struct rng rng = {1};
    unsigned seen = 0;
    for (int i = 0; i < 200; i++) {
        buf_set(&text, LITERAL("f(x,x)"));
        assert_true(mutate_omission(&mutator, grammar_of(spec), &text, &rng));
        size_t k = 0;
        while (k < COUNT_OF(results) && strcmp(buf_text(&text), results[k]) != 0)
            k++;
        seen |= 1U << k;
    }
    assert_int_equal(seen, (1U << COUNT_OF(results)) - 1);
    buf_free(&text);
    phrase_mutator_free(&mutator);
    spec_free(spec);
}

static void a_derivation_that_explodes_is_given_up(void **state) {
    struct spec *spec = describe_field(
        "{'a': ['<b>' * 99], 'b': ['<c>' * 99], 'c': ['<d>' * 99], 'd': ['<e>' * 99], 'e': ['']}");
    struct phrase_mutator mutator = {0};
    struct buf text = {0};
    assert_false(mutate_phrase(&mutator, grammar_of(spec), &text,
                               &(struct byte_sources){.max_len = 100}, &(struct rng){1}));
    phrase_mutator_free(&mutator);
    spec_free(spec);
}

static void a_bad_grammar_is_refused_with_its_cause(void **state) {
    static const char *const cases[][2] = {
        {"['a']", "a dict of"},
        {"{}", "a dict of"},
        {"{1: ['a']}", "a dict of"},
        {"{'a': 'b'}", "the rule 'a' needs a list"},
        {"{'a': [1]}", "the rule 'a' needs a list"},
        {"{'a': ['<valeu>'], 'value': ['b']}", "'value'"},
        {"{'a': ['b']}, start='other'", "unknown rule 'other'"},
        {"{'a': ['b', '<c>'], 'c': ['(<c>)']}", "the rule 'c' does not end"},
        {"None, start='a'", "start= goes with grammar="},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = description_with(cases[i][0]);
        struct error err = {0};
        assert_null(spec_parse(&(struct spec_source){"t", view_of_text(text)}, 1, NULL, &err));
        if (!strstr(err.text, cases[i][1]))
            fail_msg("wanted \"%s\" in:\n%s", cases[i][1], err.text);
        free(text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(phrases_are_found_among_broken_bytes),
        cmocka_unit_test(mutation_stays_in_the_language_and_reaches_the_limits_of_integers),
        cmocka_unit_test(nesting_follows_recursion_through_other_rules),
        cmocka_unit_test(omission_leaves_out_one_phrase_or_the_rest),
        cmocka_unit_test(a_derivation_that_explodes_is_given_up),
        cmocka_unit_test(a_bad_grammar_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
