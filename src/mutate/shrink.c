#include "mutate/shrink.h"

#include "mutate/lengths.h"
#include "spec/form.h"
#include "spec/instance.h"

enum {
    MAX_STEPS_FOR_PAIRS = 16,
    /* Up to this length every single byte is tried. Longer data is treated in pieces of at least
     * 1/FINEST_SHARE of it, except at its ends. */
    MAX_BYTES_FOR_SINGLES = 256,
    FINEST_SHARE = 64,
    MIN_QUICK_CUT = 4,
    FILLER = 'A',
};

struct shrinker {
    struct talk *best;
    const struct spec *spec;
    struct shrink_predicate predicate;
    struct talk proposal; /* borrows its steps, mostly from `best` */
    size_t followed;      /* a step whose index is kept right as runs of steps go, or NO_STEP */
    uint64_t accepted;
    bool stopped;
};

/* The bytes that are being shrunk: a whole message, or one field of a described one. */
struct byte_span {
    size_t step;
    struct instance *instance; /* NULL for the whole message */
    size_t part;
};

static size_t step_count(const struct shrinker *s) {
    return s->best->steps.len;
}

/* Starts a proposal that equals the best conversation, and returns its steps for editing. */
static struct step *propose(struct shrinker *s) {
    s->proposal.environment = s->best->environment;
    s->proposal.steps.len = 0;
    VEC_EACH (step, &s->best->steps)
        VEC_PUSH(&s->proposal.steps, *step);
    return s->proposal.steps.items;
}

static void omit_steps(struct shrinker *s, size_t first, size_t count) {
    while (count--)
        VEC_REMOVE(&s->proposal.steps, first);
}

/* Asks the predicate. If it accepts, the proposal becomes the best conversation. */
static bool try_proposal(struct shrinker *s, size_t edited) {
    if (s->stopped)
        return false;
    struct shrink_attempt attempt = {&s->proposal, edited, s->proposal.steps.len};
    enum shrink_answer answer = s->predicate.test(s->predicate.owner, &attempt);
    s->stopped = answer == SHRINK_STOP;
    if (answer != SHRINK_ACCEPT)
        return false;
    s->proposal.steps.len = MIN(s->proposal.steps.len, MAX(attempt.needed, (size_t)1));
    struct talk smaller = talk_copy(&s->proposal);
    talk_free(s->best);
    *s->best = smaller;
    s->accepted++;
    return true;
}

static bool try_step(struct shrinker *s, size_t index, const struct step *replacement) {
    propose(s)[index] = *replacement;
    return try_proposal(s, index);
}

/* Steps */

static bool try_without(struct shrinker *s, size_t first, size_t count) {
    propose(s);
    omit_steps(s, first, count);
    if (!try_proposal(s, NO_STEP))
        return false;
    if (s->followed != NO_STEP && s->followed >= first)
        s->followed = s->followed < first + count ? NO_STEP : s->followed - count;
    return true;
}

/* Drops runs of half the steps, then of a quarter, and so on. The first `head` steps and the last
 * `tail` stay. */
static void drop_runs(struct shrinker *s, size_t head, size_t tail) {
    for (size_t run = (step_count(s) + 1) / 2; run > 0; run /= 2)
        for (size_t at = head; at + run + tail <= step_count(s) && !s->stopped;)
            if (!try_without(s, at, run))
                at += run;
}

/* Some steps can only go together, such as a logout and the second login. */
static void drop_pairs(struct shrinker *s) {
    for (size_t a = 1; step_count(s) <= MAX_STEPS_FOR_PAIRS && a < step_count(s); a++) {
        for (size_t b = a + 1; b + 1 < step_count(s) && !s->stopped; b++) {
            propose(s);
            omit_steps(s, b, 1);
            omit_steps(s, a, 1);
            try_proposal(s, NO_STEP);
        }
    }
}

/* A bug on a later connection often needs none of the earlier ones. Drops all that comes before the
 * last step's connection is opened, and makes that connection the first. */
static void drop_connections(struct shrinker *s) {
    uint8_t last = s->best->steps.items[step_count(s) - 1].connection;
    for (size_t at = step_count(s) - 1; at > 0; at--) {
        const struct step *step = &s->best->steps.items[at];
        if (step->kind != STEP_OPEN || step->connection != last)
            continue;
        propose(s);
        omit_steps(s, 0, at);
        VEC_EACH (each, &s->proposal.steps)
            if (each->connection == 1 || each->connection == last)
                each->connection = (uint8_t)(1 + last - each->connection);
        try_proposal(s, NO_STEP);
        return;
    }
}

static void halve_wait(struct shrinker *s, size_t index) {
    while (index < step_count(s) && s->best->steps.items[index].wait_ms > 1) {
        propose(s)[index].wait_ms /= 2;
        if (!try_proposal(s, index))
            return;
    }
}

/* Bytes */

