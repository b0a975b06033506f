#include "talk/seeds.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/map.h"
#include "base/reader.h"
#include "base/text.h"
#include "talk/capture.h"
#include "talk/frames.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

enum { MAX_REMEMBERED = 750000 }; /* conversations of a capture, to tell repeats */

void seed_free(struct seed *seed) {
    free(seed->path);
    talk_free(&seed->talk);
    talk_notes_free(&seed->notes);
    *seed = (struct seed){0};
}

/* With its line end. */
static struct view line_at(struct view text, size_t at) {
    struct view rest = view_slice(text, at, SIZE_MAX);
    size_t len = view_find(rest, view_of_text("\n"));
    return len == SIZE_MAX ? rest : view_slice(rest, 0, len + 1);
}

static bool is_header_line(struct view line) {
    size_t at = 0;
    while (at < line.len && (isalnum(line.data[at]) || line.data[at] == '-'))
        at++;
    return at > 0 && at < line.len && line.data[at] == ':';
}

static bool starts_request(struct view text, size_t at) {
    struct view first = line_at(text, at);
    return first.len && isupper(first.data[0]) && !is_header_line(first) &&
           is_header_line(line_at(text, at + first.len));
}

void seed_split_text(struct seed *seed) {
    if (!seed->raw || !text_is_plain(buf_view(&seed->talk.steps.items[1].data)))
        return;
    struct step whole = seed->talk.steps.items[--seed->talk.steps.len];
    struct view text = buf_view(&whole.data);
    bool requests = starts_request(text, 0);
    for (size_t start = 0, at = 0; at < text.len;) {
        at += line_at(text, at).len;
        bool room = seed->talk.steps.len < TALK_MAX_STEPS;
        if (at == text.len || (room && (!requests || starts_request(text, at)))) {
            talk_add_send(&seed->talk, 1, view_slice(text, start, at - start));
            start = at;
        }
    }
    step_free(&whole);
    seed->raw = false;
}

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static bool take_sized(struct reader *reader, struct view *message) {
    uint64_t len;
    return reader_uint(reader, 4, false, &len) && reader_take(reader, len, message);
}

static bool looks_like_replay(struct view bytes) {
    struct reader reader = {bytes};
    size_t sent = 0;
    for (struct view message; reader_left(&reader); sent += message.len)
        if (!take_sized(&reader, &message))
            return false;
    return sent > 0;
}

static bool parse_replay(const char *path, struct view bytes, struct talk *talk,
                         struct error *err) {
    talk_add(talk, STEP_OPEN, 1);
    for (struct reader reader = {bytes}; reader_left(&reader);) {
        struct view message;
        if (!take_sized(&reader, &message))
            return error_set(err, ERROR_INPUT,
                             "%s is not a replay file of AFLNet: message %zu goes past the end",
                             path, talk->steps.len);
        if (message.len > TALK_MAX_MESSAGE || talk->steps.len > TALK_MAX_STEPS)
            return error_set(err, ERROR_INPUT,
                             "%s is past the limit of %d messages of %d bytes; shorten it", path,
                             TALK_MAX_STEPS, TALK_MAX_MESSAGE);
        talk_add_send(talk, 1, message);
    }
    return true;
}

/* Any bytes make a raw seed, so a container that is not read would silently become one. */
static bool check_no_container(const char *path, struct view bytes, struct error *err) {
    static const char *const captures[] = {".pcap", ".pcapng", ".cap"};
    static const char *const archives[] = {".gz",  ".tgz", ".xz",  ".zst",
                                           ".bz2", ".lz4", ".zip", ".tar"};
    if (path_kind(path) != PATH_FILE && frames_begin(bytes))
        return error_set(err, ERROR_INPUT, "%s is a capture in a pipe; save it to a file", path);
    for (size_t i = 0; i < COUNT_OF(captures); i++)
        if (has_extension(path, captures[i]))
            return error_set(err, ERROR_INPUT,
                             "%s is neither pcap nor pcapng; convert it with `editcap -F pcap`",
                             path);
    for (size_t i = 0; i < COUNT_OF(archives); i++)
        if (has_extension(path, archives[i]))
            return error_set(err, ERROR_INPUT,
                             "%s is packed; unpack it, or name it *.raw to send it as it is", path);
    return true;
}

