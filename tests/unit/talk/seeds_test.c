#include "scratch.h"
#include "talk/seeds.h"

static void a_folder_gives_its_usable_files_in_order(void **state) {
    scratch_write("in/b.talk", "> \"one\"\n> \"two\"");
    scratch_write("in/a/raw", "> \"bytes\"");
    scratch_write("in/c.txt", "# backtalk conversation 1\nclose");
    scratch_write("in/broken.talk", "> oops");
    scratch_write("in/.hidden", "x");
    assert_int_equal(symlink(".", "in/loop"), 0);

    struct seeds seeds = {0};
    struct error err = {0};
    assert_true(seeds_load(&seeds, "in/", &err));
    assert_int_equal(seeds.list.len, 3);
    const struct seed *seed = seeds.list.items;
    assert_string_equal(seed[0].path, "in/a/raw");
    assert_true(seed[0].raw && !seed[1].raw && !seed[2].raw);
    assert_int_equal(seed[0].talk.steps.items[1].data.len, 9);
    assert_int_equal(seed[1].talk.steps.len, 3);
    assert_int_equal(seeds.skipped.len, 1);
    assert_non_null(strstr(seeds.skipped.items[0], "in/broken.talk:1:3:"));
    seeds_free(&seeds);
}

static void a_path_without_a_usable_seed_is_an_error(void **state) {
    scratch_write("in/broken.talk", "> oops");
    scratch_write("bare/.hidden", "x");
    scratch_write("capture", "\xd4\xc3\xb2\xa1 and the rest of a header");
    static const char *const cases[][2] = {
        {"in/broken.talk", "in/broken.talk:1:3:"},
        {"in", "in/broken.talk:1:3:"},
        {"bare", "holds no files"},
        {"missing", "No such file"},
        {"capture", "damaged packet capture"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct seeds seeds = {0};
        struct error err = {0};
        assert_false(seeds_load(&seeds, cases[i][0], &err));
        assert_non_null(strstr(err.text, cases[i][1]));
        seeds_free(&seeds);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_folder_gives_its_usable_files_in_order),
        SCRATCH_TEST(a_path_without_a_usable_seed_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
