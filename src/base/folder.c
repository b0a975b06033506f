#include "base/folder.h"

#include "base/vec.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static enum path_kind kind_by(int (*examine)(const char *, struct stat *), const char *path) {
    struct stat status;
    if (examine(path, &status) != 0)
        return PATH_MISSING;
    return S_ISREG(status.st_mode) ? PATH_FILE : S_ISDIR(status.st_mode) ? PATH_FOLDER : PATH_OTHER;
}

enum path_kind path_kind(const char *path) {
    return kind_by(stat, path);
}

enum path_kind path_own_kind(const char *path) {
    return kind_by(lstat, path);
}

bool path_ends_with(const char *path, const char *suffix) {
    return view_ends_with(view_of_text(path), view_of_text(suffix));
}

char *path_join(const char *folder, const char *name) {
    return xprintf("%s%s%s", folder, path_ends_with(folder, "/") ? "" : "/", name);
}

char *path_absolute(const char *path) {
    char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    if (!here)
        return xstrdup(path);
    while (path[0] == '.' && (path[1] == '/' || path[1] == '\0'))
        path += 1 + strspn(path + 1, "/");
    char *whole = *path ? path_join(here, path) : xstrdup(here);
    free(here);
    return whole;
}

char *path_parent(const char *path) {
    char *copy = xstrdup(path);
    char *parent = xstrdup(dirname(copy));
    free(copy);
    return parent;
}

bool path_is_program(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    errno = S_ISDIR(status.st_mode) ? EISDIR : EACCES;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool is_within(const char *path, const char *folder) {
    size_t len = strlen(folder);
    return strncmp(path, folder, len) == 0 && (path[len] == '/' || path[len] == '\0');
}

static bool lies_in_closed_folder(const char *path) {
    char folder[PATH_MAX], here[PATH_MAX];
    if (!realpath(path, folder) || !getcwd(here, sizeof here))
        return false;
    for (char *slash; (slash = strrchr(folder, '/')) > folder;) {
        *slash = '\0';
        struct stat status;
        if (!is_within(here, folder) && stat(folder, &status) == 0 && !(status.st_mode & S_IXOTH))
            return true;
    }
    return false;
}

bool path_is_private(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (!(status.st_mode & S_IROTH) || lies_in_closed_folder(path));
}

char *path_search(const char *folders, const char *name) {
    folders = folders ? folders : "/usr/bin:/bin";
    for (size_t len; *folders; folders += len + (folders[len] == ':')) {
        len = strcspn(folders, ":");
        char *relative = len ? xprintf("%.*s/%s", (int)len, folders, name) : xstrdup(name);
        char *path = path_absolute(relative);
        free(relative);
        if (path_is_program(path))
            return path;
        free(path);
    }
    return NULL;
}

bool folder_list(const char *folder, struct strings *names, struct error *err) {
    DIR *dir = opendir(folder);
    if (!dir)
        return error_set(err, ERROR_INPUT, "cannot open the folder %s: %m", folder);
    for (struct dirent *entry; (entry = readdir(dir));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            strings_add(names, entry->d_name);
    closedir(dir);
    strings_sort(names);
    return true;
}

bool folder_walk_parts(const char *path, folder_part *part_of, struct strings *paths,
                       struct error *err) {
    if (path_kind(path) != PATH_FOLDER) {
        strings_add(paths, path);
        return true;
    }
    struct strings names = {0};
    const char *part = part_of ? part_of(path) : NULL;
    if (part)
        strings_add(&names, part);
    bool ok = part || folder_list(path, &names, err);
    VEC_EACH (name, &names) {
        char *child = path_join(path, *name);
        if (**name != '.' && (path_kind(child) == PATH_FILE || path_own_kind(child) == PATH_FOLDER))
            ok = ok && folder_walk_parts(child, part_of, paths, err);
        free(child);
    }
    strings_free(&names);
    return ok;
}

bool folder_walk(const char *path, struct strings *paths, struct error *err) {
    return folder_walk_parts(path, NULL, paths, err);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void folder_remove(const char *path) {
    nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
