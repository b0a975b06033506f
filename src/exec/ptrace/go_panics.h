/* Tells a Go panic that is a bug from one that is only a way to leave many calls at once.
 *
 * Parsers panic with a struct of their own and recover it themselves, and a handler in net/http
 * drops its connection by panicking with ErrAbortHandler. Those are no bugs, unless they end the
 * program. Any other panic is one, whether or not it is recovered. */
#pragma once

#include "base/buf.h"
#include "binary/layout.h"

#include <sys/types.h>

/* For a thread that has stopped at the entry of runtime.gopanic. If the panic is a bug, this sets
 * `report` to a line like the one that Go would print, and returns true. */
bool go_panic_examine(pid_t thread, const struct layout *layout, struct buf *report);
