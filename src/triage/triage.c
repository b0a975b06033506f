#include "triage/triage.h"

#include "base/clock.h"
#include "base/folder.h"
#include "base/map.h"
#include "base/text.h"
#include "triage/known.h"
#include "triage/report.h"
#include "triage/verdict.h"

#include <stdio.h>

enum {
    MINIMIZE_PLAYS = 3000,
    MINIMIZE_MS = 10000,
    LAST_MINIMIZE_MS = 3000, /* for all that is left when the run ends */
    /* A paced triage takes this part of the time, after a head start. */
    PACE_PART = 10,
    HEAD_START_MS = 500,
    FIRST_SLICE_MS = 250,    /* of minimising; each later one is at least twice the last */
    TIMEOUTS_FOR_A_HANG = 6, /* to confirm it, or to check what minimising has left */
    MAX_WAITING = 16,
    /* A target that corrupts its heap can crash in ever new places. */
    MAX_UNCONFIRMED = 100,
    MAX_SIGHTS = 1 << 16,
    NONE = UINT32_MAX,
};

/* A group as the fuzzer sees it. From a clean start it may be another group, or nothing. */
struct sight {
    uint32_t finding; /* or NONE */
    uint64_t hits;
    uint64_t unbooked; /* hits since it began to wait for a clean start */
};

/* A fault that has yet to get a clean start. */
struct sighting {
    struct play seen;
    size_t sight;
    struct moment moment;
};

/* A confirmed finding that has yet to be minimised. */
struct rough {
    uint32_t finding;
    struct talk talk;
    struct confirmation confirmation;
    uint64_t slice_ms; /* the least that is worth another try */
};

struct triage {
    struct triage_config config;
    char *folder;
    struct strings known;
    struct symbolizer *symbolizer;
    struct player *player;
    struct findings findings;
    VEC(struct sight) sights;
    struct map sight_by_name;
    VEC(struct sighting) sightings;
    VEC(struct rough) roughs;
    uint64_t opened_ms;
    uint64_t spent_ms;
    bool warned_of_limit;
    struct buf news;
};

static uint32_t find_finding(const struct triage *triage, const struct bug *bug) {
    uint32_t found = NONE;
    for (uint32_t i = 0; i < triage->findings.len; i++) {
        const struct finding *finding = &triage->findings.items[i];
        if (strcmp(finding->name, bug->name) == 0)
            return i;
        if (finding->status == FINDING_CONFIRMED && bug_is(bug, finding->name))
            found = i;
    }
    return found;
}

static struct finding *finding_at(struct triage *triage, uint32_t index) {
    return &triage->findings.items[index];
}

static bool is_confirmed(struct triage *triage, uint32_t index) {
    return index != NONE && finding_at(triage, index)->status == FINDING_CONFIRMED;
}

static bool save_status(struct triage *triage, uint32_t index, struct error *err) {
    triage->findings.items[index].unsaved = false;
    return finding_save(triage->folder, finding_at(triage, index), (struct finding_files){0}, err);
}

/* `original` may be NULL. */
static bool save(struct triage *triage, uint32_t index, const struct confirmation *confirmation,
                 const struct talk *original, struct error *err) {
    struct finding *finding = finding_at(triage, index);
    finding->status = proof_holds(confirmation->proof) ? FINDING_CONFIRMED : FINDING_UNCONFIRMED;
    finding->known = known_has(&triage->known, &confirmation->play.bug);
    json_decref(finding->facts);
    finding->facts = report_facts(confirmation);

    struct buf report = {0};
    report_text(finding, confirmation, triage->config.target, triage->folder, &report);
    struct finding_files files = {
        .minimal = &confirmation->play.talk,
        .original = original,
        .report = buf_text(&report),
        .notes = run_notes(triage->config.run),
    };
    bool ok = finding_save(triage->folder, finding, files, err);
    buf_free(&report);
    return ok;
}

/* Takes the confirmation. */
static void add_rough(struct triage *triage, uint32_t index, const struct talk *talk,
                      struct confirmation *confirmation) {
    VEC_PUSH(&triage->roughs, {index, talk_copy(talk), *confirmation, FIRST_SLICE_MS});
    *confirmation = (struct confirmation){0};
}

static void drop_rough(struct triage *triage, size_t at) {
    talk_free(&triage->roughs.items[at].talk);
    play_free(&triage->roughs.items[at].confirmation.play);
    VEC_REMOVE(&triage->roughs, at);
}

