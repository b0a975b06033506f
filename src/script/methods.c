/* The methods of strings, numbers, lists and dicts. */
#include "script/machine.h"

#include <ctype.h>

static bool is_stripped(uint8_t byte, struct view set) {
    return set.len ? memchr(set.data, byte, MIN(set.len, (size_t)256)) != NULL : isspace(byte);
}

struct view string_strip(struct view text, struct view set) {
    while (text.len && is_stripped(text.data[text.len - 1], set))
        text.len--;
    while (text.len && is_stripped(text.data[0], set))
        text = view_slice(text, 1, SIZE_MAX);
    return text;
}

/* Counts a pass over the string that the method belongs to. */
static bool scan_self(struct call *call) {
    return script_spend(call->script, call->place, call->self.bytes.len / 8);
}

static struct value like_self(const struct call *call, struct view bytes) {
    return call->self.text ? value_text(bytes) : value_bytes(bytes);
}

static bool run_strip(struct call *call) {
    struct view set = {0};
    if (!scan_self(call) || (call->count && !call_bytes(call, 0, &set)))
        return false;
    call->result = like_self(call, string_strip(call->self.bytes, set));
    return true;
}

static bool run_change_case(struct call *call) {
    struct view text = call->self.bytes;
    uint8_t *bytes = scan_self(call) ? call_return_room(call, text.len) : NULL;
    for (size_t i = 0; bytes && i < text.len; i++)
        bytes[i] =
            (uint8_t)(call->builtin->variant ? toupper(text.data[i]) : tolower(text.data[i]));
    call->result.text = call->self.text;
    return bytes != NULL;
}

/* Letters and digits alone, so that UTF-16LE and utf_16_le are the same. */
static bool is_encoding(struct view name, const char *wanted) {
    for (size_t i = 0; i < name.len; i++)
        if (isalnum(name.data[i]) && tolower(name.data[i]) != *wanted++)
            return false;
    return *wanted == '\0';
}

bool call_encode(struct call *call, size_t index, struct view *text) {
    static const char *const unchanged[] = {"ascii", "utf8", "latin1", "iso88591"};
    struct view name;
    if (!value_is_given(call->args[index]))
        return true;
    if (!call_bytes(call, index, &name))
        return false;
    for (size_t i = 0; i < COUNT_OF(unchanged); i++)
        if (is_encoding(name, unchanged[i]))
            return true;
    bool big_endian = is_encoding(name, "utf16be"), marked = is_encoding(name, "utf16");
    if (!big_endian && !marked && !is_encoding(name, "utf16le"))
        return call_expects(call, index, "ascii, utf-8, latin-1, utf-16, utf-16-le or utf-16-be");

    struct value wide;
    uint8_t *at = string_new(call->script, call->place, 2 * (text->len + marked), false, &wide);
    if (at && marked)
        at = mempcpy(at, "\xff\xfe", 2);
    for (size_t i = 0; at && i < text->len; i++)
        at[2 * i + big_endian] = text->data[i];
    if (at)
        *text = wide.bytes;
    return at != NULL;
}

static bool run_encode(struct call *call) {
    call->result = value_bytes(call->self.bytes);
    return call_encode(call, 0, &call->result.bytes);
}

static bool run_decode(struct call *call) {
    call->result = value_text(call->self.bytes);
    return true;
}

static bool run_hex(struct call *call) {
    return call_return_hex(call, call->self.bytes);
}

static bool run_has_affix(struct call *call) {
    struct view affix;
    if (!call_bytes(call, 0, &affix))
        return false;
    call->result = value_bool(call->builtin->variant ? view_ends_with(call->self.bytes, affix)
                                                     : view_starts_with(call->self.bytes, affix));
    return true;
}

static bool run_find(struct call *call) {
    struct view needle;
    integer start = 0;
    if (!scan_self(call) || !call_bytes(call, 0, &needle) ||
        (call->count > 1 && !call_int(call, 1, 0, INT64_MAX, &start)))
        return false;
    size_t found = view_find(view_slice(call->self.bytes, (size_t)start, SIZE_MAX), needle);
    call->result = value_int(found == SIZE_MAX ? -1 : start + found);
    return true;
}

/* With an empty separator, at runs of blanks. */
static bool split(struct call *call, struct view separator, integer cuts) {
    struct view rest = separator.len ? call->self.bytes : string_strip(call->self.bytes, separator);
    call->result = list_new(call->script, 0);
    while (separator.len || rest.len) {
        size_t len = separator.len ? view_find(rest, separator) : 0;
        while (!separator.len && len < rest.len && !isspace(rest.data[len]))
            len++;
        if (cuts-- == 0)
            len = SIZE_MAX;
        if (!list_add(call->script, call->place, call->result.list,
                      like_self(call, view_slice(rest, 0, len))))
            return false;
        if (len == SIZE_MAX)
            break;
        rest = view_slice(rest, len + separator.len, SIZE_MAX);
        rest = separator.len ? rest : string_strip(rest, separator);
    }
    return true;
}

static bool run_split(struct call *call) {
    struct view separator = {0};
    integer cuts = -1;
    return scan_self(call) && (!value_is_given(call->args[0]) || call_bytes(call, 0, &separator)) &&
           (call->count < 2 || call_int(call, 1, -1, INT64_MAX, &cuts)) &&
           split(call, separator, cuts);
}

