#include "exec/remote/address.h"

#include <arpa/inet.h>
#include <netdb.h>

static bool explain_form(const char *text, struct error *err) {
    error_set(err, ERROR_INPUT, "--connect takes [tcp:|udp:]HOST:PORT, not '%s'", text);
    return error_add(err, "Such as tcp:127.0.0.1:2121, or udp:[::1]:53 for IPv6.");
}

/* Gives the host, for the caller to free, or NULL. */
static char *split(const char *text, int *type, uint16_t *number) {
    *type = strncmp(text, "udp:", 4) == 0 ? SOCK_DGRAM : SOCK_STREAM;
    if (*type == SOCK_DGRAM || strncmp(text, "tcp:", 4) == 0)
        text += 4;
    const char *colon = strrchr(text, ':');
    if (!colon || strspn(colon + 1, "0123456789") != strlen(colon + 1))
        return NULL;
    unsigned long value = strtoul(colon + 1, NULL, 10);
    struct view host = view_of(text, (size_t)(colon - text));
    bool bracketed = host.len >= 2 && text[0] == '[' && colon[-1] == ']';
    if (bracketed)
        host = view_slice(host, 1, host.len - 2);
    if (!value || value > UINT16_MAX || !host.len || (!bracketed && strchr(text, ':') != colon))
        return NULL;
    *number = (uint16_t)value;
    return view_to_text(host);
}

/* Only the plain forms: 0177.1 and its kin are names here. */
static bool read_number(const char *host, struct net_address *address) {
    *address = (struct net_address){.v4.sin_family = AF_INET, .len = sizeof address->v4};
    if (inet_pton(AF_INET, strcmp(host, "localhost") ? host : "127.0.0.1", &address->v4.sin_addr))
        return true;
    *address = (struct net_address){.v6.sin6_family = AF_INET6, .len = sizeof address->v6};
    return inet_pton(AF_INET6, host, &address->v6.sin6_addr);
}

static bool look_up(const char *host, int type, struct net_address *address, struct error *err) {
    struct addrinfo *found;
    int failure = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = type}, &found);
    if (failure) {
        error_set(err, ERROR_MACHINE, "cannot find the host %s: %s", host, gai_strerror(failure));
        return error_add(err, "Check its name, or give its address.");
    }
    address->len = MIN(found->ai_addrlen, (socklen_t)sizeof address->v6);
    memcpy(&address->v6, found->ai_addr, address->len);
    freeaddrinfo(found);
    return true;
}

static bool find_host(const struct remote_config *config, const char *host, struct port *port,
                      struct error *err) {
    bool numeric = read_number(host, &port->address);
    if (config->allow_remote || (numeric && address_is_loopback(&port->address)))
        return numeric || look_up(host, port->type, &port->address, err);
    error_set(err, ERROR_INPUT, "%s is not a loopback address, so nothing was sent", host);
    return error_add(err, "Fuzzing can crash a server and destroy its data. If this one is yours "
                          "to break, add --allow-remote.");
}

bool remote_resolve(const struct remote_config *config, struct port *port, struct error *err) {
    uint16_t number;
    *port = (struct port){0};
    char *host = split(config->address, &port->type, &number);
    if (!host)
        return explain_form(config->address, err);
    bool ok = find_host(config, host, port, err);
    port->address.v4.sin_port = htons(number); /* both families have it there */
    if (ok && !port_complete(port))
        ok = error_set(err, ERROR_INPUT, "%s stands for many hosts; give the address of one", host);
    free(host);
    return ok;
}
