#include "exec/ptrace/coverage.h"

#include "binary/breakpoints.h"
#include "exec/net/ports.h"
#include "exec/process/proc.h"
#include "exec/ptrace/branches.h"
#include "exec/ptrace/tracee.h"
#include "exec/scope.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum { NO_MODULE = COVERAGE_MAX_MODULES };

#define PC_IN_USER_AREA offsetof(struct user_regs_struct, rip)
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
static uint8_t *fetch(struct ptrace_coverage *coverage, pid_t task, uint64_t address, size_t len) {
    coverage->scratch.len = 0;
    uint8_t *bytes = buf_extend(&coverage->scratch, len);
    return tracee_read(task, address, bytes, len) ? bytes : NULL;
}

static bool has_room(const struct coverage_map *map, uint64_t edges) {
    return edges && edges <= FEATURE_MAX_EDGES - map->edge_count;
}

/* Each counter has a PC and a word of flags in a table, if the compiler was asked for one. */
static void list_counters(struct ptrace_coverage *coverage, pid_t process,
                          const struct module *found, struct covered_module *module) {
    struct section counters = section_find(found->path, COUNTERS_SECTION);
    struct section table = section_find(found->path, PCS_SECTION);
    if (!has_room(coverage->map, counters.size))
        return;
    const uint64_t *pcs = NULL;
    if (table.size == counters.size * 2 * sizeof *pcs)
        pcs = (const void *)fetch(coverage, process, found->base + table.offset, table.size);
    module->has_counters = true;
    module->counters_offset = counters.offset;
    module->count = (uint32_t)counters.size;
    for (size_t i = 0; i < module->count; i++)
        coverage->map->offsets[module->first + i] =
            (uint32_t)(pcs ? pcs[2 * i] - found->base : counters.offset + i);
}

static bool is_survey(const struct ptrace_coverage *coverage) {
    return coverage->config->breakpoints == BREAKPOINTS_SURVEY;
}

/* `code` is the process's own. A report hook may be in the place, or the module's path may mean
 * another file there than here. */
static void add_site(struct coverage_map *map, struct covered_module *module, struct extent code,
                     uint32_t offset, uint8_t original) {
    if (!extent_has(code, offset) || code.bytes.data[offset - code.offset] != original)
        return;
    map->offsets[module->first + module->count] = offset;
    map->covered[module->first + module->count++] = original;
}

static void add_sites(struct ptrace_coverage *coverage, struct covered_module *module,
                      const struct breakpoint_plan *plan, struct extent code) {
    VEC_EACH (site, &plan->sites) {
        uint32_t branch = plan->flow.blocks.items[site->block].branch;
        add_site(coverage->map, module, code, site->offset, site->original);
        if (is_survey(coverage) && branch > site->offset && extent_has(code, branch))
            add_site(coverage->map, module, code, branch, code.bytes.data[branch - code.offset]);
    }
}

static void list_blocks(struct ptrace_coverage *coverage, pid_t process, const struct module *found,
                        struct covered_module *module) {
    struct coverage_map *map = coverage->map;
    struct image image;
    struct error why = {0};
    if (!scope_includes(coverage->config, found->path, false) ||
        !image_open(&image, found->path, &why))
        return;
    struct breakpoint_plan plan = {0};
    size_t len = found->code_end - found->code_start;
    const uint8_t *code = NULL;
    if (!breakpoint_plan_make(&plan, &image, &why))
        snprintf(module->problem, sizeof module->problem, "%.*s", (int)sizeof module->problem - 1,
                 why.text);
    else if (has_room(map, 2 * plan.sites.len))
        code = fetch(coverage, process, found->code_start, len);
    if (code)
        add_sites(coverage, module, &plan,
                  (struct extent){(uint32_t)(found->code_start - found->base), view_of(code, len)});
    breakpoint_plan_free(&plan);
    image_close(&image);
}

static uint32_t find_module(const struct coverage_map *map, const char *path) {
    for (uint32_t i = 0; i < map->module_count; i++)
        if (strcmp(map->modules[i].path, path) == 0)
            return i;
    return NO_MODULE;
}

