#include "mutate/bytes.h"

#include "mutate/lengths.h"

#include <ctype.h>

enum { MAX_DELTA = 35, MAX_BLOCK = 256, MAX_NUMBER_DIGITS = 21 };

enum mending { MEND_NOTHING, MEND_OUTER, MEND_NESTED };

struct havoc {
    struct buf *data;
    const struct byte_sources *sources;
    struct rng *rng;
    size_t max_len;
    enum mending mending;
    bool text;
};

static size_t below(const struct havoc *h, size_t limit) {
    return rng_below(h->rng, limit);
}

/* Replaces `removed` bytes with `added` unset ones. NULL if the result would be too long. */
static uint8_t *resize(const struct havoc *h, size_t at, size_t removed, size_t added) {
    if (added > removed && h->data->len - removed + added > h->max_len)
        return NULL;
    uint8_t *gap = buf_splice(h->data, at, removed, added);
    if (h->mending != MEND_NOTHING)
        lengths_mend(h->data, at, removed, added, h->mending == MEND_NESTED);
    return gap;
}

static bool replace(const struct havoc *h, size_t at, size_t removed, struct view bytes) {
    uint8_t *gap = bytes.len ? resize(h, at, removed, bytes.len) : NULL;
    if (gap)
        memcpy(gap, bytes.data, bytes.len);
    return gap;
}

/* Writes the bytes between or over those at a random place. */
static bool put(const struct havoc *h, struct view bytes) {
    size_t at = rng_one_in(h->rng, 8) ? h->data->len * below(h, 2) : below(h, h->data->len + 1);
    return replace(h, at, below(h, 2) ? MIN(bytes.len, h->data->len - at) : 0, bytes);
}

/* In [1, limit], mostly small. */
static size_t block_len(const struct havoc *h, size_t limit) {
    return 1 + below(h, MIN(limit, (size_t)2 << below(h, 8)));
}

static uint8_t random_byte(const struct havoc *h) {
    static const char marks[] = " \t,;:=/\\.-+*?%&@\"'<>()[]{}#$~|\r\n";
    if (!h->text || rng_one_in(h->rng, 4))
        return (uint8_t)rng_next(h->rng);
    return below(h, 2) ? (uint8_t)marks[below(h, sizeof marks)] : (uint8_t)(' ' + below(h, 95));
}

uint64_t mutate_interesting(size_t width, struct rng *rng) {
    static const uint16_t common[] = {0, 1, 2, 3, 4, 8, 16, 32, 64, 100, 127, 128, 255, 512, 1000};
    REQUIRE(width >= 1 && width <= 8);
    uint64_t mask = UINT64_MAX >> (64 - 8 * width);
    uint64_t near = rng_below(rng, 3) - 1;
    switch (rng_below(rng, 4)) {
    case 0:
        return common[rng_below(rng, COUNT_OF(common))] & mask;
    case 1:
        return (((uint64_t)1 << rng_below(rng, 8 * width)) + near) & mask;
    case 2: /* the limits of the signed type, or of a narrower one */
        return (((uint64_t)0x80 << 8 * rng_below(rng, width)) + near) & mask;
    default:
        return (0 - rng_below(rng, rng_one_in(rng, 4) ? 17 : 2)) & mask;
    }
}

/* A binary message's first bytes decide the most. */
static size_t some_offset(const struct havoc *h, size_t limit) {
    return below(h,
                 !h->text && rng_one_in(h->rng, 4) ? MIN(limit, (size_t)4 << below(h, 3)) : limit);
}

static bool set_nibble(const struct havoc *h) {
    if (h->data->len)
        h->data->data[some_offset(h, h->data->len)] ^=
            (uint8_t)((1 + below(h, 15)) << 4 * below(h, 2));
    return h->data->len;
}

static bool flip_bit(const struct havoc *h) {
    if (h->data->len)
        h->data->data[some_offset(h, h->data->len)] ^= (uint8_t)(1 << below(h, 8));
    return h->data->len;
}

static bool set_byte(const struct havoc *h) {
    if (h->data->len)
        h->data->data[some_offset(h, h->data->len)] = random_byte(h);
    return h->data->len;
}