static bool join(struct call *call, const struct list *items, struct view between) {
    size_t len = 0;
    for (size_t i = 0; i < items->len; i++) {
        if (items->items[i].kind != VALUE_BYTES)
            return script_fail_value(call->script, call->place, items->items[i], "strings");
        len += items->items[i].bytes.len + (i ? between.len : 0);
    }
    uint8_t *at = call_return_room(call, len);
    for (size_t i = 0; at && i < items->len; i++) {
        struct view item = items->items[i].bytes;
        if (i && between.len)
            at = mempcpy(at, between.data, between.len);
        if (item.len)
            at = mempcpy(at, item.data, item.len);
    }
    call->result.text = call->self.text;
    return at != NULL;
}

static bool run_join(struct call *call) {
    const struct list *items;
    return call_list(call, 0, &items) && join(call, items, call->self.bytes);
}

static bool run_replace(struct call *call) {
    struct view old, new;
    if (!scan_self(call) || !call_bytes(call, 0, &old) || !call_bytes(call, 1, &new))
        return false;
    if (old.len == 0)
        return call_expects(call, 0, "a string that is not empty");
    return split(call, old, -1) && join(call, call->result.list, new);
}

static bool run_format(struct call *call) {
    call->script->text.len = 0;
    return format_braces(call->script, call->place, call->self.bytes, call->args, call->count) &&
           string_finish(call->script, call->place, true, &call->result);
}

const struct builtin string_methods[] = {
    {"encode", "encoding errors", 0, .run = run_encode},
    {"decode", "encoding errors", 0, .run = run_decode},
    {"hex", "", 0, .run = run_hex},
    {"lower", "", 0, .run = run_change_case},
    {"upper", "", 0, .run = run_change_case, .variant = true},
    {"strip", "chars", 0, .run = run_strip},
    {"startswith", "prefix", 1, .run = run_has_affix},
    {"endswith", "suffix", 1, .run = run_has_affix, .variant = true},
    {"find", "sub start", 1, .run = run_find},
    {"split", "sep maxsplit", 0, .run = run_split},
    {"join", "items", 1, .run = run_join},
    {"replace", "old new", 2, .run = run_replace},
    {"format", "*", 0, .run = run_format},
    {0},
};

static bool is_big_endian(const struct call *call, size_t index) {
    return call->args[index].kind != VALUE_BYTES ||
           !view_equals(call->args[index].bytes, view_of_text("little"));
}

static bool run_to_bytes(struct call *call) {
    integer width;
    uint8_t *bytes = call_int(call, 0, 0, 1024, &width) ? call_return_room(call, (size_t)width) : 0;
    if (bytes)
        integer_store_bytes(bytes, (size_t)width, is_big_endian(call, 1), call->self.number);
    return bytes != NULL;
}

const struct builtin int_methods[] = {
    {"to_bytes", "length byteorder signed", 1, .run = run_to_bytes},
    {0},
};

static bool run_from_bytes(struct call *call) {
    struct view bytes;
    if (!call_bytes(call, 0, &bytes))
        return false;
    if (bytes.len > 15)
        return call_expects(call, 0, "at most 15 bytes");
    bool big_endian = is_big_endian(call, 1);
    integer number = 0;
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | bytes.data[big_endian ? i : bytes.len - 1 - i];
    call->result = value_int(number);
    return true;
}

const struct builtin class_methods[] = {
    {"from_bytes", "bytes byteorder", 1, .run = run_from_bytes},
    {"fromhex", "text", 1, .run = call_run_unhex},
    {"b64encode", "data", 1, .run = call_run_base64},
    {"b64decode", "text", 1, .run = call_run_unbase64},
    {0},
};

static bool run_append(struct call *call) {
    return list_add(call->script, call->place, call->self.list, call->args[0]);
}

static bool run_extend(struct call *call) {
    const struct list *items;
    bool ok = call_list(call, 0, &items);
    for (size_t i = 0, count = ok ? items->len : 0; ok && i < count; i++)
        ok = list_add(call->script, call->place, call->self.list, items->items[i]);
    return ok;
}

const struct builtin list_methods[] = {
    {"append", "item", 1, .run = run_append},
    {"extend", "items", 1, .run = run_extend},
    {0},
};

static bool run_get(struct call *call) {
    const struct value *found = dict_find(call->script, call->self.list, call->args[0]);
    if (found || call->count > 1)
        call->result = found ? *found : call->args[1];
    return true;
}

enum { KEYS, VALUES, ITEMS };

static bool run_entries(struct call *call) {
    const struct list *dict = call->self.list;
    int which = call->builtin->variant;
    bool ok = true;
    call->result = list_new(call->script, 0);
    for (const struct value *pair = dict->items; ok && pair < dict->items + dict->len; pair += 2)
        ok = which == ITEMS ? call_add_pair(call, pair[0], pair[1])
                            : list_add(call->script, call->place, call->result.list, pair[which]);
    return ok;
}

const struct builtin dict_methods[] = {
    {"get", "key default", 1, .run = run_get},
    {"keys", "", 0, .run = run_entries, .variant = KEYS},
    {"values", "", 0, .run = run_entries, .variant = VALUES},
    {"items", "", 0, .run = run_entries, .variant = ITEMS},
    {0},
};