/* Tries `edited` in place of `current`, which is the step's message and follows it if accepted. */
static bool try_instance(struct shrinker *s, size_t index, struct instance *current,
                         struct instance *edited) {
    if (index >= step_count(s))
        return false;
    instance_render(edited, NULL);
    if (view_equals(buf_view(&edited->bytes), buf_view(&current->bytes)))
        return false;
    struct step step = step_copy(&s->best->steps.items[index]);
    instance_to_step(edited, &step);
    bool accepted = try_step(s, index, &step);
    if (accepted)
        instance_copy(current, edited);
    step_free(&step);
    return accepted;
}

/* Empty once the step is gone or the shrinker has stopped, which ends every loop over the bytes. */
static struct view span_bytes(const struct shrinker *s, struct byte_span span) {
    if (span.step >= step_count(s) || s->stopped)
        return (struct view){0};
    return span.instance ? instance_bytes_of(span.instance, span.part)
                         : buf_view(&s->best->steps.items[span.step].data);
}

static bool try_bytes(struct shrinker *s, struct byte_span span, const struct buf *bytes) {
    if (!span.instance) {
        struct step plain = s->best->steps.items[span.step];
        plain.name = plain.layout = NULL;
        plain.data = *bytes;
        return try_step(s, span.step, &plain);
    }
    struct instance edited = {0};
    instance_copy(&edited, span.instance);
    bool accepted = instance_set_bytes(&edited, span.part, buf_view(bytes)) &&
                    try_instance(s, span.step, span.instance, &edited);
    instance_free(&edited);
    return accepted;
}

static struct buf without_piece(struct view bytes, size_t at, size_t len) {
    struct buf cut = {0};
    buf_set(&cut, bytes);
    buf_splice(&cut, at, len, 0);
    return cut;
}

/* Without a description, a cut is tried with what look like lengths mended, and then as it is. */
static bool try_cut(struct shrinker *s, struct byte_span span, size_t at, size_t len) {
    struct buf cut = without_piece(span_bytes(s, span), at, len);
    struct buf mended = {0};
    buf_set(&mended, buf_view(&cut));
    if (!span.instance)
        lengths_mend(&mended, at, len, 0, true);
    bool accepted = try_bytes(s, span, &mended) ||
                    (!view_equals(buf_view(&cut), buf_view(&mended)) && try_bytes(s, span, &cut));
    buf_free(&mended);
    buf_free(&cut);
    return accepted;
}

static size_t power_of_two_within(size_t len) {
    return len ? (size_t)1 << (63 - __builtin_clzll(len)) : 0;
}

/* Once pieces are too small to try everywhere, they are tried at the ends and in the middle. That
 * still finds the exact length of a long run. */
static size_t next_offset(size_t at, size_t piece, size_t len) {
    if (len <= MAX_BYTES_FOR_SINGLES || piece >= len / FINEST_SHARE)
        return at + piece;
    return at < len / 2 ? len / 2 : at < len - piece ? len - piece : len;
}

static void cut_bytes(struct shrinker *s, struct byte_span span) {
    for (size_t piece = power_of_two_within(span_bytes(s, span).len); piece > 0; piece /= 2)
        for (size_t at = 0, len; at < (len = span_bytes(s, span).len);)
            if (!try_cut(s, span, at, MIN(piece, len - at)))
                at = next_offset(at, piece, len);
}

/* Overwrites a range with the filler, or else as much of each half as it can. */
static void fill_range(struct shrinker *s, struct byte_span span, size_t at, size_t len) {
    struct buf bytes = {0};
    buf_set(&bytes, span_bytes(s, span));
    size_t whole = bytes.len;
    bool changes = false;
    for (size_t i = at; i < MIN(at + len, whole); i++) {
        changes |= bytes.data[i] != FILLER;
        bytes.data[i] = FILLER;
    }
    bool rejected = changes && !try_bytes(s, span, &bytes);
    buf_free(&bytes);
    bool worth_halving = whole <= MAX_BYTES_FOR_SINGLES || len > whole / FINEST_SHARE || at == 0 ||
                         at + len == whole;
    if (rejected && len > 1 && worth_halving) {
        fill_range(s, span, at, len / 2);
        fill_range(s, span, at + len / 2, len - len / 2);
    }
}

enum byte_pass { PASS_CUT, PASS_FILL };

static void simplify_bytes(struct shrinker *s, struct byte_span span, enum byte_pass pass) {
    if (pass == PASS_CUT)
        cut_bytes(s, span);
    else
        fill_range(s, span, 0, span_bytes(s, span).len);
}

/* Described messages */

static const struct node *form_of(const struct instance *instance, size_t part) {
    return &instance->message->form->nodes[instance->parts.items[part].node];
}

static bool restore_field(struct shrinker *s, struct byte_span field, struct view value) {
    struct instance edited = {0};
    instance_copy(&edited, field.instance);
    bool fits = instance_set_bytes(&edited, field.part, value);
    edited.parts.items[field.part].kept = false;
    bool accepted = fits && try_instance(s, field.step, field.instance, &edited);
    instance_free(&edited);
    return accepted;
}

