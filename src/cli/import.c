/* backtalk import: turns captures and other fuzzers' seeds into conversations. */
#include "base/map.h"
#include "base/text.h"
#include "cli/outbox.h"
#include "spec/dissect.h"
#include "talk/seeds.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_LISTED = 12 };

/* What came from one service, or with a zeroed endpoint from files that are no captures. */
struct source {
    struct endpoint service;
    size_t conversations, messages, named;
};

struct import {
    const struct options *options;
    struct spec *spec;
    struct talk_notes notes;
    VEC(struct source) sources;
    struct map source_index;
    size_t written;
    struct error *err;
};

static struct source *source_of(struct import *import, const struct endpoint *service) {
    uint64_t key = (uint64_t)service->transport << 16 | service->port;
    if (map_add(&import->source_index, key, (uint32_t)import->sources.len))
        VEC_ADD(&import->sources)->service = *service;
    return &import->sources.items[*map_find(&import->source_index, key)];
}

static bool is_wanted(const struct import *import, const struct endpoint *service) {
    return !service->port || endpoint_matches(&import->options->port, service);
}

static char *name_of(const struct seed *seed) {
    char *stem = outbox_stem(seed->path);
    if (!seed->number)
        return stem;
    char *name = xprintf("%s-%s%u-%04" PRIu64, stem,
                         seed->service.transport == TRANSPORT_UDP ? "udp" : "tcp",
                         seed->service.port, seed->number);
    free(stem);
    return name;
}

static void take(void *context, struct seed *seed) {
    struct import *import = context;
    struct source *source = source_of(import, &seed->service);
    bool wanted = is_wanted(import, &seed->service) && !import->err->kind;
    if (wanted && import->spec)
        dissect_talk(import->spec, &seed->talk, seed_may_need_cutting(seed));
    else if (import->options->port.transport != TRANSPORT_UDP && !import->options->seed_format)
        seed_split_text(seed);
    source->conversations++;
    VEC_EACH (step, &seed->talk.steps) {
        source->messages += step->kind == STEP_SEND;
        source->named += step->kind == STEP_SEND && step->name;
    }
    if (!wanted)
        return;
    char *name = name_of(seed);
    import->written += outbox_write_talk(import->options->out, name, &seed->talk,
                                         import->spec ? &import->notes : &seed->notes, import->err);
    free(name);
}

static int busiest_first(const void *a, const void *b) {
    const struct source *left = a, *right = b;
    if (left->messages != right->messages)
        return left->messages < right->messages ? 1 : -1;
    return left->service.port - right->service.port;
}

static void list_sources(struct import *import, struct buf *out) {
    qsort(import->sources.items, import->sources.len, sizeof(struct source), busiest_first);
    for (size_t i = 0; i < MIN(import->sources.len, (size_t)MAX_LISTED); i++) {
        const struct source *source = &import->sources.items[i];
        size_t start = out->len;
        if (source->service.port)
            endpoint_format(&source->service, out);
        else
            buf_add_text(out, "files");
        buf_printf(out, "%*s%zu conversation%s, %zu message%s", 11 - (int)(out->len - start), "",
                   source->conversations, source->conversations == 1 ? "" : "s", source->messages,
                   source->messages == 1 ? "" : "s");
        if (!is_wanted(import, &source->service))
            buf_add_text(out, ", left out");
        else if (import->spec)
            buf_printf(out, ", %zu known to the description", source->named);
        buf_add_byte(out, '\n');
    }
    if (import->sources.len > MAX_LISTED)
        buf_printf(out, "and %zu more ports\n", import->sources.len - MAX_LISTED);
}

static bool conclude(struct import *import, struct error *err) {
    const struct options *options = import->options;
    struct buf text = {0};
    list_sources(import, &text);
    if (import->written) {
        printf("%sWrote %zu conversation%s to %s\n", buf_text(&text), import->written,
               import->written == 1 ? "" : "s", options->out);
        if (import->sources.len > 1 && !options->port.port)
            fputs("They are not all of one service. --port picks one.\n", stderr);
    } else {
        error_set(err, ERROR_INPUT, "no conversation goes to that --port. There are:\n%sPick one.",
                  buf_text(&text));
    }
    buf_free(&text);
    return import->written > 0;
}

static bool read_all(const struct options *options, const struct seed_sink *sink,
                     struct error *err) {
    struct strings warnings = {0};
    bool ok = seeds_read(&options->operands, sink, &warnings, err);
    for (size_t i = 0; ok && i < warnings.len; i++)
        fprintf(stderr, "warning: %s\n", warnings.items[i]);
    strings_free(&warnings);
    return ok && !err->kind;
}

static int run(struct options *options, struct error *err) {
    struct import import = {.options = options, .err = err};
    struct seed_sink sink = {take, &import, (enum seed_format)options->seed_format, options->port};
    bool ok = outbox_open(options, "import", err) &&
              outbox_take_description(options, &import.spec, &import.notes, err) &&
              read_all(options, &sink, err) && conclude(&import, err);
    if (import.spec)
        spec_free(import.spec);
    talk_notes_free(&import.notes);
    VEC_FREE(&import.sources);
    map_free(&import.source_index);
    return ok ? STATUS_CLEAN : (int)err->kind;
}

const struct command command_import = {
    .name = "import",
    .usage = "[OPTION...] FILE|DIR... -o DIR",
    .summary = "Make conversations of packet captures and other fuzzers' seeds",
    .examples = "  backtalk import -p ftp --port 21 session.pcapng -o seeds\n"
                "  backtalk import aflnet-out/replayable-queue -o seeds\n"
                "  backtalk import --describe recordings -o draft\n",
    .bit = FOR_IMPORT,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run,
};
