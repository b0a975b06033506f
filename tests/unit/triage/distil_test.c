#include "base/rng.h"
#include "test.h"
#include "triage/distil.h"

enum { COVERS = 40, FEATURES = 60 };

static uint64_t covered(const struct cover *covers, bool only_kept, size_t but) {
    uint64_t bits = 0;
    for (size_t i = 0; i < COVERS; i++)
        VEC_EACH (feature, &covers[i].features)
            if (i != but && (covers[i].kept || !only_kept))
                bits |= UINT64_C(1) << *feature;
    return bits;
}

static void what_is_kept_covers_all_and_none_of_it_is_needless(void **state) {
    struct rng rng = {1};
    for (int round = 0; round < 200; round++) {
        struct cover covers[COVERS] = {0};
        for (size_t i = 0; i < COVERS; i++)
            for (uint32_t feature = 0; feature < FEATURES; feature++)
                if (rng_one_in(&rng, 2 + i))
                    VEC_PUSH(&covers[i].features, feature);
        distil(covers, COVERS, FEATURES);
        uint64_t all = covered(covers, false, SIZE_MAX);
        assert_int_equal(covered(covers, true, SIZE_MAX), all);
        for (size_t i = 0; i < COVERS; i++)
            assert_true(!covers[i].kept || covered(covers, true, i) != all);
        for (size_t i = 0; i < COVERS; i++)
            VEC_FREE(&covers[i].features);
    }
}

static void of_two_equals_the_smaller_is_kept(void **state) {
    uint32_t feature = 0;
    struct cover covers[] = {{{&feature, 1, 1}, .size = 9}, {{&feature, 1, 1}, .size = 3}};
    distil(covers, 2, 1);
    assert_false(covers[0].kept);
    assert_true(covers[1].kept);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_kept_covers_all_and_none_of_it_is_needless),
        cmocka_unit_test(of_two_equals_the_smaller_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
