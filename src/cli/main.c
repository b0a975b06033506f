#include "cli/commands.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        puts("backtalk " BACKTALK_VERSION);
        return STATUS_CLEAN;
    }
    fputs("usage: backtalk --version\n", stderr);
    return ERROR_INPUT;
}
