/* backtalk minimize: shrinks a conversation that shows a bug, or a corpus. */
#include "base/file.h"
#include "base/folder.h"
#include "base/map.h"
#include "base/text.h"
#include "cli/playback.h"
#include "store/description.h"
#include "store/privacy.h"
#include "triage/confirm.h"
#include "triage/distil.h"
#include "triage/listing.h"

#include <inttypes.h>
#include <stdio.h>

/* What the run knows to be private, with what was typed and what the target has opened since. */
static struct secrets *load_secrets(const struct playback *playback, const struct strings *opened) {
    struct secrets *secrets = privacy_load_for_reader(playback->run);
    VEC_EACH (pair, &playback->options.env)
        secrets_add_variable(secrets, *pair);
    VEC_EACH (path, opened)
        secrets_add_file(secrets, *path);
    if (playback->options.program.len)
        privacy_trust_program(secrets, playback->options.program.items[0]);
    /* Every conversation that is written holds these anyway. */
    VEC_EACH (pair, &playback->variables)
        secrets_add_public(secrets, view_of_text(*pair));
    return secrets;
}

/* Writes a conversation so that it stands on its own in its folder, or prints it. Its replies lose
 * what is private. */
static bool write_talk(const struct playback *playback, struct secrets *secrets, const char *path,
                       struct talk *talk, char *expect, struct error *err) {
    secrets_withhold_replies(secrets, talk);
    if (secrets_in_messages(secrets, talk))
        text_warn("the messages of %s hold part of an --env value or of a private file, so do "
                  "not share it",
                  path ?: "this conversation");
    struct talk_notes notes = {.variables = playback->variables,
                               .found = playback->stored.notes.found};
    notes.expect = expect;
    struct buf text = {0};
    char *folder = path ? path_parent(path) : NULL;
    bool ok = !path || (file_make_dirs(folder, err) &&
                        description_keep(folder, &playback->protocols, &notes.protocols, err));
    if (!path)
        strings_add_all(&notes.protocols, &playback->stored.notes.protocols);
    talk_format(talk, &notes, &text);
    if (path)
        ok = ok && file_replace(path, buf_view(&text), err);
    else
        fputs(buf_text(&text), stdout);
    strings_free(&notes.protocols);
    buf_free(&text);
    free(folder);
    return ok;
}

static bool find_bug(struct playback *playback, const struct talk *talk,
                     struct confirmation *confirmation, struct error *err) {
    struct examiner *examiner = &playback->examiner;
    const char *expected = playback->stored.notes.expect;
    if (expected)
        examiner->oracles = oracles_with(examiner->oracles, oracle_of_finding(expected));
    bool changed = false;
    if (!confirm_from_clean_start(examiner, talk, expected, confirmation, err) ||
        (!confirmation->proof && !playback_choose_executor(playback, &changed, err)) ||
        (changed && !confirm_from_clean_start(examiner, talk, expected, confirmation, err)))
        return false;
    if (!confirmation->proof)
        return error_set(err, ERROR_MACHINE,
                         "%s does not crash or hang the target, so there is nothing to keep\n"
                         "`backtalk replay` shows what the target answers.",
                         playback->stored.path);
    if (expected && !bug_is_finding(&confirmation->seen.bug, expected, playback->stored.facts))
        text_warn("%s expects %s, but gives %s", playback->stored.path, expected,
                  confirmation->seen.bug.name);
    return confirm_over_sockets(examiner, confirmation, err);
}

static bool minimize_loaded(struct playback *playback, struct confirmation *confirmation,
                            struct error *err) {
    struct talk talk = playback_talk(playback);
    struct budget budget = {.plays = playback->typed->execs};
    struct minimized done = {0};
    struct talk *small = &confirmation->seen.recording.talk;
    char *name = confirmation->seen.bug.name;
    if (!find_bug(playback, &talk, confirmation, err) ||
        !confirm_minimized(&playback->examiner, budget, confirmation, &done, err))
        return false;
    struct secrets *secrets = load_secrets(playback, &confirmation->private_files);
    bool written = write_talk(playback, secrets, playback->typed->out, small, name, err);
    secrets_free(secrets);
    if (!written)
        return false;
    fprintf(stderr, "%s: from %zu messages and %zu bytes to %zu and %zu, in %" PRIu64 " tries.%s\n",
            name, talk_message_count(&talk), talk_bytes_sent(&talk), talk_message_count(small),
            talk_bytes_sent(small), done.plays, done.complete ? "" : " It may shrink further.");
    return true;
}

static bool minimize_file(struct playback *playback, const char *path, struct error *err) {
    const char *out = playback->typed->out;
    if (out && path_own_kind(out) != PATH_MISSING && path_own_kind(out) != PATH_FILE)
        return error_set(err, ERROR_INPUT,
                         "%s is not a plain file\nGive -o a file's name, or leave it out to print "
                         "the conversation.",
                         out);
    struct confirmation confirmation = {0};
    bool ok = playback_load(playback, path, err) && minimize_loaded(playback, &confirmation, err);
    confirmation_free(&confirmation);
    return ok;
}

