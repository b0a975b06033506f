#include "vary/reserve.h"

#include "base/text.h"
#include "vary/guesser.h"

enum { MIX_SIZE = 64, MOST_IDLE_RIVALS = 4, MAX_IDLE_SETTINGS = 4096 };

void reserve_free(struct reserve *reserve) {
    settings_free(&reserve->waiting);
    settings_free(&reserve->idle);
}

void reserve_add(struct reserve *reserve, const struct settings *guess) {
    struct setting whole = setting_copy(&guess->items[0]);
    for (size_t i = 1; i < guess->len; i++) {
        char *text = xprintf("%s\n%s", whole.text, guess->items[i].text);
        free(whole.text);
        whole.text = text;
    }
    if (strlen(whole.text) <= SETTING_MAX_BYTES)
        settings_add(&reserve->waiting, &whole);
    setting_free(&whole);
}

/* A setting that takes any text must not crowd out the others, so it gives way to its rivals. */
static void move_to_idle(struct reserve *reserve, size_t index, struct rng *rng) {
    struct setting setting = reserve->waiting.items[index];
    VEC_REMOVE(&reserve->waiting, index);
    size_t rivals = 0, dropped = rng_below(rng, reserve->idle.len);
    for (size_t i = 0; i < reserve->idle.len; i++)
        if (settings_are_rivals(&reserve->idle.items[i], &setting) && rng_one_in(rng, ++rivals))
            dropped = i;
    if (rivals >= MOST_IDLE_RIVALS || reserve->idle.len == MAX_IDLE_SETTINGS) {
        setting_free(&reserve->idle.items[dropped]);
        VEC_REMOVE(&reserve->idle, dropped);
    }
    VEC_PUSH(&reserve->idle, setting);
}

struct settings reserve_take_group(struct reserve *reserve, const struct settings *richest,
                                   struct rng *rng) {
    struct settings group = {0};
    bool fits = !settings_count_rivals(richest, &reserve->waiting.items[0]);
    for (size_t i = 0; i < reserve->waiting.len && group.len < GROUP_SIZE;) {
        const struct setting *setting = &reserve->waiting.items[i];
        if (settings_count_rivals(&group, setting) ||
            (settings_count_rivals(richest, setting) == 0) != fits) {
            i++;
            continue;
        }
        settings_add(&group, setting);
        move_to_idle(reserve, i, rng);
    }
    return group;
}

struct settings reserve_mix(struct reserve *reserve, const struct settings *richest,
                            struct rng *rng) {
    struct settings mix = {0}, *idle = &reserve->idle;
    for (size_t i = 0; i < idle->len && mix.len < MIX_SIZE; i++) {
        size_t drawn = rng_between(rng, i, idle->len - 1);
        struct setting setting = idle->items[drawn];
        idle->items[drawn] = idle->items[i];
        idle->items[i] = setting;
        if (!settings_count_rivals(&mix, &setting) && !settings_count_rivals(richest, &setting))
            settings_add(&mix, &setting);
    }
    return mix;
}
