#include "spec/show.h"

#include "base/text.h"
#include "spec/form.h"
#include "talk/seeds.h"

#include <inttypes.h>

enum { SHOWN_BYTES = 48, VALUE_COLUMN = 28 };

static void add_shortened(struct buf *out, struct view bytes) {
    text_quote(out, view_slice(bytes, 0, SHOWN_BYTES));
    if (bytes.len > SHOWN_BYTES)
        buf_printf(out, "... (%zu bytes)", bytes.len);
}

static void add_value(struct buf *out, const struct node *node, struct view bytes) {
    uint64_t number;
    bool plain_digits = node->format == FORMAT_DECIMAL;
    add_shortened(out, bytes);
    if (node->kind == NODE_INTEGER && !plain_digits && node_read_number(node, bytes, &number))
        buf_printf(out, number > UINT16_MAX ? " = 0x%" PRIx64 : " = %" PRIu64, number);
}

static void add_name(struct buf *out, const struct node *node) {
    text_escape(out, view_of_text(*node->name ? node->name : "-"));
}

static void add_origin(struct buf *out, const struct form *form, const struct rule *rule) {
    static const char *const stages[] = {
        [STAGE_COPY] = "copy",           [STAGE_LENGTH] = "length", [STAGE_COUNT] = "count",
        [STAGE_INCREMENT] = "increment", [STAGE_PAD] = "padding",   [STAGE_CALL] = "a function",
    };
    const struct rule_stage *stage = &rule->stages[0];
    bool builtin = stage->kind == STAGE_CALL && stage->function.kind == VALUE_BUILTIN;
    buf_printf(out, "  <- %s", builtin ? stage->function.builtin->name : stages[stage->kind]);
    if (rule->origin != FROM_FIELDS)
        buf_add_text(out, rule->origin == FROM_SENT ? " of what was sent" : " of a reply");
    for (size_t i = 0; i < rule->source_count; i++) {
        const struct node *source = &form->nodes[rule->sources[i]];
        buf_add_text(out, i ? ", " : " of ");
        text_escape(out, view_of_text(*source->name ? source->name : "what follows"));
    }
}

size_t show_fields(const struct instance *instance, struct buf *out) {
    static const char *const roles[] = {
        [ROLE_FIXED] = "  fixed",   [ROLE_CONTENT] = "",          [ROLE_LENGTH] = "  length",
        [ROLE_MARKER] = "  marker", [ROLE_VERSION] = "  version", [ROLE_COMMAND] = "  cmd"};
    struct instance mended = {0};
    instance_copy(&mended, instance);
    VEC_EACH (part, &mended.parts)
        part->kept = false;
    instance_render(&mended, NULL);

    size_t wrong = 0;
    for (size_t i = 1; i < instance->parts.len; i++) {
        const struct node *node = instance_node(instance, i);
        if (!node_is_field(node) && (!*node->name || instance->parts.items[i].end == i + 1))
            continue;
        size_t start = out->len;
        buf_add_text(out, "#   ");
        for (size_t at = instance->parts.items[i].parent; at; at = instance->parts.items[at].parent)
            buf_add_text(out, *instance_node(instance, at)->name ? "  " : "");
        add_name(out, node);
        if (node_is_field(node)) {
            buf_printf(out, " %*s",
                       (int)(VALUE_COLUMN - MIN(out->len - start, (size_t)VALUE_COLUMN)), "");
            add_value(out, node, instance_bytes_of(instance, i));
            if (!node->rule || node->role != ROLE_LENGTH)
                buf_add_text(out, roles[node->role]);
        }
        if (node->rule)
            add_origin(out, instance->message->form, node->rule);
        if (instance->parts.items[i].kept &&
            !view_equals(instance_bytes_of(instance, i), instance_bytes_of(&mended, i))) {
            buf_add_text(out, "  DIFFERS: computed ");
            add_value(out, node, instance_bytes_of(&mended, i));
            wrong++;
        }
        buf_add_byte(out, '\n');
    }
    instance_free(&mended);
    return wrong;
}

