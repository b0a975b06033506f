/* A program's constants, in which the words of its protocol can be found. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Appends the .rodata section of an ELF file, or nothing if it has none. */
MUST_USE bool rodata_read(const char *path, struct buf *out, struct error *err);
