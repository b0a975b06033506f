#include "vary/variants.h"

#include "vary/guesser.h"

enum {
    QUICK_PROBES = 6,
    BEST_PROBES = 40,
    RANDOM_PROBES = 8,
    MOST_PATH_PROBES = 88,
    MOST_RELATED_PROBES = 3,
    LEAST_SAMPLE = 256,      /* in sites */
    MOST_PROBE_STEPS = 1500, /* of all together */
    MOST_PROBE_BYTES = 16 << 10,
    MOST_HOSTS = 3, /* that settings are offered to */
    MOST_SLOWNESS_OF_HOST = 2,
    MAX_VARIANTS = 256,
    MOST_SETTINGS = 400, /* in one variant */

    /* What settings may take away and add and still get along, in percent. */
    LOSS_FROM_HOST = 3,
    LOSS_FROM_BASE = 12,
    CRIPPLING_LOSS = 15,
    COST_OF_HOST = 200,
    COST_OF_BASE = 400,
};

static struct variant *base_of(const struct variants *variants) {
    return variants->list.items[0];
}

void variants_init(struct variants *variants) {
    VEC_PUSH(&variants->list, NEW(struct variant));
}

static void variant_free(struct variant *variant) {
    settings_free(&variant->settings);
    map_free(&variant->own);
    VEC_FREE(&variant->witnesses);
    for (size_t set = 0; set < PROBE_SETS; set++)
        trial_free(&variant->reference[set]);
    free(variant);
}

void variants_free(struct variants *variants) {
    VEC_EACH (variant, &variants->list)
        variant_free(*variant);
    VEC_FREE(&variants->list);
    for (size_t set = 0; set < PROBE_SETS; set++)
        VEC_FREE(&variants->probes[set]);
    map_free(&variants->banned);
    paths_free(&variants->paths);
    trial_ground_free(&variants->ground);
}

/* Probes */

static int most_sites_first(const void *a, const void *b, void *pieces) {
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    size_t first_sites = ((struct repertoire_piece *)pieces)[first].sites;
    size_t second_sites = ((struct repertoire_piece *)pieces)[second].sites;
    if (first_sites != second_sites)
        return first_sites < second_sites ? 1 : -1;
    return first < second ? -1 : 1;
}

static bool suits_as_probe(const struct variants *variants, uint32_t piece) {
    const struct talk *talk = &variants->ground.repertoire->pieces.items[piece].talk;
    return !map_find(&variants->banned, piece) && talk_bytes_sent(talk) <= MOST_PROBE_BYTES;
}

void variants_choose_probes(struct variants *variants, bool anyway) {
    const struct repertoire *repertoire = variants->ground.repertoire;
    if (!anyway && 2 * repertoire->pieces.len <= 3 * variants->pieces_when_chosen)
        return;
    while (repertoire->sites.len >> variants->ground.sample_halvings >= 2 * LEAST_SAMPLE)
        variants->ground.sample_halvings++;
    variants->pieces_when_chosen = repertoire->pieces.len;
    struct probe_list *full = &variants->probes[PROBES_FULL],
                      *quick = &variants->probes[PROBES_QUICK];
    full->len = quick->len = 0;
    for (uint32_t i = 0; i < repertoire->pieces.len; i++)
        if (suits_as_probe(variants, i))
            VEC_PUSH(full, i);
    if (full->len)
        qsort_r(full->items, full->len, sizeof *full->items, most_sites_first,
                repertoire->pieces.items);

    size_t count = 0;
    for (size_t steps = 0;
         count < MIN(full->len, (size_t)BEST_PROBES + RANDOM_PROBES) && steps < MOST_PROBE_STEPS;
         count++) {
        size_t drawn =
            count < BEST_PROBES ? count : rng_between(variants->rng, count, full->len - 1);
        uint32_t probe = full->items[drawn];
        full->items[drawn] = full->items[count];
        full->items[count] = probe;
        steps += repertoire->pieces.items[probe].talk.steps.len;
        if (count < QUICK_PROBES)
            VEC_PUSH(quick, probe);
    }
    full->len = count;
    VEC_EACH (variant, &variants->list)
        (*variant)->is_measured = false;
}

static void add_if_suits(const struct variants *variants, uint32_t probe,
                         struct probe_list *probes) {
    if (suits_as_probe(variants, probe))
        probe_list_add(probes, probe);
}

/* They join the repertoire late, after the job's own engine has been credited with their code. */
static struct path_index *paths_of(struct variants *variants) {
    if (!variants->paths.all.len)
        paths_index(&variants->paths, variants->ground.spec, variants->ground.repertoire);
    return &variants->paths;
}

