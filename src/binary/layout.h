/* Which files a process has mapped as code, and where. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

enum { LAYOUT_MAX_MODULES = 1024 };

struct module {
    char *path;
    uint64_t base; /* where the file's first byte is mapped */
    uint64_t code_start;
    uint64_t code_end;
};

/* Starts zeroed. */
struct layout {
    VEC(struct module) modules;
};

/* Adds the modules in the text of /proc/PID/maps. Lines that make no sense are skipped. */
void layout_parse(struct layout *layout, struct view maps);
void layout_free(struct layout *layout);

/* The module that has code at the address, or NULL. */
const struct module *layout_find(const struct layout *layout, uint64_t address);
uint64_t layout_hash(const struct layout *layout);

/* A descriptor of the file, or -1. The path is a target's word, so only a plain file is opened. */
int module_open(const char *path);
