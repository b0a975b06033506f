/* Makes the next guess, for the slot that guesser_promise.c chooses. guesser_learn.c takes in what
 * came of it. */
#include "vary/guesser_state.h"

#include "base/folder.h"
#include "base/text.h"
#include "exec/process/launch.h"
#include "store/secrets.h"
#include "vary/passage.h"

enum {
    COMMON_VALUES_FIRST = 14, /* after so many, they take turns with mutants */
    MOST_REPEATS = 16,        /* of earlier guesses, after which one is made anyway */
    FARTHEST_VALUE = 48,      /* in words of the lexicon */
    EXAMPLES_BEFORE_BAIT = 3,
    GUESSES_PER_WEIGHING = 2,
};

#define OF_ANOTHER_JOB 0.1F /* a factor of a slot's promise */

/* Setting up */

static void add_venue(struct guesser *guesser, struct shape shape) {
    VEC_PUSH(&guesser->venues, {.names = {shape, &guesser->lexicon, &guesser->values},
                                .places = xcalloc(shape.places.len, sizeof(struct place_record))});
}

bool guesser_is_secret(const struct guesser *guesser, const char *text) {
    VEC_EACH (password, &guesser->passwords)
        if (strstr(text, *password))
            return true;
    return view_find(buf_view(&guesser->private_text), view_of_text(text)) != SIZE_MAX &&
           !lexicon_has(&guesser->lexicon, view_of_text(text));
}

static void learn_value(struct guesser *guesser, const char *value) {
    if (text_is_plain(view_of_text(value)) && !strpbrk(value, "\r\n") &&
        !guesser_is_secret(guesser, value))
        values_learn(&guesser->values, value);
}

static void learn_variables(struct guesser *guesser) {
    VEC_EACH (pair, guesser->config.variables)
        if (secrets_is_password(*pair) && strchr(*pair, '=')[1])
            strings_add(&guesser->passwords, strchr(*pair, '=') + 1);
    VEC_EACH (pair, guesser->config.variables)
        learn_value(guesser, strchr(*pair, '=') + 1);
}

static bool add_file(struct guesser *guesser, const char *path, struct error *err) {
    struct buf text = {0};
    bool ok = launch_read_varied_file(path, &text, err);
    struct shape shape = shape_of_file(basename(path), buf_view(&text));
    if (path_is_private(path))
        buf_add(&guesser->private_text, buf_view(&text));
    else
        VEC_EACH (line, &shape.own_lines)
            learn_value(guesser, line->value);
    add_venue(guesser, shape);
    buf_free(&text);
    return ok;
}

struct guesser *guesser_new(const struct guesser_config *config, struct error *err) {
    struct guesser *guesser = NEW(struct guesser);
    guesser->config = *config;
    values_init(&guesser->values, &config->target->interfaces);
    learn_variables(guesser);
    for (char *const *path = config->target->varies.files; path && *path; path++) {
        if (!add_file(guesser, *path, err)) {
            guesser_free(guesser);
            return NULL;
        }
    }
    if (config->target->varies.arguments)
        add_venue(guesser, shape_of_command());
    return guesser;
}

static void history_free(struct slot_history *history) {
    if (!history)
        return;
    strings_free(&history->leads);
    strings_free(&history->stones);
    map_free(&history->complaints);
    free(history->lacking);
    free(history);
}

void guesser_free(struct guesser *guesser) {
    if (!guesser)
        return;
    VEC_EACH (slot, &guesser->slots)
        history_free(slot->history);
    VEC_EACH (venue, &guesser->venues) {
        VEC_EACH (record, &venue->records)
            free(record->accepted_value);
        VEC_FREE(&venue->records);
        names_free(&venue->names);
        free(venue->places);
        VEC_FREE(&venue->kin_records);
        VEC_FREE(&venue->paying_lines);
        buf_free(&venue->boilerplate);
    }
    VEC_FREE(&guesser->slots);
    VEC_FREE(&guesser->venues);
    map_free(&guesser->made);
    settings_free(&guesser->guess);
    free(guesser->value);
    strings_free(&guesser->passwords);
    buf_free(&guesser->private_text);
    complaints_free(&guesser->complaints);
    values_free(&guesser->values);
    lexicon_free(&guesser->lexicon);
    free(guesser);
}

