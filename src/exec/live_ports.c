#include "exec/live_ports.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/map.h"
#include "base/text.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { MAX_TABLE_BYTES = 64 << 20, COLUMNS = 10, UNIX_ACCEPTS = 1 << 16 };

static const struct table {
    const char *path;
    enum transport transport;
    int family;
} tables[] = {
    {"/proc/net/tcp", TRANSPORT_TCP, AF_INET},   {"/proc/net/tcp6", TRANSPORT_TCP, AF_INET6},
    {"/proc/net/udp", TRANSPORT_UDP, AF_INET},   {"/proc/net/udp6", TRANSPORT_UDP, AF_INET6},
    {"/proc/net/unix", TRANSPORT_UNIX, AF_UNIX},
};

static void collect_sockets(pid_t process, struct map *inodes, struct error *ignored) {
    char *folder = xprintf("/proc/%d/fd", process);
    struct strings names = {0};
    (void)!folder_list(folder, &names, ignored);
    VEC_EACH (name, &names) {
        char *path = path_join(folder, *name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISSOCK(status.st_mode))
            map_add(inodes, status.st_ino, 0);
        free(path);
    }
    strings_free(&names);
    free(folder);
}

static uint64_t hex(const char *digits) {
    return strtoull(digits, NULL, 16);
}

/* The kernel prints an address as 32-bit words in its own byte order. Returns whether it is set. */
static bool read_words(const char *digits, void *into, size_t count) {
    uint64_t any = 0, word = 0;
    for (size_t i = 0; i < count && text_parse_hex(view_of(digits + 8 * i, 8), &word); i++) {
        memcpy((char *)into + 4 * i, &(uint32_t){(uint32_t)word}, 4);
        any |= word;
    }
    return any;
}

/* sl local_address rem_address st tx:rx tr:when retransmits uid timeout inode */
static uint64_t read_inet(const struct table *table, char *const *columns, struct port *port) {
    bool stream = table->transport == TRANSPORT_TCP;
    const char *number = strchr(columns[1], ':');
    if (!number || hex(columns[3]) != (stream ? TCP_LISTEN : TCP_CLOSE))
        return 0;
    port->endpoint.port = (uint16_t)hex(number + 1);
    port->type = stream ? SOCK_STREAM : SOCK_DGRAM;
    if (table->family == AF_INET) {
        struct sockaddr_in address = {AF_INET, .sin_port = htons(port->endpoint.port)};
        if (!read_words(columns[1], &address.sin_addr, 1))
            address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        else if (IN_MULTICAST(ntohl(address.sin_addr.s_addr)) || !~address.sin_addr.s_addr)
            return 0;
        memcpy(&port->address, &address, port->address_len = sizeof address);
    } else {
        struct sockaddr_in6 address = {AF_INET6, .sin6_port = htons(port->endpoint.port)};
        if (!read_words(columns[1], &address.sin6_addr, 4))
            address.sin6_addr = in6addr_loopback;
        else if (IN6_IS_ADDR_MULTICAST(&address.sin6_addr))
            return 0;
        memcpy(&port->address, &address, port->address_len = sizeof address);
    }
    return strtoull(columns[9], NULL, 10);
}

/* Num RefCount Protocol Flags Type St Inode Path */
static uint64_t read_unix(char *const *columns, struct port *port) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t len = strlen(columns[7]);
    port->type = (int)hex(columns[4]);
    if (len == 0 || len >= sizeof address.sun_path ||
        (port->type != SOCK_DGRAM && !(hex(columns[3]) & UNIX_ACCEPTS)))
        return 0;
    memcpy(port->endpoint.path, columns[7], len);
    memcpy(address.sun_path, columns[7], len);
    if (address.sun_path[0] == '@')
        address.sun_path[0] = '\0';
    port->address_len = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len);
    memcpy(&port->address, &address, sizeof address);
    return strtoull(columns[6], NULL, 10);
}

static bool search(const struct table *table, char *text, const struct map *inodes,
                   const struct endpoint *wanted, struct port *port) {
    for (char *line; (line = strsep(&text, "\n"));) {
        char *columns[COLUMNS], *rest = NULL;
        for (size_t i = 0; i < COLUMNS; i++) {
            char *column = strtok_r(i ? NULL : line, " ", &rest);
            columns[i] = column ? column : "";
        }
        *port = (struct port){.endpoint.transport = table->transport};
        uint64_t inode =
            table->family == AF_UNIX ? read_unix(columns, port) : read_inet(table, columns, port);
        if (map_find(inodes, inode) && endpoint_matches(wanted, &port->endpoint))
            return true;
    }
    return false;
}

bool ports_find(const struct tasks *tasks, const struct endpoint *wanted, struct port *port) {
    struct map inodes = {0};
    struct buf text = {0};
    struct error ignored;
    VEC_EACH (task, &tasks->list)
        if (task->id == task->process)
            collect_sockets(task->id, &inodes, &ignored);
    bool found = false;
    for (size_t i = 0; !found && inodes.len && i < COUNT_OF(tables); i++) {
        bool may_match = !wanted->transport || wanted->transport == tables[i].transport;
        if (may_match && file_read(tables[i].path, MAX_TABLE_BYTES, &text, &ignored)) {
            buf_add_byte(&text, '\0');
            found = search(&tables[i], (char *)text.data, &inodes, wanted, port);
        }
    }
    buf_free(&text);
    map_free(&inodes);
    return found;
}
