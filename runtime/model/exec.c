/* Running another program. The model cannot go along, so the real process is made to match it. */
#include "base/heap.h"
#include "base/role.h"
#include "driver/ending.h"
#include "driver/watchdog.h"
#include "model/file.h"
#include "model/identity.h"
#include "model/signal.h"
#include "model/syscall.h"

#include <unistd.h>

/* Adds the runtime to an environment that lacks it. */
static const char **with_runtime(const char *const *variables) {
    size_t count = 0;
    bool preloads = false;
    for (; variables && variables[count]; count++)
        preloads |= text_after(variables[count], "LD_PRELOAD=") != NULL;
    const char **copy = heap_take_zeroed((count + 2) * sizeof *copy);
    memcpy(copy, variables, count * sizeof *copy);
    if (!preloads)
        copy[count] = channel->setup.preload;
    return copy;
}

SYSCALL(execveat, int folder, const char *path, char *const *arguments,
        const char *const *variables, int flags) {
    struct place place;
    long result = place_find(&place, folder, path);
    if (result < 0 ||
        (result = real(faccessat2, place.folder, place.path, X_OK, flags | AT_EACCESS)) < 0)
        return result;
    if (driven())
        end_by(CHANNEL_UNREACHABLE);

    const char **environment = with_runtime(variables);
    descriptors_prepare_exec();
    place_find(&place, folder, path); /* its descriptor has moved */
    watchdog_stop();
    place_prepare_exec();
    identity_prepare_exec();
    signal_prepare_exec();
    result = real(execveat, place.folder, place.path, arguments, environment, flags);
    signal_cancel_exec();
    place_init();
    watchdog_init();
    descriptors_cancel_exec();
    heap_free(environment);
    return result;
}

SYSCALL(execve, const char *path, char *const *arguments, const char *const *variables) {
    return sys_execveat(AT_FDCWD, path, arguments, variables, 0);
}
