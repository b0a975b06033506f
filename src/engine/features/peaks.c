#include "engine/features/peaks.h"

#include "engine/features/domain.h"

void peak_records_init(struct peak_records *records, struct executor *executor, unsigned kinds) {
    *records = (struct peak_records){.executor = executor,
                                     .levels = xcalloc(PEAK_KINDS, sizeof *records->levels),
                                     .holders = xcalloc(PEAK_KINDS, sizeof *records->holders)};
    executor_measure_peaks(executor, kinds);
}

void peak_records_free(struct peak_records *records) {
    free(records->levels);
    free(records->holders);
}

static uint64_t id_of(struct peak peak) {
    return (uint64_t)peak.kind << 24 | (uint64_t)peak.level << 16 | peak.site;
}

static struct peak peak_of(uint64_t id) {
    return (struct peak){.site = (uint16_t)id, .level = (uint8_t)(id >> 16), .kind = id >> 24};
}

static bool beats_record(const struct peak_records *records, struct peak peak) {
    return peak.level > records->levels[peak.kind][peak.site];
}

static void set_record(struct peak_records *records, struct peak peak) {
    records->levels[peak.kind][peak.site] = peak.level;
    executor_mark_peak(records->executor, peak);
}

static void set_holder(struct peak_records *records, struct peak peak, struct tree_node *node) {
    struct tree_node **holder = &records->holders[peak.kind][peak.site];
    if (*holder)
        (*holder)->held_peaks--;
    *holder = node;
    node->held_peaks++;
}

void peaks_collect(enum peak_kind kind, const struct corpus *corpus, const struct execution *run,
                   struct feature_sink *sink) {
    for (size_t i = 0; i < run->result->step_count; i++) {
        const struct step_result *step = &run->result->steps[i];
        for (size_t k = 0; k < step->peak_count; k++)
            if (step->peaks[k].kind == kind && beats_record(&corpus->peaks, step->peaks[k]))
                feature_offer(sink, i, id_of(step->peaks[k]), NOVELTY_MINOR);
    }
}

enum novelty peaks_learn(enum peak_kind kind, struct corpus *corpus,
                         const struct admitted_step *step) {
    struct peak_records *records = &corpus->peaks;
    enum novelty novelty = NOVELTY_NONE;
    for (size_t i = 0; i < step->result->peak_count; i++) {
        struct peak peak = step->result->peaks[i];
        if (peak.kind != kind || !beats_record(records, peak))
            continue;
        /* The first level of a site says little: most sites never show another. */
        if (records->levels[kind][peak.site])
            set_holder(records, peak, step->node);
        set_record(records, peak);
        novelty = NOVELTY_MINOR;
    }
    return novelty;
}

bool peaks_is_new(const struct corpus *corpus, uint64_t id) {
    return beats_record(&corpus->peaks, peak_of(id));
}

void peaks_mark_seen(struct corpus *corpus, uint64_t id) {
    if (peaks_is_new(corpus, id))
        set_record(&corpus->peaks, peak_of(id));
}
