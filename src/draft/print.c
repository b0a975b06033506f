/* Writes the draft. What comes from the conversations goes into it only as numbers and as quoted
 * strings. */
#include "base/quantity.h"
#include "base/text.h"
#include "draft/study.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum { MAX_VALUES = 8, MAX_VALUE_BYTES = 128, MAX_NAME = 24 };

/* What a length or checksum covers, if that is not just one field. */
struct covered_fields {
    size_t first, end; /* fields */
    char name[MAX_NAME];
};

struct printer {
    const struct study *study;
    struct buf *out;
    struct buf dependencies;
    bool has_ports;

    /* The kind at hand. */
    size_t kind;
    const struct studied_step *model;
    struct buf names; /* of its messages, as a list */
    char (*field_names)[MAX_NAME];
    VEC(struct covered_fields) blocks;
    size_t depth;
};

static void indent(struct printer *printer) {
    buf_printf(printer->out, "%*s", (int)(4 * printer->depth), "");
}

static void set_name(char name[MAX_NAME], const char *stem, unsigned ordinal) {
    if (ordinal > 1)
        snprintf(name, MAX_NAME, "%s%u", stem, ordinal);
    else
        snprintf(name, MAX_NAME, "%s", stem);
}

static void name_fields(struct printer *printer) {
    static const char *const stems[] = {
        [FIELD_DELIMITER] = "",        [FIELD_TEXT] = "text",       [FIELD_BYTES] = "data",
        [FIELD_MARKER] = "marker",     [FIELD_COMMAND] = "command", [FIELD_LENGTH] = "length",
        [FIELD_CHECKSUM] = "checksum", [FIELD_TOKEN] = "token",     [FIELD_COUNTER] = "sequence",
    };
    unsigned counts[COUNT_OF(stems)] = {0};
    printer->field_names = xcalloc(printer->model->fields.len + 1, MAX_NAME);
    for (size_t i = 0; i < printer->model->fields.len; i++) {
        enum field_kind kind = printer->model->fields.items[i].kind;
        set_name(printer->field_names[i], stems[kind], ++counts[kind]);
    }
}

static struct covered_fields span_of(const struct studied_step *model, const struct field *cover) {
    struct covered_fields block = {0};
    VEC_EACH (field, &model->fields) {
        block.first += field->offset < cover->from;
        block.end += field->offset + field->len <= cover->to;
    }
    return block;
}

static const char *covered_name(const struct printer *printer, const struct field *cover) {
    struct covered_fields span = span_of(printer->model, cover);
    VEC_EACH (block, &printer->blocks)
        if (block->first == span.first && block->end == span.end)
            return block->name;
    return span.end == span.first + 1 ? printer->field_names[span.first] : NULL;
}

/* Each block comes after those that hold it. */
static void find_blocks(struct printer *printer) {
    unsigned parts = 0;
    VEC_EACH (field, &printer->model->fields) {
        if ((field->kind != FIELD_LENGTH && field->kind != FIELD_CHECKSUM) ||
            covered_name(printer, field))
            continue;
        struct covered_fields block = span_of(printer->model, field);
        if (field->kind == FIELD_CHECKSUM)
            set_name(block.name, "checked", 1);
        else
            set_name(block.name, "body", ++parts);
        size_t at = 0;
        while (at < printer->blocks.len && printer->blocks.items[at].end >= block.end &&
               printer->blocks.items[at].first <= block.first)
            at++;
        *VEC_INSERT(&printer->blocks, at) = block;
    }
}

/* What a field holds in the samples of its kind. */
struct values {
    struct view others[MAX_VALUES];
    size_t count;
    bool same_size, numeric;
};

static struct values values_of(const struct printer *printer, size_t index) {
    struct view own = field_bytes(printer->model, &printer->model->fields.items[index]);
    struct values values = {.same_size = true, .numeric = printer->study->text};
    VEC_EACH (sample, &printer->study->samples) {
        if (sample->shape != printer->model->shape)
            continue;
        struct view value = field_bytes(sample, &sample->fields.items[index]);
        uint64_t number;
        bool fresh = !view_equals(value, own) && value.len <= MAX_VALUE_BYTES;
        for (size_t i = 0; i < values.count; i++)
            fresh &= !view_equals(value, values.others[i]);
        if (fresh && values.count < MAX_VALUES)
            values.others[values.count++] = value;
        values.same_size &= value.len == own.len;
        values.numeric &= quantity_parse_number(value, &number) && number <= UINT32_MAX &&
                          (value.len == 1 || value.data[0] != '0');
    }
    return values;
}

