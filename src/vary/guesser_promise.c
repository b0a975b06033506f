/* Chooses the slot that the next guess is for. */
#include "vary/guesser_state.h"
#include "vary/passage.h"

enum { TRIES_PER_REWARD = 4 };

/* Factors of a slot's promise. */
#define FIRST_TRY 0.35F
#define BEST_CHANCE 0.4F
#define UNKNOWN_TO_SERVER 0.002F
#define UNKNOWN_ELSEWHERE 0.1F
#define ACCEPTED_ELSEWHERE 0.1F
#define BEYOND_ENUMERATION 0.05F
#define CHANGED_PASSAGE 0.25F
#define UNFELT 0.2F
#define TRUST_IN_PRIOR 1.5F /* in tries */
#define MOST_BY_KIN 2.0F
#define REPLACING 0.5F
#define SET_BY_USER 0.5F /* another line for such a name is mostly refused or ignored */
#define REWARDED 2.0F

/* A server that refuses an unknown name at one place and takes it at another does not read the
 * second, as in a block whose condition is false. */
static bool is_unread(const struct venue *venue, size_t place) {
    for (size_t other = 0; venue->places[place].takes_unknown && other < venue->places_baited;
         other++)
        if (!venue->places[other].takes_unknown)
            return venue->names.shape.places.items[place].position == SETTING_AFTER;
    return false;
}

/* From 0 to 1. It is low for a complaint that no value helps with, such as that the setting is not
 * allowed in this block. */
static float welcome_of(const struct guesser *guesser, const struct slot *slot) {
    if (slot->history->acceptances)
        return 1;
    if (slot->history->is_unknown || name_of(guesser, slot)->is_passage)
        return 0;
    return MIN(tally_chance(complaint_of(guesser, slot)->all, BEST_CHANCE) / BEST_CHANCE, 1.0F);
}

/* NULL if the name has no such kin, or no weighing has seen it yet. */
static struct kin_record *kin_of(const struct guesser *guesser, const struct slot *slot,
                                 enum kin_source source) {
    const struct venue *venue = venue_of(guesser, slot);
    size_t kin = name_of(guesser, slot)->kin[source];
    size_t index = kin * venue->names.shape.places.len + slot->place;
    return kin && index < venue->kin_records.len ? &venue->kin_records.items[index] : NULL;
}

/* Until there are some tries, the earlier places go first. */
void guesser_weigh_places(const struct guesser *guesser, struct venue *venue) {
    size_t count = venue->names.shape.places.len;
    float *tried = xcalloc(count, sizeof *tried), best = 0;
    for (size_t place = 0; place < count; place++) {
        tried[place] = 2;
        venue->places[place].worth = place ? 0.9F : 1;
    }
    venue->kin_records.len = 0;
    while (venue->kin_records.len < (venue->names.kins.len + 1) * count)
        (void)VEC_ADD(&venue->kin_records);
    VEC_EACH (slot, &guesser->slots) {
        if (!slot->history || slot->replaces || venue_of(guesser, slot) != venue)
            continue;
        float welcome = welcome_of(guesser, slot);
        for (enum kin_source source = 0; source < KIN_SOURCES; source++) {
            struct kin_record *kin = kin_of(guesser, slot, source);
            if (kin)
                *kin = (struct kin_record){kin->tries + 1, kin->welcome + welcome};
        }
        if (!name_of(guesser, slot)->is_passage) {
            tried[slot->place]++;
            venue->places[slot->place].worth += welcome;
        }
    }
    for (size_t place = 0; place < count; place++) {
        float *worth = &venue->places[place].worth;
        *worth = is_unread(venue, place) ? 0 : *worth / tried[place];
        best = MAX(best, *worth);
    }
    for (size_t place = 0; place < count; place++)
        venue->places[place].worth /= best;
    free(tried);
}