static bool is_instrumented(const char *path) {
    return section_find(path, COUNTERS_SECTION).size;
}

/* A library that `may_vanish` can be unloaded before its counters are read, so it gets breakpoints
 * in any build. */
static uint32_t add_module(struct ptrace_coverage *coverage, pid_t process,
                           const struct module *found, bool may_vanish) {
    struct coverage_map *map = coverage->map;
    if (map->module_count == COVERAGE_MAX_MODULES || strlen(found->path) >= COVERAGE_MAX_PATH)
        return NO_MODULE;
    struct covered_module *module = &map->modules[map->module_count];
    *module = (struct covered_module){.first = map->edge_count};
    memcpy(module->path, found->path, strlen(found->path));
    if (map->source == COVERAGE_COUNTERS && !may_vanish)
        list_counters(coverage, process, found, module);
    else if (map->source == COVERAGE_BREAKPOINTS || is_instrumented(found->path))
        list_blocks(coverage, process, found, module);
    map->edge_count += module->count;
    return map->module_count++;
}

static struct layout layout_of(struct ptrace_coverage *coverage, pid_t process) {
    struct layout layout = {0};
    proc_read(&coverage->scratch, process, "maps");
    layout_parse(&layout, buf_view(&coverage->scratch));
    return layout;
}

static bool is_placed(const struct ptrace_coverage *coverage, struct placement wanted) {
    VEC_EACH (placement, &coverage->placements)
        if (placement->process == wanted.process && placement->module == wanted.module &&
            placement->base == wanted.base)
            return true;
    return false;
}

static bool is_mapped(const struct ptrace_coverage *coverage, const struct placement *placement,
                      const struct layout *layout) {
    VEC_EACH (found, &layout->modules)
        if (found->base == placement->base)
            return strcmp(found->path, coverage->map->modules[placement->module].path) == 0;
    return false;
}

static void survey(struct ptrace_coverage *coverage, pid_t process, bool learns) {
    if (!coverage->map || coverage->map->source == COVERAGE_NONE)
        return;
    struct layout layout = layout_of(coverage, process);
    for (size_t i = coverage->placements.len; i-- > 0;) {
        const struct placement *old = &coverage->placements.items[i];
        if (old->process == process && !is_mapped(coverage, old, &layout))
            VEC_REMOVE(&coverage->placements, i);
    }
    VEC_EACH (found, &layout.modules) {
        uint32_t module = find_module(coverage->map, found->path);
        if (module == NO_MODULE && learns)
            module = add_module(coverage, process, found, false);
        struct placement placement = {process, module, found->base, FEATURES_NONE};
        if (module != NO_MODULE && coverage->map->modules[module].count &&
            !is_placed(coverage, placement))
            VEC_PUSH(&coverage->placements, placement);
    }
    layout_free(&layout);
}

void ptrace_coverage_survey(struct ptrace_coverage *coverage, pid_t process) {
    survey(coverage, process, true);
}

void ptrace_coverage_choose_source(struct ptrace_coverage *coverage, const pid_t *processes,
                                   size_t count, bool is_virtual_machine) {
    struct coverage_map *map = coverage->map;
    if (!map || map->source_chosen)
        return;
    map->source_chosen = true;
    map->source = is_virtual_machine ? COVERAGE_NONE : COVERAGE_BREAKPOINTS;
    for (size_t i = 0; i < count && !is_survey(coverage); i++) {
        struct layout layout = layout_of(coverage, processes[i]);
        VEC_EACH (found, &layout.modules)
            if (is_instrumented(found->path))
                map->source = COVERAGE_COUNTERS;
        layout_free(&layout);
    }
    for (size_t i = 0; i < count; i++)
        ptrace_coverage_survey(coverage, processes[i]);
    if (!map->edge_count)
        map->source = COVERAGE_NONE;
}

