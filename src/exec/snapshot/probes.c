#include "exec/snapshot/probes.h"

#include "base/text.h"
#include "binary/compared.h"
#include "exec/scope.h"
#include "exec/snapshot/link.h"

#include "../../../runtime/shared/hooks.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert((int)BREAKPOINTS_NONE == CHANNEL_NO_BREAKPOINTS &&
                   (int)BREAKPOINTS_SURVEY == CHANNEL_SURVEY && (int)SURVEY_TAKEN == PROBE_TAKEN &&
                   (int)SURVEY_NOT_TAKEN == PROBE_NOT_TAKEN &&
                   (int)OPERAND_CONSTANT == CHANNEL_CONSTANT &&
                   (int)OPERAND_MEMORY == CHANNEL_MEMORY &&
                   (int)OPERAND_NO_REGISTER == RECORD_REGISTERS,
               "the uses, events and operands agree");

enum { PAGE = sizeof((struct channel_question *)0)->first_page, MAX_FILES = 4096 };
enum { ACCESS_LEN = sizeof " r-xs " - 1 };
enum { LOOKS_PER_HALVING = 6, MOST_HALVINGS = 6, NEIGHBOURS = 16 };

#define NO_PROBE UINT32_MAX

/* A file that the runtime asked about, as it was then. */
struct probed_file {
    char *path;
    struct stat status;
    struct channel_text text; /* of length 0 if it gets no breakpoints */
    struct buf first_page;
};

/* A comparison is worth a trap while its block is known, and one way out of it is not. */
struct fork {
    uint32_t branch, block, ways[2]; /* probes */
};

enum demand { DEMAND_NONE, DEMAND_SAMPLE, DEMAND_ALL };

struct probes {
    struct channel *channel;
    const struct executor_config *config;
    VEC(struct probed_file) files;
    VEC(struct fork) forks; /* fork N has the channel's comparison N + 1 */
    VEC(uint32_t) known;
    uint32_t code_len;

    enum demand for_known, for_unsolved; /* of the next batch */
    const uint32_t *chosen;
    size_t chosen_count;
    uint32_t lists;
};

struct probes *probes_new(struct channel *channel, const struct executor_config *config) {
    struct probes *probes = NEW(struct probes);
    *probes = (struct probes){.channel = channel, .config = config};
    return probes;
}

void probes_free(struct probes *probes) {
    if (!probes)
        return;
    VEC_EACH (file, &probes->files) {
        free(file->path);
        buf_free(&file->first_page);
    }
    VEC_FREE(&probes->files);
    VEC_FREE(&probes->forks);
    VEC_FREE(&probes->known);
    free(probes);
}

void probes_restart(struct probes *probes) {
    struct channel_question *question = &probes->channel->probes.question;
    question->open = question->taken = 0;
}

/* Puts one module into the channel. */
struct planter {
    struct probes *probes;
    struct image image;
    struct flow flow;
    struct channel_text text;
    uint32_t first_offset;  /* of the copy's first byte */
    uint32_t *block_probes; /* for each block */
};

static uint8_t byte_at(const struct planter *planter, uint32_t offset) {
    return planter->image.code.bytes.data[offset - planter->image.code.offset];
}

static uint32_t plant(struct planter *planter, uint32_t offset, struct channel_probe probe) {
    struct channel *channel = planter->probes->channel;
    uint32_t number = planter->text.first_probe + planter->text.probe_count++;
    probe.place = planter->text.place + (offset - planter->first_offset);
    probe.original = byte_at(planter, offset);
    if (probe.is_feature)
        channel->code[probe.place] = CHANNEL_BREAKPOINT;
    channel->probes.table[number] = probe;
    channel->coverage.sites[number] = (struct channel_site){planter->text.module, 0, offset};
    return number;
}

static struct channel_operand operand_for_channel(const struct operand *operand) {
    return (struct channel_operand){operand->value, operand->kind,  operand->base,
                                    operand->shift, operand->index, operand->scale};
}

