/* Takes in how the server met a guess. */
#include "vary/guesser_state.h"
#include "vary/passage.h"

#include <ctype.h>

enum { MAX_STONES = 24, MOST_LEADS = 48, SHORTEST_MENTION = 5, MOST_MENDINGS = 4 };
enum { FIRST_BORROWINGS = 12, BORROWINGS_PER_REWARD = 4, FARTHEST_BORROWING = 12 };

#define LIKELY 0.8F /* a name that was confirmed or hinted */

/* In small letters, and with nothing between them. For the caller to free. */
static char *letters_of(struct view text) {
    struct buf letters = {0};
    for (size_t i = 0; i < text.len; i++)
        if (isalnum(text.data[i]))
            buf_add_byte(&letters, (uint8_t)tolower(text.data[i]));
    buf_add_byte(&letters, '\0');
    return (char *)letters.data;
}

/* As the server's own name, or that of its file. */
static bool is_boilerplate(const struct venue *venue, struct view word) {
    char *letters = letters_of(word);
    bool is = view_find(buf_view(&venue->boilerplate), view_of_text(letters)) != SIZE_MAX;
    free(letters);
    return is;
}

static void learn_from_baited_name(struct guesser *guesser, bool accepted,
                                   const struct try_report *report) {
    struct venue *venue = guesser->baited;
    struct place_record *place = &venue->places[venue->places_baited++];
    place->unknown = complaints_classify(&guesser->complaints, BAIT, "1", accepted, report);
    place->takes_unknown = accepted;
    char *said =
        letters_of(complaints_unusual_line(&guesser->complaints, buf_view(&report->output)));
    buf_add_text(&venue->boilerplate, said);
    free(said);
    VEC_EACH (word, &report->words)
        if (!guesser_is_secret(guesser, *word))
            names_take_compared(&venue->names, *word);
}

/* A server that says nothing shows that it knows a name by comparing its value. A letter is refused
 * in other words than a long option, so the tally must tell whether it is known. */
static void learn_from_first_try(struct guesser *guesser, struct slot *slot, uint32_t complaint,
                                 const struct try_report *report) {
    struct venue *venue = venue_of(guesser, slot);
    struct name_record *record = record_of(guesser, slot);
    bool is_unknown = complaint == venue->places[slot->place].unknown && !report->words.len &&
                      !report->takes_path && !slot->replaces;
    slot->history = NEW(struct slot_history);
    *slot->history = (struct slot_history){complaint, is_unknown, .mentioned = SIZE_MAX};
    if (name_of(guesser, slot)->is_passage)
        return;
    slot->history->examples_tried = strcmp(guesser->value, BAIT) != 0;
    record->was_unknown |= is_unknown;
    if (!is_unknown && !record->is_confirmed) {
        record->is_confirmed = true;
        names_confirm(&venue->names, slot->name);
    }
}

static void add_lead(struct slot_history *history, const char *value, const char *word) {
    const char *bait = strstr(value, BAIT);
    char *lead = bait ? xprintf("%.*s%s%s", (int)(bait - value), value, word, bait + strlen(BAIT))
                      : xstrdup(word);
    if (history->leads.len < MOST_LEADS && !strings_contain(&history->leads, lead))
        strings_add(&history->leads, lead);
    free(lead);
}

/* A complaint may name a setting that has to come with this one, as "no trust anchor" does. */
static void find_mentioned(struct guesser *guesser, const struct slot *slot, struct view line) {
    const struct venue *venue = venue_of(guesser, slot);
    char *said = letters_of(line), *own = letters_of(view_of_text(name_of(guesser, slot)->text));
    size_t longest = SHORTEST_MENTION - 1, before = slot->history->mentioned;
    for (size_t number = 0; number < venue->records.len; number++) {
        const struct name *name = &venue->names.list.items[number];
        const struct name_record *record = &venue->records.items[number];
        if (name->likelihood < LIKELY || name->is_passage ||
            (record->was_unknown && !record->is_confirmed))
            continue;
        char *letters = letters_of(view_of_text(name->text));
        if (strlen(letters) > longest && strstr(said, letters) && !strstr(own, letters) &&
            !is_boilerplate(venue, view_of_text(name->text))) {
            longest = strlen(letters);
            slot->history->mentioned = number;
        }
        free(letters);
    }
    if (slot->history->mentioned != before && !slot->replaces) {
        free(slot->history->lacking);
        slot->history->lacking = xstrdup(guesser->value);
    }
    free(own);
    free(said);
}

