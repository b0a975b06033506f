/* The log that puts files, folders and real descriptors back.
 *
 * Snapshots and clones share the log, one real descriptor table, one root and one working folder.
 * So an entry can name things just as the target did, and whoever is left can apply it, in reverse
 * order, after a clone has crashed. */
#pragma once

#include "base/base.h"

#include <sys/stat.h>

void undo_init(void);
/* Starts an epoch, which undo_epoch_back() takes back. Epochs nest as the processes do. */
void undo_epoch_begin(void);
void undo_epoch_back(void);
uint32_t undo_epoch(void);

uint32_t undo_position(void);
void undo_back_to(uint32_t position);
bool undo_is_recent(uint32_t position); /* in this epoch, or nothing is logged at all */

/* Whether a change to a file must be logged. A child that a case started cannot do that, and so
 * forces a restart. */
bool undo_records(const char *reason_in_a_child);

/* These two work in any role. A descriptor stays open while later entries may need it. */
uint32_t undo_opened(int fd);
void undo_close(int fd, uint32_t opened, bool at_once);
void undo_save_folders(bool root_too);

void undo_started(int process_group);
void undo_save_size(int fd, off_t size);
void undo_save_bytes(int fd, off_t from, uint64_t len);
void undo_save_owner(int folder, const char *path, const struct stat *status); /* "" for the fd */
void undo_created(int folder, const char *path, bool is_folder);
void undo_moved(int from_folder, const char *from, int to_folder, const char *to, unsigned flags);
void undo_removed_folder(int folder, const char *name, const struct stat *status);
