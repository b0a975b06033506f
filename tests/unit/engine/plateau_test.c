#include "engine/plateau.h"
#include "model.h"
#include "test.h"

enum { ALL = (1U << STRATEGY_COUNT) - 1, WITHOUT_PLATEAU = ALL & ~(1U << STRATEGY_PLATEAU) };

static enum outcome handle(struct model_executor *target, struct memory *memory,
                           enum step_kind kind, struct view input) {
    model_hit(target, kind == STEP_SEND);
    return OUTCOME_IDLE;
}

static json_int_t execs_of_growth(unsigned strategies) {
    static const struct model flat = {.handle = handle};
    struct model_run run;
    model_run_begin(&run, &flat, (struct engine_config){.strategies = strategies},
                    (const char *[]){"SAY word", NULL});
    model_run_fuzz(&run, 100000, false);
    json_int_t execs = model_run_figure(&run, "strategies", "grow", "execs");
    model_run_free(&run);
    return execs;
}

static void flat_coverage_moves_time_to_the_search_for_limits(void **state) {
    json_int_t early = execs_of_growth(WITHOUT_PLATEAU);
    assert_in_range(early, 1000, 5000);
    assert_true(execs_of_growth(ALL) > 3 * early);
}

static void sample(struct plateau *plateau, uint32_t edge, size_t times) {
    const uint32_t feature = edge * FEATURE_BUCKETS;
    const struct step_result step = {.features = &feature, .feature_count = 1};
    while (times--)
        plateau_add_sample(plateau, &(struct result){.steps = &step, .step_count = 1});
}

static void the_way_to_rarely_run_code_gains_weight_until_an_edge_is_new(void **state) {
    struct corpus corpus = {0};
    struct entry_queue queue = {0};
    struct tree_node *nodes[2];
    for (size_t edge = 0; edge < COUNT_OF(nodes); edge++) {
        const struct step step = {.kind = STEP_WAIT, .wait_ms = (uint32_t)edge};
        nodes[edge] = tree_add(&corpus.tree, &corpus.tree.root, &step);
        nodes[edge]->owned_edges = 1;
        VEC_PUSH(&corpus.coverage.owners, nodes[edge]);
        queue_add(&queue, nodes[edge], NOVELTY_EDGE);
    }
    struct plateau plateau;
    plateau_init(&plateau);
    sample(&plateau, 0, 1000);
    sample(&plateau, 1, 10);
    plateau_end_turn(&plateau, &corpus, 1000000);
    assert_true(entry_weight(nodes[1]) > 5 * entry_weight(nodes[0]));

    for (size_t turn = 0; turn < 100; turn++) {
        corpus.coverage.edges++;
        plateau_end_turn(&plateau, &corpus, 100);
    }
    assert_true(entry_weight(nodes[1]) < 1.5 * entry_weight(nodes[0]));
    plateau_free(&plateau);
    queue_free(&queue);
    coverage_free(&corpus.coverage);
    tree_free(&corpus.tree);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flat_coverage_moves_time_to_the_search_for_limits),
        cmocka_unit_test(the_way_to_rarely_run_code_gains_weight_until_an_edge_is_new),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
