#include "engine/schedule.h"
#include "test.h"

#include <math.h>

enum { STATES = 2, ENTRIES = 8, VISITS = 2400, SECOND_NS = 1000000000 };

/* Two states that have been visited, whose entries are all alike and untried. */
struct world {
    struct states states;
    struct protocol_state each[STATES];
    struct tree_node prefixes[STATES];
    struct tree_node entries[STATES][ENTRIES];
};

static int set_up(void **state) {
    struct world *world = *state = NEW(struct world);
    for (size_t i = 0; i < STATES; i++) {
        world->each[i] =
            (struct protocol_state){.index = i, .entry_prefix = &world->prefixes[i], .visits = 1};
        world->prefixes[i].after.state = &world->each[i];
        VEC_PUSH(&world->states.list, &world->each[i]);
        for (size_t k = 0; k < ENTRIES; k++) {
            world->entries[i][k] =
                (struct tree_node){.parent = &world->prefixes[i], .new_edges = 1};
            queue_add(&world->each[i].queue, &world->entries[i][k], NOVELTY_EDGE);
        }
    }
    return 0;
}

static int tear_down(void **state) {
    struct world *world = *state;
    for (size_t i = 0; i < STATES; i++)
        queue_free(&world->each[i].queue);
    VEC_FREE(&world->states.list);
    free(world);
    return 0;
}

static size_t visits_to_first(struct world *world) {
    struct schedule schedule = {.config.kind = SCHEDULE_YIELD};
    struct rng rng = {1};
    size_t count = 0;
    for (size_t i = 0; i < VISITS; i++)
        count += schedule_next(&schedule, &world->states, NULL, &rng) == &world->prefixes[0];
    return count;
}

static void states_that_are_alike_share_the_visits(void **state) {
    assert_in_range(visits_to_first(*state), VISITS * 45 / 100, VISITS * 55 / 100);
}

static void untried_entries_draw_all_visits_but_the_fair_ones(void **state) {
    struct world *world = *state;
    for (size_t k = 0; k < ENTRIES; k++)
        entry_count_turn(&world->entries[0][k], false);
    assert_in_range(visits_to_first(world), VISITS / 13, VISITS / 10);
}

static void a_state_that_finds_more_gets_more(void **state) {
    struct world *world = *state;
    schedule_credit(&world->each[0], 40, SECOND_NS, SECOND_NS);
    schedule_credit(&world->each[1], 0, SECOND_NS, SECOND_NS);
    assert_in_range(visits_to_first(world), VISITS * 75 / 100, VISITS * 90 / 100);
}

static void entries_rank_by_what_they_brought_and_cost(void **state) {
    struct tree_node *entries = ((struct world *)*state)->entries[0];
    entries[0].new_edges = 30;
    entries[2].case_ns = 200000;
    entries[3].new_edges = 0;
    entries[3].novelty = NOVELTY_STATE;
    entries[4].novelty = NOVELTY_MINOR;
    entries[5].owned_edges = 30;
    entry_count_turn(&entries[5], false);
    for (size_t k = 0; k < 5; k++)
        assert_true(entry_weight(&entries[k]) > entry_weight(&entries[k + 1]));
}

/* An entry may take its turn as a guest, with no visit to its state and so no review. */
static void a_turn_keeps_the_weight_of_its_queue_right(void **state) {
    struct world *world = *state;
    struct entry_queue *queue = &world->each[0].queue;
    world->entries[0][3].case_ns = 200000;
    entry_count_turn(&world->entries[0][3], true);
    double kept = queue->weight;
    queue_review(queue);
    assert_true(fabs(kept - queue->weight) < 1e-6);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(states_that_are_alike_share_the_visits),
        TEST(untried_entries_draw_all_visits_but_the_fair_ones),
        TEST(a_state_that_finds_more_gets_more),
        TEST(entries_rank_by_what_they_brought_and_cost),
        TEST(a_turn_keeps_the_weight_of_its_queue_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