static void plant_comparison(struct planter *planter, const struct block *block, uint32_t own) {
    struct probes *probes = planter->probes;
    struct compared compared;
    uint32_t index = (uint32_t)probes->forks.len + 1;
    if (index == CHANNEL_MAX_COMPARISONS || !compared_read(&compared, &planter->image, block))
        return;
    probes->channel->probes.comparisons[index] = (struct channel_comparison){
        {operand_for_channel(&compared.operands[0]), operand_for_channel(&compared.operands[1])},
        compared.width};
    uint32_t branch = plant(planter, block->branch, (struct channel_probe){.comparison = index});
    VEC_PUSH(&probes->forks, (struct fork){branch, own, {own, own}});
}

static void plant_block(struct planter *planter, const struct block *block, uint32_t *own) {
    bool surveys = planter->probes->config->breakpoints == BREAKPOINTS_SURVEY;
    struct channel_probe feature = {.is_feature = true, .branches = block->branch == block->offset};
    *own = NO_PROBE;
    if (byte_at(planter, block->offset) == CHANNEL_BREAKPOINT)
        return;
    *own = plant(planter, block->offset, feature);
    planter->text.blocks++;
    if (!surveys)
        plant_comparison(planter, block, *own);
    else if (block->branch > block->offset)
        plant(planter, block->branch, (struct channel_probe){.is_feature = true, .branches = true});
}

/* Forks and edges are both in the order of their blocks. */
static void link_forks(struct planter *planter, size_t at) {
    const uint32_t *probe_of = planter->block_probes;
    struct fork *forks = planter->probes->forks.items;
    size_t count = planter->probes->forks.len;
    VEC_EACH (edge, &planter->flow.edges) {
        if (probe_of[edge->from] == NO_PROBE || probe_of[edge->to] == NO_PROBE)
            continue;
        while (at < count && forks[at].block < probe_of[edge->from])
            at++;
        if (at < count && forks[at].block == probe_of[edge->from])
            forks[at].ways[edge->kind == EDGE_TAKEN] = probe_of[edge->to];
    }
}

static void plant_module(struct planter *planter, const char *path) {
    struct probes *probes = planter->probes;
    struct channel_coverage *coverage = &probes->channel->coverage;
    struct channel_text *text = &planter->text;
    struct view copied = view_slice(planter->image.file, text->file_offset, text->len);
    memcpy(probes->channel->code + text->place, copied.data, copied.len);

    size_t first_fork = probes->forks.len, count = planter->flow.blocks.len;
    planter->block_probes = xcalloc(count, sizeof *planter->block_probes);
    for (size_t i = 0; i < count; i++)
        plant_block(planter, &planter->flow.blocks.items[i], &planter->block_probes[i]);
    link_forks(planter, first_fork);
    free(planter->block_probes);

    struct channel_module *module = &coverage->modules[text->module];
    *module = (struct channel_module){.source = CHANNEL_BREAKPOINTS, .first = text->first_probe};
    snprintf(module->path, sizeof module->path, "%s", path);
    coverage->module_count = text->module + 1;
    coverage->edge_count = text->first_probe + text->probe_count;
    probes->code_len += text->len;
}

static bool find_room(struct planter *planter) {
    const struct channel_coverage *coverage = &planter->probes->channel->coverage;
    struct extent code = planter->image.code;
    size_t into_page = code.offset % PAGE, in_file = code.bytes.data - planter->image.file.data;
    planter->first_offset = code.offset - (uint32_t)into_page;
    struct channel_text *text = &planter->text;
    *text = (struct channel_text){
        .file_offset = in_file - into_page,
        .len = (uint32_t)((into_page + code.bytes.len + PAGE - 1) / PAGE * PAGE),
        .place = planter->probes->code_len,
        .module = coverage->module_count,
        .first_probe = coverage->edge_count,
    };
    return in_file % PAGE == into_page && text->len <= CHANNEL_CODE_BYTES - text->place &&
           text->module < CHANNEL_MAX_MODULES &&
           text->first_probe + 2 * planter->flow.blocks.len <= CHANNEL_MAX_EDGES;
}

/* Such a module reports for itself as soon as it runs. */
static bool is_built_with_cc(const struct image *image) {
    return view_find(image_section(image, ".rodata").bytes, view_of_text(HOOKS_SYMBOL)) != SIZE_MAX;
}

