#include "exec/ptrace/coverage.h"

#include "binary/flow.h"
#include "binary/layout.h"
#include "exec/process/proc.h"
#include "exec/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

enum { BREAKPOINT = 0xcc, NO_MODULE = LIVE_MAX_MODULES };

#define COUNTERS_SECTION "__sancov_cntrs"
#define PCS_SECTION "__sancov_pcs"

struct section {
    uint64_t offset;
    uint64_t size; /* 0 if there is none */
};

static struct section section_find(const char *path, const char *name) {
    static struct error ignored;
    struct image image;
    if (!image_open(&image, path, &ignored))
        return (struct section){0};
    struct extent extent = image_section(&image, name);
    image_close(&image);
    return (struct section){extent.offset, extent.bytes.len};
}

/* Gives NULL, or the bytes until the scratch buffer is next used. */
static uint8_t *fetch(struct gauge *gauge, pid_t task, uint64_t address, size_t len) {
    gauge->scratch.len = 0;
    struct iovec ours = {buf_extend(&gauge->scratch, len), len}, theirs = {(void *)address, len};
    return process_vm_readv(task, &ours, 1, &theirs, 1, 0) == (ssize_t)len ? ours.iov_base : NULL;
}

/* Only this file writes to code, which is read-only. */
static void store(pid_t task, uint64_t address, struct view bytes) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", task);
    int memory = open(path, O_WRONLY | O_CLOEXEC);
    if (memory < 0)
        return;
    (void)!pwrite(memory, bytes.data, bytes.len, (off_t)address);
    close(memory);
}

static bool has_room(const struct live_map *map, uint64_t edges) {
    return edges && edges <= FEATURE_MAX_EDGES - map->edge_count;
}

/* Each counter has a PC and a word of flags in a table, if the compiler was asked for one. */
static void list_counters(struct gauge *gauge, pid_t process, const struct module *found,
                          struct live_module *module) {
    struct section counters = section_find(found->path, COUNTERS_SECTION);
    struct section table = section_find(found->path, PCS_SECTION);
    if (!has_room(gauge->map, counters.size))
        return;
    const uint64_t *pcs = NULL;
    if (table.size == counters.size * 2 * sizeof *pcs)
        pcs = (const void *)fetch(gauge, process, found->base + table.offset, table.size);
    module->counters = counters.offset;
    module->count = (uint32_t)counters.size;
    for (size_t i = 0; i < module->count; i++)
        gauge->map->offsets[module->first + i] =
            (uint32_t)(pcs ? pcs[2 * i] - found->base : counters.offset + i);
}

static void list_blocks(struct gauge *gauge, pid_t process, const struct module *found,
                        struct live_module *module) {
    struct live_map *map = gauge->map;
    struct flow flow = {0};
    struct error ignored;
    if (!scope_includes(gauge->config, found->path, false) ||
        !flow_load(&flow, found->path, &ignored))
        return;
    size_t len = found->code_end - found->code_start;
    const uint8_t *code =
        has_room(map, flow.blocks.len) ? fetch(gauge, process, found->code_start, len) : NULL;
    for (size_t i = 0; code && i < flow.blocks.len; i++) {
        uint64_t at = found->base + flow.blocks.items[i].offset - found->code_start;
        if (at >= len || code[at] == BREAKPOINT)
            continue;
        map->offsets[module->first + module->count] = flow.blocks.items[i].offset;
        map->covered[module->first + module->count++] = code[at];
    }
    flow_free(&flow);
}

static uint32_t find_module(const struct live_map *map, const char *path) {
    for (uint32_t i = 0; i < map->module_count; i++)
        if (strcmp(map->modules[i].path, path) == 0)
            return i;
    return NO_MODULE;
}

static uint32_t add_module(struct gauge *gauge, pid_t process, const struct module *found) {
    struct live_map *map = gauge->map;
    if (map->module_count == LIVE_MAX_MODULES || strlen(found->path) >= LIVE_MAX_PATH)
        return NO_MODULE;
    struct live_module *module = &map->modules[map->module_count];
    *module = (struct live_module){.first = map->edge_count};
    memcpy(module->path, found->path, strlen(found->path));
    (map->source == COVERAGE_COUNTERS ? list_counters : list_blocks)(gauge, process, found, module);
    map->edge_count += module->count;
    return map->module_count++;
}

