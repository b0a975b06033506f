#include "vary/names.h"

#include "exec/tryout.h"
#include "vary/hints.h"
#include "vary/line.h"

enum {
    MAX_EXAMPLES = 64,
    NEIGHBOURS = 3,
    REPEATS_OF_LIST = 12,
    KIN_PER_TABLE = 12,
    KIN_PER_HINT = 16
};

/* The likelihood of a name, by where it comes from. */
#define CERTAIN 1.0F
#define HINTED 0.8F
#define HINTED_ELSEWHERE 0.2F /* but not in the program, or oddly spelt */
#define PASSAGE 0.8F
#define BESIDE_IN_TABLE 0.6F
#define BESIDE_IN_BYTES 0.25F
#define IN_TABLE 0.1F
#define IN_BYTES 0.03F
#define ODD_SPELLING 0.05F /* a factor */

void names_free(struct name_pool *names) {
    VEC_EACH (name, &names->list) {
        free(name->text);
        strings_free(&name->examples);
    }
    VEC_FREE(&names->list);
    map_free(&names->by_text);
    map_free(&names->kins);
    VEC_FREE(&names->lines);
    shape_free(&names->shape);
}

/* --name and --name= are one option. */
static uint64_t key_of(const struct name_pool *names, struct view text) {
    if (!names->shape.file && view_ends_with(text, view_of_text("=")))
        text.len--;
    return view_hash(text, 0);
}

size_t names_find(const struct name_pool *names, struct view text) {
    const uint32_t *number = map_find(&names->by_text, key_of(names, text));
    return number ? *number : SIZE_MAX;
}

static uint32_t number_kin(struct name_pool *names, enum kin_source source, size_t stretch) {
    uint64_t key = stretch * KIN_SOURCES + source;
    map_add(&names->kins, key, (uint32_t)names->kins.len + 1);
    return *map_find(&names->kins, key);
}

static void find_kin_in_table(struct name_pool *names, size_t number) {
    char *bare = names_bare(names, number);
    size_t index = lexicon_find(names->lexicon, bare);
    size_t rank = index == SIZE_MAX ? 0 : names->lexicon->words.items[index].rank[ORDER_OF_TABLES];
    if (rank)
        names->list.items[number].kin[KIN_IN_TABLE] =
            number_kin(names, KIN_IN_TABLE, rank / KIN_PER_TABLE);
    free(bare);
}

/* A passage may work where each of its lines is refused, so passages are kin only to each other. */
static void note_hinted(struct name_pool *names, size_t number) {
    struct name *name = &names->list.items[number];
    if (name->kin[KIN_IN_HINTS])
        return;
    size_t stretch = (name->is_passage ? names->passages++ : names->hinted++) / KIN_PER_HINT;
    name->kin[KIN_IN_HINTS] = number_kin(names, KIN_IN_HINTS, 2 * stretch + name->is_passage);
}

size_t names_offer(struct name_pool *names, const char *text, float likelihood) {
    if (map_add(&names->by_text, key_of(names, view_of_text(text)), (uint32_t)names->list.len))
        VEC_PUSH(&names->list, {xstrdup(text)});
    size_t number = names_find(names, view_of_text(text));
    struct name *name = &names->list.items[number];
    name->likelihood = MAX(name->likelihood, likelihood);
    if (strlen(text) > strlen(name->text)) {
        free(name->text);
        name->text = xstrdup(text);
    }
    if (!name->kin[KIN_IN_TABLE])
        find_kin_in_table(names, number);
    return number;
}

static void offer_word(struct name_pool *names, const char *word, float likelihood) {
    if (*word == '-') {
        if (!names->shape.file)
            names_offer(names, word, MAX(likelihood, BESIDE_IN_BYTES));
        return;
    }
    if (likelihood < CERTAIN && !shape_suits_name(&names->shape, word))
        likelihood *= ODD_SPELLING;
    char *text = xprintf("%s%s", names->shape.file ? "" : "--", word);
    names_offer(names, text, likelihood);
    free(text);
}

