/* Open descriptors rise with each repetition, after the clients have gone.
 *
 * A server may hold a descriptor until a time-out, or keep a pool of them. So it gets an hour after
 * each repetition, and the rise must last through more repetitions than a pool is likely to hold.
 */
#include "oracle/repetition.h"
#include "play/player.h"

#include <inttypes.h>

enum { REAL_REPETITIONS = 8 };

static const struct leak_test test = {.counter = MONITOR_DESCRIPTORS,
                                      .tracer = MONITOR_OPENING,
                                      .repetitions = {2, 4, 200},
                                      .rest_ms = 3600 * 1000};

static bool suspect(const struct observation *seen) {
    return result_find_notice(seen->result, MONITOR_DESCRIPTORS);
}

static void describe(const struct leak *leak, struct evidence *evidence) {
    buf_printf(&evidence->summary, "%" PRIu64 " each time", repetition_rise(&test, leak->counts));
    struct buf *text = &evidence->text;
    buf_add_text(text, "Each time the conversation is played, a descriptor that was opened at the "
                       "stack below stays open,\neven an hour after the client has gone.\n\n");
    repetition_format_row("Repetitions", test.repetitions, text);
    repetition_format_row("Descriptors left", leak->counts, text);
    buf_add_text(text, "\nTo check it without Backtalk, play the conversation ten times, and "
                       "compare `ls -l /proc/PID/fd`\nbefore and after.\n");
}

static bool prove(struct player *player, const struct observation *seen, bool *proven,
                  struct error *err) {
    struct leak leak;
    bool ok = repetition_prove(&test, player, seen, &leak, err);
    if ((*proven = leak.proven))
        describe(&leak, seen->evidence);
    return ok;
}

/* Counts the repetitions after which more descriptors were open than after the one before. */
struct descriptor_tally {
    size_t steps_each;
    size_t steps;
    size_t open;
    size_t rises;
};

static void count_after_step(void *owner, struct executor *executor, const struct step *step,
                             const struct step_result *result) {
    (void)step, (void)result;
    struct descriptor_tally *tally = owner;
    if (++tally->steps % tally->steps_each)
        return;
    size_t open = executor_count_descriptors(executor);
    tally->rises += tally->steps > tally->steps_each && open > tally->open;
    tally->open = open;
}

static bool shows_unaltered(struct player *player, const struct observation *seen) {
    if (talk_has_step(seen->talk, STEP_WAIT))
        return false;
    struct talk repeated = {.environment = environment_copy(&seen->talk->environment)};
    for (size_t i = 0; i <= REAL_REPETITIONS; i++)
        repetition_add(&repeated, seen->talk);
    struct descriptor_tally tally = {.steps_each = repeated.steps.len / (REAL_REPETITIONS + 1)};
    const struct step_watcher watcher = {.after = count_after_step, .owner = &tally};
    struct recording recording = {0};
    bool played =
        player_play(player, &repeated, (struct play_options){.patient = true, .watcher = &watcher},
                    &recording, &(struct error){0});
    recording_free(&recording);
    talk_free(&repeated);
    return played && tally.rises == REAL_REPETITIONS;
}

const struct oracle oracle_descriptor_leak = {
    .name = "descriptor-leak",
    .monitors = 1U << MONITOR_DESCRIPTORS,
    .suspect = suspect,
    .identify = oracle_identify_by_proof,
    .prove = prove,
    .shows_unaltered = shows_unaltered,
    .applies = oracle_applies_to_sockets,
};
