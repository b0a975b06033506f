#include "mutate/patch.h"

#include "mutate/lengths.h"
#include "spec/form.h"

#include <inttypes.h>

void patches_free(struct patch_set *set) {
    VEC_FREE(&set->patches);
    buf_free(&set->added);
}

void patches_begin(struct patch_set *set, const struct outline *outline, uint64_t guess) {
    set->outline = outline;
    set->guess = guess;
    set->patches.len = set->added.len = 0;
}

/* How many of the bytes from `start` to `end` the patch removes. */
static size_t removed_of(const struct patch *patch, size_t start, size_t end) {
    size_t from = MAX(start, (size_t)patch->offset);
    size_t to = MIN(end, (size_t)patch->offset + patch->removed);
    return to > from ? to - from : 0;
}

/* Takes what has been put into `added` from `added_at` on. */
static void add_patch(struct patch_set *set, size_t offset, size_t removed, uint16_t part,
                      size_t added_at) {
    size_t index = 0;
    VEC_EACH (other, &set->patches) {
        if (removed_of(other, offset, offset + removed))
            return;
        index += other->offset > offset;
    }
    *VEC_INSERT(&set->patches, index) =
        (struct patch){(uint32_t)offset, (uint32_t)removed, (uint32_t)added_at,
                       (uint32_t)(set->added.len - added_at), part};
}

void patches_replace(struct patch_set *set, const struct message_span *span, struct view bytes) {
    size_t added_at = set->added.len;
    buf_add(&set->added, view_slice(bytes, 0, span->max_len));
    add_patch(set, span->offset, span->len, span->part, added_at);
}

void patches_cut(struct patch_set *set, size_t start, size_t end) {
    add_patch(set, start, end - start, 0, set->added.len);
}

static void write_numeral(struct buf *out, enum numeral numeral, size_t width, uint64_t value) {
    static const struct node varint = {.kind = NODE_INTEGER, .format = FORMAT_VARINT, .bits = 64};
    static const struct node ber = {.kind = NODE_INTEGER, .format = FORMAT_BER, .bits = 64};
    if (numeral == NUMERAL_DECIMAL)
        buf_printf(out, "%" PRId64, (int64_t)value);
    else if (numeral == NUMERAL_VARINT || numeral == NUMERAL_BER)
        node_write_number(numeral == NUMERAL_BER ? &ber : &varint, (uint32_t)value, out);
    else
        integer_store(buf_extend(out, width), width, numeral == NUMERAL_BIG, value);
}

void patches_set_number(struct patch_set *set, const struct message_number *number,
                        uint64_t value) {
    const struct instance *fields = set->outline->fields;
    const struct node *node = fields ? instance_node(fields, number->part) : NULL;
    size_t added_at = set->added.len;
    if (node && node->kind == NODE_INTEGER)
        node_write_number(node, value & node_mask(node), &set->added);
    else if (node && !node->binary)
        node_write_number(node, (int64_t)value, &set->added);
    else
        write_numeral(&set->added, number->numeral, number->width, value);
    add_patch(set, number->offset, number->width, number->part, added_at);
}

/* By how much the patches lengthen the bytes from `start` to `end`. */
static int64_t growth_of(const struct patch_set *set, size_t start, size_t end) {
    int64_t growth = 0;
    VEC_EACH (patch, &set->patches) {
        growth -= (int64_t)removed_of(patch, start, end);
        if (patch->offset >= start && patch->offset + patch->removed <= end)
            growth += patch->added_len;
    }
    return growth;
}

/* Inner lengths come first, since one that gets wider adds to those around it. */
static void mend_lengths(struct patch_set *set) {
    static const enum numeral wider[] = {NUMERAL_BIG, NUMERAL_BIG, NUMERAL_VARINT, NUMERAL_BER};
    struct rng rng = {set->guess};
    enum numeral widened = wider[rng_below(&rng, COUNT_OF(wider))];
    for (size_t i = set->outline->numbers.len; i-- > 0;) {
        struct message_number number = set->outline->numbers.items[i];
        bool believed = rng_below(&rng, OUTLINE_CERTAIN) < number.is_length;
        int64_t growth = believed ? growth_of(set, number.start, number.end) : 0;
        if (number.width == 1 && number.numeral == NUMERAL_BIG && number.value <= 0x7f)
            number.numeral = widened;
        if (growth)
            patches_set_number(set, &number, number.value + (uint64_t)growth);
    }
}

static void splice(struct buf *bytes, size_t offset, size_t removed, struct view added) {
    uint8_t *gap = buf_splice(bytes, offset, removed, added.len);
    if (added.len)
        memcpy(gap, added.data, added.len);
}

static struct view added_by(const struct patch_set *set, const struct patch *patch) {
    return view_slice(buf_view(&set->added), patch->added_at, patch->added_len);
}

/* A patch changes nothing before itself, so there the original's offsets still hold. */
static bool patch_field(const struct patch_set *set, const struct patch *patch, size_t index,
                        struct edited_message out) {
    const struct part *original = &set->outline->fields->parts.items[index];
    const struct node *node = instance_node(out.fields, index);
    size_t removed = removed_of(patch, original->offset, original->offset + original->len);
    struct view added = index == patch->part ? added_by(set, patch) : view_of(NULL, 0);
    if (!node_is_field(node) || (!removed && !added.len))
        return true;
    buf_set(out.bytes, instance_bytes_of(out.fields, index));
    splice(out.bytes, patch->offset - MIN(patch->offset, original->offset), removed, added);
    if (added.len)
        node_fit(node, out.bytes);
    out.fields->parts.items[index].kept |= node->rule != NULL;
    return instance_set_bytes(out.fields, index, buf_view(out.bytes));
}

static bool patch_fields(const struct patch_set *set, struct edited_message out) {
    instance_copy(out.fields, set->outline->fields);
    VEC_EACH (patch, &set->patches)
        for (size_t i = 0; i < out.fields->parts.len; i++)
            if (!patch_field(set, patch, i, out))
                return false;
    return true;
}

bool patches_apply(struct patch_set *set, size_t max_len, struct edited_message out) {
    const struct outline *outline = set->outline;
    if (!outline->fields)
        mend_lengths(set);
    if (outline->bytes.len + (size_t)growth_of(set, 0, outline->bytes.len) > max_len)
        return false;
    if (outline->fields)
        return patch_fields(set, out);
    buf_set(out.bytes, outline->bytes);
    VEC_EACH (patch, &set->patches)
        splice(out.bytes, patch->offset, patch->removed, added_by(set, patch));
    return true;
}
