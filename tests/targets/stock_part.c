/* A library of stock.c's, which is built once to link with and once to load. */
#include <stdint.h>
#include <string.h>

const char *part_answer(const char *message, size_t len);

static int *volatile nothing;

/* No mutation comes upon both numbers by chance. */
const char *part_answer(const char *message, size_t len) {
    uint32_t first;
    uint64_t second;
    if (len < 16)
        return "short\n";
    memcpy(&first, message + 4, sizeof first);
    memcpy(&second, message + 8, sizeof second);
    if (first != 0x9d3c71e5)
        return "first\n";
    __asm__ volatile("" : "+r"(second));
    if (second != 0xc4f1a8e2937bd605)
        return "second\n";
    *nothing = 1;
    return "open\n";
}