/* Drops the rough unless a longer slice may do more. */
static bool minimize(struct triage *triage, size_t at, uint64_t slice_ms, struct error *err) {
    struct rough *rough = &triage->roughs.items[at];
    struct confirmation *confirmation = &rough->confirmation;
    struct budget budget = {MINIMIZE_PLAYS, slice_ms, triage->config.heartbeat};
    struct minimized done;
    if (!confirm_minimized(triage->player, &rough->talk, budget, confirmation, &done, err))
        return false;
    confirm_live(triage->player, confirmation); /* what stood in its way may be gone */
    player_stop(triage->player);
    finding_at(triage, rough->finding)->minimized = done.complete;
    bool saved = save(triage, rough->finding, confirmation, NULL, err);
    talk_free(&rough->talk);
    rough->talk = talk_copy(&confirmation->play.talk);
    rough->slice_ms = MIN(2 * slice_ms, (uint64_t)MINIMIZE_MS);
    if (!done.out_of_time || slice_ms == MINIMIZE_MS || !is_confirmed(triage, rough->finding))
        drop_rough(triage, at);
    return saved;
}

/* The time that may be taken now. */
static uint64_t credit_ms(const struct triage *triage) {
    if (!triage->config.paced)
        return UINT64_MAX;
    uint64_t earned_ms = HEAD_START_MS + (clock_now_ms() - triage->opened_ms) / PACE_PART;
    return earned_ms - MIN(earned_ms, triage->spent_ms);
}

static uint64_t timeouts_ms(const struct triage *triage, const struct play *play) {
    bool hung = play->outcome == OUTCOME_HUNG;
    return hung ? TIMEOUTS_FOR_A_HANG * (uint64_t)player_timeout_ms(triage->player) : 0;
}

/* How long the rough may be minimised now, or 0. */
static uint64_t slice_for(const struct triage *triage, const struct rough *rough, uint64_t credit) {
    uint64_t slice_ms = credit - MIN(credit, timeouts_ms(triage, &rough->confirmation.play));
    return slice_ms >= rough->slice_ms && heartbeat_goes_on(triage->config.heartbeat)
               ? MIN(slice_ms, (uint64_t)MINIMIZE_MS)
               : 0;
}

static void announce(struct triage *triage, uint32_t index, const char *what) {
    const struct finding *finding = finding_at(triage, index);
    uint64_t messages = document_count(finding->facts, "messages");
    buf_printf(&triage->news, "%s%s: %s, after %llu message%s: %s/%s", triage->news.len ? "\n" : "",
               what, document_text(finding->facts, "summary"), (unsigned long long)messages,
               messages == 1 ? "" : "s", triage->folder, finding->name);
}

static uint32_t add_finding(struct triage *triage, const char *name, bool confirmed,
                            struct moment now) {
    if (triage->findings.len >= FINDINGS_MAX ||
        (!confirmed && triage_counts(triage).unconfirmed >= MAX_UNCONFIRMED)) {
        if (!triage->warned_of_limit)
            text_warn("the run keeps at most %d findings, %d of them unconfirmed. So many suggest "
                      "a corrupted heap: build the target with -fsanitize=address",
                      FINDINGS_MAX, MAX_UNCONFIRMED);
        triage->warned_of_limit = true;
        return NONE;
    }
    VEC_PUSH(&triage->findings, (struct finding){.name = xstrdup(name), .found = now});
    return (uint32_t)triage->findings.len - 1;
}

static const char *tidings(const struct finding *finding, bool was_fixed) {
    if (finding->status != FINDING_CONFIRMED)
        return "Unconfirmed finding";
    return finding->known ? "Known finding" : was_fixed ? "Not fixed after all" : "New finding";
}

/* Time and memory are matters of degree: a case that another start sees through was merely dear.
 * But a running server that fell silent cannot be started again. */
static bool is_only_a_measure(const struct triage *triage, const struct play *play) {
    return play->bug.sampled && !triage->config.target->remote.address;
}

/* Files a fault that a clean start under the runtime has shown, and gives its place. It is saved
 * before it is minimised, so that a kill in between loses nothing. May take the confirmation. */