void variants_add_wide_probes(struct variants *variants, struct probe_list *probes) {
    const struct probe_list *paths = &paths_of(variants)->all;
    size_t pieces = variants->ground.repertoire->pieces.len;
    for (size_t i = 0; pieces && i < RANDOM_PROBES; i++)
        add_if_suits(variants, (uint32_t)rng_below(variants->rng, pieces), probes);
    for (size_t i = 0; i < MIN(paths->len, (size_t)MOST_PATH_PROBES); i++)
        add_if_suits(variants, paths->items[variants->next_path++ % paths->len], probes);
}

void variants_add_related_probes(struct variants *variants, const struct settings *settings,
                                 struct probe_list *probes) {
    struct probe_list related = {0};
    VEC_EACH (setting, settings)
        paths_find_related(paths_of(variants), setting->text, &related);
    for (size_t i = 0; i < MIN(related.len, (size_t)MOST_RELATED_PROBES); i++)
        add_if_suits(variants, related.items[i], probes);
    VEC_FREE(&related);
}

/* Comparing trials */

bool variant_works_in(const struct variant *host, const struct trial *trial) {
    return trial->started && !trial->failed &&
           (trial->answered || !host->reference[PROBES_QUICK].answered);
}

/* Each site that was gained makes up for one that is lost, as the other way out of a branch. */
static bool is_close(const struct trial *reference, const struct trial *trial, size_t gained,
                     size_t loss, uint64_t cost) {
    size_t lost = sites_missing(&reference->sampled, &trial->sampled, NULL);
    return 100 * (lost - MIN(lost, gained)) <= loss * reference->sampled.len &&
           100 * trial->cost <= cost * reference->cost;
}

static bool is_close_to_base(const struct variants *variants, enum probe_set set,
                             const struct trial *trial) {
    const struct trial *base = &base_of(variants)->reference[set];
    size_t gained = sites_missing(&trial->sampled, &base->sampled, NULL);
    return is_close(base, trial, MIN(gained, base->sampled.len / 4), LOSS_FROM_BASE, COST_OF_BASE);
}

static size_t own_sites_lost(const struct variant *host, enum probe_set set,
                             const struct trial *trial) {
    struct map lost = {0};
    sites_missing(&host->reference[set].sampled, &trial->sampled, &lost);
    size_t count = lost.len - sites_missing(&lost, &host->own, NULL);
    map_free(&lost);
    return count;
}

bool variants_get_along(const struct variants *variants, const struct variant *host,
                        enum probe_set set, const struct trial *trial) {
    unsigned halvings = variants->ground.sample_halvings;
    size_t gained = trial->fresh.len;
    return variant_works_in(host, trial) &&
           is_close(&host->reference[set], trial, gained >> halvings, LOSS_FROM_HOST,
                    COST_OF_HOST) &&
           own_sites_lost(host, set, trial) << halvings <= gained + host->own.len / 50 &&
           (host->is_narrow || is_close_to_base(variants, set, trial));
}

bool variant_is_crippled_in(const struct variant *host, const struct trial *trial) {
    return !variant_works_in(host, trial) ||
           !is_close(&host->reference[PROBES_FULL], trial, 0, CRIPPLING_LOSS, COST_OF_BASE);
}

/* Trials */

/* The repertoire has grown since the variant was last measured, so this may find something. */
static bool measure(struct variants *variants, struct variant *variant, struct error *err) {
    for (enum probe_set set = 0; !variant->is_measured && set < PROBE_SETS; set++) {
        struct trial *reference = &variant->reference[set];
        unsigned flags = TRIAL_KEEPS | TRIAL_REPORTS | (set == PROBES_QUICK ? TRIAL_CLEAN : 0);
        if (!trial_run(&variants->ground, &variant->settings, &variants->probes[set], flags,
                       reference, err))
            return false;
        if (reference->failed) {
            map_add(&variants->banned, variants->ground.last_probe, 0);
            variants->pieces_when_chosen = 0;
        }
    }
    variant->is_measured = true;
    return true;
}

static struct settings joined(const struct settings *first, const struct settings *second) {
    struct settings both = settings_copy(first);
    settings_add_all(&both, second);
    return both;
}

bool variants_try_with(struct variants *variants, struct variant *host, const struct settings *more,
                       const struct probe_list *probes, unsigned flags, struct trial *trial,
                       struct error *err) {
    struct settings settings = joined(&host->settings, more);
    bool ok = measure(variants, base_of(variants), err) && measure(variants, host, err) &&
              trial_run(&variants->ground, &settings, probes, flags, trial, err);
    settings_free(&settings);
    return ok;
}

bool variants_try(struct variants *variants, struct variant *host, const struct settings *more,
                  const struct probe_list *probes, struct trial *trial, struct error *err) {
    return variants_try_with(variants, host, more, probes, 0, trial, err);
}

