#include "exec/snapshot/failed_calls.h"

#include "base/text.h"

#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>

enum { SHOWN_CALLS = 3 };

/* Any program looks for these, and does without them. */
#define OPTIONAL_PATHS                                                                             \
    "@(/usr/share/locale/*|/usr/lib/locale/*|*/gconv/*|*.so|*.so.*|/etc/localtime|/proc/*|/sys/*)"

static const struct remedy {
    const char *calls; /* a pattern */
    int error;
    const char *text;
} remedies[] = {
    {"*", EMFILE, "It has run out of descriptors. Raise the limit with `ulimit -n`."},
    {"*", ENOTSOCK,
     "If it expects to be handed a socket, as by inetd or systemd, give --stdio or "
     "--socket-activation."},
    {"*", EOVERFLOW,
     "The sandbox cannot copy a file of another user. Name its folder in an argument or in --env."},
    {"bind", EADDRINUSE, "Two of its sockets, or a helper's, have the same address. Change one."},
    {"connect", ECONNREFUSED,
     "The sandbox has none of the machine's services. If it needs one, start that with --helper."},
    {"@(ioctl|setsockopt)", ENODEV,
     "It names an interface that the sandbox lacks. Add that with --interface."},
    {"socket", EAFNOSUPPORT, "This kernel lacks that family of sockets."},
    {"socket", EPROTONOSUPPORT, "This kernel lacks that protocol."},
    {"socket", EPERM, "A raw socket takes root. Run Backtalk as root."},
    {"@(set*id|setgroups|chroot|*chown*)", EPERM,
     "That takes root. Run Backtalk as root, or configure the server to stay who it is."},
    {"@(open*|chdir|mkdir*|execve*)", ENOENT,
     "If it needs that file, check the path. A relative one starts from --cwd."},
    {"@(open*|chdir|mkdir*|execve*)", EACCES,
     "If it needs that file, check that the server's user may use it."},
};

static bool is_routine(const char *name, const struct channel_failed_call *call, const char *path) {
    bool is_probe = text_matches(name, "@(*stat*|*access*|readlink*|unlink*|close*|lseek|prctl)");
    return is_probe || text_matches(path, OPTIONAL_PATHS) || call->error == EEXIST ||
           (strcmp(name, "connect") == 0 && call->error == ENOENT);
}

static const char *remedy_for(const char *name, int error) {
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (remedies[i].error == error && text_matches(name, remedies[i].calls))
            return remedies[i].text;
    return NULL;
}

void failed_calls_explain(const struct channel_target *target, struct error *err) {
    struct buf lines = {0};
    const char *remedy = NULL;
    size_t count = target->failed_call_count, shown = 0;
    for (size_t age = 1; age <= MIN(count, (size_t)CHANNEL_FAILED_CALLS) && shown < SHOWN_CALLS;
         age++) {
        struct channel_failed_call call =
            target->failed_calls[(count - age) % CHANNEL_FAILED_CALLS];
        call.path[sizeof call.path - 1] = '\0';
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call.number);
        if (name && !is_routine(name, &call, call.path)) {
            buf_printf(&lines, "\n  %s%s", name, *call.path ? " " : "");
            text_escape_line(&lines, view_of_text(call.path));
            buf_printf(&lines, ": %s", strerror(call.error));
            remedy = remedy ?: remedy_for(name, call.error);
            shown++;
        }
        free(name);
    }
    if (shown)
        error_add(err, "The last calls that failed, newest first:%s", buf_text(&lines));
    if (remedy)
        error_add(err, "%s", remedy);
    buf_free(&lines);
}
