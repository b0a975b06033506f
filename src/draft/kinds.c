/* Sorts the samples into kinds, and gives each kind a name and a model. */
#include "base/map.h"
#include "draft/study.h"
#include "spec/replies.h"

#include <ctype.h>

enum {
    MAX_FINE_SHAPES = 3, /* a command with more is cut coarsely */
    MAX_SHAPES = 4,
    MAX_CLASSES = 16, /* a kind with more expects nothing */
    MAX_NAME = 32,
};

static uint64_t mix(uint64_t hash, uint64_t value) {
    return view_hash(view_of(&value, sizeof value), hash);
}

static const struct field *command_of(const struct studied_step *sample) {
    VEC_EACH (field, &sample->fields)
        if (field->kind == FIELD_COMMAND)
            return field;
    return NULL;
}

/* A request that a data connection serves differs by who opens that. */
static bool is_called_back(const struct study *study, const struct studied_step *sample) {
    return sample + 1 < study->samples.items + study->samples.len &&
           sample[1].conversation == sample->conversation && sample[1].step->kind == STEP_ACCEPT;
}

static void cut(const struct study *study, struct studied_step *sample, bool fine) {
    const struct step *step = sample->step;
    if (step_is_main_message(step))
        (study->text ? words_complete : fields_complete)(study, sample, fine);
    if (step->kind == STEP_SEND && !sample->fields.len)
        VEC_PUSH(&sample->fields, (struct field){FIELD_BYTES, .len = step->data.len});

    const struct field *command = command_of(sample);
    sample->command = mix(mix(step->kind, step->connection), is_called_back(study, sample));
    if (command)
        sample->command = view_hash(field_bytes(sample, command), sample->command);
    if (step->kind == STEP_OPEN && sample > study->samples.items)
        sample->command = mix(sample->command, sample[-1].command);
    sample->shape = sample->command;
    VEC_EACH (field, &sample->fields) {
        sample->shape = mix(sample->shape, field->kind);
        if (field->kind == FIELD_DELIMITER)
            sample->shape = view_hash(field_bytes(sample, field), sample->shape);
    }
}

static void count(struct map *counts, uint64_t key) {
    map_add(counts, key, 0);
    ++*map_find(counts, key);
}

static void cut_all(struct study *study) {
    struct map shapes = {0}, per_command = {0};
    struct studied_step *uncut = xcalloc(study->samples.len, sizeof *uncut), *copy = uncut;
    VEC_EACH (sample, &study->samples) {
        VEC_EACH (field, &sample->fields)
            VEC_PUSH(&copy->fields, *field);
        copy++;
        cut(study, sample, true);
        if (map_add(&shapes, sample->shape, 0))
            count(&per_command, sample->command);
    }
    copy = uncut;
    VEC_EACH (sample, &study->samples) {
        if (*map_find(&per_command, sample->command) > MAX_FINE_SHAPES) {
            VEC_FREE(&sample->fields);
            sample->fields = copy->fields;
            cut(study, sample, false);
        } else {
            VEC_FREE(&copy->fields);
        }
        copy++;
    }
    free(uncut);
    map_free(&shapes);
    map_free(&per_command);
}

/* A shape past the limit counts as the command's first. */
static void assign_kinds(struct study *study) {
    struct map by_shape = {0}, first_of_command = {0}, per_command = {0};
    VEC_EACH (sample, &study->samples) {
        map_add(&per_command, sample->command, 0);
        if (study->kinds.len < DRAFT_MAX_KINDS &&
            *map_find(&per_command, sample->command) < MAX_SHAPES &&
            map_add(&by_shape, sample->shape, (uint32_t)study->kinds.len)) {
            map_add(&first_of_command, sample->command, (uint32_t)study->kinds.len);
            count(&per_command, sample->command);
            VEC_ADD(&study->kinds)->model = sample;
        }
        const uint32_t *kind = map_find(&by_shape, sample->shape);
        kind = kind ? kind : map_find(&first_of_command, sample->command);
        sample->kind = kind ? *kind : DRAFT_MAX_KINDS;
    }
    map_free(&by_shape);
    map_free(&first_of_command);
    map_free(&per_command);
}

