#include "store/run.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/quantity.h"
#include "base/text.h"
#include "store/description.h"
#include "store/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define LOCK_FILE ".lock"
#define STATS_FILE "stats.json"

/* Entries that the user put into corpus/ under names of their own get ids from here up. */
#define FOREIGN_IDS (UINT64_C(1) << 62)

struct earlier_entry {
    uint64_t id;
    char *name;
};

struct run {
    char *dir;
    char *corpus;
    int lock_fd;
    bool resumed;
    bool made_dir;
    bool disposable; /* new, and holds nothing but its set-up */
    json_t *earlier_stats;
    VEC(struct earlier_entry) earlier;
    size_t earlier_given;
    uint64_t next_id;
    struct talk_notes notes;
};

static const char *const subfolders[] = {"corpus", "findings"};

static enum path_kind kind_in(const char *dir, const char *name) {
    char *path = path_join(dir, name);
    enum path_kind kind = path_own_kind(path);
    free(path);
    return kind;
}

static void remove_in(const char *dir, const char *name) {
    char *path = path_join(dir, name);
    folder_remove(path);
    free(path);
}

/* Whether the folder holds nothing, or only what a start that was killed at once has left. */
static bool check_vacant(const char *dir, struct error *err) {
    struct strings names = {0};
    bool vacant = folder_list(dir, &names, err);
    VEC_EACH (name, &names) {
        bool draft = view_starts_with(view_of_text(*name), view_of_text(SETUP_FILE ".")) &&
                     file_is_draft(*name);
        if (vacant && !draft && strcmp(*name, LOCK_FILE) != 0 && strcmp(*name, "lost+found") != 0)
            vacant = error_set(err, ERROR_INPUT,
                               "%s is not empty, and is not a run: it has no " SETUP_FILE
                               "\nGive -o a new or empty folder.",
                               dir);
    }
    strings_free(&names);
    return vacant;
}

/* Finds out what the folder is, and changes nothing. */
static bool examine(struct run *run, bool fresh, struct error *err) {
    if (path_own_kind(run->dir) == PATH_MISSING)
        return true;
    if (path_kind(run->dir) != PATH_FOLDER)
        return error_set(err, ERROR_INPUT, "%s is not a folder\nGive -o a new or empty folder.",
                         run->dir);
    run->resumed = kind_in(run->dir, SETUP_FILE) != PATH_MISSING;
    if (!run->resumed)
        return check_vacant(run->dir, err);

    struct setup setup = {0};
    if (!setup_load(run->dir, &setup, err))
        return error_add(err, "%s was left as it is. To start anew, give -o another folder.",
                         run->dir);
    setup_free(&setup);
    if (fresh)
        return error_set(err, ERROR_INPUT,
                         "%s holds a run already\n"
                         "Leave out --fresh to resume it, or give -o another folder.",
                         run->dir);
    for (size_t i = 0; i < COUNT_OF(subfolders); i++) {
        enum path_kind kind = kind_in(run->dir, subfolders[i]);
        if (kind != PATH_FOLDER && kind != PATH_MISSING)
            return error_set(err, ERROR_INPUT,
                             "%s/%s is not a plain folder, and Backtalk follows no link out of a "
                             "run\nRemove it, or put a folder in its place.",
                             run->dir, subfolders[i]);
    }
    return true;
}

static int open_lock(const char *dir, int flags) {
    char *path = path_join(dir, LOCK_FILE);
    int fd = -1;
    errno = EINVAL;
    if (path_own_kind(path) != PATH_OTHER)
        fd = open(path, flags | O_NOFOLLOW | O_CLOEXEC, 0666);
    free(path);
    return fd;
}

/* A POSIX lock works on NFS, and ends with its process, as children do not inherit it. */
static bool take_lock(struct run *run, struct error *err) {
    run->lock_fd = open_lock(run->dir, O_RDWR | O_CREAT);
    struct flock lock = {.l_type = F_WRLCK};
    if (run->lock_fd >= 0 && fcntl(run->lock_fd, F_SETLK, &lock) == 0)
        return true;
    if (run->lock_fd < 0 || (errno != EAGAIN && errno != EACCES))
        return error_set(err, ERROR_MACHINE,
                         "cannot lock %s/" LOCK_FILE ": %m\nGive -o a folder that you can write.",
                         run->dir);
    fcntl(run->lock_fd, F_GETLK, &lock);
    return error_set(err, ERROR_INPUT,
                     "%s is in use by another fuzzer, process %d\n"
                     "Stop that one, or give -o another folder.",
                     run->dir, (int)lock.l_pid);
}