static bool keep(struct triage *triage, const struct talk *talk, struct confirmation *confirmation,
                 struct moment now, uint32_t *index, struct error *err) {
    *index = find_finding(triage, &confirmation->play.bug);
    if (is_confirmed(triage, *index))
        return true;
    confirm_live(triage->player, confirmation);
    bool holds = proof_holds(confirmation->proof);
    if (!holds && (*index != NONE || is_only_a_measure(triage, &confirmation->play)))
        return true;
    bool was_fixed = *index != NONE && finding_at(triage, *index)->status == FINDING_FIXED;
    if (*index == NONE)
        *index = add_finding(triage, confirmation->play.bug.name, holds, now);
    if (*index == NONE)
        return true;
    finding_at(triage, *index)->minimized = false;
    if (!save(triage, *index, confirmation, &confirmation->play.talk, err))
        return false;
    if (holds) {
        add_rough(triage, *index, talk, confirmation);
        size_t at = triage->roughs.len - 1;
        uint64_t slice_ms = slice_for(triage, &triage->roughs.items[at], credit_ms(triage));
        if (slice_ms && !minimize(triage, at, slice_ms, err))
            return false;
    }
    announce(triage, *index, tidings(finding_at(triage, *index), was_fixed));
    return true;
}

/* Files a fault that only the fuzzer has seen. */
static bool keep_as_seen(struct triage *triage, const struct sighting *sighting, uint32_t *index,
                         struct error *err) {
    if (*index != NONE)
        return true;
    *index = add_finding(triage, sighting->seen.bug.name, false, sighting->moment);
    if (*index == NONE)
        return true;
    bool ok = save(triage, *index, &(struct confirmation){.play = sighting->seen},
                   &sighting->seen.talk, err);
    announce(triage, *index, tidings(finding_at(triage, *index), false));
    return ok;
}

static bool investigate(struct triage *triage, const struct sighting *sighting, uint32_t *index,
                        struct error *err) {
    const struct talk *talk = &sighting->seen.talk;
    struct confirmation confirmation = {0};
    struct error why;
    bool played = confirm_talk(triage->player, talk, &confirmation, &why);
    if (!played) {
        text_warn("cannot start the target again to confirm a finding: %s", why.text);
        confirmation.proof = PROOF_NONE;
    }
    bool harmless = played && is_only_a_measure(triage, &sighting->seen);
    bool ok = confirmation.proof ? keep(triage, talk, &confirmation, sighting->moment, index, err)
                                 : harmless || keep_as_seen(triage, sighting, index, err);
    player_stop(triage->player);
    play_free(&confirmation.play);
    return ok;
}

static void book_hits(struct triage *triage, const struct sight *sight, uint64_t hits) {
    if (sight->finding == NONE)
        return;
    finding_at(triage, sight->finding)->hits += hits;
    finding_at(triage, sight->finding)->unsaved = true;
}

/* Investigates a sighting and drops it. A hang that waited may be of a loop that is known by now.
 * Without `may_play` it is filed as it is. */
static bool settle(struct triage *triage, size_t at, bool may_play, struct error *err) {
    struct sighting *sighting = &triage->sightings.items[at];
    struct sight *sight = &triage->sights.items[sighting->sight];
    if (sight->finding == NONE)
        sight->finding = find_finding(triage, &sighting->seen.bug);
    size_t old_news = triage->news.len;
    bool ok = is_confirmed(triage, sight->finding) ||
              (may_play ? investigate : keep_as_seen)(triage, sighting, &sight->finding, err);
    book_hits(triage, sight, sight->unbooked);
    sight->unbooked = 0;
    play_free(&sighting->seen);
    VEC_REMOVE(&triage->sightings, at);
    return ok && (triage->news.len == old_news || save_status(triage, sight->finding, err));
}

/* NULL once there are too many. */
static struct sight *sight_of(struct triage *triage, const struct bug *bug) {
    uint64_t key = view_hash(view_of_text(bug->name), 0);
    const uint32_t *index = map_find(&triage->sight_by_name, key);
    if (index)
        return &triage->sights.items[*index];
    if (triage->sights.len == MAX_SIGHTS)
        return NULL;
    map_add(&triage->sight_by_name, key, (uint32_t)triage->sights.len);
    VEC_PUSH(&triage->sights, (struct sight){.finding = find_finding(triage, bug)});
    return &triage->sights.items[triage->sights.len - 1];
}

static void add_sighting(struct triage *triage, const struct sight *sight, const struct talk *talk,
                         const struct result *result, const struct bug *bug, struct moment now) {
    struct sighting *sighting = VEC_ADD(&triage->sightings);
    *sighting = (struct sighting){
        .seen = {.talk = talk_copy(talk), .outcome = result->outcome, .bug = *bug},
        .sight = (size_t)(sight - triage->sights.items),
        .moment = now,
    };
    bug_describe(bug, triage->symbolizer, result->crash, &sighting->seen.details);
}

