#include "triage/minimize.h"

#include "base/clock.h"
#include "mutate/lengths.h"
#include "spec/form.h"
#include "spec/instance.h"

enum {
    MAX_STEPS_FOR_PAIRS = 16,
    MAX_BYTES_FOR_SINGLES = 256, /* longer data is cut in pieces of 1/64 or more */
    FINEST_SHARE = 64,
    HURRIED_TIMEOUT_MS = 40,
    FILLER = 'A',
};

struct minimizer {
    struct player *player;
    struct talk *best;
    const char *name;
    struct budget budget;
    uint64_t deadline_ms;
    uint32_t timeout_ms; /* for a try, as player_play() takes it */
    struct play play;
    uint64_t plays;
    uint64_t gains;
    bool stopped; /* by the budget or an error */
    bool failed;
    struct error *err;
};

/* What is being shrunk: a whole message, or one field of a described one. */
struct subject {
    size_t step;
    struct instance *instance; /* NULL for the whole message */
    size_t part;
};

static bool is_late(const struct minimizer *m) {
    return m->budget.time_ms && clock_now_ms() >= m->deadline_ms;
}

static bool play_once(struct minimizer *m, const struct talk *candidate, uint32_t timeout_ms) {
    m->stopped = m->stopped || (m->budget.plays && m->plays >= m->budget.plays) || is_late(m) ||
                 !heartbeat_goes_on(m->budget.heartbeat);
    if (m->stopped)
        return false;
    m->plays++;
    if (!player_play(m->player, candidate, timeout_ms, &m->play, m->err))
        m->stopped = m->failed = true;
    return !m->failed && m->play.faulted && bug_is(&m->play.bug, m->name);
}

/* Takes the candidate, which becomes the best if it has the fault. */
static bool try_talk(struct minimizer *m, struct talk candidate) {
    bool same = play_once(m, &candidate, m->timeout_ms);
    /* The sample may have been an unlucky one, or the way to the crash a long one. */
    if (!same && m->play.faulted && m->play.bug.sampled)
        same = play_once(m, &candidate, m->timeout_ms ? m->timeout_ms : PLAY_PATIENT);
    if (!same) {
        talk_free(&candidate);
        return false;
    }
    while (candidate.steps.len > m->play.talk.steps.len)
        step_free(&candidate.steps.items[--candidate.steps.len]);
    talk_free(m->best);
    *m->best = candidate;
    m->gains++;
    return true;
}

static void remove_steps(struct talk *talk, size_t first, size_t count) {
    for (; count > 0 && first < talk->steps.len; count--) {
        step_free(&talk->steps.items[first]);
        VEC_REMOVE(&talk->steps, first);
    }
}

static bool try_without(struct minimizer *m, size_t first, size_t count) {
    struct talk candidate = talk_copy(m->best);
    remove_steps(&candidate, first, count);
    return try_talk(m, candidate);
}

/* Delta debugging, in runs of half the steps down to one. The opening step stays. */
static void drop_steps(struct minimizer *m) {
    for (size_t run = m->best->steps.len / 2; run > 0; run /= 2)
        for (size_t at = 1; at < m->best->steps.len && !m->stopped;)
            if (!try_without(m, at, run))
                at += run;
}

/* Some steps go only together, such as a logout and the second login. */
static void drop_pairs(struct minimizer *m) {
    for (size_t a = 1; m->best->steps.len <= MAX_STEPS_FOR_PAIRS && a < m->best->steps.len; a++) {
        for (size_t b = a + 1; b + 1 < m->best->steps.len && !m->stopped; b++) {
            struct talk candidate = talk_copy(m->best);
            remove_steps(&candidate, b, 1);
            remove_steps(&candidate, a, 1);
            try_talk(m, candidate);
        }
    }
}

/* A fault on a later connection often needs none of the earlier ones. */
static void drop_connections(struct minimizer *m) {
    uint8_t last = m->best->steps.items[m->best->steps.len - 1].connection;
    for (size_t at = m->best->steps.len - 1; at > 0; at--) {
        const struct step *step = &m->best->steps.items[at];
        if (step->kind != STEP_OPEN || step->connection != last)
            continue;
        struct talk candidate = talk_copy(m->best);
        remove_steps(&candidate, 0, at);
        VEC_EACH (each, &candidate.steps)
            if (each->connection == 1 || each->connection == last)
                each->connection = (uint8_t)(1 + last - each->connection);
        try_talk(m, candidate);
        return;
    }
}

