#include "oracle/repetition.h"

#include "play/player.h"

#include <inttypes.h>

void repetition_add(struct talk *repeated, const struct talk *talk) {
    VEC_EACH (step, &talk->steps)
        if (step->kind != STEP_STOP)
            VEC_PUSH(&repeated->steps, step_copy(step));
    talk_add_departures(repeated);
}

static bool play_repeated(const struct leak_test *test, struct player *player,
                          const struct talk *talk, size_t play, struct play_options options,
                          struct recording *recording, struct error *err) {
    struct talk repeated = {.environment = environment_copy(&talk->environment)};
    for (uint64_t i = 0; i < test->repetitions[play]; i++) {
        size_t first = repeated.steps.len;
        repetition_add(&repeated, talk);
        for (size_t k = first; k < repeated.steps.len; k++)
            step_empty_replies(&repeated.steps.items[k]);
        if (test->rest_ms)
            talk_add(&repeated, STEP_WAIT, 1)->wait_ms = test->rest_ms;
    }
    options.patient = true;
    options.empties_replies = true;
    bool ok = player_play(player, &repeated, options, recording, err);
    talk_free(&repeated);
    return ok;
}

static const struct step_result *last_step(const struct result *result) {
    static const struct step_result none;
    return result->step_count ? &result->steps[result->step_count - 1] : &none;
}

/* All zero if the case left nothing there, or did not end with the target idle. */
static const uint64_t *left_at(const struct result *result, enum monitor counter, uint64_t site) {
    static const uint64_t nothing[NOTICE_NUMBERS];
    const struct step_result *last = last_step(result);
    for (size_t i = 0; i < last->notice_count; i++)
        if (last->notices[i].monitor == counter && last->notices[i].numbers[LEFTOVER_SITE] == site)
            return last->notices[i].numbers;
    return nothing;
}

static bool keeps_rising(const struct leak_test *test, const struct recording *plays, size_t count,
                         uint64_t site) {
    for (size_t i = 1; i < count; i++) {
        uint64_t before = left_at(&plays[i - 1].result, test->counter, site)[LEFTOVER_COUNT];
        uint64_t after = left_at(&plays[i].result, test->counter, site)[LEFTOVER_COUNT];
        if (after + test->most_missed < before + test->repetitions[i] - test->repetitions[i - 1])
            return false;
    }
    return true;
}

/* Of the sites that have risen through these plays, gives the notice in `result` of the one that
 * was used last, or NULL. A mutated message tends to come late. */
static const struct notice *latest_rising(const struct leak_test *test,
                                          const struct recording *plays, size_t count,
                                          const struct result *result) {
    const struct notice *latest = NULL;
    const struct step_result *last = last_step(result);
    for (size_t i = 0; i < last->notice_count; i++) {
        const struct notice *notice = &last->notices[i];
        if (notice->monitor == test->counter &&
            keeps_rising(test, plays, count, notice->numbers[LEFTOVER_SITE]) &&
            (!latest || notice->numbers[LEFTOVER_NEWEST] > latest->numbers[LEFTOVER_NEWEST]))
            latest = notice;
    }
    return latest;
}

/* The conversation's own leak goes before one that the clients' leaving adds. */
static const struct notice *choose_site(const struct leak_test *test, const struct recording *plays,
                                        size_t count, const struct observation *seen) {
    return latest_rising(test, plays, count, seen->result)
               ?: latest_rising(test, plays, count, &plays[count - 1].result);
}

static bool trace(const struct leak_test *test, struct player *player,
                  const struct observation *seen, size_t play, uint64_t serial, struct error *err) {
    struct play_options options = {.monitors = 1U << test->tracer | 1U << MONITOR_PLACES,
                                   .aim = {(uint32_t)serial}};
    struct recording traced = {0};
    bool ok = play_repeated(test, player, seen->talk, play, options, &traced, err);
    evidence_take_place(seen->evidence, result_find_notice(&traced.result, test->tracer));
    recording_free(&traced);
    return ok;
}

bool repetition_prove(const struct leak_test *test, struct player *player,
                      const struct observation *seen, struct leak *leak, struct error *err) {
    const struct play_options counting = {.monitors =
                                              1U << test->counter | 1U << MONITOR_UNSAMPLED};
    struct recording plays[REPETITION_PLAYS] = {0};
    const struct notice *rising = NULL;
    bool ok = true;
    size_t played = 0;
    do {
        ok = play_repeated(test, player, seen->talk, played, counting, &plays[played], err);
        played++;
        rising = ok ? choose_site(test, plays, played, seen) : NULL;
    } while (rising && played < REPETITION_PLAYS);

    *leak = (struct leak){0};
    if (rising) {
        uint64_t site = rising->numbers[LEFTOVER_SITE];
        for (size_t i = 0; i < REPETITION_PLAYS; i++) {
            leak->counts[i] = left_at(&plays[i].result, test->counter, site)[LEFTOVER_COUNT];
            leak->bytes[i] = left_at(&plays[i].result, test->counter, site)[LEFTOVER_BYTES];
        }
        ok = trace(test, player, seen, 1,
                   left_at(&plays[1].result, test->counter, site)[LEFTOVER_NEWEST], err);
        leak->proven = seen->evidence->place;
    }
    for (size_t i = 0; i < played; i++)
        recording_free(&plays[i]);
    return ok;
}

uint64_t repetition_rise(const struct leak_test *test, const uint64_t amounts[REPETITION_PLAYS]) {
    enum { LAST = REPETITION_PLAYS - 1 };
    uint64_t repetitions = test->repetitions[LAST] - test->repetitions[LAST - 1];
    return (amounts[LAST] - MIN(amounts[LAST], amounts[LAST - 1]) + repetitions / 2) / repetitions;
}

void repetition_format_row(const char *title, const uint64_t amounts[REPETITION_PLAYS],
                           struct buf *out) {
    buf_printf(out, "    %-18s", title);
    for (size_t i = 0; i < REPETITION_PLAYS; i++)
        buf_printf(out, " %9" PRIu64, amounts[i]);
    buf_add_byte(out, '\n');
}
