/* Finds where the object that is being written to ends. Both functions take any address, and return
 * false if they cannot tell. */
#pragma once

#include "base/base.h"

/* With AddressSanitizer, for the heap, the stack and globals alike: how many bytes from `address`
 * on may be written. It looks no further than `limit`. */
bool bounds_by_shadow(uintptr_t address, size_t limit, size_t *room);

/* The same without a sanitizer, for the main heap of glibc's malloc. An address inside a block is
 * known only if the last copy, or the last from the same site, went to that block too. */
bool bounds_by_malloc(uint16_t site, uintptr_t address, size_t *room);
