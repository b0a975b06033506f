#include "binary/layout.h"

#include "base/folder.h"
#include "base/text.h"

#include <fcntl.h>

struct maps_line {
    uint64_t start, end, offset;
    bool executable;
    struct view path;
};

static struct view take_until(struct view *rest, char separator) {
    size_t len = MIN(view_find(*rest, view_of(&separator, 1)), rest->len);
    struct view word = view_slice(*rest, 0, len);
    *rest = view_slice(*rest, len + 1, SIZE_MAX);
    return word;
}

static bool parse_mapping(struct view line, struct maps_line *mapping) {
    if (!text_parse_hex(take_until(&line, '-'), &mapping->start) ||
        !text_parse_hex(take_until(&line, ' '), &mapping->end))
        return false;
    mapping->executable = view_find(take_until(&line, ' '), view_of_text("x")) != SIZE_MAX;
    if (!text_parse_hex(take_until(&line, ' '), &mapping->offset))
        return false;
    mapping->path = view_slice(line, view_find(line, view_of_text("/")), SIZE_MAX);
    return mapping->path.len > 0 && mapping->start < mapping->end;
}

void layout_parse(struct layout *layout, struct view maps) {
    struct maps_line first = {0}, mapping;
    bool listed = false;
    for (struct view line; text_next_line(&maps, &line);) {
        if (!parse_mapping(line, &mapping))
            continue;
        /* lld starts several segments of a small file in its first page. */
        if (!view_equals(mapping.path, first.path) || (mapping.offset == 0 && listed)) {
            first = mapping;
            listed = false;
        }
        if (!mapping.executable)
            continue;
        if (listed) {
            layout->modules.items[layout->modules.len - 1].code_end = mapping.end;
        } else if (layout->modules.len < LAYOUT_MAX_MODULES) {
            VEC_PUSH(&layout->modules,
                     (struct module){view_to_text(first.path), first.start - first.offset,
                                     mapping.start, mapping.end});
            listed = true;
        }
    }
}

void layout_free(struct layout *layout) {
    VEC_EACH (module, &layout->modules)
        free(module->path);
    VEC_FREE(&layout->modules);
}

const struct module *layout_find(const struct layout *layout, uint64_t address) {
    VEC_EACH (module, &layout->modules)
        if (address >= module->code_start && address < module->code_end)
            return module;
    return NULL;
}

uint64_t layout_hash(const struct layout *layout) {
    uint64_t hash = 0;
    VEC_EACH (module, &layout->modules)
        hash = view_hash(view_of_text(module->path), hash ^ module->base);
    return hash;
}

int module_open(const char *path) {
    return path_kind(path) == PATH_FILE ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
}