void names_take_lexicon(struct name_pool *names) {
    for (; names->lexemes_taken < names->lexicon->words.len; names->lexemes_taken++) {
        const struct lexeme *word = &names->lexicon->words.items[names->lexemes_taken];
        offer_word(names, word->text, word->rank[ORDER_OF_TABLES] ? IN_TABLE : IN_BYTES);
    }
}

static void offer_completions(struct name_pool *names, struct view beginning) {
    VEC_EACH (word, &names->lexicon->words)
        if (view_starts_with(view_of_text(word->text), beginning))
            offer_word(names, word->text, BESIDE_IN_TABLE);
}

/* A server that compares only as many bytes as the bait has shows just how its names begin. */
void names_take_compared(struct name_pool *names, const char *word) {
    struct view bare = view_of_text(word + strspn(word, "-"));
    if (!word_is_name(bare))
        return;
    if (bare.len == strlen(BAIT))
        offer_completions(names, bare);
    bool is_whole = bare.len != strlen(BAIT) && lexicon_has(names->lexicon, bare);
    offer_word(names, word, is_whole ? CERTAIN : HINTED_ELSEWHERE);
}

static void take_setting(void *owner, const char *text, const char *value) {
    struct name_pool *names = owner;
    bool is_known = !names->shape.file || lexicon_has(names->lexicon, view_of_text(text));
    bool suits = !names->shape.file || shape_suits_name(&names->shape, text);
    size_t number = names_offer(names, text, is_known && suits ? HINTED : HINTED_ELSEWHERE);
    struct strings *examples = &names->list.items[number].examples;
    note_hinted(names, number);
    names->repeats = value && number == names->last_hinted ? names->repeats + 1 : 0;
    names->last_hinted = number;
    names->list.items[number].is_list |= names->repeats >= REPEATS_OF_LIST;
    if (!value || examples->len >= MAX_EXAMPLES)
        return;
    size_t known = examples->len;
    /* An example file mostly shows the default, which changes nothing. */
    const char *opposite = values_opposite(value);
    if (opposite)
        values_adapt(names->values, opposite, text, examples);
    values_adapt(names->values, value, text, examples);
    if (names->shape.file && is_known && *value && examples->len > known)
        VEC_PUSH(&names->lines, {names->list.items[number].text, examples->items[known]});
    /* A name that stands alone may be a switch, but is more often a heading. */
    if (examples->len > 1 && !*examples->items[0]) {
        char *empty = examples->items[0];
        VEC_REMOVE(examples, 0);
        VEC_PUSH(examples, empty);
    }
}

static void take_passage(void *owner, const char *lines) {
    struct name_pool *names = owner;
    struct strings forms = {0};
    values_adapt(names->values, lines, "path", &forms);
    for (size_t i = 0; i < forms.len; i++) {
        size_t number = names_offer(names, forms.items[i], PASSAGE / (float)(1 + i * i));
        names->list.items[number].is_passage = true;
        note_hinted(names, number);
    }
    strings_free(&forms);
}

void names_take_hint(struct name_pool *names, const char *text) {
    hints_scan(text, &names->shape, names->lexicon,
               (struct hint_sink){take_setting, take_passage, names});
}

char *names_bare(const struct name_pool *names, size_t number) {
    const char *text = names->list.items[number].text;
    text += strspn(text, "-");
    return view_to_text(view_of(text, strcspn(text, "=")));
}

void names_confirm(struct name_pool *names, size_t number) {
    char *bare = names_bare(names, number);
    names->list.items[number].likelihood = CERTAIN;
    for (enum lexicon_order order = 0; order < LEXICON_ORDERS; order++) {
        for (int distance = -NEIGHBOURS; distance <= NEIGHBOURS; distance++) {
            const char *word = lexicon_neighbour(names->lexicon, bare, order, distance);
            if (word && distance)
                offer_word(names, word,
                           order == ORDER_OF_TABLES ? BESIDE_IN_TABLE : BESIDE_IN_BYTES);
        }
    }
    free(bare);
}
