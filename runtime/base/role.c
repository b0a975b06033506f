#include "base/role.h"

#include "base/space.h"

#include <fcntl.h>
#include <sys/mman.h>

enum process_role role;
struct channel *channel;

static KEPT const char *first_reason;

bool role_init(void) {
    uint64_t magic = 0;
    if (real(pread64, CHANNEL_FD, &magic, sizeof magic, 0) < 0 || magic != CHANNEL_MAGIC)
        return false;
    long address = real(mmap, 0, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, CHANNEL_FD);
    channel = (struct channel *)must(address, "cannot map the channel");
    if (channel->version != CHANNEL_VERSION) {
        channel = NULL;
        fail("this runtime is from another version of Backtalk; install it again", 0);
    }
    space_own((struct range){address, page_up(address + sizeof *channel)});
    channel->target.loaded++;
    if (channel->target.claimed)
        role = channel->request.in_case ? ROLE_CHILD : ROLE_SIBLING;
    return true;
}

int set_aside(long fd) {
    long moved = real(fcntl, fd, F_DUPFD_CLOEXEC, CHANNEL_FD);
    if (moved >= 0)
        real(close, fd);
    return (int)(moved >= 0 ? moved : fd);
}

void fail(const char *what, long error) {
    char text[sizeof channel->target.failure];
    const char *end = text + sizeof text;
    char *at = text_put(text, end, what);
    if (error)
        at = text_put(text_put_number(text_put(at, end, " (error "), end, -error), end, ")");
    if (channel) {
        memcpy(channel->target.failure, text, sizeof text);
    } else {
        at = text_put(at, end, "\n");
        real(write, 2, text, at - text);
    }
    for (;;)
        real(exit_group, 125);
}

void require_fork(const char *reason) {
    if (driven() && !first_reason)
        first_reason = reason;
}

const char *fork_reason(void) {
    return first_reason;
}

void fork_reason_clear(void) {
    first_reason = NULL;
}

void fork_reason_count(const char *reason) {
    for (size_t i = 0; i < CHANNEL_MAX_REASONS; i++) {
        struct channel_reason *slot = &channel->stats.fork_reasons[i];
        if (!slot->count)
            text_put(slot->name, slot->name + sizeof slot->name, reason);
        if (text_after(reason, slot->name)) {
            slot->count++;
            return;
        }
    }
}

void require_restart(const char *reason) {
    require_fork(reason);
    if (role == ROLE_DRIVEN || role == ROLE_CHILD)
        channel->request.needs_restart = true;
}
