#include "talk/interface.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <stdlib.h>

enum { SHOWN_BYTES = 200 };

/* From the ranges that RFC 5737 and RFC 3849 keep for documentation. */
static const char *const default_addresses[] = {"eth0=192.0.2.10/24", "eth0=2001:db8::10/64"};

static bool parse_name(const char *name, struct interface_address *address) {
    if (strlen(name) >= sizeof address->name || strcmp(name, "lo") == 0 ||
        !text_matches(name, "[A-Za-z]*([A-Za-z0-9._-])"))
        return false;
    memcpy(address->name, name, strlen(name));
    return true;
}

static bool parse_host(const char *text, struct host_address *host) {
    memset(host, 0, sizeof *host);
    host->family = strchr(text, ':') ? AF_INET6 : AF_INET;
    return inet_pton(host->family, text, &host->v6) == 1;
}

static bool parse_prefix_len(const char *digits, struct interface_address *address) {
    if (!text_matches(digits, "[1-9]?([0-9])?([0-9])"))
        return false;
    address->prefix_len = (unsigned)strtoul(digits, NULL, 10);
    return address->prefix_len <= (address->host.family == AF_INET ? 32 : 128);
}

static bool parse(struct view text, struct interface_address *address) {
    char *copy = view_to_text(text), *rest = copy;
    const char *name = strsep(&rest, "="), *host = strsep(&rest, "/");
    bool ok = rest && !memchr(text.data, '\0', text.len) && parse_name(name, address) &&
              parse_host(host, &address->host) && parse_prefix_len(rest, address);
    free(copy);
    return ok;
}

static bool refuse(struct view text, const char *explanation, struct error *err) {
    struct buf shown = {0};
    text_quote(&shown, view_slice(text, 0, SHOWN_BYTES));
    error_set(err, ERROR_INPUT, "%s is not %s", buf_text(&shown), explanation);
    buf_free(&shown);
    return false;
}

bool interfaces_add(struct interfaces *interfaces, struct view text, struct error *err) {
    if (interfaces->count == INTERFACES_MAX_ADDRESSES)
        return error_set(err, ERROR_INPUT, "the interfaces may have at most %d addresses in all",
                         INTERFACES_MAX_ADDRESSES);
    struct interface_address *address = &interfaces->addresses[interfaces->count];
    memset(address, 0, sizeof *address);
    if (!parse(text, address))
        return refuse(text,
                      "an interface; write NAME=ADDRESS/LENGTH, as in eth1=10.0.0.1/24, with a "
                      "name of up to 15 characters other than lo",
                      err);
    interfaces->count++;
    return true;
}

bool host_parse(struct view text, struct host_address *host, struct error *err) {
    char *copy = view_to_text(text);
    bool ok = parse_host(copy, host) ||
              refuse(text, "an IP address; write one such as 192.0.2.10 or ff02::1:2", err);
    free(copy);
    return ok;
}

void host_format(const struct host_address *host, struct buf *out) {
    char text[INET6_ADDRSTRLEN];
    buf_add_text(out, inet_ntop(host->family, &host->v6, text, sizeof text));
}

void interface_format(const struct interface_address *address, struct buf *out) {
    buf_printf(out, "%s=", address->name);
    host_format(&address->host, out);
    buf_printf(out, "/%u", address->prefix_len);
}

bool interfaces_equal(const struct interfaces *a, const struct interfaces *b) {
    return view_equals(view_of(a, sizeof *a), view_of(b, sizeof *b));
}

struct interfaces interfaces_with_default(const struct interfaces *interfaces) {
    struct interfaces whole = *interfaces;
    for (size_t i = 0; !interfaces->count && i < COUNT_OF(default_addresses); i++)
        REQUIRE(parse(view_of_text(default_addresses[i]), &whole.addresses[whole.count++]));
    return whole;
}

uint8_t interfaces_number_of(const struct interfaces *interfaces, const char *name) {
    uint8_t number = 0;
    while (number < interfaces->count && strcmp(interfaces->addresses[number].name, name) != 0)
        number++;
    return number;
}

/* The address above, unless that is the last of the network or of its last byte. */
static struct host_address next_to(const struct interface_address *address) {
    struct host_address neighbour = address->host;
    unsigned bytes = neighbour.family == AF_INET ? sizeof neighbour.v4 : sizeof neighbour.v6;
    unsigned host_mask = (1U << MIN(8 * bytes - address->prefix_len, 8U)) - 1;
    uint8_t *last = &neighbour.v6.s6_addr[bytes - 1];
    *last += (*last & host_mask) + 1 < host_mask || !(*last & host_mask) ? 1 : -1;
    return neighbour;
}

bool host_is_of_many(const struct interfaces *interfaces, const struct host_address *host) {
    if (host->family != AF_INET)
        return IN6_IS_ADDR_MULTICAST(&host->v6);
    const struct interfaces whole = interfaces_with_default(interfaces);
    uint32_t wanted = ntohl(host->v4.s_addr);
    for (size_t i = 0; i < whole.count; i++) {
        const struct interface_address *own = &whole.addresses[i];
        if (own->host.family == AF_INET && own->prefix_len < 31 &&
            wanted == (ntohl(own->host.v4.s_addr) | UINT32_MAX >> own->prefix_len))
            return true;
    }
    return IN_MULTICAST(wanted) || wanted == INADDR_BROADCAST;
}

bool interfaces_check(const struct interfaces *interfaces, struct error *err) {
    for (size_t i = 0; i < interfaces->count; i++)
        if (host_is_of_many(interfaces, &interfaces->addresses[i].host))
            return error_set(
                err, ERROR_INPUT,
                "the address of %s stands for many hosts; give --interface that of one",
                interfaces->addresses[i].name);
    const struct host_address *to = &interfaces->send_to;
    struct link link;
    if (!to->family)
        return true;
    if (!interfaces_link(interfaces, to->family, &link))
        return error_set(err, ERROR_INPUT, "--send-to needs an --interface with an IPv%d address",
                         to->family == AF_INET ? 4 : 6);
    if (host_is_of_many(interfaces, to) ||
        view_equals(view_of(to, sizeof *to), view_of(&link.own, sizeof link.own)))
        return true;
    struct buf own = {0};
    host_format(&link.own, &own);
    error_set(
        err, ERROR_INPUT,
        "--send-to takes the interface's address, which is %s, a broadcast address or a group",
        buf_text(&own));
    buf_free(&own);
    return false;
}

bool interfaces_link(const struct interfaces *interfaces, int family, struct link *link) {
    const struct interfaces whole = interfaces_with_default(interfaces);
    for (size_t i = 0; i < whole.count; i++) {
        const struct interface_address *address = &whole.addresses[i];
        if (address->host.family == family) {
            *link = (struct link){interfaces_number_of(&whole, address->name), address->prefix_len,
                                  address->host, next_to(address)};
            return true;
        }
    }
    return false;
}
