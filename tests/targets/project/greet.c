#include "greet.h"

#include <stdio.h>
#include <string.h>

/* A long name overflows, for a sanitizer to report. */
void greet(const char *name) {
    char copy[16];
    strcpy(copy, name);
    printf("hello, %s\n", copy);
}
