/* The address space: what is mapped, and which parts are the runtime's own. */
#pragma once

#include "base/base.h"

struct mapping {
    struct range range;
    int prot;
    bool shared;
    bool anonymous;
    uint64_t offset;
    const char *path; /* empty for none */
};

/* The reserves below start at `reserves`, or with 0 where the kernel likes. That is just under the
 * stack and the libraries, where their gigabytes would take in a stray access with a 32-bit index
 * that faults without the runtime. */
void space_init(uintptr_t reserves);

/* Zeroed memory that costs nothing until it is touched. The first kind is part of the target's
 * state. The other two are the runtime's own: one for each process, or one for all its forks. */
void *space_reserve(size_t size);
void *space_reserve_kept(size_t size);
void *space_reserve_shared(size_t size);
void space_own(struct range range);

/* The first stretch of `range` that is not the runtime's own. */
struct range space_first_foreign(struct range range);
/* The same, but that also leaves out the runtime's variables and the model's heap. */
struct range space_first_of_target(struct range range);
/* The mapping's range, and for the main stack the room below it too. */
struct range space_with_room_to_grow(const struct mapping *mapping, uintptr_t end_of_previous);
/* Brings the pages into memory, as far as they can be read. */
void space_touch(struct range range);

bool space_is_runtime_code(uintptr_t address);

/* Copies from a stack pointer up, as far as there is memory and room. Gives the length. */
size_t space_copy_stack(uintptr_t top, char *copy, size_t room);

/* Opens /proc/self/NAME, whatever the target did to its root and identity. */
int space_open_proc(const char *name, int flags);
/* As readlink() on /proc/self/fd/FD, likewise. */
long space_read_descriptor_path(int fd, char *path, size_t room);

/* The text of /proc/self/maps, empty on failure, valid until the next call. */
char *space_read_maps(size_t *len);
/* Parses a line of that text, in place, and moves the cursor. Returns false at the end. */
bool space_next_mapping(char **cursor, struct mapping *mapping);

/* The file that is mapped at an address, valid like the text above. */
struct loaded_file {
    const char *path;
    uintptr_t base;    /* its lowest address */
    struct range code; /* the mapping that holds the address */
};
bool space_find_image(uintptr_t address, struct loaded_file *image);
