#include "engine/tables.h"

#include "engine/features/domain.h"

enum { MAX_SUCCESSORS = 8 };

static void set_count(json_t *row, const char *name, uint64_t count) {
    json_object_set_new(row, name, json_integer((json_int_t)count));
}

static json_t *add_row(json_t *table, const char *name) {
    json_t *row = json_object();
    json_t *text = json_string(name);
    json_object_set_new(row, "name", text ? text : json_string("?"));
    json_array_append_new(table, row);
    return row;
}

json_t *table_of_states(const struct states *states) {
    json_t *table = json_array();
    VEC_EACH (each, &states->list) {
        const struct protocol_state *state = *each;
        json_t *row = add_row(table, state->name);
        json_object_set_new(row, "depth",
                            state->entry_prefix ? json_integer(state->entry_prefix->after.messages)
                                                : json_null());
        set_count(row, "queue", state->queue.entries.len);
        set_count(row, "pending", state->queue.pending);
        set_count(row, "cycles", state->queue.cycles);
        set_count(row, "visits", state->visits);
        set_count(row, "execs", state->execs);
        set_count(row, "finds", state->finds);
        set_count(row, "edges", state->edges);
        set_count(row, "crashes", state->crashes);
        json_object_set_new(row, "time_s", json_real((double)state->elapsed_ns / 1e9));
        json_t *next = json_array();
        for (size_t i = 0; i < MIN(state->successors.len, (size_t)MAX_SUCCESSORS); i++)
            json_array_append_new(next, json_string(state->successors.items[i]->name));
        json_object_set_new(row, "next", next);
        if (state->origin)
            json_object_set_new(row, "origin", json_string(state->origin->name));
    }
    return table;
}

static void add_stats(json_t *table, const char *name, struct strategy_stats stats) {
    json_t *row = add_row(table, name);
    set_count(row, "execs", stats.execs);
    set_count(row, "finds", stats.finds);
}

json_t *table_of_stages(const struct stages *stages) {
    json_t *table = json_array();
    VEC_EACH (active, &stages->active)
        if (active->stage->make)
            add_stats(table, active->stage->name,
                      (struct strategy_stats){.execs = active->execs, .finds = active->finds});
    return table;
}

json_t *table_of_domains(const struct feedback *feedback) {
    json_t *table = json_array();
    VEC_EACH (active, &feedback->domains)
        set_count(add_row(table, active->domain->name), "entries", active->entries);
    return table;
}

static struct strategy_stats sum(struct strategy_stats a, struct strategy_stats b) {
    return (struct strategy_stats){.execs = a.execs + b.execs, .finds = a.finds + b.finds};
}

json_t *table_of_strategies(const struct strategies *strategies) {
    json_t *table = json_array();
    for (enum strategy strategy = 0; strategy < STRATEGY_PLATEAU; strategy++) {
        struct strategy_stats total = {0};
        for (size_t row = 0; row < strategies->rows; row++)
            total = sum(total, strategies->stats[row][strategy]);
        add_stats(table, strategy_name(strategy), total);
    }
    return table;
}

json_t *table_of_messages(const struct strategies *strategies, const struct spec *spec) {
    json_t *table = json_array();
    for (size_t row = 0; row < strategies->rows; row++) {
        struct strategy_stats total = {0};
        for (enum strategy strategy = 0; strategy < STRATEGY_COUNT; strategy++)
            total = sum(total, strategies->stats[row][strategy]);
        bool plain = row + 1 == strategies->rows;
        add_stats(table, plain ? "(bytes)" : spec_messages(spec).items[row]->name, total);
    }
    return table;
}
