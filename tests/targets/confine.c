/* Usage: confine namespaces|mounts PROGRAM [ARG...]
 * Runs a program as Docker's default profile would, which denies namespaces, or as Ubuntu 24.04
 * would, which grants them and then denies their use. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Makes a call fail when its first argument has any of the bits. */
static void deny(unsigned call, unsigned bits, unsigned error) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        perror("confine");
        exit(125);
    }
}

int main(int argc, char **argv) {
    if (argc < 3)
        return 125;
    deny(SYS_mount, ~0u, EPERM);
    if (strcmp(argv[1], "namespaces") == 0) {
        unsigned namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET;
        deny(SYS_clone, namespaces, EPERM);
        deny(SYS_unshare, ~0u, EPERM);
        deny(SYS_clone3, ~0u, ENOSYS);
        deny(SYS_personality, ADDR_NO_RANDOMIZE, EPERM);
    }
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}
