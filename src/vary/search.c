#include "vary/search.h"

#include "base/clock.h"
#include "base/text.h"
#include "exec/process/launch.h"
#include "vary/guesser.h"
#include "vary/reserve.h"

#include <unistd.h>

enum {
    BATCH_SIZE = 16,
    BATCH_GAIN_PART =
        32, /* of the known code. A batch that adds so much does not wait to be full */
    SMALL_GAIN_PART = 64, /* of the known code */
    TRIFLE_PART = 400,    /* likewise. A smaller gain does not make its name worth more guesses */
    SMALL_GAINS_PART = 8, /* of the search's effort */
    FULL_TRIAL_PART = 20, /* of the effort, beyond which only full groups and batches are tried */
    MIXING_PART = 8,      /* of the search's effort */
    PLAYS_PER_START = 8,
    GROUPS_PER_CHOICE_OF_PROBES = 128,
    LONGEST_HELP_MS = 2000,
};

/* Settings that arrived with conversations. */
struct legacy {
    struct settings settings;
    struct probe_list probes;
    bool has_unsaved;
};

/* Settings that have each led to new code on the richest variant, and are yet to be adopted. */
struct gain_batch {
    struct settings settings;
    size_t sites;                /* that they were the first to reach */
    struct probe_list witnesses; /* of those */
    uint64_t effort_at_start;
};

struct small_gain {
    struct variant *origin;
    struct settings settings;
    struct probe_list witnesses;
    size_t sites;
};

struct variant_search {
    struct search_config config;
    struct rng rng;
    struct guesser *guesser;
    struct variants variants;
    struct trial trial;
    struct probe_list probes_of_guess;

    struct gain_batch batch;
    VEC(struct small_gain) small_gains;
    uint64_t small_gains_effort;
    struct map claimed; /* the sites of both, which are no gain for another guess */

    struct reserve reserve;
    VEC(struct settings) groups; /* that are due for a trial, the next one last */
    VEC(struct legacy) legacies;
    uint64_t effort_at_last_group, effort_at_last_mix;
    uint64_t groups_made;
    bool is_mixing; /* the groups come from a mix */
    uint64_t mixing_effort;
    struct search_counts counts;
};

/* Setting up */

/* Runs the command with one more argument, and appends what it prints before it ends. */
static void ask_for_help(const struct executor_config *target, char *option, struct buf *out) {
    struct executor_config config = *target;
    config.settings = &(struct settings){&(struct setting){.text = option}, 1};
    config.helpers = NULL;
    struct launch launch;
    struct error ignored;
    struct process *process = NULL;
    if (launch_prepare(&launch, &config, &ignored)) {
        struct process_config wanted = launch_process(&launch, &config);
        process = process_start(&wanted, &ignored);
    }
    for (uint64_t end_ms = clock_now_ms() + LONGEST_HELP_MS;
         process && !process_poll(process).all_ended &&
         (clock_now_ms() < end_ms ||
          (process_is_awake(process) && clock_now_ms() < end_ms + 4 * LONGEST_HELP_MS));)
        usleep(1000);
    if (process)
        text_escape(out, process_output(process));
    process_free(process);
    launch_free(&launch);
}

static void read_modules(struct variant_search *search, const struct executor *executor) {
    const char *path;
    for (uint32_t i = 0; executor && (path = executor_module_path(executor, i)); i++)
        if (*path)
            guesser_read_module(search->guesser, path);
}

static void teach_guesser(struct variant_search *search) {
    const struct search_config *config = &search->config;
    struct tryout *tryout = search->variants.ground.tryout;
    if (tryout_found_files_unread(tryout) && config->lane == 0)
        text_warn("the server names no file of --vary-config as it starts, so variants may change "
                  "nothing. Check that its command reads that file.");
    read_modules(search, tryout_start(tryout, &(struct settings){0}, false));
    struct buf help = {0};
    if (config->target->varies.arguments) {
        ask_for_help(config->target, "--help", &help);
        ask_for_help(config->target, "-h", &help);
    }
    guesser_begin(search->guesser, buf_view(&tryout_report(tryout)->output), buf_text(&help));
    buf_free(&help);
}