static void add_value(struct printer *printer, struct view value, bool as_number, bool big_endian) {
    uint64_t number = 0;
    if (!as_number) {
        text_quote(printer->out, value);
    } else if (printer->study->text) {
        REQUIRE(quantity_parse_number(value, &number));
        buf_printf(printer->out, "%" PRIu64, number);
    } else {
        number_read(&(struct number){0, value.len, big_endian}, value, &number);
        buf_printf(printer->out, "0x%0*" PRIx64, (int)(2 * value.len), number);
    }
}

static void add_endian(struct buf *out, const struct field *field, bool big_endian) {
    if (big_endian && field->len > 1)
        buf_add_text(out, ", endian=\">\"");
}

/* A field that a length counts, or that ends the message, is free to change its size. */
static bool size_is_fixed(const struct printer *printer, const struct field *field,
                          const struct values *values) {
    const struct studied_step *model = printer->model;
    bool last = field->offset + field->len == sample_bytes(model).len;
    VEC_EACH (other, &model->fields)
        last |= other->kind == FIELD_LENGTH && other->to == field->offset + field->len;
    if (field->kind == FIELD_TEXT || !field->len || !step_is_main_message(model->step))
        return false;
    return field->kind != FIELD_BYTES || (values->same_size && (!last || field->len <= 4));
}

static void add_plain_field(struct printer *printer, const struct field *field, size_t index) {
    static const char *const integers[] = {[1] = "s_byte", [2] = "s_word", [4] = "s_dword"};
    struct buf *out = printer->out;
    struct values values = values_of(printer, index);
    bool text = printer->study->text && step_is_main_message(printer->model->step);
    bool fixed = !text && size_is_fixed(printer, field, &values);
    bool big_endian = field->kind == FIELD_COUNTER ? field->big_endian : printer->study->big_endian;
    const char *integer = fixed && field->len < COUNT_OF(integers) ? integers[field->len] : NULL;
    if (text)
        integer = values.numeric ? "s_dword" : NULL;
    if (field->kind == FIELD_TOKEN)
        integer = NULL;

    buf_printf(out, "%s(",
               integer                             ? integer
               : text || field->kind == FIELD_TEXT ? "s_string"
                                                   : "s_bytes");
    add_value(printer, field_bytes(printer->model, field), integer, big_endian);
    buf_printf(out, ", name=\"%s\"", printer->field_names[index]);
    if (integer && text)
        buf_add_text(out, ", output_format=\"ascii\"");
    else if (integer)
        add_endian(out, field, big_endian);
    else if (fixed)
        buf_printf(out, ", size=%zu", field->len);
    if (field->kind == FIELD_COMMAND || field->kind == FIELD_MARKER)
        buf_printf(out, ", type=\"%s\"", field->kind == FIELD_COMMAND ? "cmd" : "marker");
    if (field->kind != FIELD_TEXT && field->kind != FIELD_BYTES)
        values.count = 0;
    for (size_t i = 0; i < values.count; i++) {
        buf_add_text(out, i ? ", " : ", values=[");
        add_value(printer, values.others[i], integer, big_endian);
    }
    buf_add_text(out, values.count ? "])\n" : ")\n");
}

static void add_length(struct printer *printer, const struct field *field, const char *name) {
    struct buf *out = printer->out;
    buf_printf(out, "s_size(\"%s\", name=\"%s\"", covered_name(printer, field), name);
    if (printer->study->text || field->varint) {
        buf_printf(out, ", output_format=\"%s\"", field->varint ? "varint" : "ascii");
    } else {
        buf_printf(out, ", length=%zu", field->len);
        add_endian(out, field, field->big_endian);
    }
    if (field->extra)
        buf_printf(out, ", offset=%d", field->extra);
    buf_add_text(out, ")\n");
}

static void add_dependency(struct printer *printer, const struct field *token, const char *type,
                           const char *name) {
    struct buf pattern = {0};
    tokens_pattern(printer->study, printer->model, token, &pattern);
    if (pattern.len)
        buf_printf(&printer->dependencies, "resDep(%s, %s, \"%s\", \"regex\", r\"%s\")\n", type,
                   buf_text(&printer->names), name, buf_text(&pattern));
    printer->has_ports |= pattern.len && !token;
    buf_free(&pattern);
}

