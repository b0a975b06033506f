/* blocks FILE: prints the address of each block that would get a breakpoint, and its end. */
#include "binary/breakpoints.h"

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv) {
    static struct error err;
    struct image image;
    struct breakpoint_plan plan = {0};
    if (argc != 2 || !image_open(&image, argv[1], &err) ||
        !breakpoint_plan_make(&plan, &image, &err)) {
        fprintf(stderr, "usage: blocks FILE\n%s\n", err.text);
        return 2;
    }
    VEC_EACH (site, &plan.sites)
        printf("%" PRIu64 " %" PRIu64 "\n", image.lowest + site->offset,
               image.lowest + plan.flow.blocks.items[site->block].end);
    breakpoint_plan_free(&plan);
    image_close(&image);
    return 0;
}
