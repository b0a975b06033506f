#include "exec/tryout.h"

#include "exec/backend.h"
#include "exec/layered.h"

struct tryout {
    struct executor_config config;
    const struct spec *spec;
    struct executor *executor; /* with its layer; NULL after a whole start has failed */
    struct executor *inner;
    bool is_running;
    bool files_are_unread;
    struct try_report report;
};

bool settings_hold_bait(const struct settings *settings) {
    VEC_EACH (setting, settings)
        if (strstr(setting->text, BAIT))
            return true;
    return false;
}

static bool start_whole(struct tryout *tryout, const struct settings *settings, struct error *err) {
    executor_free(tryout->executor);
    tryout->config.settings = settings;
    tryout->inner = executor_start(&tryout->config, err);
    tryout->executor = executor_with_layer(tryout->inner, tryout->spec);
    return tryout->executor;
}

struct executor *tryout_start(struct tryout *tryout, const struct settings *settings, bool clean) {
    struct error why;
    /* This lets the runtime undo the last case, before its processes are killed. */
    clean |= tryout->is_running && !executor_reset(tryout->executor, &why);
    tryout->report.output.len = 0;
    tryout->report.takes_path = false;
    strings_free(&tryout->report.words);

    struct executor *inner = tryout->inner;
    if (inner && inner->backend->try_settings) {
        tryout->is_running = inner->backend->try_settings(inner, settings, clean, &tryout->report);
        tryout->executor->target = inner->target;
    } else if (!(tryout->is_running = start_whole(tryout, settings, &why))) {
        buf_add_text(&tryout->report.output, why.text);
    }
    return tryout->is_running ? tryout->executor : NULL;
}

/* The first to name the file may be a script that prepares it, and a frozen server may find in a
 * second try what its first has left behind. */
static bool starts_twice(struct tryout *tryout, struct error *err) {
    static const struct settings none;
    return start_whole(tryout, NULL, err) && tryout_start(tryout, &none, false);
}

struct tryout *tryout_new(const struct executor_config *config, const struct spec *spec,
                          struct error *err) {
    struct tryout *tryout = NEW(struct tryout);
    *tryout = (struct tryout){.config = *config, .spec = spec};
    tryout->config.is_for_tries = tryout->config.freezes_for_tries = true;
    if (starts_twice(tryout, &(struct error){0})) {
        tryout->files_are_unread =
            tryout->inner->backend->try_settings && !tryout->report.was_frozen;
        return tryout;
    }
    tryout->config.freezes_for_tries = false;
    if (start_whole(tryout, NULL, err))
        return tryout;
    tryout_free(tryout);
    return NULL;
}

void tryout_free(struct tryout *tryout) {
    if (!tryout)
        return;
    executor_free(tryout->executor);
    buf_free(&tryout->report.output);
    strings_free(&tryout->report.words);
    free(tryout);
}

bool executor_restart_with(struct executor *executor, const struct settings *settings) {
    struct try_report report = {0};
    bool started = executor->backend->try_settings &&
                   executor->backend->try_settings(executor, settings, true, &report);
    buf_free(&report.output);
    strings_free(&report.words);
    return started;
}

bool tryout_keeps_edges(const struct tryout *tryout) {
    return tryout->inner && tryout->inner->backend->try_settings;
}

const struct try_report *tryout_report(const struct tryout *tryout) {
    return &tryout->report;
}

bool tryout_found_files_unread(const struct tryout *tryout) {
    return tryout->files_are_unread;
}