static bool reports_already(const struct probes *probes, const char *path) {
    const struct channel_coverage *coverage = &probes->channel->coverage;
    for (size_t i = 0; i < MIN(coverage->module_count, (uint32_t)CHANNEL_MAX_MODULES); i++) {
        const struct channel_module *module = &coverage->modules[i];
        if (module->source != CHANNEL_BREAKPOINTS &&
            strncmp(module->path, path, sizeof module->path - 1) == 0)
            return true;
    }
    return false;
}

/* Returns why the file cannot have breakpoints, or NULL. */
static const char *take_in(struct planter *planter, struct probed_file *file) {
    if (image_relocates_code(&planter->image))
        return "the loader changes its code; build it with -fPIC";
    flow_read(&planter->flow, &planter->image);
    if (!planter->flow.blocks.len)
        return planter->image.code.bytes.len > PAGE ? "it has neither unwind tables nor symbols"
                                                    : NULL;
    if (!find_room(planter))
        return "the target has too much code; choose some with --cover or --no-cover";
    plant_module(planter, file->path);
    file->text = planter->text;
    buf_set(&file->first_page, view_slice(planter->image.file, file->text.file_offset, PAGE));
    return NULL;
}

static void examine(struct probes *probes, struct probed_file *file) {
    struct planter planter = {.probes = probes};
    struct error *err = NEW(struct error);
    const char *obstacle = NULL;
    if (!image_open(&planter.image, file->path, err))
        obstacle = "it cannot be read as an x86-64 program or library";
    else if (probes->config->breakpoints == BREAKPOINTS_SURVEY ||
             !(is_built_with_cc(&planter.image) || reports_already(probes, file->path)))
        obstacle = take_in(&planter, file);
    if (obstacle)
        text_warn("%s gives no coverage: %s", file->path, obstacle);
    flow_free(&planter.flow);
    image_close(&planter.image);
    free(err);
}

