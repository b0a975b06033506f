#include "triage/triage.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "triage/needed_settings.h"
#include "triage/recheck.h"
#include "triage/reproduce.h"

enum {
    MINIMIZE_PLAYS = 3000,
    MINIMIZE_MS = 10000,
    LAST_MINIMIZE_MS = 3000, /* for all that is left when the run ends */
    FIRST_SLICE_MS = 250,    /* of minimising; each later one is at least twice the last */
    GRACE_MS = 2000,         /* past the deadline, for work that was put off */

    /* A paced triage takes this part of the time, after a head start. */
    PACE_PART = 10,
    HEAD_START_MS = 500,
    /* Further suspicions like a false one get these parts of the time: all, and those of one name.
     */
    RETRIES_PART = 50,
    GROUP_RETRIES_PART = 200,

    MAX_PENDING = 16,
    MAX_GROUPS = 1 << 16,
};

/* The suspected cases whose bugs have one name, as the fuzzer sees them. From a clean start that
 * may be another bug, or none. */
struct crash_group {
    uint32_t finding; /* or NO_FINDING */
    uint64_t hits;
    uint64_t pending_hits; /* since one of its cases began to wait for a clean start */
    uint64_t retries_ms;
};

/* A suspected case that has yet to get a clean start. */
struct pending_crash {
    struct confirmation as_seen; /* by the fuzzer, and so without a proof */
    size_t group;
    struct moment moment;
};

/* A confirmed finding that has yet to be minimised. */
struct unminimized {
    uint32_t finding;
    struct confirmation confirmation;
    uint64_t slice_ms; /* the least that is worth another try */
};

struct triage {
    struct triage_config config;
    struct examiner examiner;
    struct registry registry;

    VEC(struct crash_group) groups;
    struct map group_by_name;
    VEC(struct pending_crash) pending;
    VEC(struct unminimized) unminimized;

    uint64_t opened_ms;
    uint64_t spent_ms;
    uint64_t retries_ms;
    bool defers_minimizing; /* while other cases wait to be confirmed at a start or an end */
    bool told_of_overrun;
};

static struct finding *finding_at(struct triage *triage, uint32_t index) {
    return &triage->registry.findings.items[index];
}

/* Time */

static uint64_t ms_until(uint64_t moment_ms) {
    return moment_ms - MIN(moment_ms, clock_now_ms());
}

/* What is left of the run and its grace. */
static uint64_t time_left_ms(const struct triage *triage) {
    return triage->config.deadline_ms ? ms_until(triage->config.deadline_ms + GRACE_MS)
                                      : UINT64_MAX;
}

/* The time that may be taken from fuzzing now. */
static uint64_t credit_ms(const struct triage *triage) {
    if (!triage->config.paced)
        return UINT64_MAX;
    uint64_t earned_ms = HEAD_START_MS + (clock_now_ms() - triage->opened_ms) / PACE_PART;
    return earned_ms - MIN(earned_ms, triage->spent_ms);
}

/* What it takes to confirm a case, or to check what minimising has left of it. A hang is waited out
 * once with the longer time-out, and twice with the shorter. */
static uint64_t checking_ms(const struct triage *triage, const struct confirmation *confirmation) {
    const struct player *player = triage->examiner.player;
    uint64_t hanging_ms =
        player_timeout_ms(player, true) + 2 * (uint64_t)player_timeout_ms(player, false);
    return examination_hung(&confirmation->seen) ? hanging_ms : confirmation->real_play_ms;
}

/* Whether the waiting cases must be confirmed now, for that to be over when the run is. The first
 * half of the run is left to fuzzing in any case. */
static bool pending_is_urgent(const struct triage *triage) {
    uint64_t needed_ms = 0;
    VEC_EACH (crash, &triage->pending)
        needed_ms += checking_ms(triage, &crash->as_seen);
    return needed_ms >= time_left_ms(triage) &&
           ms_until(triage->config.deadline_ms) <= clock_now_ms() - triage->opened_ms;
}

/* Warns, once, if `expected_ms` more of work would take the run past --time. */
static void tell_of_overrun(struct triage *triage, uint64_t expected_ms) {
    if (time_left_ms(triage) <= expected_ms && !triage->told_of_overrun) {
        text_warn("the run may go on past --time to confirm a finding");
        triage->told_of_overrun = true;
    }
}

/* Minimising */

