#include "spec/spec.h"
#include "test.h"
#include "vary/paths.h"

static void a_setting_leads_to_the_paths_that_share_a_rare_word(void **state) {
    (void)state;
    struct spec *spec =
        spec_load(&(struct strings){(char *[]){"smtp", NULL}, 1}, NULL, &(struct error){0});
    struct repertoire repertoire = {0};
    struct path_index paths = {0};
    struct probe_list related = {0};
    paths_index(&paths, spec, &repertoire);

    paths_find_related(&paths, "require_ehlo = unheard", &related);
    assert_int_equal(related.len, 0);

    paths_find_related(&paths, "check_Etrn=yes", &related);
    assert_int_equal(related.len, 1);
    const struct talk *talk = &repertoire.pieces.items[related.items[0]].talk;
    assert_string_equal(talk->steps.items[talk->steps.len - 1].name, "ETRN");

    VEC_FREE(&related);
    paths_free(&paths);
    repertoire_free(&repertoire);
    spec_free(spec);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_setting_leads_to_the_paths_that_share_a_rare_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
