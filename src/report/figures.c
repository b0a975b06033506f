#include "report/figures.h"

#include "base/text.h"

#include <stdio.h>

double figure(const json_t *object, const char *key) {
    double value = json_number_value(json_object_get(object, key));
    return value > 0 && value < 1e15 ? value : 0;
}

double figure_sum(const json_t *table, const char *key) {
    double sum = 0;
    for (size_t i = 0; i < json_array_size(table); i++)
        sum += figure(json_array_get(table, i), key);
    return sum;
}

double figure_max(const json_t *table, const char *key) {
    double max = 0;
    for (size_t i = 0; i < json_array_size(table); i++)
        max = MAX(max, figure(json_array_get(table, i), key));
    return max;
}

double figure_share(double part, double whole) {
    return whole > 0 ? MIN(part / whole, 1.0) : 0;
}

json_t *figure_ranking(const json_t *table, const char *key, size_t limit) {
    json_t *ranking = json_array();
    for (size_t i = 0; i < json_array_size(table); i++) {
        json_t *row = json_array_get(table, i);
        size_t at = json_array_size(ranking);
        while (at && figure(json_array_get(ranking, at - 1), key) < figure(row, key))
            at--;
        json_array_insert(ranking, at, row);
        json_array_remove(ranking, limit);
    }
    return ranking;
}

struct label label_count(double count) {
    static const char units[] = "kMGTP";
    struct label label;
    if (count < 9999.5) {
        snprintf(label.text, sizeof label.text, "%.0f", count);
        return label;
    }
    const char *unit = units;
    while ((count /= 1000) >= 999.5 && unit[1])
        unit++;
    snprintf(label.text, sizeof label.text, "%.3g%c", count, *unit);
    return label;
}

struct label label_duration(double seconds) {
    static const struct {
        unsigned long seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    unsigned long whole = (unsigned long)MIN(MAX(seconds, 0.0), 1e12);
    size_t i = 0;
    while (units[i].seconds > MAX(whole, 1UL))
        i++;
    unsigned long rest = units[i].seconds > 1 ? whole % units[i].seconds / units[i + 1].seconds : 0;

    struct label label;
    int len =
        snprintf(label.text, sizeof label.text, "%lu%c", whole / units[i].seconds, units[i].letter);
    if (rest)
        snprintf(label.text + len, sizeof label.text - (size_t)len, " %lu%c", rest,
                 units[i + 1].letter);
    return label;
}

void label_add_name(struct buf *out, const char *name, const char *arrow) {
    for (const char *at; (at = strstr(name, "→")); name = at + strlen("→")) {
        text_escape_line(out, view_of(name, (size_t)(at - name)));
        buf_add_text(out, arrow);
    }
    text_escape_line(out, view_of_text(name));
}

struct covered figure_coverage(const json_t *status) {
    if (json_is_number(json_object_get(status, "edges")))
        return (struct covered){"edges", figure(status, "edges"), figure(status, "edges_total")};
    if (json_is_number(json_object_get(status, "blocks")))
        return (struct covered){"blocks", figure(status, "blocks"), figure(status, "blocks_total")};
    return (struct covered){0};
}

const char *figure_coverage_title(const json_t *status) {
    const char *unit = figure_coverage(status).unit;
    return unit && strcmp(unit, "blocks") == 0 ? "Blocks" : "Edges";
}

bool figure_is_open(const json_t *finding) {
    return strcmp(document_text(finding, "status"), "confirmed") == 0 &&
           !json_is_true(json_object_get(finding, "known"));
}
