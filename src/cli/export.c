/* backtalk export: writes conversations for other tools. It starts nothing. */
#include "talk/export.h"

#include "base/folder.h"
#include "base/text.h"
#include "cli/option_table.h"
#include "cli/outbox.h"
#include "spec/echo.h"
#include "store/description.h"
#include "store/finding.h"
#include "store/run.h"
#include "triage/listing.h"

#include <stdio.h>
#include <sys/stat.h>

/* In the order of the option's values. */
enum format { FORMAT_RAW, FORMAT_AFLNET, FORMAT_PCAP, FORMAT_PYTHON };

static const char *const extensions[] = {"raw", "replay", "pcap", "py"};

enum { FALLBACK_PORT = 9999, MAX_WARNINGS = 5 };

struct export {
    const struct options *options;
    size_t warnings;

    /* The file at hand. */
    const char *path;
    struct talk talk;
    struct talk_notes notes;
    struct spec *spec; /* NULL if it names none, or that is not to be had */
};

static void warn(struct export *export, const char *what) {
    if (export->warnings++ < MAX_WARNINGS)
        text_warn("%s: %s", export->path, what);
}

static void find_description(struct export *export) {
    struct strings protocols = {0};
    char *folder = path_parent(export->path);
    description_find_all(folder, &export->notes.protocols, &protocols);
    if (protocols.len)
        export->spec = spec_load(&protocols, &export->notes.variables, &(struct error){0});
    strings_free(&protocols);
    free(folder);
}

static bool find_port_of_run(const char *path, struct endpoint *service) {
    char *run = run_containing(path);
    json_t *stats = run ? document_load(run, "stats.json", &(struct error){0}) : NULL;
    bool found =
        endpoint_parse(view_of_text(document_text(stats, "listener")), service, &(struct error){0});
    json_decref(stats);
    free(run);
    return found;
}

/* Zeroed if nothing tells. */
static struct endpoint find_service(const struct export *export) {
    struct endpoint service = export->options->port;
    const struct endpoint *opened = export->talk.steps.items[0].to;
    if (options_given(export->options, "--port") || find_port_of_run(export->path, &service))
        return service;
    if (opened)
        return *opened;
    if (export->spec && spec_about(export->spec)->port_count)
        return spec_about(export->spec)->ports[0];
    return (struct endpoint){0};
}

static void format_pcap(struct export *export, struct buf *out) {
    struct endpoint service = find_service(export);
    if (!service.port) {
        warn(export, "its server's port is not known, so it is tcp:9999; --port names another");
        service = (struct endpoint){TRANSPORT_TCP, FALLBACK_PORT, ""};
    }
    export_pcap(&export->talk, &service, out);
}

static bool is_of_harness(const struct talk *talk) {
    VEC_EACH (reply, &talk->steps.items[0].replies)
        if (reply->kind == REPLY_FLIGHT_TO_SERVER || reply->kind == REPLY_FLIGHT_TO_CLIENT)
            return true;
    return false;
}

static void format_python(struct export *export, const char *title, struct buf *out) {
    struct script_plan plan = {title, export->notes.expect, find_service(export), {0}};
    if (is_of_harness(&export->talk))
        warn(export, "it is of a harness, which no script can reach; `backtalk replay` plays it");
    if (export->spec && !echoes_find(export->spec, &export->talk, &plan))
        warn(export, "some of its fields are computed from replies, and the script sends them as "
                     "they were recorded; `backtalk replay` computes them");
    export_python(&export->talk, &plan, out);
    VEC_FREE(&plan.echoes);
}

static void format(struct export *export, const char *stem, struct buf *out) {
    enum format format = (enum format) export->options->export_format;
    if (export->spec && spec_has_layer(export->spec))
        warn(export, "its messages are written as they are before the description's layer, such "
                     "as encryption");
    if (format <= FORMAT_AFLNET && export_flat_loses_steps(&export->talk))
        warn(export, "the format holds the messages of connection 1 only, so steps are left out");
    if (format == FORMAT_RAW)
        export_raw(&export->talk, out);
    else if (format == FORMAT_AFLNET)
        export_aflnet(&export->talk, out);
    else if (format == FORMAT_PCAP)
        format_pcap(export, out);
    else
        format_python(export, stem, out);
}

/* Every finding's file has the same name, so it takes its folder's. */
static char *stem_of(const char *path) {
    if (strcmp(basename(path), FINDING_CASE) != 0)
        return outbox_stem(path);
    char *whole = path_absolute(path), *folder = path_parent(whole), *stem = outbox_stem(folder);
    free(folder);
    free(whole);
    return stem;
}

static bool export_file(struct export *export, const char *path, struct error *err) {
    const struct options *options = export->options;
    export->path = path;
    if (!talk_load(path, &export->talk, &export->notes, err))
        return false;
    find_description(export);
    struct buf out = {0};
    char *stem = stem_of(path);
    format(export, stem, &out);
    char *written =
        outbox_write(options->out, stem, extensions[options->export_format], buf_view(&out), err);
    struct stat status;
    if (written && options->export_format == FORMAT_PYTHON && stat(written, &status) == 0)
        chmod(written, status.st_mode | (status.st_mode & 0444) >> 2);
    bool ok = written != NULL;
    if (ok)
        puts(written);

    free(written);
    free(stem);
    buf_free(&out);
    if (export->spec)
        spec_free(export->spec);
    talk_free(&export->talk);
    talk_notes_free(&export->notes);
    *export = (struct export){.options = options, .warnings = export->warnings};
    return ok;
}

static int run(struct options *options, struct error *err) {
    struct export export = {.options = options};
    struct listing listing = {0};
    bool ok = options_given(options, "--format") ||
              error_set(err, ERROR_INPUT, "export needs --format raw, aflnet, pcap or python");
    VEC_EACH (operand, &options->operands)
        ok = ok && listing_add(&listing, *operand, err);
    text_warn_all(&listing.unread);
    ok = ok && outbox_open(options, "export", err);
    VEC_EACH (file, &listing.files)
        ok = ok && export_file(&export, *file, err);
    if (export.warnings > MAX_WARNINGS)
        text_warn("and %zu more", export.warnings - MAX_WARNINGS);
    listing_free(&listing);
    return ok ? STATUS_CLEAN : (int)err->kind;
}

const struct command command_export = {
    .name = "export",
    .usage = "--format FORMAT [OPTION...] FILE|DIR... -o DIR",
    .summary = "Write conversations as raw bytes, for AFLNet, as pcap or as Python scripts",
    .examples = "  backtalk export --format python backtalk-out/findings -o bug-reports\n"
                "  backtalk export --format pcap --port udp:53 query.talk -o captures\n",
    .bit = FOR_EXPORT,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run,
};
