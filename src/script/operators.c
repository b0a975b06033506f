/* Arithmetic, comparison, indexing and slicing, as Python has them. */
#include "script/machine.h"

#include <math.h>

/* Numbers stay below this, so that adding two cannot overflow. */
#define INTEGER_LIMIT ((integer)1 << 126)

static bool is_number(struct value value) {
    return value_is_int(value) || value.kind == VALUE_FLOAT;
}

static double real_of(struct value value) {
    return value.kind == VALUE_FLOAT ? value.real : (double)value.number;
}

static bool multiply(integer a, integer b, integer *product) {
    integer size = a < 0 ? -a : a;
    if (size && (b < 0 ? -b : b) > (INTEGER_LIMIT - 1) / size)
        return false;
    *product = a * b;
    return true;
}

static bool power(integer base, integer exponent, integer *result) {
    if (exponent > 128 && base >= -1 && base <= 1)
        exponent = 2 + exponent % 2;
    *result = 1;
    for (; exponent > 0; exponent--)
        if (!multiply(*result, base, result))
            return false;
    return exponent == 0;
}

/* False if the result is too large or undefined. */
static bool operate_integers(enum op op, integer a, integer b, integer *result) {
    switch (op) {
    case OP_ADD:
    case OP_SUBTRACT:
        *result = op == OP_ADD ? a + b : a - b;
        return *result<INTEGER_LIMIT && * result> - INTEGER_LIMIT;
    case OP_MULTIPLY:
        return multiply(a, b, result);
    case OP_FLOOR_DIVIDE:
    case OP_MODULO: {
        if (b == 0)
            return false;
        integer quotient = a / b - (a % b != 0 && (a < 0) != (b < 0));
        *result = op == OP_MODULO ? a - quotient * b : quotient;
        return true;
    }
    case OP_POWER:
        return power(a, b, result);
    case OP_SHIFT_LEFT:
        return b >= 0 && b < 126 && multiply(a, (integer)1 << b, result);
    case OP_SHIFT_RIGHT:
        *result = a >> MIN(MAX(b, (integer)0), (integer)127);
        return b >= 0;
    default:
        *result = op == OP_BIT_AND ? a & b : op == OP_BIT_OR ? a | b : a ^ b;
        return *result > -INTEGER_LIMIT;
    }
}

static double operate_reals(enum op op, double a, double b) {
    switch (op) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
        return b == 0 ? NAN : a / b;
    case OP_FLOOR_DIVIDE:
        return b == 0 ? NAN : floor(a / b);
    case OP_MODULO:
        return b == 0 ? NAN : a - floor(a / b) * b;
    case OP_POWER:
        return pow(a, b);
    default:
        return NAN;
    }
}

static bool operate_numbers(struct script *script, struct source_location place, enum op op,
                            struct value left, struct value right, struct value *result) {
    bool ok;
    if (value_is_int(left) && value_is_int(right) && op != OP_DIVIDE) {
        *result = value_int(0);
        ok = operate_integers(op, left.number, right.number, &result->number);
    } else {
        double real = operate_reals(op, real_of(left), real_of(right));
        *result = (struct value){.kind = VALUE_FLOAT, .real = real};
        ok = fabs(real) < (double)INTEGER_LIMIT;
    }
    return ok || script_fail(script, place, "the result is undefined, or takes over 126 bits");
}

static bool equal(struct script *script, struct value a, struct value b, size_t depth) {
    script->steps_left -= script->steps_left > 0;
    if (value_is_int(a) && value_is_int(b))
        return a.number == b.number;
    if (is_number(a) && is_number(b))
        return real_of(a) == real_of(b);
    if (a.kind != b.kind || a.kind == VALUE_NONE || script->steps_left == 0)
        return a.kind == b.kind;
    if (a.kind == VALUE_BYTES) {
        if (a.bytes.len == b.bytes.len)
            script->steps_left -= MIN(script->steps_left, a.bytes.len / BYTES_PER_STEP);
        return view_equals(a.bytes, b.bytes);
    }
    if (a.kind != VALUE_LIST && a.kind != VALUE_DICT)
        return a.object == b.object;
    bool same = a.list->len == b.list->len && depth < SCRIPT_MAX_DEPTH;
    for (size_t i = 0; same && i < a.list->len && script->steps_left; i++)
        same = equal(script, a.list->items[i], b.list->items[i], depth + 1);
    return same;
}

