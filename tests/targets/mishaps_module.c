/* A library that mishaps.c loads for one call. It runs more code for some arguments. */
int mishaps_module(int argument);

static volatile int total;

int mishaps_module(int argument) {
    for (int i = 0; i < 4 * argument; i++) {
        if (total % 2)
            total += 3;
        else
            total = total * 5 + 1;
    }
    return total;
}
