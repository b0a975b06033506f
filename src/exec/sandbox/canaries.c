/* Files outside the roots, for a path that escapes to find. A server looks before it opens, so
 * without them a read would show in no call. */
#include "base/file.h"
#include "exec/monitor.h"
#include "exec/sandbox/view.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Takes the path. Where the user may not write there is no canary, but the one in / remains. */
static void plant(char *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0) {
        (void)!file_write_all(fd, view_of_text("This file lies outside the server's root.\n"));
        close(fd);
    }
    free(path);
}

void sandbox_plant_canaries(const char *roots) {
    if (*roots)
        plant(xstrdup("/" CANARY_NAME));
    for (const char *root = roots; *root; root += strlen(root) + 1) {
        plant(xprintf("%s/../" CANARY_NAME, root));
        plant(xprintf("%s-" CANARY_NAME, root)); /* for a check that only compares beginnings */
    }
}