static struct layout layout_of(struct gauge *gauge, pid_t process) {
    struct layout layout = {0};
    proc_read(&gauge->scratch, process, "maps");
    layout_parse(&layout, buf_view(&gauge->scratch));
    return layout;
}

static bool is_placed(const struct gauge *gauge, struct placement wanted) {
    VEC_EACH (placement, &gauge->placements)
        if (placement->process == wanted.process && placement->module == wanted.module &&
            placement->base == wanted.base)
            return true;
    return false;
}

static bool is_mapped(const struct gauge *gauge, const struct placement *placement,
                      const struct layout *layout) {
    VEC_EACH (found, &layout->modules)
        if (found->base == placement->base)
            return strcmp(found->path, gauge->map->modules[placement->module].path) == 0;
    return false;
}

static void survey(struct gauge *gauge, pid_t process, bool learns) {
    if (!gauge->map || gauge->map->source == COVERAGE_NONE)
        return;
    struct layout layout = layout_of(gauge, process);
    for (size_t i = gauge->placements.len; i-- > 0;) {
        const struct placement *old = &gauge->placements.items[i];
        if (old->process == process && !is_mapped(gauge, old, &layout))
            VEC_REMOVE(&gauge->placements, i);
    }
    VEC_EACH (found, &layout.modules) {
        uint32_t module = find_module(gauge->map, found->path);
        if (module == NO_MODULE && learns)
            module = add_module(gauge, process, found);
        struct placement placement = {process, module, found->base, LIVE_NO_FEATURES};
        if (module != NO_MODULE && gauge->map->modules[module].count &&
            !is_placed(gauge, placement))
            VEC_PUSH(&gauge->placements, placement);
    }
    layout_free(&layout);
}

void gauge_survey(struct gauge *gauge, pid_t process) {
    survey(gauge, process, true);
}

void gauge_choose_source(struct gauge *gauge, const pid_t *processes, size_t count, bool managed) {
    struct live_map *map = gauge->map;
    if (!map || map->source_chosen)
        return;
    map->source_chosen = true;
    map->source = managed ? COVERAGE_NONE : COVERAGE_BREAKPOINTS;
    for (size_t i = 0; i < count && gauge->config->breakpoints != BREAKPOINTS_SURVEY; i++) {
        struct layout layout = layout_of(gauge, processes[i]);
        VEC_EACH (found, &layout.modules)
            if (section_find(found->path, COUNTERS_SECTION).size)
                map->source = COVERAGE_COUNTERS;
        layout_free(&layout);
    }
    for (size_t i = 0; i < count; i++)
        gauge_survey(gauge, processes[i]);
    if (!map->edge_count)
        map->source = COVERAGE_NONE;
}

/* A child starts with its parent's counts, so the processes are not added up. */
static void note_hits(struct gauge *gauge, uint32_t edge, uint8_t hits) {
    while (gauge->hits.len <= edge)
        VEC_PUSH(&gauge->hits, 0);
    if (!gauge->hits.items[edge])
        VEC_PUSH(&gauge->hit_edges, edge);
    gauge->hits.items[edge] = MAX(gauge->hits.items[edge], hits);
}

static void take_counters(struct gauge *gauge, pid_t task, const struct placement *placement,
                          bool counts) {
    const struct live_module *module = &gauge->map->modules[placement->module];
    uint64_t address = placement->base + module->counters;
    uint8_t *counters = fetch(gauge, task, address, module->count);
    bool any = false;
    for (uint32_t i = 0; counters && i < module->count; i++) {
        any |= counters[i];
        if (counters[i] && counts)
            note_hits(gauge, module->first + i, counters[i]);
    }
    if (any)
        store(task, address, view_of(memset(counters, 0, module->count), module->count));
}