static bool change_integer(const struct havoc *h) {
    static const uint8_t widths[] = {1, 1, 1, 1, 2, 2, 2, 2, 2, 4, 4, 8};
    size_t width = widths[below(h, COUNT_OF(widths))];
    if (h->data->len < width)
        return false;
    size_t offset = some_offset(h, h->data->len - width + 1);
    bool big_endian = !rng_one_in(h->rng, 3);
    uint64_t value = integer_load(h->data->data + offset, width, big_endian);
    uint64_t delta = 1 + below(h, below(h, 2) ? 2 : MAX_DELTA);
    size_t choice = below(h, 10);
    if (choice < 4)
        value += choice % 2 ? delta : -delta;
    else if (choice < 8)
        value = mutate_interesting(width, h->rng);
    else if (choice < 9)
        value = below(h, 64);
    else /* as if it were the length of what follows, or nearly */
        value = h->data->len - offset - width + below(h, 3) - 1;
    integer_store(h->data->data + offset, width, big_endian, value);
    return true;
}

/* Writes backwards from `end`, and returns the text. */
static struct view format_number(uint8_t *end, uint64_t value, bool negative) {
    uint8_t *at = end;
    do
        *--at = (uint8_t)('0' + value % 10);
    while (value /= 10);
    if (negative)
        *--at = '-';
    return view_of(at, (size_t)(end - at));
}

static bool change_ascii_number(const struct havoc *h) {
    const uint8_t *data = h->data->data;
    size_t start = below(h, h->data->len);
    while (start < h->data->len && !isdigit(data[start]))
        start++;
    while (start > 0 && start < h->data->len && isdigit(data[start - 1]))
        start--;
    size_t end = start;
    uint64_t value = 0;
    while (end < h->data->len && isdigit(data[end]))
        value = value * 10 + (data[end++] - '0');

    if (below(h, 2))
        value = mutate_interesting((size_t)1 << below(h, 4), h->rng);
    else
        value = below(h, 4) ? value + below(h, 9) - MIN(value, (uint64_t)4) : below(h, 1000);
    uint8_t digits[MAX_NUMBER_DIGITS];
    struct view text = format_number(digits + sizeof digits, value, rng_one_in(h->rng, 8));
    return end > start ? replace(h, start, end - start, text) : h->text && put(h, text);
}

static bool delete_block(const struct havoc *h) {
    if (h->data->len == 0)
        return false;
    size_t at = below(h, h->data->len);
    size_t rest = h->data->len - at;
    return resize(h, at, rng_one_in(h->rng, 6) ? rest : block_len(h, rest), 0);
}

static struct view random_block(const struct havoc *h, struct view from) {
    size_t at = below(h, from.len);
    return view_slice(from, at, block_len(h, from.len - at));
}

static bool clone_block(const struct havoc *h) {
    struct view block = random_block(h, buf_view(h->data));
    uint8_t copy[MAX_BLOCK];
    return block.len && put(h, view_of(memcpy(copy, block.data, block.len), block.len));
}

static bool put_random_bytes(const struct havoc *h) {
    uint8_t bytes[16];
    size_t len = block_len(h, sizeof bytes);
    bool same = rng_one_in(h->rng, 3);
    for (size_t i = 0; i < len; i++)
        bytes[i] = same && i ? bytes[0] : random_byte(h);
    return put(h, view_of(bytes, len));
}

/* Repeats a few bytes until they pass a likely buffer size. Long runs are slow, so they are rare.
 */
static bool insert_run(const struct havoc *h) {
    uint8_t unit[8] = {below(h, 2) ? 'A' : random_byte(h)};
    size_t unit_len = 1;
    size_t at = below(h, 3) ? below(h, h->data->len + 1) : h->data->len;
    if (at && below(h, 2)) {
        unit_len = block_len(h, MIN(at, sizeof unit));
        memcpy(unit, h->data->data + at - unit_len, unit_len);
    }
    size_t len = 16 << below(h, 3);
    while (len < h->max_len && !rng_one_in(h->rng, 3))
        len *= 2;
    len += below(h, len / 2);
    uint8_t *gap = resize(h, at, 0, len);
    if (!gap)
        return false;
    memcpy(gap, unit, unit_len);
    for (size_t done = unit_len; done < len; done *= 2)
        memcpy(gap + done, gap, MIN(done, len - done));
    return true;
}

struct view mutate_pick_word(const struct byte_sources *sources, struct rng *rng) {
    const struct dictionary *filled[BYTE_DICTIONARIES] = {0};
    size_t count = 0;
    for (size_t i = 0; i < BYTE_DICTIONARIES; i++) {
        if (dictionary_count(sources->dictionaries[i]))
            filled[count++] = sources->dictionaries[i];
    }
    return dictionary_pick(filled[rng_below(rng, count)], rng);
}

static bool put_word(const struct havoc *h) {
    return put(h, mutate_pick_word(h->sources, h->rng));
}

