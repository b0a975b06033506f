/* Messages as people read them. Lines about fields are comments of the .talk format. */
#pragma once

#include "spec/dissect.h"

struct seeds;

/* Appends a line for each field, with its class and where it is computed from. A kept field that
 * the message would compute differently shows that value too. Returns how many do. */
size_t show_fields(const struct instance *instance, struct buf *out);

/* Appends a line that says where the bytes left the description. */
void show_mismatch(const struct mismatch *mismatch, struct view bytes, struct buf *out);

/* Appends how many messages and paths there are, and the variables that --set can change. */
void show_summary(const struct spec *spec, struct buf *out);

/* Appends each message with its default values, and its fields. */
void show_messages(const struct spec *spec, struct buf *out);

/* Appends each message of the seeds with its fields, or with the place where it fails to match. */
void show_seeds(const struct spec *spec, const struct seeds *seeds, struct buf *out);