static void add_field(struct printer *printer, size_t index) {
    const struct field *field = &printer->model->fields.items[index];
    const char *name = printer->field_names[index];
    struct view bytes = field_bytes(printer->model, field);
    struct buf *out = printer->out;
    indent(printer);
    if (field->kind == FIELD_DELIMITER) {
        buf_add_text(out, view_ends_with(bytes, view_of_text("\n")) ? "s_static(" : "s_delim(");
        text_quote(out, bytes);
        buf_add_text(out, ")\n");
    } else if (field->kind == FIELD_LENGTH) {
        add_length(printer, field, name);
    } else if (field->kind == FIELD_CHECKSUM) {
        buf_printf(out, "s_checksum(\"%s\", name=\"%s\", algorithm=\"%s\"",
                   covered_name(printer, field), name, field->checksum->name);
        add_endian(out, field, field->big_endian);
        buf_add_text(out, ")\n");
    } else {
        add_plain_field(printer, field, index);
    }
    if (field->kind == FIELD_TOKEN)
        add_dependency(printer, field, "\"copy\"", name);
}

static void add_fields(struct printer *printer) {
    name_fields(printer);
    find_blocks(printer);
    for (size_t i = 0; i <= printer->model->fields.len; i++) {
        VEC_EACH (block, &printer->blocks)
            printer->depth -= block->end == i && block->first < i;
        VEC_EACH (block, &printer->blocks) {
            if (block->first != i)
                continue;
            indent(printer);
            buf_printf(printer->out, "with s_block(\"%s\"):%s\n", block->name,
                       block->end > i ? "" : " pass");
            printer->depth += block->end > i;
        }
        if (i < printer->model->fields.len)
            add_field(printer, i);
    }
    free(printer->field_names);
    VEC_FREE(&printer->blocks);
}

static void add_expectation(struct buf *out, const struct message_kind *kind) {
    bool silent = kind->classes.len == 1 && strcmp(kind->classes.items[0], "silence") == 0;
    if (kind->unclassed || silent || kind->model->step->connection > 1)
        return;
    for (size_t i = 0; i < kind->classes.len; i++) {
        buf_add_text(out, i ? "|" : ", expect=r\"");
        for (const char *at = kind->classes.items[i]; *at; at++) {
            if (*at == '"' || *at == '\\')
                buf_printf(out, "\\x%02x", *at);
            else
                buf_printf(out, ispunct(*at) && *at != '_' ? "\\%c" : "%c", *at);
        }
    }
    buf_add_text(out, kind->classes.len ? "\"" : "");
}

/* Returns how many there are. */
static size_t list_names(struct printer *printer) {
    struct buf *names = &printer->names;
    size_t count = names->len = 0;
    VEC_EACH (vertex, &printer->study->vertices)
        if (vertex->kind == printer->kind)
            buf_printf(names, "%s\"%s\"", count++ ? ", " : "", vertex->name);
    if (count > 1) {
        *buf_splice(names, 0, 0, 1) = '[';
        buf_add_byte(names, ']');
    }
    return count;
}

static void add_kind(struct printer *printer, const struct message_kind *kind) {
    static const char *const calls[] = {
        [STEP_OPEN] = "s_open",   [STEP_SEND] = "s_initialize",   [STEP_ACCEPT] = "s_accept",
        [STEP_CLOSE] = "s_close", [STEP_SHUTDOWN] = "s_shutdown", [STEP_RESET] = "s_reset",
    };
    struct buf *out = printer->out;
    const struct step *step = kind->model->step;
    printer->model = kind->model;
    size_t names = list_names(printer);
    if (!names)
        return;
    buf_printf(out, "\n# Seen %zu time%s\n", kind->count, PLURAL(kind->count));
    if (names > 1)
        buf_printf(out, "for name in %s:\n", buf_text(&printer->names));
    printer->depth = names > 1;
    indent(printer);
    buf_printf(out, "%s(%s", calls[step->kind], names > 1 ? "name" : buf_text(&printer->names));
    if (step->connection > 1)
        buf_printf(out, ", connection=%u", step->connection);
    if (step->to && step->to->port)
        buf_printf(out, ", port=\"%s:%u\"", step->to->transport == TRANSPORT_UDP ? "udp" : "tcp",
                   step->to->port);
    add_expectation(out, kind);
    buf_add_text(out, ")\n");
    if (step->kind == STEP_OPEN)
        add_dependency(printer, NULL, "port_number", "port");
    add_fields(printer);
}

