/* Bugs in code that any message covers. The argument picks one. Each does an amount of work that
 * grows with a score of the message, and fails only near the highest score. No branch depends on
 * the score, and every loop runs past the last bucket of hit counts. */
#include "commands.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

enum { FIELDS = 8, LEAST = 256, STRIDE = 16, ROOM = LEAST + (FIELDS - 1) * STRIDE - 1 };

#define BUG __attribute__((noinline)) static void

static char source[128 << FIELDS];
static char global[ROOM];
static volatile unsigned sink;

/* One in sixteen values of each of the first bytes scores a point, and each byte has its own. */
static unsigned score(const uint8_t *message) {
    static volatile uint8_t points[16] = {1};
    unsigned sum = 0;
    for (unsigned i = 0; i < FIELDS; i++)
        sum += points[(uint8_t)((message[i] + 1) * (2 * i + 37) + 91 * i * i * i) >> 4];
    return sum;
}

static size_t length_for(unsigned points) {
    return LEAST + points * STRIDE;
}

/* Keeps the compiler from dropping the writes. */
static void use(const char *bytes) {
    __asm__ volatile("" : : "r"(bytes) : "memory");
}

static void fill(volatile char *to, unsigned points) {
    for (size_t i = 0; i < length_for(points); i++)
        to[i] = 'x';
}

BUG store_on_heap(unsigned points) {
    char *block = malloc(ROOM);
    fill(block, points);
    free(block);
}

BUG store_on_stack(unsigned points) {
    char local[ROOM];
    fill(local, points);
}

BUG store_in_global(unsigned points) {
    fill(global, points);
}

BUG copy_to_stack(unsigned points) {
    char local[ROOM];
    memcpy(local, source, length_for(points));
    use(local);
}

BUG print_to_global(unsigned points) {
    sprintf(global, "%*d", (int)length_for(points) - 1, 0);
    use(global);
}

/* Without a sanitizer, it is free() that notices, in the header of the next block. */
BUG append_on_heap(unsigned points) {
    char *block = malloc(ROOM - 7), *next = malloc(ROOM);
    volatile size_t head = 8;
    memcpy(block, source, head);
    memcpy(block + head, source, length_for(points) - head);
    use(block);
    use(next);
    free(next);
    free(block);
}

BUG copy_to_mapping(unsigned points) {
    char *mapping = mmap(NULL, sizeof source, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t room = sizeof source / 4;
    munmap(mapping + room, sizeof source - room);
    memcpy(mapping, source, 128UL << points);
    munmap(mapping, room);
}

BUG wrap_counter(unsigned points) {
    uint16_t total = 0;
    for (unsigned i = 0; i < 384U << points; i++)
        total += 4 * (sink != UINT32_MAX);
    sink = 1000 / total; // NOLINT(clang-analyzer-core.DivideZero): the planted bug
}

__attribute__((noinline)) static void descend(unsigned levels) {
    char frame[16];
    if (levels)
        descend(levels - 1);
    use(frame);
}

BUG recurse(unsigned points) {
    descend(256U << points);
}

static const struct {
    const char *name;
    void (*run)(unsigned points);
} bugs[] = {
    NAMED(store_on_heap),   NAMED(store_on_stack),  NAMED(store_in_global),
    NAMED(copy_to_stack),   NAMED(print_to_global), NAMED(append_on_heap),
    NAMED(copy_to_mapping), NAMED(wrap_counter),    NAMED(recurse),
};

static void *serve(void *argv) {
    size_t chosen = 0;
    while (!has_argument(argv, bugs[chosen].name))
        chosen++;
    for (int listener = listen_on_loopback();;) {
        int client = accept(listener, NULL, NULL);
        for (uint8_t message[4096] = {0}; read(client, message, sizeof message) > 0;) {
            bugs[chosen].run(score(message));
            send(client, "ok\n", 3, 0);
            memset(message, 0, FIELDS);
        }
        close(client);
    }
}

int main(int argc, char **argv) {
    (void)argc;
    memset(source, 'x', sizeof source);
    if (!has_argument(argv, "recurse"))
        serve(argv);
    /* A thread's stack has the same size under any limit. */
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_create(&thread, &attributes, serve, argv);
    return pthread_join(thread, NULL);
}
