/* All that the model asks of the driver, which defines these in driver/upcalls.c.
 *
 * The model stands in for the kernel, and knows nothing of cases, snapshots or coverage. It tells
 * the driver of the events that matter to those, and includes none of the driver's headers. */
#pragma once

#include "model/group.h"
#include "model/object.h"
#include "shared/channel.h"
#include "x86_64/arch.h"

/* While the flag is set, each system call begins with this, which may end the case. It gives the
 * error with which the call is to fail without being made, or 0. */
extern volatile bool upcall_syscalls_wanted;
int upcall_syscall(const struct registers *registers);

/* After each system call. */
void upcall_syscall_returned(const struct registers *registers, long result);

/* The ends of a process. */
NORETURN void upcall_exit(int status);
NORETURN void upcall_fatal_signal(int signal, const struct registers *registers);
NORETURN void upcall_out_of_memory(void);

/* Before and after the target's handler for one of the CRASH_SIGNALS that was sent, as opposed to
 * raised by an instruction. */
void upcall_crash_handler_begins(int signal, const struct registers *registers);
void upcall_crash_handler_returned(int signal);

/* The target does what the group cannot. It ends the case, or else the start. */
NORETURN void upcall_unsupported(const char *what);

/* As a process of the group forks. */
void upcall_forking(void);
/* On the driver's stack: a fork, and a change of the process whose memory is in place. */
void upcall_copy_memory(struct proc *parent, struct proc *child);
void upcall_switch_memory(struct proc *from, const struct proc *to);
/* Where to read a process's memory at the address, as far as the end of that page. */
const void *upcall_locate(const struct proc *process, const void *address);
/* Before a real fork, and after it in both processes with what the kernel returned. */
void upcall_forking_really(void);
void upcall_forked_really(long result);
/* As an exec begins, even of a program that does not exist. */
void upcall_exec_asked(const char *path, char *const *arguments);
/* A program has been loaded into the group, from that address on. */
void upcall_loaded(uintptr_t first_address, bool has_client);
/* Before a real exec, and after one that failed. */
void upcall_executing(void);
void upcall_exec_failed(void);

/* While the target starts: the present system call is about to look up this path. */
void upcall_path_named(const char *path);

/* Gives a number that the descriptor is to keep. */
uint32_t upcall_descriptor_made(uint32_t serial);
/* The present system call accepts on a listener that was there from the start. */
void upcall_accepting(void);
/* The present system call reads what the fuzzer has sent. */
void upcall_reading(void);

/* Takes what is left of `io`, which may be NULL. With `joins`, it extends a like reply before it.
 */
void upcall_reply(enum channel_reply kind, unsigned connection, struct io *io, bool joins);
/* What the target writes to standard output and error once it has started. */
void upcall_output(const void *bytes, size_t len);
/* What a sanitizer writes to its log. Returns false while the target starts, and takes nothing. */
bool upcall_report(const void *bytes, size_t len);

/* Whether other processes of the group have any of the range too, so that it must stay. */
bool upcall_is_inherited(struct range range);
/* No process has the range any more, so it may be unmapped. */
void upcall_abandon(struct range range);
/* The target has asked for readable memory anywhere, and got this. */
void upcall_mapped_fresh(struct range range, bool is_file);
/* Changes to mappings. Each that returns true has done the job, in a way that can be rewound. */
bool upcall_map_fresh(struct range range); /* private, writable and anonymous, at new addresses */
bool upcall_map_fixed(struct range range, int prot, bool blank);
bool upcall_unmap(struct range range);
bool upcall_protect(struct range range, int prot);
bool upcall_discard(struct range range);
bool upcall_move(struct range from, struct range to);
void upcall_remapping(struct range range); /* before any mremap() */
/* Not for a program or its loader, of which upcall_loaded() tells. */
void upcall_mapped_code(struct range range, int real_fd, off_t offset);
