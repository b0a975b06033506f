/* Asks about the same paths before and after each kind of change, so that a remembered answer
 * would show. */
#include "probe.h"

/* Nothing is remembered after a change of this kind, so a case can try only one. */
#ifndef CHANGE
#define CHANGE link("full/inner", "inner")
#endif

static void ask(const char *after) {
    static const char *const paths[] = {"old", "new", "full/inner", "inner"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        struct stat status;
        if (stat(paths[i], &status) != 0)
            say("after %s, %s: %s", after, paths[i], strerrorname_np(errno));
        else
            say("after %s, %s: %o %ld %ld", after, paths[i], status.st_mode, (long)status.st_size,
                (long)status.st_nlink);
    }
}

static void probe(void) {
    ask("nothing");
    int fd = open("old", O_WRONLY);
    SHOW(write(fd, "ab", 2));
    ask("overwriting");
    SHOW(pwrite(fd, "cd", 2, 10));
    ask("growing");
    close(fd);
    close(open("new", O_WRONLY | O_CREAT, 0600));
    ask("creating");
    int home = open(".", O_RDONLY);
    SHOW(CHANGE);
    ask("the change");
    SHOW(fchdir(home));
    close(home);
}
