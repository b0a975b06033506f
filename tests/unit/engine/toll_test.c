#include "engine/toll.h"
#include "test.h"

enum { CASE_NS = 3000, REWIND_NS = 7000, CRASH_NS = 2000000, COLD_NS = 1000000, BATCH = 100 };

static void run_batch(struct toll *toll, uint64_t extra_ns) {
    for (int i = 0; i < BATCH; i++)
        toll_count_calm(toll, CASE_NS);
    toll_settle(toll, toll->run_ns + (uint64_t)BATCH * (CASE_NS + REWIND_NS) + extra_ns);
}

static void a_crash_costs_its_aftermath_too_and_other_cases_nothing(void **state) {
    struct toll toll = {0};
    for (int i = 0; i < 1000; i++)
        run_batch(&toll, 0);
    assert_int_equal(toll.total_ns, 0);

    toll.crashed = true;
    run_batch(&toll, CRASH_NS);
    run_batch(&toll, COLD_NS);
    for (int i = 0; i < 1000; i++)
        run_batch(&toll, 0);
    assert_in_range(toll.total_ns, CRASH_NS + COLD_NS, (CRASH_NS + COLD_NS) / 100 * 101);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_costs_its_aftermath_too_and_other_cases_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