struct variant_search *search_new(const struct search_config *config, struct error *err) {
    struct variant_search *search = NEW(struct variant_search);
    search->config = *config;
    search->rng.state = config->seed;
    struct tryout *tryout = tryout_new(config->target, config->spec, err);
    search->variants = (struct variants){
        {tryout, config->spec, config->repertoire, config->ignored_outcomes, config->hooks},
        &search->rng};
    variants_init(&search->variants);
    struct guesser_config guessing = {config->target, config->variables, config->hints,
                                      &search->rng,   config->lane,      config->lanes};
    if (!tryout || !(search->guesser = guesser_new(&guessing, err))) {
        search_free(search);
        return NULL;
    }
    teach_guesser(search);
    return search;
}

static void legacy_free(struct legacy *legacy) {
    settings_free(&legacy->settings);
    VEC_FREE(&legacy->probes);
}

static void batch_free(struct gain_batch *batch) {
    settings_free(&batch->settings);
    VEC_FREE(&batch->witnesses);
    *batch = (struct gain_batch){0};
}

static void small_gain_free(struct small_gain *small) {
    settings_free(&small->settings);
    VEC_FREE(&small->witnesses);
}

void search_free(struct variant_search *search) {
    if (!search)
        return;
    VEC_EACH (group, &search->groups)
        settings_free(group);
    VEC_FREE(&search->groups);
    VEC_EACH (legacy, &search->legacies)
        legacy_free(legacy);
    VEC_FREE(&search->legacies);
    batch_free(&search->batch);
    VEC_EACH (small, &search->small_gains)
        small_gain_free(small);
    VEC_FREE(&search->small_gains);
    map_free(&search->claimed);
    reserve_free(&search->reserve);
    trial_free(&search->trial);
    VEC_FREE(&search->probes_of_guess);
    guesser_free(search->guesser);
    tryout_free(search->variants.ground.tryout);
    variants_free(&search->variants);
    free(search);
}

const struct variants *search_variants(const struct variant_search *search) {
    return &search->variants;
}

struct search_counts search_counts(const struct variant_search *search) {
    return search->counts;
}

static bool adopt(struct variant_search *search, const struct gain *gain, struct error *err) {
    bool adopted = false;
    if (!variants_adopt(&search->variants, gain, &adopted, err))
        return false;
    if (!adopted)
        return true;
    search->counts.adopted += gain->settings->len;
    const struct trial_ground *ground = &search->variants.ground;
    read_modules(search, ground->executor);
    if (ground->executor)
        guesser_ignore_output(search->guesser, buf_view(&tryout_report(ground->tryout)->output));
    return true;
}

static void reward(struct variant_search *search, const struct settings *settings) {
    VEC_EACH (setting, settings)
        guesser_reward(search->guesser, setting);
}

static uint64_t effort_so_far(const struct variant_search *search) {
    const struct trial_ground *ground = &search->variants.ground;
    return ground->plays + PLAYS_PER_START * ground->starts;
}

/* Whether so much has been done since then that a trial with all probes is a small part of it. */
static bool has_earned_full_trial(const struct variant_search *search, uint64_t effort_then) {
    uint64_t full_effort = search->variants.probes[PROBES_FULL].len + PLAYS_PER_START;
    return effort_so_far(search) - effort_then >= FULL_TRIAL_PART * full_effort;
}

static void remove_all(struct settings *from, const struct settings *removed) {
    for (size_t i = from->len; i-- > 0;) {
        if (settings_contain(removed, &from->items[i])) {
            setting_free(&from->items[i]);
            VEC_REMOVE(from, i);
        }
    }
}

static struct settings half_of(const struct settings *settings, size_t half) {
    struct settings part = {0};
    for (size_t i = half * settings->len / 2; i < (half + 1) * settings->len / 2; i++)
        settings_add(&part, &settings->items[i]);
    return part;
}

