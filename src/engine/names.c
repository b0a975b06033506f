#include "engine/names.h"

#include <ctype.h>

enum { MAX_NAME = 1024, MAX_NAMES = 512, MIN_ID = 3, MAX_COPIES = 32 };

/* The weights of names. Most of a reply is prose, and an id mostly has a digit. */
enum { PROSE = 1, SENT = 8, ID = 32 };

static const struct tree_node *draw_earlier(const struct mutator *mutator) {
    const struct tree_node *node = mutator->runner->prefix;
    size_t reach = rng_one_in(mutator->rng, 2) ? node->depth : MIN(node->depth, 2U);
    for (size_t back = rng_below(mutator->rng, reach); back > 0; back--)
        node = node->parent;
    return node;
}

static struct view draw_reply(const struct step *step, struct rng *rng) {
    return step->replies.len
               ? buf_view(&step->replies.items[rng_below(rng, step->replies.len)].data)
               : view_of(NULL, 0);
}

static bool looks_like_id(struct view token) {
    for (size_t i = 0; token.len >= MIN_ID && i < token.len; i++)
        if (isdigit(token.data[i]))
            return true;
    return false;
}

/* Adds the spans of the mutator's other outline, but for a command or a status at its start. */
static void note_names(struct mutator *mutator, bool sent) {
    const struct outline *outline = &mutator->other_outline;
    VEC_EACH (span, &outline->spans) {
        struct view name = outline_view(outline, span);
        bool likely = span->weight > OUTLINE_RARELY && !view_ends_with(name, view_of_text("\n"));
        if (likely && name.len && name.len <= MAX_NAME && mutator->names.len < MAX_NAMES)
            VEC_PUSH(&mutator->names, {name, sent ? SENT : looks_like_id(name) ? ID : PROSE});
    }
}

/* The latest steps come first, in case there is no room for all. */
static void collect_names(struct mutator *mutator) {
    mutator->names.len = 0;
    mutator->names_prefix = mutator->runner->prefix;
    for (const struct tree_node *node = mutator->names_prefix;
         node && mutator->names.len < MAX_NAMES; node = node->parent) {
        if (node->fields.message)
            outline_fields(&mutator->other_outline, &node->fields);
        else
            outline_bytes(&mutator->other_outline, buf_view(&node->step.data));
        note_names(mutator, true);
        VEC_EACH (reply, &node->step.replies) {
            outline_bytes(&mutator->other_outline, buf_view(&reply->data));
            note_names(mutator, false);
        }
    }
}

struct view names_recall(struct mutator *mutator) {
    if (mutator->names_prefix != mutator->runner->prefix)
        collect_names(mutator);
    struct view drawn = {0};
    size_t total = 0;
    VEC_EACH (name, &mutator->names)
        if (rng_below(mutator->rng, total += name->weight) < name->weight)
            drawn = name->bytes;
    return drawn;
}

struct view names_recall_id(struct mutator *mutator, size_t offset, size_t width) {
    const struct step *step = &draw_earlier(mutator)->step;
    struct view said =
        rng_one_in(mutator->rng, 3) ? buf_view(&step->data) : draw_reply(step, mutator->rng);
    if (said.len < width)
        return view_of(NULL, 0);
    if (offset + width > said.len || rng_one_in(mutator->rng, 2))
        offset = rng_below(mutator->rng, said.len - width + 1);
    return view_slice(said, offset, width);
}

/* The span that says `name`, or now and then another. NULL for none. */
static const struct message_span *find_mention(const struct outline *outline, struct view name,
                                               struct rng *rng) {
    VEC_EACH (span, &outline->spans)
        if (view_equals(outline_view(outline, span), name))
            return span;
    return rng_one_in(rng, 4) ? outline_draw_span(outline, rng) : NULL;
}

/* Fills `renamed`, which starts zeroed, unless the step is to stay as it is. */
static bool rename_in(struct mutator *mutator, const struct step *step, struct view before,
                      struct view now, struct step *renamed) {
    const struct runner *runner = mutator->runner;
    struct outline *outline = &mutator->other_outline;
    if (step->name && instance_from_step(&mutator->other_fields, runner->spec, step))
        outline_fields(outline, &mutator->other_fields);
    else
        outline_bytes(outline, buf_view(&step->data));
    const struct message_span *span = find_mention(outline, before, mutator->rng);
    if (!span)
        return false;

    struct stretch stretch = stretch_repeating(outline, span, mutator->rng);
    stretch.name = now;
    bool repeats = !span->prefix && strategies_allow(mutator->strategies, STRATEGY_REPEAT) &&
                   rng_one_in(mutator->rng, 2);
    if (!repeats)
        stretch.span.prefix = 0;
    size_t copies = repeats ? rng_below(mutator->rng, MAX_COPIES >> rng_below(mutator->rng, 3)) : 0;
    *renamed = (struct step){.kind = STEP_SEND, .connection = step->connection};
    struct instance fields = {0};
    bool fits = stretch_apply(&stretch, outline, copies, mutator_max_len(mutator),
                              &mutator->patches, (struct edited_message){&renamed->data, &fields});
    if (fits && outline->fields) {
        instance_render(&fields, NULL);
        instance_to_step(&fields, renamed);
    }
    instance_free(&fields);
    if (!fits)
        step_free(renamed);
    return fits;
}

void names_carry_on(struct mutator *mutator, struct candidate *candidate, struct view before,
                    struct view now) {
    talk_free(&candidate->renamed);
    for (size_t i = 1; i < candidate->list.steps.len; i++) {
        struct step *step = &candidate->list.steps.items[i];
        struct step renamed;
        if (step->kind == STEP_SEND && rename_in(mutator, step, before, now, &renamed))
            VEC_PUSH(&candidate->renamed.steps, *step = renamed);
    }
}
