#include "talk/seeds.h"

#include "base/file.h"
#include "base/folder.h"

#include <strings.h>

static bool named_as_talk(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ".talk") == 0;
}

static bool is_capture(struct view bytes) {
    static const char *const magics[] = {"\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1",
                                         "\xa1\xb2\x3c\x4d", "\n\r\r\n"};
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (bytes.len >= 24 && view_starts_with(bytes, view_of_text(magics[i])))
            return true;
    return false;
}

static bool parse_seed(const char *path, struct view bytes, struct seed *seed, struct error *err) {
    if (named_as_talk(path) || talk_has_header(bytes))
        return talk_parse(path, bytes, &seed->talk, NULL, err);
    if (is_capture(bytes))
        return error_set(err, ERROR_INPUT,
                         "%s is a packet capture, which Backtalk cannot read; save what the "
                         "client sent as a raw file or a .talk file",
                         path);
    if (bytes.len == 0)
        return error_set(err, ERROR_INPUT, "%s is empty", path);
    if (bytes.len > TALK_MAX_MESSAGE)
        return error_set(err, ERROR_INPUT,
                         "%s is larger than the limit of %d bytes for a message; shorten it", path,
                         TALK_MAX_MESSAGE);
    seed->raw = true;
    talk_add(&seed->talk, STEP_OPEN, 1);
    talk_add_send(&seed->talk, 1, bytes);
    return true;
}

static bool load_file(struct seeds *seeds, const char *path, struct error *err) {
    struct buf bytes = {0};
    struct seed seed = {0};
    bool ok = file_read(path, TALK_MAX_FILE, &bytes, err) &&
              parse_seed(path, buf_view(&bytes), &seed, err);
    if (ok) {
        seed.path = xstrdup(path);
        VEC_PUSH(&seeds->list, seed);
    }
    buf_free(&bytes);
    return ok;
}

bool seeds_load(struct seeds *seeds, const char *path, struct error *err) {
    struct strings files = {0};
    struct error first = {0};
    size_t before = seeds->list.len;
    bool listed = folder_walk(path, &files, err);
    for (size_t i = 0; listed && i < files.len; i++) {
        struct error why = {0};
        if (load_file(seeds, files.items[i], &why))
            continue;
        strings_add(&seeds->skipped, why.text);
        if (!first.kind)
            first = why;
    }
    strings_free(&files);

    if (!listed || seeds->list.len > before)
        return listed;
    if (!first.kind)
        return error_set(err, ERROR_INPUT, "%s holds no files; add seeds, or leave out -i", path);
    *err = first;
    return false;
}

void seeds_free(struct seeds *seeds) {
    VEC_EACH (seed, &seeds->list) {
        free(seed->path);
        talk_free(&seed->talk);
    }
    VEC_FREE(&seeds->list);
    strings_free(&seeds->skipped);
}
