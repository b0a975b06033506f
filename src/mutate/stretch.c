#include "mutate/stretch.h"

#include "mutate/fields.h"
#include "spec/form.h"

#include <ctype.h>

enum { MAX_REPEATED_PARTS = 2048, SPARE_BYTES = 64 };

#define BYTES(literal)                                                                             \
    { (const uint8_t *)(literal), sizeof(literal) - 1 }

struct view filler_draw(struct rng *rng) {
    static const struct view fillers[] = {
        /* Escaped in nearly every notation. Repeats are weights. */
        BYTES("\0"),
        BYTES("\0"),
        BYTES("\x01"),
        BYTES("\xff"),
        BYTES("\xff"),
        BYTES("\x80"),
        BYTES("\\"),
        BYTES("\\"),
        BYTES("\""),
        BYTES("\""),
        /* Escaped in shells, SQL, XML, URLs, paths and names, or replaced by more. */
        BYTES("'"),
        BYTES("<"),
        BYTES("&"),
        BYTES("%"),
        BYTES(" "),
        BYTES("\t"),
        BYTES("\n"),
        BYTES("\r"),
        BYTES("."),
        BYTES("/"),
        BYTES("*"),
        BYTES("~"),
        BYTES("$"),
        /* Decoded first, and escaped after a check. */
        BYTES("%ff"),
        BYTES("%22"),
        /* Longer in UTF-16 or as \u escapes, in lower case, and once normalised. */
        BYTES("\xf0\x9f\x98\x80"),
        BYTES("\xc8\xba"),
        BYTES("\xef\xb7\xba"),
    };
    return fillers[rng_below(rng, COUNT_OF(fillers))];
}

void filler_write(struct view filler, size_t len, struct buf *out) {
    if (!len || !filler.len)
        return;
    uint8_t *start = buf_extend(out, len);
    memcpy(start, filler.data, MIN(filler.len, len));
    for (size_t done = filler.len; done < len; done *= 2)
        memcpy(start + done, start, MIN(done, len - done));
}

bool stretch_draw_growth(struct stretch *stretch, const struct outline *outline, struct rng *rng) {
    const struct message_span *span = outline_draw_span(outline, rng);
    if (!span || span->max_len == span->len)
        return false;
    *stretch = (struct stretch){STRETCH_GROW, rng_next(rng), span->max_len - span->len, *span};
    return true;
}

/* What stands before a token, now and then with the token before that, as in "k=v&k=v". */
static struct view draw_separator(const struct outline *outline, const struct message_span *span,
                                  struct rng *rng) {
    static const char usual[] = " ,/;&.";
    const uint8_t *bytes = outline->bytes.data;
    if (span->len && !isalnum(bytes[span->offset + span->len - 1]) &&
        (span->len == 1 || bytes[span->offset + span->len - 1] == '\n'))
        return view_of(NULL, 0); /* a mark or a line */
    if (!span->offset || isalnum(bytes[span->offset - 1]) || rng_one_in(rng, 4))
        return view_of(&usual[rng_below(rng, sizeof usual - 1)], 1);
    size_t start = span->offset - 1;
    if (start && rng_one_in(rng, 4))
        for (start--; start && isalnum(bytes[start]);)
            start--;
    return view_of(bytes + start, span->offset - start);
}

/* In binary, a counted span comes with its length, and perhaps with a type before that. */
static struct view draw_header(const struct outline *outline, const struct message_span *span,
                               struct rng *rng) {
    const size_t widths[] = {span->prefix, span->prefix, 1, span->prefix + 1U, span->prefix + 2U};
    size_t width = MIN(widths[rng_below(rng, COUNT_OF(widths))], (size_t)span->offset);
    return view_slice(outline->bytes, span->offset - width, width);
}

struct stretch stretch_repeating(const struct outline *outline, const struct message_span *span,
                                 struct rng *rng) {
    struct stretch stretch = {STRETCH_REPEAT_SPAN, rng_next(rng), .span = *span};
    stretch.separator = (span->prefix ? draw_header : draw_separator)(outline, span, rng);
    stretch.max_count = (span->max_len - span->len) / stretch_unit_len(&stretch);
    return stretch;
}

