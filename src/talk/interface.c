#include "talk/interface.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <stdlib.h>

static bool parse_name(const char *name, struct interface_address *address) {
    if (strlen(name) >= sizeof address->name || strcmp(name, "lo") == 0 ||
        !text_matches(name, "[A-Za-z]*([A-Za-z0-9._-])"))
        return false;
    memcpy(address->name, name, strlen(name));
    return true;
}

static bool parse_host(const char *host, struct interface_address *address) {
    address->family = strchr(host, ':') ? AF_INET6 : AF_INET;
    return inet_pton(address->family, host, &address->v6) == 1;
}

static bool parse_prefix_len(const char *digits, struct interface_address *address) {
    if (!text_matches(digits, "[1-9]?([0-9])?([0-9])"))
        return false;
    address->prefix_len = (uint16_t)strtoul(digits, NULL, 10);
    return address->prefix_len <= (address->family == AF_INET ? 32 : 128);
}

static bool parse(struct view text, struct interface_address *address) {
    char *copy = view_to_text(text), *rest = copy;
    const char *name = strsep(&rest, "="), *host = strsep(&rest, "/");
    bool ok = rest && !memchr(text.data, '\0', text.len) && parse_name(name, address) &&
              parse_host(host, address) && parse_prefix_len(rest, address);
    free(copy);
    return ok;
}

bool interfaces_add(struct interfaces *interfaces, struct view text, struct error *err) {
    if (interfaces->count == INTERFACES_MAX_ADDRESSES)
        return error_set(err, ERROR_INPUT, "the interfaces may have at most %d addresses in all",
                         INTERFACES_MAX_ADDRESSES);
    struct interface_address *address = &interfaces->addresses[interfaces->count];
    memset(address, 0, sizeof *address);
    if (parse(text, address)) {
        interfaces->count++;
        return true;
    }
    struct buf shown = {0};
    text_quote(&shown, view_slice(text, 0, 200));
    error_set(err, ERROR_INPUT,
              "%s is not an interface; write NAME=ADDRESS/LENGTH, as in eth1=10.0.0.1/24, with a "
              "name of at most %d characters other than lo",
              buf_text(&shown), IF_NAMESIZE - 1);
    buf_free(&shown);
    return false;
}

void interface_format(const struct interface_address *address, struct buf *out) {
    char host[INET6_ADDRSTRLEN];
    inet_ntop(address->family, &address->v6, host, sizeof host);
    buf_printf(out, "%s=%s/%u", address->name, host, address->prefix_len);
}

bool interfaces_equal(const struct interfaces *a, const struct interfaces *b) {
    return view_equals(view_of(a->addresses, a->count * sizeof *a->addresses),
                       view_of(b->addresses, b->count * sizeof *b->addresses));
}
