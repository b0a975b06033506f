/* Says "ok" to everything, and aborts after six secret words in a row. The words are not in the
 * program as text. With -DUNROLLED each has code of its own; otherwise no edge shows progress past
 * the first. With -DDECLARED the server reports its state. */
#include "one_client.h"

#include <backtalk.h>

static char words[6][9];
static int stage;

static void begin(void) {
    stage = 0;
}

static int is_next_word(const char *line) {
#ifdef UNROLLED
#define STAGE(n)                                                                                   \
    static volatile int passed##n;                                                                 \
    if (stage == (n) && strcmp(line, words[n]) == 0)                                               \
        return ++passed##n;
    STAGE(0) STAGE(1) STAGE(2) STAGE(3) STAGE(4) STAGE(5) return 0;
#else
    return strcmp(line, words[stage]) == 0;
#endif
}

static const char *handle(char *message, size_t len) {
    (void)len;
    message[strcspn(message, "\r\n")] = '\0';
    stage = is_next_word(message) ? stage + 1 : 0;
    if (stage == 6)
        abort();
#ifdef DECLARED
    backtalk_state((uint64_t)stage);
#endif
    return "ok\r\n";
}

int main(void) {
    unsigned state = 1;
    for (size_t word = 0; word < 6; word++) {
        for (size_t i = 0; i < 8; i++) {
            state = state * 1103515245 + 12345;
            words[word][i] = (char)('a' + (state >> 16) % 26);
        }
    }
    serve(begin, handle);
}
