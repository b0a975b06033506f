/* Descriptions for tests. A test fails if one that should load does not. */
#pragma once

#include "base/text.h"
#include "spec/form.h"
#include "test.h"

static inline struct spec *describe(const char *text) {
    struct error err = {0};
    struct spec *spec = spec_parse(&(struct spec_source){"t", view_of_text(text)}, 1, NULL, &err);
    if (!spec)
        fail_msg("%s", err.text);
    return spec;
}

/* One or two files or bundled names. */
static inline struct spec *describe_from(const char *first, const char *second) {
    struct strings protocols = {0};
    struct error err = {0};
    strings_add(&protocols, first);
    if (second)
        strings_add(&protocols, second);
    struct spec *spec = spec_load(&protocols, NULL, &err);
    strings_free(&protocols);
    if (!spec)
        fail_msg("%s", err.text);
    return spec;
}

#define LITERAL(text) view_of(text, sizeof(text) - 1)

static inline void assert_bytes(struct view actual, struct view wanted) {
    struct buf texts[2] = {0};
    text_quote(&texts[0], actual);
    text_quote(&texts[1], wanted);
    assert_string_equal(buf_text(&texts[0]), buf_text(&texts[1]));
    buf_free(&texts[0]);
    buf_free(&texts[1]);
}

static inline struct view default_bytes(const struct spec *spec, const char *name) {
    const struct message *message = spec_find_message(spec, name);
    assert_non_null(message);
    return buf_view(&message->form->prototype->bytes);
}

/* The first part of that name. */
static inline size_t part_named(const struct instance *instance, const char *name) {
    size_t part = 1;
    while (part < instance->parts.len && strcmp(instance_node(instance, part)->name, name) != 0)
        part++;
    assert_in_range(part, 1, instance->parts.len - 1);
    return part;
}