static bool remove_optional_part(struct shrinker *s, struct byte_span span) {
    const struct instance *instance = span.instance;
    if (form_of(instance, instance->parts.items[span.part].parent)->kind != NODE_CHOICE)
        return false;
    struct instance edited = {0};
    instance_copy(&edited, instance);
    instance_remove(&edited, span.part);
    bool accepted = try_instance(s, span.step, span.instance, &edited);
    instance_free(&edited);
    return accepted;
}

/* A field at its default is left alone, since a valid message tells a reader more than a short one.
 */
static void simplify_field(struct shrinker *s, struct byte_span field, enum byte_pass pass) {
    const struct node *form = form_of(field.instance, field.part);
    bool broken = field.instance->parts.items[field.part].kept;
    if (!broken && (form->rule || view_equals(span_bytes(s, field), form->initial.bytes)))
        return;
    if (!restore_field(s, field, form->initial.bytes) && form->kind == NODE_STRING &&
        !node_lists(form, span_bytes(s, field)))
        simplify_bytes(s, field, pass);
}

static void simplify_described(struct shrinker *s, size_t index, struct instance *instance,
                               enum byte_pass pass) {
    struct instance defaults = {0};
    instance_default(&defaults, instance->message);
    if (!try_instance(s, index, instance, &defaults)) {
        struct byte_span span = {index, instance, 1};
        while (span.part < instance->parts.len && !s->stopped) {
            if (remove_optional_part(s, span))
                continue;
            if (node_is_field(form_of(instance, span.part)))
                simplify_field(s, span, pass);
            span.part++;
        }
    }
    instance_free(&defaults);
}

/* The last step comes first, since that is the one that people read. */
static void simplify_steps(struct shrinker *s, enum byte_pass pass) {
    struct instance instance = {0};
    for (size_t i = step_count(s); (i = MIN(i, step_count(s))) > 1 && !s->stopped;) {
        const struct step *step = &s->best->steps.items[--i];
        if (step->kind == STEP_WAIT && pass == PASS_CUT)
            halve_wait(s, i);
        else if (step->kind == STEP_SEND && s->spec && instance_from_step(&instance, s->spec, step))
            simplify_described(s, i, &instance, pass);
        else if (step->kind == STEP_SEND)
            simplify_bytes(s, (struct byte_span){.step = i}, pass);
    }
    instance_free(&instance);
}

bool shrink_fully(struct talk *talk, const struct spec *spec, struct shrink_predicate predicate) {
    REQUIRE(talk->steps.len > 0);
    struct shrinker s = {talk, spec, predicate, .followed = NO_STEP};
    uint64_t before;
    do {
        drop_connections(&s);
        do {
            before = s.accepted;
            drop_runs(&s, 1, 0);
            if (s.accepted == before)
                drop_pairs(&s);
        } while (s.accepted != before);
        simplify_steps(&s, PASS_CUT);
    } while (s.accepted != before && !s.stopped);
    simplify_steps(&s, PASS_FILL);
    VEC_FREE(&s.proposal.steps);
    return s.accepted;
}

/* One attempt, across the fields of a described message. Its lengths and checksums are computed
 * again, and in a plain message only the surest guesses at lengths are mended. */
static bool try_quick_cut(struct shrinker *s, size_t index, size_t at, size_t len) {
    const struct step *step = &s->best->steps.items[index];
    struct buf cut = without_piece(buf_view(&step->data), at, len);
    struct instance fields = {0};
    bool accepted;
    if (s->spec && step->name && instance_from_step(&fields, s->spec, step)) {
        struct step shorter = {.connection = step->connection};
        instance_overwrite(&fields, buf_view(&cut));
        instance_render(&fields, NULL);
        instance_to_step(&fields, &shorter);
        accepted = shorter.data.len < step->data.len && try_step(s, index, &shorter);
        step_free(&shorter);
    } else {
        lengths_mend(&cut, at, len, 0, false);
        accepted = try_bytes(s, (struct byte_span){.step = index}, &cut);
    }
    instance_free(&fields);
    buf_free(&cut);
    return accepted;
}

/* The pieces start half a piece in, because a message can seldom do without its first bytes. */
static void cut_quickly(struct shrinker *s, size_t index, size_t enough_len) {
    const struct byte_span span = {.step = index};
    for (size_t piece = span_bytes(s, span).len / 2; piece >= MIN_QUICK_CUT; piece /= 2)
        for (size_t at = piece / 2, len;
             at + piece <= (len = span_bytes(s, span).len) && len > enough_len;)
            if (!try_quick_cut(s, index, at, piece))
                at += piece;
}

size_t shrink_quickly(struct talk *talk, const struct spec *spec, struct shrink_scope scope,
                      struct shrink_predicate predicate) {
    struct shrinker s = {talk, spec, predicate, .followed = scope.message};
    if (scope.drops_steps)
        drop_runs(&s, 0, 1);
    if (s.followed != NO_STEP)
        cut_quickly(&s, s.followed, scope.enough_len);
    VEC_FREE(&s.proposal.steps);
    return s.followed;
}