/* What was found elsewhere */

/* A variant grows at its end, so the conversations of all its earlier forms go with the last. */
void search_inherit(struct variant_search *search, const struct talk *talk, bool is_saved) {
    const struct settings *settings = &talk->environment.settings;
    if (!settings->len ||
        !settings_check_scope(settings, search->config.target->varies, &(struct error){0}))
        return;
    struct legacy *legacy = NULL;
    for (size_t i = search->legacies.len; !legacy && i-- > 0;)
        if (settings_share_beginning(settings, &search->legacies.items[i].settings))
            legacy = &search->legacies.items[i];
    legacy = legacy ?: VEC_ADD(&search->legacies);
    legacy->has_unsaved |= !is_saved;
    for (size_t i = legacy->settings.len; i < settings->len; i++)
        settings_add(&legacy->settings, &settings->items[i]);
    struct repertoire *repertoire = search->config.repertoire;
    const struct repertoire_piece *piece = repertoire_add(repertoire, talk, 0);
    VEC_PUSH(&legacy->probes, (uint32_t)(piece - repertoire->pieces.items));
}

bool search_has_inheritance(const struct variant_search *search) {
    return search->legacies.len;
}

static bool take_legacy(struct variant_search *search, struct error *err) {
    struct legacy *largest = search->legacies.items;
    VEC_EACH (legacy, &search->legacies)
        largest = legacy->settings.len > largest->settings.len ? legacy : largest;
    struct legacy legacy = *largest;
    VEC_REMOVE(&search->legacies, (size_t)(largest - search->legacies.items));
    reward(search, &legacy.settings);

    struct variant *base = search->variants.list.items[0];
    struct gain gain = {base, &legacy.settings, &search->trial, .is_saved = !legacy.has_unsaved};
    bool is_held = false;
    bool ok = legacy.has_unsaved ||
              variants_credit(&search->variants, &legacy.settings, &legacy.probes, &is_held, err);
    if (ok && !is_held)
        ok = variants_try(&search->variants, base, &legacy.settings, &legacy.probes, &search->trial,
                          err) &&
             (!search->trial.fresh.len || adopt(search, &gain, err));
    legacy_free(&legacy);
    return ok;
}

/* Small gains */

/* Whether a variant has a setting of that name, or is about to get one. */
static bool is_represented(const struct variant_search *search, const struct setting *setting) {
    if (guesser_is_list(search->guesser, setting))
        return false;
    bool is = settings_count_rivals(&search->batch.settings, setting);
    VEC_EACH (variant, &search->variants.list)
        is = is || settings_count_rivals(&(*variant)->settings, setting);
    VEC_EACH (small, &search->small_gains)
        is = is || settings_count_rivals(&small->settings, setting);
    return is;
}

static bool is_trifle(const struct variant_search *search, size_t sites) {
    return TRIFLE_PART * sites < search->config.repertoire->sites.len;
}

/* To find a place for settings that do not fit the richest variant takes several trials with all
 * probes. A few blocks are not worth that while there is more to be had, so they wait. A trifle
 * gets no variant at all, and nor does just another value for a name. */
static bool adopt_alone(struct variant_search *search, const struct gain *gain, struct error *err) {
    if (SMALL_GAIN_PART * gain->trial->fresh.len >= search->config.repertoire->sites.len)
        return adopt(search, gain, err);
    const struct setting *first = gain->settings->items;
    bool is_one_line = gain->settings->len == 1 && !strchr(first->text, '\n');
    if (is_trifle(search, gain->trial->fresh.len) || (is_one_line && is_represented(search, first)))
        return variants_keep(&search->variants, gain->origin, gain->settings,
                             &gain->trial->witnesses, err);
    struct small_gain small = {gain->origin, settings_copy(gain->settings),
                               .sites = gain->trial->fresh.len};
    VEC_EACH (witness, &gain->trial->witnesses)
        VEC_PUSH(&small.witnesses, *witness);
    VEC_PUSH(&search->small_gains, small);
    return true;
}

