/* Finds the code that neither an unwind table nor a symbol tells of, as in a stripped program that
 * was built with -fno-asynchronous-unwind-tables.
 *
 * A breakpoint in data or inside an instruction would corrupt the target, so bytes count as code
 * only if control can be followed to them. The entry point, symbols and the calls of known code
 * lead to code for certain. A code address that an instruction, a relocation, a jump table or other
 * data holds is only a guess, and has to pass more checks. */
#pragma once

#include "binary/functions.h"

/* Takes the known functions, in ascending order, and appends those in the gaps between them. A file
 * that is described all but completely is left as it is. */
void discover_functions(const struct image *image, function_list *functions);

/* Whether a compiler could have written all of these bytes, and none of them is used as data. */
bool discover_is_all_code(const struct image *image, uint64_t start, uint64_t size);
