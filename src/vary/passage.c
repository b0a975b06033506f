#include "vary/passage.h"

#include "base/text.h"
#include "base/vec.h"

enum { MOST_SETTINGS_TO_THIN = 7 };

struct line_list {
    struct config_line *items;
    size_t len;
    size_t cap;
};

enum line_kind passage_kind(const char *passage) {
    return line_parse(view_of(passage, strcspn(passage, "\n"))).kind;
}

static struct line_list settings_of(const char *passage) {
    struct line_list settings = {0};
    for (struct view rest = view_of_text(passage), text; text_next_line(&rest, &text);)
        if (line_parse(text).kind == LINE_DIRECTIVE)
            VEC_PUSH(&settings, line_parse(text));
    return settings;
}

/* The line is not the first. */
static char *without(const char *passage, const struct config_line *line) {
    const char *begin = (const char *)line->indent.data;
    return xprintf("%.*s%s", (int)(begin - passage - 1), passage, strchrnul(begin, '\n'));
}

static bool mentions(struct view complaint, struct view name) {
    for (struct view word; word_next(&complaint, " \t\"'`,:;=()[]<>", &word);)
        if (view_equals(word, name))
            return true;
    return false;
}

char *passage_mend(const char *passage, struct view complaint) {
    struct line_list settings = settings_of(passage);
    size_t blamed = 0;
    while (blamed < settings.len && !mentions(complaint, settings.items[blamed].name))
        blamed++;
    char *mended =
        blamed && blamed < settings.len ? without(passage, &settings.items[blamed]) : NULL;
    VEC_FREE(&settings);
    return mended;
}

/* The first setting stays, since the others mostly depend on it. */
void passage_add_thinner(const char *passage, struct strings *forms) {
    struct line_list settings = settings_of(passage);
    bool is_block = passage_kind(passage) != LINE_DIRECTIVE;
    for (size_t i = 1; is_block && settings.len <= MOST_SETTINGS_TO_THIN && i < settings.len; i++)
        strings_take(forms, without(passage, &settings.items[i]));
    VEC_FREE(&settings);
}