static void add_class(const struct study *study, const struct studied_step *sample,
                      struct buf *out) {
    if (sample->answers)
        header_class(study, study->heard.items[sample->heard_to].bytes, out);
}

static bool same_class(const struct study *study, const struct studied_step *a,
                       const struct studied_step *b) {
    struct buf left = {0}, right = {0};
    add_class(study, a, &left);
    add_class(study, b, &right);
    bool same = view_equals(buf_view(&left), buf_view(&right));
    buf_free(&left);
    buf_free(&right);
    return same;
}

/* Whether it got an error, or was at once tried again to another effect. */
static bool went_badly(const struct study *study, const struct studied_step *sample) {
    if (sample->answers && reply_looks_like_error(study->heard.items[sample->heard_to].bytes))
        return true;
    const struct studied_step *next = sample + 1;
    return next < study->samples.items + study->samples.len &&
           next->conversation == sample->conversation && next->kind == sample->kind &&
           !same_class(study, sample, next);
}

/* The richest conversations come first, so most models are of one, and agree with each other. */
static void observe(struct study *study, const struct studied_step *sample) {
    struct message_kind *kind = &study->kinds.items[sample->kind];
    if (sample->shape == kind->model->shape && went_badly(study, kind->model) &&
        !went_badly(study, sample))
        kind->model = sample;
    kind->count++;
}

static bool was_hung_up_on(const struct step *step) {
    VEC_EACH (reply, &step->replies)
        if (reply->kind == REPLY_CLOSED && reply->connection == step->connection)
            return true;
    return false;
}

/* A refusal that a recording holds is expected only of a model that was refused itself. */
static void note_class(struct study *study, const struct studied_step *sample) {
    struct message_kind *kind = &study->kinds.items[sample->kind];
    if (went_badly(study, sample) && !went_badly(study, kind->model))
        return;
    struct buf class = {0};
    for (size_t i = 0; i < MAX(sample->answers, (size_t)1); i++, class.len = 0) {
        if (sample->answers)
            header_class(study, study->heard.items[sample->heard_to + i].bytes, &class);
        else
            buf_add_text(&class, was_hung_up_on(sample->step) ? "closed" : "silence");
        kind->unclassed |= !class.len || kind->classes.len == MAX_CLASSES;
        if (!kind->unclassed && !strings_contain(&kind->classes, buf_text(&class)))
            strings_add(&kind->classes, buf_text(&class));
    }
    buf_free(&class);
}

static void add_stem(const struct study *study, const struct studied_step *model, struct buf *out) {
    static const char *const actions[] = {
        [STEP_OPEN] = "OPEN",   [STEP_SEND] = "DATA",         [STEP_ACCEPT] = "ACCEPT",
        [STEP_CLOSE] = "CLOSE", [STEP_SHUTDOWN] = "SHUTDOWN", [STEP_RESET] = "RESET",
    };
    const struct field *command = command_of(model);
    struct view word = command ? field_bytes(model, command) : view_of(NULL, 0);
    if (!step_is_main_message(model->step))
        buf_add_text(out, actions[model->step->kind]);
    else if (!command)
        buf_add_text(out, "MESSAGE");
    else if (!study->text)
        buf_printf(out, "OP_%02X", word.data[0]);
    for (size_t i = 0; study->text && i < MIN(word.len, (size_t)MAX_NAME); i++)
        buf_add_byte(out, isalnum(word.data[i]) ? (uint8_t)toupper(word.data[i]) : '_');
}

void kinds_find(struct study *study) {
    cut_all(study);
    assign_kinds(study);
    VEC_EACH (sample, &study->samples)
        if (sample->kind < DRAFT_MAX_KINDS)
            observe(study, sample);
    VEC_EACH (sample, &study->samples)
        if (sample->kind < DRAFT_MAX_KINDS)
            note_class(study, sample);
    VEC_EACH (kind, &study->kinds) {
        struct buf stem = {0};
        add_stem(study, kind->model, &stem);
        kind->name = xstrdup(buf_text(&stem));
        buf_free(&stem);
    }
}
