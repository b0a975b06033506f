/* Finds what the first bytes of messages say: which command they are, and how many came before. */
#include "draft/study.h"

#include <ctype.h>

enum { MAX_HEADER = 32, MAX_STUDIED = 256, PAST_LENGTH = 6, PLAIN_HEADER = 8, SMALL = 0x20 };

static uint64_t bits_at(size_t offset, size_t len) {
    return offset < MAX_HEADER ? ((UINT64_C(1) << len) - 1) << offset : 0;
}

static uint64_t taken_by_frame(const struct header_layout *layout) {
    const struct number *length = &layout->framing.length;
    const struct checksum_layout *sum = &layout->sum;
    return (layout->framing.found ? bits_at(length->offset, MAX(length->width, (size_t)1)) : 0) |
           (sum->checksum && !sum->trailing ? bits_at(sum->offset, sum->checksum->width) : 0);
}

/* The offsets that nearly every message has before its trailer. */
static size_t header_len(const struct header_layout *layout, const piece_list *messages) {
    const struct checksum_layout *sum = &layout->sum;
    size_t trailer = sum->checksum && sum->trailing ? sum->checksum->width : 0, len = 0;
    for (size_t shorter = 0; len < MAX_HEADER; len++) {
        shorter = 0;
        VEC_EACH (message, messages)
            shorter += message->bytes.len <= len + trailer;
        if (shorter * 10 > messages->len || !messages->len)
            break;
    }
    return len;
}

bool counts_up(const piece_list *messages, counter_reader *read, const void *place, uint64_t max) {
    size_t rises = 0;
    for (size_t i = 1; i < messages->len; i++) {
        const struct piece *now = &messages->items[i], *before = now - 1;
        uint64_t was, is;
        if (now->conversation != before->conversation)
            continue;
        if (!read(place, before->bytes, &was) || !read(place, now->bytes, &is) ||
            is != (was == max ? 0 : was + 1))
            return false;
        rises++;
    }
    return rises >= 2;
}

static bool read_number(const void *number, struct view message, uint64_t *value) {
    return number_read(number, message, value) > 0;
}

/* Takes the last that fits: commands that were sent in their order also count up, and come first.
 */
static bool find_counter(struct header_layout *layout, const piece_list *messages, uint64_t taken) {
    bool big_endian = !layout->framing.found || layout->framing.length.big_endian;
    size_t len = header_len(layout, messages);
    for (size_t end = len; end > 0; end--) {
        for (size_t width = 4; width > 0; width /= 2) {
            if (big_endian ? width > end : end - 1 + width > len)
                continue;
            layout->counter =
                (struct number){big_endian ? end - width : end - 1, width, big_endian};
            if (!(taken & bits_at(layout->counter.offset, width)) &&
                counts_up(messages, read_number, &layout->counter, UINT64_MAX >> (64 - 8 * width)))
                return true;
        }
    }
    return false;
}

/* How a byte varies over the messages. */
struct column {
    size_t values;
    uint8_t low, high, bits;
    bool letters;
};

static struct column column_at(const piece_list *messages, size_t offset) {
    struct column column = {.low = UINT8_MAX, .letters = true};
    bool seen[256] = {0};
    VEC_EACH (message, messages) {
        if (offset >= message->bytes.len)
            continue;
        uint8_t byte = message->bytes.data[offset];
        column.values += !seen[byte];
        seen[byte] = true;
        column.low = MIN(column.low, byte);
        column.high = MAX(column.high, byte);
        column.bits |= byte;
        column.letters &= isupper(byte) != 0;
    }
    return column;
}

/* People number their commands, and random bytes are spread out. */
static bool may_be_command(struct column column, size_t count) {
    return column.values > 1 && (column.values * 2 <= count || column.high - column.low < SMALL ||
                                 !(column.bits & 0x0c) || column.letters);
}

/* How much more often messages are equally long when they agree at the offset. */
static double tells_length(const piece_list *messages, size_t offset) {
    double pairs = 0, equal = 0, agreeing = 0, both = 0;
    for (size_t i = 0; i < MIN(messages->len, (size_t)MAX_STUDIED); i++) {
        for (size_t k = 0; k < i; k++) {
            struct view a = messages->items[i].bytes, b = messages->items[k].bytes;
            bool agree = view_equals(view_slice(a, offset, 1), view_slice(b, offset, 1));
            pairs++;
            equal += a.len == b.len;
            agreeing += agree;
            both += agree && a.len == b.len;
        }
    }
    return pairs ? both - agreeing * equal / pairs : 0;
}

