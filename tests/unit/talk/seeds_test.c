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

static void of_a_fuzzers_output_only_the_conversations_are_seeds(void **state) {
    static const char *const wanted[] = {
        "in/afl/queue/id0", "in/aflnet/replayable-queue/id0", "in/bugs/one/case.talk",
        "in/own/run.json",  "in/run/corpus/0.talk",           "in/sync/talks/0a/0a.talk",
    };
    static const char *const others[] = {
        "in/README.md",           "in/afl/fuzzer_stats", "in/afl/plot_data",
        "in/aflnet/fuzzer_stats", "in/aflnet/queue/id0", "in/bugs/one/finding.json",
        "in/bugs/one/report.txt", "in/run/run.json",     "in/run/fuzzer_stats",
        "in/sync/campaign.json",
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        scratch_write(wanted[i], "close");
    for (size_t i = 0; i < COUNT_OF(others); i++)
        scratch_write(others[i], "close");

    struct seeds seeds = {0};
    assert_true(seeds_load(&seeds, "in", &(struct error){0}));
    assert_int_equal(seeds.list.len, COUNT_OF(wanted));
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        assert_string_equal(seeds.list.items[i].path, wanted[i]);
    seeds_free(&seeds);
}

static void a_path_without_a_usable_seed_is_an_error(void **state) {
    scratch_write("in/broken.talk", "> oops");
    scratch_write("bare/.hidden", "x");
    scratch_write("capture", "\xd4\xc3\xb2\xa1 and the rest of a header");
    scratch_write("capture.pcap.zst", "(\xb5/\xfd");
    scratch_write("empty.talk", "");
    static const char *const cases[][2] = {
        {"capture.pcap.zst", "unpack it"},
        {"empty.talk", "is empty"},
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
        SCRATCH_TEST(of_a_fuzzers_output_only_the_conversations_are_seeds),
        SCRATCH_TEST(a_path_without_a_usable_seed_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
