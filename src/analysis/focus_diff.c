/* Finds the code that a diff changes.
 *
 * A build often happens in another folder or on another machine, so files are matched by the ends
 * of their paths. Where the source is at hand, its text decides which file is meant and where each
 * hunk lies, as it does for `patch`. */
#include "analysis/focus.h"

#include "base/text.h"

#include <ctype.h>

enum {
    MAX_HUNK_SHIFT = 5000, /* lines between where a hunk says it is and where it is found */
    DISTINCTIVE_BYTES = 16,
    LAST_STATEMENT_LINES = 4,
    MAX_USES = 100, /* a name on more lines than this is too common to aim by */
};

#define HEADERS "*.@(h|hh|hpp|hxx|inc|def)"
#define SOURCES "*.@(c|cc|cpp|cxx|m|rs|go|zig|d|s|S|y|l)"

static struct view trimmed(struct view text) {
    text = text_skip_bom(text);
    while (text.len && isspace(text.data[0]))
        text = view_slice(text, 1, SIZE_MAX);
    while (text.len && isspace(text.data[text.len - 1]))
        text.len--;
    return text;
}

/* Which file, and where in it */

static bool fits_at(const struct diff_hunk *hunk, const struct source_lines *file, int64_t line) {
    VEC_EACH (each, &hunk->lines) {
        if (each->kind == DIFF_REMOVED)
            continue;
        if (line < 1 || (uint64_t)line > file->text_lines.len ||
            !view_equals(trimmed(each->text), trimmed(file->text_lines.items[line - 1])))
            return false;
        line++;
    }
    return true;
}

/* The line of the source at which the hunk's new text stands, or 0. */
static unsigned locate_hunk(const struct diff_hunk *hunk, struct source_lines *file) {
    for (int64_t shift = 0; source_lines_text(file) && shift <= MAX_HUNK_SHIFT; shift++) {
        if (fits_at(hunk, file, hunk->start + shift))
            return (unsigned)(hunk->start + shift);
        if (fits_at(hunk, file, hunk->start - shift))
            return (unsigned)(hunk->start - shift);
    }
    return 0;
}

/* A hunk without context may be no more than a brace, which any file has. */
static bool is_distinctive(const struct diff_hunk *hunk) {
    size_t bytes = 0;
    VEC_EACH (line, &hunk->lines)
        bytes += line->kind == DIFF_REMOVED ? 0 : trimmed(line->text).len;
    return bytes >= DISTINCTIVE_BYTES;
}

enum text_match { TEXT_DIFFERS, TEXT_UNKNOWN, TEXT_FITS };

struct file_match {
    enum text_match text;
    size_t common; /* components at the end of the paths */
};

static struct file_match match_file(const struct diff_file *changed, struct source_lines *file) {
    struct file_match match = {TEXT_DIFFERS, path_common_tail(changed->path, file->path)};
    if (match.common && !source_lines_text(file))
        match.text = TEXT_UNKNOWN;
    VEC_EACH (hunk, &changed->hunks)
        if (match.common && match.text == TEXT_DIFFERS && is_distinctive(hunk) &&
            locate_hunk(hunk, file))
            match.text = TEXT_FITS;
    return match;
}

/* Above 0 for a file that may be the changed one, and the higher the likelier. A file with other
 * text must have the diff's whole path. Unless the text fits, the path counts first. */
static size_t match_rank(const struct diff_file *changed, struct source_lines *file) {
    struct file_match match = match_file(changed, file);
    size_t whole = path_common_tail(changed->path, changed->path);
    if (!match.common || (match.text == TEXT_DIFFERS && match.common < whole))
        return 0;
    size_t by_path = 2 * match.common + (match.text == TEXT_UNKNOWN);
    return match.text == TEXT_FITS ? 2 * whole + by_path : by_path;
}

/* Changes outside functions */

static bool is_name_byte(uint8_t byte) {
    return isalnum(byte) || byte == '_';
}

/* What a line declares: the name after #define, or else the last before any punctuation. */
static struct view declared_name(struct view text) {
    text = trimmed(text);
    bool is_directive = text.len && text.data[0] == '#';
    struct view name = {0};
    for (size_t at = 0; at < text.len && !strchr("[=;({,:/", text.data[at]);) {
        size_t len = 0;
        while (at + len < text.len && is_name_byte(text.data[at + len]))
            len++;
        if (len && is_directive && name.len)
            return view_equals(name, view_of_text("define")) ? view_slice(text, at, len)
                                                             : (struct view){0};
        if (len && !isdigit(text.data[at]))
            name = view_slice(text, at, len);
        at += MAX(len, (size_t)1);
    }
    return is_directive ? (struct view){0} : name;
}

