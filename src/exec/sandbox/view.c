/* One overlay cannot cover a folder that has a mount somewhere beneath it. Each such folder is
 * rebuilt in the tmpfs, and its other children get an overlay each. No folder of the host is ever
 * bound, since its sockets and FIFOs would stay reachable even if it were read-only. */
#include "exec/sandbox/view.h"

#include "base/folder.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAGE_OPTIONS "mode=755,size=1g,nr_inodes=256k"

struct view_builder {
    struct strings mount_points;
    unsigned overlays_tried;
    unsigned overlays_mounted;
    int overlay_errno;
};

static bool list_mount_points(struct strings *points) {
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return false;
    for (struct mntent *entry; (entry = getmntent(table));)
        strings_add(points, entry->mnt_dir);
    endmntent(table);
    return true;
}

static bool has_mount_beneath(const struct view_builder *builder, const char *path) {
    size_t len = strlen(path);
    VEC_EACH (point, &builder->mount_points)
        if (strncmp(*point, path, len) == 0 && (*point)[len] == '/')
            return true;
    return false;
}

/* A folder that overlayfs refuses, such as a FAT partition, stays empty. Descriptors stand in for
 * the paths, whose commas and colons would be taken for separators. */
static void overlay_folder(struct view_builder *builder, const char *path, const char *shown) {
    int lower = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int upper = open(shown, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char *work = xprintf(VIEW_STAGE "/work%u", builder->overlays_tried++);
    char *options =
        xprintf("lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,workdir=%s,userxattr", lower,
                upper, work);
    if (mkdir(work, 0700) == 0 && mount("backtalk", shown, "overlay", 0, options) == 0)
        builder->overlays_mounted++;
    else
        builder->overlay_errno = errno;
    free(options);
    free(work);
    close(upper);
    close(lower);
}

static bool copy_link(const char *path, const char *shown) {
    char destination[PATH_MAX] = "";
    return readlink(path, destination, sizeof destination - 1) > 0 &&
           symlink(destination, shown) == 0;
}

static void rebuild_folder(struct view_builder *builder, const char *path);

/* What cannot be shown is left out, as sockets, FIFOs and devices always are. */
static bool show(struct view_builder *builder, const char *path, const char *shown) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return false;
    if (S_ISLNK(status.st_mode))
        return copy_link(path, shown);
    if (S_ISREG(status.st_mode))
        return path_own_kind(shown) == PATH_FILE ||
               (status.st_size <= LARGEST_COPIED_FILE && sandbox_copy_file(path)) ||
               sandbox_bind_read_only(path, shown);
    if (!S_ISDIR(status.st_mode))
        return false;

    sandbox_copy_folder(path);
    if (has_mount_beneath(builder, path))
        rebuild_folder(builder, path);
    else
        overlay_folder(builder, path, shown);
    return true;
}

/* The root is "". */
static void rebuild_folder(struct view_builder *builder, const char *path) {
    struct strings names = {0};
    struct error *ignored = NEW(struct error);
    if (folder_list(*path ? path : "/", &names, ignored)) {
        VEC_EACH (name, &names) {
            char *shown = xprintf(VIEW_ROOT "%s/%s", path, *name);
            const char *child = shown + strlen(VIEW_ROOT);
            if (!sandbox_is_system(child))
                show(builder, child, shown);
            free(shown);
        }
    }
    free(ignored);
    strings_free(&names);
}

static bool show_host(struct error *err) {
    struct view_builder builder = {0};
    if (!list_mount_points(&builder.mount_points))
        return error_set(err, ERROR_MACHINE, "cannot read /proc/self/mounts: %m");
    rebuild_folder(&builder, "");
    strings_free(&builder.mount_points);
    return builder.overlays_mounted || error_set(err, ERROR_MACHINE, "cannot mount an overlay: %s",
                                                 strerror(builder.overlay_errno));
}

static bool mount_stage(struct error *err) {
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("backtalk", VIEW_STAGE, "tmpfs", 0, STAGE_OPTIONS) != 0 ||
        mkdir(VIEW_ROOT, 0755) != 0)
        return error_set(err, ERROR_MACHINE, "cannot mount a tmpfs: %m");
    return true;
}

static bool switch_root(struct error *err) {
    if (mount(VIEW_ROOT, VIEW_ROOT, NULL, MS_BIND | MS_REC, NULL) != 0 || chdir(VIEW_ROOT) != 0 ||
        syscall(SYS_pivot_root, ".", ".") != 0 || umount2(".", MNT_DETACH) != 0 || chdir("/") != 0)
        return error_set(err, ERROR_MACHINE, "cannot change the root folder: %m");
    return true;
}

bool sandbox_view_enter(const struct process_config *config, struct error *err) {
    mode_t mask = umask(0);
    int host_dev = open("/dev", O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool ok = mount_stage(err);
    if (ok)
        sandbox_prepare_writable(config);
    ok = ok && show_host(err) && sandbox_mount_system(host_dev, err) && switch_root(err);
    close(host_dev);
    umask(mask);
    return ok;
}