/* Takes the confirmation. */
static void add_unminimized(struct triage *triage, uint32_t index,
                            struct confirmation *confirmation) {
    VEC_PUSH(&triage->unminimized, {index, *confirmation, FIRST_SLICE_MS});
    *confirmation = (struct confirmation){0};
}

static void drop_unminimized(struct triage *triage, size_t at) {
    confirmation_free(&triage->unminimized.items[at].confirmation);
    VEC_REMOVE(&triage->unminimized, at);
}

/* How long the finding may be minimised, out of `available_ms`, with time to check the result. */
static uint64_t slice_within(const struct triage *triage, size_t at, uint64_t available_ms) {
    available_ms = MIN(available_ms, time_left_ms(triage));
    uint64_t check_ms = checking_ms(triage, &triage->unminimized.items[at].confirmation);
    if (!heartbeat_goes_on(triage->config.heartbeat))
        return 0;
    return MIN(available_ms - MIN(available_ms, check_ms), (uint64_t)MINIMIZE_MS);
}

/* The time that an entry may be minimised for now, out of credit_ms(), or 0 if that is too little
 * to be worth it. */
static uint64_t slice_now(const struct triage *triage, size_t at) {
    uint64_t slice_ms = slice_within(triage, at, credit_ms(triage));
    return slice_ms >= triage->unminimized.items[at].slice_ms ? slice_ms : 0;
}

/* Minimises an entry for `slice_ms`, and then drops it unless a longer slice may do more. */
static bool minimize(struct triage *triage, size_t at, uint64_t slice_ms, struct error *err) {
    struct unminimized *entry = &triage->unminimized.items[at];
    struct budget budget = {MINIMIZE_PLAYS, clock_now_ms() + slice_ms, triage->config.heartbeat};
    struct minimized done = {0};
    if (!confirm_minimized(&triage->examiner, budget, &entry->confirmation, &done, err))
        return false;
    player_stop(triage->examiner.player);
    finding_at(triage, entry->finding)->minimized = done.complete;
    bool saved = registry_save(&triage->registry, entry->finding, &entry->confirmation, NULL, err);

    entry->slice_ms = MIN(2 * slice_ms, (uint64_t)MINIMIZE_MS);
    if (!done.out_of_time || slice_ms == MINIMIZE_MS ||
        !registry_is_confirmed(&triage->registry, entry->finding))
        drop_unminimized(triage, at);
    return saved;
}

/* For a finding that was announced before it could be minimised. */
static bool minimize_later(struct triage *triage, size_t at, uint64_t slice_ms, struct error *err) {
    uint32_t index = triage->unminimized.items[at].finding;
    size_t count = triage->unminimized.len;
    bool ok = minimize(triage, at, slice_ms, err);
    if (ok && triage->unminimized.len < count)
        registry_announce(&triage->registry, index, "Minimised");
    return ok;
}

/* Confirming */

/* The opening words of the announcement. Call it before the finding is marked as confirmed. */
static const char *occasion(const struct finding *finding) {
    if (finding->status == FINDING_FIXED)
        return "Not fixed after all";
    return *document_text(finding->facts, "confirmed_by") ? "Confirmed again" : "New finding";
}

static const char *headline(const struct finding *finding, const char *occasion) {
    if (finding->status != FINDING_CONFIRMED)
        return "Unconfirmed finding";
    return finding->known ? "Known finding" : occasion;
}

/* Time and memory are matters of degree: a case that another start sees through was only expensive.
 * But a running server that fell silent cannot be started again. */
static bool is_only_expensive(const struct triage *triage, const struct bug *bug) {
    return bug->sampled && player_target(triage->examiner.player)->can.owns_target;
}

/* Saves the finding before it is minimised, so that a kill in between loses nothing. May take the
 * confirmation. */
static bool file_finding(struct triage *triage, struct confirmation *confirmation,
                         struct moment now, uint32_t *index, struct error *err) {
    struct registry *registry = &triage->registry;
    bool holds = proof_holds(confirmation->proof);
    bool is_new = *index == NO_FINDING;
    bool was_fixed = !is_new && finding_at(triage, *index)->status == FINDING_FIXED;
    if (is_new)
        *index = registry_add(registry, confirmation->seen.bug.name, holds, now);
    if (*index == NO_FINDING || (!holds && !is_new))
        return true;

    const char *if_confirmed = occasion(finding_at(triage, *index));
    finding_at(triage, *index)->minimized = false;
    const struct talk *original = is_new || was_fixed ? &confirmation->seen.recording.talk : NULL;
    if (!registry_save(registry, *index, confirmation, original, err))
        return false;
    if (holds) {
        add_unminimized(triage, *index, confirmation);
        size_t at = triage->unminimized.len - 1;
        bool others_wait = triage->defers_minimizing || triage->pending.len > 1;
        uint64_t slice_ms = others_wait ? 0 : slice_now(triage, at);
        if (slice_ms && !minimize(triage, at, slice_ms, err))
            return false;
    }
    registry_announce(registry, *index, headline(finding_at(triage, *index), if_confirmed));
    return true;
}

