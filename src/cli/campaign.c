#include "cli/campaign.h"

#include "base/clock.h"
#include "store/totals.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

enum { STATS_EVERY_MS = 1000 };

static volatile sig_atomic_t interrupted;

static void interrupt(int signal) {
    (void)signal;
    interrupted = 1;
}

bool campaign_interrupted(void) {
    return interrupted;
}

static size_t new_findings(const struct campaign *campaign) {
    struct triage_counts counts = triage_counts(campaign->triage);
    return counts.confirmed - counts.known;
}

static uint64_t seconds_to_ms(const json_t *stats, const char *key) {
    double seconds = json_number_value(json_object_get(stats, key));
    return seconds > 0 && seconds < 1e12 ? (uint64_t)(seconds * 1000) : 0;
}

/* Confirming and minimising take seconds, in which stats.json must not go stale. A failure to save
 * it shows at the loop's next try. */
static bool beat(void *context) {
    struct campaign *campaign = context;
    (void)heartbeat_goes_on(campaign->meanwhile);
    if (campaign->figures && campaign_stats_due(campaign))
        (void)!campaign_publish(campaign, json_deep_copy(campaign->figures), false,
                                &(struct error){0});
    return !interrupted;
}

static void tell_news(struct campaign *campaign) {
    const char *news = triage_take_news(campaign->triage);
    if (news)
        progress_say(campaign->progress, news);
}

bool campaign_begin(struct campaign *campaign, const struct spec *spec, struct error *err) {
    /* Only Ctrl-C is fatal the second time: a job's manager may well repeat its signal. */
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= (int)SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);

    campaign->progress = progress_new(run_dir(campaign->run), &campaign->options->program);
    const json_t *earlier = run_earlier_stats(campaign->run);
    campaign->before.elapsed_ms = seconds_to_ms(earlier, "elapsed_s");
    campaign->before.execs = document_count(earlier, "execs");
    campaign->last_find.elapsed_ms = seconds_to_ms(earlier, "last_find_s");
    campaign->target = options_target(campaign->options);
    const struct options *options = campaign->options;
    struct triage_config triage = {
        .run = campaign->run,
        .target = &campaign->target,
        .spec = spec,
        .known = &options->known,
        .oracles = campaign->oracles,
        .deadline_ms = options->time_ms ? clock_now_ms() + options->time_ms : 0,
        .heartbeat = {beat, campaign},
        /* Where the clock does not end the run, putting work off gains nothing. */
        .paced = !options->stop_on_finding && (options->time_ms || !options->execs),
    };
    campaign->triage = triage_open(&triage, err);
    if (!campaign->triage)
        return false;
    tell_news(campaign);
    const char *shared = options->sync;
    if (shared && !(campaign->courier = courier_start(campaign->run, shared, err)))
        return false;
    campaign->start_ms = clock_now_ms();
    campaign->first_new_findings = new_findings(campaign);
    return true;
}

void campaign_free(struct campaign *campaign) {
    free(campaign->last_cases);
    progress_free(campaign->progress);
    if (campaign->triage)
        triage_free(campaign->triage);
    courier_stop(campaign->courier);
    json_decref(campaign->figures);
    map_free(&campaign->saved);
    run_close(campaign->run);
}

static uint64_t fuzzed_ms(const struct campaign *campaign) {
    return (campaign->end_ms ? campaign->end_ms : clock_now_ms()) - campaign->start_ms;
}

static struct moment now(const struct campaign *campaign) {
    return (struct moment){campaign->before.elapsed_ms + fuzzed_ms(campaign),
                           campaign->before.execs + campaign->execs};
}

bool campaign_next_saved(struct campaign *campaign, struct run_entry *entry) {
    if (!run_next_entry(campaign->run, entry))
        return false;
    map_add(&campaign->saved, talk_hash(&entry->talk), 0);
    return true;
}

static void stamp(const struct campaign *campaign, struct talk *talk) {
    talk->environment.seed = campaign->target.seed;
    talk->environment.clock_s = campaign->target.clock_s;
}

bool campaign_found(struct campaign *campaign, struct talk *talk, bool *fresh, struct error *err) {
    bool added = map_add(&campaign->saved, talk_hash(talk), 0);
    if (fresh)
        *fresh = added;
    if (!added)
        return true;
    stamp(campaign, talk);
    campaign->last_find = now(campaign);
    return run_add_entry(campaign->run, talk, campaign->last_find, NULL, err);
}

