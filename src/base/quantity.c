#include "base/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

/* The tables end in a unit without a name. */
struct quantity_unit {
    const char *name;
    uint64_t factor;
};

static const struct quantity_unit durations[] = {
    {"ms", 1}, {"s", 1000}, {"m", 60000}, {"min", 60000}, {"h", 3600000}, {"d", 86400000}, {0},
};

static const struct quantity_unit sizes[] = {
    {"", 1},
    {"B", 1},
    {"K", 1 << 10},
    {"KB", 1 << 10},
    {"KiB", 1 << 10},
    {"M", 1 << 20},
    {"MB", 1 << 20},
    {"MiB", 1 << 20},
    {"G", 1 << 30},
    {"GB", 1 << 30},
    {"GiB", 1 << 30},
    {"T", 1ull << 40},
    {0},
};

static struct view take_while(struct view *rest, int (*belongs)(int)) {
    size_t len = 0;
    while (len < rest->len && belongs(rest->data[len]))
        len++;
    struct view taken = view_slice(*rest, 0, len);
    *rest = view_slice(*rest, len, SIZE_MAX);
    return taken;
}

bool quantity_parse_number(struct view text, uint64_t *value) {
    *value = 0;
    for (size_t i = 0; i < text.len; i++)
        if (!isdigit(text.data[i]) || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, text.data[i] - '0', value))
            return false;
    return text.len > 0;
}

/* Takes a decimal number and its unit, and adds their product to the total. */
static bool add_term(struct view *rest, const struct quantity_unit *unit, uint64_t *total) {
    uint64_t whole, fraction = 0, scale = 1;
    if (!quantity_parse_number(take_while(rest, isdigit), &whole))
        return false;
    if (view_starts_with(*rest, view_of_text("."))) {
        *rest = view_slice(*rest, 1, SIZE_MAX);
        struct view digits = view_slice(take_while(rest, isdigit), 0, 6);
        if (!quantity_parse_number(digits, &fraction))
            return false;
        for (size_t i = 0; i < digits.len; i++)
            scale *= 10;
    }
    struct view name = take_while(rest, isalpha);
    for (; unit->name; unit++)
        if (strlen(unit->name) == name.len &&
            (name.len == 0 || strncasecmp(unit->name, (const char *)name.data, name.len) == 0))
            return !__builtin_mul_overflow(whole, unit->factor, &whole) &&
                   !__builtin_add_overflow(*total, whole, total) &&
                   !__builtin_add_overflow(*total, fraction * unit->factor / scale, total);
    return false;
}

bool quantity_parse_duration(struct view text, uint64_t *ms) {
    static const struct quantity_unit bare_seconds[] = {{"", 1000}, {0}};
    struct view rest = text;
    *ms = 0;
    if (add_term(&rest, bare_seconds, ms))
        return rest.len == 0;
    do {
        if (!add_term(&text, durations, ms))
            return false;
    } while (text.len);
    return true;
}

bool quantity_parse_size(struct view text, uint64_t *bytes) {
    *bytes = 0;
    return add_term(&text, sizes, bytes) && text.len == 0;
}

bool quantity_parse_date(struct view text, uint64_t *unix_s) {
    char *copy = view_to_text(text);
    struct tm date = {0};
    const char *end = strptime(copy, "%Y-%m-%d", &date);
    if (end && *end == 'T')
        end = strptime(end, "T%H:%M:%S", &date);
    bool whole = end && end + (*end == 'Z') == copy + text.len;
    free(copy);

    int day = date.tm_mday;
    time_t seconds = timegm(&date); /* moves February 30 on to March */
    *unix_s = (uint64_t)seconds;
    return whole && seconds >= 0 && date.tm_mday == day && date.tm_year + 1900 <= 9999;
}

void quantity_format_size(struct buf *out, uint64_t bytes) {
    static const char *const units[] = {"", "K", "M", "G", "T"};
    size_t unit = 0;
    for (; bytes && bytes % 1024 == 0 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    buf_printf(out, "%" PRIu64 "%s", bytes, units[unit]);
}

void quantity_format_duration(struct buf *out, uint64_t ms) {
    if (ms % 1000)
        buf_printf(out, "%" PRIu64 "ms", ms);
    else
        buf_printf(out, "%" PRIu64 "s", ms / 1000);
}

void quantity_format_date(struct buf *out, uint64_t unix_s) {
    char text[64];
    struct tm date = {0};
    gmtime_r(&(time_t){(time_t)unix_s}, &date);
    buf_add(out, view_of(text, strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &date)));
}
