/* Names of C++ and Rust functions as their authors wrote them. */
#pragma once

#include "base/buf.h"

/* Appends the function's qualified name, without parameters, a hash, a version or the suffix of a
 * clone: parse.isra.0, parse.cold and parse@V1 are all parse. */
void demangle(const char *symbol, struct buf *out);

/* Appends a C++ symbol with its return type and parameters. False, with nothing appended, if it is
 * none. */
MUST_USE bool demangle_signature(const char *symbol, struct buf *out);

bool demangle_is_rust(const char *symbol);