bool campaign_next_synced(struct campaign *campaign, struct talk *talk, struct error *err) {
    struct parcel parcel;
    *talk = (struct talk){0};
    while (campaign->courier && !interrupted && courier_take(campaign->courier, &parcel)) {
        bool ok = true;
        bool fresh = parcel.is_finding || map_add(&campaign->saved, talk_hash(&parcel.talk), 0);
        if (fresh && !parcel.is_finding) {
            struct moment found = now(campaign);
            found.execs++; /* an entry that was found at none is a seed */
            stamp(campaign, &parcel.talk);
            ok = run_add_entry(campaign->run, &parcel.talk, found, NULL, err);
        }
        if (ok && fresh) {
            *talk = parcel.talk;
            return true;
        }
        talk_free(&parcel.talk);
        if (!ok)
            return false;
    }
    return true;
}

bool campaign_crashed(struct campaign *campaign, const struct oracle *oracle, struct talk *talk,
                      const struct result *result, struct error *err) {
    stamp(campaign, talk);
    struct observation seen = {talk, result};
    bool added = triage_add(campaign->triage, oracle, &seen, now(campaign), err);
    if (added)
        tell_news(campaign);
    return added;
}

bool campaign_tend(struct campaign *campaign, struct error *err) {
    bool tended = triage_tend(campaign->triage, err);
    if (tended)
        tell_news(campaign);
    return tended;
}

void campaign_stop_clock(struct campaign *campaign) {
    if (!campaign->end_ms)
        campaign->end_ms = clock_now_ms();
}

bool campaign_wind_up(struct campaign *campaign, struct error *err) {
    campaign_stop_clock(campaign);
    bool finished = triage_finish(campaign->triage, err);
    if (finished)
        tell_news(campaign);
    return finished;
}

void campaign_say(struct campaign *campaign, const char *format, ...) {
    char news[ERROR_MAX_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(news, sizeof news, format, args);
    va_end(args);
    progress_say(campaign->progress, news);
}

uint64_t campaign_execs_left(const struct campaign *campaign) {
    uint64_t limit = campaign->options->execs;
    return limit ? limit - MIN(limit, campaign->execs) : UINT64_MAX;
}

bool campaign_is_over(const struct campaign *campaign) {
    return campaign_execs_left(campaign) == 0 || campaign_must_stop(campaign);
}

bool campaign_must_stop(const struct campaign *campaign) {
    const struct options *options = campaign->options;
    return interrupted ||
           (options->time_ms && clock_now_ms() - campaign->start_ms >= options->time_ms) ||
           (options->stop_on_finding && new_findings(campaign) > campaign->first_new_findings);
}

bool campaign_stats_due(const struct campaign *campaign) {
    return clock_now_ms() - campaign->published_ms >= STATS_EVERY_MS;
}

static void complete(const struct campaign *campaign, json_t *stats) {
    const struct options *options = campaign->options;
    double own_s = (double)(fuzzed_ms(campaign) + 1) / 1000;
    double rate = (double)document_count(stats, "execs") / own_s;
    totals_add_past(stats, run_earlier_stats(campaign->run));
    json_object_update_new(stats,
                           json_pack("{ss sI sf sf sI sI sf}", "schedule",
                                     options->schedule ? options->schedule : "yield", "jobs",
                                     (json_int_t)MAX(options->jobs, (uint64_t)1), "elapsed_s",
                                     (double)now(campaign).elapsed_ms / 1000, "execs_per_sec", rate,
                                     "corpus", (json_int_t)campaign->saved.len, "findings",
                                     (json_int_t)triage_counts(campaign->triage).confirmed,
                                     "last_find_s", (double)campaign->last_find.elapsed_ms / 1000));
}

bool campaign_publish(struct campaign *campaign, json_t *stats, bool last, struct error *err) {
    campaign->published_ms = clock_now_ms();
    progress_take_reach(campaign->progress, stats);
    json_decref(campaign->figures);
    campaign->figures = json_deep_copy(stats);
    complete(campaign, stats);
    bool saved = run_save_stats(campaign->run, stats, err) && triage_flush(campaign->triage, err) &&
                 progress_update(campaign->progress, stats, last, err);
    json_decref(stats);
    return saved;
}
