#include "base/strings.h"

#include "base/vec.h"

void strings_take(struct strings *list, char *text) {
    VEC_RESERVE(list, 2);
    list->items[list->len++] = text;
    list->items[list->len] = NULL;
}

void strings_add(struct strings *list, const char *text) {
    strings_take(list, xstrdup(text));
}

void strings_add_all(struct strings *list, const struct strings *more) {
    VEC_EACH (text, more)
        strings_add(list, *text);
}

bool strings_contain(const struct strings *list, const char *text) {
    VEC_EACH (item, list)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}

static int by_bytes(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list) {
    if (list->len)
        qsort(list->items, list->len, sizeof *list->items, by_bytes);
}

void strings_free(struct strings *list) {
    VEC_EACH (text, list)
        free(*text);
    VEC_FREE(list);
}