/* Fills one cover for each file. One that ends in a bug covers nothing. */
static bool measure(struct playback *playback, const struct strings *files, struct cover *covers,
                    uint32_t *feature_count, struct error *err) {
    struct feature_numbers numbers = {0};
    bool ok = true, changed;
    for (size_t i = 0; ok && i < files->len; i++) {
        ok = playback_load(playback, files->items[i], err) &&
             (playback->has_chosen || playback_choose_executor(playback, &changed, err));
        struct talk talk = playback_talk(playback);
        struct examination seen = {0};
        ok = ok && distil_measure(&playback->examiner, &talk, &numbers, &covers[i], &seen, err);
        if (ok && seen.bug.oracle)
            text_warn("left out %s, which ends in %s", files->items[i], seen.bug.name);
        examination_free(&seen);
    }
    *feature_count = (uint32_t)numbers.by_site.len;
    map_free(&numbers.by_site);
    return ok;
}

static bool write_kept(struct playback *playback, const char *folder, const struct strings *files,
                       const struct cover *covers, struct error *err) {
    struct strings opened = {0};
    const struct executor *executor = player_executor(playback->examiner.player);
    if (executor)
        executor_private_files(executor, &opened);
    struct secrets *secrets = load_secrets(playback, &opened);
    strings_free(&opened);
    size_t kept = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < files->len; i++) {
        if (!covers[i].kept)
            continue;
        kept++;
        const char *file = files->items[i];
        if (!playback->typed->out) {
            struct buf line = {0};
            text_escape_line(&line, view_of_text(file));
            puts(buf_text(&line));
            buf_free(&line);
            continue;
        }
        const char *below = file + strlen(folder);
        char *path = path_join(playback->typed->out, below + strspn(below, "/"));
        ok = playback_load(playback, file, err) &&
             write_talk(playback, secrets, path, &playback->stored.talk, NULL, err);
        free(path);
    }
    secrets_free(secrets);
    if (ok)
        fprintf(stderr, "%zu of %zu conversations cover the same.\n", kept, files->len);
    return ok;
}

static bool check_new_folder(const char *out, struct error *err) {
    struct strings names = {0};
    bool vacant = !out || path_own_kind(out) == PATH_MISSING ||
                  (folder_list(out, &names, err) && names.len == 0);
    strings_free(&names);
    return vacant ||
           error_set(err, ERROR_INPUT, "%s is in the way\nGive -o a new or empty folder.", out);
}

static bool minimize_corpus(struct playback *playback, const char *folder, struct error *err) {
    struct listing listing = {0};
    bool ok = check_new_folder(playback->typed->out, err) && listing_add(&listing, folder, err);
    text_warn_all(&listing.unread);
    const struct strings files = listing.files;
    struct cover *covers = xcalloc(files.len + 1, sizeof *covers);
    uint32_t feature_count = 0;
    ok = ok && measure(playback, &files, covers, &feature_count, err);
    if (ok && feature_count == 0)
        ok = error_set(err, ERROR_MACHINE,
                       "the conversations in %s cover nothing\n"
                       "Build the target with `backtalk cc`.",
                       folder);
    if (ok)
        distil(covers, files.len, feature_count);
    ok = ok && write_kept(playback, folder, &files, covers, err);
    for (size_t i = 0; i < files.len; i++)
        VEC_FREE(&covers[i].features);
    free(covers);
    listing_free(&listing);
    return ok;
}

static int run(struct options *options, struct error *err) {
    const char *path = options->operands.items[0];
    char *minimal = path_join(path, FINDING_CASE), *corpus = path_join(path, "corpus");
    struct playback playback = {.typed = options};
    bool ok;
    if (path_kind(path) != PATH_FOLDER)
        ok = minimize_file(&playback, path, err);
    else if (path_own_kind(minimal) == PATH_FILE)
        ok = minimize_file(&playback, minimal, err);
    else
        ok = minimize_corpus(&playback, path_own_kind(corpus) == PATH_FOLDER ? corpus : path, err);
    playback_free(&playback);
    free(corpus);
    free(minimal);
    return ok ? STATUS_CLEAN : (int)err->kind;
}

const struct command command_minimize = {
    .name = "minimize",
    .usage = "[OPTION...] FILE|DIR [-- PROGRAM [ARG...]]",
    .summary = "Shrink a conversation that shows a bug, or a corpus to the same coverage",
    .examples = "  backtalk minimize crash.talk -o small.talk -- ./server\n"
                "  backtalk minimize backtalk-out/corpus -o seeds\n",
    .bit = FOR_MINIMIZE,
    .min_operands = 1,
    .max_operands = 1,
    .takes_program = true,
    .run = run,
};
