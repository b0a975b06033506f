#include "triage/verdict.h"

#include "base/rng.h"
#include "spec/replies.h"

#include <ctype.h>

enum {
    TEXT_PROBE = 16,   /* bytes that tell text from binary */
    SHORT_BINARY = 16, /* a reply this short is all status */
    BINARY_HEAD = 4,
    STATUS_WORD = 3, /* 401, OK, NO */
    WITNESSES = 4,   /* plays under further seeds */
};

static bool is_text(struct view data) {
    for (size_t i = 0; i < MIN(data.len, (size_t)TEXT_PROBE); i++)
        if (!isprint(data.data[i]) && !isspace(data.data[i]))
            return false;
    return true;
}

static struct view leading_word(struct view text) {
    size_t len = text.len > 0; /* a sign, as in +OK and -ERR */
    while (len < text.len && isalnum(text.data[len]))
        len++;
    return view_slice(text, 0, len);
}

/* Without a description: the part of a reply that says how it went, as against versions, dates and
 * prose. Under another seed less of it can be expected to stay the same. */
static void guess_status(struct view data, bool same_seed, struct buf *out) {
    if (!is_text(data)) {
        size_t head = data.len <= SHORT_BINARY ? data.len : BINARY_HEAD;
        buf_add(out, view_slice(data, 0, same_seed ? head : 1));
        return;
    }
    struct view first = leading_word(data);
    buf_add(out, first);
    size_t space = view_find(data, view_of_text(" "));
    if (space == SIZE_MAX || !same_seed || (first.len && isdigit(first.data[0])))
        return;
    struct view second = leading_word(view_slice(data, space + 1, SIZE_MAX));
    for (size_t i = 0; i < second.len; i++)
        if (i == STATUS_WORD || !(isupper(second.data[i]) || isdigit(second.data[i])))
            return;
    buf_add(out, second);
}

/* Appends what matters of a step's replies on one connection. */
static void summarise(const struct spec *spec, const struct step *step, uint8_t connection,
                      bool same_seed, struct buf *out) {
    struct buf data = {0};
    VEC_EACH (reply, &step->replies)
        if (reply->connection == connection)
            buf_add(&data, view_slice(buf_view(&reply->data), 0, TALK_MAX_RECORDED - data.len));
    bool classed = spec && reply_class(spec, connection, buf_view(&data), out);
    if (!classed && (!spec || connection == 1))
        guess_status(buf_view(&data), same_seed, out);
    buf_free(&data);
}

static bool closes(const struct step *step, uint8_t connection) {
    VEC_EACH (reply, &step->replies)
        if (reply->kind == REPLY_CLOSED && reply->connection == connection)
            return true;
    return false;
}

/* Why the live step went otherwise than the recorded one, or NULL. A file that a person wrote need
 * not record everything. */
static const char *compare_step(const struct spec *spec, const struct step *recorded,
                                const struct step *live, bool same_seed, bool complete) {
    const char *why = NULL;
    struct buf then = {0}, now = {0};
    for (uint8_t connection = 1; !why && connection <= TALK_MAX_CONNECTIONS; connection++) {
        then.len = now.len = 0;
        summarise(spec, recorded, connection, same_seed, &then);
        summarise(spec, live, connection, same_seed, &now);
        if ((then.len || complete) && !view_equals(buf_view(&then), buf_view(&now)))
            why = "the target answered otherwise";
        else if (closes(recorded, connection) && !closes(live, connection))
            why = "the target did not hang up";
        else if (complete && closes(live, connection) && !closes(recorded, connection))
            why = "the target hung up";
    }
    buf_free(&then);
    buf_free(&now);
    return why;
}

/* The first message that was lost, although the file does not show its connection ending. */
static size_t first_lost(const struct talk *recorded, const struct play *play) {
    size_t lost = play->undelivered;
    for (size_t i = play->talk.steps.len; !lost && i < recorded->steps.len; i++)
        if (recorded->steps.items[i].kind == STEP_SEND)
            lost = i;
    uint8_t connection = recorded->steps.items[lost].connection;
    for (size_t i = 0; i < lost; i++) {
        const struct step *step = &recorded->steps.items[i];
        bool hangs_up =
            step->kind == STEP_CLOSE || step->kind == STEP_SHUTDOWN || step->kind == STEP_RESET;
        if (closes(step, connection) || (hangs_up && step->connection == connection))
            return 0;
    }
    return lost;
}

