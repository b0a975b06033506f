#include "store/privacy.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"
#include "spec/bundled.h"
#include "store/description.h"
#include "store/run.h"
#include "store/setup.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <unistd.h>

#define FILES_LIST PRIVATE_FOLDER "/files.json"

enum { MAX_PROGRAM_BYTES = 256 << 20 };

/* What a run knows. */

static bool read_plain_file(const char *path, size_t max_bytes, struct buf *text) {
    return path && path_kind(path) == PATH_FILE &&
           file_read(path, max_bytes, text, &(struct error){0});
}

void privacy_trust_program(struct secrets *secrets, const char *program) {
    char *path = strchr(program, '/') ? xstrdup(program) : path_search(getenv("PATH"), program);
    struct buf text = {0};
    /* A script is left out, since it may well be where the secrets are written down. */
    if (read_plain_file(path, MAX_PROGRAM_BYTES, &text) &&
        view_starts_with(buf_view(&text), view_of_text(ELFMAG)))
        secrets_add_public(secrets, buf_view(&text));
    buf_free(&text);
    free(path);
}

static void add_public_descriptions(struct secrets *secrets, const char *dir,
                                    const struct setup *setup) {
    for (const struct spec_source *source = bundled_protocols; source->name; source++)
        secrets_add_public(secrets, source->text);
    for (const struct spec_source *source = bundled_parts; source->name; source++)
        secrets_add_public(secrets, source->text);
    struct strings protocols = {0};
    setup_values(setup, "--protocol", &protocols);
    VEC_EACH (protocol, &protocols) {
        char *copy = description_find_copy(dir, *protocol);
        struct buf text = {0};
        if (read_plain_file(copy, SPEC_MAX_BYTES, &text))
            secrets_add_public(secrets, buf_view(&text));
        buf_free(&text);
        free(copy);
    }
    strings_free(&protocols);
}

static void add_public_path(struct secrets *secrets, const char *path) {
    char *real = realpath(path, NULL);
    if (!real)
        return;
    secrets_add_public_for_files(secrets, view_of_text(path));
    secrets_add_public_for_files(secrets, view_of_text(real));
    free(real);
}

/* A private configuration names the folders that the run's own commands name too. */
static void add_public_paths(struct secrets *secrets, const char *dir, const struct setup *setup) {
    add_public_path(secrets, file_own_command() ?: "");
    add_public_path(secrets, dir);
    if (setup->started_in)
        add_public_path(secrets, setup->started_in);
    VEC_EACH (word, &setup->command)
        if (strchr(*word, '/'))
            add_public_path(secrets, strchr(*word, '=') ? strchr(*word, '=') + 1 : *word);
}

struct secrets *privacy_load_secrets(const char *dir, const struct strings *files) {
    struct secrets *secrets = secrets_new();
    struct setup setup = {0};
    struct strings variables = {0};
    if (dir && setup_load(dir, &setup, &(struct error){0}))
        setup_values(&setup, "--env", &variables);
    VEC_EACH (pair, &variables)
        secrets_add_variable(secrets, *pair);
    for (char **pair = environ; *pair; pair++) /* which the target inherits */
        secrets_add_inherited(secrets, *pair);
    VEC_EACH (path, files)
        secrets_add_file(secrets, *path);

    if (setup.own && setup.command.len) {
        privacy_trust_program(secrets, setup.command.items[0]);
        add_public_paths(secrets, dir, &setup);
    }
    add_public_descriptions(secrets, dir, &setup);
    strings_free(&variables);
    setup_free(&setup);
    return secrets;
}

void privacy_load_files(const char *dir, struct strings *paths) {
    json_t *list = document_load(dir, FILES_LIST, &(struct error){0});
    document_list(list, "files", paths);
    json_decref(list);
}

struct secrets *privacy_load_for_reader(const char *dir) {
    struct setup setup = {0};
    struct strings files = {0};
    if (dir && setup_load(dir, &setup, &(struct error){0}) && setup.own)
        privacy_load_files(dir, &files);
    struct secrets *secrets = privacy_load_secrets(dir, &files);
    strings_free(&files);
    setup_free(&setup);
    return secrets;
}

bool privacy_save_files(const char *dir, const struct strings *paths, struct error *err) {
    char *folder = path_join(dir, PRIVATE_FOLDER);
    json_t *list = json_pack("{so}", "files", document_from_list(paths));
    bool ok = file_make_private_dir(folder, err) && document_save(dir, FILES_LIST, list, err);
    json_decref(list);
    free(folder);
    return ok;
}