static bool has_new_word(const struct lexicon *lexicon, const char *text, size_t first_new_word) {
    bool has = false;
    for (struct view rest = view_of_text(text), line; !has && text_next_line(&rest, &line);) {
        char *name = view_to_text(line_parse(line).name);
        size_t word = lexicon_find(lexicon, name);
        has = word != SIZE_MAX && word >= first_new_word;
        free(name);
    }
    return has;
}

/* A module that a setting has loaded may know the names that the server has refused so far, or has
 * passed over in a block. */
static void reopen_unknown_slots(struct guesser *guesser, size_t first_new_word) {
    VEC_EACH (slot, &guesser->slots) {
        const struct name *name = name_of(guesser, slot);
        if (!slot->history || !(slot->history->is_unknown || name->is_passage) ||
            !has_new_word(&guesser->lexicon, name->text, first_new_word))
            continue;
        history_free(slot->history);
        slot->history = NULL;
        record_of(guesser, slot)->was_unknown = false;
    }
}

void guesser_read_module(struct guesser *guesser, const char *path) {
    size_t words_before = guesser->lexicon.words.len;
    lexicon_read(&guesser->lexicon, path);
    if (guesser->lexicon.words.len == words_before)
        return;
    VEC_EACH (venue, &guesser->venues)
        names_take_lexicon(&venue->names);
    reopen_unknown_slots(guesser, words_before);
}

/* Only the program's words tell settings from prose, so a new module calls for another reading. */
static void scan_hints_if_due(struct guesser *guesser) {
    if (guesser->words_at_last_scan == guesser->lexicon.words.len)
        return;
    guesser->words_at_last_scan = guesser->lexicon.words.len;
    VEC_EACH (venue, &guesser->venues)
        VEC_EACH (hint, guesser->config.hints)
            names_take_hint(&venue->names, *hint);
}

static void add_slot(struct guesser *guesser, const struct venue *venue, size_t name, size_t place,
                     const struct own_line *replaces) {
    const struct guesser_config *config = &guesser->config;
    uint64_t hash = view_hash(view_of_text(venue->names.list.items[name].text), 0);
    float jitter = 1 + (float)rng_unit(config->rng) / 8;
    VEC_PUSH(&guesser->slots,
             {(uint32_t)(venue - guesser->venues.items), (uint32_t)name, (uint32_t)place, replaces,
              hash % config->lanes == config->lane ? jitter : jitter * OF_ANOTHER_JOB});
}

static void add_slots_for_new_names(struct guesser *guesser, struct venue *venue) {
    while (venue->records.len < venue->names.list.len) {
        const char *name = venue->names.list.items[venue->records.len].text;
        const struct shape *shape = &venue->names.shape;
        /* Anywhere else, a header would take the user's next lines into its block. */
        bool goes_last = passage_kind(name) == LINE_HEADER;
        for (size_t place = 0; place < shape->places.len; place++)
            if (!goes_last || shape->places.items[place].position == SETTING_LAST)
                add_slot(guesser, venue, venue->records.len, place, NULL);
        VEC_PUSH(&venue->records, {.is_set_by_user = shape_sets(&venue->names.shape, name)});
    }
}

static void offer_letters(struct name_pool *names) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    for (const char *letter = letters; *letter; letter++)
        names_offer(names, (char[]){'-', *letter, '\0'}, 0.5F);
}

void guesser_ignore_output(struct guesser *guesser, struct view output) {
    complaints_ignore(&guesser->complaints, output);
}

void guesser_begin(struct guesser *guesser, struct view usual_output, const char *help) {
    complaints_ignore(&guesser->complaints, usual_output);
    VEC_EACH (venue, &guesser->venues) {
        struct name_pool *names = &venue->names;
        if (!names->shape.file)
            offer_letters(names);
        names_take_hint(names, help);
        VEC_EACH (line, &names->shape.own_lines) {
            size_t name = names_offer(names, line->name, 1);
            names_confirm(names, name);
            add_slot(guesser, venue, name, 0, line);
        }
    }
}

/* Choosing a value */

static size_t choose_common_value(const struct guesser *guesser, const struct slot *slot) {
    const struct complaint *complaint = complaint_of(guesser, slot);
    size_t best = NO_COMMON_VALUE;
    float best_chance = 0;
    for (size_t i = 0; i < guesser->values.common.len; i++) {
        float chance = slot->history->takes_anything
                           ? values_worth_as_text(&guesser->values, i)
                           : tally_chance(complaint->by_common_value[i], 2 / (8 + (float)i));
        if (!(slot->history->common_tried >> i & 1) && chance > best_chance) {
            best = i;
            best_chance = chance;
        }
    }
    return best;
}