/* For an edge that has been hit. The caller must leave its count above 0. */
static struct edge_hits *hits_of(struct ptrace_coverage *coverage, uint32_t edge) {
    while (coverage->hits.len <= edge)
        VEC_PUSH(&coverage->hits, (struct edge_hits){0});
    if (!coverage->hits.items[edge].count)
        VEC_PUSH(&coverage->hit_edges, edge);
    return &coverage->hits.items[edge];
}

/* A child starts with its parent's counts, so the processes are not added up. */
static void note_hits(struct ptrace_coverage *coverage, uint32_t edge, uint8_t count) {
    struct edge_hits *hits = hits_of(coverage, edge);
    hits->count = MAX(hits->count, count);
}

static bool has_counters(const struct ptrace_coverage *coverage,
                         const struct placement *placement) {
    return coverage->map->modules[placement->module].has_counters;
}

static void take_counters(struct ptrace_coverage *coverage, pid_t task,
                          const struct placement *placement, bool counts) {
    const struct covered_module *module = &coverage->map->modules[placement->module];
    uint64_t address = placement->base + module->counters_offset;
    uint8_t *counters = fetch(coverage, task, address, module->count);
    bool any = false;
    for (uint32_t i = 0; counters && i < module->count; i++) {
        any |= counters[i];
        if (counters[i] && counts)
            note_hits(coverage, module->first + i, counters[i]);
    }
    if (any)
        tracee_patch(task, address, view_of(memset(counters, 0, module->count), module->count));
}

static void set_breakpoints(struct ptrace_coverage *coverage, const struct placement *placement) {
    const struct coverage_map *map = coverage->map;
    const struct covered_module *module = &map->modules[placement->module];
    uint32_t lowest = map->offsets[module->first], end = module->first + module->count;
    size_t len = map->offsets[end - 1] - lowest + 1;
    uint8_t *code = fetch(coverage, placement->process, placement->base + lowest, len);
    if (!code)
        return;
    for (uint32_t edge = module->first; edge < end; edge++) {
        bool needless = map->known[edge] || (coverage->starting && map->runs_at_start[edge]);
        bool wanted = coverage->wanted == FEATURES_ALL || !needless;
        code[map->offsets[edge] - lowest] = wanted ? BREAKPOINT_OPCODE : map->covered[edge];
    }
    tracee_patch(placement->process, placement->base + lowest, view_of(code, len));
}

/* Breakpoints in a large library cost more than the target's start, and most libraries never run.
 */
static bool is_worth_arming(const struct ptrace_coverage *coverage,
                            const struct placement *placement) {
    enum { FIRST_STARTS = 16, ONE_IN = 16 };
    const struct coverage_map *map = coverage->map;
    bool is_its_turn = map->starts <= FIRST_STARTS || map->starts % ONE_IN == 0;
    return map->modules[placement->module].was_hit || (is_its_turn && !placement->armed) ||
           is_survey(coverage);
}

static void arm(struct ptrace_coverage *coverage, struct placement *placement) {
    bool counters = has_counters(coverage, placement);
    if (counters && coverage->wanted && !placement->armed)
        take_counters(coverage, placement->process, placement, false);
    else if (!counters && coverage->wanted > placement->armed &&
             is_worth_arming(coverage, placement))
        set_breakpoints(coverage, placement);
    placement->armed = counters ? coverage->wanted : MAX(placement->armed, coverage->wanted);
}

void ptrace_coverage_prepare_fork_server(struct ptrace_coverage *coverage, pid_t server) {
    REQUIRE(coverage->starting && !coverage->placements.len);
    survey(coverage, server, false);
    VEC_EACH (placement, &coverage->placements) {
        if (!has_counters(coverage, placement)) {
            set_breakpoints(coverage, placement);
            placement->armed = FEATURES_UNKNOWN;
        }
        VEC_PUSH(&coverage->in_fork_server, *placement);
    }
    ptrace_coverage_forget(coverage, server);
}

bool ptrace_coverage_inherit(struct ptrace_coverage *coverage, pid_t child) {
    VEC_EACH (placement, &coverage->in_fork_server) {
        VEC_PUSH(&coverage->placements, *placement);
        coverage->placements.items[coverage->placements.len - 1].process = child;
    }
    return coverage->in_fork_server.len;
}