/* The name of the structure, table or macro that holds an indented line. */
static struct view enclosing_name(const struct diff_hunk *hunk, const struct diff_line *line) {
    for (;; line--) {
        if (line->is_code && line->text.len &&
            (isalpha(line->text.data[0]) || line->text.data[0] == '#'))
            return declared_name(line->text);
        if (line == hunk->lines.items)
            return declared_name(hunk->heading);
    }
}

static bool mentions(struct view text, struct view name) {
    for (size_t from = 0, at; (at = view_find(view_slice(text, from, SIZE_MAX), name)) != SIZE_MAX;
         from += at + 1) {
        size_t start = from + at, end = start + name.len;
        if ((!start || !is_name_byte(text.data[start - 1])) &&
            (end == text.len || !is_name_byte(text.data[end])))
            return true;
    }
    return false;
}

/* Gives false, and adds nothing, if no code uses the name or too much does. */
static bool add_uses(struct focus *focus, struct view name) {
    struct use {
        const struct source_lines *file;
        unsigned line;
    } uses[MAX_USES];
    size_t count = 0;
    VEC_EACH (file, &focus->table.files) {
        if (!name.len || !source_lines_text(file) || !mentions(buf_view(&file->text), name))
            continue;
        for (unsigned line = 1; line <= file->text_lines.len; line++) {
            if (!mentions(file->text_lines.items[line - 1], name))
                continue;
            unsigned with_code = source_lines_has_code(file, line)
                                     ? line
                                     : line_table_next_in_function(&focus->table, file, line);
            if (with_code && count == MAX_USES)
                return false;
            if (with_code)
                uses[count++] = (struct use){file, with_code};
        }
    }
    for (size_t i = 0; i < count; i++)
        focus_add_line(focus, uses[i].file, uses[i].line);
    return count > 0;
}

/* Changes */

/* A run of removed and added lines. */
struct diff_change {
    const struct diff_hunk *hunk;
    const struct diff_line *first, *end;
    unsigned line; /* in the new file, where it begins */
};

static bool alters_code(const struct diff_change *change) {
    for (const struct diff_line *line = change->first; line < change->end; line++)
        if (line->is_code)
            return true;
    return false;
}

static bool add_own_lines(struct focus *focus, const struct source_lines *file,
                          const struct diff_change *change) {
    bool found = false;
    unsigned number = change->line;
    for (const struct diff_line *line = change->first; line < change->end; line++) {
        if (line->kind != DIFF_ADDED)
            continue;
        VEC_PUSH(&focus->changed, (struct changed_line){file->path, number});
        found |= focus_add_line(focus, file, number++);
    }
    return found;
}

/* The next line of the function, or if the change was its last statement, the one before. */
static bool add_neighbour(struct focus *focus, struct source_lines *file,
                          const struct diff_change *change) {
    if (focus_add_line(focus, file, line_table_next_in_function(&focus->table, file, change->line)))
        return true;
    size_t next = source_lines_find(file, change->line);
    unsigned before = next ? file->rows.items[next - 1].line : 0;
    bool is_indented = change->first->text.len && isspace(change->first->text.data[0]);
    if (!before || !is_indented || change->line - before > LAST_STATEMENT_LINES)
        return false;
    for (unsigned line = before; line < change->line; line++)
        if (source_lines_ends_function(file, line))
            return false;
    return focus_add_line(focus, file, before);
}

static bool add_users(struct focus *focus, const struct diff_change *change, struct map *tried) {
    bool found = false;
    for (const struct diff_line *line = change->first; line < change->end; line++) {
        struct view names[] = {declared_name(line->text), enclosing_name(change->hunk, line)};
        bool used = false;
        for (size_t i = 0; line->is_code && !used && i < COUNT_OF(names); i++) {
            uint64_t key = view_hash(names[i], 0);
            if (!map_find(tried, key))
                map_add(tried, key, add_uses(focus, names[i]));
            used = *map_find(tried, key);
        }
        found |= used;
    }
    return found;
}

struct diff_placer {
    struct focus *focus;
    const struct diff_file *changed;
    struct source_lines *file; /* NULL for a header that has no code of its own */
    struct map tried_names;    /* by hash: whether code uses it */
};

