/* Messages as people read them. Lines about fields are comments of the .talk format. */
#pragma once

#include "spec/dissect.h"

/* Appends a line for each field, with its class and where it is computed from. A kept field that
 * the message would compute differently shows that value too. Returns how many do. */
size_t show_fields(const struct instance *instance, struct buf *out);

/* Appends a line that says where the bytes left the description. */
void show_mismatch(const struct mismatch *mismatch, struct view bytes, struct buf *out);