/* What came of giving a conversation a clean start. */
struct investigation {
    uint32_t finding; /* under which it was filed, or NO_FINDING */
    bool showed_bug;
    bool harmless; /* it was played to its end, and an oracle has shown its suspicion to be wrong */
    bool played;
};

static bool investigate(struct triage *triage, const struct oracle *suspecting,
                        const struct talk *talk, struct moment now, struct investigation *result,
                        struct error *err);

/* Where real sockets show another bug than the runtime, theirs is the one to report, if it holds.
 */
static bool file_other_bug(struct triage *triage, const struct confirmation *confirmation,
                           struct moment now, uint32_t *index, struct error *err) {
    struct investigation other = {NO_FINDING};
    if (confirmation->other_bug.steps.len &&
        !investigate(triage, NULL, &confirmation->other_bug, now, &other, err))
        return false;
    *index = registry_is_confirmed(&triage->registry, other.finding) ? other.finding : NO_FINDING;
    return true;
}

static bool prove_and_file(struct triage *triage, struct confirmation *confirmation,
                           struct moment now, uint32_t *index, struct error *err) {
    uint32_t other;
    if (!confirm_over_sockets(&triage->examiner, confirmation, err) ||
        !file_other_bug(triage, confirmation, now, &other, err))
        return false;
    if (other != NO_FINDING && confirmation->proof == PROOF_RUNTIME) {
        *index = other;
        return true;
    }
    if (!proof_holds(confirmation->proof) && is_only_expensive(triage, &confirmation->seen.bug))
        return true;
    if (needed_settings_suffice(&triage->examiner, &confirmation->seen))
        return true;
    return file_finding(triage, confirmation, now, index, err);
}

static bool investigate(struct triage *triage, const struct oracle *suspecting,
                        const struct talk *talk, struct moment now, struct investigation *result,
                        struct error *err) {
    struct confirmation confirmation = {0};
    struct error why;
    *result = (struct investigation){.finding = NO_FINDING};
    struct examiner examiner = triage->examiner;
    examiner.oracles = oracles_focus(examiner.oracles, suspecting);
    result->played = confirm_from_clean_start(&examiner, talk, NULL, &confirmation, &why);
    result->showed_bug = confirmation.proof != PROOF_NONE;
    result->harmless = result->played && confirmation.seen.disproved;
    if (!result->played)
        text_warn("cannot start the target again to confirm a finding: %s", why.text);

    bool ok = true;
    if (result->showed_bug) {
        result->finding = registry_find(&triage->registry, &confirmation.seen.bug);
        ok = registry_is_confirmed(&triage->registry, result->finding) ||
             prove_and_file(triage, &confirmation, now, &result->finding, err);
    }
    tell_of_overrun(triage, 0);
    player_stop(triage->examiner.player);
    confirmation_free(&confirmation);
    return ok;
}

/* If a clean start shows nothing, or there may be none, the case is filed as the fuzzer saw it. */
static bool file_pending(struct triage *triage, struct pending_crash *crash, bool may_play,
                         uint32_t *index, struct error *err) {
    const struct examination *seen = &crash->as_seen.seen;
    struct investigation result = {NO_FINDING};
    if (may_play)
        tell_of_overrun(triage, checking_ms(triage, &crash->as_seen));
    if (may_play &&
        !investigate(triage, seen->bug.oracle, &seen->recording.talk, crash->moment, &result, err))
        return false;
    if (result.showed_bug)
        *index = result.finding;
    bool is_mere_suspicion = seen->bug.oracle->prove && !seen->recording.result.crash;
    if (result.showed_bug || result.harmless || is_mere_suspicion ||
        (result.played && is_only_expensive(triage, &seen->bug)))
        return true;
    crash->as_seen.proof = result.played ? PROOF_NONE : PROOF_UNTRIED;
    return file_finding(triage, &crash->as_seen, crash->moment, index, err);
}