static void add_change(struct diff_placer *placer, const struct diff_change *change) {
    struct focus *focus = placer->focus;
    struct source_lines *file = placer->file;
    if ((file && add_own_lines(focus, file, change)) || !alters_code(change) ||
        (file && add_neighbour(focus, file, change)) ||
        add_users(focus, change, &placer->tried_names))
        return;
    strings_take(&focus->unplaced, xprintf("%s:%u", placer->changed->path, change->line));
}

static void add_hunk(struct diff_placer *placer, const struct diff_hunk *hunk, unsigned line) {
    const struct diff_line *at = hunk->lines.items, *end = at + hunk->lines.len;
    while (at < end) {
        for (; at < end && at->kind == DIFF_KEPT; at++)
            line++;
        struct diff_change change = {hunk, at, .line = line};
        for (; at < end && at->kind != DIFF_KEPT; at++)
            line += at->kind == DIFF_ADDED;
        change.end = at;
        add_change(placer, &change);
    }
}

static void add_hunks(struct diff_placer *placer, struct source_lines *file) {
    bool differs = false;
    placer->file = file;
    VEC_EACH (hunk, &placer->changed->hunks) {
        unsigned found = file ? locate_hunk(hunk, file) : 0;
        differs |= file && !found && source_lines_text(file);
        if (hunk->lines.len)
            add_hunk(placer, hunk, found ?: hunk->start);
    }
    if (differs)
        strings_take(&placer->focus->warnings,
                     xprintf("%s does not read as the diff leaves it, so the run may aim at the "
                             "wrong lines. Give a diff from the old source to the one that was "
                             "built.",
                             file->path));
}

static bool has_changed_code(const struct diff_file *changed) {
    VEC_EACH (hunk, &changed->hunks)
        VEC_EACH (line, &hunk->lines)
            if (line->kind != DIFF_KEPT && line->is_code)
                return true;
    return false;
}

/* For a submodule git shows only its new commit, and not what that changes. */
static bool moves_used_submodule(const struct focus *focus, const struct diff_file *changed) {
    const struct diff_hunk *hunk = changed->hunks.items;
    if (changed->hunks.len != 1 || !hunk->lines.len ||
        !view_starts_with(hunk->lines.items[0].text, view_of_text("Subproject commit ")))
        return false;
    char *folder = xprintf("/%s/", changed->path);
    bool is_used = false;
    VEC_EACH (file, &focus->table.files)
        is_used |= strstr(file->path, folder) != NULL;
    free(folder);
    return is_used;
}

/* A file of data alone has no lines of code, whatever it is called. */
static bool is_included(struct focus *focus, const struct diff_file *changed) {
    struct view name = view_of_text(basename(changed->path));
    VEC_EACH (file, &focus->table.files) {
        if (!source_lines_text(file) || !mentions(buf_view(&file->text), name))
            continue;
        VEC_EACH (line, &file->text_lines)
            if (view_starts_with(trimmed(*line), view_of_text("#")) &&
                mentions(*line, view_of_text("include")) && mentions(*line, name))
                return true;
    }
    return false;
}

static void add_file(struct diff_placer *placer) {
    struct focus *focus = placer->focus;
    const struct diff_file *changed = placer->changed;
    size_t best = 0;
    VEC_EACH (file, &focus->table.files)
        best = MAX(best, match_rank(changed, file));
    VEC_EACH (file, &focus->table.files)
        if (best && match_rank(changed, file) == best)
            add_hunks(placer, file);
    if (!best && (text_matches(changed->path, HEADERS) || is_included(focus, changed)))
        add_hunks(placer, NULL);
    else if (!best && text_matches(changed->path, SOURCES) && has_changed_code(changed))
        strings_add(&focus->foreign, changed->path);
    else if (moves_used_submodule(focus, changed))
        strings_add(&focus->unplaced, changed->path);
}

bool focus_add_diff(struct focus *focus, const struct diff *diff, struct error *err) {
    struct diff_placer placer = {focus};
    VEC_EACH (changed, &diff->files) {
        placer.changed = changed;
        add_file(&placer);
    }
    map_free(&placer.tried_names);
    const char *module = focus_module_without_lines(focus);
    if (!module || !(focus->foreign.len || focus->unplaced.len))
        return true;
    if (!focus->lines.len)
        return focus_explain_no_lines(module, err);
    strings_take(&focus->warnings,
                 xprintf("%s has no debugging information, so changes to it are not aimed at. "
                         "Build it with -g.",
                         module));
    return true;
}