static bool is_unchanged(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static const struct probed_file *look_up(struct probes *probes, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    VEC_EACH (file, &probes->files)
        if (strcmp(file->path, path) == 0 && is_unchanged(&file->status, &status))
            return file;
    if (probes->files.len == MAX_FILES)
        return NULL;
    struct probed_file *file = VEC_ADD(&probes->files);
    *file = (struct probed_file){.path = xstrdup(path), .status = status};
    examine(probes, file);
    return file;
}

/* After a chroot, or in the sandbox, a path may mean another file to the target than to us. */
static bool is_mapped(const struct probed_file *file, const struct channel_question *question) {
    return file->text.file_offset == question->file_offset && file->text.len <= question->len &&
           view_starts_with(view_of(question->first_page, PAGE), buf_view(&file->first_page));
}

bool probes_serve(struct probes *probes) {
    struct channel_question *question = &probes->channel->probes.question;
    if (!question->open)
        return false;
    char *path = view_to_text(view_of(question->path, sizeof question->path));
    const struct probed_file *file =
        scope_includes(probes->config, path, question->instrumented) ? look_up(probes, path) : NULL;
    question->answer = file && is_mapped(file, question) ? file->text : (struct channel_text){0};
    free(path);
    /* However long the answer took, the target was not idle. It may get no turn to say so before
     * the start is judged. */
    probes->channel->target.heartbeat++;
    question->open = 0;
    syscall(SYS_futex, &question->open, FUTEX_WAKE, 1);
    return true;
}

void probes_mark_known(struct probes *probes, uint32_t edge) {
    const struct channel_probe *probe = &probes->channel->probes.table[edge];
    if (!probes->code_len || !probe->is_feature || probes->known.len == CHANNEL_MAX_EDGES)
        return;
    VEC_PUSH(&probes->known, edge);
    if (probes->config->is_for_tries) /* each try marks thousands that it has yet to hit */
        probes->channel->code[probe->place % CHANNEL_CODE_BYTES] = probe->original;
}

void probes_forget_known(struct probes *probes) {
    VEC_EACH (edge, &probes->known)
        probes->channel->code[probes->channel->probes.table[*edge].place % CHANNEL_CODE_BYTES] =
            CHANNEL_BREAKPOINT;
    probes->known.len = 0;
}

void probes_expect(struct probes *probes, struct case_options options) {
    unsigned flags = options.flags;
    probes->chosen = options.wanted;
    probes->chosen_count = options.wanted_count;
    enum demand demand = flags & CASE_SAMPLED ? DEMAND_SAMPLE : DEMAND_ALL;
    if (flags & CASE_ALL_FEATURES)
        probes->for_known = MAX(probes->for_known, demand);
    if (flags & CASE_COMPARISONS && !options.site)
        probes->for_unsolved = MAX(probes->for_unsolved, demand);
}

/* Most traps are in code that every case runs, and so tell nothing about this one. The more often a
 * probe has been hit, the fewer samples it is in. Neighbours take their turns together. */
static bool is_demanded(const struct probes *probes, enum demand demand, uint32_t probe) {
    unsigned halvings = probes->channel->probes.table[probe].looks / LOOKS_PER_HALVING;
    uint32_t turn = (probes->lists + probe / NEIGHBOURS) * 0x9e3779b1;
    return demand == DEMAND_ALL || turn <= UINT32_MAX >> MIN(halvings, (unsigned)MOST_HALVINGS);
}

static uint32_t list_known(const struct probes *probes, uint32_t *list) {
    uint32_t count = 0;
    VEC_EACH (edge, &probes->known)
        if (is_demanded(probes, probes->for_known, *edge))
            list[count++] = *edge;
    return count;
}

/* Lists those of the chosen blocks that are known. A listed block loses its breakpoint after the
 * step, and an unknown one must keep it. */
static uint32_t list_chosen(const struct probes *probes, uint32_t *list) {
    uint32_t count = 0;
    for (size_t i = 0; i < probes->chosen_count; i++) {
        uint32_t edge = feature_edge(probes->chosen[i]);
        if (probes->channel->probes.table[edge].is_feature && probes->channel->coverage.known[edge])
            list[count++] = edge;
    }
    return count;
}

static uint32_t list_unsolved(const struct probes *probes, uint32_t *list) {
    const uint8_t *known = probes->channel->coverage.known;
    uint32_t count = 0;
    VEC_EACH (fork, &probes->forks)
        if (known[fork->block] && !(known[fork->ways[0]] && known[fork->ways[1]]) &&
            is_demanded(probes, probes->for_unsolved, fork->branch))
            list[count++] = fork->branch;
    return count;
}

void probes_list(struct probes *probes) {
    struct channel_probes *shared = &probes->channel->probes;
    bool chosen = probes->for_known == DEMAND_SAMPLE && probes->chosen_count;
    if (probes->for_known && probes->code_len)
        shared->known_count = (chosen ? list_chosen : list_known)(probes, shared->known);
    if (probes->for_unsolved && probes->code_len)
        shared->unsolved_count = list_unsolved(probes, shared->unsolved);
    probes->lists += probes->for_known || probes->for_unsolved;
    probes->for_known = probes->for_unsolved = DEMAND_NONE;
}

/* 7f00-7f80 r-xs 08a02000 00:01 1234      /memfd:backtalk (deleted) */
static bool mend_line(const struct probes *probes, struct view line, struct buf *out) {
    size_t access_at = view_find(line, view_of_text(" "));
    if (access_at == SIZE_MAX ||
        view_find(view_slice(line, access_at, ACCESS_LEN), view_of_text("x")) == SIZE_MAX ||
        view_find(line, view_of_text("/memfd:" CHANNEL_NAME)) == SIZE_MAX)
        return false;
    struct view rest = view_slice(line, access_at + ACCESS_LEN, SIZE_MAX);
    uint64_t offset;
    if (!text_parse_hex(view_slice(rest, 0, view_find(rest, view_of_text(" "))), &offset))
        return false;
    VEC_EACH (file, &probes->files) {
        uint64_t into = offset - offsetof(struct channel, code) - file->text.place;
        if (into >= file->text.len)
            continue;
        buf_printf(out, "%.*s r-xp %08" PRIx64 " 00:00 %ju %s", (int)access_at, line.data,
                   file->text.file_offset + into, (uintmax_t)file->status.st_ino, file->path);
        return true;
    }
    return false;
}

void probes_mend_maps(const struct probes *probes, struct view maps, struct buf *out) {
    for (struct view line; text_next_line(&maps, &line);) {
        if (!mend_line(probes, line, out))
            buf_add(out, line);
        buf_add_byte(out, '\n');
    }
}
