/* Tells the executor of the calls that fail as the target starts, in case it never gets ready. */
#include "base/role.h"
#include "model/syscall.h"

/* These only say that there is nothing to do yet, or that a descriptor is no terminal. */
static bool is_no_failure(long error) {
    return error == EAGAIN || error == EINTR || error == ETIMEDOUT || error == EINPROGRESS ||
           error == ECHILD || error == ENOTTY || error == ERESTART_CALL;
}

/* The kernel has read the path if it gives one of these errors. */
static const char *path_of(const struct registers *call, long error) {
    if (error != ENOENT && error != EACCES && error != EOVERFLOW && error != EROFS &&
        error != ENOTDIR && error != EISDIR)
        return "";
    switch (registers_syscall(call)) {
    case SYS_open:
    case SYS_chdir:
    case SYS_chroot:
    case SYS_mkdir:
    case SYS_execve:
        return (const char *)registers_argument(call, 1);
    case SYS_openat:
    case SYS_mkdirat:
        return (const char *)registers_argument(call, 2);
    default:
        return "";
    }
}

void failed_calls_note(const struct registers *call, long error) {
    struct channel_target *target = &channel->target;
    bool only_asks =
        registers_syscall(call) == SYS_newfstatat || registers_syscall(call) == SYS_close;
    if (target->claimed || is_no_failure(error) || only_asks)
        return;
    struct channel_failed_call *noted =
        &target->failed_calls[target->failed_call_count++ % CHANNEL_FAILED_CALLS];
    noted->number = (uint16_t)registers_syscall(call);
    noted->error = (uint16_t)error;
    text_put(noted->path, noted->path + sizeof noted->path, path_of(call, error));
}
