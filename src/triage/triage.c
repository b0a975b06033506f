#include "triage/triage.h"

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
    /* A target that corrupts its heap can crash in ever new places. */
    MAX_UNCONFIRMED = 100,
    MAX_SIGHTS = 1 << 16,
    NONE = UINT32_MAX,
};

/* A group as the fuzzer sees it. From a clean start it may be another group, or nothing. */
struct sight {
    uint32_t finding; /* or NONE */
    uint64_t hits;
};

struct sighting {
    const struct talk *talk;
    const struct result *result;
    const struct fault *fault;
    struct moment now;
};

struct triage {
    struct triage_config config;
    char *folder;
    struct strings known;
    struct tracer *tracer;
    struct player *player;
    struct findings findings;
    VEC(struct sight) sights;
    struct map sight_by_name;
    bool warned_of_limit;
    struct buf news;
};

static uint32_t find_finding(const struct triage *triage, const struct fault *fault) {
    uint32_t found = NONE;
    for (uint32_t i = 0; i < triage->findings.len; i++) {
        const struct finding *finding = &triage->findings.items[i];
        if (strcmp(finding->name, fault->name) == 0)
            return i;
        if (finding->status == FINDING_CONFIRMED && fault_is(fault, finding->name))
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
    finding->known = known_has(&triage->known, &confirmation->play.fault);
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

static bool minimize(struct triage *triage, uint32_t index, const struct talk *talk,
                     struct confirmation *confirmation, struct error *err) {
    struct budget budget = {MINIMIZE_PLAYS, MINIMIZE_MS, triage->config.heartbeat};
    struct minimized done;
    if (!heartbeat_goes_on(budget.heartbeat))
        return true;
    if (!confirm_minimized(triage->player, talk, budget, confirmation, &done, err))
        return false;
    confirm_live(triage->player, confirmation); /* what stood in its way may be gone */
    finding_at(triage, index)->minimized = done.complete;
    return save(triage, index, confirmation, NULL, err);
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

/* Files a fault that a clean start under the runtime has shown, and gives its place. It is saved
 * before it is minimised, so that a kill in between loses nothing. */
static bool keep(struct triage *triage, const struct talk *talk, struct confirmation *confirmation,
                 struct moment now, uint32_t *index, struct error *err) {
    *index = find_finding(triage, &confirmation->play.fault);
    if (is_confirmed(triage, *index))
        return true;
    confirm_live(triage->player, confirmation);
    bool holds = proof_holds(confirmation->proof);
    if (*index != NONE && !holds)
        return true;
    bool was_fixed = *index != NONE && finding_at(triage, *index)->status == FINDING_FIXED;
    if (*index == NONE)
        *index = add_finding(triage, confirmation->play.fault.name, holds, now);
    if (*index == NONE)
        return true;
    finding_at(triage, *index)->minimized = false;
    if (!save(triage, *index, confirmation, &confirmation->play.talk, err) ||
        (holds && !minimize(triage, *index, talk, confirmation, err)))
        return false;
    announce(triage, *index, tidings(finding_at(triage, *index), was_fixed));
    return true;
}

/* Files a fault that only the fuzzer has seen. */
static bool keep_as_seen(struct triage *triage, const struct sighting *seen, uint32_t *index,
                         struct error *err) {
    bool merely_slow = seen->result->outcome == OUTCOME_HUNG &&
                       seen->result->elapsed_ns / 1000000 < player_timeout_ms(triage->player);
    if (*index != NONE || merely_slow)
        return true;
    *index = add_finding(triage, seen->fault->name, false, seen->now);
    if (*index == NONE)
        return true;
    struct confirmation none = {.play = {.talk = *seen->talk, .fault = *seen->fault}};
    fault_describe(seen->fault, triage->tracer, seen->result->crash, &none.play.details);
    bool ok = save(triage, *index, &none, seen->talk, err);
    buf_free(&none.play.details);
    announce(triage, *index, tidings(finding_at(triage, *index), false));
    return ok;
}

static bool investigate(struct triage *triage, const struct sighting *seen, uint32_t *index,
                        struct error *err) {
    struct confirmation confirmation = {0};
    struct error why;
    if (!confirm_talk(triage->player, seen->talk, &confirmation, &why)) {
        text_warn("cannot start the target again to confirm a finding: %s", why.text);
        confirmation.proof = PROOF_NONE;
    }
    bool ok = confirmation.proof ? keep(triage, seen->talk, &confirmation, seen->now, index, err)
                                 : keep_as_seen(triage, seen, index, err);
    player_stop(triage->player);
    play_free(&confirmation.play);
    return ok;
}

/* NULL once there are too many. */
static struct sight *sight_of(struct triage *triage, const struct fault *fault) {
    uint64_t key = view_hash(view_of_text(fault->name), 0);
    const uint32_t *index = map_find(&triage->sight_by_name, key);
    if (index)
        return &triage->sights.items[*index];
    if (triage->sights.len == MAX_SIGHTS)
        return NULL;
    map_add(&triage->sight_by_name, key, (uint32_t)triage->sights.len);
    VEC_PUSH(&triage->sights, (struct sight){.finding = find_finding(triage, fault)});
    return &triage->sights.items[triage->sights.len - 1];
}

bool triage_add(struct triage *triage, const struct talk *talk, const struct result *result,
                struct moment now, const char **news, struct error *err) {
    struct fault fault;
    fault_identify(&fault, triage->tracer, result);
    struct sight *sight = sight_of(triage, &fault);
    *news = NULL;
    triage->news.len = 0;
    if (!sight)
        return true;

    /* What is not confirmed gets another chance with its 4th, 16th, 64th... case. */
    sight->hits++;
    bool due = (sight->hits & (sight->hits - 1)) == 0 && __builtin_ctzll(sight->hits) % 2 == 0;
    if (due && !is_confirmed(triage, sight->finding) &&
        !investigate(triage, &(struct sighting){talk, result, &fault, now}, &sight->finding, err))
        return false;
    if (sight->finding == NONE)
        return true;
    finding_at(triage, sight->finding)->hits++;
    triage->findings.items[sight->finding].unsaved = true;
    if (!triage->news.len)
        return true;
    *news = buf_text(&triage->news);
    return save_status(triage, sight->finding, err);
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
    bool same = strcmp(play->fault.name, finding->name) == 0;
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
    else if (ok && confirmation.proof && fault_adopt(&confirmation.play.fault, finding->name))
        ok = minimize(triage, index, talk, &confirmation, err); /* a kill had cut that short */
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
    if (triage->news.len)
        fprintf(stderr, "%s\n", buf_text(&triage->news));
    return ok;
}

struct triage *triage_open(const struct triage_config *config, struct error *err) {
    struct triage *triage = NEW(struct triage);
    struct executor_config clean = *config->target;
    clean.kind = clean.kind == EXECUTOR_REWIND ? EXECUTOR_AUTO : clean.kind;
    triage->config = *config;
    triage->folder = path_join(run_dir(config->run), "findings");
    triage->tracer = tracer_new();
    triage->player = player_new(&clean, config->spec, triage->tracer);
    if (known_load(config->known, &triage->known, err) && load(triage, err))
        return triage;
    triage_free(triage);
    return NULL;
}

void triage_free(struct triage *triage) {
    if (!triage)
        return;
    findings_free(&triage->findings);
    VEC_FREE(&triage->sights);
    map_free(&triage->sight_by_name);
    strings_free(&triage->known);
    player_free(triage->player);
    tracer_free(triage->tracer);
    buf_free(&triage->news);
    free(triage->folder);
    free(triage);
}
