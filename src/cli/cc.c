/* `backtalk cc` and `backtalk c++`: become the real compiler, with coverage added. */
#include "base/file.h"
#include "base/folder.h"
#include "base/strings.h"
#include "cli/cc_args.h"
#include "cli/commands.h"

#include <stdlib.h>
#include <unistd.h>

/* Set for the real compiler, so that one which leads back to us is noticed. */
#define RUNNING_VARIABLE "BACKTALK_CC_RUNNING"

struct language {
    const char *variable;
    const char *clang;
    const char *gcc;
};

static const struct language c = {"BACKTALK_CC", "clang", "gcc"};
static const struct language cxx = {"BACKTALK_CXX", "clang++", "g++"};

struct command_line {
    struct strings words;
    bool clang;
    const struct language *language;
};

static void add_word(struct command_line *line, const char *word) {
    strings_add(&line->words, word);
}

static void add_words(struct command_line *line, const char *words) {
    while (*(words += strspn(words, " \t"))) {
        size_t len = strcspn(words, " \t");
        strings_take(&line->words, view_to_text(view_of(words, len)));
        words += len;
    }
}

static const char *chosen_compiler(const struct language *language) {
    const char *value = getenv(language->variable);
    return value && value[strspn(value, " \t")] ? value : NULL;
}

static bool is_installed(const char *name) {
    char *path = path_search(getenv("PATH"), name);
    bool found = path != NULL;
    free(path);
    return found;
}

/* Goes by the name where that tells, because asking doubles the cost of a small compilation. */
static bool is_clang(const char *compiler) {
    const char *name = basename(compiler);
    if (strstr(name, "clang"))
        return true;
    if (strstr(name, "gcc") || strstr(name, "g++"))
        return false;
    char *probe = xprintf("%s -dM -E -x c /dev/null 2>&1 | grep -q __clang__", compiler);
    bool clang = system(probe) == 0; // NOLINT(cert-env33-c): the user's own command, as in make
    free(probe);
    return clang;
}

/* A choice for one language carries over to the other, whose objects may join the same link. */
static void add_compiler(struct command_line *line, const struct language *language) {
    const char *compiler = chosen_compiler(language);
    const char *like = compiler ? compiler : chosen_compiler(language == &c ? &cxx : &c);
    line->clang = like ? is_clang(like) : is_installed(language->clang);
    if (!compiler)
        compiler = line->clang ? language->clang : language->gcc;
    add_words(line, compiler);
}

static bool add_resource(struct command_line *line, const char *name, struct error *err) {
    char *path = file_find_resource(name, err);
    if (path)
        strings_take(&line->words, path);
    return path != NULL;
}

static void add_instrumentation(struct command_line *line, const struct cc_job *job) {
    /* gcc would turn the trace of a function's last block into a jump, and so lose its address. */
    add_words(line, line->clang
                        ? "-fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp"
                        : "-fsanitize-coverage=trace-pc,trace-cmp -fno-optimize-sibling-calls");
    /* Code that two checks share would make their failures look like one bug. */
    add_words(line, line->clang ? "-mllvm -enable-tail-merge=false"
                                : "-fno-crossjumping -fno-tree-tail-merge -fno-ipa-icf");
    /* For how close a write comes to the end of its object. Without optimisation, each use of a
     * local variable is a store. */
    if (line->clang && job->has_shadow && job->optimizes)
        add_word(line, "-fsanitize-coverage=trace-stores");
    /* Comparisons stay calls, where their operands can be seen. */
    add_words(line, "-fno-builtin-memcmp -fno-builtin-bcmp -fno-builtin-memmem "
                    "-fno-builtin-strcmp -fno-builtin-strncmp -fno-builtin-strstr "
                    "-fno-builtin-strcasecmp -fno-builtin-strncasecmp -fno-builtin-strcasestr -g");
    if (job->checks_memory)
        add_word(line, "-fno-omit-frame-pointer");
    /* For coverage alone clang links UBSan's runtime, which takes over fatal signals. */
    if (line->clang && !job->sanitized)
        add_word(line, "-fno-sanitize-link-runtime");
}

/* The whole archive, since a sanitizer's weak definitions would otherwise satisfy the calls; and
 * through -Xlinker, which no -x applies to. */
static bool add_stub(struct command_line *line, struct error *err) {
    add_words(line, "-Wl,--whole-archive -Xlinker");
    if (!add_resource(line, "libbacktalk-stub.a", err))
        return false;
    add_word(line, "-Wl,--no-whole-archive");
    return true;
}

