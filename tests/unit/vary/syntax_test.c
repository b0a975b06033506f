#include "test.h"
#include "vary/hints.h"
#include "vary/passage.h"
#include "vary/synopsis.h"
#include "vary/values.h"

/* The file with "added 7" at each of its places. */
static void assert_places(const char *file, const char *expected) {
    struct shape shape = shape_of_file("a.conf", view_of_text(file));
    struct settings settings = {0};
    VEC_EACH (place, &shape.places)
        VEC_PUSH(&settings, shape_write(&shape, place, "added", "7"));
    struct buf out = {0};
    assert_true(
        settings_apply_to_file(&settings, "a.conf", view_of_text(file), &out, &(struct error){0}));
    assert_string_equal(buf_text(&out), expected);
    buf_free(&out);
    settings_free(&settings);
    shape_free(&shape);
}

static void a_setting_is_written_as_the_files_own_lines_are(void **state) {
    (void)state;
    assert_places("# a = b\nport=1\r\n", "added=7\n# a = b\nport=1\r\nadded=7\n");
    assert_places("a {\n  b 1;\n  a {\n  }\n}\n",
                  "added 7;\na {\n  added 7;\n  b 1;\n  a {\n  added 7;\n  }\n}\nadded 7;\n");
    assert_places("<Dir /x>\n\tB  on\n</Dir>\n",
                  "added 7\n<Dir /x>\n\tadded 7\n\tB  on\n</Dir>\nadded 7\n");
    assert_places("[a]\nb = 1\nc = 2\n[d]\n",
                  "added = 7\n[a]\nb = 1\nc = 2\nadded = 7\n[d]\nadded = 7\nadded = 7\n");
    assert_places("a:\n  b: 1\n", "added: 7\na:\n  b: 1\n  added: 7\nadded: 7\n");
    assert_places("", "added 7\nadded 7\n");
}

static void take_setting(void *owner, const char *name, const char *value) {
    buf_printf(owner, "%s[%s] ", name, value ?: "?");
}

static void take_passage(void *owner, const char *lines) {
    buf_printf(owner, "{%s} ", lines);
}

/* This program stands in for the server, so the lexicon has these words. */
static const char *const names[] = {"cache_size", "log_queries", "zone_block", "fast-path"};

static void assert_hints(struct shape shape, const char *hint, const char *expected) {
    struct lexicon lexicon = {0};
    lexicon_read(&lexicon, "/proc/self/exe");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_true(lexicon_has(&lexicon, view_of_text(names[i])));
    struct buf taken = {0};
    hints_scan(hint, &shape, &lexicon, (struct hint_sink){take_setting, take_passage, &taken});
    assert_string_equal(buf_text(&taken), expected);
    buf_free(&taken);
    lexicon_free(&lexicon);
    shape_free(&shape);
}

static void hints_are_told_from_prose(void **state) {
    (void)state;
    assert_hints(shape_of_file("a", view_of_text("own_name 1\n")),
                 "# Uncomment these for more.\n#cache_size 10 \\\n#   20\n;log_queries\n\n"
                 "cache_size is how many of the names are kept.\n\ncache_size <number>\n",
                 "cache_size[10 20] log_queries[] {cache_size 10 20\nlog_queries} cache_size[24] "
                 "cache_size[24] ");
    assert_hints(shape_of_file("a", view_of_text("own_name 1;\n")),
                 "#zone_block x {\r\n#  # Explains it.\r\n#  cache_size 1;\r\n#}",
                 "{zone_block x {\ncache_size 1;\n}} cache_size[1] ");
    assert_hints(shape_of_file("a", view_of_text("own_name 1\n")),
                 "<zone_block x>\n# cache_size of the \"zone\"\ncache_size 1\n</zone_block>\n"
                 "Syntax: cache_size <number>\nDefault: cache_size 5\n",
                 "{<zone_block x>\ncache_size 1\n</zone_block>} cache_size[1] cache_size[24] "
                 "cache_size[24] cache_size[5] ");
    assert_hints(shape_of_command(),
                 "usage: x [-v] --fast-path=<n>, or --cache_size=5 (non-zero)\n",
                 "-v[?] --fast-path=[?] --cache_size=[5] ");
}

static void a_block_goes_on_after_a_blank_line_while_it_is_indented(void **state) {
    (void)state;
    const char *hint = "mine:\n  cache_size = 1\n\n\n  log_queries = 2\n\ncache_size = 3\n";
    assert_hints(
        shape_of_file("a", view_of_text("own:\n  own_name = 1\n")), hint,
        "cache_size[1] log_queries[2] {mine:\ncache_size = 1\nlog_queries = 2} cache_size[3] ");
    /* Where the user's file has no headers, that one is prose. */
    assert_hints(shape_of_file("a", view_of_text("own_name = 1\n")), hint,
                 "cache_size[1] log_queries[2] cache_size[3] ");
}

static void a_passage_loses_the_line_that_the_server_names(void **state) {
    (void)state;
    const char *block = "<zone x>\nkind a\nsize 1\nsize_limit 2\n</zone>";
    char *mended = passage_mend(block, view_of_text("line 9: 'size_limit' is unknown"));
    assert_string_equal(mended, "<zone x>\nkind a\nsize 1\n</zone>");
    free(mended);
    assert_null(passage_mend(block, view_of_text("kind: not allowed here")));
    assert_null(passage_mend(block, view_of_text("bad sizes")));

    struct strings forms = {0};
    passage_add_thinner("kind a\nsize 1", &forms);
    passage_add_thinner("mine:\nkind a\nsize 1\nonly b", &forms);
    assert_int_equal(forms.len, 2);
    assert_string_equal(forms.items[0], "mine:\nkind a\nonly b");
    assert_string_equal(forms.items[1], "mine:\nkind a\nsize 1");
    strings_free(&forms);
}

static void assert_filled(const char *synopsis, bool with_optional, const char *expected) {
    struct buf value = {0};
    assert_true(synopsis_is_one(view_of_text(synopsis)));
    synopsis_fill(view_of_text(synopsis), with_optional, &value);
    assert_string_equal(buf_text(&value), expected);
    buf_free(&value);
}

static void a_synopsis_gives_a_value(void **state) {
    (void)state;
    assert_filled("<host>[:<Port>] [<host>...]", false, "127.0.0.1");
    assert_filled("<host>[:<Port>] [<name>...]", true, "127.0.0.1:5300 word");
    assert_filled("[ a | [b] ] <file>|<dir>", true, "a /stand-in/text");
    assert_filled("]] <a [ >", true, "]] word");
}

static void an_example_is_fitted_to_the_sandbox(void **state) {
    (void)state;
    struct value_pool values = {0};
    struct strings forms = {0};
    values_init(&values, &(struct interfaces){0});
    values_adapt(&values, "192.168.5.9,/no/such/file /no/such.pem /dev/null 110.1.1.1", "log",
                 &forms);
    assert_true(strings_contain(
        &forms, "127.0.0.9,/stand-in/new/log /stand-in/certificate.pem /dev/null 110.1.1.1"));
    strings_free(&forms);
    values_free(&values);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_setting_is_written_as_the_files_own_lines_are),
        cmocka_unit_test(hints_are_told_from_prose),
        cmocka_unit_test(a_block_goes_on_after_a_blank_line_while_it_is_indented),
        cmocka_unit_test(a_passage_loses_the_line_that_the_server_names),
        cmocka_unit_test(a_synopsis_gives_a_value),
        cmocka_unit_test(an_example_is_fitted_to_the_sandbox),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
