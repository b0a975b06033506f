#include "talk/mention.h"

#include "base/quantity.h"

#include <ctype.h>

enum { MAX_TEXT = 1024, FIRST_PORT = 1024 };

/* Reads the number that ends at *end, and moves *end to its start. */
static bool number_before(struct view text, size_t *end, uint64_t *number) {
    size_t start = *end;
    while (start > 0 && isdigit(text.data[start - 1]))
        start--;
    struct view digits = view_slice(text, start, *end - start);
    *end = start;
    return quantity_parse_number(digits, number);
}

struct mentions mentions_in(struct view message) {
    struct mentions found = {0};
    for (size_t at = message.len <= MAX_TEXT ? message.len : 0; at > 0;) {
        uint64_t port, high;
        if (!isdigit(message.data[at - 1])) {
            at--;
            continue;
        }
        bool ends_list = at == message.len || message.data[at] != ',';
        if (!number_before(message, &at, &port))
            continue;
        size_t comma = at - 1;
        if (ends_list && port < 256 && at > 0 && message.data[comma] == ',' &&
            number_before(message, &comma, &high) && high < 256)
            port += high * 256;
        if (port >= FIRST_PORT && port <= UINT16_MAX && found.count < MENTION_MAX)
            found.ports[found.count++] = (uint16_t)port;
    }
    return found;
}

bool mentions_have(const struct mentions *mentions, uint16_t port) {
    for (size_t i = 0; i < mentions->count; i++)
        if (mentions->ports[i] == port)
            return true;
    return false;
}
