#include "spec/replies.h"

#include "base/text.h"
#include "spec/dissect.h"
#include "spec/internal.h"

#include <ctype.h>

bool reading_find(const struct reply_extractor *reading, struct view reply, struct view *found) {
    if (reading->pattern)
        return pattern_match(reading->pattern, reply, found, NULL);
    *found = view_slice(reply, reading->offset, reading->len);
    return reading->len && found->len == reading->len;
}

size_t reply_length(const struct spec *spec, size_t level, struct view bytes) {
    const struct reply_extractor *frame = &spec->rules[level].frame;
    size_t len = 0;
    struct value value = value_bytes(bytes);
    if (frame->pattern)
        pattern_match(frame->pattern, bytes, NULL, &len);
    else if (hook_call(spec, &frame->hook, NULL, &value, 1, &value) && value_is_int(value))
        len = (size_t)MIN(MAX(value.number, (integer)0), (integer)bytes.len);
    return len;
}

bool replies_may_queue(const struct spec *spec) {
    return spec && spec->rules[spec->innermost].queued;
}

size_t level_of_step(const struct spec *spec, const struct message *message, struct view bytes) {
    if (message)
        return message->form->level;
    size_t level = 0;
    while (level < spec->innermost && !reply_length(spec, level, bytes))
        level++;
    return level;
}

bool reply_take(const struct spec *spec, uint8_t connection, struct view *rest,
                struct framed_reply *reply) {
    bool is_secondary = spec->secondary >> connection & 1;
    if (rest->len == 0 || (is_secondary && !(spec->further >> connection & 1)))
        return false;
    size_t level = listeners_level(spec, connection), len;
    while (!(len = reply_length(spec, level, *rest)) && level < spec->innermost)
        level++;
    *reply = (struct framed_reply){view_slice(*rest, 0, len ? len : SIZE_MAX), level};
    *rest = view_slice(*rest, reply->bytes.len, SIZE_MAX);
    return !is_secondary || level < spec->innermost;
}

static void add_printable(struct buf *out, struct view bytes, bool hex) {
    for (size_t i = 0; i < bytes.len && out->len + 1 < REPLY_MAX_CLASS; i++) {
        uint8_t byte = bytes.data[i];
        if (hex || byte < ' ' || byte > '~')
            buf_add_byte(out, (uint8_t) "0123456789abcdef"[byte >> 4]);
        buf_add_byte(out, hex || byte < ' ' || byte > '~' ? (uint8_t) "0123456789abcdef"[byte & 15]
                                                          : byte);
    }
}

/* Empty if the reply has none. Lasts until the next call. */
static struct view classify(const struct spec *spec, struct framed_reply reply) {
    const struct reply_rules *rules = &spec->rules[reply.level];
    struct buf *class = &spec->scratch->replies_class;
    struct value value = value_bytes(reply.bytes);
    struct view found;
    class->len = 0;
    if (reading_find(&rules->code, reply.bytes, &found)) {
        add_printable(class, found, !rules->code.pattern);
    } else if (hook_call(spec, &rules->code.hook, NULL, &value, 1, &value)) {
        if (value.kind == VALUE_BYTES)
            add_printable(class, value.bytes, false);
        else if (value_is_int(value))
            integer_format(class, (int64_t)value.number, 10);
    }
    for (size_t i = 0; i < spec->replies.len && !class->len; i++) {
        const struct message *described = spec->replies.items[i];
        if (described->form->level == reply.level &&
            dissect_as(&spec->scratch->replies_described, described, reply.bytes))
            add_printable(class, view_of_text(described->name), false);
    }
    return buf_view(class);
}

/* Targets say the same things again and again, and a class depends on the bytes alone. */
bool reply_class(const struct spec *spec, uint8_t connection, struct view data, struct buf *out) {
    bool is_secondary = spec->secondary >> connection & 1;
    if (is_secondary && !(spec->further >> connection & 1))
        return false;
    uint64_t hash = view_hash(data, 2 * listeners_level(spec, connection) + is_secondary);
    struct known_class *known = &spec->scratch->replies_known[hash % KNOWN_CLASSES];
    if (known->hash != hash) {
        *known = (struct known_class){.hash = hash};
        for (struct framed_reply reply; reply_take(spec, connection, &data, &reply);) {
            struct view class = view_slice(classify(spec, reply), 0, REPLY_MAX_CLASS);
            if (class.len)
                memcpy(known->text, class.data, known->len = class.len);
        }
    }
    buf_add(out, view_of(known->text, known->len));
    return known->len > 0;
}

bool reply_looks_like_error(struct view reply) {
    const uint8_t *at = reply.data;
    return view_starts_with(reply, view_of_text("-ERR")) ||
           view_starts_with(reply, view_of_text("ERR")) ||
           (reply.len > 3 && (at[0] == '4' || at[0] == '5') && isdigit(at[1]) && isdigit(at[2]) &&
            (at[3] == ' ' || at[3] == '-'));
}

/* What stands for the class where a description has none. */
static struct view first_word(struct view reply) {
    size_t len = 0;
    while (len < reply.len && isgraph(reply.data[len]))
        len++;
    return view_slice(reply, 0, len);
}

/* Lasts until the next call. */
static struct view class_or_word(const struct spec *spec, struct framed_reply reply) {
    const struct reply_extractor *code = &spec->rules[reply.level].code;
    bool classless =
        !code->pattern && !code->len && !code->hook.function.kind && !spec->replies.len;
    return classless ? first_word(reply.bytes) : classify(spec, reply);
}

static bool is_error(const struct spec *spec, struct view class, struct framed_reply reply) {
    const struct pattern *errors = spec->rules[reply.level].errors;
    return errors ? pattern_match(errors, class, NULL, NULL) : reply_looks_like_error(reply.bytes);
}