static bool lay_out(struct run *run, struct error *err) {
    bool ok = run->resumed || setup_save(run->dir, &(struct setup){0}, err);
    for (size_t i = 0; ok && i < COUNT_OF(subfolders); i++) {
        char *path = path_join(run->dir, subfolders[i]);
        ok = file_make_dirs(path, err);
        free(path);
    }
    return ok;
}

/* Removes what a kill has left half-written, down to `depth` folders below. */
static void sweep(const char *dir, int depth) {
    struct strings names = {0};
    if (!folder_list(dir, &names, &(struct error){0}))
        return;
    VEC_EACH (name, &names) {
        char *path = path_join(dir, *name);
        if (file_is_draft(*name))
            folder_remove(path);
        else if (depth > 0 && !path_ends_with(path, ".talk") && path_own_kind(path) == PATH_FOLDER)
            sweep(path, depth - 1);
        free(path);
    }
    strings_free(&names);
}

static int by_id(const void *a, const void *b) {
    const struct earlier_entry *left = a, *right = b;
    return (left->id > right->id) - (left->id < right->id);
}

char *run_entry_name(uint64_t id) {
    return xprintf("%06" PRIu64 ".talk", id);
}

static bool id_of_name(const char *name, uint64_t *id) {
    if (!quantity_parse_number(view_of(name, strcspn(name, ".")), id) || *id >= FOREIGN_IDS / 2)
        return false;
    char *ours = run_entry_name(*id);
    bool same = strcmp(ours, name) == 0;
    free(ours);
    return same;
}

static bool list_entries(struct run *run, struct error *err) {
    struct strings names = {0};
    if (!folder_list(run->corpus, &names, err))
        return false;
    VEC_EACH (name, &names) {
        uint64_t id;
        if (id_of_name(*name, &id))
            run->next_id = MAX(run->next_id, id + 1);
        else
            id = FOREIGN_IDS + run->earlier.len;
        if (path_ends_with(*name, ".talk"))
            VEC_PUSH(&run->earlier, (struct earlier_entry){id, xstrdup(*name)});
    }
    if (run->earlier.len)
        qsort(run->earlier.items, run->earlier.len, sizeof *run->earlier.items, by_id);
    strings_free(&names);
    return true;
}

static void load_stats(struct run *run) {
    struct error why = {0};
    if (kind_in(run->dir, STATS_FILE) != PATH_MISSING)
        run->earlier_stats = document_load(run->dir, STATS_FILE, &why);
    if (why.kind)
        text_warn("%s; the totals start from zero", why.text);
    if (!run->earlier_stats)
        run->earlier_stats = json_object();
}

struct run *run_open(const char *dir, bool fresh, struct error *err) {
    struct run *run = NEW(struct run);
    run->dir = xstrdup(dir);
    for (size_t len = strlen(dir); len > 1 && dir[len - 1] == '/'; len--)
        run->dir[len - 1] = '\0';
    run->corpus = path_join(dir, "corpus");
    run->lock_fd = -1;
    run->made_dir = path_own_kind(dir) == PATH_MISSING;

    /* Looks again under the lock, since another fuzzer may have come and gone in between. */
    bool ok = examine(run, fresh, err) && file_make_dirs(dir, err) && take_lock(run, err) &&
              examine(run, fresh, err);
    run->disposable = ok && !run->resumed;
    if (!ok || !lay_out(run, err) || !list_entries(run, err)) {
        run_close(run);
        return NULL;
    }
    sweep(run->dir, 2);
    load_stats(run);
    return run;
}

