/* The process and its children. Its id stays the same in every holder and worker. */
#pragma once

#include "base/base.h"

void process_init(void);
int process_id(void);
NORETURN void process_exit(int status);

/* Whether this is the child of a fork for one connection, which the runtime followed. */
bool process_followed(void);
/* Whether it has really forked and not yet waited for the child. */
bool process_has_children(void);
/* Whether this very worker has really forked, and whether such a child has yet to end. */
bool process_has_offspring(void);
bool process_offspring_running(void);
/* A fresh worker has none. */
void process_forget_offspring(void);