static void set_breakpoints(struct gauge *gauge, const struct placement *placement) {
    const struct live_map *map = gauge->map;
    const struct live_module *module = &map->modules[placement->module];
    uint32_t lowest = map->offsets[module->first], end = module->first + module->count;
    size_t len = map->offsets[end - 1] - lowest + 1;
    uint8_t *code = fetch(gauge, placement->process, placement->base + lowest, len);
    if (!code)
        return;
    for (uint32_t edge = module->first; edge < end; edge++) {
        bool needless = map->known[edge] || (gauge->starting && map->runs_at_start[edge]);
        bool wanted = gauge->wanted == LIVE_ALL_FEATURES || !needless;
        code[map->offsets[edge] - lowest] = wanted ? BREAKPOINT : map->covered[edge];
    }
    store(placement->process, placement->base + lowest, view_of(code, len));
}

/* Breakpoints in a large library cost more than the target's start, and most libraries never run.
 */
static bool is_worth_arming(const struct gauge *gauge, const struct placement *placement) {
    enum { FIRST_STARTS = 16, ONE_IN = 16 };
    const struct live_map *map = gauge->map;
    bool is_its_turn = map->starts <= FIRST_STARTS || map->starts % ONE_IN == 0;
    return map->modules[placement->module].was_hit || (is_its_turn && !placement->armed) ||
           gauge->config->breakpoints == BREAKPOINTS_SURVEY;
}

static void arm(struct gauge *gauge, struct placement *placement) {
    bool counters = gauge->map->source == COVERAGE_COUNTERS;
    if (counters && gauge->wanted && !placement->armed)
        take_counters(gauge, placement->process, placement, false);
    else if (!counters && gauge->wanted > placement->armed && is_worth_arming(gauge, placement))
        set_breakpoints(gauge, placement);
    placement->armed = counters ? gauge->wanted : MAX(placement->armed, gauge->wanted);
}

void gauge_prepare_origin(struct gauge *gauge, pid_t origin) {
    REQUIRE(gauge->starting && !gauge->placements.len);
    survey(gauge, origin, false);
    VEC_EACH (placement, &gauge->placements) {
        if (gauge->map->source == COVERAGE_BREAKPOINTS) {
            set_breakpoints(gauge, placement);
            placement->armed = LIVE_UNKNOWN_FEATURES;
        }
        VEC_PUSH(&gauge->in_origin, *placement);
    }
    gauge_forget(gauge, origin);
}

bool gauge_inherit(struct gauge *gauge, pid_t child) {
    VEC_EACH (placement, &gauge->in_origin) {
        VEC_PUSH(&gauge->placements, *placement);
        gauge->placements.items[gauge->placements.len - 1].process = child;
    }
    return gauge->in_origin.len;
}

void gauge_begin_start(struct gauge *gauge) {
    gauge->starting = true;
    gauge->wanted = LIVE_NO_FEATURES;
    if (gauge->map)
        gauge->map->starts++;
}

void gauge_begin_step(struct gauge *gauge, enum live_features wanted) {
    gauge->starting = false;
    gauge->wanted = wanted;
    VEC_EACH (placement, &gauge->placements)
        arm(gauge, placement);
}

static unsigned bucket_of(unsigned hits) {
    static const uint8_t least[FEATURE_BUCKETS] = {1, 2, 3, 4, 8, 16, 32, 128};
    unsigned bucket = FEATURE_BUCKETS - 1;
    while (hits < least[bucket])
        bucket--;
    return bucket;
}