static bool try_instance(struct minimizer *m, size_t index, struct instance *current,
                         struct instance *edited) {
    if (index >= m->best->steps.len)
        return false;
    instance_render(edited, NULL);
    if (view_equals(buf_view(&edited->bytes), buf_view(&current->bytes)))
        return false;
    struct talk candidate = talk_copy(m->best);
    instance_to_step(edited, &candidate.steps.items[index]);
    if (!try_talk(m, candidate))
        return false;
    instance_copy(current, edited);
    return true;
}

static struct view subject_bytes(const struct minimizer *m, struct subject subject) {
    if (subject.step >= m->best->steps.len || m->stopped)
        return (struct view){0};
    return subject.instance ? instance_bytes_of(subject.instance, subject.part)
                            : buf_view(&m->best->steps.items[subject.step].data);
}

static bool try_bytes(struct minimizer *m, struct subject subject, struct view bytes) {
    if (subject.instance) {
        struct instance edited = {0};
        instance_copy(&edited, subject.instance);
        bool same = instance_set_bytes(&edited, subject.part, bytes) &&
                    try_instance(m, subject.step, subject.instance, &edited);
        instance_free(&edited);
        return same;
    }
    struct talk candidate = talk_copy(m->best);
    step_forget_name(&candidate.steps.items[subject.step]);
    buf_set(&candidate.steps.items[subject.step].data, bytes);
    return try_talk(m, candidate);
}

/* Without a description, a cut is first tried with what look like lengths put right. */
static bool try_cut(struct minimizer *m, struct subject subject, size_t at, size_t len) {
    struct buf cut = {0}, mended = {0};
    buf_set(&cut, subject_bytes(m, subject));
    len = MIN(len, cut.len - at);
    buf_splice(&cut, at, len, 0);
    buf_set(&mended, buf_view(&cut));
    if (!subject.instance)
        lengths_mend(&mended, at, len, 0, true);
    bool same =
        try_bytes(m, subject, buf_view(&mended)) ||
        (!view_equals(buf_view(&cut), buf_view(&mended)) && try_bytes(m, subject, buf_view(&cut)));
    buf_free(&mended);
    buf_free(&cut);
    return same;
}

static size_t power_below(size_t len) {
    return len ? (size_t)1 << (63 - __builtin_clzll(len)) : 0;
}

/* Once pieces are too small to try everywhere, they are tried at the ends and in the middle, which
 * still finds the exact length of a long run. */
static size_t next_place(size_t at, size_t piece, size_t len) {
    if (len <= MAX_BYTES_FOR_SINGLES || piece >= len / FINEST_SHARE)
        return at + piece;
    return at < len / 2 ? len / 2 : at < len - piece ? len - piece : len;
}

static void cut_bytes(struct minimizer *m, struct subject subject) {
    for (size_t piece = power_below(subject_bytes(m, subject).len); piece > 0; piece /= 2)
        for (size_t at = 0, len; at < (len = subject_bytes(m, subject).len);)
            if (!try_cut(m, subject, at, piece))
                at = next_place(at, piece, len);
}

/* Overwrites what does not matter with one letter, so that what does stands out. Takes halves of a
 * range that cannot be overwritten whole. */
static void plain_bytes(struct minimizer *m, struct subject subject, size_t at, size_t len) {
    struct buf bytes = {0};
    buf_set(&bytes, subject_bytes(m, subject));
    size_t whole = bytes.len;
    bool changes = false;
    for (size_t i = at; i < MIN(at + len, whole); i++) {
        changes |= bytes.data[i] != FILLER;
        bytes.data[i] = FILLER;
    }
    bool split = changes && !try_bytes(m, subject, buf_view(&bytes)) && len > 1 &&
                 (whole <= MAX_BYTES_FOR_SINGLES || len > whole / FINEST_SHARE || at == 0 ||
                  at + len == whole);
    buf_free(&bytes);
    if (split) {
        plain_bytes(m, subject, at, len / 2);
        plain_bytes(m, subject, at + len / 2, len - len / 2);
    }
}

static bool restore_field(struct minimizer *m, struct subject subject, struct view value) {
    struct instance edited = {0};
    instance_copy(&edited, subject.instance);
    bool same = instance_set_bytes(&edited, subject.part, value);
    edited.parts.items[subject.part].kept = false;
    same = same && try_instance(m, subject.step, subject.instance, &edited);
    instance_free(&edited);
    return same;
}

static const struct node *node_of(const struct instance *instance, size_t part) {
    return &instance->message->form->nodes[instance->parts.items[part].node];
}

