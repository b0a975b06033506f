/* Go's own table of functions, which stripping leaves. Only its form since Go 1.18 is read. */
#pragma once

#include "binary/image.h"

/* Visits nothing in a file that has no such table. */
void go_table_each_function(const struct image *image, image_visitor *visit, void *context);
