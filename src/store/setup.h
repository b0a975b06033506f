/* run.json: how a run's target is started.
 *
 * Starting a stored command is safe only if this user stored it. An archive's files belong to
 * whoever unpacks it, so ownership does not show that. The set-up therefore carries a digest
 * of its contents and of the folder's identity on this disk, which no copy shares and nobody can
 * predict. */
#pragma once

#include "store/document.h"

#define SETUP_FILE "run.json"

/* Starts zeroed and owns all that it points to. */
struct setup {
    struct strings command;
    struct strings options; /* each as --name or --name=value */
    char *started_in;       /* the working folder, or NULL */
    bool own;               /* set by setup_load(): this user wrote it, in this very folder */
};

MUST_USE bool setup_save(const char *dir, const struct setup *setup, struct error *err);
MUST_USE bool setup_load(const char *dir, struct setup *setup, struct error *err);
void setup_free(struct setup *setup);

/* Adds the value of each use of an option, such as "--env". */
void setup_values(const struct setup *setup, const char *option, struct strings *values);

/* A number that a folder keeps when it is renamed, and that a copy does not get. */
uint64_t setup_folder_identity(const char *dir);