void privacy_trust_seed(struct secrets *secrets, const struct talk *seed) {
    struct talk sent = talk_copy(seed);
    secrets_withhold_replies(secrets, &sent);
    bool private_was_received = false;
    VEC_EACH (step, &sent.steps) {
        /* A description may have copied a field of such a step from a reply. */
        if (!(step->name && private_was_received))
            secrets_add_public_for_files(secrets, buf_view(&step->data));
        VEC_EACH (reply, &step->replies)
            private_was_received |= reply->withheld;
    }
    talk_free(&sent);
}

/* JSON. */

/* These hold Backtalk's own words or the program's symbols, and readers depend on them. */
static bool is_own_member(const json_t *object, const char *key) {
    static const char *const keys[] = {
        "status",   "kind",     "confirmed_by",    "stack",      "executor",
        "schedule", "listener", "coverage_source", "started_in",
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    bool is_finding = json_object_get(object, "status");
    return is_finding && strcmp(key, "name") == 0;
}

/* Some objects have the names of states as their keys. */
static json_t *mask_key(struct secrets *secrets, const char *key) {
    bool is_identifier = key[strspn(key, "abcdefghijklmnopqrstuvwxyz_")] == '\0';
    return is_identifier ? json_string(key) : secrets_mask_string(secrets, key);
}

json_t *privacy_mask_json(struct secrets *secrets, json_t *value) {
    if (!secrets_any(secrets))
        return json_incref(value);
    if (json_is_string(value))
        return secrets_mask_string(secrets, json_string_value(value));
    if (json_is_array(value)) {
        json_t *array = json_array();
        for (size_t i = 0; i < json_array_size(value); i++)
            json_array_append_new(array, privacy_mask_json(secrets, json_array_get(value, i)));
        return array;
    }
    if (!json_is_object(value))
        return json_incref(value);
    json_t *object = json_object(), *member;
    const char *key;
    json_object_foreach(value, key, member) {
        json_t *masked_key = mask_key(secrets, key);
        json_object_set_new(object, json_string_value(masked_key),
                            is_own_member(value, key) ? json_incref(member)
                                                      : privacy_mask_json(secrets, member));
        json_decref(masked_key);
    }
    return object;
}

/* Reports. */

/* Takes a word as Backtalk 0.1 quoted it from the start of the line, and appends what a shell
 * would make of it. Returns its length. */
static size_t take_shell_word(struct view line, struct buf *word) {
    enum { BARE, QUOTED, ESCAPING } quoting = BARE;
    size_t at = 0;
    for (; at < line.len && (quoting != BARE || line.data[at] != ' '); at++) {
        uint8_t byte = line.data[at];
        struct view rest = view_slice(line, at, SIZE_MAX);
        uint64_t code;
        if (quoting == BARE && view_starts_with(rest, view_of_text("$'"))) {
            quoting = ESCAPING;
            at++;
        } else if (byte == '\'') {
            quoting = quoting == BARE ? QUOTED : BARE;
        } else if (byte != '\\' || quoting == QUOTED || rest.len == 1) {
            buf_add_byte(word, byte);
        } else if (rest.data[1] == 'x' && text_parse_hex(view_slice(rest, 2, 2), &code)) {
            buf_add_byte(word, (uint8_t)code);
            at += 3;
        } else {
            buf_add_byte(word, line.data[++at]);
        }
    }
    return MIN(at, line.len);
}

/* Appends the line with NAME="$NAME" for each --env NAME=VALUE, and adds the values. */
static void take_out_variables(struct secrets *secrets, struct view line, struct buf *out) {
    const struct view option = view_of_text(" --env ");
    struct buf pair = {0};
    for (size_t at; (at = view_find(line, option)) != SIZE_MAX;) {
        buf_add(out, view_slice(line, 0, at + option.len));
        line = view_slice(line, at + option.len, SIZE_MAX);
        pair.len = 0;
        size_t len = take_shell_word(line, &pair);
        const char *text = buf_text(&pair), *equals = strchr(text, '=');
        if (!equals || strncmp(equals, "=\"$", 3) == 0)
            continue;
        secrets_add_variable(secrets, text);
        char *name = view_to_text(view_of(text, (size_t)(equals - text)));
        struct buf word = {0};
        text_shell_word(&word, name);
        buf_printf(out, "%s=\"$%s\"", buf_text(&word), *buf_text(&word) == *name ? name : "VALUE");
        buf_free(&word);
        free(name);
        line = view_slice(line, len, SIZE_MAX);
    }
    buf_add(out, line);
    buf_free(&pair);
}

static struct view without_indent(struct view line) {
    while (line.len && line.data[0] == ' ')
        line = view_slice(line, 1, SIZE_MAX);
    return line;
}

static bool is_replay_command(struct view line) {
    return view_find(line, view_of_text(" replay ")) != SIZE_MAX &&
           view_find(line, view_of_text(FINDING_CASE)) != SIZE_MAX;
}

/* Appends the report with no value in its command, and adds the values that were there. */
static void clean_command(struct secrets *secrets, struct view report, struct buf *out) {
    for (struct view line; text_next_line(&report, &line);) {
        if (is_replay_command(line))
            take_out_variables(secrets, line, out);
        else
            buf_add(out, line);
        buf_add_byte(out, '\n');
    }
}

/* A report quotes the conversation, a line of which it may shorten. Masking would leave the pieces
 * of a secret that are too short to be recognised alone. So a reply stays only if the conversation
 * still has it. */
static void drop_withheld_replies(const struct talk *talk, struct view report, struct buf *out) {
    enum { COMPARED_BYTES = 400 };
    struct buf steps = {0};
    for (size_t i = 0; i < talk->steps.len; i++)
        talk_format_step(talk, i, &steps);
    for (struct view line; text_next_line(&report, &line);) {
        struct view text = view_slice(without_indent(line), 0, COMPARED_BYTES);
        bool is_reply =
            text.len > 1 && text.data[0] == '<' && (text.data[1] == ' ' || isdigit(text.data[1]));
        if (is_reply && view_find(buf_view(&steps), text) == SIZE_MAX)
            buf_add_text(out, "    < " SECRETS_MASK);
        else
            buf_add(out, line);
        buf_add_byte(out, '\n');
    }
    buf_free(&steps);
}

/* A password may be an ordinary word, so the command and the stack are left alone. */
static void mask_passwords(const struct strings *variables, struct view report, struct buf *out) {
    struct secrets *passwords = secrets_new_of_passwords(variables);
    for (struct view line; text_next_line(&report, &line);) {
        if (is_replay_command(line) || view_starts_with(without_indent(line), view_of_text("#")))
            buf_add(out, line);
        else
            secrets_mask(passwords, line, out);
        buf_add_byte(out, '\n');
    }
    secrets_free(passwords);
}

/* The command is masked word by word. With the space before it, a public path would be a match. */
static void mask_report(struct secrets *secrets, struct view report, struct buf *out) {
    struct view rest = report, command = {0};
    for (struct view line; !command.len && text_next_line(&rest, &line);)
        if (is_replay_command(line))
            command = line;
    size_t start = command.len ? (size_t)(command.data - report.data) : report.len;
    secrets_mask(secrets, view_slice(report, 0, start), out);
    for (size_t at = 0, len; at < command.len; at += len + 1) {
        struct view words = view_slice(command, at, SIZE_MAX);
        len = MIN(view_find(words, view_of_text(" ")), words.len);
        secrets_mask(secrets, view_slice(words, 0, len), out);
        buf_add(out, view_slice(words, len, 1));
    }
    secrets_mask(secrets, view_slice(report, start + command.len, SIZE_MAX), out);
}

static void clean_report(struct secrets *secrets, const struct strings *variables,
                         const struct talk *talk, struct view report, struct buf *out) {
    struct buf shortened = {0}, masked = {0};
    if (talk_has_withheld_reply(talk)) {
        drop_withheld_replies(talk, report, &shortened);
        report = buf_view(&shortened);
    }
    mask_report(secrets, report, &masked);
    mask_passwords(variables, buf_view(&masked), out);
    buf_free(&masked);
    buf_free(&shortened);
}

/* Findings. */

bool privacy_save_finding(struct secrets *secrets, const struct strings *variables,
                          const char *findings, const struct finding *finding,
                          struct finding_files files, struct error *err) {
    struct talk minimal = {0}, original = {0};
    struct buf report = {0};
    if (files.minimal) {
        minimal = talk_copy(files.minimal);
        secrets_withhold_replies(secrets, &minimal);
        files.minimal = &minimal;
        files.is_private = secrets_in_messages(secrets, &minimal);
    }
    if (files.original) {
        original = talk_copy(files.original);
        secrets_withhold_replies(secrets, &original);
        files.original = secrets_in_messages(secrets, &original) ? NULL : &original;
    }
    if (files.report) {
        struct buf text = {0};
        clean_command(secrets, view_of_text(files.report), &text);
        clean_report(secrets, variables, &minimal, buf_view(&text), &report);
        files.report = buf_text(&report);
        buf_free(&text);
    }
    struct finding masked = *finding;
    struct secrets *passwords = secrets_new_of_passwords(variables);
    json_t *facts = privacy_mask_json(secrets, finding->facts);
    masked.facts = privacy_mask_json(passwords, facts);
    json_decref(facts);
    secrets_free(passwords);
    bool ok = finding_save(findings, &masked, files, err);
    json_decref(masked.facts);
    buf_free(&report);
    talk_free(&original);
    talk_free(&minimal);
    return ok;
}

static void read_report(const char *folder, struct buf *text) {
    char *path = path_join(folder, FINDING_REPORT);
    /* A link could bring any file into a report that is then published. */
    if (path_own_kind(path) != PATH_FILE ||
        !file_read(path, DOCUMENT_MAX_BYTES, text, &(struct error){0}))
        text->len = 0;
    free(path);
}

void privacy_read_finding(struct secrets *secrets, const char *folder,
                          struct screened_finding *finding) {
    struct buf stored = {0}, without_values = {0};
    read_report(folder, &stored);
    clean_command(secrets, buf_view(&stored), &without_values);

    finding->has_case =
        run_load_talk(folder, FINDING_CASE, &finding->talk, &finding->notes, &(struct error){0});
    finding->talk_changed = secrets_withhold_replies(secrets, &finding->talk);
    finding->is_private =
        finding_is_private(folder) || secrets_in_messages(secrets, &finding->talk);

    clean_report(secrets, &finding->notes.variables, &finding->talk, buf_view(&without_values),
                 &finding->report);
    finding->report_changed = !view_equals(buf_view(&stored), buf_view(&finding->report));
    buf_free(&without_values);
    buf_free(&stored);
}

void screened_finding_free(struct screened_finding *finding) {
    talk_free(&finding->talk);
    talk_notes_free(&finding->notes);
    buf_free(&finding->report);
}

static bool move_to_private(const char *path, const char *finding_folder, struct error *err) {
    char *folder = path_join(finding_folder, "../../" PRIVATE_FOLDER);
    char *moved = xprintf("%s/%s.original", folder, basename(finding_folder));
    bool ok = file_make_private_dir(folder, err) &&
              (rename(path, moved) == 0 || file_write_failed(moved, err));
    free(moved);
    free(folder);
    return ok;
}

/* The finding replays without this file, so it leaves if it cannot be cleaned. */
static bool clean_original(struct secrets *secrets, const char *folder, struct error *err) {
    char *path = path_join(folder, FINDING_ORIGINAL);
    struct talk talk = {0};
    struct talk_notes notes = {0};
    bool ok = true;
    if (run_load_talk(folder, FINDING_ORIGINAL, &talk, &notes, &(struct error){0})) {
        bool changed = secrets_withhold_replies(secrets, &talk);
        if (secrets_in_messages(secrets, &talk) || (changed && notes.altered))
            ok = move_to_private(path, folder, err);
        else if (changed)
            ok = talk_save(path, &talk, &notes, err);
    }
    talk_free(&talk);
    talk_notes_free(&notes);
    free(path);
    return ok;
}

static bool clean_facts(struct secrets *secrets, const char *folder, json_t *facts,
                        struct error *err) {
    json_t *masked = privacy_mask_json(secrets, facts);
    bool ok = json_equal(masked, facts) || document_save(folder, FINDING_FILE, masked, err);
    json_decref(masked);
    return ok;
}

static bool clean_finding(struct secrets *secrets, const char *folder, json_t *facts,
                          struct error *err) {
    struct screened_finding finding = {0};
    privacy_read_finding(secrets, folder, &finding);
    char *talk = path_join(folder, FINDING_CASE), *report = path_join(folder, FINDING_REPORT);
    /* Writing a damaged file anew would give it a good checksum. */
    bool stays_private = finding.is_private || (finding.talk_changed && finding.notes.altered);
    bool saves_talk = finding.talk_changed && !finding.notes.altered;
    bool ok = (!stays_private || finding_mark_private(folder, err)) &&
              (!saves_talk || talk_save(talk, &finding.talk, &finding.notes, err)) &&
              (!finding.report_changed || file_replace(report, buf_view(&finding.report), err)) &&
              clean_original(secrets, folder, err) && clean_facts(secrets, folder, facts, err);
    free(report);
    free(talk);
    screened_finding_free(&finding);
    return ok;
}

bool privacy_clean_findings(struct secrets *secrets, const char *findings, struct error *err) {
    struct strings names = {0};
    bool ok = folder_list(findings, &names, err);
    VEC_EACH (name, &names) {
        struct finding finding;
        if (!ok || !finding_name_is_valid(*name) ||
            !finding_load(findings, *name, &finding, &(struct error){0}))
            continue;
        char *folder = path_join(findings, *name);
        ok = clean_finding(secrets, folder, finding.facts, err);
        free(folder);
        finding_free(&finding);
    }
    strings_free(&names);
    return ok;
}
