#include "spec/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    MAX_TEXT = 4096,
    COMPILE_STEPS = 5000,
    MAX_SUBJECT = 64 << 10,
    MATCH_LIMIT = 300 * 1000,
    HEAP_LIMIT_KB = 8 << 10,
};

struct pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    bool has_group;
};

void patterns_free(struct patterns *patterns) {
    VEC_EACH (pattern, &patterns->all) {
        pcre2_code_free((*pattern)->code);
        pcre2_match_data_free((*pattern)->match);
        pcre2_match_context_free((*pattern)->limits);
        free(*pattern);
    }
    VEC_FREE(&patterns->all);
    map_free(&patterns->by_text);
}

static pcre2_code *compile(struct call *call, size_t index, struct view text) {
    int problem;
    size_t offset;
    pcre2_code *code = pcre2_compile(text.len ? text.data : (PCRE2_SPTR) "", text.len,
                                     PCRE2_ANCHORED | PCRE2_NEVER_UTF, &problem, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR reason[160];
        pcre2_get_error_message(problem, reason, sizeof reason);
        script_fail(call->script, call->places[index], "bad regular expression at its byte %zu: %s",
                    offset, reason);
    }
    return code;
}

/* PCRE2 counts its limit anew at each place where it starts, so the search is made a part of the
 * pattern, which is then tried once. */
static pcre2_code *compile_anchored(struct call *call, size_t index, struct view text,
                                    enum anchoring anchoring) {
    pcre2_code *code = compile(call, index, text);
    if (!code || anchoring == MATCH_START)
        return code;
    pcre2_code_free(code);
    struct buf wrapped = {0};
    buf_add_text(&wrapped, anchoring == MATCH_ANYWHERE ? "(?s:.*?)\\K(?:" : "(?:");
    buf_add(&wrapped, text);
    buf_add_text(&wrapped, anchoring == MATCH_ANYWHERE ? ")" : ")\\z");
    code = compile(call, index, buf_view(&wrapped));
    buf_free(&wrapped);
    return code;
}

const struct pattern *pattern_from_argument(struct patterns *patterns, struct call *call,
                                            size_t index, enum anchoring anchoring) {
    struct view text;
    if (!call_bytes(call, index, &text))
        return NULL;
    if (text.len > MAX_TEXT) {
        call_expects(call, index, "a regular expression of at most 4096 bytes");
        return NULL;
    }
    uint64_t key = view_hash(text, anchoring);
    const uint32_t *known = map_find(&patterns->by_text, key);
    if (known)
        return patterns->all.items[*known];
    pcre2_code *code = script_spend(call->script, call->place, COMPILE_STEPS + 16 * text.len)
                           ? compile_anchored(call, index, text, anchoring)
                           : NULL;
    if (!code)
        return NULL;

    uint32_t groups = 0;
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &groups);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* the interpreter stands in if this fails */
    struct pattern *pattern = NEW(struct pattern);
    *pattern = (struct pattern){code, pcre2_match_data_create(2, NULL),
                                pcre2_match_context_create(NULL), groups > 0};
    REQUIRE(pattern->match && pattern->limits);
    pcre2_set_match_limit(pattern->limits, MATCH_LIMIT);
    pcre2_set_heap_limit(pattern->limits, HEAP_LIMIT_KB);
    map_add(&patterns->by_text, key, (uint32_t)patterns->all.len);
    VEC_PUSH(&patterns->all, pattern);
    return pattern;
}

bool pattern_match(const struct pattern *pattern, struct view subject, struct view *found,
                   size_t *end) {
    subject = subject.len ? view_slice(subject, 0, MAX_SUBJECT) : view_of("", 0);
    int outcome = pcre2_match(pattern->code, subject.data, subject.len, 0, 0, pattern->match,
                              pattern->limits);
    if (outcome == PCRE2_ERROR_JIT_STACKLIMIT)
        outcome = pcre2_match(pattern->code, subject.data, subject.len, 0, PCRE2_NO_JIT,
                              pattern->match, pattern->limits);
    if (outcome < 0)
        return false;
    const size_t *bounds = pcre2_get_ovector_pointer(pattern->match);
    if (end)
        *end = bounds[1];
    if (pattern->has_group)
        bounds += 2;
    if (found)
        *found = pattern->has_group && outcome == 1
                     ? view_of(NULL, 0)
                     : view_slice(subject, bounds[0], bounds[1] - bounds[0]);
    return true;
}