static void add_frame(const struct framing *framing, struct buf *out) {
    const struct number *length = &framing->length;
    size_t end = length->offset + length->width;
    buf_add_text(out, "\n\ndef frame(data):\n");
    if (length->width)
        buf_printf(out, "    return int.from_bytes(data[%zu:%zu], \"%s\") + %d\n\n", length->offset,
                   end, length->big_endian ? "big" : "little", (int)end + framing->extra);
    else
        buf_printf(out,
                   "    length = 0\n"
                   "    for at, byte in enumerate(data[%zu:%zu]):\n"
                   "        length += (byte & 0x7f) << 7 * at\n"
                   "        if byte < 0x80:\n"
                   "            return length + at + %d\n\n",
                   end, end + 4, (int)end + 1 + framing->extra);
}

static void add_replies(const struct study *study, struct buf *out) {
    static const char *const patterns[] = {
        [CODE_DIGITS] = "^\\d{3}(?=[\\W_])",
        [CODE_AFTER_VERSION] = "^[^ \\n]*/[^ \\n]* (\\d{3})[\\W_]",
        [CODE_WORD] = "^(?:[[:punct:]][A-Z_]{0,23}|[A-Z_]{1,24})",
    };
    bool framed = study->reply.framing.found;
    if (!framed && !study->code_len && !study->text_code)
        return;
    if (framed)
        add_frame(&study->reply.framing, out);
    buf_printf(out, "\ns_replies(%s", framed ? "frame=frame" : "");
    if (study->code_len)
        buf_printf(out, "%scode=(%zu, %zu)", framed ? ", " : "", study->code_at, study->code_len);
    if (study->text_code)
        buf_printf(out, "code=r\"%s\"", patterns[study->text_code]);
    buf_add_text(out, ")\n");
}

static void add_graph(const struct study *study, struct buf *out) {
    buf_add_text(out, "\n# The order in which they were seen\n");
    VEC_EACH (vertex, &study->vertices)
        if (vertex->first)
            buf_printf(out, "session.connect(\"%s\")\n", vertex->name);
    VEC_EACH (vertex, &study->vertices) {
        size_t count = vertex->next.len;
        if (count)
            buf_printf(out, "session.connect(\"%s\", %s", vertex->name, count > 1 ? "[" : "");
        for (size_t i = 0; i < count; i++)
            buf_printf(out, "\"%s\"%s", study->vertices.items[vertex->next.items[i]].name,
                       i + 1 < count ? ", "
                       : count > 1   ? "])\n"
                                     : ")\n");
    }
}

static size_t kinds_with(const struct study *study, enum field_kind wanted) {
    size_t count = 0;
    VEC_EACH (kind, &study->kinds) {
        bool has = false;
        VEC_EACH (field, &kind->model->fields)
            has |= field->kind == wanted;
        count += has;
    }
    return count;
}

void print_description(const struct study *study, struct buf *out) {
    struct printer printer = {.study = study, .out = out};
    buf_add_text(out, "# backtalk description 1\n"
                      "# Drafted by `backtalk import --describe`. It knows only what the "
                      "conversations showed.\n");
    add_replies(study, out);
    for (; printer.kind < study->kinds.len; printer.kind++)
        add_kind(&printer, &study->kinds.items[printer.kind]);
    if (printer.has_ports)
        buf_add_text(out, "\n\ndef port_number(text):\n"
                          "    high, low = (\"0,\" + text).split(\",\")[-2:]\n"
                          "    return int(high) * 256 + int(low)\n\n");
    if (kinds_with(study, FIELD_COUNTER))
        buf_add_text(&printer.dependencies,
                     "outDep(\"increment\", \"*\", \"sequence\", \"*\", \"sequence\")\n");
    if (printer.dependencies.len)
        buf_printf(out, "\n# What depends on earlier steps\n%s", buf_text(&printer.dependencies));
    add_graph(study, out);
    buf_free(&printer.dependencies);
    buf_free(&printer.names);
}

void print_summary(const struct study *study, struct buf *out) {
    static const struct {
        enum field_kind kind;
        const char *what;
    } findings[] = {
        {FIELD_LENGTH, "a length"},
        {FIELD_CHECKSUM, "a checksum"},
        {FIELD_COUNTER, "a counter"},
        {FIELD_TOKEN, "a token from a reply"},
    };
    buf_printf(out, "%zu kind%s of %s message, from %zu step%s\n", study->kinds.len,
               PLURAL(study->kinds.len), study->text ? "text" : "binary", study->samples.len,
               PLURAL(study->samples.len));
    for (size_t i = 0; i < COUNT_OF(findings); i++) {
        size_t count = kinds_with(study, findings[i].kind);
        if (count)
            buf_printf(out, "  %zu with %s\n", count, findings[i].what);
    }
}
