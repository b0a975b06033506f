/* Finds a checksum by trying each function, at each place, over each likely range. */
#include "base/map.h"
#include "draft/study.h"

enum {
    MAX_OFFSET = 32,
    MAX_STUDIED = 32,
    EVIDENCE_BITS = 32, /* against about 2^14 guesses */
};

bool seal_field(const struct seal *seal, struct view message, struct field *field) {
    size_t width = seal->checksum ? seal->checksum->width : 0;
    if (!width || message.len < width + (seal->trailing ? 0 : seal->offset))
        return false;
    *field = (struct field){
        .kind = FIELD_CHECKSUM,
        .offset = seal->trailing ? message.len - width : seal->offset,
        .len = width,
        .from = seal->start,
        .big_endian = seal->big_endian,
        .checksum = seal->checksum,
    };
    field->to = seal->covers_rest ? message.len : field->offset;
    if (field->from > field->to)
        return false;

    uint64_t stated;
    struct buf zeroed = {0};
    number_read(&(struct number){field->offset, width, seal->big_endian}, message, &stated);
    buf_set(&zeroed, message);
    memset(zeroed.data + field->offset, 0, width);
    struct view covered = view_of(zeroed.data + field->from, field->to - field->from);
    bool right = seal->checksum->of(seal->checksum, covered) == stated;
    buf_free(&zeroed);
    return right;
}

/* Only different values count as evidence. One message in eight may be damaged. */
static bool is_borne(const struct seal *seal, const piece_list *messages) {
    struct map values = {0};
    size_t failures = 0;
    for (size_t i = 0; i < messages->len && failures * 8 <= messages->len; i++) {
        struct view message = messages->items[i].bytes;
        struct field field;
        if (!seal_field(seal, message, &field))
            failures++;
        else if (field.to - field.from > field.len)
            map_add(&values, view_hash(view_slice(message, field.offset, field.len), 0), 0);
    }
    bool borne =
        failures * 8 <= messages->len && values.len * seal->checksum->width * 8 >= EVIDENCE_BITS;
    map_free(&values);
    return borne;
}

static bool find_place(struct seal *seal, const piece_list *messages) {
    seal->trailing = true;
    for (seal->start = 0; seal->start <= MAX_OFFSET; seal->start++)
        if (is_borne(seal, messages))
            return true;
    seal->trailing = false;
    for (seal->offset = 0; seal->offset <= MAX_OFFSET; seal->offset++) {
        seal->start = 0;
        seal->covers_rest = false;
        if (is_borne(seal, messages))
            return true;
        seal->covers_rest = true;
        for (size_t end = seal->offset + seal->checksum->width; seal->start <= MAX_OFFSET + 8;
             seal->start = MAX(seal->start + 1, end))
            if (is_borne(seal, messages))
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

struct seal seal_find(const piece_list *messages) {
    piece_list chosen = {0};
    struct map seen = {0};
    VEC_EACH (message, messages)
        if (chosen.len < MAX_STUDIED && map_add(&seen, view_hash(message->bytes, 0), 0))
            VEC_PUSH(&chosen, *message);
    if (chosen.len)
        qsort(chosen.items, chosen.len, sizeof *chosen.items, shortest_first);

    struct seal seal = {0};
    for (const struct checksum *checksum = checksums; checksum->name && !seal.checksum;
         checksum++) {
        for (size_t order = 0; order < MIN(checksum->width, (size_t)2) && !seal.checksum; order++) {
            struct seal tried = {.checksum = checksum, .big_endian = order == 0};
            if (find_place(&tried, &chosen))
                seal = tried;
        }
    }
    map_free(&seen);
    VEC_FREE(&chosen);
    return seal;
}
