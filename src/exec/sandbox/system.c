/* The sandbox's own /dev, /proc and /sys. */
#include "exec/sandbox/view.h"

#include "base/folder.h"
#include "base/vec.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DEV VIEW_ROOT "/dev"
#define PROC VIEW_ROOT "/proc"
#define SYS VIEW_ROOT "/sys"

enum { INERT = MS_NOSUID | MS_NODEV | MS_NOEXEC };

bool sandbox_is_system(const char *path) {
    return strcmp(path, "/dev") == 0 || strcmp(path, "/proc") == 0 || strcmp(path, "/sys") == 0;
}

bool sandbox_bind_read_only(const char *source, const char *target) {
    struct statvfs status;
    if ((mknod(target, S_IFREG | 0600, 0) != 0 && errno != EEXIST) ||
        mount(source, target, NULL, MS_BIND, NULL) != 0)
        return false;
    /* The kernel does not let us drop the host's restrictions. statvfs numbers them as mount does.
     */
    if (statvfs(target, &status) == 0 &&
        mount(NULL, target, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | (status.f_flag & INERT),
              NULL) == 0)
        return true;
    int cause = errno;
    REQUIRE(umount2(target, MNT_DETACH) == 0); /* a real file must not stay writable */
    errno = cause;
    return false;
}

static bool add_devices(int host_dev) {
    static const char *const names[] = {"null", "zero", "full", "random", "urandom", "tty"};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(names) && ok; i++) {
        char *source = xprintf("/proc/self/fd/%d/%s", host_dev, names[i]);
        char *target = xprintf(DEV "/%s", names[i]);
        ok = access(source, F_OK) != 0 || sandbox_bind_read_only(source, target);
        free(target);
        free(source);
    }
    return ok;
}

static bool mount_dev(int host_dev) {
    static const char *const links[][2] = {
        {"/proc/self/fd", DEV "/fd"},       {"/proc/self/fd/0", DEV "/stdin"},
        {"/proc/self/fd/1", DEV "/stdout"}, {"/proc/self/fd/2", DEV "/stderr"},
        {"pts/ptmx", DEV "/ptmx"},
    };
    bool ok = mkdir(DEV, 0755) == 0 && mkdir(DEV "/shm", 01777) == 0 &&
              mkdir(DEV "/pts", 0755) == 0 && add_devices(host_dev) &&
              mount("devpts", DEV "/pts", "devpts", MS_NOSUID | MS_NOEXEC,
                    "newinstance,mode=620,ptmxmode=666") == 0;
    for (size_t i = 0; i < COUNT_OF(links) && ok; i++)
        ok = symlink(links[i][0], links[i][1]) == 0;
    return ok;
}

/* The kernel lets uid 0 change the whole machine through /proc/sys and the like, from any
 * namespace. Only the folders of processes stay writable. */
static bool protect_proc(struct error *err) {
    struct strings names = {0};
    bool ok = folder_list(PROC, &names, err);
    VEC_EACH (name, &names) {
        char *path = xprintf(PROC "/%s", *name);
        struct stat status;
        if (ok && !isdigit((unsigned char)**name) && lstat(path, &status) == 0 &&
            !S_ISLNK(status.st_mode) && (S_ISDIR(status.st_mode) || status.st_mode & S_IWUSR) &&
            !sandbox_bind_read_only(path, path))
            ok = error_set(err, ERROR_MACHINE, "cannot make /proc/%s read-only: %m", *name);
        free(path);
    }
    strings_free(&names);
    return ok;
}

bool sandbox_mount_system(int host_dev, struct error *err) {
    if (!mount_dev(host_dev))
        return error_set(err, ERROR_MACHINE, "cannot build /dev: %m");
    if (mkdir(PROC, 0555) != 0 || mount("proc", PROC, "proc", INERT, NULL) != 0)
        return error_set(err, ERROR_MACHINE, "cannot mount /proc: %m");
    /* Refused where a container covers parts of /sys. Few servers miss it. */
    if (mkdir(SYS, 0555) == 0)
        mount("sysfs", SYS, "sysfs", INERT | MS_RDONLY, NULL);
    return protect_proc(err);
}
