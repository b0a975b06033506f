/* Keeps what each message brings, in ways that a search for lost blocks could overlook. Only `lose`
 * and `ring` leak. With an argument, a child serves each connection. */
#include "one_client.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

enum { SLOTS = 4096, PAGE = 4096, LARGE = 1 << 20 };

static struct __attribute__((packed)) {
    char odd;
    void *block;
} packed[SLOTS];
static volatile uintptr_t words[SLOTS];
static size_t used;
static bool forks;

static void keep(void *block) {
    words[used % SLOTS] = (uintptr_t)block;
}

static void *hold_on_stack(void *unused) {
    void *volatile block = malloc(16);
    pause();
    free(block);
    return unused;
}

static void keep_in_mapping(int sharing, int protection) {
    void **page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    *page = malloc(16);
    mprotect(page, PAGE, protection);
}

static void keep_in_kernel(void) {
    static int ends[2];
    if (!ends[1] && pipe(ends) != 0)
        abort();
    void *block = malloc(16);
    if (write(ends[1], &block, sizeof block) != sizeof block)
        abort();
}

static void lose_ring(void) {
    void *volatile *first = malloc(sizeof *first), *volatile *second = malloc(3 * sizeof *second);
    *first = (void *)second;
    *second = (void *)first;
}

static const char *handle(char *message, size_t len) {
    used++;
    if (strcmp(message, "packed") == 0) {
        ((volatile __typeof__(*packed) *)packed)[used % SLOTS].block = malloc(16);
    } else if (strcmp(message, "tagged") == 0) {
        words[used % SLOTS] = (uintptr_t)malloc(16) | 0xabcdUL << 48 | 1;
    } else if (strcmp(message, "inner") == 0) {
        char *block = malloc(64);
        keep(block + 40);
    } else if (strcmp(message, "large") == 0) {
        void **table = malloc(LARGE);
        table[LARGE / sizeof *table - 1] = malloc(16);
        keep(table);
    } else if (strcmp(message, "guarded") == 0) {
        void **guarded = aligned_alloc(PAGE, 2UL * PAGE);
        guarded[PAGE / sizeof *guarded] = malloc(16);
        mprotect(guarded, PAGE, PROT_NONE);
        keep(guarded);
    } else if (strcmp(message, "shared") == 0) {
        keep_in_mapping(MAP_SHARED, PROT_READ | PROT_WRITE);
    } else if (strcmp(message, "sealed") == 0) {
        keep_in_mapping(MAP_PRIVATE, PROT_READ);
    } else if (strcmp(message, "piped") == 0) {
        keep_in_kernel();
    } else if (strcmp(message, "thread") == 0) {
        pthread_create(&(pthread_t){0}, NULL, hold_on_stack, NULL);
    } else if (strcmp(message, "ring") == 0) {
        lose_ring();
    } else if (strcmp(message, "lose") == 0) {
        keep(strndup(message, len));
        keep(NULL);
    }
    return "ok\n";
}

static void begin(void) {
    if (forks && fork() != 0)
        for (;;)
            pause();
}

int main(int argc, char **argv) {
    (void)argv;
    forks = argc > 1;
    serve(begin, handle);
}
