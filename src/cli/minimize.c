/* backtalk minimize: shrinks a crashing conversation, or a corpus. */
#include "base/file.h"
#include "base/folder.h"
#include "base/map.h"
#include "base/text.h"
#include "cli/playback.h"
#include "store/description.h"
#include "store/finding.h"
#include "triage/distil.h"
#include "triage/report.h"

#include <inttypes.h>
#include <stdio.h>

static size_t bytes_sent(const struct talk *talk) {
    size_t bytes = 0;
    VEC_EACH (step, &talk->steps)
        bytes += step->data.len;
    return bytes;
}

/* Writes a conversation so that it stands on its own in its folder, or prints it. */
static bool write_talk(const struct stage *stage, const char *path, const struct talk *talk,
                       char *expect, struct error *err) {
    struct talk_notes notes = {.variables = stage->variables, .found = stage->notes.found};
    notes.expect = expect;
    struct buf text = {0};
    char *folder = path ? path_parent(path) : NULL;
    bool ok = !path || (file_make_dirs(folder, err) &&
                        description_keep(folder, &stage->protocols, &notes.protocols, err));
    if (!path)
        strings_add_all(&notes.protocols, &stage->notes.protocols);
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

static bool minimize_loaded(struct stage *stage, const char *path,
                            struct confirmation *confirmation, struct error *err) {
    struct talk talk = stage_talk(stage);
    struct minimized done;
    if (!confirm_talk(stage->player, &talk, confirmation, err) ||
        (!confirmation->proof && stage_reconsider(stage) &&
         !confirm_talk(stage->player, &talk, confirmation, err)))
        return false;
    if (!confirmation->proof)
        return error_set(err, ERROR_MACHINE,
                         "%s does not crash or hang the target, so there is nothing to keep\n"
                         "`backtalk replay` shows what the target answers.",
                         path);
    struct play *play = &confirmation->play;
    if (stage->notes.expect && !bug_adopt(&play->bug, stage->notes.expect))
        text_warn("%s expects %s, but gives %s", path, stage->notes.expect, play->bug.name);
    if (!confirm_minimized(stage->player, &talk, (struct budget){.plays = stage->typed->execs},
                           confirmation, &done, err) ||
        !write_talk(stage, stage->typed->out, &play->talk, play->bug.name, err))
        return false;
    fprintf(stderr, "%s: from %zu messages and %zu bytes to %zu and %zu, in %" PRIu64 " tries.%s\n",
            play->bug.name, report_message_count(&talk), bytes_sent(&talk),
            report_message_count(&play->talk), bytes_sent(&play->talk), done.plays,
            done.complete ? "" : " It may shrink further.");
    return true;
}

static bool minimize_file(struct stage *stage, const char *path, struct error *err) {
    const char *out = stage->typed->out;
    if (out && path_own_kind(out) != PATH_MISSING && path_own_kind(out) != PATH_FILE)
        return error_set(err, ERROR_INPUT,
                         "%s is not a plain file\nGive -o a file's name, or leave it out to print "
                         "the conversation.",
                         out);
    struct confirmation confirmation = {0};
    bool ok = stage_load(stage, path, err) && minimize_loaded(stage, path, &confirmation, err);
    play_free(&confirmation.play);
    return ok;
}

/* Features get numbers by their place in the code, which holds across starts of the target. */
struct collector {
    struct map numbers;
    struct map in_cover;
    struct cover *cover;
};

static void collect(void *context, struct executor *executor, const struct step_result *result) {
    struct collector *collector = context;
    for (size_t i = 0; i < result->feature_count; i++) {
        struct edge_site site = executor_edge_site(executor, feature_edge(result->features[i]));
        uint64_t key =
            view_hash(view_of(&site, sizeof site), result->features[i] % FEATURE_BUCKETS);
        map_add(&collector->numbers, key, (uint32_t)collector->numbers.len);
        if (map_add(&collector->in_cover, key, 0))
            VEC_PUSH(&collector->cover->features, *map_find(&collector->numbers, key));
    }
}

static bool measure(struct stage *stage, const struct strings *files, struct cover *covers,
                    uint32_t *feature_count, struct error *err) {
    struct collector collector = {0};
    struct step_watcher watcher = {CASE_ALL_FEATURES, .after = collect, .context = &collector};
    struct play play = {0};
    bool ok = true;
    for (size_t i = 0; i < files->len && (ok = stage_load(stage, files->items[i], err)); i++) {
        struct talk talk = stage_talk(stage);
        collector.cover = &covers[i];
        map_clear(&collector.in_cover);
        player_watch(stage->player, &watcher);
        ok = player_play(stage->player, &talk, PLAY_USUAL, &play, err);
        player_watch(stage->player, NULL);
        if (!ok)
            break;
        covers[i].size = (uint64_t)talk.steps.len << 32 | bytes_sent(&talk);
        if (play.faulted) {
            text_warn("left out %s, which ends in %s", files->items[i], play.bug.name);
            covers[i].features.len = 0;
        }
    }
    *feature_count = (uint32_t)collector.numbers.len;
    play_free(&play);
    map_free(&collector.in_cover);
    map_free(&collector.numbers);
    return ok;
}

static bool write_kept(struct stage *stage, const char *folder, const struct strings *files,
                       const struct cover *covers, struct error *err) {
    size_t kept = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < files->len; i++) {
        if (!covers[i].kept)
            continue;
        kept++;
        const char *file = files->items[i];
        if (!stage->typed->out) {
            struct buf line = {0};
            text_escape_line(&line, view_of_text(file));
            puts(buf_text(&line));
            buf_free(&line);
            continue;
        }
        const char *below = file + strlen(folder);
        char *path = path_join(stage->typed->out, below + strspn(below, "/"));
        ok = stage_load(stage, file, err) && write_talk(stage, path, &stage->recorded, NULL, err);
        free(path);
    }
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

static bool minimize_corpus(struct stage *stage, const char *folder, struct error *err) {
    struct strings files = {0};
    bool ok = check_new_folder(stage->typed->out, err) && stage_list(folder, &files, err);
    struct cover *covers = xcalloc(files.len + 1, sizeof *covers);
    uint32_t feature_count = 0;
    ok = ok && measure(stage, &files, covers, &feature_count, err);
    if (ok && feature_count == 0)
        ok = error_set(err, ERROR_MACHINE,
                       "the conversations in %s cover nothing\n"
                       "Build the target with `backtalk cc`.",
                       folder);
    if (ok)
        distil(covers, files.len, feature_count);
    ok = ok && write_kept(stage, folder, &files, covers, err);
    for (size_t i = 0; i < files.len; i++)
        VEC_FREE(&covers[i].features);
    free(covers);
    strings_free(&files);
    return ok;
}

static int run(struct options *options, struct error *err) {
    const char *path = options->operands.items[0];
    char *minimal = path_join(path, FINDING_CASE), *corpus = path_join(path, "corpus");
    struct stage stage = {.typed = options};
    bool ok;
    if (path_kind(path) != PATH_FOLDER)
        ok = minimize_file(&stage, path, err);
    else if (path_own_kind(minimal) == PATH_FILE)
        ok = minimize_file(&stage, minimal, err);
    else
        ok = minimize_corpus(&stage, path_own_kind(corpus) == PATH_FOLDER ? corpus : path, err);
    stage_free(&stage);
    free(corpus);
    free(minimal);
    return ok ? STATUS_CLEAN : (int)err->kind;
}

const struct command command_minimize = {
    .name = "minimize",
    .usage = "[OPTION...] FILE|DIR [-- PROGRAM [ARG...]]",
    .summary = "Shrink a crashing conversation, or a corpus to the same coverage",
    .examples = "  backtalk minimize crash.talk -o small.talk -- ./server\n"
                "  backtalk minimize backtalk-out/corpus -o seeds\n",
    .bit = FOR_MINIMIZE,
    .min_operands = 1,
    .max_operands = 1,
    .takes_program = true,
    .run = run,
};