static void count_hits(struct triage *triage, const struct crash_group *group, uint64_t hits) {
    if (group->finding == NO_FINDING)
        return;
    finding_at(triage, group->finding)->hits += hits;
    finding_at(triage, group->finding)->unsaved = true;
}

/* Deals with a pending case and drops it. A hang that waited may be of a loop that is known by now.
 */
static bool settle(struct triage *triage, size_t at, bool may_play, struct error *err) {
    struct pending_crash *crash = &triage->pending.items[at];
    struct crash_group *group = &triage->groups.items[crash->group];
    if (group->finding == NO_FINDING)
        group->finding = registry_find(&triage->registry, &crash->as_seen.seen.bug);
    bool is_settled = registry_is_confirmed(&triage->registry, group->finding);
    bool ok = is_settled || file_pending(triage, crash, may_play, &group->finding, err);
    count_hits(triage, group, group->pending_hits);
    group->pending_hits = 0;
    confirmation_free(&crash->as_seen);
    VEC_REMOVE(&triage->pending, at);
    return ok && (is_settled || triage_flush(triage, err));
}

/* The fuzzer's cases */

/* NULL once there are too many. */
static struct crash_group *group_of(struct triage *triage, const struct bug *bug) {
    uint64_t key = view_hash(view_of_text(bug->name), 0);
    const uint32_t *index = map_find(&triage->group_by_name, key);
    if (index)
        return &triage->groups.items[*index];
    if (triage->groups.len == MAX_GROUPS)
        return NULL;
    map_add(&triage->group_by_name, key, (uint32_t)triage->groups.len);
    VEC_PUSH(&triage->groups, {.finding = registry_find(&triage->registry, bug)});
    return &triage->groups.items[triage->groups.len - 1];
}

static void add_pending(struct triage *triage, struct crash_group *group,
                        const struct observation *seen, const struct bug *bug, struct moment now) {
    struct pending_crash *crash = VEC_ADD(&triage->pending);
    crash->group = (size_t)(group - triage->groups.items);
    crash->moment = now;
    crash->as_seen.seen.bug = *bug;
    struct recording *recording = &crash->as_seen.seen.recording;
    struct result ending = result_after(*seen->result, SIZE_MAX);
    recording->talk = talk_copy(seen->talk);
    result_append(&recording->result, &ending, &recording->memory);
    group->pending_hits = 1;
}

/* What is not confirmed gets another chance with its 4th, 16th, 64th... case. */
static bool is_power_of_four(uint64_t number) {
    return (number & (number - 1)) == 0 && __builtin_ctzll(number) % 2 == 0;
}

/* A suspicion has one name for many causes, so those that were false say little about the next. */
static bool may_retry(const struct triage *triage, const struct crash_group *group,
                      const struct oracle *oracle, const struct observation *seen) {
    uint64_t elapsed_ms = clock_now_ms() - triage->opened_ms;
    return triage->config.paced && oracle->prove && !seen->result->crash &&
           group->finding == NO_FINDING && triage->retries_ms <= elapsed_ms / RETRIES_PART &&
           group->retries_ms <= elapsed_ms / GROUP_RETRIES_PART;
}

bool triage_add(struct triage *triage, const struct oracle *oracle, const struct observation *seen,
                struct moment now, struct error *err) {
    struct bug bug;
    oracle_identify(oracle, seen, triage->examiner.symbolizer, &bug);
    struct crash_group *group = group_of(triage, &bug);
    if (!group)
        return true;
    group->hits++;
    if (group->pending_hits) {
        group->pending_hits++;
        return true;
    }
    bool waits = triage->config.paced && seen->result->outcome == OUTCOME_HUNG;
    bool is_retry = !is_power_of_four(group->hits);
    if ((is_retry && !may_retry(triage, group, oracle, seen)) ||
        registry_is_confirmed(&triage->registry, group->finding) ||
        (waits && triage->pending.len == MAX_PENDING)) {
        count_hits(triage, group, 1);
        return true;
    }
    add_pending(triage, group, seen, &bug, now);
    if (waits)
        return true;
    uint64_t start_ms = clock_now_ms();
    bool ok = settle(triage, triage->pending.len - 1, true, err);
    uint64_t took_ms = clock_now_ms() - start_ms;
    triage->spent_ms += took_ms;
    triage->retries_ms += is_retry ? took_ms : 0;
    group->retries_ms += is_retry ? took_ms : 0;
    return ok;
}

/* Work that was put off */

