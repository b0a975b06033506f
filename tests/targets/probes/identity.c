/* Ends without privileges, so it can run only once in a process. */
#include "probe.h"

#include <linux/capability.h>

static void say_ids(void) {
    unsigned ids[6];
    SYS(getresuid, &ids[0], &ids[1], &ids[2]);
    SYS(getresgid, &ids[3], &ids[4], &ids[5]);
    say("users %u %u %u, groups %u %u %u", ids[0], ids[1], ids[2], ids[3], ids[4], ids[5]);
    say("%ld %ld %ld %ld", SYS(getuid), SYS(geteuid), SYS(getgid), SYS(getegid));
}

static void try_files(void) {
    SHOW(close(open("old", O_WRONLY)));
    SHOW(access("old", W_OK));
    SHOW(mkdir("empty/made", 0755) ?: rmdir("empty/made"));
}

static void probe(void) {
    struct __user_cap_header_struct header = {0};
    struct __user_cap_data_struct sets[2];
    gid_t groups[2] = {5, 6};
    SHOW(SYS(capget, &header, NULL) ?: (long)header.version);
    SHOW(SYS(capget, &header, sets) ?: SYS(capset, &header, sets));
    SHOW(SYS(setgroups, 2, groups) ?: SYS(getgroups, 2, groups));
    SHOW(getuid() ? 0 : getgroups(1, groups));
    SHOW(SYS(chroot, ".") ?: access("/old", F_OK));
    SHOW(SYS(setregid, -1, 20));
    SHOW(SYS(setresuid, -1, 10, -1));
    say_ids();
    try_files();
    SHOW(SYS(setgid, 21));
    SHOW(SYS(setuid, 0));
    SHOW(SYS(setfsuid, 12) + SYS(setfsgid, 22));
    try_files();
    SHOW(SYS(setresgid, 23, 24, 25));
    SHOW(SYS(setreuid, 13, 14));
    say_ids();
    SHOW(setuid(0));
    SHOW(setuid(13));
    SHOW(chroot("/"));
    say_ids();
    try_files();
}
