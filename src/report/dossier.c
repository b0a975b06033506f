#include "report/dossier.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"
#include "report/history.h"
#include "report/overview.h"
#include "report/reach.h"
#include "store/finding.h"
#include "store/setup.h"

enum { MAX_SHOWN_BYTES = 64 << 10 };

static void set_text(json_t *object, const char *key, struct view text) {
    struct buf safe = {0};
    text_escape(&safe, view_slice(text, 0, MAX_SHOWN_BYTES));
    if (text.len > MAX_SHOWN_BYTES)
        buf_printf(&safe, "\n[%zu more bytes]\n", text.len - MAX_SHOWN_BYTES);
    json_object_set_new(object, key, json_string(buf_text(&safe)));
    buf_free(&safe);
}

/* A link could bring a private file into a report that is then published. */
static void copy_file(json_t *into, const char *key, const char *folder, const char *name) {
    char *path = path_join(folder, name);
    struct buf text = {0};
    if (path_own_kind(path) == PATH_FILE &&
        file_read(path, DOCUMENT_MAX_BYTES, &text, &(struct error){0}))
        set_text(into, key, buf_view(&text));
    buf_free(&text);
    free(path);
}

static void copy_member(json_t *into, const char *key, const char *folder, const char *name) {
    json_t *document = document_load(folder, name, &(struct error){0});
    json_object_del(into, key);
    json_object_set(into, key, json_object_get(document, key));
    json_decref(document);
}

static void complete_finding(json_t *finding, const char *dir) {
    const char *name = document_text(finding, "name");
    if (!finding_name_is_valid(name))
        return;
    char *folder = xprintf("%s/findings/%s", dir, name);
    copy_member(finding, "stack", folder, FINDING_FILE);
    copy_file(finding, "conversation", folder, FINDING_CASE);
    copy_file(finding, "report", folder, FINDING_REPORT);
    free(folder);
}

json_t *dossier_load(const char *dir, struct error *err) {
    json_t *dossier = overview_load(dir, err);
    if (!dossier)
        return NULL;
    set_text(dossier, "name", view_of_text(dir));
    json_object_set_new(dossier, "history", history_load(dir));
    copy_member(dossier, REACH_TABLE, dir, REACH_FILE);
    copy_member(dossier, "started_in", dir, SETUP_FILE);
    json_t *findings = json_object_get(dossier, "finding_table");
    for (size_t i = 0; i < json_array_size(findings); i++)
        complete_finding(json_array_get(findings, i), dir);
    return dossier;
}
