/* Whatever a target writes into the channel, the results keep the promises of exec/result.h and
 * point only into the executor's own copy. */
#include "exec/snapshot/records.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { EDGES = 1000 };

static const uint16_t step_counts[] = {1, 3, 0, 2};
static struct records records;

static void check_inside(const void *data, size_t len) {
    uintptr_t offset = (uintptr_t)data - (uintptr_t)records.bytes.data;
    REQUIRE(!len || (offset <= records.bytes.len && len <= records.bytes.len - offset));
}

static void check_step(const struct step_result *step) {
    for (size_t i = 0; i < step->reply_count; i++) {
        const struct reply_view *reply = &step->replies[i];
        REQUIRE(reply->kind <= REPLY_FLIGHT_TO_CLIENT);
        REQUIRE(reply->connection >= 1 && reply->connection <= TALK_MAX_CONNECTIONS);
        check_inside(reply->data.data, reply->data.len);
    }
    check_inside(step->features, step->feature_count * sizeof *step->features);
    for (size_t i = 0; i < step->feature_count; i++) {
        REQUIRE(feature_edge(step->features[i]) < EDGES);
        REQUIRE(!i || step->features[i - 1] < step->features[i]);
    }
    check_inside(step->peaks, step->peak_count * sizeof *step->peaks);
    for (size_t i = 0; i < step->peak_count; i++)
        REQUIRE(step->peaks[i].kind < PEAK_KINDS);
    check_inside(step->comparisons, step->comparison_count * sizeof *step->comparisons);
    for (size_t i = 0; i < step->comparison_count; i++) {
        const struct comparison *comparison = &step->comparisons[i];
        REQUIRE(comparison->kind <= COMPARISON_BYTES);
        REQUIRE(MAX(comparison->len[0], comparison->len[1]) <= COMPARISON_MAX_BYTES);
    }
}

static void check_result(const struct result *result, size_t steps_sent) {
    REQUIRE(result->outcome < OUTCOME_SKIPPED && result->step_count <= steps_sent);
    REQUIRE(result->outcome != OUTCOME_IDLE || result->step_count == steps_sent);
    for (size_t i = 0; i < result->step_count; i++)
        check_step(&result->steps[i]);
    const struct crash *crash = result->crash;
    REQUIRE(outcome_is_bad(result->outcome) == (crash != NULL));
    if (!crash)
        return;
    const struct view views[] = {crash->stack, crash->maps, crash->report, crash->output};
    for (size_t i = 0; i < COUNT_OF(views); i++)
        check_inside(views[i].data, views[i].len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct records_limits limits = {.case_count = COUNT_OF(step_counts),
                                    .step_counts = step_counts,
                                    .edge_count = EDGES,
                                    .ns_per_cycle = 0.5};
    size_t whole = records_read(&records, view_of(data, size), &limits);
    REQUIRE(whole <= limits.case_count);
    for (size_t i = 0; i < whole; i++)
        check_result(&records.results[i], step_counts[i]);
    for (size_t i = whole; i < limits.case_count; i++)
        REQUIRE(records.results[i].outcome == OUTCOME_SKIPPED && !records.results[i].step_count);
    records_free(&records);
    return 0;
}