/* The chance that the server takes the name at the place, by how its kin have done there. */
static float chance_of_welcome(const struct guesser *guesser, const struct slot *slot) {
    const struct name *name = name_of(guesser, slot);
    float worth = venue_of(guesser, slot)->places[slot->place].worth;
    if (worth <= 0)
        return 0;
    if (name->is_passage && passage_kind(name->text) == LINE_HEADER)
        worth = 1;
    struct kin_record all = {TRUST_IN_PRIOR, TRUST_IN_PRIOR * name->likelihood * worth};
    for (enum kin_source source = 0; source < KIN_SOURCES; source++) {
        const struct kin_record *kin = kin_of(guesser, slot, source);
        if (kin)
            all = (struct kin_record){all.tries + kin->tries, all.welcome + kin->welcome};
    }
    return MIN(all.welcome / all.tries, MOST_BY_KIN * name->likelihood);
}

static float weight_of_name(const struct guesser *guesser, const struct slot *slot) {
    const struct name_record *record = record_of(guesser, slot);
    if (record->rewards || name_of(guesser, slot)->is_list)
        return REWARDED;
    return record->is_set_by_user ? SET_BY_USER : 1;
}

static float promise_of_first_try(const struct guesser *guesser, const struct slot *slot) {
    const struct name_record *record = record_of(guesser, slot);
    if (slot->replaces)
        return FIRST_TRY * REPLACING;
    return FIRST_TRY * chance_of_welcome(guesser, slot) * weight_of_name(guesser, slot) *
           (record->accepted_value ? ACCEPTED_ELSEWHERE
            : record->was_unknown  ? UNKNOWN_ELSEWHERE
                                   : 1);
}

static float promise_of(const struct guesser *guesser, const struct slot *slot) {
    const struct slot_history *history = slot->history;
    const struct name *name = name_of(guesser, slot);
    if (!history)
        return promise_of_first_try(guesser, slot);
    if (name->is_passage)
        return history->leads.len ? CHANGED_PASSAGE * name->likelihood : 0;
    if (history->lacking)
        return BEST_CHANCE * name->likelihood;
    if (name->is_list && history->acceptances && !history->takes_anything &&
        history->examples_tried < name->examples.len)
        return BEST_CHANCE * name->likelihood;
    struct tally tally = complaint_of(guesser, slot)->all;
    float chance = tally_chance(tally, history->is_unknown ? UNKNOWN_TO_SERVER : BEST_CHANCE);
    bool has_lead = history->leads.len || history->examples_tried < name->examples.len;
    if (has_lead && !history->is_unknown)
        chance = MAX(4 * chance, BEST_CHANCE / 4);
    float promise = name->likelihood * MIN(chance, BEST_CHANCE);
    if (history->is_enumerated && history->acceptances && !has_lead)
        promise *= BEYOND_ENUMERATION;
    if (history->takes_anything && !history->was_felt)
        promise *= UNFELT;
    uint32_t rewards = record_of(guesser, slot)->rewards;
    promise *= weight_of_name(guesser, slot);
    if (record_of(guesser, slot)->accepted_value && !history->acceptances && !slot->replaces)
        promise *= ACCEPTED_ELSEWHERE;
    /* A name such as "load module" pays again and again, so each reward forgives some tries. */
    uint32_t forgiven = has_lead ? TRIES_PER_REWARD * rewards : 0;
    float tries = (float)(history->tries - MIN(history->tries, forgiven));
    float acceptances = (float)(history->acceptances - MIN(history->acceptances, forgiven));
    return promise / (1 + tries / 6) / (1 + acceptances * (has_lead ? 0.5F : 1.5F));
}

size_t guesser_choose_slot(const struct guesser *guesser) {
    size_t best = 0;
    float best_promise = -1;
    for (size_t i = 0; i < guesser->slots.len; i++) {
        const struct slot *slot = &guesser->slots.items[i];
        if (name_of(guesser, slot)->likelihood * MOST_BY_KIN * REWARDED * BEST_CHANCE *
                slot->jitter <=
            best_promise)
            continue;
        float promise = slot->jitter * promise_of(guesser, slot);
        if (promise > best_promise) {
            best = i;
            best_promise = promise;
        }
    }
    return best;
}
