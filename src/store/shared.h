/* The folder through which machines share a campaign. docs/cluster.md has the layout.
 *
 * Every file appears whole, and no two machines write the same one with different contents, so
 * nothing is locked. A conversation is named by its content. Each machine announces its own in a
 * log of numbered pages, so a reader only ever asks for the page after the last that it read. */
#pragma once

#include "store/document.h"

#define SHARED_MARKER "campaign.json"

enum {
    SHARED_ID_DIGITS = 16, /* of a conversation, a log or a machine */
    SHARED_PAGE_ENTRIES = 1024,
    SHARED_MAX_MACHINES = 4096, /* and logs */
};

struct id_list {
    uint64_t *items;
    size_t len;
    size_t cap;
};

/* Makes an existing folder ready for use, if it is not. Refuses a run and a later version. */
MUST_USE bool shared_attach(const char *dir, struct error *err);

/* Paths, for the caller to free. */
MUST_USE char *shared_page_path(const char *dir, uint64_t log, uint64_t page);

/* Reads SHARED_ID_DIGITS digits followed by the suffix. */
MUST_USE bool shared_parse_id(struct view name, const char *suffix, uint64_t *id);

MUST_USE bool shared_put_talk(const char *dir, struct view text, uint64_t *id, struct error *err);
/* Fails on a file that is missing, or is not what its name says. */
MUST_USE bool shared_get_talk(const char *dir, uint64_t id, struct buf *text, struct error *err);

MUST_USE bool shared_put_page(const char *dir, uint64_t log, uint64_t page,
                              const struct id_list *ids, struct error *err);
/* Adds the page's ids. On a torn page it fails, having added those before the tear. */
MUST_USE bool shared_get_page(const char *dir, uint64_t log, uint64_t page, struct id_list *ids,
                              struct error *err);

/* The whole campaign, in the members of stats.json, and machine_table and finding_table. */
MUST_USE json_t *shared_overview(const char *dir, uint64_t unix_s, struct error *err);
