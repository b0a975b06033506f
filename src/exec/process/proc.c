#include "exec/process/proc.h"

#include "base/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A long file comes in whole lines, up to a page at a time. So a short read is all of it. */
enum { CHUNK = 4096, SHORT = 512, MAX_BYTES = 4 << 20 };

const char *proc_read(struct buf *text, pid_t id, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", id, id, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    text->len = 0;
    for (ssize_t got = fd >= 0; got > 0 && text->len + CHUNK <= MAX_BYTES;) {
        buf_reserve(text, CHUNK);
        got = read(fd, text->data + text->len, CHUNK);
        text->len += got > 0 ? (size_t)got : 0;
        if (text->len < SHORT)
            break;
    }
    if (fd >= 0)
        close(fd);
    return buf_text(text);
}

uint64_t proc_number(const char *text, const char *label) {
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

/* The state follows the name, which may hold anything. */
bool proc_is_awake(struct buf *text, pid_t id) {
    const char *name_end = strrchr(proc_read(text, id, "stat"), ')');
    return name_end && name_end[1] && !strchr("SZXT", name_end[2]);
}

uint64_t proc_spent_ns(struct buf *text, pid_t id) {
    return proc_number(proc_read(text, id, "schedstat"), "");
}

struct strings proc_list(pid_t process, const char *folder) {
    struct error ignored;
    struct strings names = {0};
    char *path = xprintf("/proc/%d/%s", process, folder);
    (void)!folder_list(path, &names, &ignored);
    free(path);
    return names;
}

void proc_add_children(struct buf *text, pid_t thread, pid_list *children) {
    char *rest = (char *)proc_read(text, thread, "children");
    for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
        VEC_PUSH(children, child);
}

void proc_fd_link(pid_t id, int fd, char *link, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", id, fd);
    ssize_t len = readlink(path, link, size - 1);
    link[len > 0 ? len : 0] = '\0';
}

int proc_borrow_fd(pid_t process, int fd) {
    int handle = (int)syscall(SYS_pidfd_open, process, 0);
    if (handle < 0)
        return -1;
    int copy = (int)syscall(SYS_pidfd_getfd, handle, fd, 0);
    close(handle);
    return copy;
}
