#include "store/shared.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"
#include "store/finding.h"
#include "store/setup.h"
#include "store/totals.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
    PAGES_IN_FOLDER = 1000,
    SILENT_S = 120, /* after which a machine that never said goodbye counts as stopped */
};

/* Unlike `mkdir -p`, this does not bring back a shared folder that has gone. */
static bool make_folder(const char *path, struct error *err) {
    if (path_own_kind(path) == PATH_FOLDER || mkdir(path, 0777) == 0)
        return true;
    if (errno != EEXIST)
        return file_write_failed(path, err);
    return path_own_kind(path) == PATH_FOLDER ||
           error_set(err, ERROR_INPUT, "%s is not a plain folder\nRemove it.", path);
}

/* Makes the `depth` folders above a file, outermost first. */
static bool make_parents(const char *path, int depth, struct error *err) {
    char *parent = path_parent(path);
    bool ok = (depth == 1 || make_parents(parent, depth - 1, err)) && make_folder(parent, err);
    free(parent);
    return ok;
}

static bool check_marker(const char *dir, struct error *err) {
    char *marker = path_join(dir, SHARED_MARKER), *setup = path_join(dir, SETUP_FILE);
    json_t *object = NULL;
    bool ok;
    if (path_own_kind(marker) != PATH_MISSING)
        ok = (object = document_load(dir, SHARED_MARKER, err)) != NULL;
    else if (path_own_kind(setup) != PATH_MISSING)
        ok = error_set(err, ERROR_INPUT, "%s is a run\nGive --sync a folder of its own.", dir);
    else
        ok = document_save(dir, SHARED_MARKER, object = json_object(), err);
    json_decref(object);
    free(setup);
    free(marker);
    return ok;
}

bool shared_attach(const char *dir, struct error *err) {
    static const char *const folders[] = {"talks", "logs", "machines", "findings"};
    if (path_kind(dir) != PATH_FOLDER)
        return error_set(err, ERROR_INPUT, "there is no folder %s", dir);
    bool ok = check_marker(dir, err);
    for (size_t i = 0; ok && i < COUNT_OF(folders); i++) {
        char *path = path_join(dir, folders[i]);
        ok = make_folder(path, err);
        free(path);
    }
    return ok;
}

static char *shared_talk_path(const char *dir, uint64_t id) {
    return xprintf("%s/talks/%02" PRIx64 "/%016" PRIx64 ".talk", dir, id >> 56, id);
}

char *shared_page_path(const char *dir, uint64_t log, uint64_t page) {
    return xprintf("%s/logs/%016" PRIx64 "/%" PRIu64 "/%" PRIu64, dir, log, page / PAGES_IN_FOLDER,
                   page);
}

bool shared_parse_id(struct view name, const char *suffix, uint64_t *id) {
    return name.len >= SHARED_ID_DIGITS &&
           text_parse_hex(view_slice(name, 0, SHARED_ID_DIGITS), id) &&
           view_equals(view_slice(name, SHARED_ID_DIGITS, SIZE_MAX), view_of_text(suffix));
}

static bool read_plain(const char *path, size_t max_bytes, struct buf *text, struct error *err) {
    return path_own_kind(path) == PATH_OTHER
               ? error_set(err, ERROR_INPUT, "%s is not a plain file", path)
               : file_read(path, max_bytes, text, err);
}

bool shared_put_talk(const char *dir, struct view text, uint64_t *id, struct error *err) {
    *id = view_hash(text, 0);
    char *path = shared_talk_path(dir, *id);
    struct stat status;
    bool ok = (lstat(path, &status) == 0 && (size_t)status.st_size == text.len) ||
              (make_parents(path, 1, err) && file_replace(path, text, err));
    free(path);
    return ok;
}

bool shared_get_talk(const char *dir, uint64_t id, struct buf *text, struct error *err) {
    char *path = shared_talk_path(dir, id);
    bool ok = read_plain(path, TALK_MAX_FILE, text, err) &&
              (view_hash(buf_view(text), 0) == id ||
               error_set(err, ERROR_INPUT, "%s is torn or was changed", path));
    free(path);
    return ok;
}

bool shared_put_page(const char *dir, uint64_t log, uint64_t page, const struct id_list *ids,
                     struct error *err) {
    struct buf text = {0};
    VEC_EACH (id, ids)
        buf_printf(&text, "%016" PRIx64 "\n", *id);
    char *path = shared_page_path(dir, log, page);
    bool ok = make_parents(path, 2, err) && file_replace(path, buf_view(&text), err);
    free(path);
    buf_free(&text);
    return ok;
}