bool triage_add(struct triage *triage, const struct oracle *oracle, const struct observation *seen,
                struct moment now, struct error *err) {
    struct bug bug;
    const struct talk *talk = seen->talk;
    const struct result *result = seen->result;
    oracle_identify(oracle, seen, triage->symbolizer, &bug);
    struct sight *sight = sight_of(triage, &bug);
    if (!sight)
        return true;

    /* What is not confirmed gets another chance with its 4th, 16th, 64th... case. */
    sight->hits++;
    bool due = (sight->hits & (sight->hits - 1)) == 0 && __builtin_ctzll(sight->hits) % 2 == 0;
    bool waits = triage->config.paced && result->outcome == OUTCOME_HUNG;
    if (sight->unbooked) {
        sight->unbooked++;
        return true;
    }
    if (!due || is_confirmed(triage, sight->finding) ||
        (waits && triage->sightings.len == MAX_WAITING)) {
        book_hits(triage, sight, 1);
        return true;
    }
    sight->unbooked = 1;
    add_sighting(triage, sight, talk, result, &bug, now);
    if (waits)
        return true;
    uint64_t start_ms = clock_now_ms();
    bool ok = settle(triage, triage->sightings.len - 1, true, err);
    triage->spent_ms += clock_now_ms() - start_ms;
    return ok;
}

static bool polish(struct triage *triage, size_t at, uint64_t slice_ms, struct error *err) {
    uint32_t index = triage->roughs.items[at].finding;
    size_t roughs = triage->roughs.len;
    bool ok = minimize(triage, at, slice_ms, err);
    if (ok && triage->roughs.len < roughs)
        announce(triage, index, "Minimised");
    return ok;
}

/* A bug that the user does not know of yet comes before a shorter case of one that they do. */
static bool do_chore(struct triage *triage, uint64_t credit, struct error *err) {
    if (triage->sightings.len)
        return credit < timeouts_ms(triage, &triage->sightings.items[0].seen) ||
               settle(triage, 0, true, err);
    for (size_t at = 0; at < triage->roughs.len; at++) {
        uint64_t slice_ms = slice_for(triage, &triage->roughs.items[at], credit);
        if (slice_ms)
            return polish(triage, at, slice_ms, err);
    }
    return true;
}

bool triage_tend(struct triage *triage, struct error *err) {
    if (!triage->sightings.len && !triage->roughs.len)
        return true;
    uint64_t start_ms = clock_now_ms();
    bool ok = do_chore(triage, credit_ms(triage), err);
    triage->spent_ms += clock_now_ms() - start_ms;
    return ok;
}

bool triage_finish(struct triage *triage, struct error *err) {
    bool ok = true;
    triage->spent_ms = UINT64_MAX / 2; /* so that what is confirmed now waits for its turn below */
    while (ok && triage->sightings.len)
        ok = settle(triage, 0, heartbeat_goes_on(triage->config.heartbeat), err);

    /* Each gets its part of the time that the ones before it have left. */
    uint64_t end_ms = clock_now_ms() + LAST_MINIMIZE_MS;
    for (size_t left = triage->roughs.len; ok && left > 0; left--) {
        uint64_t slice_ms = (end_ms - MIN(end_ms, clock_now_ms())) / left;
        if (slice_ms && heartbeat_goes_on(triage->config.heartbeat))
            ok = polish(triage, left - 1, slice_ms, err);
    }
    return ok;
}

const char *triage_take_news(struct triage *triage) {
    const char *news = triage->news.len ? buf_text(&triage->news) : NULL;
    triage->news.len = 0;
    return news;
}

bool triage_flush(struct triage *triage, struct error *err) {
    for (uint32_t i = 0; i < triage->findings.len; i++)
        if (triage->findings.items[i].unsaved && !save_status(triage, i, err))
            return false;
    return true;
}

struct triage_counts triage_counts(const struct triage *triage) {
    struct triage_counts counts = {0};
    VEC_EACH (finding, &triage->findings) {
        enum finding_status status = finding->status;
        counts.confirmed += status == FINDING_CONFIRMED;
        counts.known += status == FINDING_CONFIRMED && finding->known;
        counts.unconfirmed += status == FINDING_UNCONFIRMED || status == FINDING_DIVERGED;
        counts.fixed += status == FINDING_FIXED;
        counts.hits += finding->hits;
    }
    return counts;
}