static void discard_if_empty(const struct run *run) {
    char *findings = path_join(run->dir, "findings");
    bool empty =
        (rmdir(findings) == 0 || errno == ENOENT) && (rmdir(run->corpus) == 0 || errno == ENOENT);
    free(findings);
    if (!empty)
        return;
    VEC_EACH (name, &run->notes.protocols)
        remove_in(run->dir, *name);
    remove_in(run->dir, SETUP_FILE);
    remove_in(run->dir, LOCK_FILE);
    if (run->made_dir)
        rmdir(run->dir);
}

void run_close(struct run *run) {
    if (!run)
        return;
    if (run->disposable)
        discard_if_empty(run);
    if (run->lock_fd >= 0)
        close(run->lock_fd);
    VEC_EACH (entry, &run->earlier)
        free(entry->name);
    VEC_FREE(&run->earlier);
    talk_notes_free(&run->notes);
    json_decref(run->earlier_stats);
    free(run->corpus);
    free(run->dir);
    free(run);
}

const char *run_dir(const struct run *run) {
    return run->dir;
}

bool run_resumed(const struct run *run) {
    return run->resumed;
}

bool run_set_description(struct run *run, const struct strings *protocols,
                         const struct strings *variables, struct error *err) {
    talk_notes_free(&run->notes);
    strings_add_all(&run->notes.variables, variables);
    return description_keep(run->dir, protocols, &run->notes.protocols, err);
}

const struct talk_notes *run_notes(const struct run *run) {
    return &run->notes;
}

const json_t *run_earlier_stats(const struct run *run) {
    return run->earlier_stats;
}

bool run_save_stats(struct run *run, json_t *stats, struct error *err) {
    run->disposable = false;
    return document_save(run->dir, STATS_FILE, stats, err);
}

bool run_replace_entry(struct run *run, uint64_t id, const struct talk *talk, struct moment found,
                       struct error *err) {
    if (id >= FOREIGN_IDS)
        return true;
    char *name = run_entry_name(id);
    char *path = path_join(run->corpus, name);
    run->notes.found = found;
    run->disposable = false;
    bool ok = talk_save(path, talk, &run->notes, err);
    free(path);
    free(name);
    return ok;
}

bool run_add_entry(struct run *run, const struct talk *talk, struct moment found, uint64_t *id,
                   struct error *err) {
    if (!run_replace_entry(run, run->next_id, talk, found, err))
        return false;
    if (id)
        *id = run->next_id;
    run->next_id++;
    return true;
}

bool run_load_talk(const char *folder, const char *name, struct talk *talk,
                   struct talk_notes *notes, struct error *err) {
    char *path = path_join(folder, name);
    bool ok = path_own_kind(path) == PATH_OTHER
                  ? error_set(err, ERROR_INPUT, "%s is not a plain file", path)
                  : talk_load(path, talk, notes, err);
    free(path);
    return ok;
}

bool run_next_entry(struct run *run, struct run_entry *entry) {
    while (run->earlier_given < run->earlier.len) {
        const struct earlier_entry *earlier = &run->earlier.items[run->earlier_given++];
        struct talk_notes notes = {0};
        struct error why;
        *entry = (struct run_entry){.id = earlier->id};
        if (run_load_talk(run->corpus, earlier->name, &entry->talk, &notes, &why)) {
            entry->found = notes.found;
            entry->fuzzed = notes.fuzzed;
            talk_notes_free(&notes);
            return true;
        }
        text_warn("skipped an entry of the corpus: %s", why.text);
    }
    return false;
}

uint64_t run_next_id(const struct run *run) {
    return run->next_id;
}

size_t run_earlier_entries(const struct run *run) {
    return run->earlier.len;
}

char *run_containing(const char *path) {
    enum { DEEPEST = 3 }; /* findings/NAME/case.talk */
    char *dir = realpath(path, NULL);
    for (int up = 0; dir && up <= DEEPEST; up++) {
        if (kind_in(dir, SETUP_FILE) != PATH_MISSING && kind_in(dir, "corpus") != PATH_MISSING)
            return dir;
        char *parent = path_parent(dir);
        free(dir);
        dir = parent;
    }
    free(dir);
    return NULL;
}

bool run_in_use(const char *dir) {
    int fd = open_lock(dir, O_RDONLY);
    if (fd < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK};
    bool held = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return held;
}