/* A bug that the user does not know of yet comes before a shorter case of one that they do. */
static bool do_one_chore(struct triage *triage, struct error *err) {
    if (triage->pending.len) {
        bool affordable =
            credit_ms(triage) >= checking_ms(triage, &triage->pending.items[0].as_seen);
        return !(affordable || pending_is_urgent(triage)) || settle(triage, 0, true, err);
    }
    for (size_t at = 0; at < triage->unminimized.len; at++) {
        uint64_t slice_ms = slice_now(triage, at);
        if (slice_ms)
            return minimize_later(triage, at, slice_ms, err);
    }
    return true;
}

bool triage_tend(struct triage *triage, struct error *err) {
    if (!triage->pending.len && !triage->unminimized.len)
        return true;
    uint64_t start_ms = clock_now_ms();
    bool ok = do_one_chore(triage, err);
    triage->spent_ms += clock_now_ms() - start_ms;
    return ok;
}

bool triage_finish(struct triage *triage, struct error *err) {
    bool ok = true;
    triage->defers_minimizing = true;
    while (ok && triage->pending.len)
        ok = settle(triage, 0, heartbeat_goes_on(triage->config.heartbeat), err);

    /* Each gets its part of the time that the ones before it have left. */
    uint64_t end_ms = clock_now_ms() + MIN((uint64_t)LAST_MINIMIZE_MS, time_left_ms(triage));
    for (size_t left = triage->unminimized.len; ok && left > 0; left--) {
        uint64_t slice_ms =
            MIN(ms_until(end_ms) / left, slice_within(triage, left - 1, UINT64_MAX));
        if (slice_ms)
            ok = minimize_later(triage, left - 1, slice_ms, err);
    }
    return ok;
}

const char *triage_take_news(struct triage *triage) {
    struct buf *news = &triage->registry.news;
    const char *text = news->len ? buf_text(news) : NULL;
    news->len = 0;
    return text;
}

bool triage_flush(struct triage *triage, struct error *err) {
    for (uint32_t i = 0; i < triage->registry.findings.len; i++)
        if (finding_at(triage, i)->unsaved && !registry_save_status(&triage->registry, i, err))
            return false;
    return true;
}

struct triage_counts triage_counts(const struct triage *triage) {
    return registry_counts(&triage->registry);
}

/* Opening and closing */

static bool recheck_earlier_findings(struct triage *triage, struct error *err) {
    bool ok = true;
    size_t count = triage->registry.findings.len;
    triage->defers_minimizing = triage->config.paced;
    for (uint32_t i = 0; ok && i < count && heartbeat_goes_on(triage->config.heartbeat); i++) {
        struct recheck left = {0};
        ok = recheck_finding(&triage->registry, &triage->examiner, i, &left, err);
        if (ok && left.to_minimize.proof)
            add_unminimized(triage, i, &left.to_minimize);
        if (ok && left.to_confirm.steps.len)
            ok = investigate(triage, oracle_of_finding(finding_at(triage, i)->name),
                             &left.to_confirm, finding_at(triage, i)->found,
                             &(struct investigation){0}, err);
        tell_of_overrun(triage, 0);
        confirmation_free(&left.to_minimize);
        talk_free(&left.to_confirm);
    }
    triage->defers_minimizing = false;
    player_stop(triage->examiner.player);
    return ok;
}

struct triage *triage_open(const struct triage_config *config, struct error *err) {
    struct triage *triage = NEW(struct triage);
    struct executor_config clean = executor_config_without_rewinding(config->target);
    triage->config = *config;
    triage->opened_ms = clock_now_ms();
    triage->examiner =
        (struct examiner){player_new(&clean, config->spec), symbolizer_new(), config->oracles};
    if (registry_open(&triage->registry, &triage->config, triage->examiner.symbolizer, err) &&
        recheck_earlier_findings(triage, err))
        return triage;
    triage_free(triage);
    return NULL;
}

void triage_free(struct triage *triage) {
    if (!triage)
        return;
    VEC_EACH (crash, &triage->pending)
        confirmation_free(&crash->as_seen);
    VEC_FREE(&triage->pending);
    while (triage->unminimized.len)
        drop_unminimized(triage, 0);
    VEC_FREE(&triage->unminimized);
    VEC_FREE(&triage->groups);
    map_free(&triage->group_by_name);
    registry_free(&triage->registry);
    player_free(triage->examiner.player);
    symbolizer_free(triage->examiner.symbolizer);
    free(triage);
}