/* It may also list the values that would do. */
static void find_quoted(struct guesser *guesser, const struct slot *slot, struct view line) {
    for (struct view word; word_next(&line, " \t\"'`,:;=()[]<>|.", &word);) {
        if (!line.len || !strchr("\"'`|", line.data[0]) || !word_is_name(word) ||
            !lexicon_has(&guesser->lexicon, word) || is_boilerplate(venue_of(guesser, slot), word))
            continue;
        char *text = view_to_text(word);
        if (!strstr(name_of(guesser, slot)->text, text))
            add_lead(slot->history, guesser->value, text);
        free(text);
    }
}

/* A setting that takes "on", and has not taken the bait, has one more value worth a try. */
static void note_switch(const struct guesser *guesser, struct slot_history *history) {
    const char *opposite = values_opposite(guesser->value);
    if (!opposite || history->takes_anything || history->is_unknown || history->acceptances)
        return;
    history->is_enumerated = true;
    if (guesser->common_value != NO_COMMON_VALUE) /* an example comes with its opposite */
        add_lead(history, "", opposite);
}

static void learn_from_passage(struct guesser *guesser, struct slot_history *history, bool accepted,
                               const struct try_report *report) {
    if (accepted && !history->acceptances) {
        passage_add_thinner(guesser->value, &history->leads);
    } else if (!history->acceptances && history->tries < MOST_MENDINGS) {
        char *mended =
            passage_mend(guesser->value,
                         complaints_unusual_line(&guesser->complaints, buf_view(&report->output)));
        if (mended)
            strings_take(&history->leads, mended);
    }
    history->tries++;
    history->acceptances += accepted;
}

/* Borrowed values */

/* The length of what comes before the setting in a value such as "accept domains = x", or 0. */
static size_t before_inner_setting(const struct shape *shape, const char *value) {
    const char *mark = strchr(shape->separator, '=') ? strstr(value, shape->separator) : NULL;
    size_t first_len = strcspn(value, " ");
    if (!mark || value + first_len >= mark || !word_is_name(view_of(value, first_len)))
        return 0;
    return first_len + 1;
}

/* What has paid has its like nearby, in the same chapter of a manual. */
static const struct hinted_line *draw_line(const struct venue *venue, struct rng *rng) {
    size_t count = venue->names.lines.len, index = rng_below(rng, count);
    if (venue->paying_lines.len && !rng_one_in(rng, 3))
        index = venue->paying_lines.items[rng_below(rng, venue->paying_lines.len)] + count +
                rng_below(rng, 2 * FARTHEST_BORROWING + 1) - MIN(count, (size_t)FARTHEST_BORROWING);
    return &venue->names.lines.items[index % count];
}

/* A server with a language of its own for conditions or expansions takes it in many settings, while
 * the hints show each phrase in only one. So a slot that takes any text, and acts on it, gets the
 * examples of other names. If the model holds a setting itself, they take its place. */
static void borrow(struct guesser *guesser, const struct slot *slot, const char *model,
                   size_t count) {
    const struct venue *venue = venue_of(guesser, slot);
    int kept = (int)before_inner_setting(&venue->names.shape, model);
    for (size_t i = 0; venue->names.lines.len && i < count; i++) {
        const struct hinted_line *line = draw_line(venue, guesser->config.rng);
        char *value = kept ? xprintf("%.*s%s%s%s", kept, model, line->name,
                                     venue->names.shape.separator, line->value)
                           : xstrdup(line->value);
        add_lead(slot->history, "", value);
        slot->history->borrows = true;
        free(value);
    }
}

static void note_paying_line(struct venue *venue, const char *value) {
    size_t best = SIZE_MAX, best_len = 0;
    for (size_t i = 0; i < venue->names.lines.len; i++) {
        const struct hinted_line *line = &venue->names.lines.items[i];
        size_t len = strlen(line->value) + (strstr(value, line->name) ? strlen(line->name) : 0);
        if (len > best_len && view_ends_with(view_of_text(value), view_of_text(line->value))) {
            best = i;
            best_len = len;
        }
    }
    if (best != SIZE_MAX)
        VEC_PUSH(&venue->paying_lines, best);
}

/* Names that differ only in their last word take like values. */
static void borrow_from_user(struct guesser *guesser, const struct slot *slot) {
    const struct shape *shape = &venue_of(guesser, slot)->names.shape;
    const char *name = name_of(guesser, slot)->text;
    size_t stem = strlen(name);
    while (stem && !strchr("_-.", name[stem - 1]))
        stem--;
    VEC_EACH (line, &shape->own_lines) {
        if (!stem || strncmp(line->name, name, stem) != 0 ||
            !before_inner_setting(shape, line->value) || guesser_is_secret(guesser, line->value))
            continue;
        if (!slot->replaces)
            add_lead(slot->history, "", line->value);
        borrow(guesser, slot, line->value, FIRST_BORROWINGS);
    }
}