struct value *dict_find(struct script *script, const struct list *dict, struct value key) {
    for (size_t i = 0; i + 1 < dict->len; i += 2)
        if (equal(script, dict->items[i], key, 0))
            return &dict->items[i + 1];
    return NULL;
}

static bool contains(struct script *script, struct source_location place, struct value whole,
                     struct value item, bool *found) {
    if (whole.kind == VALUE_BYTES && (item.kind == VALUE_BYTES || value_is_int(item))) {
        uint8_t byte = (uint8_t)item.number;
        struct view needle = item.kind == VALUE_BYTES ? item.bytes : view_of(&byte, 1);
        *found = view_find(whole.bytes, needle) != SIZE_MAX;
        return script_spend(script, place, whole.bytes.len / BYTES_PER_STEP);
    }
    const struct list *items;
    if (!value_items(script, place, whole, &items))
        return false;
    for (size_t i = 0; i < items->len && !*found; i++)
        *found = equal(script, items->items[i], item, 0);
    return true;
}

static bool compare(struct script *script, struct source_location place, enum op op,
                    struct value left, struct value right, struct value *result) {
    bool truth = false;
    if (op == OP_EQUAL || op == OP_UNEQUAL) {
        truth = equal(script, left, right, 0) == (op == OP_EQUAL);
    } else if (op == OP_IN || op == OP_NOT_IN) {
        if (!contains(script, place, right, left, &truth))
            return false;
        truth = truth == (op == OP_IN);
    } else if (is_number(left) && is_number(right)) {
        bool exact = value_is_int(left) && value_is_int(right);
        bool less = exact ? left.number < right.number : real_of(left) < real_of(right);
        bool greater = exact ? left.number > right.number : real_of(left) > real_of(right);
        truth = op == OP_LESS         ? less
                : op == OP_GREATER    ? greater
                : op == OP_LESS_EQUAL ? !greater
                                      : !less;
    } else {
        return script_fail_value(script, place, is_number(left) ? right : left, "a number");
    }
    *result = value_bool(truth);
    return true;
}

static size_t length_of(struct value value) {
    return value.kind == VALUE_BYTES ? value.bytes.len : value.list->len;
}

/* The first part `times` over, and then the second. */
static bool concatenate(struct script *script, struct source_location place, struct value first,
                        integer times, const struct value *second, struct value *result) {
    size_t len = length_of(first), tail = second ? length_of(*second) : 0;
    size_t count = len ? (size_t)MIN(MAX(times, (integer)0), (integer)SCRIPT_MAX_STRING + 1) : 0;
    if (first.kind == VALUE_LIST) {
        if (!script_spend(script, place, 2 * (count * len + tail)))
            return false;
        *result = list_new(script, count * len + tail);
        struct list *list = result->list;
        for (size_t i = 0; i < count; i++)
            for (size_t k = 0; k < len; k++)
                list->items[list->len++] = first.list->items[k];
        for (size_t k = 0; k < tail; k++)
            list->items[list->len++] = second->list->items[k];
        return true;
    }
    uint8_t *at = string_new(script, place, count * len + tail, first.text, result);
    if (!at || !script_spend(script, place, count / 8))
        return false;
    for (size_t i = 0; i < count; i++)
        at = mempcpy(at, first.bytes.data, len);
    if (tail)
        memcpy(at, second->bytes.data, tail);
    return true;
}

static bool is_sequence(struct value value) {
    return value.kind == VALUE_BYTES || value.kind == VALUE_LIST;
}

bool operate(struct script *script, struct source_location place, enum op op, struct value left,
             struct value right, struct value *result) {
    if (left.kind == VALUE_FOREIGN || right.kind == VALUE_FOREIGN) {
        *result = left.kind == VALUE_FOREIGN ? left : right;
        return true;
    }
    if (op >= OP_EQUAL)
        return compare(script, place, op, left, right, result);
    if (is_number(left) && is_number(right))
        return operate_numbers(script, place, op, left, right, result);
    if (op == OP_ADD && is_sequence(left) && left.kind == right.kind)
        return concatenate(script, place, left, 1, &right, result);
    if (op == OP_MULTIPLY && is_sequence(left) && value_is_int(right))
        return concatenate(script, place, left, right.number, NULL, result);
    if (op == OP_MULTIPLY && is_sequence(right) && value_is_int(left))
        return concatenate(script, place, right, left.number, NULL, result);
    if (op == OP_MODULO && left.kind == VALUE_BYTES) {
        for (size_t i = 0; right.kind == VALUE_LIST && i < right.list->len; i++)
            if (right.list->items[i].kind == VALUE_FOREIGN)
                return operate(script, place, op, left, right.list->items[i], result);
        script->text.len = 0;
        return format_percent(script, place, left.bytes, right) &&
               string_finish(script, place, left.text, result);
    }
    return script_fail(script, place, "this does not work on %s and %s", value_kind_name(left),
                       value_kind_name(right));
}

