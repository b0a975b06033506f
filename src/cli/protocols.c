#include "base/suggest.h"
#include "cli/options.h"
#include "spec/bundled.h"

#include <stdio.h>

static bool list_one(const struct spec_source *source, struct error *err) {
    struct spec *spec = spec_parse(source, 1, NULL, err);
    if (!spec)
        return false;
    printf("%-11s%4zu messages  %s\n", source->name, spec_messages(spec).len,
           spec_about(spec)->summary);
    spec_free(spec);
    return true;
}

static bool print_one(const char *name, struct error *err) {
    const struct spec_source *source = bundled_find_part(name);
    if (source) {
        fwrite(source->text.data, 1, source->text.len, stdout);
        return true;
    }
    struct suggestion suggestion = {.typed = view_of_text(name)};
    for (size_t i = 0; i < bundled_count(); i++)
        suggest_offer(&suggestion, bundled_at(i)->name);
    error_set(err, ERROR_INPUT, "there is no bundled description '%s'", name);
    if (suggestion.best)
        return error_add(err, "Did you mean %s?", suggestion.best);
    return error_add(err, "`backtalk protocols` lists them.");
}

static int run(struct options *options, struct error *err) {
    bool ok = options->operands.len == 0 || print_one(options->operands.items[0], err);
    for (size_t i = 0; ok && options->operands.len == 0 && i < bundled_count(); i++)
        ok = list_one(bundled_at(i), err);
    return ok ? STATUS_CLEAN : (int)err->kind;
}

const struct command command_protocols = {
    .name = "protocols",
    .usage = "[NAME]",
    .summary = "List the bundled descriptions, or print one",
    .examples = "  backtalk protocols ftp > my-ftp    # a copy to change, for -p my-ftp\n",
    .bit = FOR_PROTOCOLS,
    .max_operands = 1,
    .run = run,
};