/* A part that holds optional ones, mostly one that may hold several. False if there is none. */
static bool draw_list(const struct instance *fields, size_t *list, struct rng *rng) {
    size_t total = 0;
    for (size_t i = 0; i < fields->parts.len; i++) {
        const struct node *node = instance_node(fields, i);
        size_t weight = node->kind != NODE_CHOICE || node->role != ROLE_CONTENT ? 0
                        : node->max > 1                                         ? 8
                                                                                : 1;
        if (rng_below(rng, total += weight) < weight)
            *list = i;
    }
    return total;
}

bool stretch_draw_repetition(struct stretch *stretch, const struct outline *outline,
                             struct rng *rng) {
    *stretch = (struct stretch){STRETCH_REPEAT_PART, rng_next(rng), MAX_REPEATED_PARTS};
    if (outline->fields && !rng_one_in(rng, outline->text ? 2 : 8) &&
        draw_list(outline->fields, &stretch->list, rng))
        return true;
    const struct message_span *span = outline_draw_span(outline, rng);
    if (!span || span->max_len == span->len)
        return false;
    *stretch = stretch_repeating(outline, span, rng);
    return true;
}

size_t stretch_unit_len(const struct stretch *stretch) {
    if (stretch->kind != STRETCH_REPEAT_SPAN)
        return 1;
    size_t copy = stretch->name.len ? stretch->name.len : stretch->span.len;
    return MAX(stretch->separator.len + copy, (size_t)1);
}

/* What a repeated span or field says, in place of `old`. */
static void write_copy(const struct stretch *stretch, struct view old, struct buf *out) {
    if (stretch->filler.len)
        filler_write(stretch->filler, MAX(old.len, stretch->filler.len), out);
    else
        buf_add(out, stretch->name.len ? stretch->name : old);
}

/* A span mostly grows at its end, by more of what it has there. A name's end often has to stay as
 * it is, so some grow at their start. The most that a filler can do is to replace it all. */
static void write_grown(const struct stretch *stretch, struct view old, size_t count,
                        struct buf *out) {
    struct rng rng = {stretch->guess};
    bool at_start = rng_one_in(&rng, 4);
    struct view filler = view_slice(old, at_start ? 0 : old.len - 1, 1);
    if (!filler.len || !isalnum(filler.data[0]))
        filler = view_of_text("A");
    if (stretch->filler.len)
        filler = stretch->filler;
    if (stretch->filler.len && rng_one_in(&rng, 2)) {
        filler_write(filler, old.len + count, out);
        return;
    }
    filler_write(filler, at_start ? count : 0, out);
    buf_add(out, old);
    filler_write(filler, at_start ? 0 : count, out);
}

static void write_repeated(const struct stretch *stretch, struct view old, size_t count,
                           struct buf *out) {
    size_t start = out->len;
    buf_add(out, stretch->separator);
    write_copy(stretch, old, out);
    size_t unit = out->len - start;
    size_t total = MIN(unit * (count + 1), (size_t)TALK_MAX_MESSAGE + unit);
    buf_extend(out, total - unit);
    for (size_t done = unit; done < total; done *= 2)
        memcpy(out->data + start + done, out->data + start, MIN(done, total - done));
    buf_splice(out, start, stretch->separator.len, 0);
}

void stretch_write_span(const struct stretch *stretch, const struct outline *outline, size_t count,
                        struct buf *out) {
    (stretch->kind == STRETCH_GROW ? write_grown : write_repeated)(
        stretch, outline_view(outline, &stretch->span), count, out);
}

/* One of the list's items, or a new one. False if there is no room for that. */
static bool draw_item(struct instance *fields, size_t list, size_t *item, struct rng *rng) {
    const struct part *parts = fields->parts.items;
    size_t seen = 0;
    for (size_t at = list + 1; at < parts[list].end; at = parts[at].end)
        if (rng_one_in(rng, ++seen))
            *item = at;
    if (seen && !rng_one_in(rng, 4))
        return true;
    *item = list + 1;
    return instance_insert(fields, list, *item, choice_draw_alternative(fields, list, rng));
}