bool variants_keep(struct variants *variants, const struct variant *host,
                   const struct settings *more, const struct probe_list *probes,
                   struct error *err) {
    struct settings settings = joined(&host->settings, more);
    struct trial trial = {0};
    unsigned flags = TRIAL_CLEAN | TRIAL_KEEPS | TRIAL_REPORTS;
    bool ok = trial_run(&variants->ground, &settings, probes, flags, &trial, err);
    trial_free(&trial);
    settings_free(&settings);
    return ok;
}

/* Hosts */

static bool has_rival(const struct variant *variant, const struct settings *settings) {
    for (size_t i = 0; settings && i < settings->len; i++)
        if (settings_count_rivals(&variant->settings, &settings->items[i]))
            return true;
    return false;
}

struct variant *variants_host(const struct variants *variants, const struct settings *settings) {
    struct variant *best = base_of(variants);
    VEC_EACH (each, &variants->list)
        if (!(*each)->is_narrow && (*each)->own.len > best->own.len &&
            (*each)->settings.len < MOST_SETTINGS && !has_rival(*each, settings))
            best = *each;
    return best;
}

struct variant *variants_draw(const struct variants *variants) {
    struct variant *drawn = base_of(variants);
    size_t total = 0;
    VEC_EACH (each, &variants->list) {
        total += (*each)->own.len;
        if ((*each)->own.len && rng_below(variants->rng, total) < (*each)->own.len)
            drawn = *each;
    }
    return drawn;
}

static bool holds_all(const struct variant *variant, const struct settings *settings) {
    VEC_EACH (setting, settings)
        if (!settings_contain(&variant->settings, setting))
            return false;
    return true;
}

static void credit(struct variant *variant, const struct trial *trial) {
    sites_add_all(&variant->own, &trial->fresh);
    VEC_EACH (witness, &trial->witnesses)
        probe_list_add(&variant->witnesses, *witness);
}

bool variants_credit(struct variants *variants, const struct settings *settings,
                     const struct probe_list *probes, bool *is_held, struct error *err) {
    struct variant *holder = NULL;
    VEC_EACH (variant, &variants->list)
        if (!holder && holds_all(*variant, settings))
            holder = *variant;
    *is_held = holder;
    if (!holder)
        return true;
    struct trial trial = {0};
    bool ok = trial_run(&variants->ground, &holder->settings, probes, TRIAL_KEEPS, &trial, err);
    credit(holder, &trial);
    trial_free(&trial);
    return ok;
}

/* Adopting settings */

struct adoption {
    struct variants *variants;
    const struct gain *gain;
    struct trial witnessed, full;
    bool repeats_gain; /* the settings that were tried last are those of the gain's own trial */
    bool is_done;
};

/* Copies the gain's own trial, if that had the settings that were tried last and these probes. */
static bool recall_trial(const struct adoption *adoption, enum probe_set set, struct trial *trial) {
    if (!adoption->repeats_gain || adoption->gain->probes != &adoption->variants->probes[set])
        return false;
    trial_copy(trial, adoption->gain->trial);
    return true;
}

static bool take_references(struct adoption *adoption, struct variant *variant, struct error *err) {
    struct variants *variants = adoption->variants;
    struct trial *quick = &variant->reference[PROBES_QUICK],
                 *full = &variant->reference[PROBES_FULL];
    trial_free(full);
    *full = adoption->full;
    adoption->full = (struct trial){0};
    variant->slowness =
        1 + full->cost / (base_of(variants)->reference[PROBES_FULL].cost * 3 / 2 + 1);
    variant->is_measured = true;
    return recall_trial(adoption, PROBES_QUICK, quick) ||
           trial_run(&variants->ground, &variant->settings, &variants->probes[PROBES_QUICK], 0,
                     quick, err);
}

/* Plays the witnesses from a clean start, and gives the variant what they reach. */
static bool commit(struct adoption *adoption, struct variant *variant, const struct settings *more,
                   struct error *err) {
    struct probe_list *witnesses = &adoption->full.witnesses;
    VEC_EACH (witness, &adoption->gain->trial->witnesses)
        probe_list_add(witnesses, *witness);
    struct settings settings = joined(&variant->settings, more);
    unsigned flags = TRIAL_CLEAN | TRIAL_KEEPS | (adoption->gain->is_saved ? 0 : TRIAL_REPORTS);
    struct trial *clean = &adoption->witnessed;
    bool ok = trial_run(&adoption->variants->ground, &settings, witnesses, flags, clean, err);
    settings_free(&settings);
    adoption->is_done = ok && clean->fresh.len;
    if (!adoption->is_done)
        return ok;
    settings_add_all(&variant->settings, more);
    credit(variant, clean);
    return take_references(adoption, variant, err);
}