static bool remove_item(struct minimizer *m, struct subject subject) {
    const struct instance *instance = subject.instance;
    if (node_of(instance, instance->parts.items[subject.part].parent)->kind != NODE_CHOICE)
        return false;
    struct instance edited = {0};
    instance_copy(&edited, instance);
    instance_remove(&edited, subject.part);
    bool same = try_instance(m, subject.step, subject.instance, &edited);
    instance_free(&edited);
    return same;
}

enum treatment { TREAT_CUT, TREAT_PLAIN };

static void treat_bytes(struct minimizer *m, struct subject subject, enum treatment treatment) {
    if (treatment == TREAT_CUT)
        cut_bytes(m, subject);
    else
        plain_bytes(m, subject, 0, subject_bytes(m, subject).len);
}

/* A field at its default is left alone: a valid message says more than a short one. */
static void treat_field(struct minimizer *m, struct subject subject, enum treatment treatment) {
    const struct node *node = node_of(subject.instance, subject.part);
    bool broken = subject.instance->parts.items[subject.part].kept;
    if (!broken && (node->rule || view_equals(subject_bytes(m, subject), node->initial.bytes)))
        return;
    if (!restore_field(m, subject, node->initial.bytes) && node->kind == NODE_STRING &&
        !node_lists(node, subject_bytes(m, subject)))
        treat_bytes(m, subject, treatment);
}

static void treat_described(struct minimizer *m, size_t index, struct instance *instance,
                            enum treatment treatment) {
    struct instance defaults = {0};
    instance_default(&defaults, instance->message);
    if (!try_instance(m, index, instance, &defaults)) {
        struct subject subject = {index, instance, 1};
        while (subject.part < instance->parts.len && !m->stopped) {
            if (remove_item(m, subject))
                continue;
            if (node_is_field(node_of(instance, subject.part)))
                treat_field(m, subject, treatment);
            subject.part++;
        }
    }
    instance_free(&defaults);
}

static void shorten_wait(struct minimizer *m, size_t index) {
    while (index < m->best->steps.len && m->best->steps.items[index].wait_ms > 1) {
        struct talk candidate = talk_copy(m->best);
        candidate.steps.items[index].wait_ms /= 2;
        if (!try_talk(m, candidate))
            return;
    }
}

/* The last step first, since that is the one that people read. */
static void treat_steps(struct minimizer *m, enum treatment treatment) {
    const struct spec *spec = player_spec(m->player);
    struct instance instance = {0};
    for (size_t i = m->best->steps.len; (i = MIN(i, m->best->steps.len)) > 1 && !m->stopped;) {
        const struct step *step = &m->best->steps.items[--i];
        if (step->kind == STEP_WAIT && treatment == TREAT_CUT)
            shorten_wait(m, i);
        else if (step->kind == STEP_SEND && spec && instance_from_step(&instance, spec, step))
            treat_described(m, i, &instance, treatment);
        else if (step->kind == STEP_SEND)
            treat_bytes(m, (struct subject){.step = i}, treatment);
    }
    instance_free(&instance);
}

static void shrink(struct minimizer *m) {
    uint64_t before;
    do {
        drop_connections(m);
        do {
            before = m->gains;
            drop_steps(m);
            if (m->gains == before)
                drop_pairs(m);
        } while (m->gains != before);
        treat_steps(m, TREAT_CUT);
    } while (m->gains != before && !m->stopped);
    treat_steps(m, TREAT_PLAIN);
}

bool minimize_talk(struct player *player, struct talk *talk, const char *name, struct budget budget,
                   struct minimized *done, struct error *err) {
    struct minimizer m = {
        .player = player,
        .best = talk,
        .name = name,
        .budget = budget,
        .deadline_ms = clock_now_ms() + budget.time_ms,
        .err = err,
    };
    VEC_EACH (step, &talk->steps)
        step_clear_replies(step);

    /* Every try that still hangs costs a time-out, so a short one stands in for the real one. */
    struct talk original = talk_copy(talk);
    bool hurried = bug_names_a_hang(name);
    m.timeout_ms = hurried ? HURRIED_TIMEOUT_MS : PLAY_USUAL;
    shrink(&m);
    if (hurried && m.gains && !m.failed) {
        m.timeout_ms = PLAY_PATIENT;
        m.failed = !player_play(player, talk, m.timeout_ms, &m.play, err);
        if (!m.failed && m.play.outcome != OUTCOME_HUNG) { /* it was made merely slow */
            talk_free(talk);
            *talk = talk_copy(&original);
            shrink(&m);
        }
    }
    *done = (struct minimized){
        .plays = m.plays, .complete = !m.stopped, .out_of_time = m.stopped && is_late(&m)};
    talk_free(&original);
    play_free(&m.play);
    return !m.failed;
}