static bool parse_seed(const char *path, struct view bytes, enum seed_format format,
                       struct seed *seed, struct error *err) {
    if (bytes.len == 0)
        return error_set(err, ERROR_INPUT, "%s is empty", path);
    if (!format && (has_extension(path, ".talk") || talk_has_header(bytes)))
        return talk_parse(path, bytes, &seed->talk, &seed->notes, err);
    if (!format && !check_no_container(path, bytes, err))
        return false;
    if (format ? format == SEED_AFLNET : !has_extension(path, ".raw") && looks_like_replay(bytes))
        return parse_replay(path, bytes, &seed->talk, err);
    if (bytes.len > TALK_MAX_MESSAGE)
        return error_set(err, ERROR_INPUT,
                         "%s is larger than the limit of %d bytes for a message; shorten it", path,
                         TALK_MAX_MESSAGE);
    seed->raw = true;
    talk_add(&seed->talk, STEP_OPEN, 1);
    talk_add_send(&seed->talk, 1, bytes);
    return true;
}

static bool read_plain(const char *path, const struct seed_sink *sink, struct error *err) {
    struct buf bytes = {0};
    struct seed seed = {.path = xstrdup(path)};
    bool ok = file_read(path, TALK_MAX_FILE, &bytes, err) &&
              parse_seed(path, buf_view(&bytes), sink->format, &seed, err);
    if (ok)
        sink->take(sink->context, &seed);
    seed_free(&seed);
    buf_free(&bytes);
    return ok;
}

struct captured {
    const char *path;
    const struct seed_sink *sink;
    struct map seen;
};

static uint64_t service_key(const struct endpoint *service) {
    return (uint64_t)service->transport << 16 | service->port;
}

static void take_captured(void *context, struct talk *talk, const struct endpoint *service,
                          uint64_t number) {
    struct captured *captured = context;
    if (captured->seen.len == MAX_REMEMBERED)
        map_clear(&captured->seen);
    if (!map_add(&captured->seen, talk_hash(talk) + service_key(service), 0))
        return;
    struct seed seed = {
        .path = xstrdup(captured->path), .talk = *talk, .service = *service, .number = number};
    *talk = (struct talk){0};
    captured->sink->take(captured->sink->context, &seed);
    seed_free(&seed);
}

static bool read_file(const char *path, const struct seed_sink *sink, struct strings *warnings,
                      struct error *err) {
    if (sink->format || path_kind(path) != PATH_FILE || !frames_recognise(path))
        return read_plain(path, sink, err);
    struct captured captured = {.path = path, .sink = sink};
    struct capture_sink inner = {take_captured, &captured, sink->port};
    bool ok = capture_read(path, &inner, warnings, err);
    map_free(&captured.seen);
    return ok;
}

static bool is_description(const char *path) {
    static const char header[] = "# backtalk description";
    char start[sizeof header - 1];
    FILE *file = fopen(path, "re");
    bool headed =
        file && fread(start, sizeof start, 1, file) && !memcmp(start, header, sizeof start);
    if (file)
        fclose(file);
    return headed || view_starts_with(view_of_text(basename(path)), view_of_text("protocol-"));
}

static bool folder_has(const char *folder, const char *name) {
    char *path = path_join(folder, name);
    bool has = path_own_kind(path) != PATH_MISSING;
    free(path);
    return has;
}

/* What a fuzzer wrote also holds statistics and reports, which would pass for raw seeds. */
static const char *conversations_of(const char *folder) {
    static const struct {
        const char *sign, *part;
    } outputs[] = {
        {"run.json", "corpus"},     {"finding.json", "case.talk"},
        {"campaign.json", "talks"}, {"fuzzer_stats", "replayable-queue"},
        {"fuzzer_stats", "queue"},
    };
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        if (folder_has(folder, outputs[i].sign) && folder_has(folder, outputs[i].part))
            return outputs[i].part;
    return NULL;
}

static bool is_seed(const char *file) {
    return path_ends_with(file, ".talk") ||
           !(is_description(file) || strncmp(basename(file), "README", strlen("README")) == 0);
}