static const char *draw_string(const struct strings *strings, struct rng *rng) {
    return strings->len ? strings->items[rng_below(rng, strings->len)] : "";
}

/* The words that a value may be lie near its name in the program. */
static char *make_mutant(const struct guesser *guesser, const struct slot *slot) {
    struct rng *rng = guesser->config.rng;
    const struct name *name = name_of(guesser, slot);
    const struct strings *models =
        name->examples.len && rng_one_in(rng, 3) ? &name->examples : &slot->history->stones;
    char *bare = names_bare(&venue_of(guesser, slot)->names, slot->name);
    int distance = (int)rng_between(rng, 1, rng_between(rng, 1, FARTHEST_VALUE));
    const char *word = NULL;
    if (rng_one_in(rng, 3))
        word = lexicon_neighbour(&guesser->lexicon, bare, rng_below(rng, LEXICON_ORDERS),
                                 rng_one_in(rng, 2) ? distance : -distance);
    free(bare);
    return values_mutate(&guesser->values, draw_string(models, rng), word, name->text, rng);
}

static char *take_lead(struct slot_history *history) {
    char *lead = history->leads.items[0];
    VEC_REMOVE(&history->leads, 0);
    history->leads.items[history->leads.len] = NULL;
    return lead;
}

/* A passage's value is its text, with any changes. */
static char *choose_value(struct guesser *guesser, const struct slot *slot) {
    struct slot_history *history = slot->history;
    const struct name *name = name_of(guesser, slot);
    guesser->common_value = NO_COMMON_VALUE;
    guesser->may_be_borrowed = false;
    if (name->is_passage)
        return history && history->leads.len ? take_lead(history) : xstrdup(name->text);
    if (!history)
        return xstrdup(name->examples.len ? name->examples.items[0] : BAIT);
    if (!history->was_baited &&
        (history->tries >= EXAMPLES_BEFORE_BAIT || history->examples_tried == name->examples.len))
        return xstrdup(BAIT);
    if (history->examples_tried < name->examples.len && (history->tries % 2 || !history->leads.len))
        return xstrdup(name->examples.items[history->examples_tried++]);
    if (history->leads.len) {
        guesser->may_be_borrowed = history->borrows;
        return take_lead(history);
    }
    if (__builtin_popcountll(history->common_tried) < COMMON_VALUES_FIRST || history->tries % 2)
        guesser->common_value = choose_common_value(guesser, slot);
    if (guesser->common_value == NO_COMMON_VALUE)
        return make_mutant(guesser, slot);
    history->common_tried |= UINT64_C(1) << guesser->common_value;
    return values_common(&guesser->values, guesser->common_value, name->text);
}

/* Making a guess */

static const struct place *place_of(const struct guesser *guesser, const struct slot *slot) {
    return slot->replaces ? &slot->replaces->place
                          : &venue_of(guesser, slot)->names.shape.places.items[slot->place];
}

/* A name that the slot's may depend on: one that the server has mentioned, or else a neighbour. */
static size_t choose_companion(const struct guesser *guesser, const struct slot *slot) {
    const struct name_pool *names = &venue_of(guesser, slot)->names;
    struct rng *rng = guesser->config.rng;
    if (slot->history->lacking || (slot->history->mentioned != SIZE_MAX && !rng_one_in(rng, 3)))
        return slot->history->mentioned;
    char *bare = names_bare(names, slot->name);
    const char *word = lexicon_neighbour(&guesser->lexicon, bare, rng_below(rng, LEXICON_ORDERS),
                                         (int)rng_below(rng, 9) - 4);
    free(bare);
    char *text = xprintf("%s%s", names->shape.file ? "" : "--", word ?: "");
    size_t number = names_find(names, view_of_text(text));
    free(text);
    return number == slot->name ? SIZE_MAX : number;
}

static void add_companion(struct guesser *guesser, const struct slot *slot) {
    const struct venue *venue = venue_of(guesser, slot);
    size_t number = choose_companion(guesser, slot);
    if (number == SIZE_MAX || venue->names.list.items[number].is_passage)
        return;
    const struct name *name = &venue->names.list.items[number];
    const char *known = venue->records.items[number].accepted_value;
    struct rng *rng = guesser->config.rng;
    if (!known && name->examples.len)
        known =
            slot->history->lacking ? name->examples.items[0] : draw_string(&name->examples, rng);
    char *value =
        known ? xstrdup(known) : values_mutate(&guesser->values, "", NULL, name->text, rng);
    const struct shape *shape = &venue->names.shape;
    *VEC_INSERT(&guesser->guess, rng_one_in(rng, 4)) =
        shape_write(shape, &shape->places.items[slot->place], name->text, value);
    free(value);
}

