/* The serial line of --port serial:PATH. The sandbox has put a real terminal there, which takes the
 * target's settings. The bytes stay in the model, in a socket that listens at the path. */
#include "base/role.h"
#include "model/file.h"
#include "model/listener.h"
#include "model/undo.h"

static KEPT dev_t line_device;

void serial_init(void) {
    struct stat status;
    if (channel->setup.port.transport == CHANNEL_SERIAL &&
        real(stat, channel->setup.port.path, &status) == 0)
        line_device = status.st_rdev;
}

struct object *serial_wrap(int fd, int flags, const struct stat *status) {
    if (!line_device || !S_ISCHR(status->st_mode) || status->st_rdev != line_device)
        return NULL;
    struct socket *line = socket_new(AF_UNIX, SOCK_DGRAM, flags & O_NONBLOCK);
    line->transport = CHANNEL_SERIAL;
    line->object.real = fd;
    line->object.opened = undo_opened(fd);
    line->local = address_loopback(AF_UNIX, 0);
    listener_add(line);
    return &line->object;
}