void show_mismatch(const struct mismatch *mismatch, struct view bytes, struct buf *out) {
    if (!mismatch->message) {
        buf_add_text(out, "#   no message starts like this\n");
        return;
    }
    const struct node *node = &mismatch->message->form->nodes[mismatch->node];
    buf_add_text(out, "#   no message matches. ");
    text_escape(out, view_of_text(mismatch->message->name));
    buf_printf(out, " does up to byte %zu, where ", mismatch->offset);
    text_escape(out, view_of_text(mismatch->node == 0 ? "the message"
                                  : *node->name       ? node->name
                                                      : "a field"));
    if (node_is_field(node) && (node->closed || node->kind == NODE_INTEGER || node->size)) {
        buf_add_text(out, " should be like ");
        add_shortened(out, node->initial.bytes);
    } else {
        buf_add_text(out, node->sized_by ? " does not fit its length" : " should end");
    }
    buf_add_text(out, ", and the seed has ");
    if (mismatch->offset < bytes.len)
        add_shortened(out, view_slice(bytes, mismatch->offset, 16));
    buf_add_text(out, mismatch->offset < bytes.len ? "\n" : "no more\n");
}

void show_summary(const struct spec *spec, struct buf *out) {
    const struct spec_about *about = spec_about(spec);
    size_t messages = spec_messages(spec).len, paths = spec_path_count(spec);
    buf_printf(out, "# %zu message%s, %zu path%s%s", messages, PLURAL(messages), paths,
               PLURAL(paths), *about->summary ? ": " : "");
    text_escape(out, view_of_text(about->summary));
    buf_add_byte(out, '\n');
    for (size_t i = 0; i < about->variable_count; i++) {
        const struct spec_variable *variable = &about->variables[i];
        buf_add_text(out, "# --set ");
        text_escape(out, view_of_text(variable->name));
        buf_add_byte(out, '=');
        text_quote(out, variable->value);
        buf_add_text(out, *variable->help ? "  " : "");
        text_escape(out, view_of_text(variable->help));
        buf_add_byte(out, '\n');
    }
}

/* The step's line alone, without the layout that the lines after it spell out. */
static void add_step(struct buf *out, const struct step *step) {
    struct talk talk = {0};
    talk_add(&talk, STEP_OPEN, 1);
    struct step *copy = VEC_ADD(&talk.steps);
    *copy = step_copy(step);
    step_clear_replies(copy);
    free(copy->layout);
    copy->layout = NULL;
    talk_format_step(&talk, 1, out);
    talk_free(&talk);
}

void show_messages(const struct spec *spec, struct buf *out) {
    struct message_list messages = spec_messages(spec);
    struct instance instance = {0};
    VEC_EACH (message, &messages) {
        struct step step = {0};
        instance_default(&instance, *message);
        instance_to_step(&instance, &step);
        buf_add_byte(out, '\n');
        for (size_t i = 0; i < (*message)->preamble.len; i++) {
            buf_add_text(out, i ? ", " : "# after ");
            text_escape(out, view_of_text((*message)->preamble.items[i]->name));
        }
        buf_add_text(out, (*message)->preamble.len ? "\n" : "");
        add_step(out, &step);
        show_fields(&instance, out);
        step_free(&step);
    }
    instance_free(&instance);
}

void show_seeds(const struct spec *spec, const struct seeds *seeds, struct buf *out) {
    struct instance instance = {0};
    size_t total = 0, matched = 0, wrong = 0;
    VEC_EACH (seed, &seeds->list) {
        buf_add_text(out, "\n# ");
        text_escape(out, view_of_text(seed->path));
        buf_add_byte(out, '\n');
        VEC_EACH (step, &seed->talk.steps) {
            struct mismatch mismatch;
            if (step->kind != STEP_SEND)
                continue;
            total++;
            add_step(out, step);
            if (instance_from_step(&instance, spec, step) ||
                dissect(&instance, spec, buf_view(&step->data), &mismatch)) {
                matched++;
                wrong += show_fields(&instance, out);
            } else {
                show_mismatch(&mismatch, buf_view(&step->data), out);
            }
        }
    }
    buf_printf(out, "\n# %zu of %zu message%s in the seeds match%s", matched, total, PLURAL(total),
               matched < total ? "; the others are fuzzed as plain bytes" : "");
    if (wrong)
        buf_printf(out, "\n# %zu recorded field%s not what the description computes", wrong,
                   wrong == 1 ? " is" : "s are");
    buf_add_byte(out, '\n');
    instance_free(&instance);
}
