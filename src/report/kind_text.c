#include "report/kind_text.h"

#include "base/text.h"

/* The first that fits counts, and the last fits all. */
static const struct kind_text texts[] = {
    {"command-injection", "9.8", "078", "makes a shell run the client's bytes as a command",
     "Start the program without a shell, and give it the client's text as one argument."},
    {"auth-bypass", "9.1", "306", "is accepted without the login that it requires",
     "Check the session's login before this message is acted on."},
    {"@(*-buffer-@(over|under)flow|*-param-overlap|negative-size-param|container-overflow|"
     "intra-object-overflow|out-of-bounds-index|insufficient-object-size|unknown-crash)",
     "8.8", "119", "makes the server read or write outside an object",
     "Check the length or index against the object's size before it is used."},
    {"*use-after-*", "8.8", "416", "makes the server use memory whose life has ended",
     "The sanitizer's report says where it ended. Drop the pointer there."},
    {"@(double-free|bad-free|*-mismatch)", "8.1", "763", "makes the server free memory wrongly",
     "Give the block one owner, which frees it once."},
    {"path-escape", "7.5", "022", "makes the server touch a path outside its root",
     "Resolve the whole path, links included, and compare it with the root."},
    {"@(uninitialized-reply|use-of-uninitialized-value)", "7.5", "908",
     "makes the server use or send memory that it has not written",
     "Use only as many bytes as were written, or clear the memory first."},
    {"plaintext-injection", "5.9", "349", "gets plain text acted on inside TLS",
     "Drop all buffered input when TLS begins."},
    {"hang", "6.5", "835", "keeps the server busy past the time-out",
     "The stack was taken while it was busy. Make sure that each turn of the loop there makes "
     "progress."},
    {"deadlock", "6.5", "833", "leaves the server unable to answer again",
     "Release the lock on every path, and bound each wait."},
    {"stack-overflow", "6.5", "674", "makes the server run out of stack",
     "Limit the depth of the recursion."},
    {"@(out-of-memory|resource-exhaustion|allocation-size-too-big|*alloc*-overflow)", "6.5", "770",
     "costs the server memory or work out of all proportion",
     "Limit the size or count that a client may ask for."},
    {"memory-before-login", "7.5", "789", "makes the server set much memory aside before a login",
     "The stack is that of the allocation. Limit its size until the client has logged in."},
    {"reply-backlog", "6.5", "770", "makes the server pile up replies that are not read",
     "Stop reading from a client whose replies are backed up, or drop it."},
    {"memory-leak", "5.3", "401", "makes the server lose memory each time",
     "The stack is that of the allocation. Free the block on every path from there."},
    {"descriptor-leak", "5.3", "775", "leaves a descriptor open each time",
     "The stack is where it was opened. Close it on every path from there."},
    {"@(data-race|lock-order-inversion)", "5.9", "362", "makes the server's threads collide",
     "Guard both accesses with one lock, and take locks in one order."},
    {"@(panic|server-exit|SIGABRT)", "6.5", "617", "makes the server give up",
     "Refuse the message or drop its client, and keep serving the others."},
    {"SIG*", "7.5", "020", "crashes the server",
     "A build with -fsanitize=address often shows the cause more closely."},
    {"*", "5.3", "758", "leads the server into undefined or unintended behaviour",
     "The finding's report says what was seen."},
};

const struct kind_text *kind_text_of(const char *kind) {
    const struct kind_text *text = texts;
    while (text + 1 < texts + COUNT_OF(texts) && !text_matches(kind, text->kinds))
        text++;
    return text;
}
