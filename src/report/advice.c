#include "report/advice.h"

#include "base/text.h"
#include "report/figures.h"

enum { SETTLED_S = 10, SLOW_PER_S = 100, CASES_PER_FORK = 20, STALLED_S = 600 };

static bool is(const json_t *object, const char *key, const char *text) {
    return strcmp(document_text(object, key), text) == 0;
}

static void advise_on_forks(const json_t *status, struct strings *advice) {
    const char *reason = NULL, *commonest = NULL;
    json_t *spent = json_object_get(status, "workers_spent"), *count = NULL;
    json_object_foreach(spent, reason, count) {
        if (!commonest || figure(spent, reason) > figure(spent, commonest))
            commonest = reason;
    }
    if (!commonest)
        return;
    double share = figure_share(figure(spent, commonest), figure(status, "execs"));
    if (!is(status, "executor", "rewind") || share * CASES_PER_FORK < 1)
        return;
    struct buf text = {0};
    buf_printf(&text, "%.0f%% of cases cost a fresh fork, because of: ", 100 * share);
    text_escape_line(&text, view_of_text(commonest));
    buf_add_text(&text, strcmp(commonest, "crash") == 0 || strcmp(commonest, "hang") == 0
                            ? ". Fix that bug and resume, to see what lies behind it."
                            : ". Configure the server to do without that, if it can.");
    strings_add(advice, buf_text(&text));
    buf_free(&text);
}

static void advise_on_findings(const json_t *findings, struct strings *advice) {
    size_t unconfirmed = 0;
    for (size_t i = 0; i < json_array_size(findings); i++)
        unconfirmed += is(json_array_get(findings, i), "status", "unconfirmed");
    if (unconfirmed)
        strings_take(advice, xprintf("%zu finding%s did not reproduce from a clean start. A build "
                                     "with -fsanitize=address makes memory errors repeat.",
                                     unconfirmed, unconfirmed == 1 ? "" : "s"));
}

void advice_collect(const json_t *status, struct strings *advice) {
    double elapsed = figure(status, "elapsed_s"), idle = elapsed - figure(status, "last_find_s");
    if (is(status, "coverage_source", "none") && !is(status, "executor", "connect"))
        strings_add(advice, "The target gives no coverage, so only its replies guide the run. "
                            "Check --cover and --no-cover, or build it with `backtalk cc`.");
    advise_on_findings(json_object_get(status, "finding_table"), advice);
    if (elapsed < SETTLED_S)
        return;
    if (json_is_number(json_object_get(status, "stability")) && figure(status, "stability") < 0.9)
        strings_take(advice, xprintf("Only %.0f%% of edges repeat when a case does; unstable_table "
                                     "in stats.json says where the others are. Look for state that "
                                     "the target keeps in another process.",
                                     100 * figure(status, "stability")));
    advise_on_forks(status, advice);
    if (figure(status, "execs") < SLOW_PER_S * elapsed)
        strings_add(advice, "Fewer than 100 cases run in a second. Turn off the target's logging, "
                            "password hashing and child processes where you can.");
    if (idle >= STALLED_S && idle > elapsed / 2)
        strings_take(advice, xprintf("Nothing new for %s. Add seeds (-i) or a description (-p), "
                                     "or turn on more of the server's features.",
                                     label_duration(idle).text));
}
