#include "engine/crash_cost.h"
#include "test.h"

enum { CASE_NS = 3000, REWIND_NS = 7000, CRASH_NS = 2000000, COLD_NS = 1000000, BATCH = 100 };

static void run_batch(struct crash_cost *crash_cost, uint64_t extra_ns) {
    for (int i = 0; i < BATCH; i++)
        crash_cost_count(crash_cost, false, CASE_NS);
    crash_cost_update(crash_cost,
                      crash_cost->run_ns + (uint64_t)BATCH * (CASE_NS + REWIND_NS) + extra_ns);
}

static void a_crash_costs_its_aftermath_too_and_other_cases_nothing(void **state) {
    struct crash_cost crash_cost = {0};
    for (int i = 0; i < 1000; i++)
        run_batch(&crash_cost, 0);
    assert_int_equal(crash_cost.total_ns, 0);

    crash_cost.crashed = true;
    run_batch(&crash_cost, CRASH_NS);
    run_batch(&crash_cost, COLD_NS);
    for (int i = 0; i < 1000; i++)
        run_batch(&crash_cost, 0);
    assert_in_range(crash_cost.total_ns, CRASH_NS + COLD_NS, (CRASH_NS + COLD_NS) / 100 * 101);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_costs_its_aftermath_too_and_other_cases_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
