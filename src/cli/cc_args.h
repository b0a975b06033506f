/* What a compiler's command line asks for, as far as `backtalk cc` must know. */
#pragma once

#include <stdbool.h>

struct cc_job {
    bool instruments;   /* has inputs other than assembly */
    bool links;         /* makes a program or a shared library */
    bool shared;        /* ... the latter */
    bool sanitized;     /* by any sanitizer */
    bool checks_memory; /* by one that intercepts libc's string functions */
    bool has_shadow;    /* by AddressSanitizer, which knows where each object ends */
    bool checks_calls;  /* -fsanitize=function is asked for by name */
    bool optimizes;
};

/* Takes the arguments after the compiler's name, and looks into @response files. */
struct cc_job cc_classify(int count, char *const *args);
