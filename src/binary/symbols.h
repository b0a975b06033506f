/* Names, files and lines for the code of one ELF file. Offsets count from where the file's first
 * byte is mapped. Each is looked up once. The texts are the file's own, and may be any bytes. */
#pragma once

#include "base/util.h"

struct symbols;

#define code_location place /* until every user has the new name */
struct code_location {
    const char *function; /* NULL without a symbol; no parameters, no suffix of a clone */
    const char *file;     /* NULL without DWARF */
    unsigned line;        /* 0 if unknown */
    bool made_up;         /* by the compiler, so that the line is the function's first */
    const struct code_location *caller; /* the function into which this one was inlined, or NULL */
};

enum symbol_detail {
    SYMBOLS_NAMES, /* from the symbol tables alone, which is quick */
    SYMBOLS_LINES, /* from DWARF too, also in a separate debug file on this machine */
};

/* Never fails: a file that cannot be read has no symbols. */
MUST_USE struct symbols *symbols_open(const char *path, enum symbol_detail detail);
void symbols_free(struct symbols *symbols);

/* Never NULL, and lasts as long as the symbols. */
const struct code_location *symbols_locate(struct symbols *symbols, uint64_t offset);

/* The same, but for the outermost function there: the one that was not inlined. */
const struct code_location *symbols_locate_outermost(struct symbols *symbols, uint64_t offset);

/* Whether a call instruction may end just before the offset. True if the code cannot be read. */
bool symbols_follows_call(const struct symbols *symbols, uint64_t offset);

/* Each place where the code of a statement begins, in no particular order. */
typedef void line_visitor(void *context, uint64_t offset, const char *file, unsigned line);
void symbols_each_line(struct symbols *symbols, line_visitor *visit, void *context);