static bool small_gain_is_due(const struct variant_search *search) {
    return search->small_gains.len &&
           SMALL_GAINS_PART * search->small_gains_effort < effort_so_far(search);
}

static bool adopt_small_gain(struct variant_search *search, struct error *err) {
    uint64_t effort_before = effort_so_far(search);
    struct small_gain *largest = search->small_gains.items;
    VEC_EACH (each, &search->small_gains)
        largest = each->sites > largest->sites ? each : largest;
    struct small_gain small = *largest;
    VEC_REMOVE(&search->small_gains, (size_t)(largest - search->small_gains.items));
    struct trial *trial = &search->trial;
    bool ok = variants_try(&search->variants, small.origin, &small.settings, &small.witnesses,
                           trial, err) &&
              (!trial->fresh.len ||
               adopt(search, &(struct gain){small.origin, &small.settings, trial}, err));
    small_gain_free(&small);
    search->small_gains_effort += effort_so_far(search) - effort_before;
    return ok;
}

/* Batches */

static bool gains_unclaimed(const struct variant_search *search) {
    return sites_missing(&search->trial.fresh, &search->claimed, NULL);
}

/* Takes the settings of the last trial, which has gained on top of the host. Of two values for a
 * name one could hide the other, so such a setting is adopted by itself. */
static bool take_gain(struct variant_search *search, const struct gain *gain, bool fits_host,
                      struct error *err) {
    struct gain_batch *batch = &search->batch;
    const struct setting *setting = &gain->settings->items[0];
    size_t sites = sites_missing(&gain->trial->fresh, &search->claimed, &search->claimed);
    if (!is_trifle(search, sites))
        reward(search, gain->settings);
    if (!fits_host || gain->settings->len > 1 ||
        (settings_count_rivals(&batch->settings, setting) &&
         !guesser_is_list(search->guesser, setting)) ||
        gain->origin != variants_host(&search->variants, NULL))
        return adopt_alone(search, gain, err);
    if (!batch->settings.len)
        batch->effort_at_start = effort_so_far(search);
    settings_add(&batch->settings, setting);
    batch->sites += sites;
    VEC_EACH (witness, &gain->trial->witnesses)
        probe_list_add(&batch->witnesses, *witness);
    return true;
}

static bool batch_is_due(const struct variant_search *search) {
    const struct gain_batch *batch = &search->batch;
    return batch->settings.len >= BATCH_SIZE ||
           BATCH_GAIN_PART * batch->sites > search->config.repertoire->sites.len ||
           (batch->settings.len && has_earned_full_trial(search, batch->effort_at_start));
}

/* Adopts the settings as one if they get along with the richest variant, and else by halves. */
static bool adopt_together(struct variant_search *search, const struct settings *settings,
                           struct error *err) {
    struct variants *variants = &search->variants;
    struct variant *host = variants_host(variants, NULL);
    struct trial *trial = &search->trial;
    const struct probe_list *probes = &variants->probes[PROBES_FULL];
    if (!variants_try(variants, host, settings, probes, trial, err))
        return false;
    struct gain gain = {host, settings, trial, probes};
    if (variants_get_along(variants, host, PROBES_FULL, trial)) {
        VEC_EACH (witness, &search->batch.witnesses)
            probe_list_add(&trial->witnesses, *witness);
        return adopt(search, &gain, err);
    }
    if (settings->len == 1) {
        gain.probes = NULL;
        return variants_try(variants, host, settings, &search->batch.witnesses, trial, err) &&
               (!trial->fresh.len || adopt_alone(search, &gain, err));
    }
    bool ok = true;
    for (size_t half = 0; ok && half < 2; half++) {
        struct settings part = half_of(settings, half);
        ok = adopt_together(search, &part, err);
        settings_free(&part);
    }
    return ok;
}

