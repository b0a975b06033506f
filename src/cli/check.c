#include "base/text.h"
#include "campaign/dry_run.h"
#include "cli/choice.h"
#include "cli/options.h"
#include "spec/show.h"

#include <stdio.h>

static void flush(struct buf *text) {
    fputs(buf_text(text), stdout);
    text->len = 0;
}

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

static void print_summary(const struct spec *spec, struct buf *text) {
    const struct spec_about *about = spec_about(spec);
    size_t messages = spec_messages(spec).len, paths = spec_path_count(spec);
    buf_printf(text, "# %zu message%s, %zu path%s%s", messages, plural(messages), paths,
               plural(paths), *about->summary ? ": " : "");
    text_escape(text, view_of_text(about->summary));
    buf_add_byte(text, '\n');
    for (size_t i = 0; i < about->variable_count; i++) {
        const struct spec_variable *variable = &about->variables[i];
        buf_add_text(text, "# --set ");
        text_escape(text, view_of_text(variable->name));
        buf_add_byte(text, '=');
        text_quote(text, variable->value);
        buf_add_text(text, *variable->help ? "  " : "");
        text_escape(text, view_of_text(variable->help));
        buf_add_byte(text, '\n');
    }
    flush(text);
}

/* The step's line alone, without the layout that the lines after it spell out. */
static void add_step(struct buf *text, const struct step *step) {
    struct talk talk = {0};
    talk_add(&talk, STEP_OPEN, 1);
    struct step *copy = VEC_ADD(&talk.steps);
    *copy = step_copy(step);
    step_clear_replies(copy);
    free(copy->layout);
    copy->layout = NULL;
    talk_format_step(&talk, 1, text);
    talk_free(&talk);
}

static void render_messages(const struct spec *spec, struct buf *text) {
    struct message_list messages = spec_messages(spec);
    struct instance instance = {0};
    VEC_EACH (message, &messages) {
        struct step step = {0};
        instance_default(&instance, *message);
        instance_to_step(&instance, &step);
        buf_add_byte(text, '\n');
        for (size_t i = 0; i < (*message)->preamble.len; i++) {
            buf_add_text(text, i ? ", " : "# after ");
            text_escape(text, view_of_text((*message)->preamble.items[i]->name));
        }
        buf_add_text(text, (*message)->preamble.len ? "\n" : "");
        add_step(text, &step);
        show_fields(&instance, text);
        step_free(&step);
        flush(text);
    }
    instance_free(&instance);
}

static void show_seeds(const struct spec *spec, const struct seeds *seeds, struct buf *text) {
    struct instance instance = {0};
    size_t total = 0, matched = 0, wrong = 0;
    VEC_EACH (seed, &seeds->list) {
        buf_add_text(text, "\n# ");
        text_escape(text, view_of_text(seed->path));
        buf_add_byte(text, '\n');
        VEC_EACH (step, &seed->talk.steps) {
            struct mismatch mismatch;
            if (step->kind != STEP_SEND)
                continue;
            total++;
            add_step(text, step);
            if (instance_from_step(&instance, spec, step) ||
                dissect(&instance, spec, buf_view(&step->data), &mismatch)) {
                matched++;
                wrong += show_fields(&instance, text);
            } else {
                show_mismatch(&mismatch, buf_view(&step->data), text);
            }
            flush(text);
        }
    }
    buf_printf(text, "\n# %zu of %zu message%s in the seeds match%s", matched, total, plural(total),
               matched < total ? "; the others are fuzzed as plain bytes" : "");
    if (wrong)
        buf_printf(text, "\n# %zu recorded field%s not what the description computes", wrong,
                   wrong == 1 ? " is" : "s are");
    buf_add_byte(text, '\n');
    flush(text);
    instance_free(&instance);
}

static bool load_seeds(const struct options *options, const struct spec *spec, struct seeds *seeds,
                       struct error *err) {
    seeds->port = options->port;
    if (!seeds_load_all(seeds, &options->seeds, err))
        return false;
    text_warn_all(&seeds->skipped);
    VEC_EACH (seed, &seeds->list)
        dissect_talk(spec, &seed->talk, seed_may_need_cutting(seed));
    return true;
}

static int run(struct options *options, struct error *err) {
    if (options->protocols.len == 0) {
        error_set(err, ERROR_INPUT, "check needs a description");
        error_add(err, "Name a file with -p, or one of those that `backtalk protocols` lists.");
        return (int)err->kind;
    }
    struct spec *spec = spec_load(&options->protocols, &options->variables, err);
    if (!spec)
        return (int)err->kind;
    fputs(spec_warnings(spec), stderr);

    struct seeds seeds = {0};
    struct buf text = {0};
    bool ok = load_seeds(options, spec, &seeds, err);
    if (ok)
        print_summary(spec, &text);
    if (ok && options->render)
        render_messages(spec, &text);
    if (ok && seeds.list.len)
        show_seeds(spec, &seeds, &text);
    ok = ok && options_check_target(options, err);
    if (ok && options_target_name(options)) {
        struct executor_config target = options_target(options);
        target.avoids_rewinding = true;
        ok = choice_make_by_seeds(&target, spec, seeds.list.items, seeds.list.len, err) &&
             dry_run_report(&target, spec, &seeds, err);
    }
    buf_free(&text);
    seeds_free(&seeds);
    spec_free(spec);
    return ok ? STATUS_CLEAN : (int)err->kind;
}

const struct command command_check = {
    .name = "check",
    .usage = "-p PROTOCOL [OPTION...] [-- PROGRAM [ARG...]]",
    .summary = "Check a description; with a program, try every path through it",
    .examples = "  backtalk check -p my-protocol --render\n"
                "  backtalk check -p my-protocol -i seeds\n"
                "  backtalk check -p ftp --set user=joe --set password=secret -- ./ftpd\n",
    .bit = FOR_CHECK,
    .takes_program = true,
    .run = run,
};
