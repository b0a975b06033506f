/* Values as text: str(), %, str.format() and f-strings. */
#include "script/machine.h"

#include <ctype.h>

/* The part of Python's formats that protocols need: [0][WIDTH][.PRECISION][TYPE]. */
struct format_directive {
    bool zeros;
    size_t width;
    int precision; /* -1 for none */
    uint8_t type;  /* 0 for none */
};

static size_t take_number(struct view *rest) {
    size_t number = 0;
    for (; rest->len && isdigit(rest->data[0]); *rest = view_slice(*rest, 1, SIZE_MAX))
        number = MIN(number * 10 + (rest->data[0] - '0'), (size_t)SCRIPT_MAX_STRING + 1);
    return number;
}

static struct format_directive take_format(struct view *rest) {
    struct format_directive format = {.zeros = rest->len && rest->data[0] == '0', .precision = -1};
    format.width = take_number(rest);
    if (rest->len && rest->data[0] == '.') {
        *rest = view_slice(*rest, 1, SIZE_MAX);
        format.precision = (int)MIN(take_number(rest), (size_t)64);
    }
    format.type = rest->len ? rest->data[0] : 0;
    *rest = view_slice(*rest, 1, SIZE_MAX);
    return format;
}

static bool add_number(struct buf *out, struct value value, struct format_directive format) {
    double real = value.kind == VALUE_FLOAT ? value.real : (double)value.number;
    size_t start = out->len;
    if (format.type == 'f') {
        buf_printf(out, "%.*f", format.precision < 0 ? 6 : format.precision, real);
    } else if (value.kind == VALUE_FLOAT) {
        buf_printf(out, format.type == 'd' ? "%.0f" : "%.15g", real);
    } else if (format.type == 'c') {
        buf_add_byte(out, (uint8_t)value.number);
    } else {
        int letter = tolower(format.type);
        integer_format(out, value.number,
                       letter == 'x'   ? 16
                       : letter == 'o' ? 8
                       : letter == 'b' ? 2
                                       : 10);
        for (size_t i = start; format.type == 'X' && i < out->len; i++)
            out->data[i] = (uint8_t)toupper(out->data[i]);
    }
    return format.type == 0 || strchr("sdiuxXobcf", format.type);
}

static bool add_value(struct script *script, struct source_location place, struct value value,
                      struct format_directive format) {
    struct buf *out = &script->text;
    size_t start = out->len;
    bool plain = format.type == 0 || format.type == 's', known = plain;
    if (value.kind == VALUE_BYTES)
        buf_add(out, value.bytes);
    else if (value.kind == VALUE_NONE || (value.kind == VALUE_BOOL && plain))
        buf_add_text(out, value.kind == VALUE_NONE ? "None" : value.number ? "True" : "False");
    else if (value_is_int(value) || value.kind == VALUE_FLOAT)
        known = add_number(out, value, format);
    else
        return script_fail_value(script, place, value, "a string or a number");
    if (!known)
        return script_fail(script, place, "this format is unknown, or not for %s",
                           value_kind_name(value));

    size_t padding = format.width - MIN(format.width, out->len - start);
    if (padding)
        memset(buf_splice(out, start, 0, padding), format.zeros ? '0' : ' ', padding);
    if (out->len > SCRIPT_MAX_STRING)
        return string_finish(script, place, true, &value); /* says that it is too long */
    return script_spend(script, place, 4);
}

bool format_value(struct script *script, struct source_location place, struct value value,
                  struct view format) {
    struct format_directive parsed = take_format(&format);
    if (format.len)
        return script_fail(script, place, "expected a format such as 04x");
    return add_value(script, place, value, parsed);
}

/* Appends the text before the next single `mark`, and takes that too. False at the end. */
static bool copy_until(struct buf *out, struct view *rest, uint8_t mark, uint8_t also_doubled) {
    while (rest->len) {
        uint8_t byte = rest->data[0];
        bool doubled =
            (byte == mark || byte == also_doubled) && rest->len > 1 && rest->data[1] == byte;
        *rest = view_slice(*rest, 1 + doubled, SIZE_MAX);
        if (byte == mark && !doubled)
            return true;
        buf_add_byte(out, byte);
    }
    return false;
}

bool format_percent(struct script *script, struct source_location place, struct view format,
                    struct value values) {
    const struct list *list =
        values.kind == VALUE_LIST ? values.list : &(struct list){.items = &values, .len = 1};
    size_t used = 0;
    if (!script_spend(script, place, format.len / 4))
        return false;
    for (; copy_until(&script->text, &format, '%', '%'); used++)
        if (used < list->len && !add_value(script, place, list->items[used], take_format(&format)))
            return false;
    return used == list->len ||
           script_fail(script, place, "the format has %zu places for %zu values", used, list->len);
}

bool format_braces(struct script *script, struct source_location place, struct view format,
                   const struct value *values, size_t count) {
    if (!script_spend(script, place, format.len / 4))
        return false;
    for (size_t next = 0; copy_until(&script->text, &format, '{', '}'); next++) {
        size_t index = format.len && isdigit(format.data[0]) ? take_number(&format) : next;
        size_t end = view_find(format, view_of_text("}"));
        if (index >= count || end == SIZE_MAX || (end && format.data[0] != ':'))
            return script_fail(script, place, "expected {}, {0} or {:04x}, with a value for each");
        if (!format_value(script, place, values[index], view_slice(format, 1, end ? end - 1 : 0)))
            return false;
        format = view_slice(format, end + 1, SIZE_MAX);
    }
    return true;
}
