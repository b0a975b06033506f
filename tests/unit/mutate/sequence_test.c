#include "mutate/sequence.h"
#include "test.h"

static struct step send_of(const char *text) {
    return (struct step){
        .kind = STEP_SEND, .connection = 1, .data = {.data = (uint8_t *)text, .len = strlen(text)}};
}

static void borrow(void *owner, struct step_list *list, bool several) {
    struct step other = send_of("xx");
    step_list_add(list, &other);
}

static void fill(struct step_list *list, const char *const *texts) {
    for (list->steps.len = 0; *texts; texts++) {
        struct step step = send_of(*texts);
        step_list_add(list, &step);
    }
}

/* Messages as they are, other steps by a sign, and a prime for another connection. */
static void spell(const struct step_list *list, struct buf *out) {
    static const char *const signs[] = {
        [STEP_OPEN] = "+",     [STEP_SEND] = "",   [STEP_CLOSE] = "-",
        [STEP_SHUTDOWN] = "/", [STEP_RESET] = "!", [STEP_WAIT] = "~",
    };
    out->len = 0;
    VEC_EACH (step, &list->steps) {
        buf_add(out, buf_view(&step->data));
        buf_printf(out, "%s%s ", signs[step->kind], step->connection == 1 ? "" : "'");
    }
}

static void every_kind_of_change_comes_up(void **state) {
    const char *wanted[] = {"ab xx cd ", "cd ",      "ab ab cd ", "cd ab ", "a b cd ",
                            "abcd ",     "ab ~ cd ", "ab - ",     "ab ! ",  "ab - +' cd' "};
    const struct step *history[] = {&(struct step){.kind = STEP_OPEN, .connection = 1}};
    struct sequence_sources sources = {.borrow = borrow, .history = history, .history_len = 1};
    sources.stream = sources.waits = sources.reconnects = true;
    struct step_list list = {0};
    struct buf text = {0};
    struct rng rng = {1};
    for (size_t i = 0; i < 20000; i++) {
        fill(&list, (const char *[]){"ab", "cd", NULL});
        mutate_sequence(&list, &sources, &rng);
        assert_true(list.steps.len > 0);
        spell(&list, &text);
        for (size_t k = 0; k < COUNT_OF(wanted); k++)
            if (wanted[k] && strcmp(buf_text(&text), wanted[k]) == 0)
                wanted[k] = NULL;
    }
    for (size_t k = 0; k < COUNT_OF(wanted); k++)
        if (wanted[k])
            fail_msg("never made: %s", wanted[k]);
    buf_free(&text);
    step_list_free(&list);
}

static void datagrams_are_never_split_nor_hung_up(void **state) {
    struct step_list list = {0};
    struct rng rng = {2};
    for (size_t i = 0; i < 5000; i++) {
        fill(&list, (const char *[]){"ab", "cd", NULL});
        mutate_sequence(&list, &(struct sequence_sources){.borrow = borrow}, &rng);
        VEC_EACH (step, &list.steps)
            assert_true(step->kind == STEP_SEND && step->data.len % 2 == 0);
    }
    step_list_free(&list);
}

static void interleaving_keeps_both_orders_and_makes_all_six(void **state) {
    struct step_list list = {0};
    struct buf text = {0};
    struct rng rng = {3};
    unsigned patterns = 0;
    for (size_t i = 0; i < 200; i++) {
        fill(&list, (const char *[]){"a", "b", "x", "y", NULL});
        mutate_interleave(&list, 2, &rng);
        spell(&list, &text);
        const char *all = buf_text(&text);
        size_t a = strcspn(all, "a") / 2, b = strcspn(all, "b") / 2;
        assert_true(a < b && b < 4 && strcspn(all, "x") < strcspn(all, "y"));
        patterns |= 1U << (4 * a + b);
    }
    assert_int_equal(__builtin_popcount(patterns), 6);
    buf_free(&text);
    step_list_free(&list);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_change_comes_up),
        cmocka_unit_test(datagrams_are_never_split_nor_hung_up),
        cmocka_unit_test(interleaving_keeps_both_orders_and_makes_all_six),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