/* These come before the user's arguments, which can override them. */
static bool add_defaults(struct command_line *line, const struct cc_job *job, struct error *err) {
    if (job->instruments)
        add_instrumentation(line, job);
    /* For a module that it loads later, if that has no stub of its own. */
    if (job->links && !job->shared)
        add_word(line, "-Wl,--export-dynamic-symbol=__sanitizer_cov_*");
    add_word(line, "-idirafter");
    return add_resource(line, "include", err) && (!job->links || add_stub(line, err));
}

static void add_overrides(struct command_line *line, const struct cc_job *job) {
    /* Fortified calls bypass the sanitizer's checks, and abort without its report. */
    if (job->checks_memory)
        add_word(line, "-Wp,-U_FORTIFY_SOURCE");
    /* From clang 17 on, `undefined` stops at C's everyday casts of function pointers. */
    if (line->clang && line->language == &c && !job->checks_calls)
        add_word(line, "-fno-sanitize=function");
    /* clang leaves a library's sanitizer runtime to the program, which --no-undefined forbids. */
    if (line->clang && job->sanitized && job->links && job->shared)
        add_word(line, "-Wl,--unresolved-symbols=ignore-all");
}

/* The chosen compiler may bring flags of its own, such as a sanitizer. */
static struct cc_job classify(const struct command_line *line, int count, char **args) {
    struct strings all = {0};
    for (size_t i = 0; i < line->words.len; i++)
        if (strncmp(line->words.items[i], "-f", 2) == 0)
            strings_add(&all, line->words.items[i]);
    for (int i = 0; i < count; i++)
        strings_add(&all, args[i]);
    struct cc_job job = cc_classify((int)all.len, all.items);
    strings_free(&all);
    return job;
}

static bool add_arguments(struct command_line *line, int count, char **args, struct error *err) {
    struct cc_job job = classify(line, count, args);
    bool ours = job.instruments || job.links;
    /* Not every step uses each of our flags, and -Werror must not mind. */
    const char *quiet = line->clang ? "--start-no-unused-arguments" : "";
    const char *loud = line->clang ? "--end-no-unused-arguments" : "";

    if (ours) {
        add_words(line, quiet);
        if (!add_defaults(line, &job, err))
            return false;
        add_words(line, loud);
    }
    for (int i = 0; i < count; i++)
        add_word(line, args[i]);
    if (ours && job.sanitized) {
        add_words(line, quiet);
        add_overrides(line, &job);
        add_words(line, loud);
    }
    return true;
}

static int compile(const struct language *language, int argc, char **argv, struct error *err) {
    if (getenv(RUNNING_VARIABLE)) {
        error_set(err, ERROR_INPUT, "the compiler that Backtalk runs is Backtalk again");
        error_add(err, "Set %s to the real compiler, such as %s or %s.", language->variable,
                  language->clang, language->gcc);
        return (int)err->kind;
    }
    setenv(RUNNING_VARIABLE, "1", true);

    struct command_line line = {.language = language};
    add_compiler(&line, language);
    if (add_arguments(&line, argc - 1, argv + 1, err)) {
        execvp(line.words.items[0], line.words.items);
        error_set(err, ERROR_MACHINE, "cannot run %s: %m", line.words.items[0]);
        error_add(err, "Install %s or %s, or name the compiler in %s.", language->clang,
                  language->gcc, language->variable);
    }
    strings_free(&line.words);
    return (int)err->kind;
}

static int run_cc(int argc, char **argv, struct error *err) {
    return compile(&c, argc, argv, err);
}

static int run_cxx(int argc, char **argv, struct error *err) {
    return compile(&cxx, argc, argv, err);
}

const struct command command_cc = {
    .name = "cc",
    .usage = "ARG...",
    .summary = "Compile and link C with coverage for fuzzing",
    .examples = "  ./configure CC=backtalk-cc && make\n"
                "  backtalk cc -O2 -fsanitize=address server.c -o server\n"
                "  BACKTALK_CC=gcc backtalk cc server.c -o server\n"
                "  backtalk-cc --help      # the options of the compiler, which gets all of ARG\n",
    .run_raw = run_cc,
};

const struct command command_cxx = {
    .name = "c++",
    .usage = "ARG...",
    .summary = "The same for C++",
    .examples =
        "  cmake -B build -DCMAKE_C_COMPILER=backtalk-cc -DCMAKE_CXX_COMPILER=backtalk-c++\n"
        "  BACKTALK_CXX=g++ backtalk c++ server.cpp -o server\n",
    .run_raw = run_cxx,
};
