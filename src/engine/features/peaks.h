/* What the domains of peaks have in common (exec/result.h). Each site has a record, and a case is
 * kept only if it beats one. The entry that holds a record is favoured until it is beaten in turn,
 * so mutation climbs from the best case so far. */
#pragma once

#include "engine/tree.h"
#include "exec/executor.h"

struct admitted_step;
struct corpus;
struct execution;
struct feature_sink;

struct peak_records {
    struct executor *executor;     /* is told of each new record */
    uint8_t (*levels)[PEAK_SITES]; /* by kind and site */
    struct tree_node *(
        *holders)[PEAK_SITES]; /* likewise; NULL unless mutation has set the record */
};

/* Has the executor measure the kinds whose bits are set. */
void peak_records_init(struct peak_records *records, struct executor *executor, unsigned kinds);
void peak_records_free(struct peak_records *records);

/* The functions of a domain and of its store. */
void peaks_collect(enum peak_kind kind, const struct corpus *corpus, const struct execution *run,
                   struct feature_sink *sink);
enum novelty peaks_learn(enum peak_kind kind, struct corpus *corpus,
                         const struct admitted_step *step);
bool peaks_is_new(const struct corpus *corpus, uint64_t id);
void peaks_mark_seen(struct corpus *corpus, uint64_t id);