static bool list_files(const char *path, struct strings *files, struct error *err) {
    if (path_kind(path) == PATH_MISSING)
        return error_set(err, ERROR_INPUT, "cannot open %s: %m", path);
    struct strings all = {0};
    bool ok = folder_walk_parts(path, conversations_of, &all, err);
    VEC_EACH (file, &all)
        if (strcmp(*file, path) == 0 || is_seed(*file))
            strings_add(files, *file);
    strings_free(&all);
    return ok;
}

bool seeds_read(const struct strings *paths, const struct seed_sink *sink, struct strings *warnings,
                struct error *err) {
    struct strings files = {0};
    struct error first = {0};
    bool listed = true, any = paths->len == 0;
    VEC_EACH (path, paths)
        listed = listed && list_files(*path, &files, err);
    for (size_t i = 0; listed && i < files.len; i++) {
        struct error why = {0};
        if (read_file(files.items[i], sink, warnings, &why)) {
            any = true;
            continue;
        }
        strings_take(warnings, xprintf("skipped: %s", why.text));
        if (!first.kind)
            first = why;
    }
    strings_free(&files);

    if (!listed || any)
        return listed;
    if (!first.kind)
        return error_set(err, ERROR_INPUT, "%s holds no files; put seeds there", paths->items[0]);
    *err = first;
    return false;
}

struct loader {
    struct seeds *seeds;
    size_t first; /* of the seeds that it adds */
    struct map per_service;
    size_t bytes;
    size_t left_out;
    bool found_port;
};

static size_t bytes_of(const struct talk *talk) {
    size_t bytes = talk->steps.cap * sizeof(struct step);
    VEC_EACH (step, &talk->steps) {
        bytes += step->data.cap;
        VEC_EACH (reply, &step->replies)
            bytes += sizeof *reply + reply->data.cap;
    }
    return bytes;
}

static void drop_captured(struct loader *loader) {
    struct seeds *seeds = loader->seeds;
    size_t kept = loader->first;
    for (size_t i = kept; i < seeds->list.len; i++) {
        if (seeds->list.items[i].number)
            seed_free(&seeds->list.items[i]);
        else
            seeds->list.items[kept++] = seeds->list.items[i];
    }
    seeds->list.len = kept;
    loader->bytes = loader->left_out = 0;
}

static bool admit_captured(struct loader *loader, const struct seed *seed) {
    const struct endpoint *port = &loader->seeds->port;
    bool wanted = port->port && endpoint_matches(port, &seed->service);
    if (wanted && !loader->found_port)
        drop_captured(loader);
    loader->found_port |= wanted;
    if (loader->found_port && !wanted)
        return false;

    map_add(&loader->per_service, service_key(&seed->service), 0);
    uint32_t *count = map_find(&loader->per_service, service_key(&seed->service));
    if (*count == SEEDS_MAX_PER_SERVICE || loader->bytes > SEEDS_MAX_CAPTURED_BYTES) {
        loader->left_out++;
        return false;
    }
    ++*count;
    loader->bytes += sizeof *seed + bytes_of(&seed->talk);
    return true;
}

static void keep(void *context, struct seed *seed) {
    struct loader *loader = context;
    if (seed->number && !admit_captured(loader, seed))
        return;
    VEC_PUSH(&loader->seeds->list, *seed);
    *seed = (struct seed){0};
}

bool seeds_load_all(struct seeds *seeds, const struct strings *paths, struct error *err) {
    struct loader loader = {.seeds = seeds, .first = seeds->list.len};
    struct seed_sink sink = {keep, &loader, seeds->format, seeds->port};
    bool ok = seeds_read(paths, &sink, &seeds->skipped, err);
    if (loader.left_out)
        strings_take(&seeds->skipped,
                     xprintf("the captures hold %zu more conversations than are taken at once; "
                             "`backtalk import` writes them all",
                             loader.left_out));
    map_free(&loader.per_service);
    return ok;
}

bool seeds_load(struct seeds *seeds, const char *path, struct error *err) {
    struct strings paths = {0};
    strings_add(&paths, path);
    bool ok = seeds_load_all(seeds, &paths, err);
    strings_free(&paths);
    return ok;
}

void seeds_free(struct seeds *seeds) {
    VEC_EACH (seed, &seeds->list)
        seed_free(seed);
    VEC_FREE(&seeds->list);
    strings_free(&seeds->skipped);
}
