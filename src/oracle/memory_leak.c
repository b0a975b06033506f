/* Blocks that nothing points to, and more of them with each repetition.
 *
 * Data that a server means to keep has a pointer to it, and so is never counted. A stale pointer
 * may hide a lost block or two, but not one for each repetition. */
#include "oracle/repetition.h"

#include <inttypes.h>

static const struct leak_test test = {.counter = MONITOR_LOST_BLOCKS,
                                      .tracer = MONITOR_ALLOCATION,
                                      .repetitions = {4, 10, 40},
                                      .most_missed = 3};

/* The fuzzing loop can afford to miss a case, but a replay that did so would pass a leak that is
 * not fixed. So there the repetitions are always played. */
static bool suspect(const struct observation *seen) {
    if (seen->evidence)
        return seen->result->outcome == OUTCOME_IDLE;
    return result_find_notice(seen->result, MONITOR_LOST_BLOCKS);
}

static void describe(const struct leak *leak, struct evidence *evidence) {
    uint64_t bytes = repetition_rise(&test, leak->bytes);
    buf_printf(&evidence->summary, "%" PRIu64 " byte%s each time", bytes, bytes == 1 ? "" : "s");
    struct buf *text = &evidence->text;
    buf_add_text(text, "Each time the conversation is played, the server loses memory that was "
                       "allocated at the stack below.\nNothing points to it any more.\n\n");
    repetition_format_row("Repetitions", test.repetitions, text);
    repetition_format_row("Blocks lost", leak->counts, text);
    repetition_format_row("Bytes lost", leak->bytes, text);
    buf_add_text(text, "\nTo check it without Backtalk, run the server under `valgrind "
                       "--leak-check=full`, or build it with\n-fsanitize=address. Play the "
                       "conversation ten times, and stop the server.\n");
}

static bool prove(struct player *player, const struct observation *seen, bool *proven,
                  struct error *err) {
    struct leak leak;
    bool ok = repetition_prove(&test, player, seen, &leak, err);
    if ((*proven = leak.proven))
        describe(&leak, seen->evidence);
    return ok;
}

const struct oracle oracle_memory_leak = {
    .name = "memory-leak",
    .monitors = 1U << MONITOR_LOST_BLOCKS,
    .suspect = suspect,
    .identify = oracle_identify_by_proof,
    .prove = prove,
    .applies = oracle_applies_to_sockets,
};
