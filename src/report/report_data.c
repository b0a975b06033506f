#include "report/report_data.h"

#include "base/folder.h"
#include "base/text.h"
#include "report/history.h"
#include "report/overview.h"
#include "report/reach.h"
#include "store/privacy.h"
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

static void copy_member(json_t *into, const char *key, const char *folder, const char *name) {
    json_t *document = document_load(folder, name, &(struct error){0});
    json_object_del(into, key);
    json_object_set(into, key, json_object_get(document, key));
    json_decref(document);
}

/* The steps alone. The notes hold the values of --set, and mean little outside the file. */
static void set_conversation(json_t *row, const struct screened_finding *finding) {
    struct buf text = {0};
    if (finding->is_private)
        buf_add_text(&text, "Not shown: its messages hold private data.\n");
    else if (!finding->has_case)
        buf_add_text(&text, "Not shown: " FINDING_CASE " cannot be read.\n");
    else
        for (size_t i = 0; i < finding->talk.steps.len; i++)
            talk_format_step(&finding->talk, i, &text);
    set_text(row, "conversation", buf_view(&text));
    buf_free(&text);
}

/* Adds the NAME=VALUE pairs of its conversation to `variables`. */
static void complete_finding(json_t *row, const char *dir, struct secrets *secrets,
                             struct strings *variables) {
    const char *name = document_text(row, "name");
    if (!finding_name_is_valid(name))
        return;
    char *folder = xprintf("%s/findings/%s", dir, name);
    copy_member(row, "stack", folder, FINDING_FILE);
    struct screened_finding finding = {0};
    privacy_read_finding(secrets, folder, &finding);
    strings_add_all(variables, &finding.notes.variables);
    set_conversation(row, &finding);
    set_text(row, "report", buf_view(&finding.report));
    screened_finding_free(&finding);
    free(folder);
}

/* The values of --set join the secrets only here. Conversations send them on purpose, so a report
 * shows such a conversation, with the value masked. A password is masked even if it is an ordinary
 * word, which takes a second pass with no text counted as public. */
static json_t *mask(json_t *data, struct secrets *secrets, const struct strings *variables) {
    struct secrets *passwords = secrets_new();
    VEC_EACH (pair, variables) {
        secrets_add_variable(secrets, *pair);
        secrets_add_password(passwords, *pair);
    }
    json_t *once = privacy_mask_json(secrets, data), *twice = privacy_mask_json(passwords, once);
    json_decref(once);
    secrets_free(passwords);
    return twice;
}

json_t *report_data_load(const char *dir, struct error *err) {
    json_t *data = overview_load(dir, err);
    if (!data)
        return NULL;
    set_text(data, "name", view_of_text(dir));
    json_object_set_new(data, "history", history_load(dir));
    copy_member(data, REACH_TABLE, dir, REACH_FILE);
    copy_member(data, "started_in", dir, SETUP_FILE);

    struct setup setup = {0};
    struct strings variables = {0};
    if (setup_load(dir, &setup, &(struct error){0})) /* a sync folder has none */
        setup_values(&setup, "--set", &variables);
    struct secrets *secrets = privacy_load_for_reader(dir);
    json_t *findings = json_object_get(data, "finding_table");
    for (size_t i = 0; i < json_array_size(findings); i++)
        complete_finding(json_array_get(findings, i), dir, secrets, &variables);

    json_t *masked = mask(data, secrets, &variables);
    json_decref(data);
    secrets_free(secrets);
    strings_free(&variables);
    setup_free(&setup);
    return masked;
}
