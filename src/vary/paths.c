#include "vary/paths.h"

#include "spec/spec.h"

#include <ctype.h>

enum { SHORTEST_WORD = 4, TELLING_BYTES = 32, MOST_PATHS_PER_WORD = 6 };

void paths_free(struct path_index *paths) {
    VEC_FREE(&paths->all);
    VEC_EACH (list, &paths->lists)
        VEC_FREE(list);
    VEC_FREE(&paths->lists);
    map_free(&paths->list_by_word);
}

/* Takes the next run of enough letters, and gives a hash that ignores their case. */
static bool next_word(struct view *rest, uint64_t *hash) {
    size_t len = 0;
    for (*hash = 0; rest->len; *rest = view_slice(*rest, 1, SIZE_MAX)) {
        uint8_t letter = (uint8_t)tolower(rest->data[0]);
        if (!isalpha(letter) && len >= SHORTEST_WORD)
            break;
        len = isalpha(letter) ? len + 1 : 0;
        *hash = len ? view_hash(view_of(&letter, 1), *hash) : 0;
    }
    return len >= SHORTEST_WORD;
}

static void add_words(struct path_index *paths, struct view text, uint32_t probe) {
    for (uint64_t word; next_word(&text, &word);) {
        if (map_add(&paths->list_by_word, word, (uint32_t)paths->lists.len))
            (void)VEC_ADD(&paths->lists);
        probe_list_add(&paths->lists.items[*map_find(&paths->list_by_word, word)], probe);
    }
}

static void add_path(struct path_index *paths, const struct talk *talk,
                     struct repertoire *repertoire) {
    const struct repertoire_piece *piece = repertoire_add(repertoire, talk, 0);
    uint32_t probe = (uint32_t)(piece - repertoire->pieces.items);
    VEC_PUSH(&paths->all, probe);
    VEC_EACH (step, &talk->steps) {
        add_words(paths, view_of_text(step->name ?: ""), probe);
        add_words(paths, view_slice(buf_view(&step->data), 0, TELLING_BYTES), probe);
    }
}

void paths_index(struct path_index *paths, const struct spec *spec, struct repertoire *repertoire) {
    for (size_t i = 0; spec && i < spec_path_count(spec); i++) {
        struct talk talk = {0};
        spec_path_to_talk(spec, spec_path(spec, i), &talk);
        if (!talk_has_step(&talk, STEP_WAIT)) /* which is real under some executors */
            add_path(paths, &talk, repertoire);
        talk_free(&talk);
    }
}

void paths_find_related(const struct path_index *paths, const char *text,
                        struct probe_list *related) {
    struct view rest = view_of_text(text);
    for (uint64_t word; next_word(&rest, &word);) {
        const uint32_t *number = map_find(&paths->list_by_word, word);
        const struct probe_list *list = number ? &paths->lists.items[*number] : NULL;
        for (size_t i = 0; list && list->len <= MOST_PATHS_PER_WORD && i < list->len; i++)
            probe_list_add(related, list->items[i]);
    }
}