/* A stored finding has crashed again. Its report is renewed, since lines may have moved. */
static bool renew(struct triage *triage, uint32_t index, const struct talk *talk,
                  const struct play *play, struct error *err) {
    struct finding *finding = finding_at(triage, index);
    bool same = strcmp(play->bug.name, finding->name) == 0;
    struct confirmation confirmation = {0};
    if (same && finding->status != FINDING_UNCONFIRMED) {
        confirmation = (struct confirmation){report_proof(finding->facts), .play = *play};
        if (!save(triage, index, &confirmation, NULL, err))
            return false;
        confirmation = (struct confirmation){0};
        if (finding->minimized)
            return true;
    } else if (finding->status != FINDING_UNCONFIRMED) {
        finding->status = FINDING_CHANGED;
    }
    bool ok = confirm_talk(triage->player, talk, &confirmation, err);
    if (ok && confirmation.proof && !is_confirmed(triage, index))
        ok = keep(triage, talk, &confirmation, finding->found, &(uint32_t){0}, err);
    else if (ok && confirmation.proof && bug_adopt(&confirmation.play.bug, finding->name))
        add_rough(triage, index, talk, &confirmation); /* an earlier start had no time for that */
    play_free(&confirmation.play);
    return ok;
}

static bool recheck(struct triage *triage, uint32_t index, struct error *err) {
    struct finding *finding = finding_at(triage, index);
    enum finding_status before = finding->status;
    char *folder = path_join(triage->folder, finding->name);
    struct talk talk = {0};
    struct talk_notes notes = {0};
    struct play play = {0};
    struct error why;
    bool ok = true;
    if (!run_load_talk(folder, FINDING_CASE, &talk, &notes, &why)) {
        text_warn("cannot replay a finding: %s", why.text);
        finding->status = FINDING_UNCONFIRMED;
    } else if (!confirm_replay(triage->player, &talk, finding->name, &play, err)) {
        ok = false;
    } else if (play.faulted) {
        ok = renew(triage, index, &talk, &play, err);
    } else if (before != FINDING_UNCONFIRMED) {
        struct judgement judgement = verdict_judge(triage->config.spec, &talk, &notes, &play);
        finding->status = judgement.verdict == REPLAY_PASSED ? FINDING_FIXED : FINDING_DIVERGED;
    }
    finding = finding_at(triage, index);
    if (ok && (finding->status != before || before == FINDING_CONFIRMED))
        fprintf(stderr, "%s: %s\n", folder,
                finding->status == FINDING_CONFIRMED ? "still reproduces"
                                                     : finding_status_name(finding->status));
    ok = ok && (finding->status == before || save_status(triage, index, err));
    play_free(&play);
    talk_notes_free(&notes);
    talk_free(&talk);
    free(folder);
    return ok;
}

static bool load(struct triage *triage, struct error *err) {
    findings_load(triage->folder, &triage->findings);
    bool ok = true;
    size_t stored = triage->findings.len;
    for (uint32_t i = 0; ok && i < stored && heartbeat_goes_on(triage->config.heartbeat); i++)
        ok = recheck(triage, i, err);
    player_stop(triage->player);
    return ok;
}

struct triage *triage_open(const struct triage_config *config, struct error *err) {
    struct triage *triage = NEW(struct triage);
    struct executor_config clean = *config->target;
    clean.kind = clean.kind == EXECUTOR_REWIND ? EXECUTOR_AUTO : clean.kind;
    triage->config = *config;
    triage->opened_ms = clock_now_ms();
    triage->folder = path_join(run_dir(config->run), "findings");
    triage->symbolizer = symbolizer_new();
    triage->player = player_new(&clean, config->spec, triage->symbolizer);
    if (known_load(config->known, &triage->known, err) && load(triage, err))
        return triage;
    triage_free(triage);
    return NULL;
}

void triage_free(struct triage *triage) {
    if (!triage)
        return;
    findings_free(&triage->findings);
    VEC_EACH (sighting, &triage->sightings)
        play_free(&sighting->seen);
    VEC_FREE(&triage->sightings);
    while (triage->roughs.len)
        drop_rough(triage, 0);
    VEC_FREE(&triage->roughs);
    VEC_FREE(&triage->sights);
    map_free(&triage->sight_by_name);
    strings_free(&triage->known);
    player_free(triage->player);
    symbolizer_free(triage->symbolizer);
    buf_free(&triage->news);
    free(triage->folder);
    free(triage);
}