static bool wants_companion(const struct guesser *guesser, const struct slot *slot) {
    const struct slot_history *history = slot->history;
    if (history && history->lacking)
        return true;
    return history && !history->acceptances && !history->is_unknown && !slot->replaces &&
           !name_of(guesser, slot)->is_passage &&
           history->tries >= (history->mentioned == SIZE_MAX ? 12U : 3U) &&
           rng_one_in(guesser->config.rng, history->mentioned == SIZE_MAX ? 4 : 2);
}

static void make_guess(struct guesser *guesser) {
    guesser->slot = guesser_choose_slot(guesser);
    const struct slot *slot = &guesser->slots.items[guesser->slot];
    const struct shape *shape = &venue_of(guesser, slot)->names.shape;
    const struct name *name = name_of(guesser, slot);
    bool has_companion = wants_companion(guesser, slot);
    free(guesser->value);
    guesser->common_value = NO_COMMON_VALUE;
    guesser->value = has_companion
                         ? xstrdup(slot->history->lacking
                                       ?: draw_string(&slot->history->stones, guesser->config.rng))
                         : choose_value(guesser, slot);
    bool removes = slot->replaces && !*guesser->value;
    settings_free(&guesser->guess);
    VEC_PUSH(&guesser->guess,
             name->is_passage || removes
                 ? shape_write_lines(shape, place_of(guesser, slot), guesser->value)
                 : shape_write(shape, place_of(guesser, slot), name->text, guesser->value));
    if (!has_companion)
        return;
    add_companion(guesser, slot);
    free(slot->history->lacking);
    slot->history->lacking = NULL;
}

const struct settings *guesser_next(struct guesser *guesser) {
    scan_hints_if_due(guesser);
    VEC_EACH (venue, &guesser->venues) {
        add_slots_for_new_names(guesser, venue);
        if (guesser->made.len % GUESSES_PER_WEIGHING == 0)
            guesser_weigh_places(guesser, venue);
        const struct shape *shape = &venue->names.shape;
        if (venue->places_baited < shape->places.len) {
            guesser->baited = venue;
            settings_free(&guesser->guess);
            VEC_PUSH(&guesser->guess, shape_write(shape, &shape->places.items[venue->places_baited],
                                                  shape->file ? BAIT : "--" BAIT, "1"));
            return &guesser->guess;
        }
    }
    guesser->baited = NULL;
    for (int repeats = 0; repeats < MOST_REPEATS; repeats++) {
        make_guess(guesser);
        struct slot_history *history = guesser->slots.items[guesser->slot].history;
        if (map_add(&guesser->made, settings_hash(&guesser->guess), 0) || !history)
            break;
        history->tries++;
        history->was_baited |= strcmp(guesser->value, BAIT) == 0;
    }
    return &guesser->guess;
}

bool guesser_has_borrowed(const struct guesser *guesser) {
    return !guesser->baited && guesser->may_be_borrowed;
}

bool guesser_was_refused(const struct guesser *guesser) {
    const struct slot_history *history =
        guesser->baited ? NULL : guesser->slots.items[guesser->slot].history;
    return history && history->tries > 1 && !history->acceptances && !history->is_unknown;
}

/* Blocks of one kind differ by what they apply to. */
static struct view subject_of(const struct setting *setting) {
    struct view first = view_of(setting->text, strcspn(setting->text, "\n"));
    return passage_kind(setting->text) == LINE_OPENER ? first : setting_key_of_line(first);
}

bool settings_are_rivals(const struct setting *a, const struct setting *b) {
    if (strcmp(a->file ?: "", b->file ?: "") != 0 || strcmp(a->key ?: "", b->key ?: "") != 0 ||
        a->nth != b->nth)
        return false;
    return (a->position == SETTING_REPLACING && b->position == SETTING_REPLACING) ||
           view_equals(subject_of(a), subject_of(b));
}

size_t settings_count_rivals(const struct settings *settings, const struct setting *setting) {
    size_t count = 0;
    VEC_EACH (other, settings)
        count += settings_are_rivals(other, setting);
    return count;
}
