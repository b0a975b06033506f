#include "triage/known.h"

#include "base/folder.h"
#include "base/text.h"
#include "talk/format.h"

static void add_name(struct strings *names, const char *name) {
    if (name && finding_name_is_valid(name) && !strings_contain(names, name))
        strings_add(names, name);
}

static void add_file(struct strings *names, const char *path) {
    char *folder = path_parent(path);
    add_name(names, basename(folder));
    struct talk talk = {0};
    struct talk_notes notes = {0};
    struct error why;
    if (path_ends_with(path, ".talk") && strcmp(basename(folder), "corpus") != 0) {
        if (talk_load(path, &talk, &notes, &why))
            add_name(names, notes.expect);
        else
            text_warn("--known: %s", why.text);
    }
    talk_notes_free(&notes);
    talk_free(&talk);
    free(folder);
}

bool known_load(const struct strings *paths, struct strings *names, struct error *err) {
    struct strings files = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < paths->len; i++) {
        if (path_kind(paths->items[i]) == PATH_MISSING)
            ok = error_set(err, ERROR_INPUT,
                           "--known: there is no %s\nName a folder of findings; it may be empty.",
                           paths->items[i]);
        ok = ok && folder_walk(paths->items[i], &files, err);
    }
    for (size_t i = 0; ok && i < files.len; i++)
        add_file(names, files.items[i]);
    strings_free(&files);
    return ok;
}

bool known_has(const struct strings *names, const struct bug *bug) {
    VEC_EACH (name, names)
        if (bug_is(bug, *name))
            return true;
    return false;
}
