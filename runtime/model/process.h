/* The process and its children. Its id stays the same in every snapshot and clone. */
#pragma once

#include "base/base.h"

void process_init(void);
int process_id(void);

/* Whether this is the child of a fork for one connection, which the runtime followed. */
bool process_followed(void);
/* Whether it is one of a pool: the parent that gave it its listener is still there. */
bool process_has_master(void);
/* Whether it has really forked and not yet waited for the child. */
bool process_has_children(void);
/* Whether this very clone has really forked, and whether such a child has yet to end. */
bool process_has_case_children(void);
bool process_case_children_running(void);
/* A fresh clone has none. */
void process_forget_case_children(void);
