/* What the view holds before any overlay is mounted. */
#include "exec/sandbox/view.h"

#include "base/folder.h"
#include "base/vec.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* Where servers write by default. They are open to an ordinary user too, in the sandbox. */
static const char *const usual_folders[] = {
    "/tmp",     "/var/tmp",   "/run",       "/run/lock", "/var/log",
    "/var/lib", "/var/cache", "/var/spool", "/var/mail",
};

/* The search for the user's own folders must not hold up the start. */
enum { SEARCH_DEPTH = 3, SEARCH_MAX_ENTRIES = 4096 };

/* How an owner or a group shows when it has no id in the namespace. */
enum { UNMAPPED_ID = 65534 };

/* Copies owner, mode and times. If the owner has no id in the sandbox, the copy stays ours, and
 * loses its set-id bits. */
static void copy_attributes(int fd, const struct stat *status) {
    if (fchown(fd, status->st_uid, status->st_gid) == 0)
        fchmod(fd, status->st_mode & ALLPERMS);
    else
        fchmod(fd, status->st_mode & ALLPERMS & ~(mode_t)(S_ISUID | S_ISGID));
    futimens(fd, (struct timespec[]){status->st_atim, status->st_mtim});
}

void sandbox_copy_folder(const char *path) {
    char *shown = xprintf(VIEW_ROOT "%s", path);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode) && mkdir(shown, 0700) == 0) {
        int fd = open(shown, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        copy_attributes(fd, &status);
        close(fd);
    }
    free(shown);
}

bool sandbox_copy_file(const char *path) {
    int from = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (from < 0)
        return false;
    char *shown = xprintf(VIEW_ROOT "%s", path);
    int to = open(shown, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct stat status;
    bool ok = to >= 0 && fstat(from, &status) == 0 &&
              sendfile(to, from, NULL, (size_t)status.st_size) == status.st_size;
    if (ok)
        copy_attributes(to, &status);
    close(to);
    close(from);
    free(shown);
    return ok;
}

/* Copies a folder, named without symbolic links, and all those on the way to it. */
static void copy_chain(const char *path) {
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char *prefix = view_to_text(view_of(path, (size_t)(end - path)));
        bool system = sandbox_is_system(prefix);
        if (!system)
            sandbox_copy_folder(prefix);
        free(prefix);
        if (system)
            return;
    }
}

static bool is_writable(const char *path) {
    return access(path, W_OK) == 0;
}

/* Prepares a folder or a small file, named without symbolic links, if the user may write to it. */
static void prepare(const char *path, const struct stat *status) {
    if (!is_writable(path))
        return;
    copy_chain(path);
    bool foreign = status->st_uid == UNMAPPED_ID || status->st_gid == UNMAPPED_ID;
    if (foreign && S_ISREG(status->st_mode) && status->st_size <= LARGEST_COPIED_FILE)
        sandbox_copy_file(path);
}

/* Prepares what lies below the folders in the queue, breadth first. The root is "". /usr is large
 * and holds no state. */
static void search(struct strings *queue, bool enters_own_folders) {
    struct error ignored;
    size_t next = 0, entries = 0;
    for (int depth = 1; depth <= SEARCH_DEPTH; depth++) {
        for (size_t end = queue->len; next < end && entries < SEARCH_MAX_ENTRIES; next++) {
            const char *folder = queue->items[next];
            struct strings names = {0};
            if (!folder_list(*folder ? folder : "/", &names, &ignored))
                continue;
            for (size_t i = 0; i < names.len && entries++ < SEARCH_MAX_ENTRIES; i++) {
                char *path = xprintf("%s/%s", folder, names.items[i]);
                struct stat status;
                if (!sandbox_is_system(path) && strcmp(path, "/usr") != 0 &&
                    lstat(path, &status) == 0 && !S_ISLNK(status.st_mode)) {
                    prepare(path, &status);
                    if (S_ISDIR(status.st_mode) &&
                        (enters_own_folders || status.st_uid != geteuid()))
                        strings_add(queue, path);
                }
                free(path);
            }
            strings_free(&names);
        }
    }
}

/* Prepares the nearest thing to an absolute `path` that exists, and notes the folder there. */
static void prepare_near(const char *path, struct strings *folders) {
    char *rest = xstrdup(path), *real = NULL;
    for (char *slash; !(real = realpath(rest, NULL)) && (slash = strrchr(rest, '/'));)
        *slash = '\0';
    struct stat status;
    if (real && stat(real, &status) == 0) {
        prepare(real, &status);
        if (!S_ISDIR(status.st_mode))
            *strrchr(real, '/') = '\0';
        if (is_writable(real) && !strings_contain(folders, real))
            strings_add(folders, real);
    }
    free(real);
    free(rest);
}

/* Takes /a/b from the likes of --dir=/a/b, unix:/a/b and HOME=/a/b too. */
static void prepare_mentioned(char *const *words, struct strings *folders) {
    for (; *words; words++) {
        const char *path = strchr(*words, '/');
        if (path)
            prepare_near(path, folders);
    }
}

void sandbox_prepare_writable(const struct process_config *config) {
    for (size_t i = 0; i < COUNT_OF(usual_folders); i++) {
        char *real = realpath(usual_folders[i], NULL);
        if (real)
            copy_chain(real);
        free(real);
    }

    /* A configuration file may name any other place, so look around too. Root has every id. */
    struct strings named = {0}, everywhere = {0};
    prepare_near(config->cwd, &named);
    prepare_mentioned(config->argv, &named);
    prepare_mentioned(config->envp, &named);
    strings_add(&everywhere, "");
    if (geteuid() != 0) {
        search(&named, true);
        search(&everywhere, false);
    }
    strings_free(&everywhere);
    strings_free(&named);
}