bool shared_get_page(const char *dir, uint64_t log, uint64_t page, struct id_list *ids,
                     struct error *err) {
    char *path = shared_page_path(dir, log, page);
    struct buf text = {0};
    bool ok = read_plain(path, (size_t)SHARED_PAGE_ENTRIES * (SHARED_ID_DIGITS + 2), &text, err);
    for (struct view rest = buf_view(&text), line; ok && text_next_line(&rest, &line);) {
        uint64_t id;
        if (shared_parse_id(line, "", &id))
            VEC_PUSH(ids, id);
        else
            ok = error_set(err, ERROR_INPUT, "%s is torn, or is not a page of a log", path);
    }
    buf_free(&text);
    free(path);
    return ok;
}

struct overview {
    json_t *totals; /* NULL before the first machine */
    json_t *machines;
    json_t *verdicts; /* by finding: the machines' hits together, and its status */
    double rate;
    uint64_t jobs;
    bool running;
};

/* Merges one machine's findings into the totals. Hits add up, and a bug stays confirmed as long as
 * any machine says so. */
static void add_verdicts(json_t *verdicts, json_t *more) {
    const char *name;
    json_t *verdict;
    json_object_foreach(more, name, verdict) {
        const json_t *so_far = json_object_get(verdicts, name);
        bool open = strcmp(document_text(so_far, "status"), "confirmed") == 0;
        uint64_t hits = document_count(so_far, "hits") + document_count(verdict, "hits");
        json_object_set_new(verdicts, name,
                            json_pack("{ss sI}", "status",
                                      document_text(open ? so_far : verdict, "status"), "hits",
                                      (json_int_t)MIN(hits, (uint64_t)INT64_MAX)));
    }
}

static void add_machine(struct overview *overview, json_t *machine, uint64_t unix_s) {
    json_t *stats = json_object_get(machine, "stats");
    bool running = json_is_true(json_object_get(machine, "running")) &&
                   document_count(machine, "updated") + SILENT_S > unix_s;
    if (running) {
        overview->running = true;
        overview->rate += json_number_value(json_object_get(stats, "execs_per_sec"));
        overview->jobs += document_count(stats, "jobs");
    }
    if (overview->totals)
        totals_add_peer(overview->totals, stats, json_array_size(overview->machines));
    else if (json_object_size(stats))
        overview->totals = json_deep_copy(stats);
    add_verdicts(overview->verdicts, json_object_get(machine, "findings"));

    json_t *row = json_pack("{ss sb}", "name", document_text(machine, "name"), "running", running);
    static const char *const own[] = {"updated", "published", "received"};
    static const char *const of_stats[] = {"execs", "edges", "corpus", "findings"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        json_object_set_new(row, own[i], json_integer((json_int_t)document_count(machine, own[i])));
    for (size_t i = 0; i < COUNT_OF(of_stats); i++)
        json_object_set_new(row, of_stats[i],
                            json_integer((json_int_t)document_count(stats, of_stats[i])));
    if (!document_count(stats, "edges")) /* breakpoints measure only blocks */
        json_object_set_new(row, "edges",
                            json_integer((json_int_t)document_count(stats, "blocks")));
    json_array_append_new(overview->machines, row);
}

static void add_machines(struct overview *overview, const char *dir, uint64_t unix_s) {
    char *folder = path_join(dir, "machines");
    struct strings names = {0};
    struct error why;
    if (path_own_kind(folder) == PATH_FOLDER && !folder_list(folder, &names, &why))
        text_warn("%s", why.text);
    for (size_t i = 0; i < MIN(names.len, (size_t)SHARED_MAX_MACHINES); i++) {
        if (file_is_draft(names.items[i]))
            continue;
        json_t *machine = document_load(folder, names.items[i], &why);
        if (machine)
            add_machine(overview, machine, unix_s);
        else
            text_warn("skipped a machine: %s", why.text);
        json_decref(machine);
    }
    strings_free(&names);
    free(folder);
}

json_t *shared_overview(const char *dir, uint64_t unix_s, struct error *err) {
    json_t *whole = document_load(dir, SHARED_MARKER, err);
    if (!whole)
        return NULL;
    struct overview overview = {.machines = json_array(), .verdicts = json_object()};
    add_machines(&overview, dir, unix_s);

    json_t *table = findings_tabulate(dir), *row;
    size_t index, open = 0;
    json_array_foreach(table, index, row) {
        json_object_update(row, json_object_get(overview.verdicts, document_text(row, "name")));
        const char *status = document_text(row, "status");
        open += strcmp(status, "confirmed") == 0;
        json_object_set_new(row, "fixed", json_boolean(strcmp(status, "fixed") == 0));
    }
    json_object_update(whole, overview.totals);
    json_object_update_new(whole, json_pack("{sb sI so so}", "running", overview.running,
                                            "findings", (json_int_t)open, "machine_table",
                                            overview.machines, "finding_table", table));
    json_object_set_new(whole, "execs_per_sec", json_real(overview.rate));
    json_object_set_new(whole, "jobs", json_integer((json_int_t)overview.jobs));
    json_decref(overview.totals);
    json_decref(overview.verdicts);
    return whole;
}
