/* Finds a checksum by trying each function, at each place, over each likely range. */
#include "base/map.h"
#include "draft/study.h"

enum {
    MAX_OFFSET = 32,
    MAX_STUDIED = 32,
    EVIDENCE_BITS = 32, /* against about 2^14 guesses */
};

bool checksum_layout_field(const struct checksum_layout *sum, struct view message,
                           struct field *field) {
    size_t width = sum->checksum ? sum->checksum->width : 0;
    if (!width || message.len < width + (sum->trailing ? 0 : sum->offset))
        return false;
    *field = (struct field){
        .kind = FIELD_CHECKSUM,
        .offset = sum->trailing ? message.len - width : sum->offset,
        .len = width,
        .from = sum->start,
        .big_endian = sum->big_endian,
        .checksum = sum->checksum,
    };
    field->to = sum->covers_rest ? message.len : field->offset;
    if (field->from > field->to)
        return false;

    uint64_t stated;
    struct buf zeroed = {0};
    number_read(&(struct number){field->offset, width, sum->big_endian}, message, &stated);
    buf_set(&zeroed, message);
    memset(zeroed.data + field->offset, 0, width);
    struct view covered = view_of(zeroed.data + field->from, field->to - field->from);
    bool right = sum->checksum->of(sum->checksum, covered) == stated;
    buf_free(&zeroed);
    return right;
}

/* Only different values count as evidence. One message in eight may be damaged. */
static bool fits_messages(const struct checksum_layout *sum, const piece_list *messages) {
    struct map values = {0};
    size_t failures = 0;
    for (size_t i = 0; i < messages->len && failures * 8 <= messages->len; i++) {
        struct view message = messages->items[i].bytes;
        struct field field;
        if (!checksum_layout_field(sum, message, &field))
            failures++;
        else if (field.to - field.from > field.len)
            map_add(&values, view_hash(view_slice(message, field.offset, field.len), 0), 0);
    }
    bool borne =
        failures * 8 <= messages->len && values.len * sum->checksum->width * 8 >= EVIDENCE_BITS;
    map_free(&values);
    return borne;
}

static bool find_place(struct checksum_layout *sum, const piece_list *messages) {
    sum->trailing = true;
    for (sum->start = 0; sum->start <= MAX_OFFSET; sum->start++)
        if (fits_messages(sum, messages))
            return true;
    sum->trailing = false;
    for (sum->offset = 0; sum->offset <= MAX_OFFSET; sum->offset++) {
        sum->start = 0;
        sum->covers_rest = false;
        if (fits_messages(sum, messages))
            return true;
        sum->covers_rest = true;
        for (size_t end = sum->offset + sum->checksum->width; sum->start <= MAX_OFFSET + 8;
             sum->start = MAX(sum->start + 1, end))
            if (fits_messages(sum, messages))
                return true;
    }
    return false;
}

static int shortest_first(const void *a, const void *b) {
    struct view left = ((const struct piece *)a)->bytes, right = ((const struct piece *)b)->bytes;
    if (left.len != right.len)
        return left.len < right.len ? -1 : 1;
    return left.len ? memcmp(left.data, right.data, left.len) : 0;
}

struct checksum_layout checksum_layout_find(const piece_list *messages) {
    piece_list chosen = {0};
    struct map seen = {0};
    VEC_EACH (message, messages)
        if (chosen.len < MAX_STUDIED && map_add(&seen, view_hash(message->bytes, 0), 0))
            VEC_PUSH(&chosen, *message);
    if (chosen.len)
        qsort(chosen.items, chosen.len, sizeof *chosen.items, shortest_first);

    struct checksum_layout sum = {0};
    for (const struct checksum *checksum = checksums; checksum->name && !sum.checksum; checksum++) {
        for (size_t order = 0; order < MIN(checksum->width, (size_t)2) && !sum.checksum; order++) {
            struct checksum_layout tried = {.checksum = checksum, .big_endian = order == 0};
            if (find_place(&tried, &chosen))
                sum = tried;
        }
    }
    map_free(&seen);
    VEC_FREE(&chosen);
    return sum;
}