/* The step that crashed is free to be answered in any way now. */
static size_t steps_to_compare(const struct talk *recorded, const struct talk_notes *notes,
                               const struct play *play) {
    return MIN(play->talk.steps.len, recorded->steps.len - (notes->expect != NULL));
}

struct judgement verdict_judge(const struct spec *spec, const struct talk *recorded,
                               const struct talk_notes *notes, const struct play *play) {
    if (play->faulted) {
        bool expected = !notes->expect || bug_is(&play->bug, notes->expect);
        return (struct judgement){.verdict = expected ? REPLAY_REPRODUCED : REPLAY_DIFFERENT_CRASH};
    }
    bool fuzzed = notes->found.execs || notes->found.elapsed_ms;
    bool same_seed = recorded->environment.seed == play->talk.environment.seed;
    for (size_t i = 0; i < steps_to_compare(recorded, notes, play); i++) {
        const char *why = compare_step(spec, &recorded->steps.items[i], &play->talk.steps.items[i],
                                       same_seed, notes->expect != NULL);
        if (why)
            return (struct judgement){REPLAY_DIVERGED, i, why};
    }
    if (play->outcome == OUTCOME_UNREACHABLE)
        return (struct judgement){
            REPLAY_DIVERGED, play->talk.steps.len - 1,
            "the step needs the listener, which the server's fork left behind"};
    size_t lost = fuzzed && !notes->expect ? 0 : first_lost(recorded, play);
    if (lost)
        return (struct judgement){REPLAY_DIVERGED, lost, "the connection was gone"};
    return (struct judgement){.verdict = REPLAY_PASSED};
}

/* A bit for each byte in which the statuses of two steps differ, or that only one has. */
static uint64_t differences(const struct step *a, const struct step *b, uint8_t connection) {
    struct buf first = {0}, second = {0};
    summarise(NULL, a, connection, true, &first);
    summarise(NULL, b, connection, true, &second);
    uint64_t bits = 0;
    for (size_t i = 0; first.len && i < MIN(MAX(first.len, second.len), (size_t)64); i++)
        if (i >= MIN(first.len, second.len) || first.data[i] != second.data[i])
            bits |= 1ULL << i;
    buf_free(&first);
    buf_free(&second);
    return bits;
}

/* The first step with a byte of status that is not as recorded, and that no witness has otherwise.
 * SIZE_MAX if there is none. */
static size_t first_steady_change(const struct talk *recorded, size_t steps,
                                  const struct play *play, const struct play *witnesses,
                                  size_t count) {
    for (size_t i = 0; i < steps; i++) {
        const struct step *live = &play->talk.steps.items[i];
        for (uint8_t connection = 1; connection <= TALK_MAX_CONNECTIONS; connection++) {
            uint64_t changed = differences(&recorded->steps.items[i], live, connection);
            for (const struct play *other = witnesses; other < witnesses + count; other++)
                if (changed && i < other->talk.steps.len)
                    changed &= ~differences(live, &other->talk.steps.items[i], connection);
            if (changed)
                return i;
        }
    }
    return SIZE_MAX;
}

bool verdict_cross_examine(struct player *player, const struct talk *recorded,
                           const struct talk_notes *notes, const struct play *play,
                           struct judgement *judgement, struct error *err) {
    if (judgement->verdict != REPLAY_PASSED || player_spec(player) ||
        recorded->environment.seed == play->talk.environment.seed)
        return true;
    struct play witnesses[WITNESSES] = {0};
    struct talk talk = *recorded;
    struct rng rng = {play->talk.environment.seed};
    talk.environment.clock_s = play->talk.environment.clock_s;
    size_t steps = steps_to_compare(recorded, notes, play);
    size_t step = first_steady_change(recorded, steps, play, witnesses, 0);
    bool ok = true;
    for (size_t i = 0; ok && step != SIZE_MAX && i < WITNESSES; i++) {
        talk.environment.seed = rng_next(&rng) >> 32;
        ok = player_play(player, &talk, PLAY_USUAL, &witnesses[i], err);
        step = first_steady_change(recorded, steps, play, witnesses, i + 1);
    }
    if (step != SIZE_MAX)
        *judgement = (struct judgement){REPLAY_DIVERGED, step, "the target answered otherwise"};
    for (size_t i = 0; i < WITNESSES; i++)
        play_free(&witnesses[i]);
    return ok;
}