static bool adopt_batch(struct variant_search *search, struct error *err) {
    struct settings settings = search->batch.settings;
    search->batch.settings = (struct settings){0};
    bool ok = adopt_together(search, &settings, err);
    settings_free(&settings);
    batch_free(&search->batch);
    return ok;
}

/* Single guesses */

static enum guess_effect effect_of_guess(const struct variant_search *search,
                                         const struct variant *host) {
    const struct trial *trial = &search->trial, *without = &host->reference[PROBES_QUICK];
    if (!is_trifle(search, sites_missing(&trial->fresh, &search->claimed, NULL)))
        return GUESS_PAID;
    bool is_same = !trial->fresh.len && trial->cost == without->cost &&
                   trial->sampled.len == without->sampled.len;
    return is_same ? GUESS_UNFELT : GUESS_FELT;
}

/* A guess with the bait only shows what is worth guessing next. */
static bool try_guess(struct variant_search *search, struct error *err) {
    struct variants *variants = &search->variants;
    const struct settings *guess = guesser_next(search->guesser);
    struct variant *usual =
        variants_host(variants, guesser_is_list(search->guesser, guess->items) ? NULL : guess);
    /* What is refused there may need a block or a module that only another variant has. */
    bool roams = guesser_was_refused(search->guesser) && rng_one_in(&search->rng, 2);
    struct variant *host = roams ? variants_draw(variants) : usual;
    struct trial *trial = &search->trial;
    const struct probe_list *quick = &variants->probes[PROBES_QUICK];
    struct probe_list *probes = &search->probes_of_guess;
    probes->len = 0;
    VEC_EACH (probe, quick)
        VEC_PUSH(probes, *probe);
    variants_add_related_probes(variants, guess, probes);
    unsigned flags = guesser_has_borrowed(search->guesser) ? TRIAL_EXCUSES : 0;
    if (!variants_try_with(variants, host, guess, probes, flags, trial, err))
        return false;
    bool works = variant_works_in(host, trial);
    guesser_learn(search->guesser, trial->started, tryout_report(variants->ground.tryout));
    search->counts.guesses++;
    search->counts.accepted += works;
    bool gains = gains_unclaimed(search);
    enum guess_effect effect = works ? effect_of_guess(search, host) : GUESS_UNFELT;
    guesser_learn_effect(search->guesser, effect);
    if (effect == GUESS_PAID && settings_hold_bait(guess))
        guesser_reward(search->guesser, &guess->items[guess->len - 1]);
    if (!works || settings_hold_bait(guess))
        return true;
    bool fits = variants_get_along(variants, host, PROBES_QUICK, trial);
    if (gains)
        return take_gain(
            search, &(struct gain){host, guess, trial, probes->len == quick->len ? quick : NULL},
            fits, err);
    if (fits && host == usual)
        reserve_add(&search->reserve, guess);
    return true;
}

/* Groups */

static void make_group_if_due(struct variant_search *search) {
    if (search->groups.len)
        return;
    const struct settings *richest = &variants_host(&search->variants, NULL)->settings;
    search->is_mixing = false;
    if (search->reserve.waiting.len >= 2 * GROUP_SIZE ||
        (search->reserve.waiting.len &&
         has_earned_full_trial(search, search->effort_at_last_group))) {
        search->effort_at_last_group = effort_so_far(search);
        VEC_PUSH(&search->groups, reserve_take_group(&search->reserve, richest, &search->rng));
    } else if (search->reserve.idle.len > 1 &&
               has_earned_full_trial(search, search->effort_at_last_mix) &&
               MIXING_PART * search->mixing_effort < effort_so_far(search)) {
        search->is_mixing = true;
        search->effort_at_last_mix = effort_so_far(search);
        search->mixing_effort += PLAYS_PER_START;
        struct settings mix = reserve_mix(&search->reserve, richest, &search->rng);
        if (mix.len > 1)
            VEC_PUSH(&search->groups, mix);
        else
            settings_free(&mix);
    }
    if (search->groups.len && ++search->groups_made % GROUPS_PER_CHOICE_OF_PROBES == 0)
        variants_choose_probes(&search->variants, true);
}

