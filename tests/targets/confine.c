/* Usage: confine namespaces|mounts PROGRAM [ARG...]
 * Runs a program as Docker's default profile would, which denies namespaces, or as Ubuntu 24.04
 * would, which grants them and then denies their use. */
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Makes a call fail when its first argument has all of the bits. */
static void deny(scmp_filter_ctx filter, int call, unsigned bits, unsigned error) {
    struct scmp_arg_cmp has_bits = {0, SCMP_CMP_MASKED_EQ, bits, bits};
    if (seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error), call, bits != 0, &has_bits) != 0)
        exit(125);
}

int main(int argc, char **argv) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (argc < 3 || !filter)
        return 125;
    deny(filter, SYS_mount, 0, EPERM);
    if (strcmp(argv[1], "namespaces") == 0) {
        const unsigned namespaces[] = {CLONE_NEWUSER, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWNET};
        for (size_t i = 0; i < sizeof namespaces / sizeof *namespaces; i++)
            deny(filter, SYS_clone, namespaces[i], EPERM);
        deny(filter, SYS_unshare, 0, EPERM);
        deny(filter, SYS_clone3, 0, ENOSYS);
        deny(filter, SYS_personality, ADDR_NO_RANDOMIZE, EPERM);
    }
    if (seccomp_load(filter) != 0)
        return 125;
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}
