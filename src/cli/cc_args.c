#include "cli/cc_args.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { RESPONSE_MAX_BYTES = 64 << 20, RESPONSE_MAX_FILES = 2000 };

/* Each of these is a set of shell patterns. */
#define QUERIES "@(--version|--help*|-dump@(*version|machine|specs)|?(-)-print-*)"
#define STOPS_BEFORE_LINKING                                                                       \
    "@(-[cESMr]|-MM|-fsyntax-only|--@(compile|assemble|preprocess|precompile|analyze))"
#define PARTIAL_LINK "?(*,)@(-r|-Ur|?(-)-relocatable)?(,*)"
#define TAKES_A_VALUE                                                                              \
    "@(-[oABDFILTUeuz]|-M[FJQT]|-X@(assembler|preprocessor|clang)|-mllvm|-target|-arch|--param|"   \
    "--sysroot|-aux-info|-dump@(base|base-ext|dir)|-wrapper|-specs|"                               \
    "-i@(nclude|nclude-pch|macros|system|quote|dirafter|prefix|withprefix*|sysroot|multilib))"
#define ASSEMBLY_FILE "*.@(s|S|sx)"
#define HEADER_FILE "*.@(h|H|hh|hp|hpp|HPP|hxx|h++|tcc)"
#define MEMORY_SANITIZER "-fsanitize=?(*,)@(address|memory|thread)?(,*)"
#define ADDRESS_SANITIZER "-fsanitize=?(*,)address?(,*)"

enum expected { EXPECT_ANY, EXPECT_VALUE, EXPECT_LANGUAGE, EXPECT_LINKER_ARG };
enum language { LANGUAGE_BY_NAME, LANGUAGE_ASSEMBLY, LANGUAGE_HEADER, LANGUAGE_OTHER };

struct scan {
    struct cc_job job;
    enum expected expected;
    enum language language;
    bool query;
    bool stops_early;
    unsigned files_read;
};

static enum language language_named(const char *name) {
    if (text_matches(name, "none"))
        return LANGUAGE_BY_NAME;
    if (text_matches(name, "assembler*"))
        return LANGUAGE_ASSEMBLY;
    return text_matches(name, "*-header") ? LANGUAGE_HEADER : LANGUAGE_OTHER;
}

static void scan_input(struct scan *scan, const char *path) {
    bool by_name = scan->language == LANGUAGE_BY_NAME;
    if (by_name ? !text_matches(path, ASSEMBLY_FILE) : scan->language != LANGUAGE_ASSEMBLY)
        scan->job.instruments = true;
    if (by_name ? !text_matches(path, HEADER_FILE) : scan->language != LANGUAGE_HEADER)
        scan->job.links = true;
}

/* What goes to the linker can be the only input, and gcc's LTO instruments at that stage. */
static void scan_linker_arg(struct scan *scan, const char *arg) {
    scan->job.links = scan->job.instruments = true;
    scan->stops_early |= text_matches(arg, PARTIAL_LINK);
}

static void scan_option(struct scan *scan, const char *arg) {
    if (text_matches(arg, "-x"))
        scan->expected = EXPECT_LANGUAGE;
    else if (text_matches(arg, "-x*"))
        scan->language = language_named(arg + 2);
    else if (text_matches(arg, "@(-Xlinker|-l)"))
        scan->expected = EXPECT_LINKER_ARG;
    else if (text_matches(arg, "@(-Wl,|-l)*"))
        scan_linker_arg(scan, arg);
    else if (text_matches(arg, TAKES_A_VALUE))
        scan->expected = EXPECT_VALUE;
    else if (text_matches(arg, "-fno-sanitize=all"))
        scan->job.sanitized = scan->job.checks_memory = scan->job.has_shadow = false;
    else if (text_matches(arg, "-O*"))
        scan->job.optimizes = !text_matches(arg, "-O0");

    scan->query |= text_matches(arg, QUERIES);
    scan->stops_early |= text_matches(arg, STOPS_BEFORE_LINKING);
    scan->job.shared |= text_matches(arg, "?(-)-shared");
    scan->job.sanitized |= text_matches(arg, "-fsanitize=*");
    scan->job.checks_memory |= text_matches(arg, MEMORY_SANITIZER);
    scan->job.checks_calls |= text_matches(arg, "-fsanitize=?(*,)function?(,*)");
    scan->job.has_shadow |= text_matches(arg, ADDRESS_SANITIZER);
}

/* Words are split at white space, which quotes and backslashes protect. */
static bool next_word(struct view *rest, struct buf *word) {
    size_t at = 0;
    while (at < rest->len && isspace(rest->data[at]))
        at++;
    if (at == rest->len)
        return false;

    word->len = 0;
    for (uint8_t quote = 0; at < rest->len && (quote || !isspace(rest->data[at])); at++) {
        uint8_t byte = rest->data[at];
        if (byte == '\\' && at + 1 < rest->len)
            buf_add_byte(word, rest->data[++at]);
        else if (quote ? byte == quote : byte == '"' || byte == '\'')
            quote = quote ? 0 : byte;
        else
            buf_add_byte(word, byte);
    }
    *rest = view_slice(*rest, at, SIZE_MAX);
    return true;
}

static void scan_arg(struct scan *scan, const char *arg);

/* A pipe is left unread, for the compiler, which also reports any trouble with the file. */
static bool scan_response_file(struct scan *scan, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        ++scan->files_read > RESPONSE_MAX_FILES)
        return false;

    struct buf text = {0}, word = {0};
    struct error *ignored = NEW(struct error);
    bool ok = file_read(path, RESPONSE_MAX_BYTES, &text, ignored);
    free(ignored);
    for (struct view rest = buf_view(&text); ok && next_word(&rest, &word);)
        scan_arg(scan, buf_text(&word));
    buf_free(&word);
    buf_free(&text);
    return ok;
}

static void scan_arg(struct scan *scan, const char *arg) {
    if (arg[0] == '@' && scan_response_file(scan, arg + 1))
        return;
    enum expected expected = scan->expected;
    scan->expected = EXPECT_ANY;
    if (expected == EXPECT_LANGUAGE)
        scan->language = language_named(arg);
    else if (expected == EXPECT_LINKER_ARG)
        scan_linker_arg(scan, arg);
    else if (expected == EXPECT_ANY && arg[0] == '-' && arg[1])
        scan_option(scan, arg);
    else if (expected == EXPECT_ANY)
        scan_input(scan, arg);
}

struct cc_job cc_classify(int count, char *const *args) {
    struct scan scan = {0};
    for (int i = 0; i < count; i++)
        scan_arg(&scan, args[i]);
    if (scan.query)
        return (struct cc_job){0};
    scan.job.links &= !scan.stops_early;
    return scan.job;
}