struct blame {
    struct variant_search *search;
    struct variant *host;
    struct probe_list witnesses;
    struct error *err;
    bool failed;
};

static bool still_gains(void *owner, const struct settings *settings) {
    struct blame *blame = owner;
    struct trial *trial = &blame->search->trial;
    if (!settings->len || blame->failed)
        return false;
    blame->failed = !variants_try(&blame->search->variants, blame->host, settings,
                                  &blame->witnesses, trial, blame->err);
    return !blame->failed && gains_unclaimed(blame->search);
}

/* Finds the settings behind each gain of a group, offers them for adoption, and takes them out. */
static bool take_gains(struct variant_search *search, struct variant *host, struct settings *group,
                       struct error *err) {
    struct blame blame = {search, host, search->trial.witnesses, err};
    search->trial.witnesses = (struct probe_list){0};
    for (bool gains = true; gains && still_gains(&blame, group);) {
        struct settings needed = settings_copy(group);
        settings_reduce(&needed, 0, still_gains, &blame);
        gains = still_gains(&blame, &needed);
        if (gains)
            blame.failed =
                !take_gain(search, &(struct gain){host, &needed, &search->trial}, true, err);
        remove_all(group, &needed);
        remove_all(&search->reserve.idle, &needed);
        settings_free(&needed);
    }
    VEC_FREE(&blame.witnesses);
    return !blame.failed;
}

/* The host has not been measured with wide probes, so what they gain may owe nothing to the
 * settings. */
static bool try_widely(struct variant_search *search, struct variant *host, struct settings *group,
                       struct error *err) {
    struct variants *variants = &search->variants;
    struct probe_list probes = {0};
    variants_add_wide_probes(variants, &probes);
    bool ok = variants_try(variants, host, group, &probes, &search->trial, err);
    VEC_FREE(&probes);
    if (!ok || !gains_unclaimed(search))
        return ok;
    return variants_keep(variants, host, &(struct settings){0}, &search->trial.witnesses, err) &&
           take_gains(search, host, group, err);
}

/* A setting that does harm may hide what the others gain, so such a group is tried again in halves.
 */
static bool try_group(struct variant_search *search, struct error *err) {
    struct variants *variants = &search->variants;
    struct settings group = search->groups.items[--search->groups.len];
    struct variant *host = variants_host(variants, &group);
    bool ok =
        variants_try(variants, host, &group, &variants->probes[PROBES_FULL], &search->trial, err);
    bool does_harm = variant_is_crippled_in(host, &search->trial);
    size_t size = group.len;
    if (ok && gains_unclaimed(search))
        ok = take_gains(search, host, &group, err);
    if (ok && !does_harm)
        ok = try_widely(search, host, &group, err);
    if (does_harm && group.len && group.len < size) {
        VEC_PUSH(&search->groups, settings_copy(&group));
    } else if (does_harm && group.len > 1) {
        VEC_PUSH(&search->groups, half_of(&group, 0));
        VEC_PUSH(&search->groups, half_of(&group, 1));
    } else if (does_harm) {
        remove_all(&search->reserve.idle, &group);
    }
    settings_free(&group);
    return ok;
}

bool search_step(struct variant_search *search, struct error *err) {
    variants_choose_probes(&search->variants, false);
    if (search->legacies.len)
        return take_legacy(search, err);
    if (batch_is_due(search))
        return adopt_batch(search, err);
    if (small_gain_is_due(search))
        return adopt_small_gain(search, err);
    make_group_if_due(search);
    if (!search->groups.len)
        return try_guess(search, err);
    uint64_t effort_before = effort_so_far(search);
    bool ok = try_group(search, err);
    search->mixing_effort += search->is_mixing ? effort_so_far(search) - effort_before : 0;
    return ok;
}
