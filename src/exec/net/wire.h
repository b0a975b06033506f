/* The fuzzer's ends of real connections, and what comes back on them during a step. */
#pragma once

#include "exec/net/ports.h"
#include "exec/ptrace/agent.h"

#include <poll.h>

struct wire {
    bool open;
    bool stream;
    bool at_end;
    int fd;
    struct address to; /* of a datagram socket that follows its server from port to port */
};

/* Starts zeroed but for the last two members. */
struct wires {
    struct wire list[TALK_MAX_CONNECTIONS + 1];
    struct view unsent;
    uint8_t sending_on;

    struct agent_report *report; /* takes `delivered` and the replies */
    struct buf *bytes;           /* takes their bytes */
};

/* Begins a step that sends, waits or hangs up. The data must last until the next step. For a step
 * that opens or accepts, it closes what had that number, and one of the next three must follow. */
void wires_begin_step(struct wires *wires, enum step_kind kind, uint8_t connection,
                      struct view data);
/* Never blocks. With `follows`, an answer from another port moves a datagram connection there. */
void wires_dial(struct wires *wires, uint8_t connection, const struct port *port, bool follows);
void wires_adopt(struct wires *wires, uint8_t connection, int fd);
void wires_refuse(struct wires *wires, uint8_t connection);

/* Sends and receives what can be without waiting. Returns whether anything moved. */
bool wires_pump(struct wires *wires);

/* Fills in what to wait for, at most TALK_MAX_CONNECTIONS entries, and gives their number. */
size_t wires_watch(const struct wires *wires, struct pollfd *events);

/* Fills one view for each of the report's replies, which need not be sound. */
void wires_view_replies(const struct agent_report *report, struct view bytes,
                        struct reply_view *views);

/* Resets them all, which leaves no port in TIME_WAIT. */
void wires_cut(struct wires *wires);
