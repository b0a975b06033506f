#include "talk/endpoint.h"

#include "base/text.h"

static const char *const prefixes[] = {
    [TRANSPORT_ANY] = "",
    [TRANSPORT_TCP] = "tcp:",
    [TRANSPORT_UDP] = "udp:",
    [TRANSPORT_UNIX] = "unix:",
};

/* "tcp" or "udp" without a port stands for whichever listener has that transport. */
static struct view bare_transport(enum transport transport) {
    return view_slice(view_of_text(prefixes[transport]), 0, 3);
}

static bool parse_port(struct view text, uint16_t *port) {
    unsigned value = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = text.data[i] - (unsigned)'0';
        value = value * 10 + digit;
        if (digit > 9 || value > UINT16_MAX)
            return false;
    }
    *port = (uint16_t)value;
    return value != 0;
}

static bool parse_path(struct view text, char path[static ENDPOINT_MAX_PATH + 1]) {
    if (text.len == 0 || text.len > ENDPOINT_MAX_PATH || memchr(text.data, '\0', text.len))
        return false;
    memcpy(path, text.data, text.len);
    return true;
}

bool endpoint_parse(struct view text, struct endpoint *endpoint, struct error *err) {
    *endpoint = (struct endpoint){0};
    for (enum transport t = TRANSPORT_TCP; t <= TRANSPORT_UDP; t++) {
        if (view_equals(text, bare_transport(t))) {
            endpoint->transport = t;
            return true;
        }
    }
    for (enum transport t = TRANSPORT_TCP; t <= TRANSPORT_UNIX; t++)
        if (view_starts_with(text, view_of_text(prefixes[t])))
            endpoint->transport = t;

    struct view rest = view_slice(text, strlen(prefixes[endpoint->transport]), SIZE_MAX);
    if (endpoint->transport == TRANSPORT_UNIX ? parse_path(rest, endpoint->path)
                                              : parse_port(rest, &endpoint->port))
        return true;

    struct buf shown = {0};
    text_quote(&shown, view_slice(text, 0, 200));
    error_set(err, ERROR_INPUT,
              "%s is not an address; write tcp:N or udp:N with a port from 1 to 65535, or "
              "unix:PATH with at most %d bytes",
              buf_text(&shown), ENDPOINT_MAX_PATH);
    buf_free(&shown);
    return false;
}

void endpoint_format(const struct endpoint *endpoint, struct buf *out) {
    if (!endpoint->port && endpoint->transport != TRANSPORT_UNIX) {
        buf_add(out, bare_transport(endpoint->transport));
        return;
    }
    buf_add_text(out, prefixes[endpoint->transport]);
    if (endpoint->transport == TRANSPORT_UNIX)
        text_escape(out, view_of_text(endpoint->path));
    else
        buf_printf(out, "%u", endpoint->port);
}

bool endpoint_matches(const struct endpoint *wanted, const struct endpoint *actual) {
    if (wanted->transport == TRANSPORT_UNIX)
        return actual->transport == TRANSPORT_UNIX && strcmp(wanted->path, actual->path) == 0;
    return (wanted->transport == TRANSPORT_ANY || wanted->transport == actual->transport) &&
           (wanted->port == 0 || wanted->port == actual->port);
}
