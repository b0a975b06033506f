#include "store/description.h"

#include "base/file.h"
#include "base/folder.h"
#include "spec/bundled.h"
#include "store/run.h"

#define COPY_PREFIX "protocol-"

/* The prefix keeps a copy from taking the name of another file of the run. */
static char *name_of_copy(const char *protocol, const struct strings *taken) {
    const char *base = basename(protocol);
    bool is_copy = strncmp(base, COPY_PREFIX, strlen(COPY_PREFIX)) == 0;
    char *name = xprintf("%s%.200s", is_copy ? "" : COPY_PREFIX, base);
    for (int n = 2; strings_contain(taken, name); n++) {
        free(name);
        name = xprintf(COPY_PREFIX "%d-%.200s", n, base);
    }
    return name;
}

bool description_keep(const char *folder, const struct strings *protocols, struct strings *names,
                      struct error *err) {
    struct buf text = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < protocols->len; i++) {
        const char *protocol = protocols->items[i];
        if (bundled_find(protocol)) {
            strings_add(names, protocol);
            continue;
        }
        char *name = name_of_copy(protocol, names);
        char *path = path_join(folder, name);
        ok = file_read(protocol, SPEC_MAX_BYTES, &text, err) &&
             file_replace(path, buf_view(&text), err);
        strings_take(names, name);
        free(path);
    }
    buf_free(&text);
    return ok;
}

static char *plain_file_in(const char *folder, const char *name) {
    char *path = path_join(folder, name);
    if (path_own_kind(path) == PATH_FILE)
        return path;
    free(path);
    return NULL;
}

char *description_find(const char *folder, const char *name) {
    if (bundled_find(name))
        return xstrdup(name);
    if (strchr(name, '/'))
        return NULL;
    char *path = plain_file_in(folder, name);
    char *run = path ? NULL : run_containing(folder);
    if (run)
        path = plain_file_in(run, name);
    free(run);
    return path;
}

void description_find_all(const char *folder, const struct strings *names, struct strings *found) {
    VEC_EACH (name, names) {
        char *protocol = description_find(folder, *name);
        if (protocol)
            strings_take(found, protocol);
    }
}

char *description_find_copy(const char *folder, const char *protocol) {
    char *name = name_of_copy(protocol, &(struct strings){0});
    char *path = plain_file_in(folder, name);
    free(name);
    return path;
}
