/* Finds the length field by which a stream falls into the pieces in which it was written. */
#include "base/reader.h"
#include "draft/study.h"

enum { MAX_OFFSET = 24, MAX_EXTRA = 40, MAX_STUDIED = 512, MAX_VARINT = 4 };

size_t number_read(const struct number *number, struct view bytes, uint64_t *value) {
    struct reader reader = {view_slice(bytes, number->offset, SIZE_MAX)};
    *value = 0;
    if (number->width)
        return reader_uint(&reader, number->width, number->big_endian, value) ? number->width : 0;
    for (size_t i = 0; i < MIN(reader.rest.len, (size_t)MAX_VARINT); i++) {
        *value |= (uint64_t)(reader.rest.data[i] & 0x7f) << 7 * i;
        if (reader.rest.data[i] < 0x80)
            return i + 1;
    }
    return 0;
}

size_t framing_measure(const struct framing *framing, struct view bytes) {
    uint64_t value;
    size_t width = number_read(&framing->length, bytes, &value);
    int64_t rest = (int64_t)value + framing->extra;
    size_t len = framing->length.offset + width + (size_t)rest;
    return width && rest >= 0 && len <= bytes.len ? len : 0;
}

/* The writes, end to end. */
struct joined_writes {
    struct buf bytes;
    VEC(struct write {
        size_t end;
        bool ends_stretch;
    }) writes;
};

struct fit {
    long score; /* the cuts at the end of a write, less half of the others */
    size_t stretches, failures;
    size_t first_len;
    bool varies;
};

static void fit_stretch(const struct framing *framing, const struct joined_writes *stream,
                        size_t at, const struct write *write, const struct write *last,
                        struct fit *fit) {
    struct fit with = *fit;
    for (size_t len; at < last->end; at += len) {
        len = framing_measure(framing, view_slice(buf_view(&stream->bytes), at, last->end - at));
        if (!len) {
            fit->failures++;
            return;
        }
        while (write->end < at + len)
            write++;
        with.score += write->end == at + len ? 2 : -1;
        with.varies |= with.first_len && len != with.first_len;
        with.first_len = with.first_len ? with.first_len : len;
    }
    *fit = with;
}

/* 0 unless nine stretches in ten fall into whole messages, and those differ in length. */
static long score(const struct framing *framing, const struct joined_writes *stream,
                  size_t stretches) {
    struct fit fit = {0};
    const struct write *first = stream->writes.items;
    size_t at = 0;
    VEC_EACH (write, &stream->writes) {
        if (!write->ends_stretch)
            continue;
        fit_stretch(framing, stream, at, first, write, &fit);
        if (fit.failures * 10 > stretches)
            return 0;
        first = write + 1;
        at = write->end;
    }
    return fit.varies ? fit.score : 0;
}

struct framing framing_find(const piece_list *writes) {
    /* Of those that fit equally well, the first wins: zeros beside a length are its upper bytes. */
    static const struct number formats[] = {
        {0, 4, true}, {0, 4, false}, {0, 2, true}, {0, 2, false},
        {0, 1, true}, {0, 0, true},  {0, 3, true}, {0, 3, false},
    };
    struct joined_writes stream = {0};
    size_t stretches = 0;
    for (size_t i = 0; i < writes->len && stretches < MAX_STUDIED; i++) {
        const struct piece *write = &writes->items[i];
        bool last = i + 1 == writes->len || write[1].conversation != write->conversation;
        buf_add(&stream.bytes, write->bytes);
        VEC_PUSH(&stream.writes, (struct write){stream.bytes.len, last});
        stretches += last;
    }

    struct framing best = {0};
    long best_score = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct framing tried = {true, formats[i], 0};
        for (; tried.length.offset <= MAX_OFFSET; tried.length.offset++) {
            tried.extra = -(int)(tried.length.offset + tried.length.width);
            for (; tried.extra <= MAX_EXTRA; tried.extra++) {
                long got = score(&tried, &stream, stretches);
                if (got > best_score) {
                    best = tried;
                    best_score = got;
                }
            }
        }
    }
    buf_free(&stream.bytes);
    VEC_FREE(&stream.writes);
    return best;
}

/* Returns 0 unless the bytes are whole messages. */
static size_t count_messages(const struct framing *framing, struct view bytes) {
    size_t count = 0;
    for (size_t len; (len = framing_measure(framing, bytes)); count++)
        bytes = view_slice(bytes, len, SIZE_MAX);
    return bytes.len ? 0 : count;
}

bool framing_fits(const struct framing *framing, const piece_list *writes) {
    size_t failures = 0;
    VEC_EACH (write, writes)
        failures += !framing->found || !count_messages(framing, write->bytes);
    return failures * 10 < writes->len;
}

/* Replaces the steps from `first` to `last` with the messages in their bytes. */
static void recut_stretch(const struct framing *framing, struct talk *talk, size_t first,
                          size_t *last, struct view bytes) {
    for (; *last > first; --*last) {
        step_free(&talk->steps.items[first]);
        VEC_REMOVE(&talk->steps, first);
    }
    for (size_t len; (len = framing_measure(framing, bytes)) < bytes.len; ++*last) {
        struct step *step = VEC_INSERT(&talk->steps, *last);
        *step = (struct step){.kind = STEP_SEND, .connection = 1};
        buf_set(&step->data, view_slice(bytes, 0, len));
        bytes = view_slice(bytes, len, SIZE_MAX);
    }
    buf_set(&talk->steps.items[*last].data, bytes);
}

void framing_recut(const struct framing *framing, struct talk *talk) {
    struct buf bytes = {0};
    for (size_t first = 0, i = 0; i < talk->steps.len; i++) {
        const struct step *step = &talk->steps.items[i];
        buf_add(&bytes, buf_view(&step->data));
        size_t count = step_is_main_message(step) ? count_messages(framing, buf_view(&bytes)) : 0;
        if (!count && step_is_main_message(step) && !step->replies.len &&
            bytes.len < DRAFT_MAX_BYTES)
            continue;
        if (count && talk->steps.len + count <= TALK_MAX_STEPS && bytes.len <= TALK_MAX_MESSAGE)
            recut_stretch(framing, talk, first, &i, buf_view(&bytes));
        first = i + 1;
        bytes.len = 0;
    }
    buf_free(&bytes);
}
