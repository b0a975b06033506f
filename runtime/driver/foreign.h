/* Takes the coverage of programs that were instrumented for other fuzzers. */
#pragma once

/* For -fsanitize=fuzzer-no-link, before any constructor runs. */
void foreign_take_hooks(void);
/* For AFL++'s compilers, once the program has started. */
void foreign_take_map(void);
