#include "convert/outbox.h"

#include "base/file.h"
#include "base/folder.h"
#include "spec/spec.h"
#include "store/description.h"

#include <stdio.h>

enum { MAX_STEM = 200 };

bool outbox_open(const char *folder, const char *command, struct error *err) {
    if (!folder)
        return error_set(err, ERROR_INPUT, "%s needs a folder to write to; name one with -o",
                         command);
    if (path_kind(folder) == PATH_FILE)
        return error_set(err, ERROR_INPUT, "%s is a file; -o takes a folder", folder);
    return file_make_dirs(folder, err);
}

char *outbox_stem(const char *path) {
    const char *name = basename(path);
    name += strspn(name, ".");
    struct view stem = view_of_text(name);
    if (view_ends_with(stem, view_of_text(".gz")))
        stem.len -= strlen(".gz");
    const uint8_t *dot = memrchr(stem.data, '.', stem.len);
    if (dot)
        stem.len = (size_t)(dot - stem.data);
    return stem.len ? view_to_text(view_slice(stem, 0, MAX_STEM)) : xstrdup("seed");
}

static bool holds(const char *path, struct view contents) {
    struct buf there = {0};
    bool same = path_own_kind(path) == PATH_FILE &&
                file_read(path, contents.len, &there, &(struct error){0}) &&
                view_equals(buf_view(&there), contents);
    buf_free(&there);
    return same;
}

char *outbox_write(const char *folder, const char *stem, const char *extension,
                   struct view contents, struct error *err) {
    for (size_t n = 1;; n++) {
        char *name =
            n == 1 ? xprintf("%s.%s", stem, extension) : xprintf("%s_%zu.%s", stem, n, extension);
        char *path = path_join(folder, name);
        free(name);
        bool vacant = path_own_kind(path) == PATH_MISSING;
        if (vacant ? file_replace(path, contents, err) : holds(path, contents))
            return path;
        free(path);
        if (vacant)
            return NULL;
    }
}

bool outbox_write_talk(const char *folder, const char *stem, const struct talk *talk,
                       const struct talk_notes *notes, struct error *err) {
    struct buf text = {0};
    talk_format(talk, notes, &text);
    char *path = outbox_write(folder, stem, "talk", buf_view(&text), err);
    bool ok = path != NULL;
    free(path);
    buf_free(&text);
    return ok;
}

bool outbox_take_description(const char *folder, const struct strings *protocols,
                             const struct strings *variables, struct spec **spec,
                             struct talk_notes *notes, struct error *err) {
    if (!protocols->len)
        return !variables->len ||
               error_set(err, ERROR_INPUT, "--set needs a description; name one with -p");
    if (!(*spec = spec_load(protocols, variables, err)))
        return false;
    fputs(spec_warnings(*spec), stderr);
    strings_add_all(&notes->variables, variables);
    return description_keep(folder, protocols, &notes->protocols, err);
}
