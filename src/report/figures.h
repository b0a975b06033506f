/* Figures from a run's JSON, which may be a stranger's, and how people like to read them. */
#pragma once

#include "base/buf.h"
#include "store/document.h"

/* 0 for a member that is missing, no number, negative or absurdly large. */
double figure(const json_t *object, const char *key);
double figure_sum(const json_t *table, const char *key);
double figure_max(const json_t *table, const char *key);

/* A run's coverage: in edges, or in blocks where breakpoints measure only those. */
struct covered {
    const char *unit; /* the member of stats.json, or NULL without coverage */
    double hit, total;
};
struct covered figure_coverage(const json_t *status);

/* What the tables' `edges` count, for a heading: "Edges", or "Blocks". */
const char *figure_coverage_title(const json_t *status);

/* Whether a row of finding_table still reproduces, and is not among the known ones. */
bool figure_is_open(const json_t *finding);

/* part / whole, from 0 to 1. */
double figure_share(double part, double whole);

/* A new array of the table's rows, greatest first and otherwise in their order. */
MUST_USE json_t *figure_ranking(const json_t *table, const char *key, size_t limit);

/* Short enough to return, and to use within one expression. */
struct label {
    char text[24];
};

/* 9999, 12.3k, 456k, 7.89M. */
struct label label_count(double count);
/* 45s, 12m 5s, 3h 20m, 2d 7h. */
struct label label_duration(double seconds);

/* Appends a name with all escaped but printable ASCII and the arrow in the names of states, which
 * becomes `arrow`. */
void label_add_name(struct buf *out, const char *name, const char *arrow);
