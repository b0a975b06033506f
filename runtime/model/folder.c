/* Listing a folder. The names come sorted, because the kernel's order changes with each undo. */
#include "base/heap.h"
#include "base/space.h"
#include "model/file.h"
#include "model/syscall.h"

#include <dirent.h>

struct folder_entries {
    size_t count;
    size_t room;
    struct dirent64 *entries[];
};

long folder_each(int fd, bool (*visit)(const struct dirent64 *entry, void *context),
                 void *context) {
    _Alignas(struct dirent64) char entries[PAGE];
    long len = real(lseek, fd, 0, SEEK_SET);
    while (len >= 0 && (len = real(getdents64, fd, entries, sizeof entries)) > 0)
        for (long at = 0; at < len; at += ((struct dirent64 *)(entries + at))->d_reclen)
            if (!visit((struct dirent64 *)(entries + at), context))
                return 0;
    return len;
}

static size_t listing_bytes(size_t room) {
    return sizeof(struct folder_entries) + room * sizeof(struct dirent64 *);
}

static bool insert(const struct dirent64 *entry, void *context) {
    struct open_file *folder = context;
    struct folder_entries *listing = folder->listing;
    if (text_after(entry->d_name, HIDDEN_PREFIX))
        return true;
    if (listing->count == listing->room) {
        size_t room = listing->room * 2 + 16;
        listing = heap_grow(listing, listing_bytes(listing->room), listing_bytes(room));
        listing->room = room;
        folder->listing = listing;
    }
    size_t low = 0;
    for (size_t high = listing->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (text_compare(listing->entries[middle]->d_name, entry->d_name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = listing->count++; i > low; i--)
        listing->entries[i] = listing->entries[i - 1];
    struct dirent64 *copy = listing->entries[low] = heap_take_zeroed(entry->d_reclen);
    memcpy(copy, entry, offsetof(struct dirent64, d_name) + text_length(entry->d_name, NAME_MAX));
    copy->d_ino = inode_number(folder->device, entry->d_ino);
    return true;
}

static bool lists_own_descriptors(const struct open_file *folder) {
    char path[32] = "", own[32];
    char *end = own + sizeof own;
    space_read_descriptor_path(folder->object.real, path, sizeof path - 1);
    text_put(text_put_number(text_put(own, end, "/proc/"), end, real(getpid)), end, "/fd");
    return text_compare(path, own) == 0;
}

/* The kernel would list the real table, with the runtime's own descriptors. */
static long insert_descriptors(struct open_file *folder) {
    for (int fd = 0; fd < descriptors_end(); fd++) {
        struct dirent64 entry = {.d_ino = fd + 1, .d_reclen = 32, .d_type = DT_LNK};
        text_put_number(entry.d_name, entry.d_name + sizeof entry.d_name, fd);
        if (descriptor_get(fd))
            insert(&entry, folder);
    }
    return 0;
}

static void forget_listing(struct object *object) {
    struct open_file *folder = (struct open_file *)object;
    for (size_t i = 0; folder->listing && i < folder->listing->count; i++)
        heap_free(folder->listing->entries[i]);
    heap_free(folder->listing);
    folder->listing = NULL;
}

static long folder_read(struct object *object, struct io *io) {
    (void)object, (void)io;
    return -EISDIR;
}

static long folder_seek(struct object *object, off_t offset, int whence) {
    struct open_file *folder = (struct open_file *)object;
    if (whence == SEEK_CUR && offset == 0)
        return folder->offset;
    if (whence != SEEK_SET || offset < 0)
        return -EINVAL;
    if (offset == 0)
        forget_listing(object);
    return folder->offset = offset;
}

const struct object_type folder_type = {
    .read = folder_read, .seek = folder_seek, .close = forget_listing};

SYSCALL(getdents64, int fd, char *bytes, unsigned room) {
    struct open_file *folder = (struct open_file *)descriptor_get(fd);
    if (!folder)
        return -EBADF;
    if (folder->object.type != &folder_type)
        return -ENOTDIR;
    if (!folder->listing) {
        folder->listing = NEW(struct folder_entries);
        long result = lists_own_descriptors(folder)
                          ? insert_descriptors(folder)
                          : folder_each(folder->object.real, insert, folder);
        if (result < 0)
            return result;
    }
    size_t len = 0;
    for (; (size_t)folder->offset < folder->listing->count; folder->offset++) {
        struct dirent64 *entry = folder->listing->entries[folder->offset];
        if (len + entry->d_reclen > room)
            return len ? (long)len : -EINVAL;
        entry->d_off = folder->offset + 1;
        memcpy(bytes + len, entry, entry->d_reclen);
        len += entry->d_reclen;
    }
    return (long)len;
}
