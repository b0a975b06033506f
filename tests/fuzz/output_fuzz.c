/* Whatever a target prints or has in its memory, its bug gets a valid name, and the words for it
 * are safe on a terminal. */
#include "binary/demangle.h"
#include "exec/ptrace/last_words.h"
#include "oracle/oracle.h"
#include "vary/complaints.h"

#include <signal.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

extern const struct oracle oracle_crash, oracle_panic;

static void require_no_controls(const struct buf *text) {
    for (size_t i = 0; i < text->len; i++)
        REQUIRE(text->data[i] >= ' ' || text->data[i] == '\n' || text->data[i] == '\t');
}

static void name_bug(const struct oracle *oracle, const struct crash *crash) {
    struct symbolizer *symbolizer = symbolizer_new();
    struct result result = {oracle->outcome, .crash = crash};
    struct talk talk = {0};
    struct bug bug = {0};
    struct buf words = {0};
    oracle_identify(oracle, &(struct observation){&talk, &result}, symbolizer, &bug);
    REQUIRE(finding_name_is_valid(bug.name) && bug_is(&bug, bug.name));
    bug_headline(&bug, &words);
    bug_describe(&bug, symbolizer, crash, &words);
    require_no_controls(&words);
    buf_free(&words);
    symbolizer_free(symbolizer);
}

static void take_as_complaint(struct view output) {
    struct complaints complaints = {0};
    struct try_report report = {0};
    buf_set(&report.output, output);
    complaints_ignore(&complaints, view_slice(output, 0, output.len / 4));
    uint32_t number = complaints_classify(&complaints, "name", "1", false, &report);
    REQUIRE(complaints_classify(&complaints, "name", "1", false, &report) == number);
    buf_free(&report.output);
    complaints_free(&complaints);
}

static void take_as_symbol(struct view text) {
    char *symbol = view_to_text(text);
    struct buf name = {0};
    demangle(symbol, &name);
    buf_free(&name);
    free(symbol);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct view output = view_of(data, size);
    struct last_words last = last_words_find(output);
    REQUIRE(last.kind == WORDS_NONE || view_ends_with(output, last.text));

    struct crash crash = {SIGABRT, .stack = output, .report = output, .output = output};
    name_bug(&oracle_crash, &crash);
    name_bug(&oracle_panic, &crash);
    take_as_complaint(output);
    take_as_symbol(output);
    return 0;
}