struct reply_counts {
    const struct pattern *expect;
    bool answered, closed, expected, failed;
};

static void count_replies(const struct spec *spec, const struct reply *recorded,
                          struct reply_counts *tally) {
    struct view data = buf_view(&recorded->data);
    for (struct framed_reply reply; reply_take(spec, recorded->connection, &data, &reply);) {
        struct view class = class_or_word(spec, reply);
        tally->answered = true;
        tally->expected |= tally->expect && pattern_match(tally->expect, class, NULL, NULL);
        tally->failed |= is_error(spec, class, reply);
    }
}

static struct reply_counts count_step(const struct spec *spec, const struct step *step,
                                      const struct pattern *expect) {
    struct reply_counts tally = {.expect = expect};
    VEC_EACH (reply, &step->replies) {
        bool secondary = spec->secondary >> reply->connection & 1;
        if (reply->kind == REPLY_CLOSED)
            tally.closed |=
                reply->connection == step->connection && (!secondary || step->kind == STEP_OPEN);
        else
            count_replies(spec, reply, &tally);
    }
    tally.expected |=
        tally.closed && expect && pattern_match(expect, view_of_text("closed"), NULL, NULL);
    return tally;
}

bool reply_declines(const struct spec *spec, const struct step *step) {
    const struct message *message = spec_find_message(spec, step->name);
    if (!message || !message->form->declines)
        return false;
    const struct pattern *declines = message->form->declines;
    struct reply_counts tally = count_step(spec, step, declines);
    return tally.expected || (!tally.answered && !tally.closed &&
                              pattern_match(declines, view_of_text("silence"), NULL, NULL));
}

const char *reply_hint(const struct spec *spec, const struct talk *talk) {
    VEC_EACH (hint, &spec->hints)
        VEC_EACH (step, &talk->steps)
            if (count_step(spec, step, hint->reply).expected)
                return hint->text;
    return NULL;
}

enum verdict reply_verdict(const struct spec *spec, const struct step *step) {
    const struct message *message = spec_find_message(spec, step->name);
    struct reply_counts tally = count_step(spec, step, message ? message->form->expect : NULL);
    if (tally.answered || tally.expected)
        return (tally.expect ? tally.expected : !tally.failed) ? VERDICT_ACCEPTED : VERDICT_REFUSED;
    if (tally.closed && (step->kind == STEP_SEND || step->kind == STEP_OPEN))
        return VERDICT_REFUSED;
    return tally.expect && !pattern_match(tally.expect, view_of_text("silence"), NULL, NULL)
               ? VERDICT_UNANSWERED
               : VERDICT_SILENT;
}

bool reply_is_described(const struct spec *spec, const struct step *step) {
    const struct message *message = spec_find_message(spec, step->name);
    if (message && message->form->expect)
        return true;
    return spec->rules[message ? message->form->level : spec->innermost].errors != NULL;
}

/* reply_take() without the layers' own replies. Connection 0 stands for any of the first
 * listener's, even a secondary one. */
static bool next_carried(const struct spec *spec, uint8_t connection, struct view *rest,
                         struct framed_reply *reply) {
    while (reply_take(spec, listeners_level(spec, connection) ? connection : 0, rest, reply))
        if (reply->level >= spec->innermost)
            return true;
    return false;
}

static bool succeeds(const struct spec *spec, const struct message *message, struct view class,
                     struct framed_reply reply) {
    const struct pattern *expect = message ? message->form->expect : NULL;
    return class.len && !is_error(spec, class, reply) &&
           (!expect || pattern_match(expect, class, NULL, NULL));
}

struct first_reply reply_first(const struct spec *spec, const struct step *step) {
    VEC_EACH (recorded, &step->replies) {
        struct view data = buf_view(&recorded->data);
        struct framed_reply reply;
        if (recorded->connection != step->connection)
            continue;
        if (recorded->kind == REPLY_CLOSED)
            return (struct first_reply){.class = "closed"};
        if (!next_carried(spec, step->connection, &data, &reply))
            continue;
        struct view class = class_or_word(spec, reply);
        struct first_reply first = {
            .answered = true,
            .succeeded = succeeds(spec, spec_find_message(spec, step->name), class, reply)};
        for (size_t i = 0; i < MIN(class.len, (size_t)REPLY_MAX_CLASS); i++)
            first.class[i] = (char)class.data[i];
        return first;
    }
    return (struct first_reply){.class = "silence"};
}

/* Without a frame, only the first of several replies is read. So each line is taken for one too. */
bool replies_may_accept(const struct spec *spec, struct message_list messages, struct view data) {
    const struct reply_extractor *frame = &spec->rules[spec->innermost].frame;
    bool is_framed = frame->pattern || frame->hook.function.kind;
    for (struct framed_reply reply; next_carried(spec, 0, &data, &reply);) {
        if (is_framed && !reply_length(spec, reply.level, reply.bytes))
            return true; /* it is not whole, or not of any form that the description knows */
        struct view line;
        do {
            struct view class = class_or_word(spec, reply);
            VEC_EACH (message, &messages)
                if (!class.len || succeeds(spec, *message, class, reply))
                    return true;
        } while (!is_framed && text_starts_plain(reply.bytes) &&
                 text_next_line(&reply.bytes, &line) && reply.bytes.len);
    }
    return false;
}

void replies_list_classes(const struct spec *spec, struct view data, struct buf *out) {
    for (struct framed_reply reply; next_carried(spec, 0, &data, &reply);) {
        buf_add_byte(out, ' ');
        buf_add(out, class_or_word(spec, reply));
    }
}