/* Puts the stretch's filler or name into one of the item's free strings. */
static void rewrite_item(const struct stretch *stretch, size_t item, struct rng *rng,
                         struct edited_message out) {
    size_t field = 0;
    size_t seen = 0;
    for (size_t i = item; i < out.fields->parts.items[item].end; i++) {
        const struct node *node = instance_node(out.fields, i);
        if (node->kind == NODE_STRING && node->role == ROLE_CONTENT && !node->rule &&
            !node->closed && rng_one_in(rng, ++seen))
            field = i;
    }
    if (!seen)
        return;
    const struct node *node = instance_node(out.fields, field);
    out.bytes->len = 0;
    write_copy(stretch, instance_bytes_of(out.fields, field), out.bytes);
    if (node->max_len)
        out.bytes->len = MIN(out.bytes->len, (size_t)node->max_len);
    node_fit(node, out.bytes);
    instance_set_bytes(out.fields, field, buf_view(out.bytes));
}

/* Leaves some room for lengths that grow wider. */
static size_t count_that_fits(size_t len, size_t unit_len, size_t max_len) {
    return (max_len - MIN(max_len, len + SPARE_BYTES)) / MAX(unit_len, (size_t)1);
}

/* The copies go in front of the item's first field, as bytes of that field. So there can be more of
 * them than an instance has parts, and the lengths around them are still computed. */
static bool repeat_as_bytes(size_t item, size_t count, struct edited_message out) {
    instance_render(out.fields, NULL);
    size_t field = item, end = out.fields->parts.items[item].end;
    while (field < end && !node_is_field(instance_node(out.fields, field)))
        field++;
    if (field == end)
        return false;
    struct view copy = instance_bytes_of(out.fields, item);
    out.bytes->len = 0;
    filler_write(copy, count * copy.len, out.bytes);
    buf_add(out.bytes, instance_bytes_of(out.fields, field));
    out.fields->parts.items[field].kept = instance_node(out.fields, field)->rule;
    return instance_set_bytes(out.fields, field, buf_view(out.bytes));
}

static bool repeat_part(const struct stretch *stretch, const struct outline *outline, size_t count,
                        size_t max_len, struct edited_message out) {
    struct rng rng = {stretch->guess};
    size_t item = 0;
    instance_copy(out.fields, outline->fields);
    if (!draw_item(out.fields, stretch->list, &item, &rng))
        return false;
    rewrite_item(stretch, item, &rng, out);
    size_t item_len = out.fields->parts.items[item].len;
    if (count == STRETCH_TO_THE_FULL)
        return repeat_as_bytes(item, count_that_fits(out.fields->bytes.len, item_len, max_len),
                               out);
    if (out.fields->bytes.len + count * item_len > max_len)
        return false;
    if (!instance_duplicate(out.fields, item, count))
        return false;
    instance_settle(out.fields);
    return true;
}

bool stretch_apply(const struct stretch *stretch, const struct outline *outline, size_t count,
                   size_t max_len, struct patch_set *set, struct edited_message out) {
    if (stretch->kind == STRETCH_REPEAT_PART)
        return repeat_part(stretch, outline, count, max_len, out);
    if (count == STRETCH_TO_THE_FULL)
        count = MIN(stretch->max_count,
                    count_that_fits(outline->bytes.len, stretch_unit_len(stretch), max_len));
    struct message_span span = stretch->span;
    out.bytes->len = 0;
    /* The copies of a counted span stand beside it, and so are no part of what its length counts.
     */
    if (stretch->kind == STRETCH_REPEAT_SPAN && span.prefix) {
        buf_add(out.bytes, stretch->separator);
        span.offset -= (uint32_t)stretch->separator.len;
        span.len += (uint32_t)stretch->separator.len;
    }
    stretch_write_span(stretch, outline, count, out.bytes);
    patches_begin(set, outline, stretch->guess);
    patches_replace(set, &span, buf_view(out.bytes));
    return patches_apply(set, max_len, out);
}