bool ptrace_coverage_measures_start(const struct ptrace_coverage *coverage) {
    return coverage->map && is_survey(coverage) && !coverage->map->has_stepped;
}

void ptrace_coverage_begin_start(struct ptrace_coverage *coverage) {
    coverage->starting = true;
    coverage->wanted = ptrace_coverage_measures_start(coverage) ? FEATURES_ALL : FEATURES_NONE;
    VEC_EACH (edge, &coverage->hit_edges) /* what ran after the last step */
        coverage->hits.items[*edge] = (struct edge_hits){0};
    coverage->hit_edges.len = 0;
    if (coverage->map)
        coverage->map->starts++;
}

void ptrace_coverage_begin_step(struct ptrace_coverage *coverage, enum features_wanted wanted) {
    coverage->starting = false;
    coverage->wanted = wanted;
    VEC_EACH (placement, &coverage->placements)
        arm(coverage, placement);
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

size_t ptrace_coverage_end_step(struct ptrace_coverage *coverage, struct buf *out) {
    VEC_EACH (placement, &coverage->placements)
        if (coverage->wanted && has_counters(coverage, placement))
            take_counters(coverage, placement->process, placement, true);
    if (coverage->hit_edges.len)
        qsort(coverage->hit_edges.items, coverage->hit_edges.len, sizeof(uint32_t), ascending);
    size_t count = 0;
    VEC_EACH (edge, &coverage->hit_edges) {
        struct edge_hits *hits = &coverage->hits.items[*edge];
        unsigned buckets = is_survey(coverage) ? hits->events : 1U << bucket_of(hits->count);
        *hits = (struct edge_hits){0};
        if (coverage->wanted != FEATURES_ALL)
            buckets &= coverage->wanted ? ~(unsigned)coverage->map->known[*edge] : 0;
        for (; buckets; buckets &= buckets - 1, count++) {
            uint32_t feature = *edge * FEATURE_BUCKETS + (uint32_t)__builtin_ctz(buckets);
            buf_add(out, view_of(&feature, sizeof feature));
        }
    }
    coverage->hit_edges.len = 0;
    if (coverage->map)
        coverage->map->has_stepped = true;
    return count;
}

static struct placement *find_breakpoint(const struct ptrace_coverage *coverage, pid_t process,
                                         uint64_t address, uint32_t *edge) {
    const struct coverage_map *map = coverage->map;
    VEC_EACH (placement, &coverage->placements) {
        const struct covered_module *module = &map->modules[placement->module];
        if (placement->process != process || module->has_counters ||
            address - placement->base > UINT32_MAX)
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

static void lift(const struct coverage_map *map, pid_t task, uint64_t base, uint32_t edge) {
    /* An aligned word never reaches into a page that is not there. */
    uint64_t address = base + map->offsets[edge], word_at = address & ~(uint64_t)(sizeof(long) - 1);
    errno = 0;
    long word = ptrace(PTRACE_PEEKTEXT, task, word_at, NULL);
    ((uint8_t *)&word)[address - word_at] = map->covered[edge];
    if (!errno)
        ptrace(PTRACE_POKETEXT, task, word_at, word);
}

/* The breakpoint on a branch stays until that has gone both ways, or has cost too many traps. */
static void take_survey_trap(struct ptrace_coverage *coverage, pid_t task,
                             const struct placement *placement, uint32_t edge) {
    const unsigned both_ways = 1U << SURVEY_TAKEN | 1U << SURVEY_NOT_TAKEN;
    const struct coverage_map *map = coverage->map;
    uint64_t address = placement->base + map->offsets[edge];
    enum survey_event event = branch_emulate(task, address, map->covered[edge]);
    struct edge_hits *hits = hits_of(coverage, edge);
    hits->count += hits->count < UINT8_MAX;
    hits->events |= 1U << SURVEY_REACHED | 1U << event;
    if (event == SURVEY_REACHED)
        ptrace(PTRACE_POKEUSER, task, PC_IN_USER_AREA, address);
    if (event == SURVEY_REACHED || hits->count == UINT8_MAX ||
        (hits->events & both_ways) == both_ways)
        lift(map, task, placement->base, edge);
}

bool ptrace_coverage_take_trap(struct ptrace_coverage *coverage, pid_t task, pid_t process) {
    if (!coverage->map || coverage->map->source == COVERAGE_NONE)
        return false;
    uint64_t address = (uint64_t)ptrace(PTRACE_PEEKUSER, task, PC_IN_USER_AREA, NULL) - 1;
    uint32_t edge;
    struct placement *placement = find_breakpoint(coverage, process, address, &edge);
    if (!placement) { /* a child may run before its birth is reported */
        survey(coverage, process, false);
        placement = find_breakpoint(coverage, process, address, &edge);
    }
    if (!placement)
        return false;
    struct coverage_map *map = coverage->map;
    if (is_survey(coverage)) {
        take_survey_trap(coverage, task, placement, edge);
        return true;
    }
    lift(map, task, placement->base, edge);
    ptrace(PTRACE_POKEUSER, task, PC_IN_USER_AREA, address);
    /* A step that wants all features has set its own. */
    bool is_in_the_way =
        coverage->starting || (map->known[edge] && placement->armed != FEATURES_ALL);
    VEC_EACH (first, &coverage->in_fork_server)
        if (is_in_the_way && first->module == placement->module)
            lift(map, first->process, first->base, edge);
    if (coverage->starting) {
        map->runs_at_start[edge] = true;
    } else {
        map->modules[placement->module].was_hit = true;
        note_hits(coverage, edge, 1);
    }
    return true;
}

void ptrace_coverage_forked(struct ptrace_coverage *coverage, pid_t parent, pid_t child) {
    for (size_t i = 0, count = coverage->placements.len; i < count; i++) {
        struct placement copy = coverage->placements.items[i];
        bool inherited = copy.process == parent;
        copy.process = child;
        if (inherited && !is_placed(coverage, copy))
            VEC_PUSH(&coverage->placements, copy);
    }
}

void ptrace_coverage_forget(struct ptrace_coverage *coverage, pid_t process) {
    for (size_t i = coverage->placements.len; i-- > 0;)
        if (coverage->placements.items[i].process == process)
            VEC_REMOVE(&coverage->placements, i);
}

/* Only the program is mapped so far. Its libraries follow one by one. */
void ptrace_coverage_executed(struct ptrace_coverage *coverage, pid_t process) {
    ptrace_coverage_forget(coverage, process);
    if (!coverage->wanted)
        return;
    survey(coverage, process, false);
    VEC_EACH (placement, &coverage->placements)
        if (placement->process == process)
            arm(coverage, placement);
}

void ptrace_coverage_loaded(struct ptrace_coverage *coverage, pid_t process,
                            const struct module *library) {
    struct coverage_map *map = coverage->map;
    if (!map || map->source == COVERAGE_NONE)
        return;
    for (size_t i = coverage->placements.len; i-- > 0;) {
        const struct placement *old = &coverage->placements.items[i];
        if (old->process == process && old->base == library->base)
            VEC_REMOVE(&coverage->placements, i);
    }
    uint32_t module = find_module(map, library->path);
    if (module == NO_MODULE && !coverage->starting && ports_has_socket(process))
        module = add_module(coverage, process, library, true);
    if (module == NO_MODULE || !map->modules[module].count)
        return;
    struct placement *placement = VEC_ADD(&coverage->placements);
    *placement = (struct placement){process, module, library->base, FEATURES_NONE};
    arm(coverage, placement);
}

void ptrace_coverage_exiting(struct ptrace_coverage *coverage, pid_t task, pid_t process) {
    VEC_EACH (placement, &coverage->placements)
        if (coverage->wanted && has_counters(coverage, placement) && placement->process == process)
            take_counters(coverage, task, placement, true);
}