/* The first that tells a third as much as the best. A lone byte before the length always may. */
static bool find_command(struct header_layout *layout, const piece_list *messages, uint64_t taken) {
    const struct number *length = &layout->framing.length;
    size_t reach = layout->framing.found ? length->offset + length->width + PAST_LENGTH : 0;
    size_t len = MIN(header_len(layout, messages), MAX(reach, (size_t)PLAIN_HEADER));
    double tells[MAX_HEADER], best = 0;
    for (size_t at = 0; at < len; at++) {
        struct column column = column_at(messages, at);
        bool lone = layout->framing.found && at + 1 == length->offset && column.values > 1 &&
                    (at == 0 || column_at(messages, at - 1).values == 1);
        bool fit = !(taken >> at & 1) && (lone || may_be_command(column, messages->len));
        tells[at] = fit ? MAX(tells_length(messages, at), 0.0) : -1;
        best = MAX(best, tells[at]);
    }
    for (layout->command_at = 0; layout->command_at < len; layout->command_at++)
        if (tells[layout->command_at] >= best / 3)
            return true;
    return false;
}

void header_find(struct header_layout *layout, const piece_list *messages, uint64_t taken) {
    taken |= taken_by_frame(layout);
    layout->counts = find_counter(layout, messages, taken);
    struct number *counter = &layout->counter;
    uint64_t counted = layout->counts ? bits_at(counter->offset, counter->width) : 0;
    layout->has_command = find_command(layout, messages, taken | counted);
    bool in_payload = layout->has_command && layout->command_at > counter->offset &&
                      column_at(messages, layout->command_at).low >= 'a';
    if (layout->counts && (!layout->has_command || in_payload) &&
        column_at(messages, counter->offset + (counter->big_endian ? counter->width - 1 : 0)).high <
            SMALL) {
        layout->counts = false; /* what counts up can only be the commands themselves */
        layout->has_command = true;
        layout->command_at = counter->offset + (counter->big_endian ? counter->width - 1 : 0);
    }
}

static bool has_status_at(struct view reply, size_t at) {
    struct view code = view_slice(reply, at, 4);
    return code.len == 4 && isdigit(code.data[0]) && isdigit(code.data[1]) &&
           isdigit(code.data[2]) && !isalnum(code.data[3]);
}

/* The class of a text reply, as the pattern that print.c writes for this `code` will find it. */
static struct view text_class(enum text_code code, struct view reply) {
    size_t len = 0, space = view_find(reply, view_of_text(" "));
    if (code == CODE_DIGITS && has_status_at(reply, 0))
        return view_slice(reply, 0, 3);
    if (code == CODE_AFTER_VERSION && space != SIZE_MAX && has_status_at(reply, space + 1) &&
        memchr(reply.data, '/', space) && !memchr(reply.data, '\n', space))
        return view_slice(reply, space + 1, 3);
    if (code != CODE_WORD || !reply.len)
        return view_of(NULL, 0);
    len = ispunct(reply.data[0]) != 0;
    while (len < MIN(reply.len, (size_t)24) && (isupper(reply.data[len]) || reply.data[len] == '_'))
        len++;
    return view_slice(reply, 0, len);
}

static enum text_code find_text_code(const piece_list *replies) {
    for (enum text_code code = CODE_DIGITS; code <= CODE_WORD; code++) {
        size_t classed = 0;
        VEC_EACH (reply, replies)
            classed += text_class(code, reply->bytes).len > 0;
        if (classed * 4 > replies->len * (code == CODE_WORD ? 2 : 3))
            return code;
    }
    return CODE_NONE;
}

/* A status that is always "fine" in the recordings shows only as a small constant. */
static bool may_be_status(const struct study *study, size_t at, uint64_t taken) {
    struct column column = column_at(&study->heard, at);
    return at >= study->magic_len && at < header_len(&study->reply, &study->heard) &&
           !(taken >> at & 1) && column.values <= 2 && column.low <= 1;
}

void header_find_code(struct study *study) {
    struct header_layout *reply = &study->reply;
    if (study->text) {
        study->text_code = find_text_code(&study->heard);
        return;
    }
    const struct number *counter = &study->request.counter;
    uint64_t taken = study->request.counts ? bits_at(counter->offset, counter->width) : 0;
    header_find(reply, &study->heard, 0);
    taken = taken_by_frame(reply) |
            (reply->counts ? bits_at(reply->counter.offset, reply->counter.width) : taken);
    if (reply->has_command) {
        study->code_at = reply->command_at;
        study->code_len = may_be_status(study, reply->command_at + 1, taken) ? 2 : 1;
        return;
    }
    for (size_t at = 0; at < PLAIN_HEADER && !study->code_len; at++) {
        struct column column = column_at(&study->heard, at);
        bool constant = column.values == 1 && at >= study->magic_len && !(taken >> at & 1);
        study->code_at = at;
        study->code_len = constant && at < header_len(reply, &study->heard);
    }
    if (study->code_len && may_be_status(study, study->code_at + 1, taken))
        study->code_len++;
}

void header_class(const struct study *study, struct view reply, struct buf *out) {
    if (study->text)
        buf_add(out, text_class(study->text_code, reply));
    else if (study->code_at + study->code_len <= reply.len)
        for (size_t i = 0; i < study->code_len; i++)
            buf_printf(out, "%02x", reply.data[study->code_at + i]);
}
