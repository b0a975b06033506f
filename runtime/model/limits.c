#include "model/limits.h"

#include "model/identity.h"
#include "model/process.h"
#include "model/syscall.h"

/* Servers size tables by this limit, and close that many descriptors, so a huge one is slow. */
enum { USUAL_OPEN_FILES = 1024, MOST_OPEN_FILES = 1 << 16 };

static struct rlimit limits[RLIM_NLIMITS];

void limits_init(void) {
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        real(getrlimit, resource, &limits[resource]);
    struct rlimit *files = &limits[RLIMIT_NOFILE];
    real(setrlimit, RLIMIT_NOFILE, &((struct rlimit){files->rlim_max, files->rlim_max}));
    *files = (struct rlimit){USUAL_OPEN_FILES, MOST_OPEN_FILES};
}

uint64_t limit_of(int resource) {
    return limits[resource].rlim_cur;
}

SYSCALL(prlimit64, int pid, unsigned resource, const struct rlimit *wanted, struct rlimit *old) {
    if (pid && pid != process_id())
        return -ESRCH;
    if (resource >= RLIM_NLIMITS || (wanted && wanted->rlim_cur > wanted->rlim_max))
        return -EINVAL;
    struct rlimit before = limits[resource];
    if (wanted && wanted->rlim_max > before.rlim_max && !identity_privileged())
        return -EPERM;
    if (wanted)
        limits[resource] = *wanted;
    if (old)
        *old = before;
    return 0;
}

SYSCALL(getrlimit, unsigned resource, struct rlimit *limit) {
    return sys_prlimit64(0, resource, NULL, limit);
}

SYSCALL(setrlimit, unsigned resource, const struct rlimit *limit) {
    return sys_prlimit64(0, resource, limit, NULL);
}