/* Tries all probes on top of the host, unless the witnesses show less than half of the gain there.
 */
static bool try_on(struct adoption *adoption, struct variant *host, const struct settings *more,
                   bool *shows, struct error *err) {
    struct variants *variants = adoption->variants;
    const struct gain *gain = adoption->gain;
    *shows = false;
    adoption->repeats_gain = host == gain->origin && more->len == gain->settings->len;
    if (!adoption->repeats_gain) {
        if (!variants_try(variants, host, more, &gain->trial->witnesses, &adoption->witnessed, err))
            return false;
        if (2 * adoption->witnessed.fresh.len < gain->trial->fresh.len)
            return true;
    }
    if (!recall_trial(adoption, PROBES_FULL, &adoption->full) &&
        !variants_try(variants, host, more, &variants->probes[PROBES_FULL], &adoption->full, err))
        return false;
    *shows = adoption->full.started;
    return true;
}

static struct settings lacking(const struct variant *host, const struct settings *settings) {
    struct settings lacked = {0};
    VEC_EACH (setting, settings)
        if (!settings_contain(&host->settings, setting))
            settings_add(&lacked, setting);
    return lacked;
}

static bool offer_to(struct adoption *adoption, struct variant *host, struct error *err) {
    struct settings more = lacking(host, adoption->gain->settings);
    bool shows = false;
    bool ok =
        host->settings.len + more.len > MOST_SETTINGS || try_on(adoption, host, &more, &shows, err);
    if (ok && shows && variants_get_along(adoption->variants, host, PROBES_FULL, &adoption->full))
        ok = commit(adoption, host, &more, err);
    settings_free(&more);
    return ok;
}

/* What has gained on a narrow variant goes there first, and all else to the richest. Then come the
 * latest, which have had the fewest settings to clash with, unless they would slow it down. */
static bool offer_to_hosts(struct adoption *adoption, struct error *err) {
    const struct variants *variants = adoption->variants;
    struct variant *origin = adoption->gain->origin;
    struct variant *richest = origin->is_narrow ? origin : variants_host(variants, NULL);
    VEC_EACH (each, &variants->list)
        if (adoption->gain->is_saved && (*each)->settings.len > 0 &&
            settings_share_beginning(&(*each)->settings, adoption->gain->settings))
            richest = *each; /* an earlier form of what was found elsewhere */
    if (richest != base_of(variants) && !offer_to(adoption, richest, err))
        return false;
    for (size_t i = variants->list.len, offers = 1;
         --i > 0 && offers < MOST_HOSTS && !adoption->is_done;) {
        struct variant *host = variants->list.items[i];
        if (host == richest || host->slowness > MOST_SLOWNESS_OF_HOST ||
            has_rival(host, adoption->gain->settings))
            continue;
        offers++;
        if (!offer_to(adoption, host, err))
            return false;
    }
    return true;
}

/* Past the limit, the corpus still gets the witnesses. */
static bool begin_variant(struct adoption *adoption, const struct settings *settings,
                          struct error *err) {
    struct variants *variants = adoption->variants;
    bool shows = false;
    if (!try_on(adoption, base_of(variants), settings, &shows, err))
        return false;
    if (!shows || adoption->full.failed)
        return true;
    struct variant *variant = NEW(struct variant);
    const struct trial *full = &adoption->full, *base = &base_of(variants)->reference[PROBES_FULL];
    variant->is_narrow = !is_close(base, full, 0, LOSS_FROM_HOST, COST_OF_BASE);
    if (variant->is_narrow) /* it may expect other messages than those that have paid so far */
        variants_add_wide_probes(variants, &adoption->full.witnesses);
    bool ok = commit(adoption, variant, settings, err);
    if (adoption->is_done && variants->list.len < MAX_VARIANTS)
        VEC_PUSH(&variants->list, variant);
    else
        variant_free(variant);
    return ok;
}

bool variants_adopt(struct variants *variants, const struct gain *gain, bool *adopted,
                    struct error *err) {
    struct adoption adoption = {variants, gain};
    struct settings with_origin = joined(&gain->origin->settings, gain->settings);
    bool ok = offer_to_hosts(&adoption, err) &&
              (adoption.is_done || begin_variant(&adoption, gain->settings, err)) &&
              (adoption.is_done || !gain->origin->settings.len || with_origin.len > SETTINGS_MAX ||
               begin_variant(&adoption, &with_origin, err));
    *adopted = adoption.is_done;
    settings_free(&with_origin);
    trial_free(&adoption.witnessed);
    trial_free(&adoption.full);
    return ok;
}