/* The run of letters and digits at a random place, or of all but blanks. It may be empty. */
static struct view random_token(const struct havoc *h, struct view from) {
    bool wide = below(h, 2);
    size_t start = rng_one_in(h->rng, 4) ? 0 : below(h, from.len);
    size_t end = start;
    while (start > 0 && (wide ? isgraph(from.data[start - 1]) : isalnum(from.data[start - 1])))
        start--;
    while (end < from.len && (wide ? isgraph(from.data[end]) : isalnum(from.data[end])))
        end++;
    return view_of(from.data + start, end - start);
}

/* Swaps a token for a word or one of the donor's, or adds that as the next token. */
static bool change_token(const struct havoc *h) {
    if (h->data->len == 0)
        return false;
    struct view word = h->sources->donor.len && rng_one_in(h->rng, 3)
                           ? random_token(h, h->sources->donor)
                           : mutate_pick_word(h->sources, h->rng);
    struct view token = random_token(h, buf_view(h->data));
    size_t at = (size_t)(token.data - h->data->data);
    if (!h->text || !rng_one_in(h->rng, 3))
        return replace(h, at, token.len, word);
    return replace(h, at + token.len, 0, word) && replace(h, at + token.len, 0, view_of(" ", 1));
}

static bool splice(const struct havoc *h) {
    struct view donor = h->sources->donor;
    if (below(h, 3))
        return put(h, random_block(h, donor));
    size_t at = below(h, h->data->len + 1);
    size_t from = below(h, 2) ? at : below(h, donor.len);
    return replace(h, at, h->data->len - at, view_slice(donor, from, SIZE_MAX));
}

/* Each returns false if it found nothing to do. Repeats are weights. */
typedef bool mutation(const struct havoc *h);

static mutation *const binary_mutations[] = {
    flip_bit,       flip_bit,       flip_bit,       set_byte,         set_byte,
    set_byte,       change_integer, change_integer, change_integer,   change_integer,
    change_integer, change_integer, delete_block,   delete_block,     clone_block,
    clone_block,    put_word,       put_word,       put_random_bytes, put_random_bytes,
    splice,         splice,         change_token,   insert_run,       change_ascii_number,
    set_nibble,     set_nibble,
};

static mutation *const text_mutations[] = {
    flip_bit,
    set_byte,
    set_byte,
    change_integer,
    delete_block,
    delete_block,
    clone_block,
    put_word,
    put_word,
    change_token,
    change_token,
    change_token,
    change_token,
    splice,
    splice,
    put_random_bytes,
    put_random_bytes,
    insert_run,
    change_ascii_number,
    change_ascii_number,
};

bool looks_like_text(struct view data) {
    size_t len = MIN(data.len, (size_t)16);
    size_t odd = 0;
    for (size_t i = 0; i < len; i++)
        odd += (data.data[i] < ' ' && !isspace(data.data[i])) || data.data[i] > '~';
    return len && odd * 8 <= len;
}

static void run_havoc(const struct havoc *h) {
    enum { MAX_MISSES = 8 };
    /* A few changes wreck a short message, so deep stacks are for long ones. */
    size_t depths = h->data->len < 16 ? 2 : h->data->len < 128 ? 3 : 4;
    size_t left = below(h, 3) ? 1 + below(h, (size_t)2 << below(h, depths)) : 1;
    for (size_t misses = 0; left > 0 && misses < MAX_MISSES;) {
        mutation *mutate = h->text ? text_mutations[below(h, COUNT_OF(text_mutations))]
                                   : binary_mutations[below(h, COUNT_OF(binary_mutations))];
        if (mutate(h))
            left--;
        else
            misses++;
    }
}

void mutate_bytes(struct buf *data, const struct byte_sources *sources, struct rng *rng) {
    bool text = looks_like_text(buf_view(data));
    run_havoc(&(struct havoc){data, sources, rng, sources->max_len, MEND_NOTHING, text});
}

void mutate_message(struct buf *data, const struct byte_sources *sources, struct rng *rng) {
    struct havoc h = {.data = data, .sources = sources, .rng = rng, .max_len = sources->max_len};
    h.text = looks_like_text(buf_view(data));
    if (!h.text)
        h.mending = (enum mending)below(&h, MEND_NESTED + 1);

    /* Without its line end, a text command is not even looked at. */
    uint8_t ending[4];
    size_t kept = 0;
    if (h.text && !rng_one_in(rng, 16)) {
        while (kept < MIN(sizeof ending, MIN(data->len, h.max_len)) &&
               memchr("\r\n", data->data[data->len - 1 - kept], 2))
            kept++;
        data->len -= kept;
        h.max_len -= kept;
        memcpy(ending, data->data + data->len, kept);
    }
    run_havoc(&h);
    buf_add(data, view_of(ending, kept));
}
