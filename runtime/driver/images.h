/* The private memory of the group's processes (model/group.h), which take turns at one address
 * space.
 *
 * A fork makes all that the parent has *inherited*, and its private, writable part *swapped*. Each
 * process has an *image*: for each swapped page that has ever held anything, the number of a frame
 * with its contents. Processes that agree on a page share the frame. A switch saves the pages that
 * the leaving process has changed, and copies in those for which the other has another frame. When
 * a rewinding clone forks, pages that all still share with the snapshot get no frame.
 *
 * What a process maps later has addresses that no other uses, and needs no swapping. An inherited
 * mapping must stay for the others, so it is never unmapped and never loses a permission.
 *
 * The images are part of the target's state. The frames are not: those that a snapshot knows are
 * never written again, and a rewind simply forgets the others. With one process, there are none. */
#pragma once

#include "model/group.h"

void images_init(void);

/* For the driver. The first gives the child a copy of the memory that is in place. */
void images_fork(struct proc *parent, struct proc *child);
void images_switch(struct proc *from, const struct proc *to);

/* A real fork hides which pages were written before it. */
void images_before_real_fork(void);
void images_in_real_child(void);
/* In a process that becomes a snapshot, in place of images_before_real_fork(). */
void images_freeze(void);

/* Where to read a process's memory at the address, as far as the end of that page. */
const void *images_locate(const struct proc *process, const void *address);

/* Whether any of the range is so. */
bool images_are_inherited(struct range range);
bool images_are_swapped(struct range range);
/* Zeroes the range for the present process, if any of it is swapped. Returns whether it was. */
bool images_blank(struct range range);
/* No process has the range any more, and its addresses will not be used again. */
void images_forget(struct range range);
/* An inherited range has just become writable. */
void images_note_writable(struct range range);