static struct value item_at(struct value sequence, size_t index) {
    if (sequence.kind == VALUE_LIST)
        return sequence.list->items[index];
    return sequence.text ? value_text(view_slice(sequence.bytes, index, 1))
                         : value_int(sequence.bytes.data[index]);
}

bool operate_index(struct script *script, struct source_location place, struct value object,
                   struct value index, struct value *result) {
    if (object.kind == VALUE_FOREIGN) {
        *result = object;
        return true;
    }
    if (object.kind == VALUE_DICT) {
        const struct value *found = dict_find(script, object.list, index);
        if (found)
            *result = *found;
        return found || script_fail(script, place, "the dict has no such key");
    }
    if (!is_sequence(object))
        return script_fail_value(script, place, object, "a string, list or dict before this");
    if (!value_is_int(index))
        return script_fail_value(script, place, index, "a number");
    integer len = (integer)length_of(object), at = index.number + (index.number < 0 ? len : 0);
    if (at < 0 || at >= len)
        return script_fail(script, place, "this is outside the %zu items", length_of(object));
    *result = item_at(object, (size_t)at);
    return true;
}

static integer slice_bound(struct value bound, integer len, bool backward, integer fallback) {
    if (!value_is_given(bound))
        return fallback;
    integer at = bound.number + (bound.number < 0 ? len : 0);
    return MIN(MAX(at, (integer)-backward), len - backward);
}

bool operate_slice(struct script *script, struct source_location place, struct value object,
                   const struct value bounds[3], struct value *result) {
    *result = object;
    if (!is_sequence(object))
        return object.kind == VALUE_FOREIGN ||
               script_fail_value(script, place, object, "a string or list before this");
    for (size_t i = 0; i < 3; i++)
        if (value_is_given(bounds[i]) && !value_is_int(bounds[i]))
            return script_fail_value(script, place, bounds[i], "a number");
    integer len = (integer)length_of(object);
    integer step = value_is_given(bounds[2]) ? bounds[2].number : 1;
    if (step == 0)
        return script_fail(script, place, "the step cannot be 0");
    bool backward = step < 0;
    integer from = slice_bound(bounds[0], len, backward, backward ? len - 1 : 0);
    integer to = slice_bound(bounds[1], len, backward, backward ? -1 : len);
    size_t count = (size_t)MAX((to - from + step + (backward ? 1 : -1)) / step, (integer)0);
    if (object.kind == VALUE_BYTES && step == 1) {
        result->bytes = view_slice(object.bytes, (size_t)from, count);
        return true;
    }
    if (!script_spend(script, place, count))
        return false;
    if (object.kind == VALUE_LIST) {
        *result = list_new(script, count);
        for (; result->list->len < count; from += step)
            result->list->items[result->list->len++] = object.list->items[from];
        return true;
    }
    uint8_t *bytes = string_new(script, place, count, object.text, result);
    for (size_t i = 0; bytes && i < count; i++, from += step)
        bytes[i] = object.bytes.data[from];
    return bytes != NULL;
}

bool value_items(struct script *script, struct source_location place, struct value value,
                 const struct list **items) {
    *items = value.list;
    if (value.kind == VALUE_LIST)
        return true;
    if (value.kind != VALUE_BYTES && value.kind != VALUE_DICT)
        return script_fail_value(script, place, value, "a list");
    size_t count = value.kind == VALUE_DICT ? value.list->len / 2 : value.bytes.len;
    if (!script_spend(script, place, 2 * count))
        return false;
    struct list *list = list_new(script, count).list;
    for (size_t i = 0; i < count; i++)
        list->items[list->len++] =
            value.kind == VALUE_DICT ? value.list->items[2 * i] : item_at(value, i);
    *items = list;
    return true;
}
