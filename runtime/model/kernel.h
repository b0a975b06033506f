/* Objects that the model leaves to the kernel: netlink, inotify, terminals, and whatever leads to
 * another process. To use one that a snapshot also holds mostly requires a fresh fork. */
#pragma once

#include "model/object.h"

extern const struct object_type kernel_type;

void kernel_init(void);
/* Gives an object of the model to a new real descriptor, or closes that if the object is NULL. */
void kernel_take_over(struct object *object, int fd);
/* Gives a new real descriptor a virtual one. An error passes through. */
long kernel_add(long fd, int flags);
/* Call before any other call that changes it. */
void kernel_use(struct object *object);

/* If the object is a routing socket, puts a new one in its place. */
bool netlink_renew(struct object *object);
void netlink_readdress(const struct object *object, struct iovec received);

/* A real socket, to ask about network interfaces with. */
int kernel_any_socket(void);

/* Whether a task has looked in vain at such an object since the last call. */
bool kernel_awaited(void);
/* Whether one has read from such an object since the last call. */
bool kernel_was_read(void);
