#include "script/value.h"

#include <ctype.h>

bool value_is_true(struct value value) {
    switch (value.kind) {
    case VALUE_UNSET:
    case VALUE_NONE:
        return false;
    case VALUE_BOOL:
    case VALUE_INT:
        return value.number != 0;
    case VALUE_FLOAT:
        return value.real != 0;
    case VALUE_BYTES:
        return value.bytes.len > 0;
    case VALUE_LIST:
    case VALUE_DICT:
        return value.list->len > 0;
    default:
        return true;
    }
}

const char *value_kind_name(struct value value) {
    static const char *const names[] = {
        [VALUE_UNSET] = "nothing",       [VALUE_NONE] = "None",
        [VALUE_BOOL] = "True or False",  [VALUE_INT] = "a number",
        [VALUE_FLOAT] = "a fraction",    [VALUE_BYTES] = "a string",
        [VALUE_LIST] = "a list",         [VALUE_DICT] = "a dict",
        [VALUE_FUNCTION] = "a function", [VALUE_BUILTIN] = "a function",
        [VALUE_STATE] = "a state",       [VALUE_MODULE] = "a module",
        [VALUE_FOREIGN] = "real Python", [VALUE_OBJECT] = "a message or field",
        [VALUE_FAILED] = "an error",
    };
    return names[value.kind];
}

void integer_format(struct buf *out, integer number, unsigned base) {
    char digits[129];
    size_t at = sizeof digits;
    unsigned __int128 rest = number < 0 ? -(unsigned __int128)number : (unsigned __int128)number;
    do {
        digits[--at] = "0123456789abcdef"[rest % base];
        rest /= base;
    } while (rest);
    if (number < 0)
        digits[--at] = '-';
    buf_add(out, view_of(digits + at, sizeof digits - at));
}

bool integer_parse(struct view text, unsigned base, integer *number) {
    bool negative = text.len && text.data[0] == '-';
    size_t first = negative || (text.len && text.data[0] == '+');
    unsigned __int128 total = 0;
    for (size_t i = first; i < text.len; i++) {
        int byte = tolower(text.data[i]);
        unsigned digit = isdigit(byte) ? (unsigned)(byte - '0') : (unsigned)(byte - 'a' + 10);
        if (!isxdigit(byte) || digit >= base || total >> 122)
            return false;
        total = total * base + digit;
    }
    *number = negative ? -(integer)total : (integer)total;
    return text.len > first;
}

void cell_set(struct cell *cell, struct value value) {
    if (value.kind == VALUE_BYTES) {
        buf_set(&cell->bytes, value.bytes);
        value.bytes = buf_view(&cell->bytes);
    }
    cell->value = value;
}

void cell_free(struct cell *cell) {
    buf_free(&cell->bytes);
}

void integer_store_bytes(uint8_t *at, size_t width, bool big_endian, integer number) {
    for (size_t i = 0; i < width; i++, number >>= 8)
        at[big_endian ? width - 1 - i : i] = (uint8_t)number;
}
