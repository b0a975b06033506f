#include "vary/lexicon.h"

#include "binary/image.h"
#include "vary/line.h"

#include <ctype.h>

enum { LONGEST_WORD = 66, MAX_WORDS = 1 << 16, MAX_ENDINGS = 1 << 21 };

void lexicon_free(struct lexicon *lexicon) {
    VEC_EACH (word, &lexicon->words)
        free(word->text);
    VEC_FREE(&lexicon->words);
    for (size_t order = 0; order < LEXICON_ORDERS; order++)
        VEC_FREE(&lexicon->orders[order]);
    strings_free(&lexicon->files);
    map_free(&lexicon->by_text);
    map_free(&lexicon->endings);
}

/* It goes from the last byte to the first, and so passes the hash of each ending. */
static uint64_t hash_before(uint8_t byte, uint64_t hash, bool is_exact) {
    return (hash + (is_exact ? byte : (uint64_t)tolower(byte))) * 0x9e3779b97f4a7c15 ^ hash >> 29;
}

static bool has_ending(const struct lexicon *lexicon, struct view word, bool is_exact) {
    uint64_t hash = (uint64_t)is_exact << 32;
    for (size_t i = word.len; i-- > 0;)
        hash = hash_before(word.data[i], hash, is_exact);
    return map_find(&lexicon->endings, hash);
}

bool lexicon_has(const struct lexicon *lexicon, struct view word) {
    return has_ending(lexicon, word, false);
}

bool lexicon_has_exactly(const struct lexicon *lexicon, struct view word) {
    return has_ending(lexicon, word, true);
}

static void add_endings(struct lexicon *lexicon, struct view string, bool is_exact) {
    uint64_t hash = (uint64_t)is_exact << 32;
    for (size_t i = string.len; i-- > 0 && isgraph(string.data[i]) &&
                                string.len - i <= LONGEST_WORD &&
                                lexicon->endings.len < MAX_ENDINGS;)
        map_add(&lexicon->endings, hash = hash_before(string.data[i], hash, is_exact), 0);
}

static void add_word(struct lexicon *lexicon, struct view word, enum lexicon_order order) {
    size_t dashes = 0;
    while (dashes < MIN(word.len, (size_t)2) && word.data[dashes] == '-')
        dashes++;
    if (!word_is_name(view_slice(word, dashes, SIZE_MAX)) || lexicon->words.len == MAX_WORDS)
        return;
    uint64_t hash = view_hash(word, 0);
    if (map_add(&lexicon->by_text, hash, (uint32_t)lexicon->words.len))
        VEC_PUSH(&lexicon->words, {view_to_text(word)});
    uint32_t index = *map_find(&lexicon->by_text, hash);
    uint32_t *rank = &lexicon->words.items[index].rank[order];
    if (!*rank) {
        VEC_PUSH(&lexicon->orders[order], index);
        *rank = (uint32_t)lexicon->orders[order].len;
    }
}

static struct view string_at(struct view bytes) {
    return view_slice(bytes, 0, bytes.len ? strnlen((const char *)bytes.data, bytes.len) : 0);
}

struct table_reader {
    struct lexicon *lexicon;
    struct extent strings;
};

static void follow_pointer(void *context, uint64_t offset) {
    const struct table_reader *reader = context;
    struct view bytes =
        view_slice(reader->strings.bytes, offset - reader->strings.offset, LONGEST_WORD + 1);
    add_word(reader->lexicon, string_at(bytes), ORDER_OF_TABLES);
}

static void add_strings(struct lexicon *lexicon, struct view rest) {
    while (rest.len) {
        struct view string = string_at(rest);
        add_word(lexicon, string, ORDER_OF_BYTES);
        add_endings(lexicon, string, false);
        add_endings(lexicon, string, true);
        rest = view_slice(rest, string.len + 1, SIZE_MAX);
    }
}

void lexicon_read(struct lexicon *lexicon, const char *path) {
    struct image image;
    if (strings_contain(&lexicon->files, path))
        return;
    strings_add(&lexicon->files, path);
    if (!image_open(&image, path, &(struct error){0}))
        return;
    struct table_reader reader = {lexicon, image_section(&image, ".rodata")};
    image_each_pointer(&image, follow_pointer, &reader);
    add_strings(lexicon, reader.strings.bytes);
    /* These hold the tables whose names are arrays. */
    add_strings(lexicon, image_section(&image, ".data.rel.ro").bytes);
    add_strings(lexicon, image_section(&image, ".data").bytes);
    image_close(&image);
}

size_t lexicon_find(const struct lexicon *lexicon, const char *word) {
    const uint32_t *index = map_find(&lexicon->by_text, view_hash(view_of_text(word), 0));
    return index ? *index : SIZE_MAX;
}

const char *lexicon_neighbour(const struct lexicon *lexicon, const char *word,
                              enum lexicon_order order, int distance) {
    size_t index = lexicon_find(lexicon, word);
    size_t rank = index == SIZE_MAX ? 0 : lexicon->words.items[index].rank[order];
    size_t at = rank - 1 + (size_t)distance;
    if (!rank || at >= lexicon->orders[order].len)
        return NULL;
    return lexicon->words.items[lexicon->orders[order].items[at]].text;
}
