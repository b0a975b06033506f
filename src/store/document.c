#include "store/document.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"
#include "base/vec.h"

static json_t *parse(const char *path, struct view text, struct error *err) {
    json_error_t why;
    text = text_skip_bom(text);
    json_t *object = json_loadb(text.len ? (const char *)text.data : "", text.len, 0, &why);
    uint64_t version = document_count(object, "version");
    if (!object)
        error_set(err, ERROR_INPUT, "%s:%d:%d: this is not valid JSON", path, why.line, why.column);
    else if (version == 0)
        error_set(err, ERROR_INPUT, "%s has no version, so Backtalk did not write it", path);
    else if (version > RUN_VERSION)
        error_set(err, ERROR_INPUT,
                  "%s has format version %llu, and this Backtalk reads up to version %d\n"
                  "Use a newer Backtalk.",
                  path, (unsigned long long)version, RUN_VERSION);
    else
        return object;
    json_decref(object);
    return NULL;
}

json_t *document_load(const char *folder, const char *name, struct error *err) {
    char *path = path_join(folder, name);
    struct buf text = {0};
    json_t *object = NULL;
    if (path_own_kind(path) == PATH_OTHER)
        error_set(err, ERROR_INPUT, "%s is not a plain file", path);
    else if (file_read(path, DOCUMENT_MAX_BYTES, &text, err))
        object = parse(path, buf_view(&text), err);
    buf_free(&text);
    free(path);
    return object;
}

static int append(const char *bytes, size_t len, void *out) {
    buf_add(out, view_of(bytes, len));
    return 0;
}

bool document_save(const char *folder, const char *name, json_t *object, struct error *err) {
    json_t *whole = json_pack("{si}", "version", RUN_VERSION);
    json_object_update_missing(whole, object);
    struct buf text = {0};
    json_dump_callback(whole, append, &text,
                       JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    buf_add_byte(&text, '\n');

    char *path = path_join(folder, name);
    bool ok = file_replace(path, buf_view(&text), err);
    free(path);
    buf_free(&text);
    json_decref(whole);
    return ok;
}

const char *document_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

uint64_t document_count(const json_t *object, const char *key) {
    json_int_t number = json_integer_value(json_object_get(object, key));
    return number > 0 ? (uint64_t)number : 0;
}

void document_list(const json_t *object, const char *key, struct strings *into) {
    const json_t *array = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(array); i++) {
        char *text = document_to_text(json_array_get(array, i));
        if (text)
            strings_take(into, text);
    }
}

json_t *document_from_text(const char *text) {
    json_t *value = json_string(text);
    if (value)
        return value;
    struct buf hex = {0};
    for (; *text; text++)
        buf_printf(&hex, "%02x", (uint8_t)*text);
    value = json_pack("{ss}", "hex", buf_text(&hex));
    buf_free(&hex);
    return value;
}

json_t *document_from_list(const struct strings *list) {
    json_t *array = json_array();
    VEC_EACH (text, list)
        json_array_append_new(array, document_from_text(*text));
    return array;
}

char *document_to_text(const json_t *value) {
    if (json_is_string(value))
        return xstrdup(json_string_value(value));
    const char *hex = document_text(value, "hex");
    size_t len = strlen(hex) / 2;
    if (len == 0)
        return NULL;
    char *text = xcalloc(len + 1, 1);
    for (size_t i = 0; i < len; i++)
        text[i] = (char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    return text;
}
