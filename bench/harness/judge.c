/* Stands in for Backtalk's runtime, and tells which edges some chains of flights reach.
 *
 * It reads chains from standard input until its end. A chain is a count, and for
 * each flight a length and the bytes, where -1 lets the live flight through; the numbers are
 * 32-bit. The output is one byte for each edge, 1 if any chain reached it. */
#include <backtalk.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_FLIGHTS = 1024, TIMEOUT_S = 5 };

static uint8_t *counters;
static size_t counter_count;
static uint8_t *reached;

static struct {
    int32_t len;
    char *bytes;
} chain[MAX_FLIGHTS];
static int32_t chain_len;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's names
void __sanitizer_cov_8bit_counters_init(uint8_t *begin, const uint8_t *end);
void __sanitizer_cov_8bit_counters_init(uint8_t *begin, const uint8_t *end) {
    counters = begin;
    counter_count = (size_t)(end - begin);
}

#define IGNORE(name)                                                                               \
    void __sanitizer_cov_##name(void);                                                             \
    void __sanitizer_cov_##name(void) {                                                            \
    }
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

IGNORE(pcs_init)
IGNORE(trace_switch)
IGNORE(trace_cmp1)
IGNORE(trace_cmp2)
IGNORE(trace_cmp4)
IGNORE(trace_cmp8)
IGNORE(trace_const_cmp1)
IGNORE(trace_const_cmp2)
IGNORE(trace_const_cmp4)
IGNORE(trace_const_cmp8)

static void collect(void) {
    for (size_t i = 0; i < counter_count; i++)
        reached[i] |= counters[i] != 0;
}

static void finish_chain(void) {
    collect();
    _exit(0); /* exit() would move the offset of standard input */
}

static bool read_chain(void) {
    if (fread(&chain_len, sizeof chain_len, 1, stdin) != 1 || chain_len > MAX_FLIGHTS)
        return false;
    for (int32_t i = 0; i < chain_len; i++) {
        if (fread(&chain[i].len, sizeof chain[i].len, 1, stdin) != 1)
            return false;
        size_t len = chain[i].len > 0 ? (size_t)chain[i].len : 0;
        free(chain[i].bytes);
        chain[i].bytes = malloc(len + 1);
        if (!chain[i].bytes || fread(chain[i].bytes, 1, len, stdin) != len)
            return false;
    }
    return true;
}

/* Returns in a child for each chain. */
static void serve(void) {
    reached = mmap(NULL, counter_count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    while (read_chain()) {
        if (fork() == 0) {
            alarm(TIMEOUT_S);
            atexit(finish_chain);
            return;
        }
        wait(NULL);
    }
    exit(fwrite(reached, 1, counter_count, stdout) != counter_count);
}

size_t backtalk_flight(enum backtalk_peer to, void *buf, size_t len, size_t cap) {
    static int32_t index = -1;
    (void)to;
    if (++index == 0)
        serve();
    collect();
    memset(counters, 0, counter_count);
    if (index >= chain_len || chain[index].len < 0)
        return len;
    len = (size_t)chain[index].len < cap ? (size_t)chain[index].len : cap;
    memcpy(buf, chain[index].bytes, len);
    return len;
}
