/* Turns captures and other fuzzers' seeds into .talk files, and can draft their description. */
#pragma once

#include "talk/seeds.h"

struct import_config {
    const struct strings *paths; /* of files and folders */
    enum seed_format format;
    struct endpoint port;            /* the service to take from captures; zeroed for all of them */
    const struct strings *protocols; /* as for spec_load(); may be empty */
    const struct strings *variables;
    bool drafts_description;
    const char *folder; /* for the results; it exists */
};

/* Starts zeroed. The caller frees `text`, also after a failure. */
struct import_report {
    struct buf text;     /* what came from each service and what was written, for the user */
    bool mixes_services; /* the conversations go to more than one */
};

/* Fails if it has no conversation to write. */
MUST_USE bool importer_run(const struct import_config *config, struct import_report *report,
                           struct error *err);