void guesser_learn_effect(struct guesser *guesser, enum guess_effect effect) {
    const struct slot *slot = guesser->baited ? NULL : &guesser->slots.items[guesser->slot];
    if (!slot || effect == GUESS_UNFELT || name_of(guesser, slot)->is_passage)
        return;
    struct slot_history *history = slot->history;
    if (!history->was_felt)
        borrow_from_user(guesser, slot);
    history->was_felt = true;
    if (effect == GUESS_PAID && history->takes_anything && !history->is_unknown) {
        note_paying_line(venue_of(guesser, slot), guesser->value);
        borrow(guesser, slot, guesser->value, BORROWINGS_PER_REWARD);
    }
}

void guesser_learn(struct guesser *guesser, bool accepted, const struct try_report *report) {
    if (guesser->baited) {
        learn_from_baited_name(guesser, accepted, report);
        return;
    }
    struct slot *slot = &guesser->slots.items[guesser->slot];
    size_t complaints_before = guesser->complaints.list.len;
    uint32_t complaint = complaints_classify(&guesser->complaints, name_of(guesser, slot)->text,
                                             guesser->value, accepted, report);
    bool is_passage = name_of(guesser, slot)->is_passage;
    if (!slot->history) {
        learn_from_first_try(guesser, slot, complaint, report);
    } else if (!is_passage) {
        /* Where unknown names are ignored, to be accepted means nothing. */
        bool success =
            accepted && !(slot->history->is_unknown && complaint == slot->history->complaint);
        tally_add(&complaint_of(guesser, slot)->all, success);
        if (guesser->common_value != NO_COMMON_VALUE)
            tally_add(&complaint_of(guesser, slot)->by_common_value[guesser->common_value],
                      accepted);
    }
    struct slot_history *history = slot->history;
    if (is_passage) {
        learn_from_passage(guesser, history, accepted, report);
        return;
    }
    if (!history->was_baited && strcmp(guesser->value, BAIT) == 0) {
        history->was_baited = true;
        history->takes_anything = accepted && !history->is_unknown;
        history->is_enumerated = !accepted && report->words.len > 1;
    }
    if (accepted)
        note_switch(guesser, history);
    history->tries++;
    history->acceptances += accepted && !strstr(guesser->value, BAIT);
    VEC_EACH (word, &report->words)
        if (!guesser_is_secret(guesser, *word))
            add_lead(history, guesser->value, *word);
    for (size_t i = 0; report->takes_path && i < guesser->values.common.len; i++) {
        char *path = values_common(&guesser->values, i, name_of(guesser, slot)->text);
        if (view_starts_with(view_of_text(path), view_of_text(STAND_INS)))
            add_lead(history, guesser->value, path);
        free(path);
    }
    if (accepted && history->tries > 1 && strstr(guesser->value, BAIT))
        add_lead(history, guesser->value, "word");
    bool is_new_to_all = complaint >= complaints_before;
    bool is_news = map_add(&history->complaints, complaint, 0);
    if (is_news && !accepted && !history->is_unknown) {
        struct view line = complaints_unusual_line(&guesser->complaints, buf_view(&report->output));
        find_quoted(guesser, slot, line);
        if (is_new_to_all)
            find_mentioned(guesser, slot, line);
    }
    if ((is_news || accepted) && history->stones.len < MAX_STONES)
        strings_add(&history->stones, guesser->value);
    if (accepted && guesser->guess.len == 1 && !strstr(guesser->value, BAIT)) {
        free(record_of(guesser, slot)->accepted_value);
        record_of(guesser, slot)->accepted_value = xstrdup(guesser->value);
    }
}

static struct view name_in(const struct setting *setting) {
    struct view key = setting_key_of_line(view_of_text(setting->text));
    key.len -= view_ends_with(key, view_of_text(";")) || view_ends_with(key, view_of_text(":"));
    return key;
}

bool guesser_is_list(const struct guesser *guesser, const struct setting *setting) {
    VEC_EACH (venue, &guesser->venues) {
        size_t number = names_find(&venue->names, name_in(setting));
        if (number != SIZE_MAX && venue->names.list.items[number].is_list)
            return true;
    }
    return false;
}

void guesser_reward(struct guesser *guesser, const struct setting *setting) {
    struct view key = name_in(setting);
    VEC_EACH (venue, &guesser->venues) {
        size_t number = names_find(&venue->names, key);
        if (number < venue->records.len) {
            venue->records.items[number].rewards++;
            names_confirm(&venue->names, number);
        }
    }
}
