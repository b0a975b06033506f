#include "scratch.h"
#include "store/run.h"
#include "store/setup.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

static struct error err;

static struct run *open_run(void) {
    struct run *run = run_open("out", false, &err);
    assert_non_null(run);
    return run;
}

static void assert_refused(bool fresh, const char *why) {
    assert_null(run_open("out", fresh, &err));
    assert_int_equal(err.kind, ERROR_INPUT);
    assert_non_null(strstr(err.text, why));
}

static uint64_t add(struct run *run, const char *message) {
    struct talk talk = {0};
    talk_add(&talk, STEP_OPEN, 1);
    talk_add_send(&talk, 1, view_of_text(message));
    uint64_t id = run_next_id(run);
    assert_true(run_add_entry(run, &talk, (struct moment){1500, 7}, &err));
    talk_free(&talk);
    return id;
}

static void make_run(void) {
    struct run *run = open_run();
    add(run, "first");
    run_close(run);
}

static void assert_next(struct run *run, const char *message) {
    struct run_entry entry;
    assert_true(run_next_entry(run, &entry));
    assert_string_equal(buf_text(&entry.talk.steps.items[1].data), message);
    talk_free(&entry.talk);
}

static void entries_and_totals_carry_over(void **state) {
    struct run *run = open_run();
    assert_false(run_resumed(run));
    assert_int_equal(add(run, "first"), 0);
    json_t *stats = json_pack("{si}", "execs", 42);
    assert_true(run_save_stats(run, stats, &err));
    json_decref(stats);
    run_close(run);

    run = open_run();
    assert_true(run_resumed(run));
    assert_int_equal(document_count(run_earlier_stats(run), "execs"), 42);
    assert_int_equal(add(run, "second"), 1);
    assert_next(run, "first");
    assert_false(run_next_entry(run, &(struct run_entry){0}));
    run_close(run);
}

static void entries_come_by_number_and_bad_ones_are_skipped(void **state) {
    make_run();
    scratch_write("out/corpus/1000000.talk", "> \"third\"");
    scratch_write("out/corpus/999999.talk", "> \"second\"");
    scratch_write("out/corpus/0-mine.talk", "> \"mine\"");
    scratch_write("out/corpus/000005.talk", "> \"torn");
    scratch_write("secret.talk", "> \"secret\"");
    assert_int_equal(symlink("../../secret.talk", "out/corpus/000006.talk"), 0);
    assert_int_equal(mkfifo("out/corpus/000007.talk", 0600), 0);

    struct run *run = open_run();
    const char *const order[] = {"first", "second", "third", "mine"};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_next(run, order[i]);
    assert_int_equal(add(run, "new"), 1000001);
    run_close(run);
}

static void a_run_that_saved_nothing_is_removed(void **state) {
    run_close(open_run());
    assert_int_equal(path_kind("out"), PATH_MISSING);
    assert_int_equal(mkdir("out", 0777), 0);
    run_close(open_run());
    assert_int_equal(rmdir("out"), 0);
}

static void other_folders_are_left_alone(void **state) {
    scratch_write("out/thesis.tex", "words");
    assert_refused(false, "is not a run");
    scratch_write("out/run.json", "{\"version\": 1, \"tool\": \"another\"}");
    assert_refused(false, "did not write");
    scratch_write("out/run.json", "{\"version\": 2, \"backtalk\": \"9.0\"}");
    assert_refused(false, "newer Backtalk");
    scratch_write("out/run.json", "{\"vers");
    assert_refused(false, "run.json:1:");

    struct strings names = {0};
    assert_true(folder_list("out", &names, &err));
    assert_int_equal(names.len, 2);
    strings_free(&names);
}

static void fresh_refuses_a_run(void **state) {
    make_run();
    assert_refused(true, "--fresh");
}

static void links_lead_nowhere(void **state) {
    make_run();
    scratch_write("outside/stats.json", "precious");
    assert_int_equal(symlink("../outside/stats.json", "out/stats.json"), 0);
    struct run *run = open_run();
    json_t *stats = json_object();
    assert_true(run_save_stats(run, stats, &err));
    json_decref(stats);
    run_close(run);
    struct buf text = {0};
    assert_true(file_read("outside/stats.json", 99, &text, &err));
    assert_string_equal(buf_text(&text), "precious");
    buf_free(&text);

    folder_remove("out/corpus");
    assert_int_equal(symlink("../outside", "out/corpus"), 0);
    assert_refused(false, "follows no link");
}

static void a_second_fuzzer_is_refused(void **state) {
    struct run *run = open_run();
    pid_t child = fork();
    if (child == 0)
        _exit(!run_in_use("out") || run_open("out", false, &err) || !strstr(err.text, "in use"));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(path_kind("out/run.json"), PATH_FILE);
    run_close(run);
}

static void drafts_are_swept(void **state) {
    make_run();
    scratch_write("out/stats.json.0123abcd.tmp", "{");
    scratch_write("out/findings/hang-1.0123abcd.tmp/case.talk", "");
    scratch_write("out/notes.tmp", "mine");
    run_close(open_run());
    assert_int_equal(path_kind("out/stats.json.0123abcd.tmp"), PATH_MISSING);
    assert_int_equal(rmdir("out/findings"), 0);
    assert_int_equal(path_kind("out/notes.tmp"), PATH_FILE);
}

static bool is_own(const char *dir) {
    struct setup setup = {0};
    assert_true(setup_load(dir, &setup, &err));
    assert_string_equal(setup.command.items[1], "caf\xe9");
    bool own = setup.own;
    setup_free(&setup);
    return own;
}

static void a_set_up_is_own_only_unedited_and_where_it_was_written(void **state) {
    make_run();
    struct setup setup = {0};
    strings_add(&setup.command, "server");
    strings_add(&setup.command, "caf\xe9");
    assert_true(setup_save("out", &setup, &err));
    setup_free(&setup);
    assert_int_equal(rename("out", "moved"), 0);
    assert_true(is_own("moved"));

    struct buf text = {0};
    assert_true(file_read("moved/run.json", 9999, &text, &err));
    scratch_write("copy/run.json", buf_text(&text));
    assert_false(is_own("copy"));
    text.data[view_find(buf_view(&text), view_of_text("server"))] = 'S';
    scratch_write("moved/run.json", buf_text(&text));
    assert_false(is_own("moved"));
    buf_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(entries_and_totals_carry_over),
        SCRATCH_TEST(entries_come_by_number_and_bad_ones_are_skipped),
        SCRATCH_TEST(a_run_that_saved_nothing_is_removed),
        SCRATCH_TEST(other_folders_are_left_alone),
        SCRATCH_TEST(fresh_refuses_a_run),
        SCRATCH_TEST(links_lead_nowhere),
        SCRATCH_TEST(a_second_fuzzer_is_refused),
        SCRATCH_TEST(drafts_are_swept),
        SCRATCH_TEST(a_set_up_is_own_only_unedited_and_where_it_was_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
