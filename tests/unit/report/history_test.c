#include "report/history.h"

#include "report/figures.h"
#include "test.h"

static void add_at(json_t *history, double elapsed_s) {
    json_t *stats = json_pack("{sf sf}", "elapsed_s", elapsed_s, "execs", 10 * elapsed_s);
    history_add(history, stats);
    json_decref(stats);
}

static void a_week_takes_some_hundreds_of_samples(void **state) {
    json_t *history = json_array();
    for (int second = 1; second <= 7 * 86400; second++)
        if (history_is_due(history, second))
            add_at(history, second);
    assert_in_range(json_array_size(history), 400, 800);
    assert_int_equal(figure(history_at(history, 30.5), "execs"), 300);
    assert_null(history_at(history, 0.5));
    json_decref(history);
}

static void many_starts_stay_bounded_and_keep_the_latest(void **state) {
    json_t *history = json_array();
    for (int second = 1; second <= 5000; second++) {
        add_at(history, second);
        assert_int_equal(figure(history_at(history, second), "elapsed_s"), second);
    }
    assert_in_range(json_array_size(history), 512, 1024);
    json_decref(history);
}

static void a_clock_that_went_back_replaces_the_later_samples(void **state) {
    json_t *history = json_array();
    for (int second = 1; second <= 5; second++)
        add_at(history, second);
    add_at(history, 3.5);
    assert_int_equal(json_array_size(history), 4);
    assert_int_equal(figure(history_at(history, 9), "execs"), 35);
    json_decref(history);
}

static void loading_the_corpus_leaves_no_dip(void **state) {
    json_t *history = json_array();
    add_at(history, 0);
    add_at(history, 1);
    json_t *loading = json_pack("{sf si}", "elapsed_s", 2.0, "execs", 10);
    history_add(history, loading);
    assert_int_equal(json_array_size(history), 2);
    assert_int_equal(figure(history_start(history), "execs"), 10);
    json_decref(loading);
    json_decref(history);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_week_takes_some_hundreds_of_samples),
        cmocka_unit_test(many_starts_stay_bounded_and_keep_the_latest),
        cmocka_unit_test(loading_the_corpus_leaves_no_dip),
        cmocka_unit_test(a_clock_that_went_back_replaces_the_later_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
