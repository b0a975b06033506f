/* flock(). A lock belongs to an open file, so a process can wait for one of its own. Those of other
 * processes are not known, and count as free. */
#include "model/clock.h"
#include "model/file.h"
#include "model/process.h"
#include "model/syscall.h"
#include "model/task.h"

#include <sys/file.h>

static struct open_file *as_file(struct object *object) {
    return object && object->type == &file_type ? (struct open_file *)object : NULL;
}

/* What a child has inherited may since have been unlocked by its parent. */
static bool is_in_the_way(const struct open_file *file, int kind) {
    if (process_followed() || process_has_master())
        return false;
    for (int fd = 0; fd < descriptors_end(); fd++) {
        const struct open_file *other = as_file(descriptor_get(fd));
        if (other && other != file && other->lock && other->inode == file->inode &&
            other->device == file->device && (kind == LOCK_EX || other->lock == LOCK_EX))
            return true;
    }
    return false;
}

void file_unlock(struct open_file *file) {
    if (file->lock)
        tasks_notify();
    file->lock = 0;
}

SYSCALL(flock, int fd, int operation) {
    int kind = operation & ~LOCK_NB;
    if (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN)
        return -EINVAL;
    for (;;) {
        struct open_file *file = as_file(descriptor_get(fd));
        if (!file)
            return descriptor_get(fd) ? 0 : -EBADF;
        file_unlock(file);
        if (kind == LOCK_UN)
            return 0;
        if (!is_in_the_way(file, kind)) {
            file->lock = kind;
            return 0;
        }
        if (operation & LOCK_NB)
            return -EWOULDBLOCK;
        if (task_await_event(NEVER) == -EINTR)
            return -ERESTART_CALL;
    }
}
