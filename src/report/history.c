#include "report/history.h"

#include "report/figures.h"

#define HISTORY_FILE "history.json"

enum { GAPS_PER_AGE = 64, MAX_SAMPLES = 1024, STATES_PER_SAMPLE = 12 };

static const json_t *last_sample(const json_t *history) {
    return json_array_get(history, json_array_size(history) - 1);
}

/* Drops every other sample while there are too many, as after many short starts of a run. */
static void thin_out(json_t *history) {
    while (json_array_size(history) > MAX_SAMPLES) {
        json_t *kept = json_array();
        for (size_t i = (json_array_size(history) + 1) % 2; i < json_array_size(history); i += 2)
            json_array_append(kept, json_array_get(history, i));
        json_array_clear(history);
        json_array_extend(history, kept);
        json_decref(kept);
    }
}

json_t *history_load(const char *dir) {
    json_t *document = document_load(dir, HISTORY_FILE, &(struct error){0});
    json_t *history = json_array();
    json_array_extend(history, json_object_get(document, "samples"));
    json_decref(document);
    thin_out(history);
    return history;
}

bool history_save(const char *dir, json_t *history, struct error *err) {
    json_t *document = json_pack("{sO}", "samples", history);
    bool saved = document_save(dir, HISTORY_FILE, document, err);
    json_decref(document);
    return saved;
}

bool history_is_due(const json_t *history, double elapsed_s) {
    return elapsed_s - figure(last_sample(history), "elapsed_s") >= elapsed_s / GAPS_PER_AGE;
}

static void set_count(json_t *sample, const char *key, double count) {
    json_object_set_new(sample, key, json_integer((json_int_t)count));
}

static json_t *edges_by_state(const json_t *states) {
    json_t *ranking = figure_ranking(states, "edges", STATES_PER_SAMPLE), *edges = json_object();
    for (size_t i = 0; figure(json_array_get(ranking, i), "edges") > 0; i++) {
        const json_t *state = json_array_get(ranking, i);
        set_count(edges, document_text(state, "name"), figure(state, "edges"));
    }
    json_decref(ranking);
    return edges;
}

void history_add(json_t *history, const json_t *status) {
    static const char *const counts[] = {"execs", "states", "corpus", "findings"};
    const json_t *states = json_object_get(status, "state_table");
    json_t *sample = json_pack("{sf}", "elapsed_s", figure(status, "elapsed_s"));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        set_count(sample, counts[i], figure(status, counts[i]));
    set_count(sample, "edges", figure_coverage(status).hit);
    set_count(sample, "pending", figure_sum(states, "pending"));
    set_count(sample, "depth", figure_max(states, "depth"));
    json_object_set_new(sample, "edges_by_state", edges_by_state(states));

    /* After a kill, stats.json may have been a little behind. */
    while (last_sample(history) &&
           figure(last_sample(history), "elapsed_s") >= figure(sample, "elapsed_s"))
        json_array_remove(history, json_array_size(history) - 1);
    if (!last_sample(history) || figure(sample, "execs") > figure(last_sample(history), "execs"))
        json_array_append(history, sample);
    json_decref(sample);
    thin_out(history);
}

const json_t *history_start(const json_t *history) {
    bool seeding = json_array_size(history) > 1 && figure(json_array_get(history, 0), "execs") == 0;
    return json_array_get(history, seeding);
}

const json_t *history_at(const json_t *history, double elapsed_s) {
    size_t count = json_array_size(history);
    while (count && figure(json_array_get(history, count - 1), "elapsed_s") > elapsed_s)
        count--;
    return count ? json_array_get(history, count - 1) : NULL;
}
