#include "cli/playback.h"

#include "base/folder.h"
#include "base/text.h"
#include "cli/choice.h"
#include "cli/remember.h"
#include "spec/spec.h"
#include "store/description.h"
#include "store/finding.h"

static bool same_lists(const struct strings *a, const struct strings *b) {
    for (size_t i = 0; a->len == b->len && i < a->len; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->len == b->len;
}

static bool take_options(struct stage *stage, const char *path, struct error *err) {
    char *run = run_containing(path);
    bool same = run && stage->run ? strcmp(run, stage->run) == 0 : run == stage->run;
    free(stage->run);
    stage->run = run;
    if (stage->player && same)
        return true;

    player_free(stage->player);
    stage->player = NULL;
    options_free(&stage->options);
    stage->options = options_copy(stage->typed);
    if (!remember_for_path(path, &stage->options, err))
        return false;
    if (!stage->symbolizer)
        stage->symbolizer = symbolizer_new();
    struct executor_config target = options_target(&stage->options);
    stage->player = player_new(&target, stage->spec, stage->symbolizer);
    return true;
}

static bool choose_protocols(const struct stage *stage, const char *path, struct strings *protocols,
                             struct error *err) {
    strings_add_all(protocols, &stage->options.protocols);
    char *folder = path_parent(path);
    bool ok = true;
    for (size_t i = 0; ok && !stage->options.protocols.len && i < stage->notes.protocols.len; i++) {
        const char *name = stage->notes.protocols.items[i];
        char *found = description_find(folder, name);
        if (found)
            strings_take(protocols, found);
        else
            ok = error_set(err, ERROR_INPUT,
                           "%s names the description %s, which is neither bundled nor a file "
                           "beside it\nCopy it there, or give -p.",
                           path, name);
    }
    free(folder);
    return ok;
}

static void choose_variables(const struct stage *stage, struct strings *variables) {
    VEC_EACH (noted, &stage->notes.variables) {
        bool overridden = false;
        VEC_EACH (given, &stage->options.variables)
            overridden |= strncmp(*given, *noted, strcspn(*noted, "=") + 1) == 0;
        if (!overridden)
            strings_add(variables, *noted);
    }
    strings_add_all(variables, &stage->options.variables);
}

static void drop_spec(struct stage *stage) {
    if (stage->player && stage->spec)
        player_stop(stage->player);
    if (stage->spec)
        spec_free(stage->spec);
    stage->spec = NULL;
    strings_free(&stage->protocols);
    strings_free(&stage->variables);
}

static bool take_spec(struct stage *stage, const char *path, struct error *err) {
    struct strings protocols = {0}, variables = {0};
    bool ok = choose_protocols(stage, path, &protocols, err);
    choose_variables(stage, &variables);
    if (ok &&
        !(same_lists(&protocols, &stage->protocols) && same_lists(&variables, &stage->variables))) {
        drop_spec(stage);
        strings_add_all(&stage->protocols, &protocols);
        strings_add_all(&stage->variables, &variables);
        ok = !protocols.len || (stage->spec = spec_load(&protocols, &variables, err));
        player_set_spec(stage->player, stage->spec);
    }
    strings_free(&protocols);
    strings_free(&variables);
    return ok;
}

bool stage_load(struct stage *stage, const char *path, struct error *err) {
    talk_free(&stage->recorded);
    talk_notes_free(&stage->notes);
    return talk_load(path, &stage->recorded, &stage->notes, err) &&
           take_options(stage, path, err) && take_spec(stage, path, err);
}

bool stage_reconsider(struct stage *stage) {
    struct seed seed = {.talk = stage->recorded};
    struct error ignored;
    unsigned before = stage->options.executor;
    player_stop(stage->player);
    if (!choice_make(&stage->options, NULL, &(struct seeds){.list = {&seed, 1, 1}}, &ignored) ||
        stage->options.executor == before)
        return false;
    struct executor_config target = options_target(&stage->options);
    player_free(stage->player);
    stage->player = player_new(&target, stage->spec, stage->symbolizer);
    return true;
}

struct talk stage_talk(const struct stage *stage) {
    struct talk talk = stage->recorded;
    if (options_given(stage->typed, "--random-seed"))
        talk.environment.seed = stage->typed->random_seed;
    if (stage->typed->clock_s || !talk.environment.clock_s)
        talk.environment.clock_s = (int64_t)stage->options.clock_s;
    return talk;
}

void stage_free(struct stage *stage) {
    drop_spec(stage);
    player_free(stage->player);
    symbolizer_free(stage->symbolizer);
    options_free(&stage->options);
    talk_notes_free(&stage->notes);
    talk_free(&stage->recorded);
    free(stage->run);
}

static bool is_listed(const char *file, bool in_run) {
    if (!path_ends_with(file, ".talk") || (in_run && path_own_kind(file) != PATH_FILE))
        return false;
    char *folder = path_parent(file);
    char *minimal = path_join(folder, FINDING_CASE);
    bool listed = strcmp(basename(file), FINDING_ORIGINAL) != 0 || path_kind(minimal) != PATH_FILE;
    free(minimal);
    free(folder);
    return listed;
}

bool stage_list(const char *path, struct strings *files, struct error *err) {
    if (path_kind(path) != PATH_FOLDER) {
        strings_add(files, path);
        return true;
    }
    struct strings all = {0};
    char *run = run_containing(path);
    size_t before = files->len;
    bool ok = folder_walk(path, &all, err);
    VEC_EACH (file, &all)
        if (is_listed(*file, run))
            strings_add(files, *file);
    if (ok && files->len == before && !run)
        ok = error_set(err, ERROR_INPUT, "%s holds no .talk file", path);
    strings_free(&all);
    free(run);
    return ok;
}
