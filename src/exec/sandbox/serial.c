/* A serial line is a pseudo-terminal, with a link to it at the path that the target opens. */
#include "exec/sandbox/sandbox.h"

#include "base/file.h"
#include "base/folder.h"

#include <fcntl.h>
#include <pty.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool link_to(const char *terminal, const char *path, struct error *err) {
    char *folder = path_parent(path);
    unlink(path);
    bool ok = file_make_dirs(folder, err) &&
              (symlink(terminal, path) == 0 ||
               error_set(err, ERROR_MACHINE, "cannot put a serial line at %s: %m", path));
    free(folder);
    return ok;
}

/* The target's end stays open too, or ours would fail whenever the target has closed the line. */
bool sandbox_add_serial_line(const char *path, int *far_end, struct error *err) {
    struct termios raw = {.c_cflag = CREAD | CLOCAL | B9600};
    cfmakeraw(&raw);
    int line;
    if (openpty(far_end, &line, NULL, &raw, NULL) != 0 || fchmod(line, 0666) != 0)
        return error_set(err, ERROR_MACHINE, "cannot make a pseudo-terminal: %m");
    fcntl(line, F_SETFD, FD_CLOEXEC);
    fcntl(*far_end, F_SETFD, FD_CLOEXEC);
    fcntl(*far_end, F_SETFL, O_NONBLOCK);
    return link_to(ttyname(line), path, err);
}
