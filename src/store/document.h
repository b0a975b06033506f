/* The JSON files of a run. Each is an object that carries the format's version. A run may come from
 * a stranger, so the getters take members of any type, and no link is followed. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

#include <jansson.h>

enum { RUN_VERSION = 1, DOCUMENT_MAX_BYTES = 16 << 20 };

/* Reads folder/name. Refuses a later version. */
MUST_USE json_t *document_load(const char *folder, const char *name, struct error *err);

/* Adds the version, and replaces folder/name. */
MUST_USE bool document_save(const char *folder, const char *name, json_t *object,
                            struct error *err);

/* "" and 0 stand in for a member that is missing or of another type. */
const char *document_text(const json_t *object, const char *key);
uint64_t document_count(const json_t *object, const char *key);
void document_list(const json_t *object, const char *key, struct strings *into);

/* JSON holds only UTF-8, but arguments and paths are any bytes: those become {"hex": "..."}. */
MUST_USE json_t *document_from_text(const char *text);
MUST_USE json_t *document_from_list(const struct strings *list);

/* Undoes document_from_text(), for the caller to free. NULL for any other value. */
MUST_USE char *document_to_text(const json_t *value);
