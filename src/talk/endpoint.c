#include "talk/endpoint.h"

#include "base/text.h"

static const char *const names[TRANSPORT_COUNT] = {
    [TRANSPORT_ANY] = "",          [TRANSPORT_TCP] = "tcp",   [TRANSPORT_UDP] = "udp",
    [TRANSPORT_UNIX] = "unix",     [TRANSPORT_SCTP] = "sctp", [TRANSPORT_IP] = "ip",
    [TRANSPORT_SERIAL] = "serial",
};

const char *transport_name(enum transport transport) {
    return names[transport];
}

static bool parse_number(struct view text, unsigned most, uint16_t *number) {
    unsigned value = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = text.data[i] - (unsigned)'0';
        value = value * 10 + digit;
        if (digit > 9 || value > most)
            return false;
    }
    *number = (uint16_t)value;
    return value != 0;
}

static bool parse_path(struct view text, char path[static ENDPOINT_MAX_PATH + 1]) {
    if (text.len == 0 || text.len > ENDPOINT_MAX_PATH || memchr(text.data, '\0', text.len))
        return false;
    memcpy(path, text.data, text.len);
    return true;
}

static bool parse_place(struct view text, struct endpoint *endpoint) {
    if (endpoint->transport == TRANSPORT_SERIAL && !view_starts_with(text, view_of_text("/")))
        return false;
    if (transport_has_path(endpoint->transport))
        return parse_path(text, endpoint->path);
    return parse_number(text, endpoint->transport == TRANSPORT_IP ? UINT8_MAX : UINT16_MAX,
                        &endpoint->port);
}

/* A name such as "tcp" without a port stands for whichever listener has that transport. */
bool endpoint_parse(struct view text, struct endpoint *endpoint, struct error *err) {
    *endpoint = (struct endpoint){0};
    struct view name = view_slice(text, 0, view_find(text, view_of_text(":")));
    for (enum transport t = TRANSPORT_TCP; t < TRANSPORT_COUNT; t++)
        if (view_equals(name, view_of_text(names[t])))
            endpoint->transport = t;
    bool is_bare = endpoint->transport && name.len == text.len;
    if (is_bare ? !transport_has_path(endpoint->transport)
                : parse_place(view_slice(text, endpoint->transport ? name.len + 1 : 0, SIZE_MAX),
                              endpoint))
        return true;

    struct buf shown = {0};
    text_quote(&shown, view_slice(text, 0, 200));
    error_set(err, ERROR_INPUT,
              "%s is not an address; write tcp:N, udp:N or sctp:N with a port from 1 to 65535, "
              "ip:N with a protocol's number, or unix:PATH or serial:/PATH with at most %d bytes",
              buf_text(&shown), ENDPOINT_MAX_PATH);
    buf_free(&shown);
    return false;
}

void endpoint_format(const struct endpoint *endpoint, struct buf *out) {
    bool has_path = transport_has_path(endpoint->transport);
    buf_add_text(out, names[endpoint->transport]);
    buf_add_text(out, endpoint->transport && (has_path || endpoint->port) ? ":" : "");
    if (has_path)
        text_escape(out, view_of_text(endpoint->path));
    else if (endpoint->port)
        buf_printf(out, "%u", endpoint->port);
}

bool endpoint_matches(const struct endpoint *wanted, const struct endpoint *actual) {
    if (transport_has_path(wanted->transport))
        return actual->transport == wanted->transport && strcmp(wanted->path, actual->path) == 0;
    return (wanted->transport == TRANSPORT_ANY || wanted->transport == actual->transport) &&
           (wanted->port == 0 || wanted->port == actual->port);
}