static int ascending(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

size_t gauge_end_step(struct gauge *gauge, struct buf *out) {
    VEC_EACH (placement, &gauge->placements)
        if (gauge->wanted && gauge->map->source == COVERAGE_COUNTERS)
            take_counters(gauge, placement->process, placement, true);
    if (gauge->hit_edges.len)
        qsort(gauge->hit_edges.items, gauge->hit_edges.len, sizeof(uint32_t), ascending);
    size_t count = 0;
    VEC_EACH (edge, &gauge->hit_edges) {
        unsigned bucket = bucket_of(gauge->hits.items[*edge]);
        uint32_t feature = *edge * FEATURE_BUCKETS + bucket;
        gauge->hits.items[*edge] = 0;
        if (gauge->wanted == LIVE_ALL_FEATURES ||
            (gauge->wanted && !(gauge->map->known[*edge] >> bucket & 1))) {
            buf_add(out, view_of(&feature, sizeof feature));
            count++;
        }
    }
    gauge->hit_edges.len = 0;
    return count;
}

static struct placement *find_breakpoint(const struct gauge *gauge, pid_t process, uint64_t address,
                                         uint32_t *edge) {
    const struct live_map *map = gauge->map;
    VEC_EACH (placement, &gauge->placements) {
        const struct live_module *module = &map->modules[placement->module];
        if (placement->process != process || address - placement->base > UINT32_MAX)
            continue;
        const uint32_t *found =
            bsearch(&(uint32_t){(uint32_t)(address - placement->base)},
                    map->offsets + module->first, module->count, sizeof *found, ascending);
        if (found) {
            *edge = (uint32_t)(found - map->offsets);
            return placement;
        }
    }
    return NULL;
}

static void lift(const struct live_map *map, pid_t task, uint64_t base, uint32_t edge) {
    /* An aligned word never reaches into a page that is not there. */
    uint64_t address = base + map->offsets[edge], word_at = address & ~(uint64_t)(sizeof(long) - 1);
    errno = 0;
    long word = ptrace(PTRACE_PEEKTEXT, task, word_at, NULL);
    ((uint8_t *)&word)[address - word_at] = map->covered[edge];
    if (!errno)
        ptrace(PTRACE_POKETEXT, task, word_at, word);
}

bool gauge_take_trap(struct gauge *gauge, pid_t task, pid_t process) {
    if (!gauge->map || gauge->map->source != COVERAGE_BREAKPOINTS)
        return false;
    const size_t pc_at = offsetof(struct user_regs_struct, rip);
    uint64_t address = (uint64_t)ptrace(PTRACE_PEEKUSER, task, pc_at, NULL) - 1;
    uint32_t edge;
    struct placement *placement = find_breakpoint(gauge, process, address, &edge);
    if (!placement) { /* a child may run before its birth is reported */
        survey(gauge, process, false);
        placement = find_breakpoint(gauge, process, address, &edge);
    }
    if (!placement)
        return false;
    struct live_map *map = gauge->map;
    lift(map, task, placement->base, edge);
    ptrace(PTRACE_POKEUSER, task, pc_at, address);
    /* A step that wants all features has set its own. */
    bool is_in_the_way =
        gauge->starting || (map->known[edge] && placement->armed != LIVE_ALL_FEATURES);
    VEC_EACH (first, &gauge->in_origin)
        if (is_in_the_way && first->module == placement->module)
            lift(map, first->process, first->base, edge);
    if (gauge->starting) {
        map->runs_at_start[edge] = true;
    } else {
        map->modules[placement->module].was_hit = true;
        note_hits(gauge, edge, 1);
    }
    return true;
}

void gauge_forked(struct gauge *gauge, pid_t parent, pid_t child) {
    for (size_t i = 0, count = gauge->placements.len; i < count; i++) {
        struct placement copy = gauge->placements.items[i];
        bool inherited = copy.process == parent;
        copy.process = child;
        if (inherited && !is_placed(gauge, copy))
            VEC_PUSH(&gauge->placements, copy);
    }
}

void gauge_forget(struct gauge *gauge, pid_t process) {
    for (size_t i = gauge->placements.len; i-- > 0;)
        if (gauge->placements.items[i].process == process)
            VEC_REMOVE(&gauge->placements, i);
}

/* Only the program is mapped so far. Its libraries are measured from the next step on. */
void gauge_executed(struct gauge *gauge, pid_t process) {
    gauge_forget(gauge, process);
    if (!gauge->wanted)
        return;
    survey(gauge, process, false);
    VEC_EACH (placement, &gauge->placements)
        if (placement->process == process)
            arm(gauge, placement);
}

void gauge_exiting(struct gauge *gauge, pid_t task, pid_t process) {
    VEC_EACH (placement, &gauge->placements)
        if (gauge->wanted && gauge->map->source == COVERAGE_COUNTERS &&
            placement->process == process)
            take_counters(gauge, task, placement, true);
}
